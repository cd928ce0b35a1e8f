"""Binds calls by name: scalar functions, lambdas and aggregates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from sqlglot import exp

from steed.model.kinds import plural
from steed.model.paths import closest
from steed.plan.aggregates import AGGREGATES
from steed.plan.calls import NULL, TRUE, call, condition, fold, literal
from steed.plan.expressions import Aggregation, Expr, Lambda, show, verbatim, walk
from steed.plan.functions import ALIASES, FUNCTIONS, TAKES_LAMBDA
from steed.sql.comparisons import as_alternatives, check_orderable, compare
from steed.sql.dialect import Statement
from steed.sql.paths import parameter
from steed.sql.scope import Scope
from steed_ext import kinds as k

AGGREGATE_NAMES = (*AGGREGATES, "avg")


class Binder(Protocol):
    statement: Statement
    scope: Scope
    unnest: Callable[[exp.Expr, Expr], Expr] | None

    def bind(self, node: exp.Expr) -> Expr: ...
    def within(self, scope: Scope) -> Binder: ...


def has_aggregate(expr: Expr) -> bool:
    return any(isinstance(part, Aggregation) for part in walk(expr))


def case(
    statement: Statement, node: exp.Expr, branches: Sequence[tuple[Expr, Expr]], default: Expr
) -> Expr:
    *values, default = as_alternatives(statement, node, [*(v for _, v in branches), default])
    tests = (condition(test) for test, _ in branches)
    operands = [operand for pair in zip(tests, values, strict=True) for operand in pair]
    whens = " ".join(f"WHEN {{{i}}} THEN {{{i + 1}}}" for i in range(0, len(operands), 2))
    return call("case", *operands, default, template=f"CASE {whens} ELSE {{{len(operands)}}} END")


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr:
    statement, name = binder.statement, node.name.lower()
    if name in AGGREGATE_NAMES:
        return _aggregate(binder, node, None)
    if name == "unnest":
        if binder.unnest is None:
            raise statement.error(
                node,
                "unnest can stand only in FROM or in the select list, outside any aggregate",
                "write FROM ..., unnest(array) AS element",
            )
        return binder.unnest(node, *_arguments(binder, node, 1))
    if name == "nullif":
        a, b = _arguments(binder, node, 2)
        return case(statement, node, [(compare(statement, node, "=", a, b), NULL)], a)
    if name == "if":
        test, a, b = _arguments(binder, node, 3)
        return case(statement, node, [(test, a)], b)

    shown, name = name, ALIASES.get(name, name)
    function = FUNCTIONS.get(name)
    if function is None or not function.doc:
        known = [*(n for n, f in FUNCTIONS.items() if f.doc), *AGGREGATE_NAMES, *ALIASES]
        suggestion = closest(name, known, likeness=0.75)
        hint = f"did you mean {suggestion}?" if suggestion else "docs/sql.md lists the functions"
        raise statement.error(node, f"there is no function {name}", hint)
    template = f"{shown}({{all}})"
    if name in TAKES_LAMBDA:
        args = _with_lambda(binder, node)
    elif name == "substring" and len(node.expressions) == 2:
        args, template = [*_arguments(binder, node, 2), literal(2**62)], f"{shown}({{0}}, {{1}})"
    else:
        count = max(len(node.expressions), 1) if function.variadic else len(function.accepts)
        args = _arguments(binder, node, count)
    if name == "coalesce":
        args = as_alternatives(statement, node, args)
    if name in ("list_min", "list_max"):
        check_orderable(statement, node, parameter(args[0].shape.element, 0, show(args[0])))
    bound = call(name, *args, template=template)
    return bound if name == "typeof" else fold(bound)


def _check_count(binder: Binder, node: exp.Anonymous, count: int) -> None:
    if len(node.expressions) != count:
        message = f"{node.name.lower()} takes {plural(count, 'argument')}"
        raise binder.statement.error(node, f"{message}, not {len(node.expressions)}")


def _arguments(binder: Binder, node: exp.Anonymous, count: int) -> list[Expr]:
    _check_count(binder, node, count)
    return [binder.bind(arg) for arg in node.expressions]


def _with_lambda(binder: Binder, node: exp.Anonymous) -> list[Expr]:
    _check_count(binder, node, 2)
    arrays, function = binder.bind(node.expressions[0]), node.expressions[1]
    if not isinstance(function, exp.Lambda) or len(function.expressions) != 1:
        raise binder.statement.error(node, f"{node.name} needs a lambda such as x -> x > 1")
    name = function.expressions[0].name
    variable = parameter(arrays.shape.element, binder.scope.depth, name)
    body = binder.within(binder.scope.with_variable(name, variable)).bind(function.this)
    if node.name.lower() == "list_filter":
        body = condition(body)
    return [arrays, Lambda(body.shape, variable, body)]


def bind_filtered(binder: Binder, node: exp.Filter) -> Expr:
    inner = node.this
    if not (isinstance(inner, exp.Anonymous) and inner.name.lower() in AGGREGATE_NAMES):
        raise binder.statement.error(node, "FILTER can follow only an aggregate")
    return _aggregate(binder, inner, node.expression.this)


def _aggregate(binder: Binder, node: exp.Anonymous, only_where: exp.Expr | None) -> Expr:
    statement, name = binder.statement, node.name.lower()
    inner = binder.within(binder.scope)
    inner.unnest = None
    if name == "count" and all(_is_plain_star(arg) for arg in node.expressions[:2]):
        arg: Expr = TRUE
        distinct, shown = False, "count_star"
    else:
        _check_count(binder, node, 1)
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
    if has_aggregate(arg):
        raise statement.error(node, "an aggregate cannot be inside another")
    variables = set(binder.scope.variables.values()) - {binder.scope.aggregated}
    if any(variable in walk(arg) for variable in variables):
        hint = "use list_sum, list_max and their kin within one document"
        raise statement.error(node, "an aggregate cannot be taken over a lambda's variable", hint)

    def part(function: str) -> Aggregation:
        return Aggregation(AGGREGATES[function].returns(arg.shape), function, arg, distinct, shown)

    if name != "avg":
        return part(name)
    return call("/", part("sum"), part("count"), template=verbatim(show(part("sum"))))


def _is_plain_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) and not any(node.args.values())
