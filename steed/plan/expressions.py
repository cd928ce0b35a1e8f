"""Typed expressions. Two are equal if they compute the same thing, however they were written."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any, NamedTuple

from steed.model.paths import format_path
from steed.model.shapes import Shape


@dataclass(frozen=True, slots=True)
class Expr:
    shape: Shape = field(compare=False)


@dataclass(frozen=True, slots=True)
class Column(Expr):
    """A column of a batch. IDs count up from 0, and those of lambdas' parameters down from -2."""

    id: int
    text: str = field(compare=False)


_IDS = count()


def next_free_id() -> int:
    return next(_IDS)


def skip_ids(first_free: int) -> None:
    """In a process that has been sent a plan: make no column with one of that plan's IDs."""
    deque(islice(_IDS, max(first_free - next(_IDS), 0)), maxlen=0)


def new_column(shape: Shape, text: str) -> Column:
    # A text quotes those of the columns that it reads, so a chain of them could keep doubling.
    return Column(shape, next(_IDS), text if len(text) <= 500 else f"{text[:500]}…")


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
    args: tuple[Expr, ...]
    distinct: bool
    template: str = field(compare=False)  # As for a call; `avg` is a sum that shows as itself.
    options: tuple[Any, ...] = ()


class SortKey(NamedTuple):
    expr: Expr
    descending: bool
    nulls_first: bool


@dataclass(frozen=True, slots=True)
class WindowCall(Expr):
    """A ranking, offset or aggregate function over the rows around each row."""

    name: str
    args: tuple[Expr, ...]
    template: str = field(compare=False)  # Of the whole call, with OVER; `{0}` is as for a call.
    options: tuple[Any, ...] = ()  # The frame, and whatever else is fixed.
    partition: tuple[Expr, ...] = ()
    order: tuple[SortKey, ...] = ()


@dataclass(frozen=True, slots=True)
class Subquery(Expr):
    """A subquery that the binder has yet to join in. `args` are what it reads from outside."""

    text: str
    role: str  # One written subquery may ask several things of its rows.
    args: tuple[Expr, ...]
    question: Any = field(compare=False)


def children(expr: Expr) -> tuple[Expr, ...]:
    # Binding a short query is mostly such walks, so the commonest kinds come first.
    if type(expr) is Field:
        return (expr.base,)
    if type(expr) is Column or type(expr) is Literal:
        return ()
    if isinstance(expr, (Call, Aggregation, Subquery)):
        return expr.args
    if isinstance(expr, WindowCall):
        return (*expr.args, *expr.partition, *(key.expr for key in expr.order))
    return (expr.body,) if isinstance(expr, Lambda) else ()


def map_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    if isinstance(expr, Field):
        return make_field(expr.shape, change(expr.base), expr.names)
    if isinstance(expr, Call):
        args = tuple(map(change, expr.args))
        return Call(expr.shape, expr.name, args, expr.template, expr.options)
    if isinstance(expr, Lambda):
        return replace(expr, body=change(expr.body))
    if isinstance(expr, WindowCall):
        order = tuple(key._replace(expr=change(key.expr)) for key in expr.order)
        expr = replace(expr, partition=tuple(map(change, expr.partition)), order=order)
    if isinstance(expr, Aggregation | WindowCall | Subquery):
        return replace(expr, args=tuple(map(change, expr.args)))
    return expr


def make_field(shape: Shape, base: Expr, names: tuple[str, ...]) -> Expr:
    if isinstance(base, Call) and base.name == "document" and names[0] in base.options[0]:
        member = base.args[base.options[0].index(names[0])]
        return make_field(shape, member, names[1:]) if names[1:] else member
    if isinstance(base, Field):
        return Field(shape, base.base, base.names + names)
    return Field(shape, base, names)


def walk(*exprs: Expr) -> list[Expr]:
    parts = list(exprs)
    for part in parts:
        parts += children(part)
    return parts


def contains(expr: Expr, kind: type[Expr]) -> bool:
    return kind in map(type, walk(expr))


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


def replace_parts(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    found = values.get(expr)
    return found or map_children(expr, lambda child: replace_parts(child, values))


def is_path(expr: Expr) -> bool:
    """Whether `expr` only refers to values, so that it is best read as late as it can be."""
    if isinstance(expr, Call) and expr.name == "document":
        return all(map(is_path, expr.args))
    return isinstance(expr.base if isinstance(expr, Field) else expr, Column)


def text_of(expr: Expr) -> str | None:
    """The value, if it is a constant string."""
    return expr.value if isinstance(expr, Literal) and isinstance(expr.value, str) else None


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
    if isinstance(expr, Call | Aggregation | WindowCall):
        args = [show(arg, qualified) for arg in expr.args]
        return expr.template.format(*args, all=", ".join(args))
    if isinstance(expr, Lambda):
        return f"{expr.parameter.text} -> {show(expr.body, qualified)}"
    assert isinstance(expr, Column | Literal | Subquery)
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
