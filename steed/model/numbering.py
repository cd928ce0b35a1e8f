"""Numbers the distinct rows of keys, by the cheapest means that the keys so far allow."""

from collections.abc import Sequence

from steed_ext import kinds as k
from steed_ext.hashing import KeyTable
from steed_ext.memory import Rows, row_range
from steed_ext.numbering import KeyColumn, RangeTable
from steed_ext.runs import SortedTable
from steed_ext.vector import Vector

# An array indexed by the key may have this many places for each group and each row at hand.
_SPARSEST = 16


def _is_integers(values: Vector) -> bool:
    return not values.kinds & ~(k.ABSENT | 1 << k.INTEGER)


class Numbering:
    """It starts with three guesses, and falls back on hashing as they fail.

    One is that the first integer key decides the others, as an ID does its name and address; they
    are then only compared. The next is that this key has a small range, and can index an array.
    The last is that the rows come sorted, by the keys in turn or in their `order`.
    """

    def __init__(self, width: int, order: Sequence[int] = ()) -> None:
        self._all = order or range(width)
        self.size = 0
        self.rows_ahead = 0  # Rows that are known to be at hand, if more than one call's.
        self._columns = [KeyColumn() for _ in range(width)]
        self._table: KeyTable | RangeTable | SortedTable = RangeTable()
        self._deciding: Sequence[int] = ()  # The keys that the table holds.

    @property
    def is_hashed(self) -> bool:
        return isinstance(self._table, KeyTable)

    @property
    def is_sorted(self) -> bool:
        return isinstance(self._table, SortedTable)

    def keys(self) -> list[Vector]:
        """A row for each number. Nothing may be assigned after this."""
        return [column.values for column in self._columns]

    def expect(self, size: int) -> None:
        if isinstance(self._table, KeyTable):
            self._table.expect(size)

    def assign(self, keys: Sequence[Vector], rows: int) -> Rows:
        """The number of each row. Nulls are equal here."""
        if not self._deciding:
            self._deciding = [i for i, key in enumerate(keys) if _is_integers(key)][:1]
            if not self._deciding:
                self._start_over(self._all)
        ids, new = self._look_up([keys[i] for i in self._deciding], rows)
        if new.size:
            for column, key in zip(self._columns, keys, strict=True):
                column.extend(key, new)
        others = (i for i in range(len(keys)) if i not in self._deciding)
        if all(self._columns[i].holds(keys[i], ids) for i in others):
            self.size += new.size
            return ids
        before, self._columns = self.keys(), [KeyColumn() for _ in keys]
        for column, key in zip(self._columns, before, strict=True):
            column.extend(key, row_range(0, self.size))
        self._start_over(self._all)
        return self.assign(keys, rows)

    def _look_up(self, keys: list[Vector], rows: int) -> tuple[Rows, Rows]:
        if isinstance(self._table, KeyTable):
            return self._table.assign(keys, rows)
        if isinstance(self._table, SortedTable):
            if found := self._table.assign(self._held(), keys, rows):
                return found
            self._hash()
        else:
            widest = min(_SPARSEST * (self.size + max(rows, self.rows_ahead)), 1 << 28)
            if _is_integers(keys[0]) and (found := self._table.assign(keys[0], widest)):
                return found
            self._start_over(self._deciding)
        return self._look_up(keys, rows)

    def _held(self) -> list[Vector]:
        return [self._columns[i].values for i in self._deciding]

    def _start_over(self, deciding: Sequence[int]) -> None:
        self._deciding = deciding
        self._table = SortedTable()
        if self.size and not self._table.assign([], self._held(), self.size):
            self._hash()

    def _hash(self) -> None:
        self._table = KeyTable(self.size)
        if self.size:
            self._table.assign(self._held(), self.size)
