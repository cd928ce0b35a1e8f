"""Plan nodes. Columns go by ID, so a node passes on its child's columns without naming them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal, NamedTuple

from steed.model.placement import Place
from steed.plan.expressions import (
    Aggregation,
    Column,
    Expr,
    SortKey,
    WindowCall,
    columns_in,
    is_path,
    new_column,
    substitute,
)
from steed.storage.part_file import PartRecord
from steed.storage.parts import Bound
from steed.storage.store import TableVersion
from steed_ext.buckets import buckets_of
from steed_ext.compare import EQUAL
from steed_ext.objects import from_objects

PART_IDS = 1 << 32


class Output(NamedTuple):
    """A column of a result. A `star` holds documents, each of whose keys counts as a column."""

    name: str
    expr: Expr
    star: bool = False


class Sieve(NamedTuple):
    """A join further up will drop each row whose `value` is not among one of its hashed keys."""

    join: int
    key: int
    value: Expr
    is_next: bool = False  # Nothing lies between, so it pays only if it is cheaper than the join.


@dataclass(frozen=True, slots=True)
class Plan:
    pass


@dataclass(frozen=True, slots=True)
class OneRow(Plan):
    """What a query without FROM reads."""


@dataclass(frozen=True, slots=True)
class Values(Plan):
    columns: tuple[Column, ...]
    values: tuple[tuple[Any, ...], ...]  # Those of each column.


@dataclass(frozen=True, slots=True)
class Scan(Plan):
    """A reference to each document. Paths are read from those, wherever they are used."""

    table: TableVersion
    column: Column
    bounds: tuple[Bound, ...] = ()
    row_id: Column | None = None  # The part's place times `PART_IDS`, plus the row's in the part.
    places: frozenset[Place] | None = None  # Where the documents that it needs may lie.

    @property
    def parts(self) -> Sequence[PartRecord]:
        """Those that the catalog cannot rule out, in the table's order. None is opened."""
        if self.places is None:
            return self.table.parts
        return [part for part in self.table.parts if part.place in self.places]

    def joining(self, parts: Sequence[PartRecord], bounds: Iterable[Bound]) -> Sequence[PartRecord]:
        """Those of some parts that the catalog cannot rule out by the bounds of a join's keys."""
        for names, outcomes, keys, _ in bounds:
            if names == self.table.placement.primary_index and outcomes == EQUAL:
                places = holding_keys({part.place for part in parts}, keys)
                parts = [part for part in parts if part.place in places]
        return parts

    def parts_to_read(self) -> list[PartRecord]:
        table, bounds = self.table, self.bounds
        return [part for part in self.parts if not bounds or table.part(part).may_satisfy(bounds)]


@dataclass(frozen=True, slots=True)
class Step(Plan):
    child: Plan


@dataclass(frozen=True, slots=True)
class Filter(Step):
    terms: tuple[Expr, ...]
    sieves: tuple[Sieve, ...] = ()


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
class Sample(Step):
    """Random rows, in their order: `size` of them, or that percentage."""

    size: float
    is_percentage: bool
    seed: int | None


class Inequality(NamedTuple):
    """Between the two sides of a join."""

    sign: str
    left: Expr
    right: Expr


JoinKind = Literal["inner", "left", "full", "semi", "anti", "mark", "single"]
MARKING = ("semi", "anti", "mark")  # They ask only whether a left row has a partner.


@dataclass(frozen=True, slots=True)
class Join(Plan):
    """Pairs rows whose `keys` are equal and that pass `terms`. One side goes into a hash table.

    The kinds `mark` and `single` give each left row once, with whether it has a partner in `mark`;
    `single` adds the partner, and a second one is an error. `semi` and `anti` keep the rows that
    `mark` would find true, and false.
    """

    left: Plan
    right: Plan
    kind: JoinKind = "inner"
    terms: tuple[Expr, ...] = ()
    keys: tuple[tuple[Expr, Expr], ...] = ()
    mark: Column | None = None
    nearest: Inequality | None = None  # Makes it an as-of join.
    band: tuple[Inequality, ...] = ()  # Terms that bound the hashed side's values: above, below.
    # Columns that `right` and `terms` read, and their values. With any, `right` depends on the row.
    parameters: tuple[tuple[Column, Expr], ...] = ()
    hashes_left: bool = False
    sieve: int | None = None  # By which filters below can ask for the hashed keys.


