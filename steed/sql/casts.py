"""Binds CAST and TRY_CAST."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from steed.plan.calls import call, fold, literal
from steed.plan.expressions import Call, Expr, Literal, verbatim
from steed.sql import times
from steed.sql.context import Binder
from steed.sql.dialect import to_sql
from steed.sql.lambdas import bind_lambda
from steed.sql.literals import round_exactly
from steed.sql.paths import Step, Subscript
from steed.sql.scope import Name
from steed_ext import kinds as k

MAX_PRECISION = 38

_Type = exp.DataType.Type


def _integers(bits: int, signed: bool = True) -> tuple[int, tuple[int, int]]:
    return k.INTEGER, (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)


# The kind that each type of CAST gives, and for an integer its bounds.
_KINDS = {
    _Type.BOOLEAN: (k.FALSE, (0, 0)),
    _Type.TINYINT: _integers(8),
    _Type.SMALLINT: _integers(16),
    _Type.INT: _integers(32),
    _Type.BIGINT: _integers(64),
    _Type.UTINYINT: _integers(8, signed=False),
    _Type.USMALLINT: _integers(16, signed=False),
    _Type.UINT: _integers(32, signed=False),
    _Type.DOUBLE: (k.FLOAT, (0, 0)),
    _Type.FLOAT: (k.FLOAT, (0, 0)),
    _Type.TEXT: (k.STRING, (0, 0)),
    _Type.VARCHAR: (k.STRING, (0, 0)),
    _Type.DATE: (k.DATE, (0, 0)),
}
# The function for each type that is more than a change of kind, and its options.
_CONVERSIONS: dict[object, tuple[str, tuple[int, ...]]] = {
    _Type.UBIGINT: ("cast wide", (0, 2**64 - 1)),
    _Type.INT128: ("cast wide", (-(2**127), 2**127 - 1)),
    _Type.UINT128: ("cast wide", (0, 2**128 - 1)),
    _Type.VARBINARY: ("cast blob", ()),
    _Type.BINARY: ("cast blob", ()),
    _Type.BLOB: ("cast blob", ()),
}


def bind_cast(binder: Binder, node: exp.Cast) -> Expr:
    if (time := times.cast(binder, node)) is not None:
        return time
    to, lenient = node.to, isinstance(node, exp.TryCast)
    target, name = _KINDS.get(to.this), to_sql(to)
    options: tuple[object, ...]
    if target and (target[0] == k.STRING or not to.expressions):
        function, options = "cast", target
        name = "VARCHAR" if target[0] == k.STRING else to.this.value
    elif to.this in _CONVERSIONS and not to.expressions:
        function, options = _CONVERSIONS[to.this]
    elif to.this == _Type.DECIMAL:
        function, options = "cast decimal", _digits(binder, node)
    elif to.this == _Type.JSON:
        return read_json(binder.bind(node.this), lenient)
    elif to.this == _Type.ARRAY and len(to.expressions) == 1 and not to.args.get("values"):
        return _cast_elements(binder, node, lenient)
    else:
        raise binder.statement.unsupported(node, f"a cast to {name}")
    template = f"{'TRY_CAST' if lenient else 'CAST'}({{0}} AS {verbatim(name)})"
    value = binder.bind(node.this)
    if function in ("cast decimal", "cast wide") and isinstance(value, Literal) and value.exact:
        value = literal(value.text)  # Round the digits as they were written.
    elif target and target[0] == k.INTEGER:
        value = round_exactly(value) or value
    return fold(call(function, value, options=(*options, lenient), template=template))


def read_json(value: Expr, lenient: bool = False) -> Expr:
    """Not folded: a literal's shape would say which keys there are, and refuse the others."""
    if not value.shape.kinds & k.STRINGS:
        return value
    template = "TRY_CAST({0} AS JSON)" if lenient else "json({0})"
    return call("cast json", value, options=((), lenient), template=template)


def narrowed(value: Expr, steps: Sequence[Step]) -> Expr:
    """JSON text need only be read as far as the path that follows it goes."""
    if not (isinstance(value, Call) and value.name == "cast json") or value.options[0]:
        return value
    keys = []
    for step in steps:
        if isinstance(step, Name):
            keys.append(step.text)
        elif isinstance(step, Subscript) and step.key.shape.kinds & k.STRINGS:
            break
    return replace(value, options=(tuple(keys), *value.options[1:]))


def _digits(binder: Binder, node: exp.Cast) -> tuple[int, int]:
    given = [binder.integer(part.this, "a DECIMAL's size") for part in node.to.expressions]
    precision, scale = [*given, 0][:2] if given else (18, 3)
    if len(given) > 2 or not (0 <= scale <= precision and 1 <= precision <= MAX_PRECISION):
        message = f"a DECIMAL has 1 to {MAX_PRECISION} digits, and no more places than digits"
        raise binder.statement.error(node, message)
    return precision, scale


def _cast_elements(binder: Binder, node: exp.Cast, lenient: bool) -> Expr:
    """A string is first read as JSON."""
    arrays = read_json(binder.bind(node.this), lenient)
    if lenient:
        arrays = call("as_array", arrays)
    each = type(node)(this=exp.to_identifier("x", quoted=True), to=node.to.expressions[0].copy())
    function = bind_lambda(binder, ["x"], each, arrays.shape.element)
    template = f"{'TRY_CAST' if lenient else 'CAST'}({{0}} AS {verbatim(to_sql(node.to))})"
    return call("list_transform", arrays, function, template=template)
