"""Rows in a temporary file, with only the paths of them that will be read."""

import os
import sys
import tempfile
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from steed.execution.batch import ERRORS, Batch
from steed.model.errors import StorageError
from steed.model.paths import Selection
from steed_ext import kinds as k
from steed_ext.blocks import Overweight, pack, unpack
from steed_ext.memory import Buffer, Rows, row_range
from steed_ext.nested import field
from steed_ext.vector import Source, Vector, whole_vector

Span = tuple[int, int]  # Of a file: a start and a stop.
Deal = Callable[[Rows], tuple[Rows, Rows]]  # Gives the rows by block, and the blocks' offsets.

_SAMPLED_ROWS = 32


class Spool:
    """The file has no name, so the system removes it however the process ends."""

    def __init__(self, directory: Path | None) -> None:
        self.size = 0
        self._place = directory or tempfile.gettempdir()
        self._lock = threading.Lock()
        with self._errors():
            file = tempfile.TemporaryFile(buffering=0, dir=directory)  # noqa: SIM115
        self._descriptor = file.fileno()
        weakref.finalize(self, file.close)

    def write(self, data: Buffer) -> int:
        """From any thread. It returns where the bytes start."""
        view = memoryview(data)
        with self._lock:
            start, self.size = self.size, self.size + len(view)
        done = 0
        with self._errors():
            while done < len(view):
                done += os.pwrite(self._descriptor, view[done:], start + done)
        return start

    def read(self, spans: Sequence[Span]) -> Buffer:
        """Their bytes, end to end."""
        data = Buffer(sum(stop - start for start, stop in spans))
        view, done = memoryview(data), 0
        with self._errors():
            for start, stop in spans:
                while start < stop:
                    count = os.preadv(self._descriptor, [view[done : done + stop - start]], start)
                    if not count:
                        raise OSError("it is cut short")
                    start, done = start + count, done + count
        return data

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"cannot use a temporary file in {self._place}: {error.strerror or error}",
                "set TMPDIR to a directory with more space, or raise the memory limit",
            ) from error


class _Excerpt(Source):
    """Objects of which only some keys were kept, as a column each."""

    def __init__(self, members: dict[str, Vector]) -> None:
        self._members = members

    def field(self, names: tuple[str, ...]) -> Vector:
        return field(self._members[names[0]], names[1:])


class Layout:
    """Turns batches into blocks and back. A column is kept whole, or as some of its paths."""

    def __init__(self, columns: Mapping[int, Selection | None]) -> None:
        self.columns = dict(columns)
        self.paths = [(c, names) for c, kept in columns.items() for names in _paths_in(kept)]
        self.width = len(self.paths) + 1  # The errors come last.

    def leaves(self, batch: Batch) -> list[Vector | None]:
        columns = batch.columns
        return [*(field(columns[c], names) for c, names in self.paths), columns.get(ERRORS)]

    def batch(self, size: int, leaves: Sequence[Vector]) -> Batch:
        remaining = iter(leaves)
        columns = {c: _rebuilt(kept, remaining, size) for c, kept in self.columns.items()}
        if leaves[-1].kinds & k.FAILURES:
            columns[ERRORS] = leaves[-1]
        return Batch(size, columns)

    def read(self, blocks: Buffer) -> Batch:
        return self.batch(*unpack(blocks, self.width))

    def copy(self, batch: Batch) -> tuple[Batch, int]:
        """A batch that refers to no part, and its bytes."""
        block = pack_rows(self.leaves(batch), row_range(0, batch.size))
        return self.read(block), len(block)


def _paths_in(selection: Selection | None) -> Iterable[tuple[str, ...]]:
    if selection is None:
        return [()]
    return [(name, *rest) for name, below in selection.items() for rest in _paths_in(below)]


def _rebuilt(selection: Selection | None, leaves: Iterator[Vector], size: int) -> Vector:
    if selection is None:
        return next(leaves)
    members = {name: _rebuilt(below, leaves, size) for name, below in selection.items()}
    return whole_vector(_Excerpt(members), k.OBJECT, size)


def pack_rows(leaves: list[Vector | None], rows: Rows) -> Buffer:
    return pack(leaves, rows, Rows([0, rows.size]))[0]


def slices(leaves: list[Vector | None], size: int, most_bytes: int) -> Iterator[Rows]:
    """The rows, in runs that each take about `most_bytes` or less, to judge by a sample."""
    sample = Rows(range(0, size, size // _SAMPLED_ROWS + 1))
    first = next(_packed(leaves, [sample], most_bytes, _undivided))
    step = max(most_bytes * first.rows // max(len(first.data), 1), 1)
    return (row_range(start, min(start + step, size)) for start in range(0, size, step))


class Packed(NamedTuple):
    """Blocks that lie end to end."""

    data: Buffer
    places: "array[int]"  # Where each starts, and the last ends.
    offsets: Rows  # The same, in rows.

    @property
    def rows(self) -> int:
        return self.offsets[self.offsets.size - 1]

    def write(self, spool: Spool) -> "array[int]":
        """It returns the places in the file."""
        return array("q", map(spool.write(self.data).__add__, self.places))


def _undivided(rows: Rows) -> tuple[Rows, Rows]:
    return rows, Rows([0, rows.size])


def pack_slices(
    leaves: list[Vector | None], size: int, most_bytes: int, deal: Deal = _undivided
) -> Iterator[Packed]:
    """All the rows, in order. Only a slice of one row takes over twice `most_bytes`."""
    return _packed(leaves, slices(leaves, size, most_bytes), most_bytes, deal)


def _packed(
    leaves: list[Vector | None], runs: Iterable[Rows], most_bytes: int, deal: Deal
) -> Iterator[Packed]:
    for rows in runs:
        dealt, offsets = deal(rows)
        allowed = 2 * most_bytes if rows.size > 1 else sys.maxsize
        with suppress(Overweight):
            yield Packed(*pack(leaves, dealt, offsets, allowed), offsets)
            continue
        # A sample misses rare large values.
        halves = rows.slice(0, rows.size // 2), rows.slice(rows.size // 2, rows.size)
        yield from _packed(leaves, halves, most_bytes, deal)