@dataclass(frozen=True, slots=True)
class Union(Plan):
    """The rows of each input in turn. Each has the `columns`, under the same IDs."""

    inputs: tuple[Plan, ...]
    columns: tuple[Column, ...]


@dataclass(frozen=True, slots=True)
class With(Plan):
    """`body`, in which each Read of `key` gets the rows of one run of `definition`."""

    key: int
    definition: Plan
    body: Plan
    number: Column | None = None  # A further column to read, which numbers the rows.


@dataclass(frozen=True, slots=True)
class Read(Plan):
    key: int
    columns: tuple[tuple[Column, Column], ...]  # Each one here, and as it is defined.
    with_errors: bool = True  # Whether the rows keep the errors that they carry.


@dataclass(frozen=True, slots=True)
class Recursion(Plan):
    """The rows of `base`, then of `step` until it has none. Reads of `key` get the last round's."""

    key: int
    base: Plan
    step: Plan
    columns: tuple[Column, ...]
    distinct: bool
    name: str


class Query(NamedTuple):
    plan: Plan
    outputs: tuple[Output, ...]
    reusable: bool = True  # False if it has the time at which it was bound.
    volatile: bool = False  # Running it again might give other rows.
    leases: Mapping[str, object] | None = None  # By table. They keep the files that it reads.
    start: Callable[[Any, Query], Any] | None = None  # What runs it, in place of the local planner.


new_key = count().__next__

_INPUTS = {Join: ("left", "right"), With: ("definition", "body"), Recursion: ("base", "step")}


def holding_keys(places: Iterable[Place], keys: Sequence[object]) -> frozenset[Place]:
    """The places that have the bucket of one of these values of the primary index."""
    buckets = sorted(buckets_of(from_objects(keys)))
    return frozenset(
        p for p in places if bisect_left(buckets, p.low) < bisect_left(buckets, p.high)
    )


def filtered(plan: Plan, terms: tuple[Expr, ...]) -> Plan:
    return Filter(plan, terms) if terms else plan


def projected(plan: Plan, values: Iterable[tuple[Column, Expr]]) -> Plan:
    values = tuple(values)
    return Project(plan, values) if values else plan


def read_all(key: int, columns: Iterable[Column]) -> Read:
    """A Read whose columns keep their IDs."""
    return Read(key, tuple((column, column) for column in columns))


def inputs_of(plan: Plan) -> tuple[Plan, ...]:
    if isinstance(plan, Step):
        return (plan.child,)
    if isinstance(plan, Union):
        return plan.inputs
    return tuple(getattr(plan, name) for name in _INPUTS.get(type(plan), ()))


def map_inputs(plan: Plan, change: Callable[[Plan], Plan]) -> Plan:
    if isinstance(plan, Step):
        child = change(plan.child)
        return plan if child is plan.child else replace(plan, child=child)
    if isinstance(plan, Union):
        return Union(tuple(map(change, plan.inputs)), plan.columns)
    names = _INPUTS.get(type(plan))
    return replace(plan, **{n: change(getattr(plan, n)) for n in names}) if names else plan


def nodes_in(plan: Plan) -> Iterator[Plan]:
    pending = [plan]
    while pending:
        yield (plan := pending.pop())
        pending += reversed(inputs_of(plan))


def scans_in(plan: Plan) -> list[Scan]:
    return [node for node in nodes_in(plan) if isinstance(node, Scan)]


def expressions_of(plan: Plan) -> list[Expr]:
    match plan:
        case Filter():
            return [*plan.terms, *(sieve.value for sieve in plan.sieves)]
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
            pairs = (*plan.keys, plan.nearest[1:]) if plan.nearest else plan.keys
            sides = (side for pair in pairs for side in pair)
            return [*plan.terms, *sides, *(expr for _, expr in plan.parameters)]
    return []


