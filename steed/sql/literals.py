"""Constants: number literals, parameters, and exact arithmetic on them."""

import decimal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeAlias

from steed.model.errors import QueryError, user_errors
from steed.model.numbers import EXACT
from steed.plan.calls import literal
from steed.plan.expressions import Expr, Literal
from steed_ext import kinds as k
from steed_ext.objects import from_objects, to_objects

Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]

_EXACT_OPERATORS = {"+": EXACT.add, "-": EXACT.subtract, "*": EXACT.multiply}
_NO_PLACES = literal(0)


def value_literal(value: object) -> Literal:
    """A Python value with the kind that it would have in a document."""
    with user_errors(QueryError):
        return literal(to_objects(from_objects([value]))[0])


def number_literal(text: str) -> Literal:
    if text.isdigit() and len(text) < 19:
        return literal(int(text))
    try:
        return _exact_literal(Decimal(text), whole=text.isdigit())
    except decimal.DecimalException:
        raise QueryError(f"cannot read the number {text}") from None


def _exact_literal(number: Decimal, whole: bool) -> Literal:
    result = value_literal(number)
    if not whole and result.shape.kinds == 1 << k.INTEGER:
        result = value_literal(Decimal(f"{number}.0"))
    return replace(result, exact=True)


def fold_exactly(sign: str, a: Expr, b: Expr) -> Literal | None:
    """Arithmetic on the digits as they were written, so that 0.06 + 0.01 is 0.07."""
    if not (isinstance(a, Literal) and isinstance(b, Literal)) or sign not in (*"+-*/",):
        return None
    if not all(side.exact or type(side.value) in (int, Decimal) for side in (a, b)):
        return None
    try:
        result = _EXACT_OPERATORS.get(sign, EXACT.divide)(Decimal(a.text), Decimal(b.text))
    except decimal.DecimalException:
        return None
    if sign == "/":
        quotient = _exact_literal(result, whole=False)
        return quotient if type(quotient.value) is float else None
    return _exact_literal(result, whole=type(a.value) is type(b.value) is int)


def round_exactly(value: Expr, places: Expr = _NO_PLACES) -> Literal | None:
    """Rounds the digits as they were written, so that 1.005 gives 1.01."""
    if not (isinstance(value, Literal) and value.exact and type(value.value) is float):
        return None
    if not (isinstance(places, Literal) and type(places.value) is int and abs(places.value) < 99):
        return None
    context = decimal.Context(prec=500, rounding=decimal.ROUND_HALF_UP)
    rounded = context.quantize(Decimal(value.text), Decimal(1).scaleb(-places.value))
    return replace(literal(float(rounded)), exact=True)


class ParameterValues:
    def __init__(self, values: Parameters | None) -> None:
        if isinstance(values, str | bytes) or not isinstance(values, Sequence | Mapping | None):
            raise QueryError("parameters must be a list, a tuple or a dict")
        pairs = values.items() if isinstance(values, Mapping) else enumerate(values or (), 1)
        self._values = {str(name): value for name, value in pairs}
        self._positional = not isinstance(values, Mapping)
        self._used: set[str] = set()

    def get(self, name: str) -> Literal:
        if name not in self._values:
            raise QueryError(f"no value was given for parameter {name}")
        self._used.add(name)
        return value_literal(self._values[name])

    def check_all_used(self) -> None:
        if self._positional and len(self._used) < len(self._values):
            raise QueryError(
                f"{len(self._values)} parameters were given, and the query uses {len(self._used)}"
            )
