"""What the parts of the binder share."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple, Protocol

from sqlglot import exp

from steed.model.shapes import INTEGER, Shape
from steed.plan.calls import call
from steed.plan.expressions import Aggregation, Column, Expr, WindowCall, contains
from steed.plan.nodes import Plan, Unnest
from steed.sql.dialect import Statement
from steed.sql.literals import ParameterValues
from steed.sql.scope import Scope
from steed.storage.store import TableVersion


class Tables(Protocol):
    """What names outside a statement stand for."""

    def table(self, name: str) -> TableVersion | None: ...
    def view(self, name: str) -> str | None: ...  # Its query's text.
    def names(self) -> list[str]: ...  # Of tables and views.
    def file(self, pattern: str) -> TableVersion: ...
    def function(self, name: str) -> Any | None: ...  # One that the user has defined.


class Context:
    """What all the parts of one statement share."""

    def __init__(self, statement: Statement, tables: Tables, parameters: ParameterValues) -> None:
        self.statement = statement
        self.tables = tables
        self.parameters = parameters
        self.now: Expr | None = None  # Set on first use; the plan is then not used again.
        self._ids = count()

    def new_column(self, shape: Shape, text: str) -> Column:
        return Column(shape, next(self._ids), text)

    def without_aggregates(self, expr: Expr, node: exp.Expr, clause: str) -> Expr:
        if contains(expr, WindowCall):
            hint = "filter on its result with QUALIFY" if clause == "WHERE" else ""
            raise self.statement.error(node, f"a window function cannot stand in {clause}", hint)
        if contains(expr, Aggregation):
            hint = "filter groups with HAVING" if clause == "WHERE" else ""
            raise self.statement.error(node, f"an aggregate cannot stand in {clause}", hint)
        return expr

    def unnest(self, plan: Plan, source: Expr, name: str) -> Unnest:
        element = self.new_column(call("listed", source).shape.element, name)
        return Unnest(plan, source, element, self.new_column(INTEGER, "ordinality"))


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