def map_expressions(plan: Plan, change: Callable[[Expr], Expr]) -> Plan:
    """The node with its own expressions changed. An aggregate or a window call must stay one."""

    def named(pairs: tuple[tuple[Column, Any], ...]) -> tuple[tuple[Column, Any], ...]:
        return tuple((column, change(expr)) for column, expr in pairs)

    match plan:
        case Filter():
            return replace(plan, terms=tuple(map(change, plan.terms)))
        case Project():
            return Project(plan.child, named(plan.values))
        case Unnest():
            return replace(plan, source=change(plan.source), terms=tuple(map(change, plan.terms)))
        case Aggregate():
            return Aggregate(plan.child, named(plan.keys), named(plan.aggregations))
        case Window():
            return Window(plan.child, named(plan.calls))
        case Sort():
            return replace(plan, keys=tuple(k._replace(expr=change(k.expr)) for k in plan.keys))
        case Join(nearest=nearest):
            return replace(
                plan,
                terms=tuple(map(change, plan.terms)),
                keys=tuple((change(a), change(b)) for a, b in plan.keys),
                nearest=nearest and Inequality(nearest.sign, *map(change, nearest[1:])),
                parameters=named(plan.parameters),
            )
    return plan


def _own_columns(plan: Plan) -> Iterable[Column]:
    match plan:
        case Scan():
            return (plan.column, plan.row_id) if plan.row_id else (plan.column,)
        case Aggregate():
            return (column for column, _ in (*plan.keys, *plan.aggregations))
        case Project(values=pairs) | Window(calls=pairs) | Read(columns=pairs):
            return (column for column, _ in pairs)
        case Unnest():
            return plan.element, plan.ordinal
        case Join(mark=Column() as mark):
            return (mark,)
        case Values() | Union() | Recursion():
            return plan.columns
    return ()


def columns_by_id(plan: Plan) -> dict[int, Column]:
    """The columns that the plan's rows have."""
    found: dict[int, Column] = {}
    pending = [plan]
    while pending:
        plan = pending.pop()
        for column in _own_columns(plan):
            found[column.id] = column
        if isinstance(plan, Join):
            pending += (plan.left,) if plan.kind in MARKING else (plan.left, plan.right)
        elif isinstance(plan, With):
            pending.append(plan.body)
        elif isinstance(plan, Step) and not isinstance(plan, Aggregate):
            pending.append(plan.child)
    return found


def columns_of(plan: Plan) -> set[int]:
    return set(columns_by_id(plan))


def free_columns(plan: Plan) -> set[int]:
    """The columns that the plan reads from a query around it."""
    read: set[int] = set()
    made: set[int] = set()
    for node in nodes_in(plan):
        read |= columns_in(*expressions_of(node))
        made.update(column.id for column in _own_columns(node))
        if isinstance(node, Join):
            made.update(column.id for column, _ in node.parameters)
    return read - made


def substitute_in_plan(plan: Plan, values: dict[int, Expr]) -> Plan:
    plan = map_inputs(plan, lambda child: substitute_in_plan(child, values))
    return map_expressions(plan, lambda expr: substitute(expr, values))


def with_computed_outputs(query: Query) -> Query:
    """The query, for another to read. A path on its rows stays a path, to be read late.

    Anything else is computed here: once, and below any outer join that may have to make it null.
    """
    own = columns_of(query.plan)
    computed: dict[Column, Expr] = {}
    outputs = []
    paths: set[Expr] = set()
    for name, expr, star in query.outputs:
        # Two outputs of one path must differ, or a grouping set that has one would have both.
        if not (is_path(expr) and columns_in(expr) <= own) or expr in paths:
            column = new_column(expr.shape, name + "." * star)
            computed[column], expr = expr, column
        elif isinstance(expr, Column) and not star and not expr.text.endswith("."):
            expr = replace(expr, text=name)
        paths.add(expr)
        outputs.append(Output(name, expr, star))
    return Query(projected(query.plan, computed.items()), tuple(outputs))
