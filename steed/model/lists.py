"""The functions of lists. A null list gives null, unless a function says otherwise."""

from functools import partial

from steed.model.arrays import (
    Mapper,
    keep_members,
    make_arrays,
    make_objects,
    shaped_like,
    sort_runs,
)
from steed.model.equality import equals
from steed.model.numbers import calculate, negative
from steed.model.vectors import (
    case,
    coalesce,
    constant,
    constant_tag,
    fail_where,
    has_kind,
    on_rows,
    strict,
    with_errors,
)
from steed_ext import kinds as k
from steed_ext import maths
from steed_ext.arithmetic import ADD, SUBTRACT
from steed_ext.compare import EQUAL, GREATER, LESS, compare
from steed_ext.detached import detach
from steed_ext.gather import choose, concat, patch
from steed_ext.hashing import KeyTable
from steed_ext.logic import combine, combine_runs, retag, rows_before, select
from steed_ext.memory import Rows, row_range
from steed_ext.nested import array_sizes, element_at, elements, make_nested, ordinals, owners
from steed_ext.pairing import integer_rows
from steed_ext.vector import Vector, integer_vector

_ZERO, _ONE = constant(0), constant(1)


def _rebuilt(arrays: Vector, offsets: Rows, items: Vector) -> Vector:
    return shaped_like(arrays, k.ARRAY, make_nested(k.ARRAY, offsets, items), k.NIL)


def _where(offsets: Rows, items: Vector, truths: Vector) -> tuple[Rows, Vector]:
    return keep_members(offsets, items, select(truths, 1 << k.TRUE))


def _values_in(arrays: Vector) -> tuple[Rows, Vector]:
    offsets, items = elements(arrays, 0)
    return keep_members(offsets, items, select(items, k.VALUES))


def _spread(values: Vector, offsets: Rows) -> Vector:
    """Each row's value, for each member of its run."""
    return values if values.constant else values.take(owners(offsets))


def extract(arrays: Vector, positions: Vector) -> Vector:
    from_zero = calculate(SUBTRACT, positions, _ONE)
    positions = case(
        compare(GREATER, positions, _ZERO),
        from_zero,
        compare(LESS, positions, _ZERO),
        positions,
        constant(None),
    )
    return retag(element_at(arrays, positions), 1 << k.MISSING, k.NIL)


def contains(arrays: Vector, wanted: Vector) -> Vector:
    if arrays.constant and wanted.constant:
        return contains(arrays.repeated(1), wanted).as_constant()
    arrays = arrays.repeated(wanted.size)
    offsets, items = elements(arrays, 0)
    found = combine_runs(k.TRUE, offsets, equals(items, _spread(wanted, offsets)))
    # Unlike with ANY, a null element leaves no doubt.
    found = choose(has_kind(wanted, k.ABSENT), found, retag(found, k.ABSENT, k.FALSE))
    return strict(found, arrays)


@on_rows
def position(arrays: Vector, wanted: Vector) -> Vector:
    offsets, items = elements(arrays, 0)
    spread = _spread(wanted, offsets)
    both_null = combine(k.FALSE, has_kind(items, k.ABSENT), has_kind(spread, k.ABSENT))
    same = coalesce(compare(EQUAL, items, spread), both_null)
    first = extract(_rebuilt(arrays, *_where(offsets, ordinals(offsets), same)), _ONE)
    return with_errors(first, wanted)


def sort(descending: bool, nulls_first: bool, arrays: Vector) -> Vector:
    offsets, items = elements(arrays, 0)
    return _rebuilt(arrays, offsets, items.take(sort_runs(offsets, items, descending, nulls_first)))


@on_rows
def reverse(arrays: Vector) -> Vector:
    offsets, _ = elements(arrays, 0)
    backward = element_at(_spread(arrays, offsets), negative(ordinals(offsets)))
    return _rebuilt(arrays, offsets, backward)


@on_rows
def distinct(arrays: Vector) -> Vector:
    offsets, items = _values_in(arrays)
    _, firsts = KeyTable().assign([integer_vector(owners(offsets)), items], items.size)
    return _rebuilt(arrays, *keep_members(offsets, items, firsts))


def count_distinct(arrays: Vector) -> Vector:
    return strict(array_sizes(distinct(arrays)), arrays)


@on_rows
def flatten_once(arrays: Vector) -> Vector:
    """An element that is no array stays, unless it is null."""
    outer, inner = elements(arrays, 0)
    offsets, items = elements(inner, k.VALUES)
    return _rebuilt(arrays, offsets.take(outer), items)


@on_rows
def concatenate(*arrays: Vector) -> Vector:
    """A null list counts as an empty one."""
    return flatten_once(make_arrays(arrays, arrays[0].size))


@on_rows
def append(arrays: Vector, items: Vector) -> Vector:
    return concatenate(arrays, make_arrays([items], items.size))


