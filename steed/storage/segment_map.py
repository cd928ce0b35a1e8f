"""A database's segments, and the one that each range of buckets belongs to."""

from __future__ import annotations

import json
import os
from collections import Counter
from typing import NamedTuple

from steed.model.placement import BUCKETS

HOME = 0  # The number of the segment that is the database's own `parts`.
_FIRST_RANGES = 16
_LEAST_SHARE = 4  # Of ranges, for each segment.


class Segment(NamedTuple):
    number: int  # Never used again.
    directory: str
    is_leaving: bool = False  # It gets no new parts, and goes once it is empty.


class SegmentMap(NamedTuple):
    database: str = ""  # A random name, which the segments' markers repeat.
    added: int = 0  # The last number given.
    outer: tuple[Segment, ...] = ()  # All but HOME.
    owners: tuple[int, ...] = (HOME,) * _FIRST_RANGES  # The segment of each range.

    def to_bytes(self) -> bytes:
        return b"" if self == SegmentMap() else json.dumps(self).encode()

    @staticmethod
    def from_bytes(data: bytes) -> SegmentMap:
        """It raises ValueError or TypeError for what Steed would not have written."""
        if not data:
            return SegmentMap()
        database, added, outer, owners = json.loads(data)
        found = SegmentMap(database, added, tuple(map(Segment._make, outer)), tuple(owners))
        if not (
            (type(database), type(added)) == (str, int)
            and all(tuple(map(type, segment)) == (int, str, bool) for segment in found.outer)
            and all(HOME < s.number <= added and "\0" not in s.directory for s in found.outer)
            and len(set(found.numbers)) == len(found.numbers)
            and set(owners) <= set(found.staying)
            and owners
            and BUCKETS % len(owners) == 0
        ):
            raise ValueError
        return found

    @property
    def numbers(self) -> list[int]:
        return [HOME, *(segment.number for segment in self.outer)]

    @property
    def staying(self) -> list[int]:
        return [HOME, *(segment.number for segment in self.outer if not segment.is_leaving)]

    def ranges(self) -> list[tuple[int, int]]:
        width = BUCKETS // len(self.owners)
        return [(low, low + width) for low in range(0, BUCKETS, width)]

    def owners_of(self, low: int, high: int) -> tuple[int, ...]:
        """Of each range that the interval of buckets touches."""
        width = BUCKETS // len(self.owners)
        return self.owners[low // width : -(-high // width)]

    def with_new(self, directory: str) -> SegmentMap:
        database = self.database if self.outer else os.urandom(16).hex()
        grown = self._replace(database=database, added=self.added + 1)
        return grown.with_changed(Segment(grown.added, directory))

    def with_changed(self, segment: Segment) -> SegmentMap:
        outer = tuple(sorted([*self.without(segment.number).outer, segment]))
        return self._replace(outer=outer)._evened()

    def without(self, number: int) -> SegmentMap:
        """The segment must be leaving, so that it has no ranges."""
        return self._replace(outer=tuple(s for s in self.outer if s.number != number))

    def _evened(self) -> SegmentMap:
        """Shares of the ranges differ by one at most, and as few as can be change hands."""
        staying, owners = self.staying, list(self.owners)
        while len(owners) < min(_LEAST_SHARE * len(staying), BUCKETS):
            owners = [owner for owner in owners for _ in range(2)]
        held = Counter(owners)
        share, extra = divmod(len(owners), len(staying))
        by_size = sorted(staying, key=lambda number: -held[number])
        due = Counter({number: share + (i < extra) for i, number in enumerate(by_size)})
        takers = (due - held).elements()
        # In the order of reversed bits, neighbours part first, so a scan keeps all disks busy.
        # Halves of one old range stay together, so that few parts need a split.
        halves = len(owners) // len(self.owners)
        for at in sorted(range(len(owners)), key=lambda at: f"{at // halves:016b}"[::-1]):
            if held[owner := owners[at]] > due[owner]:
                held[owner] -= 1
                owners[at] = next(takers)
        return self._replace(owners=tuple(owners))
