"""Binds calls by name: scalar functions and lambdas."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from steed.model.kinds import plural
from steed.model.paths import closest
from steed.plan.calls import NULL, call, condition, fold, literal
from steed.plan.expressions import Expr, Lambda, Literal, show, verbatim
from steed.plan.functions import ALIASES, FUNCTIONS, TAKES_LAMBDA
from steed.sql.comparisons import as_alternatives, check_orderable, compare
from steed.sql.context import Binder
from steed.sql.dialect import Statement
from steed.sql.paths import parameter


def case(
    statement: Statement, node: exp.Expr, branches: Sequence[tuple[Expr, Expr]], default: Expr
) -> Expr:
    *values, default = as_alternatives(statement, node, [*(v for _, v in branches), default])
    tests = (condition(test) for test, _ in branches)
    operands = [operand for pair in zip(tests, values, strict=True) for operand in pair]
    whens = " ".join(f"WHEN {{{i}}} THEN {{{i + 1}}}" for i in range(0, len(operands), 2))
    return call("case", *operands, default, template=f"CASE {whens} ELSE {{{len(operands)}}} END")


def bind_call(binder: Binder, node: exp.Anonymous, others: Sequence[str]) -> Expr:
    statement, name = binder.statement, node.name.lower()
    if name == "unnest":
        if binder.unnest is None:
            raise statement.error(
                node,
                "unnest can stand only in FROM or in the select list, outside any aggregate",
                "write FROM ..., unnest(array) AS element",
            )
        return binder.unnest(node, *arguments(binder, node, 1))
    if name == "nullif":
        a, b = arguments(binder, node, 2)
        return case(statement, node, [(compare(statement, node, "=", a, b), NULL)], a)
    if name == "if":
        test, a, b = arguments(binder, node, 3)
        return case(statement, node, [(test, a)], b)

    shown, name = name, ALIASES.get(name, name)
    function = FUNCTIONS.get(name)
    if function is None or not function.doc:
        known = [*(n for n, f in FUNCTIONS.items() if f.doc), *others, *ALIASES]
        suggestion = closest(name, known, likeness=0.75)
        hint = f"did you mean {suggestion}?" if suggestion else "docs/sql.md lists the functions"
        raise statement.error(node, f"there is no function {name}", hint)
    given = node.expressions
    count = len(function.accepts) + len(function.fixed)
    if name in TAKES_LAMBDA:
        args = _with_lambda(binder, node)
    elif count - len(function.defaults) <= len(given) < count:
        args = [*map(binder.bind, given), *map(literal, function.defaults[len(given) - count :])]
    else:
        args = arguments(binder, node, max(len(given), count) if function.variadic else count)
    options: list[object] = []
    slots = []
    for i, arg in enumerate(args):
        if i not in function.fixed:
            slots.append(f"{{{i - len(options)}}}")
        elif isinstance(arg, Literal):
            options.append(arg.value)
            slots.append(verbatim(arg.text))
        else:
            raise statement.error(given[i], f"argument {i + 1} of {shown} must be a constant")
    template = f"{shown}({', '.join(slots[: len(given)])})"
    args = [arg for i, arg in enumerate(args) if i not in function.fixed]
    if name == "coalesce":
        args = as_alternatives(statement, node, args)
    if name in ("list_min", "list_max"):
        check_orderable(statement, node, parameter(args[0].shape.element, 0, show(args[0])))
    bound = call(name, *args, options=tuple(options), template=template)
    return bound if name == "typeof" else fold(bound)


def check_count(binder: Binder, node: exp.Anonymous, count: int) -> None:
    if len(node.expressions) != count:
        message = f"{node.name.lower()} takes {plural(count, 'argument')}"
        raise binder.statement.error(node, f"{message}, not {len(node.expressions)}")


def arguments(binder: Binder, node: exp.Anonymous, count: int) -> list[Expr]:
    check_count(binder, node, count)
    return [binder.bind(arg) for arg in node.expressions]


def _with_lambda(binder: Binder, node: exp.Anonymous) -> list[Expr]:
    check_count(binder, node, 2)
    arrays, function = binder.bind(node.expressions[0]), node.expressions[1]
    if not isinstance(function, exp.Lambda) or len(function.expressions) != 1:
        raise binder.statement.error(node, f"{node.name} needs a lambda such as x -> x > 1")
    name = function.expressions[0].name
    variable = parameter(arrays.shape.element, binder.scope.depth, name)
    body = binder.within(binder.scope.with_variable(name, variable)).bind(function.this)
    if node.name.lower() == "list_filter":
        body = condition(body)
    return [arrays, Lambda(body.shape, variable, body)]
