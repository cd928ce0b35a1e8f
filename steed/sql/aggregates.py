"""Binds calls of aggregates, over rows and over the elements of a list."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from sqlglot import exp

from steed.model.kinds import plural
from steed.model.paths import closest
from steed.model.summaries import Fractions
from steed.plan.aggregates import (
    AGGREGATE_ALIASES,
    AGGREGATES,
    aggregation,
    order_template,
    settings_in,
)
from steed.plan.calls import NULL, TRUE, as_filter, call, fold
from steed.plan.expressions import (
    ELEMENT_OF,
    Aggregation,
    Call,
    Expr,
    Lambda,
    Literal,
    SortKey,
    columns_in,
    contains,
    map_children,
    show,
    verbatim,
)
from steed.plan.functions.reductions import LONG_FORMS, SHORT_FORMS, Reducer
from steed.sql.comparisons import check_orderable
from steed.sql.context import Binder, Form
from steed.sql.ordering import sort_key
from steed.sql.paths import parameter
from steed_ext import kinds as k

AGGREGATE_NAMES = tuple(AGGREGATE_ALIASES)
MOST_EXTREMES = 1_000_000
MOST_FRACTIONS = 10_000


class _Written(NamedTuple):
    """A call's bound parts."""

    node: exp.Expr
    shown: str
    args: list[Expr]  # The operands, then any constant.
    distinct: bool = False
    order: Sequence[SortKey] = ()
    within_group: bool = False  # The order's one key is then the operand too.


def has_aggregate(expr: Expr) -> bool:
    return contains(expr, Aggregation)


def map_aggregations(expr: Expr, change: Callable[[Aggregation], Expr]) -> Expr:
    """`expr` with its outermost Aggregations changed."""
    if isinstance(expr, Aggregation):
        return change(expr)
    return map_children(expr, lambda child: map_aggregations(child, change))


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    name = node.name.lower()
    if name in SHORT_FORMS or name in LONG_FORMS:
        return _bind_over_list(binder, node)
    return bind_aggregate(binder, node, None) if name in AGGREGATE_NAMES else None


def _bind_modified(binder: Binder, node: exp.Filter | exp.WithinGroup) -> Expr:
    inner: exp.Expr = node
    only_where = within = None
    if isinstance(inner, exp.Filter):
        inner, only_where = inner.this, inner.expression.this
    if isinstance(inner, exp.WithinGroup):
        inner, within = inner.this, inner.expression
    if not (isinstance(inner, exp.Anonymous) and inner.name.lower() in AGGREGATE_NAMES):
        clause = "FILTER" if within is None else "WITHIN GROUP"
        raise binder.statement.error(node, f"{clause} can follow only an aggregate")
    return bind_aggregate(binder, inner, only_where, within=within)


def bind_aggregate(
    binder: Binder,
    node: exp.Anonymous,
    only_where: exp.Expr | None,
    over_groups: bool = False,
    within: exp.Order | None = None,
) -> Expr:
    """An expression on one or more Aggregations. Only a window's may be `over_groups`."""
    statement, scope = binder.statement, binder.scope
    inner = binder.within(scope)
    inner.unnest = None
    written = _read(inner, node, within)
    test = None if only_where is None else inner.condition(only_where)
    read = [*written.args, *(key.expr for key in written.order), test or TRUE]
    if any(map(has_aggregate, read)) and not over_groups:
        raise statement.error(node, "an aggregate cannot be inside another")
    columns = columns_in(*read)
    if not (scope.aggregated and scope.aggregated.id in columns) and any(
        variable.id in columns for variable in scope.variables.values()
    ):
        hint = "use list_sum, list_max and their kin within one document"
        raise statement.error(node, "an aggregate cannot be taken over a lambda's variable", hint)
    bound = _compose(binder, written)
    if test is None:
        return bound
    text = verbatim(f"{show(bound)} FILTER (WHERE {show(test)})")
    test = as_filter(test)
    bound = map_aggregations(bound, lambda part: replace(restrict(part, test), template=text))
    return replace(bound, template=text) if isinstance(bound, Call) else bound


def restrict(whole: Aggregation, test: Expr) -> Aggregation:
    """The aggregate of just the rows that pass a test. The others cannot fail it."""
    template = "CASE WHEN {0} THEN {1} ELSE {2} END"
    args = tuple(call("case", test, arg, NULL, template=template) for arg in whole.args)
    settings = settings_in(whole.options)
    if settings.filtered or not AGGREGATES[whole.name].keeps_nulls:
        return replace(whole, args=args)
    return replace(whole, args=(*args, test), options=settings._replace(filtered=True))


