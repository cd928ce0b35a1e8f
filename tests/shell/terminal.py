"""The shell on a pseudo-terminal, with an emulator that keeps what the screen shows."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pyte

from tests.support.processes import ENVIRONMENT

PATIENCE = 60
UP, TAB, CTRL_C, CTRL_D, CTRL_R = "\x1b[A", "\t", "\x03", "\x04", "\x12"
# The terminal must be the controlling one, for Ctrl-C to become a signal.
_START = """
import fcntl, signal, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
from steed.cli.main import main
main()
"""


class Terminal:
    def __init__(self, folder, *arguments, columns=80, lines=40, **environment):
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
        self.screen = pyte.Screen(columns, lines)
        self.screen.write_process_input = self.type  # It answers where the cursor is.
        self._stream = pyte.ByteStream(self.screen)
        self.received = b""
        unset = ("COLUMNS", "LINES", "NO_COLOR", "PAGER", "LESS")
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, "shell", *map(str, arguments)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=folder,
            start_new_session=True,
            env={name: value for name, value in ENVIRONMENT.items() if name not in unset}
            | {"TERM": "xterm", "XDG_STATE_HOME": str(folder / "state"), **environment},
        )
        os.close(slave)

    def __enter__(self):
        self.wait_for_prompt()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def lines(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return ["".join(r[x].data for x in range(self.screen.columns)).rstrip() for r in rows]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def line(self):
        """The line that the cursor is on."""
        return self.lines[self.screen.cursor.y]

    def type(self, keys):
        os.write(self._master, keys.encode(errors="surrogateescape"))

    def wait_until(self, is_so):
        deadline = time.monotonic() + PATIENCE
        while not is_so():
            ready, _, _ = select.select([self._master], [], [], max(deadline - time.monotonic(), 0))
            data = b""
            with suppress(OSError):  # The shell has gone.
                data = os.read(self._master, 1 << 16) if ready else b""
            assert data, f"it never came; the screen shows:\n{self.text}"
            self.received += data
            self._stream.feed(data)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text)

    def wait_for_prompt(self, since=0):
        """Until an empty prompt is shown by an editor that started after `since` bytes."""
        starts_editing = b"\x1b[?2004h"
        self.wait_until(lambda: starts_editing in self.received[since:] and self.line == "steed>")

    def press(self, keys):
        """Type keys that end the entry, and wait for the next prompt."""
        since = len(self.received)
        self.type(keys)
        self.wait_for_prompt(since)

    def enter(self, text):
        """Clear the screen and run an entry. Gives what is shown between it and the next prompt."""
        self.press(f"\x0c{text}\r")
        shown = self.text.split("\n")[:-1]
        return "\n".join(line for line in shown if not line.startswith(("steed>", "  ...>")))

    def exit_status(self):
        with suppress(AssertionError):
            self.wait_until(lambda: False)
        return self.process.wait(PATIENCE)
