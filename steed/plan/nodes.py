"""Plan nodes. Columns go by ID, so a node passes on its child's columns without naming them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from steed.plan.expressions import Aggregation, Column, Expr, SortKey, WindowCall
from steed.storage.parts import Bound
from steed.storage.store import TableVersion


class Output(NamedTuple):
    """A column of a result. A `star` holds documents, each of whose keys counts as a column."""

    name: str
    expr: Expr
    star: bool = False


@dataclass(frozen=True, slots=True)
class Plan:
    pass


@dataclass(frozen=True, slots=True)
class OneRow(Plan):
    """What a query without FROM reads."""


@dataclass(frozen=True, slots=True)
class Scan(Plan):
    """A reference to each document. Paths are read from those, wherever they are used."""

    table: TableVersion
    column: Column
    bounds: tuple[Bound, ...] = ()


@dataclass(frozen=True, slots=True)
class Step(Plan):
    child: Plan


@dataclass(frozen=True, slots=True)
class Filter(Step):
    terms: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Project(Step):
    """Adds columns."""

    values: tuple[tuple[Column, Expr], ...]


@dataclass(frozen=True, slots=True)
class Unnest(Step):
    """A row for each element that passes `terms`; if `outer`, also for a row that has none."""

    source: Expr
    element: Column
    ordinal: Column
    outer: bool = False
    terms: tuple[Expr, ...] = ()


@dataclass(frozen=True, slots=True)
class Aggregate(Step):
    keys: tuple[tuple[Column, Expr], ...]
    aggregations: tuple[tuple[Column, Aggregation], ...]


@dataclass(frozen=True, slots=True)
class Window(Step):
    """Adds a column for each call. All the calls have the same partition and order."""

    calls: tuple[tuple[Column, WindowCall], ...]


@dataclass(frozen=True, slots=True)
class Sort(Step):
    keys: tuple[SortKey, ...]
    limit: int | None = None


@dataclass(frozen=True, slots=True)
class Limit(Step):
    count: int | None
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Join(Plan):
    """`right` goes into a hash table, which `left` probes. If `outer`, every left row stays."""

    left: Plan
    right: Plan
    outer: bool = False
    terms: tuple[Expr, ...] = ()
    keys: tuple[tuple[Expr, Expr], ...] = ()


class Query(NamedTuple):
    plan: Plan
    outputs: tuple[Output, ...]
    reusable: bool = True  # False if it has the time at which it was bound.


def inputs_of(plan: Plan) -> tuple[Plan, ...]:
    if isinstance(plan, Join):
        return plan.left, plan.right
    return (plan.child,) if isinstance(plan, Step) else ()


def map_inputs(plan: Plan, change: Callable[[Plan], Plan]) -> Plan:
    if isinstance(plan, Step):
        child = change(plan.child)
        return plan if child is plan.child else replace(plan, child=child)
    if isinstance(plan, Join):
        return replace(plan, left=change(plan.left), right=change(plan.right))
    return plan


def expressions_of(plan: Plan) -> list[Expr]:
    match plan:
        case Filter():
            return list(plan.terms)
        case Project():
            return [expr for _, expr in plan.values]
        case Unnest():
            return [plan.source, *plan.terms]
        case Aggregate():
            return [expr for _, expr in (*plan.keys, *plan.aggregations)]
        case Window():
            return [expr for _, expr in plan.calls]
        case Sort():
            return [key.expr for key in plan.keys]
        case Join():
            return [*plan.terms, *(side for pair in plan.keys for side in pair)]
    return []


def columns_of(plan: Plan) -> set[int]:
    match plan:
        case Scan():
            return {plan.column.id}
        case Aggregate():
            return {column.id for column, _ in (*plan.keys, *plan.aggregations)}
        case Project():
            return columns_of(plan.child) | {column.id for column, _ in plan.values}
        case Window():
            return columns_of(plan.child) | {column.id for column, _ in plan.calls}
        case Unnest():
            return columns_of(plan.child) | {plan.element.id, plan.ordinal.id}
    return set().union(*map(columns_of, inputs_of(plan)))


def scans_in(plan: Plan) -> list[Scan]:
    if isinstance(plan, Scan):
        return [plan]
    return [scan for child in inputs_of(plan) for scan in scans_in(child)]
