"""Arithmetic, and the functions of numbers."""

import math
import secrets
from functools import partial, reduce
from typing import Any

from steed.model import numbers
from steed.model.shapes import FLOAT, INTEGER, Shape
from steed.model.vectors import constant, fail_where, strict
from steed.plan.functions.function import INTEGERS, Function, Kernel, always, predicate
from steed_ext import arithmetic, rounding
from steed_ext import kinds as k
from steed_ext.compare import GREATER, LESS, compare
from steed_ext.logic import combine, negate
from steed_ext.maths import ON_FLOATS, ON_INTEGERS, random_words
from steed_ext.nested import element_at
from steed_ext.vector import Vector

_MAX_FACTORIAL = 33


def _number_shape(*shapes: Shape) -> Shape:
    """A float if any operand is one; decimals can give a number of any kind."""
    kinds = [shape.kinds & k.NUMBERS or 1 << k.INTEGER for shape in shapes]
    either, both = reduce(int.__or__, kinds), reduce(int.__and__, kinds)
    return Shape(k.NUMBERS if either >> k.DECIMAL & 1 else either & 1 << k.FLOAT | both)


def _operator(sign: str, operation: int, **traits: Any) -> Function:
    returns = always(FLOAT) if operation == arithmetic.DIVIDE else _number_shape
    kernel = partial(numbers.calculate, operation)
    return Function((k.NUMBERS, k.NUMBERS), returns, kernel, f"({{0}} {sign} {{1}})", **traits)


def _rounded_shape(shape: Shape, _: Shape) -> Shape:
    """An integer that is rounded up can outgrow 64 bits."""
    kinds = _number_shape(shape).kinds
    return Shape(kinds | bool(kinds & INTEGERS) << k.DECIMAL)


def _rounding(kernel: Kernel, how: str, *aliases: str) -> Function:
    return Function(
        (k.NUMBERS, INTEGERS),
        _rounded_shape,
        kernel,
        doc=f"Rounds {how}.",
        parameters="x[, places]",
        aliases=aliases,
        defaults=(0,),
    )


def _on_floats(name: str, doc: str, parameters: str = "x", *aliases: str) -> Function:
    accepts = (k.NUMBERS,) * (parameters.count(",") + 1)
    kernel = ON_FLOATS[name]
    return Function(accepts, always(FLOAT), kernel, doc=doc, parameters=parameters, aliases=aliases)


def _on_integers(name: str, template: str = "", **traits: Any) -> Function:
    return Function((INTEGERS,) * 2, always(INTEGER), ON_INTEGERS[name], template, **traits)


def _is_finite(values: Vector) -> Vector:
    return negate(combine(k.TRUE, numbers.is_nan(values), numbers.is_infinite(values)))


def _factorial(values: Vector) -> Vector:
    table = constant(list(map(math.factorial, range(_MAX_FACTORIAL + 1))))
    outside = compare(LESS, values, constant(0)), compare(GREATER, values, constant(_MAX_FACTORIAL))
    result = strict(element_at(table, values), values)
    return fail_where(combine(k.TRUE, *outside), k.OUT_OF_RANGE, result)


_OF_ONE_FLOAT = {
    "sqrt": "The square root.",
    "cbrt": "The cube root.",
    "exp": "e to the power `x`.",
    "ln": "The natural logarithm.",
    "log2": "The logarithm to base 2.",
    "log10": "The logarithm to base 10.",
    "gamma": "The gamma function.",
    "lgamma": "The natural logarithm of the gamma function's size.",
    "degrees": "Radians as degrees.",
    "radians": "Degrees as radians.",
    "cot": "The cotangent.",
} | {
    form.format(name): f"The {adjective}{word}."
    for name, word in (("sin", "sine"), ("cos", "cosine"), ("tan", "tangent"))
    for form, adjective in (
        ("{}", ""),
        ("a{}", "inverse "),
        ("{}h", "hyperbolic "),
        ("a{}h", "inverse hyperbolic "),
    )
}

