"""Arithmetic and casts. Decimals are rare, and their exact arithmetic is Python's."""

import decimal
import math
from collections.abc import Callable
from decimal import Decimal

from steed.model.vectors import (
    coalesce,
    constant,
    constant_tag,
    fail_where,
    has_kind,
    keep_kinds,
    strict,
    with_errors,
)
from steed_ext import arithmetic, rounding
from steed_ext import kinds as k
from steed_ext.casts import cast_number, cast_time, parse_booleans, parse_numbers
from steed_ext.compare import EQUAL, GREATER, LESS, compare
from steed_ext.gather import choose, patch
from steed_ext.logic import combine, negate, retag, select
from steed_ext.memory import Rows
from steed_ext.objects import from_objects, to_objects
from steed_ext.strings import join_text
from steed_ext.vector import Vector

# A result that needs more digits than this is an overflow, never rounded.
MAX_EXACT_DIGITS = 10_000

EXACT = decimal.Context(
    prec=MAX_EXACT_DIGITS,
    Emax=10**8,
    Emin=-(10**8),
    traps=[decimal.Inexact, decimal.InvalidOperation, decimal.DivisionByZero],
)

EXACT_OPERATIONS: dict[int, Callable[[Decimal, Decimal], Decimal]] = {
    arithmetic.ADD: EXACT.add,
    arithmetic.SUBTRACT: EXACT.subtract,
    arithmetic.MULTIPLY: EXACT.multiply,
    arithmetic.QUOTIENT: EXACT.divide_int,
    arithmetic.REMAINDER: EXACT.remainder,
}

_ZERO = constant(0)
_EMPTY = constant("")


def calculate(operation: int, a: Vector, b: Vector) -> Vector:
    result = arithmetic.calculate(operation, a, b)
    if operation == arithmetic.DIVIDE or not (a.kinds | b.kinds) & 1 << k.DECIMAL:
        return result
    both_numbers = combine(k.FALSE, has_kind(a, k.NUMBERS), has_kind(b, k.NUMBERS))
    rows = select(combine(k.FALSE, both_numbers, has_kind(result, k.ABSENT)), 1 << k.TRUE)
    operands = (to_objects(side.repeated(result.size).take(rows)) for side in (a, b))
    values: list[Decimal | None] = []
    failed: dict[int, list[int]] = {}
    for row, x, y in zip(rows, *operands, strict=True):
        try:
            values.append(EXACT_OPERATIONS[operation](x, y))
        except decimal.DecimalException:
            values.append(None)
            failed.setdefault(k.OUT_OF_RANGE if y else k.DIVISION_BY_ZERO, []).append(row)
    result = patch(result, rows, from_objects(values))
    for cause, failed_rows in failed.items():
        result = patch(result, Rows(failed_rows), constant_tag(cause))
    return result


def negative(values: Vector) -> Vector:
    return calculate(arithmetic.MULTIPLY, values, constant(-1))


def absolute(values: Vector) -> Vector:
    # Adding zero turns -0.0 into 0.0.
    positive = calculate(arithmetic.ADD, values, _ZERO)
    return choose(compare(LESS, values, _ZERO), negative(values), positive)


def sign(values: Vector) -> Vector:
    """Zero for NaN too."""
    above = combine(k.FALSE, compare(GREATER, values, _ZERO), negate(is_nan(values)))
    result = choose(compare(LESS, values, _ZERO), constant(-1), choose(above, constant(1), _ZERO))
    return strict(result, values)


def is_nan(values: Vector) -> Vector:
    return compare(EQUAL, values, constant(math.nan))


def is_infinite(values: Vector) -> Vector:
    ends = (compare(EQUAL, values, constant(end)) for end in (math.inf, -math.inf))
    return combine(k.TRUE, *ends)


def extreme(outcome: int, *choices: Vector) -> Vector:
    """The greatest or the least, row by row. Nulls are passed over."""
    best = choices[0]
    for values in choices[1:]:
        best = coalesce(choose(compare(outcome, values, best), values, best), values)
    return best


def as_text(values: Vector) -> Vector:
    if values.kinds & k.VALUES & ~k.STRINGS:
        return join_text(values, _EMPTY)
    return retag(values, 1 << k.MISSING, k.NIL)


def cast(target: int, bounds: tuple[int, int], lenient: bool, values: Vector) -> Vector:
    """Convert to the kind `target`; an integer must lie within `bounds`. TRY_CAST is lenient."""
    if target == k.STRING:
        result = as_text(values)
    elif 1 << target & k.TIMES:
        result = cast_time(values, target)
    else:
        result = cast_number(values, target, *bounds, True)
        if values.kinds & k.STRINGS:
            parsed = parse_booleans(values) if target == k.FALSE else parse_numbers(values)
            parsed = fail_where(has_kind(parsed, k.ABSENT), k.NOT_CONVERTIBLE, parsed)
            parsed = cast_number(parsed, target, *bounds, False)
            result = choose(has_kind(values, k.STRINGS), parsed, result)
    return forgiving(result, values) if lenient else result


def forgiving(result: Vector, values: Vector) -> Vector:
    """Null where a conversion of `values` has failed. Their own errors stay."""
    if not result.kinds & k.FAILURES:
        return result
    return with_errors(retag(result, k.FAILURES, k.NIL), values)


def cast_decimal(precision: int, scale: int, values: Vector) -> Vector:
    if values.kinds & k.STRINGS:
        parsed = parse_numbers(values, as_written=True)
        parsed = fail_where(has_kind(parsed, k.ABSENT), k.NOT_CONVERTIBLE, parsed)
        values = choose(has_kind(values, k.STRINGS), parsed, values)
    return rounding.to_decimal(values, constant(precision), constant(scale))


def cast_wide_integer(low: int, high: int, values: Vector) -> Vector:
    """To an integer type that reaches past 64 bits."""
    if values.kinds & 1 << k.FLOAT:
        even = rounding.round_half_even(keep_kinds(values, 1 << k.FLOAT), _ZERO)
        values = coalesce(even, values)
    result = cast_decimal(len(str(high)), 0, values)
    outside = compare(LESS, result, constant(low)), compare(GREATER, result, constant(high))
    return fail_where(combine(k.TRUE, *outside), k.NOT_CONVERTIBLE, result)
