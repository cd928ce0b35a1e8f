"""Aggregate states that hold rows, and reduce them to a value for each group at the end."""

from collections.abc import Callable, Sequence

from steed.model.aggregates import Columns, State, unpack
from steed.model.arrays import make_arrays
from steed.model.numbering import Numbering
from steed.model.vectors import constant
from steed_ext import kinds as k
from steed_ext.gather import concat
from steed_ext.logic import retag, select
from steed_ext.memory import Rows
from steed_ext.nested import element_at, elements, make_nested, owners
from steed_ext.pairing import bucket, integer_rows
from steed_ext.vector import Vector, integer_vector, tag_vector

# From each row's group, the number of groups and the columns, none a constant.
Reduce = Callable[[Rows, int, Columns], Vector]
# From the same, the rows that can still matter; or None for all.
Prune = Callable[[Rows, int, Columns], Rows | None]

_FEWEST_TO_PRUNE = 1024


def _one_group(rows: int) -> Rows:
    return owners(Rows([0, rows]))


def _pack(groups: Rows, size: int, columns: Columns) -> Vector:
    """A partial result: for each group, an array that has an array for each column."""
    offsets, order = bucket(groups, size)
    return make_arrays([make_nested(k.ARRAY, offsets, c.take(order)) for c in columns], size)


def _unpack(groups: Rows | None, partials: Vector, width: int) -> tuple[Rows | None, Columns]:
    first, *others = (element_at(partials, constant(i)) for i in range(width))
    groups, values = unpack(groups, first)
    return groups, [values, *(elements(arrays, 0)[1] for arrays in others)]


class Held:
    """Holds `width` columns, but for the rows where one that is `needed` is null."""

    def __init__(
        self, width: int, reduce: Reduce, needed: Sequence[int] = (), prune: Prune | None = None
    ) -> None:
        self._width = width
        self._reduce = reduce
        self._needed = needed
        self._prune = prune
        self._groups: list[Vector] = []  # Empty if there is only the one.
        self._chunks: list[Columns] = []
        self._rows = self._rows_after_pruning = 0

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        columns = [retag(column, 1 << k.MISSING, k.NIL).repeated(rows) for column in columns]
        for i in self._needed:
            if columns[i].has_tag(k.NIL):
                groups, columns = _take(groups, columns, select(columns[i], k.VALUES))
        self._hold(groups, size, columns, prunes=2 * size < rows)
        if self._prune and self._rows > 2 * self._rows_after_pruning + size + _FEWEST_TO_PRUNE:
            held, columns = self._take_all()
            self._hold(None if groups is None else held, size, columns, prunes=True)
            self._rows_after_pruning = self._rows

    def _hold(self, groups: Rows | None, size: int, columns: Columns, prunes: bool) -> None:
        if prunes and self._prune:
            ids = _one_group(columns[0].size) if groups is None else groups
            if (kept := self._prune(ids, size, columns)) is not None:
                groups, columns = _take(groups, columns, kept)
        if groups is not None:
            self._groups.append(integer_vector(groups))
        self._chunks.append(columns)
        self._rows += columns[0].size

    def _take_all(self) -> tuple[Rows, Columns]:
        groups = integer_rows(concat(self._groups)) if self._groups else _one_group(self._rows)
        columns = [concat([chunk[i] for chunk in self._chunks]) for i in range(self._width)]
        self._groups, self._chunks, self._rows = [], [], 0
        return groups, columns

    def merge(self, groups: Rows | None, size: int, partials: Vector) -> None:
        groups, columns = _unpack(groups, partials, self._width)
        self.update(groups, size, columns, columns[0].size)

    def partial(self, size: int) -> Vector:
        groups, columns = self._take_all()
        return _pack(groups, size, columns)

    def finish(self, size: int) -> Vector:
        groups, columns = self._take_all()
        return self._reduce(groups, size, columns)


def _take(groups: Rows | None, columns: Columns, rows: Rows) -> tuple[Rows | None, Columns]:
    return None if groups is None else groups.take(rows), [c.take(rows) for c in columns]


class Distinct:
    """Holds each group's distinct rows of the first `width` columns.

    Each of the `tallies` aggregates the last column over the copies of a row, and adds a column.
    """

    def __init__(self, width: int, reduce: Reduce, tallies: Sequence[State] = ()) -> None:
        self._width = width
        self._reduce = reduce
        self._tallies = tallies
        self._seen: Numbering | None = None

    def _assign(self, groups: Rows | None, columns: Columns, rows: int) -> tuple[Rows, int]:
        keys = [column.repeated(rows) for column in columns[: self._width]]
        if groups is not None:
            keys.append(integer_vector(groups))
        # A table that is sorted for such a query is sorted by its groups first.
        order = (*range(self._width, len(keys)), *range(self._width))
        self._seen = self._seen or Numbering(len(keys), order)
        return self._seen.assign(keys, rows), self._seen.size

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        ids, count = self._assign(groups, columns, rows)
        for tally in self._tallies:
            tally.update(ids, count, columns[-1:], rows)

    def merge(self, groups: Rows | None, size: int, partials: Vector) -> None:
        groups, columns = _unpack(groups, partials, self._width + len(self._tallies))
        ids, count = self._assign(groups, columns, columns[0].size)
        for tally, column in zip(self._tallies, columns[self._width :], strict=True):
            tally.merge(ids, count, column)

    def _take_all(self) -> tuple[Rows, list[Vector]]:
        keys = self._seen.keys() if self._seen else [tag_vector(k.NIL, 0)] * self._width
        count = keys[0].size
        groups = integer_rows(keys.pop()) if len(keys) > self._width else _one_group(count)
        return groups, keys

    def partial(self, size: int) -> Vector:
        groups, keys = self._take_all()
        return _pack(groups, size, keys + [tally.partial(groups.size) for tally in self._tallies])

    def finish(self, size: int) -> Vector:
        groups, keys = self._take_all()
        tallies = [tally.finish(groups.size) for tally in self._tallies]
        return self._reduce(groups, size, keys + tallies)
