"""Binds subqueries that stand in expressions. Each becomes a join that answers it for every row."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from steed.model.kinds import DOMAINS, domains_of, plural
from steed.model.shapes import BOOLEAN, INTEGER
from steed.plan.aggregates import aggregation
from steed.plan.calls import NULL, call, connect, is_null, literal
from steed.plan.expressions import (
    Aggregation,
    Column,
    Expr,
    Literal,
    Subquery,
    WindowCall,
    columns_in,
    contains,
    map_children,
    new_column,
    show,
    substitute,
    verbatim,
)
from steed.plan.nodes import Aggregate, Join, Limit, Output, Plan, Query, filtered, nodes_in
from steed.sql import element_queries, limits
from steed.sql.comparisons import compare
from steed.sql.context import Binder, Form
from steed.sql.dialect import parts_of, to_sql
from steed.sql.stars import as_columns
from steed_ext import kinds as k

_ANY_OF_OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class _Question(NamedTuple):
    plan: Plan
    parameters: tuple[Column, ...]
    value: Expr | None  # Of the one row; None to ask whether there is any.


class _Bound:
    """A subquery, and what it reads from outside."""

    def __init__(self, binder: Binder, node: exp.Expr) -> None:
        self._binder = binder
        self._node = node
        around, self.correlation = binder.scope.for_subquery()
        self.query: Query = binder.context.bind_query(binder.context, node, around)

    def values(self, count: int = 1) -> list[Expr]:
        outputs: Sequence[Output] = self.query.outputs
        if len(outputs) != count or count > 1:
            outputs = as_columns(self._binder.statement, self._node, outputs)
        if len(outputs) != count:
            message = f"the subquery must select {plural(count, 'value')}, not {len(outputs)}"
            raise self._binder.statement.error(self._node, message)
        if outputs[0].star and len(outputs[0].expr.shape.inside.fields) == 1:
            outputs = as_columns(self._binder.statement, self._node, outputs)
        return [output.expr for output in outputs]

    def ask(self, role: str, plan: Plan, value: Expr | None = None) -> Subquery:
        parameters = self.correlation.parameters
        if any(column < 0 for column in columns_in(*parameters)):
            what = "a subquery over a table that reads a lambda's variable"
            raise self._binder.statement.unsupported(self._node, what)
        question = _Question(plan, tuple(parameters.values()), value)
        shape = BOOLEAN if value is None else value.shape
        return Subquery(shape, self._text, role, tuple(parameters), question)

    @cached_property
    def _text(self) -> str:
        """Subqueries with one text get one answer, so it must keep all that tells them apart."""
        node = self._node.copy()
        while isinstance(node, exp.Subquery | exp.Paren) and len(parts_of(node)) == 1:
            node = node.this
        for join in node.find_all(exp.Join):
            if join.meta.get("comma"):
                join.set("kind", None)
        return f"({node.sql(copy=False)})"


def _exists(binder: Binder, node: exp.Exists) -> Expr:
    if element_queries.is_simple(node.this):
        return element_queries.bind_exists(binder, node)
    bound = _Bound(binder, node.this)
    asked = bound.ask("exists", bound.query.plan)
    return Subquery(BOOLEAN, f"EXISTS{asked.text}", asked.role, asked.args, asked.question)


def _scalar(binder: Binder, node: exp.Expr) -> Expr:
    if element_queries.is_simple(node):
        return element_queries.bind_scalar(binder, node)
    bound = _Bound(binder, node)
    plan = bound.query.plan
    # Two rows are enough to know that there are too many.
    plan = plan if bound.correlation.parameters else Limit(plan, 2)
    return bound.ask("scalar", plan, *bound.values())


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    """`ARRAY(subquery)` and `GROUPING(keys)`."""
    name, args = node.name.lower(), node.expressions
    if name in ("grouping", "grouping_id") and args:
        return Aggregation(
            INTEGER, "grouping", tuple(map(binder.bind, args)), False, "GROUPING({all})"
        )
    if name != "array" or len(args) != 1 or not isinstance(args[0], exp.Query):
        return None
    if element_queries.is_simple(args[0]):
        return element_queries.bind_list(binder, args[0])
    bound = _Bound(binder, args[0])
    plan, values = _reduced(bound.query.plan, aggregation("list", *bound.values()))
    return bound.ask("array", plan, call("coalesce", values, literal([])))


def _reduced(plan: Plan, how: Aggregation) -> tuple[Plan, Column]:
    column = new_column(how.shape, show(how))
    return Aggregate(plan, (), ((column, how),)), column


def bind_quantified(
    binder: Binder, node: exp.Expr, sign: str, query: exp.Expr, is_any: bool
) -> Expr | None:
    """`node.this sign ANY (query)`, or ALL. None if the query stays within one document.

    It is true if a row compares so; else NULL if a NULL leaves any comparison open.
    """
    written = node.this.expressions if isinstance(node.this, exp.Tuple) else [node.this]
    if len(written) == 1 and element_queries.is_simple(query):
        return None
    sign = sign if is_any else _ANY_OF_OPPOSITE[sign]
    if len(written) > 1 and sign != "=":
        raise binder.statement.unsupported(node, "a row beside a subquery, other than with IN,")
    bound = _Bound(binder, query)
    given, values = list(map(binder.bind, written)), bound.values(len(written))
    ours = [x if isinstance(x, Literal) else bound.correlation.capture(x) for x in given]
    is_term = is_any and _is_term_of_where(node)
    rows = candidates = bound.query.plan if is_term else binder.context.reusable(bound.query.plan)

    def tests(theirs: list[Expr]) -> tuple[Expr, ...]:
        pairs = zip(ours, theirs, strict=True)
        return tuple(compare(binder.statement, node, sign, *pair) for pair in pairs)

    matching = tests(values)
    domain = domains_of(values[0].shape.kinds)
    if sign not in ("=", "<>") and domain in DOMAINS and not domain & (k.ARRAYS | k.OBJECTS):
        # Only the least or the greatest value need be compared.
        candidates, extreme = _reduced(rows, aggregation("min" if ">" in sign else "max", *values))
        matching = tests([extreme])
    role = f"{sign} {given}"
    found = bound.ask(role, filtered(candidates, matching))
    template = verbatim(f"({to_sql(node)})")
    if is_term:
        return call("condition", found, template=template)
    # Rows that depend on the outer row are asked for three times, at each level of nesting.
    what = "steps in a correlated subquery whose NULLs count, as under NOT IN"
    hint = "write EXISTS or NOT EXISTS"
    limits.check(sum(1 for _ in nodes_in(rows)), limits.MAX_COPIED_STEPS, what, hint)
    if len(values) == 1:
        theirs_null = bound.ask("null", filtered(rows, (_any_null(values),)))
        ours_null = connect("and", [_any_null(given), bound.ask("exists", rows)])
    else:
        undecided = is_null(connect("and", matching))
        theirs_null = bound.ask(f"null {role}", filtered(rows, (_any_null(values), undecided)))
        ours_null = bound.ask(f"open {role}", filtered(rows, (_any_null(ours), undecided)))
    test = connect("or", [found, connect("and", [connect("or", [theirs_null, ours_null]), NULL])])
    test = test if is_any else call("not", test)
    return call("condition", test, template=template)


def _is_term_of_where(node: exp.Expr) -> bool:
    """Whether only AND and OR lie between, so that NULL is as good as false."""
    above = node.parent
    while isinstance(above, exp.And | exp.Or | exp.Paren):
        above = above.parent
    return isinstance(above, exp.Where)


def _any_null(values: Sequence[Expr]) -> Expr:
    return connect("or", list(map(is_null, values)))


class Attachment:
    """Joins subqueries to a plan, and gives the expressions that stand for them afterwards."""

    def __init__(self, binder: Binder, plan: Plan) -> None:
        self.plan = plan
        self._statement = binder.statement
        self._answers: dict[Expr, Expr] = {}

    def __call__(self, expr: Expr) -> Expr:
        """One that reads a window's result is left for when that has been computed."""
        if not contains(expr, Subquery):
            return expr
        expr = map_children(expr, self)
        if not isinstance(expr, Subquery) or contains(expr, WindowCall):
            return expr
        if expr not in self._answers:
            self._answers[expr] = self._attach(expr)
        return self._answers[expr]

    def _attach(self, subquery: Subquery) -> Expr:
        plan, columns, value = subquery.question
        parameters = tuple(zip(columns, subquery.args, strict=True))
        mark = new_column(BOOLEAN, subquery.text)
        self.plan = Join(
            self.plan, plan, "mark" if value is None else "single", mark=mark, parameters=parameters
        )
        if value is None:
            return mark
        value = substitute(value, {column.id: expr for column, expr in parameters})
        return call("case", mark, value, NULL, template="{0}")


FORMS: dict[type[exp.Expr], Form] = {
    exp.Exists: Form(_exists),
    # What a query's own clauses hold is checked as it is bound.
    **{
        kind: Form(_scalar, frozenset(kind.arg_types))
        for kind in (exp.Subquery, exp.Select, exp.Union, exp.Except, exp.Intersect)
    },
}
