"""What processes tell each other through locked files. The system frees those of a dead one.

- `read-T-G` is locked, shared, by each reader of generation G of the table whose name hashes to T.
  When that generation ends, the file lists the parts that left with it.
- `write-W` is locked by the writer whose parts' names start with W.
- `turn-T` is locked by whoever is rewriting that table's parts.
- `wait-X` is locked, shared, by those who wait for X. A newcomer lets them go first.
- `reserve` is no lock: it keeps room for a drop on a full disk.
"""

import errno
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import NamedTuple
from weakref import WeakValueDictionary

from xxhash import xxh3_64_hexdigest

from steed.storage.filesystem import FileSystem, Lock, writing_errors

WRITER_DIGITS = 16
_GENERATION = re.compile("read-([0-9a-f]+)-([0-9]+)")
_WRITER = re.compile(f"write-([0-9a-f]{{{WRITER_DIGITS}}})")
_POLL_SECONDS = 0.002
_RESERVE_BYTES, _RESERVE_PARTS = 1 << 17, 1000  # Enough to drop that many.
_CANNOT_CREATE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.ENOSPC, errno.EDQUOT)


def table_key(name: str) -> str:
    return xxh3_64_hexdigest(name.encode())


class Generation(NamedTuple):
    """A table's life between two commits that take parts from it."""

    table: str  # Its key.
    number: int

    @property
    def file(self) -> str:
        return f"read-{self.table}-{self.number}"


class Locks:
    def __init__(self, directory: Path, files: FileSystem, waiting: Callable[[], None]) -> None:
        self.waiting = waiting  # Called during a wait, which it may end by raising.
        self._directory = directory
        self._files = files
        self.leases: WeakValueDictionary[Generation, Lock] = WeakValueDictionary()

    def lease(self, generation: Generation) -> Lock | None:
        """While it is held, no part of the table goes that leaves later."""
        lease = self.leases.get(generation)
        if lease is None and (lease := self._share(generation.file)):
            self.leases[generation] = lease
        return lease

    def retire(self, generation: Generation, files: set[str]) -> None:
        """The list is not synced: after a power cut, a thorough sweep finds what it would have."""
        self._directory.mkdir(exist_ok=True)
        self._files.overwrite(self._directory / generation.file, " ".join(files).encode())

    def begin(self, generation: Generation) -> None:
        """Make the file for readers that cannot."""
        self.retire(generation, set())

    def generations(self) -> list[Generation]:
        """Those that are yet to be cleared, oldest first."""
        found = filter(None, map(_GENERATION.fullmatch, self._files.names(self._directory)))
        return sorted(Generation(match[1], int(match[2])) for match in found)

    def retired_with(self, generation: Generation) -> set[str]:
        with suppress(FileNotFoundError):
            listed = self._files.read_whole(self._directory / generation.file)
            return {name.decode() for name in listed.split() if name.isalnum()}
        return set()

    @contextmanager
    def clearing(self, generation: Generation) -> Iterator[bool]:
        """Whether no reader has the generation. If so, its file goes afterwards."""
        lock = self._try(generation.file)
        try:
            yield lock is not None
            if lock is not None:
                self._files.discard(lock)
        finally:
            if lock is not None:
                lock.release()

    def start_writing(self) -> tuple[str, Lock]:
        """A new writer's name, and the lock that keeps its parts."""
        while True:
            name = os.urandom(WRITER_DIGITS // 2).hex()
            if lock := self._claim(f"write-{name}"):  # Or a sweep took it for a dead writer's.
                return name, lock

    def writers(self) -> set[str]:
        """Those that have not finished, dead or alive."""
        found = map(_WRITER.fullmatch, self._files.names(self._directory))
        return {match[1] for match in found if match}

    def dead_writers(self) -> dict[str, Lock]:
        return {name: lock for name in self.writers() if (lock := self._try(f"write-{name}"))}

    def keep_reserve(self, parts: int) -> None:
        path, size = self._directory / "reserve", _RESERVE_BYTES * (parts // _RESERVE_PARTS + 1)
        if not (path.exists() and path.stat().st_size == size):
            self._files.overwrite(path, os.urandom(size))  # Zeros may take no room.

    def spend_reserve(self) -> None:
        self._files.remove(self._directory / "reserve")

    @contextmanager
    def turn(self, table: str, waiting: Callable[[], None] | None) -> Iterator[bool]:
        """The sole right to rewrite a table's parts; appends need none.

        It calls `waiting` until that is to be had. With None, it gives False at once instead.
        """
        name = f"turn-{table_key(table)}"
        self.give_way(name)
        with closing(self.pauses(name, waiting or self.waiting)) as pauses:
            while (lock := self._claim(name)) is None and waiting is not None:
                next(pauses)
        try:
            yield lock is not None
        finally:
            if lock is not None:
                with suppress(OSError):  # The work is done, and the file will serve again.
                    self._files.discard(lock)

    def pauses(self, name: str, waiting: Callable[[], None]) -> Generator[None, None, None]:
        """Each step sleeps a little. From the first, others can see that `name` is waited for."""
        mark = None
        try:
            while True:
                mark = mark or self._share(f"wait-{name}")
                waiting()
                sleep(_POLL_SECONDS)
                yield
        finally:
            if mark is not None:
                mark.release()

    def give_way(self, name: str) -> None:
        """Time enough for a waiter to wake, and no more, as it may be suspended."""
        if (self._directory / f"wait-{name}").exists():
            with suppress(OSError):
                if lock := self._try(f"wait-{name}"):
                    self._files.discard(lock)
                else:
                    sleep(2 * _POLL_SECONDS)

    def _share(self, name: str) -> Lock | None:
        try:
            return self._files.lock(f"{self._directory}/{name}", exclusive=False)
        except BlockingIOError:  # It is being removed, so it is needed no more.
            return None
        except OSError as error:
            if error.errno not in _CANNOT_CREATE:
                raise
            return None

    def _claim(self, name: str) -> Lock | None:
        """A write's first step, so this is where a read-only directory shows."""
        with writing_errors(self._directory.parent):
            self._directory.mkdir(exist_ok=True)
            return self._try(name)

    def _try(self, name: str) -> Lock | None:
        try:
            return self._files.lock(f"{self._directory}/{name}", exclusive=True)
        except BlockingIOError:
            return None
