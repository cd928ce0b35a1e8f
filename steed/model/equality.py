"""`=` and IN. Unlike kinds are unequal, but where that would hide a match the row fails."""

from collections.abc import Callable, Sequence

from steed.model.arrays import flat_elements
from steed.model.vectors import coalesce, constant, fail_where, has_kind, keep_kinds
from steed_ext import kinds as k
from steed_ext import patterns
from steed_ext.casts import parse_numbers
from steed_ext.compare import EQUAL, GREATER, compare
from steed_ext.gather import choose
from steed_ext.hashing import KeyTable
from steed_ext.logic import combine, combine_runs, negate, retag
from steed_ext.objects import from_objects
from steed_ext.vector import Vector, integer_vector

Test = Callable[[Vector], Vector]

_NO_ID = constant(-1)


def _guard(values: Vector, constants: Vector, test_for: Callable[[Vector], Test]) -> Vector:
    """Test `values` against `constants`, and fail the rows that miss only by their kind."""
    test = test_for(constants)
    result = test(values)
    near_misses = []
    if values.kinds & k.STRINGS and constants.kinds & k.NUMBERS:
        near_misses.append((k.SPELLED_OTHERWISE, test(parse_numbers(values))))
    if values.kinds & k.NUMBERS and constants.kinds & k.STRINGS:
        near_misses.append((k.SPELLED_OTHERWISE, test_for(parse_numbers(constants))(values)))
    if values.kinds & k.ARRAYS and not values.constant:
        offsets, items = flat_elements(values)
        near_misses.append((k.INSIDE_ARRAY, combine_runs(k.TRUE, offsets, test(items))))
    for cause, found in near_misses:
        missed = retag(result, 1 << k.TRUE, k.FALSE, k.TRUE)
        result = fail_where(combine(k.FALSE, found, missed), cause, result)
    return result


def equals(a: Vector, b: Vector) -> Vector:
    if a.constant:
        a, b = b, a
    if not b.constant:
        return compare(EQUAL, a, b)
    return _guard(a, b, lambda fixed: lambda values: compare(EQUAL, values, fixed))


def refusing(start: str, test: Callable[..., Vector], values: Vector, other: Vector) -> Vector:
    """A comparison that fails on the strings which have this start."""
    found = patterns.Sequence([start.encode(), b""])(values)
    return fail_where(found, k.NOT_CONVERTIBLE, test(values, other))


def differs(a: Vector, b: Vector) -> Vector:
    return negate(equals(a, b))


def not_distinct(a: Vector, b: Vector) -> Vector:
    both_null = combine(k.FALSE, has_kind(a, k.ABSENT), has_kind(b, k.ABSENT))
    return coalesce(equals(a, b), both_null)


def member_of(choices: Sequence[object]) -> Test:
    """The test for `IN` with a list of constants."""
    constants = from_objects(choices)
    tables: dict[bool, KeyTable] = {}  # For the constants, and for the numbers that they spell.

    def test_for(keys: Vector) -> Test:
        table = tables.get(keys is constants)
        if table is None:
            table = KeyTable(keys.size)
            table.assign([keys], keys.size)
            tables[keys is constants] = table

        def test(values: Vector) -> Vector:
            ids = integer_vector(table.find([keep_kinds(values, k.VALUES)], values.size))
            found = compare(GREATER, ids, _NO_ID)
            if constants.kinds & k.ABSENT:
                found = retag(found, 1 << k.FALSE, k.NIL)
            if values.kinds & ~k.VALUES and choices:
                return choose(has_kind(values, k.VALUES), found, retag(values, k.ABSENT, k.NIL))
            return found

        return lambda values: keep_kinds(test(values), k.BOOLEANS)

    return lambda values: _guard(values, constants, test_for)
