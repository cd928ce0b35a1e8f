"""What was typed, kept in a file that only its user can read."""

import os
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from steed.cli import output


class _PrivateHistory(FileHistory):
    def store_string(self, string: str) -> None:
        # A full disk, or a pasted byte that is not text, is no reason to refuse the statement.
        with suppress(OSError, UnicodeError):
            _make_private(Path(os.fsdecode(self.filename)))
            super().store_string(string)


def _make_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))


def open_history() -> History:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    path = Path(state, "steed", "history")
    try:
        _make_private(path)
    except OSError as error:
        output.note(f"the history will not be kept: {path}: {error.strerror}")
        return InMemoryHistory()
    return _PrivateHistory(path)
