"""Binds window functions."""

from dataclasses import replace

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.kinds import plural
from steed.model.paths import closest
from steed.plan.calls import literal
from steed.plan.expressions import (
    Aggregation,
    Call,
    Column,
    Expr,
    WindowCall,
    columns_in,
    contains,
    map_children,
    new_column,
    show,
    verbatim,
    walk,
)
from steed.plan.nodes import Plan, Unnest, Window
from steed.plan.windows import WINDOW_FUNCTIONS, WindowOptions
from steed.sql import aggregates
from steed.sql.comparisons import as_alternatives
from steed.sql.context import Binder, Form
from steed.sql.dialect import Statement
from steed.sql.window_clauses import WINDOW_PARTS, Over, bind_over, check_not_nested

_NAMES = {alias: name for name, f in WINDOW_FUNCTIONS.items() for alias in (name, *f.aliases)}
_NULL_TREATMENTS = (exp.IgnoreNulls, exp.RespectNulls)


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    name = node.name.lower()
    if name in _NAMES:
        hint = f"write {name}(...) OVER (PARTITION BY ... ORDER BY ...)"
        raise binder.statement.error(node, f"{name} is a window function, and needs OVER", hint)
    return None


def bind_window(binder: Binder, node: exp.Window) -> Expr:
    statement, function = binder.statement, node.this
    if node.args["over"] != "OVER":
        raise statement.unsupported(node, node.args["over"])
    over = bind_over(binder, node)
    treatment = only_where = within = None
    if isinstance(function, _NULL_TREATMENTS):
        treatment, function = function, function.this
    if isinstance(function, exp.Filter):
        only_where, function = function.expression.this, function.this
    if isinstance(function, exp.WithinGroup):
        within, function = function.expression, function.this
    if not isinstance(function, exp.Anonymous):
        raise statement.unsupported(node)
    statement.allow_only(function, frozenset(("this", "expressions")))
    name = function.name.lower()
    for arg in function.expressions:
        if isinstance(arg, _NULL_TREATMENTS):
            if treatment or arg is not function.expressions[-1]:
                message = "IGNORE NULLS or RESPECT NULLS can stand only after the last argument"
                raise statement.error(arg, message)
            treatment = arg
    if name in _NAMES and (treatment or name not in aggregates.AGGREGATE_NAMES):
        if clause := only_where or within:
            word = "FILTER" if only_where else "WITHIN GROUP"
            raise statement.error(clause, f"{word} can follow only an aggregate")
        return _bind_function(binder, function, treatment, over)
    if name not in aggregates.AGGREGATE_NAMES:
        near = closest(name, [*_NAMES, *aggregates.AGGREGATE_NAMES], likeness=0.75)
        hint = f"did you mean {near}?" if near else "docs/windows.md lists what can take OVER"
        raise statement.error(function, f"{name} is not a window function or an aggregate", hint)
    if treatment:
        raise statement.error(function, f"{name} cannot take IGNORE NULLS or RESPECT NULLS")
    bound = aggregates.bind_aggregate(binder, function, only_where, over_groups=True, within=within)
    return _over_frames(binder, function, bound, over)


def _bind_function(
    binder: Binder, node: exp.Anonymous, treatment: exp.Expr | None, over: Over
) -> Expr:
    statement, shown = binder.statement, node.name.lower()
    function, given = WINDOW_FUNCTIONS[_NAMES[shown]], list(node.expressions)
    if treatment and not function.picks:
        raise statement.error(node, f"{shown} cannot take IGNORE NULLS or RESPECT NULLS")
    if treatment and treatment.parent is node:
        given[-1] = node.expressions[-1].this
    most = len(function.accepts)
    least = most - len(function.defaults)
    if not least <= len(given) <= most:
        counts = f"{least} to " * (least < most) + plural(most, "argument")
        raise statement.error(node, f"{shown} takes {counts}, not {len(given)}")
    args = [*map(binder.bind, given), *map(literal, function.defaults[len(given) - least :])]
    if function.defaults:
        args[0], args[-1] = as_alternatives(statement, node, [args[0], args[-1]])
    ignore_nulls = isinstance(treatment, exp.IgnoreNulls)
    slots = ", ".join(f"{{{i}}}" for i in range(len(given)))
    options = WindowOptions(ignore_nulls=ignore_nulls)
    if function.framed:
        options = options._replace(frame=over.frame)
    else:
        over = over._replace(targets=())
    shape = function.returns(*[arg.shape for arg in args])
    template = f"{shown}({slots}{' IGNORE NULLS' * ignore_nulls})"
    return _window_call(
        binder, node, Call(shape, _NAMES[shown], tuple(args), template), options, over
    )


