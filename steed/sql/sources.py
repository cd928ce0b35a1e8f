"""Binds FROM: tables, files, subqueries, `unnest` and joins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

from sqlglot import exp

from steed.model.kinds import join_words
from steed.model.paths import closest
from steed.plan.calls import TRUE
from steed.plan.expressions import Column, Expr, Field, conjuncts
from steed.plan.nodes import Join, OneRow, Output, Plan, Project, Query, Scan, Unnest
from steed.sql.context import Context
from steed.sql.dialect import to_sql
from steed.sql.expressions import ExpressionBinder
from steed.sql.scope import Relation, Scope, match, name_of
from steed.storage.store import TableVersion

_NO_TABLES = "there are none: name a database before the SQL, or put a file in single quotes"
_JOIN_PARTS = frozenset(("this", "on", "side", "kind"))
_TABLE_PARTS = frozenset(("this", "alias"))
_UNNEST_PARTS = frozenset(("expressions", "alias", "offset"))


class FromBinder:
    def __init__(self, context: Context, bind_subquery: Callable[[exp.Expr], Query]) -> None:
        self._context = context
        self._statement = context.statement
        self._bind_subquery = bind_subquery
        self._relations: list[Relation] = []

    def bind(self, select: exp.Select) -> tuple[Plan, list[Relation]]:
        first = select.args.get("from_")
        plan: Plan = OneRow()
        if first and isinstance(first.this, exp.Unnest):
            plan = self._unnest(plan, first.this)
        elif first:
            plan = self._item(first.this)
        for join in select.args.get("joins") or ():
            plan = self._join(plan, join)
        return plan, self._relations

    def _join(self, left: Plan, node: exp.Join) -> Plan:
        statement = self._statement
        if node.args.get("using"):
            raise statement.unsupported(node, "USING")
        statement.allow_only(node, _JOIN_PARTS)
        if node.side not in ("", "LEFT") or node.kind not in ("", "INNER", "CROSS", "OUTER"):
            raise statement.unsupported(
                node, f"{node.side} {node.kind} JOIN".strip().replace("  ", " ")
            )
        outer = node.side == "LEFT"
        item = node.this.this if isinstance(node.this, exp.Lateral) else node.this
        if not node.args.get("on") and node.kind != "CROSS":
            hint = "to pair every row with every other, write CROSS JOIN or a comma"
            raise statement.error(node, "the join needs ON and a condition", hint)
        if isinstance(item, exp.Unnest):
            unnest = self._unnest(left, item, node.this.args.get("alias"))
            return replace(unnest, outer=outer, terms=self._terms(node))
        right = self._item(node.this)
        return Join(left, right, outer, self._terms(node))

    def _terms(self, join: exp.Join) -> tuple[Expr, ...]:
        on = join.args.get("on")
        if on is None:
            return ()
        test = ExpressionBinder(self._context, Scope(self._relations)).condition(on)
        terms = conjuncts(self._context.without_aggregates(test, on, "ON"))
        return tuple(term for term in terms if term != TRUE)

    def _add(self, node: exp.Expr, relation: Relation) -> None:
        if relation.alias and any(relation.alias == other.alias for other in self._relations):
            message = f'"{relation.alias}" stands twice in FROM'
            raise self._statement.error(node, message, "give each use its own alias with AS")
        self._relations.append(relation)

    def _item(self, node: exp.Expr) -> Plan:
        if not isinstance(node, exp.Table | exp.Subquery):
            raise self._statement.unsupported(node)
        if node.args.get("db"):
            raise self._statement.unsupported(node, f"the table name {to_sql(node)}")
        self._statement.allow_only(node, _TABLE_PARTS)
        if isinstance(node, exp.Subquery):
            return self._subquery(node)
        if node.alias_column_names:
            raise self._statement.unsupported(node, "naming the columns of a table")
        table, name = self._table(node)
        alias = node.alias or name
        column = self._context.new_column(table.shape, f"{alias}.")
        self._add(node, Relation(alias, [Output(alias, column, star=True)], is_table=True))
        return Scan(table, column)

    def _table(self, node: exp.Table) -> tuple[TableVersion, str]:
        statement, tables, written = self._statement, self._context.tables, node.this
        if not isinstance(written, exp.Identifier):
            raise statement.unsupported(node)
        name = name_of(written)
        table = tables.table(name.text)
        if table is None and statement.is_string(written):
            return tables.file(name.text), PurePath(name.text).name.partition(".")[0]
        if table is None and (spelled := match(statement, name, tables.names())):
            table = tables.table(spelled)
        if table is None:
            names = tables.names()
            hint = f"the tables are {join_words(names[:20])}" if names else _NO_TABLES
            if suggestion := closest(name.text, names):
                hint = f'did you mean "{suggestion}"?'
            raise statement.error(written, f'there is no table "{name.text}"', hint)
        return table, name.text

    def _subquery(self, node: exp.Subquery) -> Plan:
        plan, given, _ = self._bind_subquery(node.this)
        outputs, names = list(given), node.alias_column_names
        if len(names) > len(outputs) or any(output.star for output in outputs[: len(names)]):
            raise self._statement.error(node, "the alias names columns that the subquery lacks")
        computed = []
        for i, (name, expr, star) in enumerate(outputs):
            name = names[i] if i < len(names) else name
            # A path stays a path, to be read as late as it can be. Anything else is computed
            # here: once, and below any outer join that must be able to make it null.
            if not isinstance(expr.base if isinstance(expr, Field) else expr, Column):
                computed.append((self._context.new_column(expr.shape, name), expr))
                expr = computed[-1][0]
            outputs[i] = Output(name, expr, star)
        self._add(node, Relation(node.alias, outputs))
        return Project(plan, tuple(computed)) if computed else plan

    def _unnest(self, plan: Plan, node: exp.Unnest, alias: exp.Expr | None = None) -> Unnest:
        self._statement.allow_only(node, _UNNEST_PARTS)
        if len(node.expressions) != 1:
            raise self._statement.error(node, "unnest takes one array")
        source = ExpressionBinder(self._context, Scope(self._relations)).bind(node.expressions[0])
        source = self._context.without_aggregates(source, node, "FROM")
        alias = alias or node.args.get("alias")
        name = alias.name if alias else "unnest"
        columns = [column.name for column in alias.args.get("columns") or ()] if alias else []
        ordinal = node.args.get("offset")
        if isinstance(ordinal, exp.Expr):
            columns.append(ordinal.name)
        if len(columns) > 1 + bool(ordinal):
            raise self._statement.error(node, "the alias names more columns than unnest gives")
        unnest = self._context.unnest(plan, source, columns[0] if columns else name)
        outputs = [Output(unnest.element.text, unnest.element)]
        if ordinal and columns:
            outputs.append(Output(columns[1] if columns[1:] else "ordinality", unnest.ordinal))
        self._add(node, Relation(name, outputs, is_value=not columns))
        if ordinal and not columns:
            self._add(node, Relation("", [Output("ordinality", unnest.ordinal)]))
        return unnest