def _read(binder: Binder, node: exp.Anonymous, within: exp.Order | None) -> _Written:
    statement, shown, given = binder.statement, node.name.lower(), list(node.expressions)
    statement.allow_only(node, frozenset(("this", "expressions")))
    if any(isinstance(arg, exp.IgnoreNulls | exp.RespectNulls) for arg in given):
        message = "IGNORE NULLS and RESPECT NULLS are only for window functions"
        raise statement.error(node, message, "add FILTER (WHERE x IS NOT NULL)")
    order: list[SortKey] = []
    if given and isinstance(given[-1], exp.Order):
        ordered = given.pop()
        order = _sort_keys(binder, ordered)
        given += [ordered.this] if ordered.this else []
    if distinct := bool(given) and isinstance(given[0], exp.Distinct):
        statement.allow_only(given[0], frozenset(("expressions",)))
        given[:1] = given[0].expressions
    if within is not None or shown.startswith("percentile"):
        keys = _sort_keys(binder, within) if within else []
        _check_within_group(binder, node, keys, len(given), distinct or bool(order))
        args = [keys[0].expr, *map(binder.bind, given)]
        return _Written(node, shown, args, order=keys, within_group=True)
    if shown == "count" and not distinct and len(given) <= 1 and all(map(_is_plain_star, given)):
        return _Written(node, "count_star", [TRUE])
    if shown == "count" and distinct and len(given) == 1 and isinstance(given[0], exp.Tuple):
        shown, args = "count rows", [TRUE, *map(binder.bind, given[0].expressions)]
    else:
        args = list(map(binder.bind, given))
    if distinct and any(key.expr not in args for key in order):
        raise statement.error(node, f"with DISTINCT, {shown} can be ordered only by its arguments")
    return _Written(node, shown, args, distinct, order)


def _is_plain_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) and not any(node.args.values())


def _check_within_group(
    binder: Binder, node: exp.Anonymous, keys: list[SortKey], count: int, has_more: bool
) -> None:
    name = node.name.lower()
    if AGGREGATES[AGGREGATE_ALIASES[name]].constant != "fractions" and name != "mode":
        hint = f"write {name}(... ORDER BY ...)"
        raise binder.statement.error(node, f"{name} does not take WITHIN GROUP", hint)
    if len(keys) != 1 or count != (name != "mode") or has_more:
        form = f"{name}({'' if name == 'mode' else 'fraction'}) WITHIN GROUP (ORDER BY x)"
        raise binder.statement.error(node, f"{name} must be written {form}")


def _sort_keys(binder: Binder, order: exp.Order) -> list[SortKey]:
    binder.statement.allow_only(order, frozenset(("this", "expressions")))
    return [sort_key(binder.statement, item, binder.bind(item.this)) for item in order.expressions]


def _compose(binder: Binder, written: _Written) -> Expr:
    node, shown, args, distinct, order, within_group = written
    if shown == "count_star":
        return replace(aggregation("count", TRUE), template="count_star()")
    if shown == "count rows":
        template = f"count(DISTINCT ({', '.join(f'{{{i}}}' for i in range(1, len(args)))}))"
        return replace(aggregation(shown, *args, distinct=True), template=template)
    name = AGGREGATE_ALIASES[shown]
    slots = [
        verbatim(arg.text) if isinstance(arg, Literal) else f"{{{i}}}" for i, arg in enumerate(args)
    ]
    if name in ("min", "max") and len(args) == 2:
        name, args = f"arg_{name}", [args[0], *args]
    function = AGGREGATES[name]
    operands, constants = args[: function.operands], _constants(binder, written, name, args)
    if function.constant == "fractions" and not within_group and any(o.descending for o in order):
        hint = f"write {shown}(fraction) WITHIN GROUP (ORDER BY x DESC)"
        raise binder.statement.error(node, f"{shown} cannot take ORDER BY ... DESC", hint)
    order = order if function.ordered or within_group else ()
    compared = [] if function.compares is None else [operands[function.compares]]
    for expr in (*compared, *(key.expr for key in order)):
        check_orderable(binder.statement, node, expr)
    inside = ", ".join(slots) + order_template(order, len(operands))
    template = f"{shown}({'DISTINCT ' * distinct}{inside})"
    if within_group:
        template = f"{shown}({''.join(slots[1:])}) WITHIN GROUP ({order_template(order, 0)[1:]})"

    kinds = operands[0].shape.kinds
    if name in ("sum", "avg") and kinds == k.BOOLEANS:
        operands = [call("cast", *operands, options=(k.INTEGER, (0, 1), False), template="{0}")]

    def part(name: str) -> Aggregation:
        bound = aggregation(name, *operands, order=order, distinct=distinct, constants=constants)
        return replace(bound, template=template)

    measures = kinds & (k.NUMBERS | k.TIMES | k.INTERVALS)
    if name == "sum" and measures == k.INTERVALS:
        return part("sum of intervals")
    if name == "avg" and not (measures == k.INTERVALS or (measures and not measures & ~k.TIMES)):
        return call("/", part("sum"), part("count"), template=verbatim(show(part("sum"))))
    return part(name)


