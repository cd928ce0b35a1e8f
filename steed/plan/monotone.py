"""Calls that never fall as their first argument rises, and the inputs that give each result."""

from collections.abc import Callable
from datetime import timedelta

from steed.model.numbers import calculate
from steed.model.vectors import coalesce, constant
from steed.plan.expressions import Call, Expr, Literal
from steed.plan.functions.function import INTEGERS
from steed_ext import kinds as k
from steed_ext.arithmetic import ADD
from steed_ext.compare import EQUAL, LESS, compare
from steed_ext.gather import choose
from steed_ext.logic import combine, retag
from steed_ext.vector import Vector

Mapping = Callable[[Vector], Vector]

_BITS = 62  # Inputs are sought up to 2 to this power, on both sides of zero.

# With the kinds that the first argument may have. Each gives null only for null, and fails only
# beyond some least and greatest input.
_RISING = {
    **dict.fromkeys(("floor time", "floor months", "truncate time"), (k.TIMES,)),
    **dict.fromkeys(("year", "epoch", "epoch_us"), (k.TIMES,)),
    **dict.fromkeys(("make_timestamp", "to_timestamp", "floor"), (k.WORD_NUMBERS,)),
    **dict.fromkeys(("make_timestamp_ns", "+", "-"), (INTEGERS,)),
    "epoch_ms": (k.TIMES, k.WORD_NUMBERS),
}


def rises(expr: Call) -> bool:
    others = [arg.value if isinstance(arg, Literal) else None for arg in expr.args[1:]]
    if not expr.args or None in others:
        return False
    match expr.name, others, expr.options:
        case "cast", _, (k.DATE | k.TIMESTAMP, *_):
            takes: tuple[int, ...] = (k.TIMES,)
        case "cast", _, (k.INTEGER, _, False):
            takes = (k.WORD_NUMBERS,)
        case "time +" | "time -", [timedelta()], _:
            takes = (k.TIMES,)
        case "/", [int() | float() as divisor], _ if 0 < divisor < 2**_BITS:
            takes = (k.WORD_NUMBERS,)
        case "//", [int(divisor)], _ if divisor > 0:  # It would not round a float.
            takes = (INTEGERS,)
        case _:
            takes = _RISING.get(expr.name, ())
    return any(not expr.args[0].shape.kinds & ~kinds for kinds in takes)


def inputs_under(expr: Expr) -> list[Expr]:
    """The expression, and then each value that it rises with, from the outside in."""
    chain = [expr]
    while isinstance(last := chain[-1], Call) and rises(last):
        chain.append(last.args[0])
    return chain


def plus(numbers: Vector, more: int) -> Vector:
    return calculate(ADD, numbers, constant(more))


def preimages(function: Mapping, results: Vector) -> tuple[Vector, Vector]:
    """The least and greatest integer that a rising function maps to each result, or else nulls."""

    def holds(outcomes: int, inputs: Vector) -> Vector:
        return retag(compare(outcomes, function(inputs), results), k.FAILURES, k.NIL)

    def last(outcomes: int) -> Vector:
        found = constant(-(1 << _BITS)).repeated(results.size)
        for bit in range(_BITS, -1, -1):
            tried = plus(found, 1 << bit)
            is_low = coalesce(holds(outcomes, tried), compare(LESS, tried, constant(0)))
            found = choose(is_low, tried, found)
        return found

    lows, highs = plus(last(LESS), 1), last(LESS | EQUAL)
    # The search takes a failure to lie at the nearer end, so what it finds must be confirmed.
    is_exact = constant(True)
    for ends, outward in (lows, -1), (highs, 1):
        stops = retag(holds(EQUAL, plus(ends, outward)), 1 << k.TRUE, k.FALSE, k.TRUE)
        is_exact = combine(k.FALSE, is_exact, combine(k.FALSE, holds(EQUAL, ends), stops))
    return choose(is_exact, lows, constant(None)), choose(is_exact, highs, constant(None))
