"""Notices and progress bars."""

import html
import logging
import sys
from typing import Any

WIDTH = 30

logger = logging.getLogger("markhive")


class _Default(logging.Handler):
    """Prints as the command line does, until the program sets up logging of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        if sys.stderr is not None and len(logger.handlers) == 1 and not logging.root.handlers:
            # Messages quote users' files, whose control characters must not drive the terminal.
            print(_printable(record.getMessage()), file=sys.stderr)


logger.addHandler(_Default())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def _printable(text: str) -> str:
    return "".join(letter if letter == "\n" or letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def notice(message: str) -> None:
    """Reports a choice that a job made, or what it did."""
    logger.info("%s", message)


def _notebook() -> Any:
    """IPython, if this is its kernel."""
    ipython = sys.modules.get("IPython")
    return ipython if ipython and hasattr(ipython.get_ipython(), "kernel") else None


class Bar:
    """One job's progress, in a notebook or a terminal. Silencing notices silences it too."""

    def __init__(self) -> None:
        self._is_wanted = logger.isEnabledFor(logging.INFO)
        self._ipython = _notebook()
        self._output: Any = None
        self._shown = ""

    def show(self, stage: str | None, done: int, total: int | None, seconds: float) -> None:
        """Draws it, if anything has changed."""
        if not self._is_wanted:
            return
        label, share = _printable(stage or "Working"), min(done / total, 1) if total else None
        figure = f"{seconds:.0f}s" if share is None else f"{share:.0%}, {seconds:.0f}s"
        if self._ipython:
            value = "" if share is None else f' value="{share:.2f}"'
            self._draw(f"{html.escape(label)} <progress{value}></progress> {figure}")
        elif sys.stderr is not None and sys.stderr.isatty():
            bar = "" if share is None else f"[{'#' * round(share * WIDTH):-<{WIDTH}}] "
            self._draw(f"{label} {bar}{figure}")

    def clear(self) -> None:
        """Removes it, until it is next shown."""
        self._draw("")

    def _draw(self, text: str) -> None:
        if text == self._shown:
            return
        if not self._ipython:
            print(f"\r{text:<{len(self._shown)}}\r", end="", file=sys.stderr, flush=True)
        elif self._output is None:
            self._output = self._ipython.display.display({"text/html": text}, raw=True, display_id=True)
        else:
            self._output.update({"text/html": text}, raw=True)
        self._shown = text
