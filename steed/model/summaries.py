"""The aggregates that are worked out from held rows: lists, picks, quantiles and tallies.

Where there is an `order`, the operands are followed by a column for each of its keys, and then by
the rows' places.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from steed.model.aggregates import Columns, Count, State, accumulate, as_floats, extreme
from steed.model.arrays import from_entries, make_arrays, make_objects
from steed.model.holding import Distinct, Held
from steed.model.kinds import DOMAINS, domains_of
from steed.model.numbers import cast
from steed.model.vectors import constant, constant_tag, has_kind
from steed_ext import kinds as k
from steed_ext.compare import GREATER, compare
from steed_ext.gather import choose
from steed_ext.logic import select
from steed_ext.memory import Rows
from steed_ext.nested import array_sizes, elements, make_nested
from steed_ext.pairing import bucket, integer_rows
from steed_ext.selection import (
    best_rows,
    count_from,
    interpolate,
    mend_runs,
    quantile_places,
    rows_at,
)
from steed_ext.sorting import integers_fit_floats, order_by
from steed_ext.strings import join_runs
from steed_ext.vector import Vector, integer_vector

Order = Sequence[tuple[bool, bool]]  # (descending, nulls first)
Keys = list[tuple[Vector, bool, bool]]

_RISING = (False, False)
_MOST_SELECTIONS = 4  # For more fractions than this, one sort is cheaper.
_as_text = partial(cast, k.STRING, (0, 0), False)


class Fractions(NamedTuple):
    """Which quantiles are wanted. Each is a fraction, and whether it counts from the top."""

    each: tuple[tuple[Fraction, bool], ...]
    as_list: bool = False


MEDIAN = Fractions(((Fraction(1, 2), False),))


def _keys(order: Order, columns: Columns) -> Keys:
    """Sort keys from the last columns."""
    return [(v, *way) for v, way in zip(columns[-len(order) :], order, strict=True)]


def _sorted(groups: Rows, size: int, keys: Keys) -> tuple[Rows, Rows]:
    """(offsets, rows): each group's rows, in the order of the keys."""
    offsets, rows = bucket(groups, size)
    if not keys:
        return offsets, rows
    keys = [(integer_vector(groups), *_RISING), *keys] if size > 1 else keys
    return offsets, order_by(keys)


def _in_order(order: Order, groups: Rows, size: int, columns: Columns) -> tuple[Rows, Rows]:
    if not order:  # Rows are out of order only where threads have shared a group.
        offsets, rows = bucket(groups, size)
        if mend_runs(offsets, rows, columns[-1]):
            return offsets, rows
    return _sorted(groups, size, _keys([*order, _RISING], columns))


def _unless_empty(arrays: Vector, values: Vector) -> Vector:
    return choose(compare(GREATER, array_sizes(arrays), constant(0)), values, constant_tag(k.NIL))


def _is_mixed(values: Vector) -> bool:
    kinds = values.kinds & k.VALUES
    return domains_of(kinds) not in DOMAINS and domains_of(values.exact_kinds()) not in (
        0,
        *DOMAINS,
    )


def _if_comparable(groups: Rows, size: int, values: Vector, result: Vector) -> Vector:
    """`result`, but a group whose values are of unlike kinds fails."""
    if not _is_mixed(values):
        return result
    return choose(has_kind(accumulate(extreme(1), groups, size, [values]), 0), result, result)


def _list(order: Order, most: int, groups: Rows, size: int, columns: Columns) -> Vector:
    offsets, rows = _in_order(order, groups, size, columns)
    arrays = make_nested(k.ARRAY, offsets, columns[0].take(rows))
    return _unless_empty(
        arrays, make_nested(k.ARRAY, *elements(arrays, 0, 0, most)) if most else arrays
    )


def listed(order: Order) -> State:
    return Held(len(order) + 2, partial(_list, order, 0))


def joined(order: Order, separator: str | None = ",") -> State:
    def reduce(groups: Rows, size: int, columns: Columns) -> Vector:
        offsets, rows = _in_order(order, groups, size, columns)
        items = columns[0].take(rows)
        return _unless_empty(
            make_nested(k.ARRAY, offsets, items), join_runs(offsets, items, constant(separator))
        )

    return Held(len(order) + 2, reduce, needed=(0,))


def _best(order: Order, groups: Rows, size: int, columns: Columns) -> Rows:
    """Each group's first row, where `order` covers the places too; -1 if it has none."""
    return best_rows(groups, size, _keys(order, columns))


