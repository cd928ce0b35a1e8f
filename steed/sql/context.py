"""What the parts of the binder share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from sqlglot import exp

from steed.model.shapes import INTEGER
from steed.plan.calls import call
from steed.plan.expressions import Aggregation, Expr, WindowCall, contains, new_column
from steed.plan.nodes import (
    Plan,
    Query,
    Read,
    Unnest,
    columns_by_id,
    free_columns,
    new_key,
    nodes_in,
    read_all,
)
from steed.sql.dialect import Statement
from steed.sql.limits import Sizes
from steed.sql.literals import ParameterValues
from steed.sql.scope import Scope, Surroundings
from steed.storage.store import TableVersion

_FOR_AGGREGATES = {
    "WHERE": "filter groups with HAVING",
    "unnest": "aggregate in a subquery, and unnest its result",
}


class Tables(Protocol):
    """What names outside a statement stand for."""

    def table(self, name: str) -> TableVersion | None: ...
    def view(self, name: str) -> str | None: ...  # Its query's text.
    def names(self) -> list[str]: ...  # Of tables and views.
    def file(self, pattern: str) -> TableVersion: ...
    def function(self, name: str) -> Any | None: ...  # One that the user has defined.


class Context:
    """What all the parts of one statement share."""

    def __init__(
        self,
        statement: Statement,
        tables: Tables,
        parameters: ParameterValues,
        bind_query: Callable[[Context, exp.Expr, Surroundings], Query],
    ) -> None:
        self.statement = statement
        self.tables = tables
        self.parameters = parameters
        self.now: Expr | None = None  # Set on first use; the plan is then not used again.
        self.bind_query = bind_query
        self.shared: list[tuple[int, Plan]] = []  # Each runs once, and may read those before it.
        self.recursions: set[int] = set()  # Whose recursive part is being bound.
        self.views: list[str] = []  # That are being bound.
        self.alias_uses = 0
        self.queries = 0  # Bound so far. A view is bound again at each use, and so are some CTEs.
        self.sizes = Sizes()

    def share(self, plan: Plan) -> int | None:
        """Have `plan` run once for many readers. None if its rows depend on where it stands."""
        reads = {node.key for node in nodes_in(plan) if isinstance(node, Read)}
        if free_columns(plan) or reads & self.recursions:
            return None
        self.shared.append((new_key(), plan))
        return self.shared[-1][0]

    def reusable(self, plan: Plan) -> Plan:
        """A plan with the same rows and columns, for several uses that never meet in a join."""
        key = self.share(plan)
        return plan if key is None else read_all(key, columns_by_id(plan).values())

    def without_aggregates(self, expr: Expr, node: exp.Expr, clause: str) -> Expr:
        if contains(expr, WindowCall):
            hint = "filter on its result with QUALIFY" if clause == "WHERE" else ""
            raise self.statement.error(node, f"a window function cannot stand in {clause}", hint)
        if contains(expr, Aggregation):
            hint = _FOR_AGGREGATES.get(clause, "")
            raise self.statement.error(node, f"an aggregate cannot stand in {clause}", hint)
        return expr

    def unnest(self, plan: Plan, source: Expr, name: str) -> Unnest:
        element = new_column(call("listed", source).shape.element, name)
        return Unnest(plan, source, element, new_column(INTEGER, "ordinality"))


class Binder(Protocol):
    """Binds expressions in one scope."""

    context: Context
    statement: Statement
    scope: Scope
    unnest: Callable[[exp.Expr, Expr], Expr] | None

    def bind(self, node: exp.Expr) -> Expr: ...
    def within(self, scope: Scope) -> Binder: ...
    def condition(self, node: exp.Expr) -> Expr: ...
    def integer(self, node: exp.Expr, what: str) -> int: ...


class Form(NamedTuple):
    """How one kind of syntax is bound, and the parts of its node that are read in doing so."""

    bind: Callable[[Binder, Any], Expr]
    parts: frozenset[str] = frozenset(("this", "expression"))


# Binds a call by name in its own way. None means that the call is not for it.
CallHook = Callable[[Binder, exp.Anonymous], Expr | None]