@on_rows
def prepend(items: Vector, arrays: Vector) -> Vector:
    return concatenate(make_arrays([items], items.size), arrays)


@on_rows
def cut(arrays: Vector, first: Vector, last: Vector) -> Vector:
    """From one position to another, both included; they count from 1, or back from -1."""
    offsets, items = elements(arrays, 0)
    past_end = calculate(ADD, array_sizes(arrays), _ONE)

    def reaches(outcome: int, bound: Vector) -> Vector:
        bound = choose(compare(LESS, bound, _ZERO), calculate(ADD, past_end, bound), bound)
        return compare(outcome | EQUAL, ordinals(offsets), _spread(bound, offsets))

    inside = combine(k.FALSE, reaches(GREATER, first), reaches(LESS, last))
    return strict(_rebuilt(arrays, *_where(offsets, items, inside)), first, last)


def _among(arrays: Vector, others: Vector) -> tuple[Rows, Vector, Vector]:
    """(offsets, the elements that are not null, whether the row's other list has each)."""

    def keys(offsets: Rows, items: Vector) -> list[Vector]:
        return [items] if others.constant else [integer_vector(owners(offsets)), items]

    table = KeyTable()
    offsets, items = _values_in(others)
    table.assign(keys(offsets, items), items.size)
    offsets, items = _values_in(arrays)
    places = table.find(keys(offsets, items), items.size)
    return offsets, items, compare(GREATER | EQUAL, integer_vector(places), _ZERO)


def _has(decisive: int, arrays: Vector, wanted: Vector) -> Vector:
    offsets, _, found = _among(wanted, arrays)
    return strict(combine_runs(decisive, offsets, found), arrays, wanted)


def has_all(arrays: Vector, wanted: Vector) -> Vector:
    kernel = partial(_has, k.FALSE)
    return (on_rows(kernel) if wanted.constant else kernel)(arrays, wanted)


def has_any(a: Vector, b: Vector) -> Vector:
    """A constant list is hashed once, and not repeated for each row."""
    a, b = (b, a) if b.constant else (a, b)
    kernel = partial(_has, k.TRUE)
    return (on_rows(kernel) if b.constant else kernel)(a, b)


def intersect(arrays: Vector, others: Vector) -> Vector:
    if arrays.constant:
        return on_rows(intersect)(arrays, others)
    shared = distinct(_rebuilt(arrays, *_where(*_among(arrays, others))))
    return with_errors(shared, others)


def ranges(inclusive: bool, *bounds: Vector) -> Vector:
    """From a start to a stop by a step."""
    offsets, items, too_long = maths.ranges(inclusive, *bounds)
    return strict(
        fail_where(too_long, k.OUT_OF_RANGE, make_nested(k.ARRAY, offsets, items)), *bounds
    )


@on_rows
def numbered(arrays: Vector) -> Vector:
    """Each element as `{value, index}`, for a lambda that takes both."""
    offsets, items = elements(arrays, 0)
    pairs = make_objects(("value", "index"), (items, ordinals(offsets)), items.size)
    return _rebuilt(arrays, offsets, pairs)


def reduce(is_seeded: bool, arrays: Vector, seeds: Vector, combiner: Mapper) -> Vector:
    """Fold each list from the left, all of them in step, by a lambda of `{total, value, index}`."""
    offsets, items = elements(arrays, 0)
    sizes = array_sizes(arrays)
    starts = integer_vector(offsets.slice(0, arrays.size))
    totals = seeds
    if not is_seeded:
        is_empty = compare(EQUAL, sizes, _ZERO)
        totals = choose(is_empty, constant_tag(k.NOT_CONVERTIBLE), extract(arrays, _ONE))
    rows, every_row = row_range(0, arrays.size), row_range(0, arrays.size + 1)
    done_rows, done = [], []
    index = 0 if is_seeded else 1
    while True:
        goes_on = compare(GREATER, sizes.take(rows), constant(index))
        goes_on = combine(k.FALSE, goes_on, retag(totals, k.FAILURES, k.FALSE, k.TRUE))
        stopping, staying = select(goes_on, 1 << k.FALSE | k.ABSENT), select(goes_on, 1 << k.TRUE)
        done_rows.append(integer_vector(rows.take(stopping)))
        done.append(detach(totals.take(stopping)))  # So that it holds on to no other totals.
        rows = rows.take(staying)
        if not rows.size:
            break
        values = items.take(integer_rows(calculate(ADD, starts.take(rows), constant(index))))
        index += 1
        operands = totals.take(staying), values, constant(index)
        steps = make_objects(("total", "value", "index"), operands, rows.size)
        totals = retag(combiner(steps, rows_before(rows, every_row)), 1 << k.MISSING, k.NIL)
    return strict(patch(sizes, integer_rows(concat(done_rows)), concat(done)), arrays)