def _contenders(order: Order, groups: Rows, size: int, columns: Columns) -> Rows:
    rows = _best(order, groups, size, columns)
    return rows.take(select(columns[-1].take(rows), k.VALUES))


def picked(order: Order, last: bool = False, needed: Sequence[int] = ()) -> State:
    """The first or the last value."""
    order = [(descending != last, first != last) for descending, first in (*order, _RISING)]

    def reduce(groups: Rows, size: int, columns: Columns) -> Vector:
        return columns[0].take(_best(order, groups, size, columns))

    return Held(len(order) + 1, reduce, needed, partial(_contenders, order))


def at_extreme(descending: bool, needed: Sequence[int], order: Order, most: int = 0) -> State:
    """The first operand where the second is least or greatest; or a list of the `most` such."""
    order = [(descending, False), *order]

    def prune(groups: Rows, size: int, columns: Columns) -> Rows | None:
        if _is_mixed(columns[1]):  # The row that fails a group need not be among its best.
            return None
        if not most:
            return _contenders([*order, _RISING], groups, size, columns)
        offsets, rows = _in_order(order, groups, size, columns)
        runs = make_nested(k.ARRAY, offsets, integer_vector(rows))
        return integer_rows(elements(runs, 0, 0, most)[1])

    def reduce(groups: Rows, size: int, columns: Columns) -> Vector:
        if most:
            result = _list(order, most, groups, size, columns)
        else:
            result = columns[0].take(_best([*order, _RISING], groups, size, columns))
        return _if_comparable(groups, size, columns[1], result)

    return Held(len(order) + 2, reduce, needed, prune)


def _can_select(values: Vector) -> bool:
    kinds = values.kinds & k.VALUES
    if kinds == k.WORD_NUMBERS:
        return integers_fit_floats(values)
    return kinds.bit_count() == 1 and not kinds & (k.REFERENCES | k.BOOLEANS)


def quantiles(continuous: bool, fractions: Fractions) -> State:
    def reduce(groups: Rows, size: int, columns: Columns) -> Vector:
        values = as_floats(columns[0]) if continuous else columns[0]
        selects = len(fractions.each) <= _MOST_SELECTIONS and _can_select(values)
        offsets, rows = _sorted(groups, size, [] if selects else [(values, *_RISING)])
        results = []
        for fraction, descending in fractions.each:
            above, below = fraction.as_integer_ratio()
            places, weights = quantile_places(offsets, above, below, descending, continuous)
            found, after = rows_at(values if selects else None, rows, offsets, places)
            low = values.take(found)
            results.append(interpolate(low, values.take(after), weights) if continuous else low)
        if not fractions.as_list:
            return _if_comparable(groups, size, values, results[0])
        lists = _unless_empty(make_nested(k.ARRAY, offsets, values), make_arrays(results, size))
        return _if_comparable(groups, size, values, lists)

    return Held(1, reduce, needed=(0,))


def commonest(order: Order) -> State:
    """Among values that are as common, the one that came first."""

    def reduce(groups: Rows, size: int, columns: Columns) -> Vector:
        values, counts, places = columns
        is_null = has_kind(values, k.ABSENT)
        keys = [(is_null, *_RISING), (counts, True, False), (places, *_RISING)]
        return values.take(best_rows(groups, size, keys))

    def sort_first(groups: Rows, size: int, columns: Columns) -> Vector:
        _, rows = _in_order(order, groups, size, columns)
        in_order = [columns[0].take(rows), count_from(0, rows.size)]
        return accumulate(commonest(()), groups.take(rows), size, in_order)

    if order:
        return Held(len(order) + 2, sort_first, needed=(0,))
    return Distinct(1, reduce, [Count(), extreme(-1)])


def histogram() -> State:
    def reduce(groups: Rows, size: int, columns: Columns) -> Vector:
        kept = select(columns[0], k.VALUES)
        values, counts = (column.take(kept) for column in columns)
        offsets, rows = _sorted(groups.take(kept), size, [(values, *_RISING)])
        pairs = [_as_text(values.take(rows)), counts.take(rows)]
        entries = make_nested(k.ARRAY, offsets, make_objects(("key", "value"), pairs, rows.size))
        return _unless_empty(entries, from_entries(entries))

    return Distinct(1, reduce, [Count()])
