"""Subqueries over `unnest` within one document. Each becomes lambdas over the array."""

from collections.abc import Set
from dataclasses import replace

from sqlglot import exp

from steed.plan.aggregates import AGGREGATES
from steed.plan.calls import TRUE, as_filter, call, condition
from steed.plan.expressions import (
    Aggregation,
    Call,
    Expr,
    Lambda,
    columns_in,
    show,
    verbatim,
)
from steed.plan.functions.reductions import Reducer
from steed.sql.aggregates import (
    AGGREGATE_NAMES,
    has_aggregate,
    map_aggregations,
    restrict,
)
from steed.sql.context import Binder
from steed.sql.dialect import parts_of, to_sql
from steed.sql.paths import parameter
from steed_ext import kinds as k

_CLAUSES = frozenset(("expressions", "from_", "where"))


def is_simple(node: exp.Expr) -> bool:
    """Whether this module can bind a subquery, by its syntax and the place where it stands.

    As a value it must select an aggregate; under EXISTS, IN, ANY, ALL or ARRAY it need not.
    """
    while isinstance(node, exp.Exists | exp.Subquery | exp.Paren) and _has_only(node, {"this"}):
        node = node.this
    if not (isinstance(node, exp.Select) and _has_only(node, _CLAUSES) and node.args.get("from_")):
        return False
    source = node.args["from_"].this
    if not (
        isinstance(source, exp.Unnest)
        and _has_only(source, {"expressions", "alias"})
        and len(source.expressions) == 1
        and len(source.alias_column_names) <= 1
    ):
        return False
    if not all(map(_stays_within, node.iter_expressions())):
        return False
    place = node.parent
    while isinstance(place, exp.Subquery | exp.Paren):
        place = place.parent
    if isinstance(place, exp.Exists):
        return all(item == exp.Star() or not item.is_star for item in node.expressions)
    if len(node.expressions) != 1 or node.expressions[0].is_star:
        return False
    among = place.args.get("query") if isinstance(place, exp.In) else None
    return (
        isinstance(place, exp.Any | exp.All)
        or (isinstance(place, exp.Anonymous) and _is_array_of_query(place))
        or (among is not None and among.unnest() is node)
        or any(
            isinstance(part, exp.Anonymous) and part.name.lower() in AGGREGATE_NAMES
            for part in node.expressions[0].walk(prune=lambda part: isinstance(part, exp.Query))
        )
    )


def _is_array_of_query(node: exp.Anonymous) -> bool:
    return node.name.lower() == "array" and len(node.expressions) == 1


def _has_only(node: exp.Expr, parts: Set[str]) -> bool:
    return parts_of(node) <= parts


def _stays_within(clause: exp.Expr) -> bool:
    """Whether a clause needs no operator of its own."""
    for part in clause.walk(prune=lambda part: isinstance(part, exp.Query)):
        if isinstance(part, exp.Window | exp.Values) or (
            isinstance(part, exp.Anonymous) and part.name.lower() == "unnest"
        ):
            return False
        if isinstance(part, exp.Query) and not is_simple(part):
            return False
    return True


class _ElementQuery:
    """`SELECT item FROM unnest(array) AS name [WHERE test]`, from a node that `is_simple`."""

    def __init__(self, outer: Binder, node: exp.Expr) -> None:
        statement = self.statement = outer.statement
        while isinstance(node, exp.Subquery | exp.Paren):
            node = node.this
        source = node.args["from_"].this
        self.node = node
        name = (source.alias_column_names or [source.alias or "unnest"])[0]
        self.source = outer.bind(source.expressions[0])
        self.arrays = call("listed", self.source, template="{0}")
        self.element = parameter(self.arrays.shape.element, outer.scope.depth, name)
        scope = outer.scope.with_variable(name, self.element)
        self.binder = outer.within(replace(scope, aggregated=self.element))
        where = node.args.get("where")
        self.test = as_filter(condition(self.binder.bind(where.this))) if where else TRUE
        if has_aggregate(self.test):
            raise statement.error(where, "an aggregate cannot stand in WHERE")

    def item(self) -> Expr:
        return self.binder.bind(self.node.expressions[0].unalias())

    def over_elements(self, body: Expr) -> Lambda:
        return Lambda(body.shape, self.element, body)

    def values_of(self, body: Expr) -> Call:
        """`body` for each element that passes the test."""
        arrays = self.arrays
        if self.test != TRUE:
            arrays = call("list_filter", arrays, self.over_elements(self.test))
        return call("list_transform", arrays, self.over_elements(body))

    def reduce(self, part: Aggregation) -> Expr:
        """The aggregate of the elements that pass the test."""
        if part.name == "count" and part.args == (TRUE,) and not part.distinct:
            return call("count passing", self.source, self.over_elements(self.test))
        function, name = AGGREGATES[part.name], verbatim(show(part).partition("(")[0])
        args = tuple(
            call(f"only {function.accepts}", arg, template=name)
            if i < function.operands and arg.shape.kinds & ~function.accepts
            else arg
            for i, arg in enumerate(part.args)
        )
        part = replace(part, args=args)
        part = part if self.test == TRUE else restrict(part, self.test)
        body = self.over_elements(
            part.args[0] if len(part.args) == 1 else call("array", *part.args)
        )
        return self.shown(call("over unnest", self.source, body, options=(Reducer.of(part),)))

    def shown(self, expr: Expr, prefix: str = "") -> Expr:
        text = verbatim(f"{prefix}({to_sql(self.node)})")
        return replace(expr, template=text) if isinstance(expr, Call) else expr


def bind_exists(binder: Binder, node: exp.Exists) -> Expr:
    query = _ElementQuery(binder, node.this)
    items = (item.unalias() for item in query.node.expressions if not item.is_star)
    if any(has_aggregate(query.binder.bind(item)) for item in items):
        return TRUE  # An aggregate gives a row even from no elements.
    passes = query.over_elements(call("is", query.test, options=(1 << k.TRUE,)))
    return query.shown(call("quantify", query.source, passes, options=(k.TRUE,)), "EXISTS")


def bind_list(binder: Binder, node: exp.Expr) -> Expr:
    """The subquery's rows as an array, for IN, ANY, ALL and ARRAY."""
    query = _ElementQuery(binder, node)
    item = query.item()
    if has_aggregate(item):
        return call("array", bind_scalar(binder, node))
    return query.shown(query.values_of(item))


def bind_scalar(binder: Binder, node: exp.Expr) -> Expr:
    query = _ElementQuery(binder, node)
    item = query.item()
    result = map_aggregations(item, query.reduce)
    if not has_aggregate(item) or query.element.id in columns_in(result):
        hint = "select an aggregate of the elements, or use list_filter and list_transform"
        raise query.statement.error(node, "the subquery could give more than one row", hint)
    return query.shown(result)
