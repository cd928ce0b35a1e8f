"""How a table's documents are dealt into parts."""

from typing import NamedTuple

import orjson

BUCKETS = 1 << 16

Names = tuple[str, ...]


class Placement(NamedTuple):
    """It is kept with the table, and holds for every part of it."""

    partition_by: str | None = None  # An expression, as SQL.
    sort_by: tuple[Names, ...] = ()
    primary_index: Names | None = None
    fallback: bool = False

    def to_bytes(self) -> bytes:
        return b"" if self == UNPLACED else orjson.dumps(list(self))

    @staticmethod
    def from_bytes(data: bytes) -> "Placement":
        if not data:
            return UNPLACED
        partition_by, sort_by, index, fallback = orjson.loads(data)
        return Placement(partition_by, tuple(map(tuple, sort_by)), index and tuple(index), fallback)


UNPLACED = Placement()


class Place(NamedTuple):
    """What all the documents of one part have in common."""

    partition: str = ""  # The value of `partition_by`, as text.
    low: int = 0  # The buckets of the primary index, from `low` up to `high`.
    high: int = BUCKETS


ANYWHERE = Place()
