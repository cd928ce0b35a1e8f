"""The unit that operators pass on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from steed.model.vectors import with_errors
from steed_ext import kinds as k
from steed_ext.blocks import pack, unpack
from steed_ext.gather import concat
from steed_ext.hashing import partition_ids
from steed_ext.logic import retag
from steed_ext.memory import Rows, row_range
from steed_ext.pairing import bucket
from steed_ext.vector import Vector, tag_vector

# The column, if there is one, of errors that rows carry from the filters they failed in.
ERRORS = -1

Each = Callable[[list[int], Callable[[int], Vector]], Iterable[Vector]]


class Batch:
    """Rows, as a vector for each column ID. It pickles by value.

    Only an aggregate's input may be a constant.
    """

    __slots__ = ("columns", "size")

    def __init__(self, size: int, columns: dict[int, Vector]) -> None:
        self.size = size
        self.columns = columns

    def take(self, rows: Rows, keep: set[int] | None = None) -> Batch:
        """Some rows, of all columns or of those to `keep`, and of the errors."""
        return Batch(
            rows.size,
            {
                column: vector if vector.constant else vector.take(rows)
                for column, vector in self.columns.items()
                if keep is None or column in keep or column == ERRORS
            },
        )

    def slice(self, start: int, stop: int) -> Batch:
        """None of its columns may be a constant."""
        return Batch(stop - start, {c: v.slice(start, stop) for c, v in self.columns.items()})

    def only(self, keep: set[int]) -> Batch:
        return Batch(self.size, {c: v for c, v in self.columns.items() if c in keep or c == ERRORS})

    def without_errors(self) -> Batch:
        return Batch(self.size, {c: v for c, v in self.columns.items() if c != ERRORS})

    def with_errors(self, marks: Vector) -> Batch:
        """The batch with the errors among `marks` added to those that its rows carry."""
        errors = retag(marks, k.VALUES, k.NIL)
        if ERRORS in self.columns:
            errors = with_errors(errors, self.columns[ERRORS])
        return Batch(self.size, self.columns | {ERRORS: errors})

    def beside(self, other: Batch) -> Batch:
        """The columns of both, and the errors of both."""
        both = Batch(self.size, other.columns | self.columns)
        shared = ERRORS in self.columns and ERRORS in other.columns
        return both.with_errors(other.columns[ERRORS]) if shared else both

    def partition(self, keys: list[Vector], count: int) -> list[Batch]:
        """Split by hash, so that equal keys land in the same one of `count` batches."""
        offsets, rows = bucket(partition_ids(keys, self.size, count), count)
        return [self.take(rows.slice(offsets[i], offsets[i + 1])) for i in range(count)]

    def __reduce__(self) -> tuple[Any, ...]:
        block, _ = pack([*self.columns.values()], row_range(0, self.size), Rows([0, self.size]))
        return _unpickled, (list(self.columns), bytes(block))


def _unpickled(columns: list[int], block: bytes) -> Batch:
    size, vectors = unpack(block, len(columns))
    return Batch(size, dict(zip(columns, vectors, strict=True)))


def concat_batches(batches: Sequence[Batch], each: Each | None = None) -> Batch:
    """One batch from one or more. `each` may join the columns side by side."""
    if len(batches) == 1:
        return batches[0]

    def join(column: int) -> Vector:
        return concat([b.columns.get(column) or tag_vector(k.NIL, b.size) for b in batches])

    ids = list({column: None for batch in batches for column in batch.columns})
    vectors = each(ids, join) if each else map(join, ids)
    return Batch(sum(batch.size for batch in batches), dict(zip(ids, vectors, strict=True)))
