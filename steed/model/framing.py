"""Aggregates over frames, for those that have a way that does not read each frame anew.

Each takes the frames and then the operands, and gives None if it cannot take these values.
"""

from collections.abc import Callable

from steed.model.aggregates import Columns, State, as_floats
from steed.model.arrays import make_arrays
from steed.model.kinds import DOMAINS, domains_of
from steed.model.numbers import cast
from steed.model.summaries import MEDIAN, Fractions
from steed.model.vectors import constant, constant_tag, has_kind, with_errors
from steed.model.windows import nth, only_rows, without_nulls
from steed_ext import kinds as k
from steed_ext import sliding
from steed_ext.frames import Frames
from steed_ext.gather import choose, concat, patch
from steed_ext.hashing import KeyTable
from steed_ext.logic import select
from steed_ext.memory import Rows, row_range
from steed_ext.nested import even_offsets, owners
from steed_ext.pairing import integer_rows
from steed_ext.selection import interpolate
from steed_ext.shares import invert
from steed_ext.sorting import order_by
from steed_ext.tallies import count_distinct, quantile_ranks
from steed_ext.vector import Vector, integer_vector

_BLOCK = 4
_MEMBERS_AT_ONCE = 1 << 16
_NULL = constant(None)


def count(frames: Frames, values: Vector) -> Vector:
    return without_nulls(frames, values)[0].sizes()


def distinct_count(frames: Frames, values: Vector, *others: Vector) -> Vector:
    rows = select(values, k.VALUES)
    ids, _ = KeyTable().assign([column.take(rows) for column in (values, *others)], rows.size)
    return count_distinct(only_rows(frames, rows, values.size), ids)


def total(frames: Frames, values: Vector) -> Vector | None:
    return None if values.has_tag(k.DECIMAL) else sliding.sums(frames, values)


def count_true(frames: Frames, truths: Vector) -> Vector:
    return sliding.sums(frames, cast(k.INTEGER, (0, 1), False, truths))


def spread(statistic: int, of_sample: bool, frames: Frames, *operands: Vector) -> Vector:
    return sliding.spreads(frames, statistic, of_sample, *map(as_floats, operands))


def extreme(sign: int, frames: Frames, values: Vector, by: Vector | None = None) -> Vector:
    """The value in the row where `by`, or else the value itself, is greatest or least."""
    rows = sliding.best_rows(frames, values if by is None else by, sign)
    best = values.take(integer_rows(rows))
    return with_errors(best, rows)


def at_extreme(sign: int, frames: Frames, values: Vector, by: Vector) -> Vector:
    """Like `extreme`, but a row whose value is null does not count."""
    return extreme(sign, frames, values, choose(has_kind(values, k.ABSENT), _NULL, by))


def pick(from_end: bool, ignore_nulls: bool, frames: Frames, values: Vector) -> Vector:
    return nth(from_end, frames, values, ignore_nulls=ignore_nulls)


def quantiles(
    continuous: bool, frames: Frames, values: Vector, fractions: Fractions = MEDIAN
) -> Vector | None:
    if domains_of(values.exact_kinds()) not in DOMAINS:
        return None
    frames, values = without_nulls(frames, as_floats(values) if continuous else values)
    rows = order_by([(values, False, False)])
    ranks, values, results = invert(rows), values.take(rows), []
    for fraction, descending in fractions.each:
        above, below = fraction.as_integer_ratio()
        found, after, weights = quantile_ranks(frames, ranks, above, below, descending, continuous)
        low = values.take(found)
        results.append(interpolate(low, values.take(after), weights) if continuous else low)
    if not fractions.as_list:
        return results[0]
    is_empty = has_kind(values.take(frames.nth(constant(1), False)), k.ABSENT)
    return choose(is_empty, _NULL, make_arrays(results, frames.size))


def merge_blocks(make: Callable[[], State], frames: Frames, columns: Columns) -> Vector:
    """For a state of fixed size that any order suits: each frame is a few blocks of each length."""
    size, state = columns[0].size, make()
    blocks: Vector | None = None  # The partial results at this level; at the first, the rows.

    def feed(target: State, groups: Rows, count: int, members: Rows) -> Rows:
        """Returns the groups that get a block that has overflowed, as `merge` passes over it."""
        if blocks is None:
            target.update(groups, count, [c.take(members) for c in columns], members.size)
            return Rows([])
        partials = blocks.take(members)
        target.merge(groups, count, partials)
        return groups.take(select(partials, k.FAILURES)) if blocks.kinds & k.FAILURES else Rows([])

    failed: list[Vector] = []
    spans = [Frames([bounds]) for bounds in frames.bounds]
    while True:
        for i, span in enumerate(spans):
            ends, spans[i] = span.peel(_BLOCK)
            done = 0
            while done < frames.size:
                offsets, members = ends.members(done, _MEMBERS_AT_ONCE)
                stop = done + offsets.size - 1
                groups = row_range(done, stop).take(owners(offsets))
                failed.append(integer_vector(feed(state, groups, frames.size, members)))
                done = stop
        if not any(span.total() for span in spans):
            return _overflowed(state.finish(frames.size), integer_rows(concat(failed)))
        size //= _BLOCK
        longer = make()
        rows = feed(longer, owners(even_offsets(size, _BLOCK)), size, row_range(0, size * _BLOCK))
        blocks = _overflowed(longer.partial(size), rows)


def _overflowed(results: Vector, rows: Rows) -> Vector:
    return patch(results, rows, constant_tag(k.OUT_OF_RANGE)) if rows.size else results