def _constants(binder: Binder, written: _Written, name: str, args: list[Expr]) -> tuple[Any, ...]:
    function, statement, node = AGGREGATES[name], binder.statement, written.node
    least = function.operands + (function.constant == "fractions")
    most = function.operands + bool(function.constant)
    if not least <= len(args) <= most:
        counts = f"{least} or " * (least < most) + plural(most, "argument")
        hint = "write count(DISTINCT (a, b))" if name == "count" and written.distinct else ""
        raise statement.error(node, f"{written.shown} takes {counts}, not {len(args)}", hint)
    if len(args) == function.operands:
        return ()
    read, wanted = _CONSTANTS[function.constant]
    found = read(args[-1].value) if isinstance(args[-1], Literal) else ()
    if not found:
        raise statement.error(node, f"the last argument of {written.shown} must be {wanted}")
    if written.within_group and written.order[0].descending:
        each = tuple((part, not from_top) for part, from_top in found[0].each)
        return (found[0]._replace(each=each),)
    return found


def _fractions(value: Any) -> tuple[Any, ...]:
    """As in DuckDB, a negative one counts from the top."""
    values = value if isinstance(value, list) else [value]
    if len(values) > MOST_FRACTIONS or not all(
        type(v) in (int, float, Decimal) and v == v and -1 <= v <= 1 for v in values
    ):
        return ()
    # By its digits, so that 0.07 of 100 values is just 7 of them.
    each = tuple((Fraction(repr(abs(float(v)))).limit_denominator(10**18), v < 0) for v in values)
    return (Fractions(each, isinstance(value, list)),)


# How to read each kind of constant, which gives nothing for a wrong one; and what is right.
_CONSTANTS: dict[str, tuple[Callable[[Any], tuple[Any, ...]], str]] = {
    "fractions": (_fractions, f"a constant from 0 to 1, or a list of up to {MOST_FRACTIONS:,}"),
    "separator": (lambda v: (v,) if isinstance(v, str | None) else (), "a constant string"),
    "count": (
        lambda v: (v,) if type(v) is int and 0 < v <= MOST_EXTREMES else (),
        f"a constant integer from 1 to {MOST_EXTREMES:,}",
    ),
}


def _bind_over_list(binder: Binder, node: exp.Anonymous) -> Expr:
    statement, shown = binder.statement, node.name.lower()
    args = list(map(binder.bind, node.expressions))
    if len(args) < (least := 1 + (shown in LONG_FORMS)):
        raise statement.error(node, f"{shown} takes {plural(least, 'argument')}, not {len(args)}")
    template = f"{shown}({', '.join(['{0}', *(verbatim(show(arg)) for arg in args[1:])])})"
    name = SHORT_FORMS.get(shown)
    if name is None:
        given = args.pop(1)
        name = str(given.value).lower() if isinstance(given, Literal) else ""
        if name not in AGGREGATE_NAMES or AGGREGATES[AGGREGATE_ALIASES[name]].operands != 1:
            near = closest(name, list(SHORT_FORMS.values()), likeness=0.75)
            message = (
                f"argument 2 of {shown} must be a constant that names an aggregate of one value"
            )
            raise statement.error(node, message, f"did you mean '{near}'?" if near else "")
    arrays = args[0]
    element = parameter(arrays.shape.element, binder.scope.depth, ELEMENT_OF + show(arrays))
    bound = _compose(binder, _Written(node, name, [element, *args[1:]]))

    def reduce(part: Aggregation) -> Expr:
        if len(part.args) > 1:
            raise statement.error(node, f"{shown} takes no count", "sort the list and slice it")
        values, (body,) = arrays, part.args
        if body != element:
            values = call(
                "list_transform", arrays, Lambda(body.shape, element, body), template="{0}"
            )
        return call("list_aggregate", values, options=(Reducer.of(part),), template=template)

    bound = map_aggregations(bound, reduce)
    assert isinstance(bound, Call)
    if bound.name == "/":
        return replace(bound, template=verbatim(show(bound.args[0])))
    return fold(bound)


FORMS: dict[type[exp.Expr], Form] = {
    exp.Filter: Form(_bind_modified),
    exp.WithinGroup: Form(_bind_modified),
}
