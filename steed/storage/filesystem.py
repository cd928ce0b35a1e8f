"""Every touch of a part file goes through here, so that tests can make any of them fail."""

import errno
import fcntl
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from steed.model.errors import StorageError

FULL_HINT = "free some space, or drop a table"
SCRATCH_MARK = "steed-scratch"
_SCRATCH_PREFIX = "steed-"
# No link is followed out of the database, and no pipe there makes an open wait.
_PLAIN = os.O_NOFOLLOW | os.O_NONBLOCK


@contextmanager
def writing_errors(database: Path, segment: Path | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = FULL_HINT if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        cause = error.strerror or str(error)
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            cause = f"it is read-only ({cause})"
        place = f"the segment {segment}" if segment else f"the database {database}"
        raise StorageError(f"cannot write to {place}: {cause}", hint) from error


class Lock:
    """An advisory lock on a file, held until it is released or nothing refers to it."""

    def __init__(self, path: str, descriptor: int) -> None:
        self.path = path
        self.release = weakref.finalize(self, os.close, descriptor)


# A forked child shares its parent's locks. It keeps the leases, as it has the results too.
_exclusive: weakref.WeakSet[Lock] = weakref.WeakSet()


def _release_exclusive() -> None:
    for lock in list(_exclusive):
        lock.release()


os.register_at_fork(after_in_child=_release_exclusive)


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
            if sys.platform == "darwin":  # There, fsync stops at the drive's cache.
                with suppress(OSError):  # Network volumes have only fsync.
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                    return
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def read(self, path: Path, offset: int, size: int) -> bytes:
        # No descriptor outlives a read, so any number of parts can be in use.
        descriptor = os.open(path, os.O_RDONLY | _PLAIN)
        try:
            return os.pread(descriptor, size, offset)
        finally:
            os.close(descriptor)

    def read_whole(self, path: Path) -> bytes:
        return self.read(path, 0, path.stat().st_size)

    def overwrite(self, path: Path, data: bytes) -> None:
        """In place, as others may hold a lock on the file."""
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | _PLAIN, 0o666)
        try:
            self.write(descriptor, data)
        finally:
            self.close(descriptor)

    def replace(self, path: Path, data: bytes) -> None:
        """Atomically and durably."""
        draft = path.with_name(f"{path.name}.{os.urandom(8).hex()}")
        try:
            self.overwrite(draft, data)
            self.sync(draft)
            draft.replace(path)
        finally:
            self.remove(draft)
        self.sync(path.parent)

    def names(self, directory: Path) -> list[str]:
        return os.listdir(directory)

    def lock(self, path: str, exclusive: bool) -> Lock:
        """On a file that is made if need be. It raises BlockingIOError rather than wait."""
        while True:
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | _PLAIN, 0o666)
            lock = Lock(path, descriptor)
            if exclusive:
                _exclusive.add(lock)
            try:
                mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
                fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            except OSError:
                lock.release()
                raise
            if os.fstat(descriptor).st_nlink:  # Or its last holder discarded it meanwhile.
                return lock

    def discard(self, lock: Lock) -> None:
        """Remove the file of an exclusive lock, and release that."""
        try:
            if lock.release.alive:  # In a forked child it is not.
                self.remove(Path(lock.path))
        finally:
            lock.release()

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def link(self, path: Path, new: Path) -> None:
        """Give a file a second name, or failing that a copy."""
        self.remove(new)
        try:
            os.link(path, new, follow_symlinks=False)
        except OSError:  # Not every file system has hard links.
            shutil.copyfile(path, new, follow_symlinks=False)


class ScratchFileSystem(FileSystem):
    """Owns a temporary directory, which goes when no store, table or open part refers to it."""

    durable = False

    def __init__(self) -> None:
        _remove_abandoned(tempfile.gettempdir())
        self.directory = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX))
        weakref.finalize(self, _remove_directory, self.directory, os.getpid())
        # The mark comes second, so a marked directory that is not locked has lost its owner.
        self._lock = _lock_directory(self.directory, fcntl.LOCK_SH)
        (self.directory / SCRATCH_MARK).touch()

    def sync(self, path: Path) -> None:
        pass

    def __reduce__(self) -> tuple[type[FileSystem], tuple[()]]:
        return FileSystem, ()  # Another process does not own the directory.


def _lock_directory(path: Path, mode: int) -> Lock:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | _PLAIN)
    lock = Lock(str(path), descriptor)
    fcntl.flock(descriptor, mode)
    return lock


@cache  # Once in each process.
def _remove_abandoned(parent: str) -> None:
    for path in Path(parent).glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if (path / SCRATCH_MARK).lstat().st_uid == os.getuid():
                lock = _lock_directory(path, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path)
                lock.release()


def _remove_directory(path: Path, process: int) -> None:
    if os.getpid() == process:  # A forked child must leave its parent's files alone.
        shutil.rmtree(path, ignore_errors=True)