FUNCTIONS: dict[str, Function] = {
    "+": _operator("+", arithmetic.ADD),
    "-": _operator("-", arithmetic.SUBTRACT),
    "*": _operator("*", arithmetic.MULTIPLY),
    "/": _operator("/", arithmetic.DIVIDE),
    "//": _operator("//", arithmetic.QUOTIENT),
    "%": _operator("%", arithmetic.REMAINDER),
    "negative": Function((k.NUMBERS,), _number_shape, numbers.negative, "-({0})"),
    **{sign: _on_integers(sign, f"({{0}} {sign} {{1}})") for sign in ("&", "|", ">>")},
    "<<": _on_integers(
        "<<",
        "({0} << {1})",
        failures={k.OUT_OF_RANGE: ("a negative number, or one that it would overflow", "")},
    ),
    "~": Function(
        (INTEGERS,), always(INTEGER), lambda bits: ON_INTEGERS["xor"](bits, constant(-1)), "~({0})"
    ),
    "mod": _operator(
        "%", arithmetic.REMAINDER, doc="The remainder, with the sign of `a`.", parameters="a, b"
    ),
    "abs": Function(
        (k.NUMBERS,), _number_shape, numbers.absolute, doc="The size of a number.", parameters="x"
    ),
    "sign": Function(
        (k.NUMBERS,), always(INTEGER), numbers.sign, doc="-1, 0 or 1.", parameters="x"
    ),
    "round": _rounding(rounding.round_half_away, "to the nearest, and a half away from zero"),
    "round_even": _rounding(
        rounding.round_half_even, "to the nearest, and a half to an even digit", "roundbankers"
    ),
    "trunc": _rounding(rounding.round_to_zero, "toward zero"),
    "floor": _rounding(rounding.round_down, "down"),
    "ceil": _rounding(rounding.round_up, "up", "ceiling"),
    **{name: _on_floats(name, doc) for name, doc in _OF_ONE_FLOAT.items()},
    "log": _on_floats("log", "The logarithm, to base 10 unless one is given.", "[base, ]x"),
    "pow": _on_floats(
        "pow", "`x` to a power, as a float; also `x ** y` and `x ^ y`.", "x, y", "power"
    ),
    "atan2": _on_floats("atan2", "The angle of the point (x, y).", "y, x"),
    "pi": Function((), always(FLOAT), partial(constant, math.pi), doc="3.14159..."),
    "isnan": predicate(numbers.is_nan, (k.NUMBERS,), doc="Whether `x` is NaN.", parameters="x"),
    "isinf": predicate(
        numbers.is_infinite, (k.NUMBERS,), doc="Whether `x` is infinite.", parameters="x"
    ),
    "isfinite": predicate(
        _is_finite, (k.NUMBERS,), doc="Whether `x` is neither NaN nor infinite.", parameters="x"
    ),
    "xor": _on_integers("xor", doc="The bits that are in just one of the two.", parameters="a, b"),
    "bit_count": Function(
        (INTEGERS,),
        always(INTEGER),
        lambda bits: ON_INTEGERS["bit_count"](bits, bits),
        doc="How many of an integer's 64 bits are set.",
        parameters="n",
    ),
    "gcd": _on_integers(
        "gcd",
        doc="The greatest common divisor.",
        parameters="a, b",
        aliases=("greatest_common_divisor",),
    ),
    "lcm": _on_integers(
        "lcm",
        doc="The least common multiple.",
        parameters="a, b",
        aliases=("least_common_multiple",),
    ),
    "factorial": Function(
        (INTEGERS,),
        always(Shape(INTEGERS | 1 << k.DECIMAL)),
        _factorial,
        doc="The product of 1 to `n`.",
        parameters="n",
        failures={k.OUT_OF_RANGE: (f"a number outside 0 to {_MAX_FACTORIAL}", "use gamma(n + 1)")},
    ),
    "random": Function(
        (),
        always(FLOAT),
        lambda rows: random_words(secrets.randbits(64), rows, k.FLOAT),
        doc="A random float, from 0 up to 1.",
        volatile=True,
    ),
}
