"""Makes typed literals and calls, and folds calls whose arguments are all constants."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from steed.model.arrays import length
from steed.model.shapes import BOOLEAN, Inside, Shape, shape_of_value
from steed.model.vectors import constant
from steed.plan.expressions import Call, Expr, Literal
from steed.plan.functions import FUNCTIONS
from steed_ext import kinds as k
from steed_ext.objects import to_objects
from steed_ext.times import interval_text

_MAX_FOLDED = 4096  # Elements or characters. A longer result would bloat plans and messages.


def literal(value: Any) -> Literal:
    return Literal(shape_of_value(value), value, _as_sql(value))


def _as_sql(value: Any) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case str():
            return "'" + value.replace("'", "''") + "'"
        case bytes():
            return f"unhex('{value.hex()}')"
        case date():
            return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value}'"
        case timedelta():
            return f"INTERVAL '{interval_text(value)}'"
        case list():
            return f"[{', '.join(map(_as_sql, value))}]"
        case dict():
            return "{" + ", ".join(f"{_as_sql(n)}: {_as_sql(v)}" for n, v in value.items()) + "}"
        case int() if value.bit_length() > 64:
            return str(Decimal(value))  # Python refuses to print a very long int.
    return str(value)


TRUE = literal(True)
FALSE = literal(False)
NULL = literal(None)


def call(name: str, *args: Expr, options: tuple[Any, ...] = (), template: str = "") -> Call:
    function = FUNCTIONS[name]
    shape = function.returns(*options, *[arg.shape for arg in args])
    return Call(shape, name, args, template or function.template or f"{name}({{all}})", options)


def connect(name: str, terms: Sequence[Expr]) -> Expr:
    """AND or OR over any number of terms."""
    if len(terms) <= 1:
        return terms[0] if terms else TRUE if name == "and" else FALSE
    slots = f" {name.upper()} ".join(f"{{{i}}}" for i in range(len(terms)))
    return Call(BOOLEAN, name, tuple(terms), f"({slots})")


def condition(expr: Expr) -> Expr:
    """`expr` where a boolean is needed: a row of another kind fails."""
    return call("condition", expr) if expr.shape.kinds & ~k.BOOLEANS else expr


def is_null(value: Expr) -> Call:
    return call("is", value, options=(k.ABSENT,), template="({0} IS NULL)")


def is_true(test: Expr) -> Call:
    """False where the test is null. It shows as the test alone."""
    return call("is", test, options=(1 << k.TRUE,), template="{0}")


def as_filter(test: Expr, under_and: bool = False) -> Expr:
    """To a filter, null is as good as false: under AND, either outweighs an error."""
    if isinstance(test, Call) and test.name in ("and", "or"):
        under_and = under_and or test.name == "and"
        return connect(test.name, [as_filter(arg, under_and) for arg in test.args])
    return is_true(test) if under_and else test


def fold(expr: Expr) -> Expr:
    """A call on literals as a literal. One that fails stays, to fail only if a row meets it."""
    if not isinstance(expr, Call) or not all(isinstance(arg, Literal) for arg in expr.args):
        return expr
    function = FUNCTIONS[expr.name]
    if function.volatile or any(
        arg.shape.kinds & ~function.accepted(i) for i, arg in enumerate(expr.args)
    ):
        return expr
    operands = [constant(arg.value).repeated(1) for arg in expr.args if isinstance(arg, Literal)]
    result = function.kernel_for(expr.options)(*operands)
    if result.first_failure() or result.has_tag(k.MISSING):
        return expr
    if expr.name != "array" and result.kinds & (k.STRINGS | k.ARRAYS):
        size = to_objects(length(result))[0]
        if size and size > _MAX_FOLDED:
            return expr
    value = to_objects(result)[0]
    if value is None:
        return Literal(expr.shape, None, "NULL")
    folded = literal(value)
    return replace(folded, shape=_on_clocks(folded.shape, expr.shape))


def _on_clocks(shape: Shape, declared: Shape) -> Shape:
    """A value's own shape, with the clocks that its expression had: no value shows those."""
    if not shape.kinds & (k.TIMES | k.ARRAYS | k.OBJECTS):
        return shape

    def inside() -> Inside:
        fields = shape.inside.fields
        return Inside(
            {name: _on_clocks(field, declared.field(name)) for name, field in fields.items()},
            element=_on_clocks(shape.element, declared.element),
        )

    kept = Shape(shape.kinds, inside)
    kept.clock = declared.clock or shape.clock
    return kept