def _over_frames(binder: Binder, node: exp.Expr, bound: Expr, over: Over) -> Expr:
    """An expression on aggregates, with a window call in place of each outermost one."""

    def convert(expr: Aggregation) -> Expr:
        options = WindowOptions(over.frame, aggregate=expr.options, distinct=expr.distinct)
        return _window_call(binder, node, expr, options, over)

    result = aggregates.map_aggregations(bound, convert)
    if isinstance(result, Call):
        return replace(result, template=verbatim(show(bound) + over.text))
    return result


def _window_call(
    binder: Binder, node: exp.Expr, plain: Call | Aggregation, options: WindowOptions, over: Over
) -> WindowCall:
    check_not_nested(binder.statement, node, *plain.args)
    # `{all}` would show the frame's targets too.
    template = plain.template.replace(
        "{all}", ", ".join(f"{{{i}}}" for i in range(len(plain.args)))
    ) + verbatim(over.text)
    args = (*plain.args, *over.targets)
    bound = WindowCall(
        plain.shape, plain.name, args, template, (options,), over.partition, over.order
    )
    if any(column < 0 for column in columns_in(bound)):
        raise binder.statement.error(node, "a window function cannot read a lambda's variable")
    return bound


def plan_windows(plan: Plan, exprs: list[Expr], unnests: bool = False) -> tuple[Plan, list[Expr]]:
    """Compute the window calls in `exprs` above `plan`, and give `exprs` in terms of those.

    If the select list `unnests`, it does so after the windows, unless they read its elements.
    """
    windows: dict[object, dict[WindowCall, Column]] = {}

    def lift(expr: Expr) -> Expr:
        if not isinstance(expr, WindowCall):
            return map_children(expr, lift)
        calls = windows.setdefault((expr.partition, expr.order), {})
        if expr not in calls:
            calls[expr] = new_column(expr.shape, show(expr))
        return calls[expr]

    exprs = [lift(expr) if contains(expr, WindowCall) else expr for expr in exprs]

    def above(plan: Plan) -> Plan:
        for calls in windows.values():
            plan = Window(plan, tuple((column, call) for call, column in calls.items()))
        return plan

    read = columns_in(*(call for calls in windows.values() for call in calls))
    if unnests and isinstance(plan, Unnest) and plan.element.id not in read:
        return replace(plan, child=above(plan.child)), exprs
    return above(plan), exprs


def check_above_groups(
    statement: Statement, node: exp.Select, exprs: list[Expr], having: list[Expr]
) -> None:
    """Windows are computed after grouping, so nothing that groups can read one."""
    if any(contains(test, WindowCall) for test in having):
        message = "a window function cannot stand in HAVING"
        raise statement.error(node.args["having"], message, "filter on its result with QUALIFY")
    for part in (part for expr in exprs for part in walk(expr)):
        if isinstance(part, Aggregation) and contains(part, WindowCall):
            message = f"a window function cannot be inside an aggregate, as in {show(part)}"
            raise QueryError(message, "compute it in a subquery")


FORMS: dict[type[exp.Expr], Form] = {exp.Window: Form(bind_window, WINDOW_PARTS)}
