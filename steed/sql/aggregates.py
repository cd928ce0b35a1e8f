"""Binds calls of aggregates."""

from sqlglot import exp

from steed.plan.aggregates import AGGREGATES
from steed.plan.calls import NULL, TRUE, call
from steed.plan.expressions import Aggregation, Expr, contains, show, verbatim, walk
from steed.sql.comparisons import check_orderable
from steed.sql.context import Binder, Form
from steed.sql.functions import case, check_count
from steed_ext import kinds as k

AGGREGATE_NAMES = (*AGGREGATES, "avg")


def has_aggregate(expr: Expr) -> bool:
    return contains(expr, Aggregation)


def bind_filtered(binder: Binder, node: exp.Filter) -> Expr:
    inner = node.this
    if not (isinstance(inner, exp.Anonymous) and inner.name.lower() in AGGREGATE_NAMES):
        raise binder.statement.error(node, "FILTER can follow only an aggregate")
    return bind_aggregate(binder, inner, node.expression.this)


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    return bind_aggregate(binder, node, None) if node.name.lower() in AGGREGATE_NAMES else None


def bind_aggregate(
    binder: Binder, node: exp.Anonymous, only_where: exp.Expr | None, over_groups: bool = False
) -> Expr:
    """An expression on one or more Aggregations. Only a window's may be `over_groups`."""
    statement, name = binder.statement, node.name.lower()
    inner = binder.within(binder.scope)
    inner.unnest = None
    if name == "count" and all(_is_plain_star(arg) for arg in node.expressions[:2]):
        arg: Expr = TRUE
        distinct, shown = False, "count_star"
    else:
        check_count(binder, node, 1)
        given, shown = node.expressions[0], name
        if distinct := isinstance(given, exp.Distinct):
            if len(given.expressions) != 1:
                raise statement.unsupported(given, "DISTINCT over several values")
            given = given.expressions[0]
        arg = inner.bind(given)
    if name in ("min", "max"):
        check_orderable(statement, node, arg)
    if name in ("sum", "avg") and arg.shape.kinds == k.BOOLEANS:
        arg = call("cast", arg, options=(k.INTEGER, (0, 1), False), template="{0}")
    if only_where is not None:
        arg, shown = case(statement, node, [(inner.bind(only_where), arg)], NULL), name
    if has_aggregate(arg) and not over_groups:
        raise statement.error(node, "an aggregate cannot be inside another")
    variables = set(binder.scope.variables.values()) - {binder.scope.aggregated}
    if any(variable in walk(arg) for variable in variables):
        hint = "use list_sum, list_max and their kin within one document"
        raise statement.error(node, "an aggregate cannot be taken over a lambda's variable", hint)

    def part(function: str) -> Aggregation:
        text = f"{shown}({'DISTINCT ' * distinct}{'{0}' * (shown != 'count_star')})"
        return Aggregation(
            AGGREGATES[function].returns(arg.shape), function, (arg,), distinct, text
        )

    if name != "avg":
        return part(name)
    return call("/", part("sum"), part("count"), template=verbatim(show(part("sum"))))


def _is_plain_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) and not any(node.args.values())


FORMS: dict[type[exp.Expr], Form] = {exp.Filter: Form(bind_filtered)}
