"""Every touch of a part file goes through here, so that tests can make any of them fail."""

import fcntl
import os
import shutil
import tempfile
import weakref
from pathlib import Path


class Lock:
    """An advisory lock on a file, held until nothing refers to it."""

    def __init__(self, descriptor: int) -> None:
        weakref.finalize(self, os.close, descriptor)


class FileSystem:
    durable = True

    def create(self, path: Path) -> int:
        """Open a new file for writing; the descriptor is the caller's to close."""
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)

    def write(self, descriptor: int, data: bytes) -> None:
        view = memoryview(data)
        while view:
            view = view[os.write(descriptor, view) :]

    def close(self, descriptor: int) -> None:
        os.close(descriptor)

    def sync(self, path: Path) -> None:
        """Make a file's bytes, or a directory's entries, durable."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def read(self, path: Path, offset: int, size: int) -> bytes:
        # No descriptor outlives a read, so any number of parts can be in use.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.pread(descriptor, size, offset)
        finally:
            os.close(descriptor)

    def lock(self, path: Path, exclusive: bool) -> Lock:
        """Raises FileNotFoundError if the file is gone; BlockingIOError if it is in use."""
        descriptor = os.open(path, os.O_RDONLY)
        lock = Lock(descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
        os.stat(path)  # It may have been removed while this waited.
        return lock

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)


class ScratchFileSystem(FileSystem):
    """Owns a temporary directory, which goes when no store, table or open part refers to it."""

    durable = False

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="steed-"))
        weakref.finalize(self, _remove_directory, self.directory, os.getpid())

    def sync(self, path: Path) -> None:
        pass


def _remove_directory(path: Path, process: int) -> None:
    if os.getpid() == process:  # A forked child must leave its parent's files alone.
        shutil.rmtree(path, ignore_errors=True)
