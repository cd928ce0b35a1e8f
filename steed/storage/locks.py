"""What processes tell each other through locked files. The system frees those of a dead one.

- `read-T-G` is locked, shared, by each reader of generation G of the table whose name hashes to T.
  When that generation ends, the file lists the parts that left with it.
- `write-W` is locked by the writer whose parts' names start with W.
- `turn-T` is locked by whoever is rewriting that table's parts.
"""

import errno
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import NamedTuple
from weakref import WeakValueDictionary

from xxhash import xxh3_64_hexdigest

from steed.storage.filesystem import FileSystem, Lock

WRITER_DIGITS = 24
_GENERATION = re.compile("read-([0-9a-f]+)-([0-9]+)")
_POLL_SECONDS = 0.005
_CANNOT_CREATE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.ENOSPC)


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
    def __init__(self, directory: Path, files: FileSystem) -> None:
        self._directory = directory
        self._files = files
        self.leases: WeakValueDictionary[Generation, Lock] = WeakValueDictionary()

    def lease(self, generation: Generation) -> Lock | None:
        """While it is held, no part of the table goes that leaves later."""
        lease = self.leases.get(generation)
        if lease is None:
            try:
                lease = self._files.lock(f"{self._directory}/{generation.file}", exclusive=False)
            except OSError as error:
                if error.errno not in _CANNOT_CREATE:
                    raise
                return None
            self.leases[generation] = lease
        return lease

    def retire(self, generation: Generation, files: set[str]) -> None:
        """The list is not synced: after a power cut, a thorough sweep finds what it would have."""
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
        yield lock is not None
        if lock is not None:
            self._files.discard(lock)

    def start_writing(self) -> tuple[str, Lock]:
        """A new writer's name, and the lock that keeps its parts."""
        while True:
            name = os.urandom(WRITER_DIGITS // 2).hex()
            if lock := self._try(f"write-{name}"):  # Or a sweep took it for a dead writer's.
                return name, lock

    def writers(self) -> dict[str, Lock | None]:
        """Each writer that has not finished: None if it lives, or else its lock."""
        names = (n for n in self._files.names(self._directory) if n.startswith("write-"))
        return {name.removeprefix("write-"): self._try(name) for name in names}

    @contextmanager
    def turn(self, table: str, waiting: Callable[[], None] | None) -> Iterator[bool]:
        """The sole right to rewrite a table's parts; appends need none.

        It calls `waiting` until that is to be had. With None, it gives False at once instead.
        """
        name = f"turn-{table_key(table)}"
        while (lock := self._try(name)) is None and waiting is not None:
            waiting()
            sleep(_POLL_SECONDS)
        try:
            yield lock is not None
        finally:
            if lock is not None:
                self._files.discard(lock)

    def _try(self, name: str) -> Lock | None:
        try:
            return self._files.lock(f"{self._directory}/{name}", exclusive=True)
        except BlockingIOError:
            return None
