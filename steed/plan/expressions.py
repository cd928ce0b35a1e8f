"""Typed expressions. Two are equal if they compute the same thing, however they were written."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from steed.model.paths import format_path
from steed.model.shapes import Shape


@dataclass(frozen=True, slots=True)
class Expr:
    shape: Shape = field(compare=False)


@dataclass(frozen=True, slots=True)
class Column(Expr):
    """A column of a batch. IDs are unique in a query; lambdas' parameters count down from -2."""

    id: int
    text: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class Literal(Expr):
    value: Any = field(compare=False)
    text: str  # Tells 1 from 1.0 and from true, as Python's equality does not.
    exact: bool = field(default=False, compare=False)  # `text` is the number, not just near it.


@dataclass(frozen=True, slots=True)
class Field(Expr):
    """The value under a run of keys, none of which is a step across an array."""

    base: Expr
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Call(Expr):
    name: str
    args: tuple[Expr, ...]
    template: str = field(compare=False)  # How to show it: `{0}` is the first argument.
    options: tuple[Any, ...] = ()  # Fixed when the query is bound.


@dataclass(frozen=True, slots=True)
class Lambda(Expr):
    """An argument that is computed for each element of an array."""

    parameter: Column
    body: Expr


@dataclass(frozen=True, slots=True)
class Aggregation(Expr):
    name: str
    arg: Expr
    distinct: bool
    shown_as: str = field(compare=False)  # `avg` is computed as a sum and a count.


def children(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Field):
        return (expr.base,)
    if isinstance(expr, Call):
        return expr.args
    if isinstance(expr, Lambda):
        return (expr.body,)
    return (expr.arg,) if isinstance(expr, Aggregation) else ()


def map_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    if isinstance(expr, Field):
        return make_field(expr.shape, change(expr.base), expr.names)
    if isinstance(expr, Call):
        args = tuple(map(change, expr.args))
        return Call(expr.shape, expr.name, args, expr.template, expr.options)
    if isinstance(expr, Lambda):
        return replace(expr, body=change(expr.body))
    return replace(expr, arg=change(expr.arg)) if isinstance(expr, Aggregation) else expr


def make_field(shape: Shape, base: Expr, names: tuple[str, ...]) -> Field:
    if isinstance(base, Field):
        return Field(shape, base.base, base.names + names)
    return Field(shape, base, names)


def walk(expr: Expr) -> Iterator[Expr]:
    pending = [expr]
    while pending:
        yield (expr := pending.pop())
        pending += children(expr)


def columns_in(*exprs: Expr) -> set[int]:
    """The columns that the expressions read from outside themselves."""
    found: set[int] = set()
    for expr in exprs:
        if isinstance(expr, Field):
            expr = expr.base
        if isinstance(expr, Column):
            found.add(expr.id)
        elif isinstance(expr, Lambda):
            found |= columns_in(expr.body) - {expr.parameter.id}
        elif not isinstance(expr, Literal):
            found |= columns_in(*children(expr))
    return found


def substitute(expr: Expr, values: dict[int, Expr]) -> Expr:
    if isinstance(expr, Column):
        return values.get(expr.id, expr)
    return map_children(expr, lambda child: substitute(child, values))


def conjuncts(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Call) and expr.name == "and":
        return tuple(term for arg in expr.args for term in conjuncts(arg))
    return (expr,)


def show(expr: Expr, qualified: bool = False) -> str:
    """The expression as SQL. A path starts with its table's name only if `qualified`."""
    if isinstance(expr, Field):
        base = expr.base
        if isinstance(base, Column) and base.text.endswith(".") and not qualified:
            return format_path(expr.names)
        return f"{show(base, qualified)}.{format_path(expr.names)}"
    if isinstance(expr, Call):
        args = [show(arg, qualified) for arg in expr.args]
        return expr.template.format(*args, all=", ".join(args))
    if isinstance(expr, Lambda):
        return f"{expr.parameter.text} -> {show(expr.body, qualified)}"
    if isinstance(expr, Aggregation):
        if expr.shown_as == "count_star":
            return "count_star()"
        return f"{expr.shown_as}({'DISTINCT ' * expr.distinct}{show(expr.arg, qualified)})"
    assert isinstance(expr, Column | Literal)
    # The column of a table's documents is named `table.`, which marks it for the case above.
    return expr.text.removesuffix(".") if isinstance(expr, Column) else expr.text


def verbatim(text: str) -> str:
    """`text` as part of a template."""
    return text.replace("{", "{{").replace("}", "}}")


# Starts the name of the variable of ANY and ALL, which users have no way to write.
ELEMENT_OF = "an element of "


def wrapped(expr: Expr, template: str) -> str:
    """For a hint: SQL that applies `template` to a value, or to each element it stands for."""
    text = show(expr)
    if isinstance(expr, Column) and text.startswith(ELEMENT_OF):
        return f"list_transform({text.removeprefix(ELEMENT_OF)}, x -> {template.format('x')})"
    return template.format(text)
