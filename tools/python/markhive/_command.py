"""The `markhive` command, and its demo."""

from __future__ import annotations

import os
import signal
import sys

from . import _markhive
from ._archive import Archive, open


def main() -> int:
    """Runs the command line, exactly as the Rust program does."""
    # Python's own handler only sets a flag, which nothing would look at.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _markhive.command(["markhive", *sys.argv[1:]])


def demo(dir: str | os.PathLike[str] = "markhive-demo", *, seed: int = 1, serve: bool = False) -> Archive:
    """Simulates badges in a building, infers where they were, and prints the answers beside the truth.

    Returns the archive that it leaves in `dir`. Its Markov stream is `badges`, and its event stream `coffees`.
    With `serve`, its web page is served until Python ends.
    """
    archive, report = _markhive.demo(os.path.expanduser(dir), seed)
    print(report, end="")
    opened = open(archive)
    if serve:
        print(opened.serve().url)
    return opened
