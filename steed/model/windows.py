"""Partitions and frames of sorted rows, and the functions that rank rows or pick among them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from steed.model.numbers import negative
from steed.model.vectors import constant
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, GREATER, LESS, compare
from steed_ext.frames import Frames, clamp, edges, seek
from steed_ext.gather import choose
from steed_ext.logic import rows_before, select
from steed_ext.memory import Rows, row_range
from steed_ext.nested import ordinals, owners
from steed_ext.ranking import find_peers, ranks, tiles
from steed_ext.selection import count_from
from steed_ext.vector import Vector, tag_vector

UNBOUNDED = 1 << 32  # More rows than a partition can have.

_NULL, _ZERO, _ONE = constant(None), constant(0), constant(1)

# A vector, whether it is descending, and whether its nulls come first.
OrderKey = tuple[Vector, bool, bool]


class Frame(NamedTuple):
    """Each end is a number of rows, or of groups of peers, after the row's own.

    An end of None is a RANGE offset, for which each row has the key to look for.
    """

    by_rows: bool
    start: int | None
    end: int | None
    exclude: str = ""  # Or "CURRENT ROW", "GROUP" or "TIES".

    @property
    def targets(self) -> int:
        return (self.start is None) + (self.end is None)

    @property
    def grows(self) -> bool:
        """Whether it is always the first so many rows of the partition."""
        return self.start == -UNBOUNDED and not self.exclude

    def is_whole(self, ordered: bool) -> bool:
        """Whether it is always the whole partition."""
        if self.start is None or self.end is None or self.exclude:
            return False
        reach = UNBOUNDED if ordered or self.by_rows else 0
        return self.start <= -reach and self.end >= reach


UP_TO_PEERS = Frame(False, -UNBOUNDED, 0)
_BEFORE, _AFTER = Frame(True, -UNBOUNDED, -1), Frame(True, 1, UNBOUNDED)


class Outside(NamedTuple):
    """Counts of what a partition has beyond a stretch of its rows."""

    before: int = 0
    after: int = 0
    ties_before: int = 0  # Rows that tie with the stretch's first.
    ties_after: int = 0
    runs_before: int = 0  # Of peers, wholly before it.


class Partitions:
    """`rows`, which sorts `keys`, cut into the runs of `offsets`. None of those is empty."""

    outside = Outside()

    def __init__(self, offsets: Rows, rows: Rows, keys: list[OrderKey]) -> None:
        self.offsets = offsets
        self._rows = rows
        self._unsorted = keys

    @cached_property
    def keys(self) -> list[OrderKey]:
        return [(keys.take(self._rows), down, first) for keys, down, first in self._unsorted]

    @cached_property
    def peers(self) -> Rows:
        return find_peers(self.offsets, [vector for vector, _, _ in self.keys])

    def frames(self, frame: Frame, targets: Sequence[Vector] = ()) -> Frames:
        starts = self._edges(frame.by_rows, frame.start, False, targets[:1])
        stops = self._edges(frame.by_rows, frame.end, True, targets[-1:])
        if frame.start is None or frame.end is None or frame.start > frame.end:
            stops = clamp(stops, starts)
        if not frame.exclude:
            return Frames([(starts, stops)])

        def around_row(by_rows: bool) -> tuple[Rows, Rows]:
            first, last = (self._edges(by_rows, 0, is_stop) for is_stop in (False, True))
            return clamp(first, starts, stops), clamp(last, starts, stops)

        first, last = around_row(frame.exclude == "CURRENT ROW")
        itself = [around_row(True)] if frame.exclude == "TIES" else []
        return Frames([(starts, first), *itself, (last, stops)])

    def _edges(
        self, by_rows: bool, shift: int | None, is_stop: bool, target: Sequence[Vector] = ()
    ) -> Rows:
        if shift is None:
            keys, descending, nulls_first = self.keys[0]
            return seek(self.offsets, keys, target[0], descending, nulls_first, is_stop)
        runs = None if by_rows or abs(shift) == UNBOUNDED else self.peers
        return edges(self.offsets, runs, shift + is_stop)


def only_rows(frames: Frames, rows: Rows, size: int) -> Frames:
    """The frames, as places in a rising list of the rows, of `size`, that are left."""
    if rows.size == size:
        return frames
    places = rows_before(rows, row_range(0, size + 1))
    return Frames([(places.take(starts), places.take(stops)) for starts, stops in frames.bounds])


def without_repeats(frames: Frames) -> tuple[Frames, Rows]:
    """One frame for each run of rows that have the same, and each row's run."""
    runs = frames.changes()
    firsts = runs.slice(0, runs.size - 1)
    return Frames([(a.take(firsts), b.take(firsts)) for a, b in frames.bounds]), owners(runs)


def without_nulls(frames: Frames, values: Vector) -> tuple[Frames, Vector]:
    if not values.kinds & k.ABSENT:
        return frames, values
    rows = select(values, k.VALUES)
    return only_rows(frames, rows, values.size), values.take(rows)


def row_number(partitions: Partitions) -> Vector:
    before, offsets = partitions.outside.before, partitions.offsets
    return count_from(before + 1, offsets[1]) if before else ordinals(offsets)


def rank(measure: int, partitions: Partitions) -> Vector:
    return ranks(measure, partitions.offsets, partitions.peers, partitions.outside)


def tile(partitions: Partitions, count: Vector) -> Vector:
    return tiles(partitions.offsets, count, *partitions.outside[:2])


def nth(
    from_end: bool,
    frames: Frames,
    values: Vector,
    place: Vector = _ONE,
    default: Vector = _NULL,
    *,
    ignore_nulls: bool,
) -> Vector:
    values = values.repeated(frames.size)
    if ignore_nulls:
        frames, values = without_nulls(frames, values)
    rows = frames.nth(place, from_end)
    if not default.kinds & k.VALUES:
        return values.take(rows)
    return choose(tag_vector(k.TRUE, values.size).take(rows), values.take(rows), default)


def neighbour(
    sign: int,
    partitions: Partitions,
    values: Vector,
    distance: Vector,
    default: Vector,
    *,
    ignore_nulls: bool,
) -> Vector:
    """lag if `sign` is -1, lead if it is 1. A negative distance looks the other way."""

    result = _NULL
    for outcome, side in ((GREATER, sign), (LESS, -sign), (EQUAL, 0)):
        applies = compare(outcome, distance, _ZERO)
        if not applies.has_tag(k.TRUE):
            continue
        found = values
        if side:
            frames = partitions.frames(_AFTER if side > 0 else _BEFORE)
            place = distance if side == sign else negative(distance)
            found = nth(side < 0, frames, values, place, default, ignore_nulls=ignore_nulls)
        result = found if applies.constant else choose(applies, found, result)
    return result
