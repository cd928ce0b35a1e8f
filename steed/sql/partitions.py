"""Binds the expression that a table is partitioned by."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.paths import quote
from steed.model.shapes import ANYTHING, object_of
from steed.plan.expressions import Column, Expr
from steed.plan.nodes import Output
from steed.plan.terms import is_volatile
from steed.sql.context import Context, Tables
from steed.sql.dialect import Statement, parse, parts_of
from steed.sql.expressions import ExpressionBinder
from steed.sql.literals import ParameterValues
from steed.sql.scope import Relation, Scope

_OPTION = "--partition-by"
_ANY_DOCUMENT = object_of({}, ANYTHING)


def bind_partition(text: str, documents: Column) -> Expr:
    """The expression, on a column of documents of any shape.

    Its value depends on the document alone. So keys match only in their own case, a path that
    the shape lacks is missing, and a value of the wrong kind fails just its own row.
    """
    with suppress(QueryError):
        return check_partition(text, documents)
    return check_partition(text, replace(documents, shape=_ANY_DOCUMENT))


def check_partition(text: str, documents: Column | None = None) -> Expr:
    """The same, but it raises what a query on these documents would; by default, on any."""
    statement, node = _parsed(text)
    context = Context(statement, cast(Tables, _NoNames()), ParameterValues(None), _no_query)
    documents = documents or Column(_ANY_DOCUMENT, 0, "input.")
    relation = _Input("", [Output("", documents, star=True)])
    expr = ExpressionBinder(context, Scope([relation])).bind(node)
    context.without_aggregates(expr, node, _OPTION)
    if context.now is not None or is_volatile(expr):
        raise statement.error(node, f"{_OPTION} must give a document the same value every time")
    for name in statement.inexact_names:
        message = f"in {_OPTION}, a key must be written in its own case"
        raise statement.error(node, message, f"write {quote(name)}")
    return expr


def is_same_partition(a: str, b: str) -> bool:
    """Whether they differ at most in spacing, and in the case of keywords and functions."""
    return a == b or _parsed(a)[1].sql() == _parsed(b)[1].sql()


def _parsed(text: str) -> tuple[Statement, exp.Expr]:
    statement = parse(f"SELECT {text}")
    select = statement.tree
    nodes = select.expressions if parts_of(select) == {"expressions"} else []
    if len(nodes) != 1 or isinstance(nodes[0], exp.Alias | exp.Star):
        hint = "for two values, join them in one: concat(a, '/', b)"
        raise QueryError(f"{_OPTION} takes one expression, and {text!r} is not one", hint)
    if query := nodes[0].find(exp.Query):
        raise statement.error(query, f"a subquery cannot stand in {_OPTION}")
    return statement, nodes[0]


def _no_query(context: Context, node: exp.Expr, around: object) -> Any:
    raise context.statement.error(node, f"a subquery cannot stand in {_OPTION}")


class _Input(Relation):
    def describe(self) -> str:
        return "the input"


class _NoNames:
    """A user's function would be gone by the next append."""

    def function(self, name: str) -> None:
        return None
