"""Binds ORDER BY, LIMIT and OFFSET, which end a query of any form."""

from collections.abc import Sequence

from sqlglot import exp

from steed.plan.expressions import Expr, Literal, SortKey
from steed.plan.nodes import Limit, Output, Plan
from steed.sql.comparisons import check_orderable
from steed.sql.context import Binder
from steed.sql.dialect import Statement
from steed.sql.scope import Scope, match, name_of
from steed.sql.stars import as_columns

_ORDER_PARTS = frozenset(("this", "desc", "nulls_first"))


def _without_parentheses(node: exp.Expr) -> exp.Expr:
    return node.unnest() if isinstance(node, exp.Paren) else node


def at_position(
    statement: Statement, node: exp.Expr, outputs: Sequence[Output], clause: str
) -> Expr | None:
    node = _without_parentheses(node)
    if not node.is_int:
        return None
    position: int = node.to_py()
    if any(output.star for output in outputs[: max(position, 0)]):
        raise statement.error(node, f"{clause} cannot count through *", "name the path")
    if not 1 <= position <= len(outputs):
        raise statement.error(node, f"{clause} {position} is not in the select list")
    return outputs[position - 1].expr


def output_or_value(binder: Binder, node: exp.Expr, outputs: Sequence[Output], clause: str) -> Expr:
    """Where an output's name or position wins over a key."""
    node = _without_parentheses(node)
    if node.is_string or isinstance(node, exp.Placeholder):
        hint = "write the name in the SQL itself, bare or in double quotes"
        raise binder.statement.error(node, f"{clause} cannot take a string or a parameter", hint)
    if isinstance(node, exp.Column) and not node.table and not node.is_star:
        named = {output.name: output.expr for output in reversed(outputs) if not output.star}
        name = name_of(node.this)
        # A key in its own case wins over an output that matches only in another.
        if name.text not in named and any(name.text in r.names() for r in binder.scope.relations):
            named = {}
        if spelled := match(binder.statement, name, named):
            return named[spelled]
    return at_position(binder.statement, node, outputs, clause) or binder.bind(node)


def sort_key(statement: Statement, item: exp.Ordered, expr: Expr) -> SortKey:
    """An item of any ORDER BY, whose expression has been bound."""
    statement.allow_only(item, _ORDER_PARTS)
    return SortKey(expr, bool(item.args.get("desc")), bool(item.args.get("nulls_first")))


def sort_keys(binder: Binder, query: exp.Expr, outputs: Sequence[Output]) -> list[SortKey]:
    statement, order = binder.statement, query.args.get("order")
    if order is None:
        return []
    statement.allow_only(order, frozenset(("expressions",)))
    keys = []
    for item in order.expressions:
        if isinstance(item.this, exp.Var) and item.name.upper() == "ALL":
            exprs = [output.expr for output in as_columns(statement, item, outputs)]
        elif (selected := _as_selected(query, item.this, outputs)) is not None:
            exprs = [selected]
        else:
            exprs = [output_or_value(binder, item.this, outputs, "ORDER BY")]
        for expr in exprs:
            keys.append(sort_key(statement, item, expr))
            check_orderable(statement, item, expr)
    return keys


def _as_selected(query: exp.Expr, node: exp.Expr, outputs: Sequence[Output]) -> Expr | None:
    """The output of a set operation that one of its sides selects in just these words."""
    is_name = isinstance(node, exp.Column) and any(o.name == node.parts[0].name for o in outputs)
    if is_name or isinstance(query, exp.Select) or not node.find(exp.Column, exp.Anonymous):
        return None
    pending = [query]
    items: list[tuple[exp.Expr, Output]] = []
    while pending:
        side = pending.pop().unnest()
        if side.args.get("by_name") or (isinstance(side, exp.Select) and side.is_star):
            return None  # Columns do not match by position.
        if isinstance(side, exp.SetOperation):
            pending += (side.expression, side.this)
        elif isinstance(side, exp.Select):
            items += zip(side.expressions, outputs, strict=False)
    name = node.name if isinstance(node, exp.Column) and not node.table else None
    return next((o.expr for x, o in items if x.unalias() == node or x.output_name == name), None)


def limited(binder: Binder, query: exp.Expr, plan: Plan) -> Plan:
    count, offset = (_number(binder, query.args.get(part), part) for part in ("limit", "offset"))
    return plan if count is None and not offset else Limit(plan, count, offset or 0)


def _number(binder: Binder, node: exp.Expr | None, clause: str) -> int | None:
    statement = binder.statement
    if node is None:
        return None
    if isinstance(node, exp.Fetch):
        statement.allow_only(node, frozenset(("direction", "count", "limit_options")))
        if options := node.args.get("limit_options"):
            statement.allow_only(options, frozenset(("rows",)))
        written = node.args.get("count") or exp.Literal.number(1)
    else:
        statement.allow_only(node, frozenset(("expression",)))
        written = node.expression
    if isinstance(written, exp.Var) and written.name.upper() == "ALL":
        return None
    binder = binder.within(Scope())
    if isinstance(value := binder.bind(written), Literal) and value.value is None:
        return None
    number = binder.integer(written, clause.upper())
    if number < 0:
        raise statement.error(node, f"{clause.upper()} cannot be negative")
    return number
