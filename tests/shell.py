#!/usr/bin/env python3
"""Types at `markhive sql` through a pseudo-terminal, and checks what it shows.

Usage: shell.py MARKHIVE
"""

from __future__ import annotations

import os
import pty
import select
import stat
import sys
import tempfile
from pathlib import Path

PATIENCE = 30  # seconds
PROMPT, UP, CTRL_C, CTRL_D = "markhive> ", "\x1b[A", "\x03", "\x04"


class Terminal:
    def __init__(self, program: Path, folder: Path) -> None:
        self.child, self.descriptor = pty.fork()
        if self.child == 0:
            environment = {**os.environ, "TERM": "xterm", "XDG_STATE_HOME": str(folder)}
            os.execve(program, [str(program), "sql", str(folder / "hive")], environment)
        self.type("", PROMPT)

    def type(self, keys: str, *expected: str) -> None:
        """Waits for each of the texts in turn."""
        os.write(self.descriptor, keys.encode())
        shown = b""
        for text in expected:
            while text.encode() not in shown:
                if not select.select([self.descriptor], [], [], PATIENCE)[0]:
                    sys.exit(f"after {keys!r}, {text!r} is not in {shown!r}")
                shown += os.read(self.descriptor, 1 << 16)
            shown = shown.split(text.encode(), 1)[1]

    def leave(self, keys: str) -> None:
        self.type(keys, "\n")
        assert os.waitpid(self.child, 0)[1] == 0
        os.close(self.descriptor)


def main() -> None:
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(program, Path(folder))
        terminal.type("CREATE STREAM readings AS\rSELECT 1 AS time, 6 * 7 AS litres;\r", "`readings`", PROMPT)
        terminal.type("SELECT litres FROM readi\t;\r", "42", PROMPT)
        terminal.type("SELECT nothing FROM readings;\r", "error: ", PROMPT)
        terminal.type("SELECT 5 * 5; SELECT sum(value % 7) FROM generate_series(1, 1000000000000);\r", "25")
        terminal.type(CTRL_C, "cancelled", PROMPT)
        terminal.type(f"half a thought{CTRL_C}", "\n", PROMPT)
        terminal.type("SELECT litres * 2 FROM readings;\r", "84", PROMPT)
        terminal.leave(CTRL_D)
        assert stat.S_IMODE(Path(folder, "markhive", "history").stat().st_mode) == 0o600

        terminal = Terminal(program, Path(folder))
        terminal.type(f"{UP}\r", "84", PROMPT)
        terminal.type(".help\r", "Ctrl-C", PROMPT)
        terminal.leave(".quit\r")
    print("the shell works")


if __name__ == "__main__":
    main()
