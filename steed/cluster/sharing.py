"""Tells whether a worker sees the very directories and files that the client does."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from steed.model.errors import InputError, StorageError, printable
from steed.storage.segment_map import HOME
from steed.storage.store import Store

_HINT = "every worker needs the client's storage, mounted at the same path"
_SAMPLE_BYTES = 4096


def directories_of(store: Store) -> tuple[Path, ...]:
    """A segment that the client lacks too is for the query to miss, or to do without."""
    segments = store.segments
    numbers = segments.present(store.catalog.state().segments.numbers)
    return (store.path, *(segments.directory(number) for number in numbers if number != HOME))


class Mark(NamedTuple):
    directory: Path
    file: Path  # Somewhere in it.

    def check(self, who: str) -> None:
        if not os.path.exists(self.file):
            is_there = os.path.isdir(self.directory)
            problem = "has a different directory at" if is_there else "cannot see"
            raise StorageError(f"{who} {problem} {self.directory}", _HINT)


@contextmanager
def marks_in(directories: Iterable[Path]) -> Iterator[list[Mark]]:
    """A new file in each, which no copy has; or else any, as a copy is good for reading."""
    with ExitStack() as stack:
        marks = []
        for directory in directories:
            try:
                probe = stack.enter_context(NamedTemporaryFile(dir=directory, prefix=".probe-"))
                marks.append(Mark(directory, Path(probe.name)))
            except OSError:  # It is read-only, or full.
                marks.append(Mark(directory, max(directory.iterdir())))
        yield marks


class Sample(NamedTuple):
    """Of both ends of an input file. A copy of it will do, and so will a log that has grown."""

    path: str
    size: int
    digest: int

    @staticmethod
    def of(path: str, size: int) -> "Sample":
        count = min(size, _SAMPLE_BYTES)
        with open(path, "rb") as file:
            ends = b"".join(os.pread(file.fileno(), count, at) for at in (0, size - count))
        return Sample(path, size, xxh3_64_intdigest(ends))

    def check(self, who: str) -> None:
        try:
            is_same = Sample.of(self.path, self.size) == self
        except OSError as error:
            message = f"{who} cannot see {self.path}: {error.strerror}"
            raise InputError(printable(message), _HINT) from None
        if not is_same:
            message = f"{who} has a different file at {self.path}, or it has just changed"
            raise InputError(printable(message), _HINT)
