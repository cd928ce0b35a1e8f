"""Every touch of a part file goes through here, so that tests can make any of them fail."""

import fcntl
import os
import shutil
import tempfile
import weakref
from pathlib import Path


class Lock:
    """An advisory lock on a file, held until it is released or nothing refers to it."""

    def __init__(self, path: str, descriptor: int) -> None:
        self.path = path
        self.release = weakref.finalize(self, os.close, descriptor)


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

    def read_whole(self, path: Path) -> bytes:
        return path.read_bytes()

    def overwrite(self, path: Path, data: bytes) -> None:
        """In place, as others may hold a lock on the file."""
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o666)
        try:
            self.write(descriptor, data)
        finally:
            self.close(descriptor)

    def names(self, directory: Path) -> list[str]:
        return os.listdir(directory)

    def lock(self, path: str, exclusive: bool) -> Lock:
        """On a file that is made if need be. An exclusive one raises BlockingIOError if in use."""
        while True:
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            lock = Lock(path, descriptor)
            try:
                fcntl.flock(
                    descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH
                )
            except OSError:
                lock.release()
                raise
            if os.fstat(descriptor).st_nlink:  # Or its last holder discarded it meanwhile.
                return lock

    def discard(self, lock: Lock) -> None:
        """Remove the file of an exclusive lock, and release that."""
        try:
            self.remove(Path(lock.path))
        finally:
            lock.release()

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
