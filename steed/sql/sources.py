"""Binds the items of FROM: tables, views, CTEs, files, subqueries and functions."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.kinds import join_words
from steed.model.paths import closest
from steed.model.urls import CSV_HINT, file_alias, is_url, public_name
from steed.plan.expressions import Literal, new_column, text_of
from steed.plan.nodes import (
    OneRow,
    Output,
    Plan,
    Query,
    Sample,
    Scan,
    Unnest,
    with_computed_outputs,
)
from steed.sql.context import Context
from steed.sql.ctes import column_names, named_columns
from steed.sql.dialect import parse, to_sql
from steed.sql.expressions import ExpressionBinder
from steed.sql.scope import Relation, Scope, Surroundings, match, name_of
from steed.sql.subqueries import Attachment
from steed.storage.store import TableVersion
from steed_ext import kinds as k

_NO_TABLES = "there are none: name a database before the SQL, or put a file in single quotes"
_ITEM_PARTS = frozenset(("this", "alias", "sample", "joins"))
_UNNEST_PARTS = frozenset(("expressions", "alias", "offset"))
_SAMPLE_PARTS = frozenset(("method", "percent", "size", "seed"))
_FILE_READERS = (
    "read_json",
    "read_json_auto",
    "read_ndjson",
    "read_ndjson_auto",
    "read_parquet",
    "parquet_scan",
)
_SERIES = ("range", "generate_series")

# The rows of an item, and the names that it brings.
Item = tuple[Plan, list[Relation]]


def bind_item(context: Context, node: exp.Expr, around: Surroundings) -> Item:
    statement = context.statement
    alias = node.args.get("alias")
    if isinstance(node, exp.Lateral):
        statement.allow_only(node, frozenset(("this", "alias")))
        node = node.this
        alias = alias or node.args.get("alias")
        if isinstance(node, exp.Anonymous):
            return _of_function(context, node, alias, around)
    elif isinstance(node, exp.Table) and isinstance(node.this, exp.Unnest | exp.Values):
        statement.allow_only(node, frozenset(("this", "alias", "joins")))  # First in parentheses.
        node = node.this
        alias = alias or node.args.get("alias")
    if isinstance(node, exp.Unnest):
        return bind_unnest(ExpressionBinder(context, Scope(around=around)), OneRow(), node, alias)
    if isinstance(node, exp.Values):
        return _of_query(context, context.bind_query(context, node, around), alias, "")
    if not isinstance(node, exp.Table | exp.Subquery):
        raise statement.unsupported(node)
    if node.args.get("db"):
        raise statement.unsupported(node, f"the table name {to_sql(node)}")
    statement.allow_only(node, _ITEM_PARTS)
    # VALUES is wrapped as a table where it opens joins in parentheses.
    if isinstance(node, exp.Subquery) or isinstance(node.this, exp.Values):
        plan, names = _of_query(context, context.bind_query(context, node.this, around), alias, "")
    elif isinstance(node.this, exp.Anonymous):
        plan, names = _of_function(context, node.this, alias, around)
    elif isinstance(node.this, exp.Identifier):
        plan, names = _of_name(context, node.this, alias, around)
    else:
        raise statement.unsupported(node)
    return sampled(context, plan, node.args.get("sample")), names


def _of_query(context: Context, query: Query, alias: exp.Expr | None, name: str) -> Item:
    outputs = named_columns(context.statement, query.outputs, alias)
    query = with_computed_outputs(Query(query.plan, outputs))
    return query.plan, [Relation((alias and alias.name) or name, list(query.outputs))]


def _of_table(context: Context, table: TableVersion, alias: exp.Expr | None, name: str) -> Item:
    if alias and alias.args.get("columns"):
        raise context.statement.unsupported(alias, "naming the columns of a table")
    name = alias.name if alias else name
    column = new_column(table.shape, f"{name}.")
    return Scan(table, column), [Relation(name, [Output(name, column, star=True)], is_table=True)]


def url_in_view(url: str) -> QueryError:
    """Whoever reads a view would fetch the URL unawares, with their own credentials."""
    message = f"a view cannot read a URL, such as {public_name(url)}"
    return QueryError(message, "import it, or store its rows with CREATE TABLE AS")


def _of_file(context: Context, pattern: str, alias: exp.Expr | None) -> Item:
    if context.views and is_url(pattern):
        raise url_in_view(pattern)
    return _of_table(context, context.tables.file(pattern), alias, file_alias(pattern))


def _of_name(
    context: Context, written: exp.Identifier, alias: exp.Expr | None, around: Surroundings
) -> Item:
    statement, tables, name = context.statement, context.tables, name_of(written)
    is_file = statement.is_string(written)
    if not is_file and (spelled := match(statement, name, around.ctes)):
        return _of_query(context, around.ctes[spelled].read(around), alias, name.text)
    spelled = name.text
    if tables.table(spelled) is None and tables.view(spelled) is None:
        if is_file:
            return _of_file(context, name.text, alias)
        spelled = match(statement, name, tables.names()) or spelled
    if (table := tables.table(spelled)) is not None:
        return _of_table(context, table, alias, name.text)
    if (text := tables.view(spelled)) is not None:
        return _of_query(context, _bind_view(context, spelled, text), alias, name.text)
    names = [*around.ctes, *tables.names()]
    hint = f"the tables are {join_words(names[:20])}" if names else _NO_TABLES
    if suggestion := closest(name.text, names):
        hint = f'did you mean "{suggestion}"?'
    if (cte := written.find_ancestor(exp.CTE)) and cte.alias == name.text:
        hint = "for a CTE to read itself, write WITH RECURSIVE, and a first query before UNION ALL"
    raise statement.error(written, f'there is no table "{public_name(name.text)}"', hint)


def _bind_view(context: Context, name: str, text: str) -> Query:
    if name in context.views:
        raise QueryError(f'view "{name}" reads itself')
    outer, context.statement = context.statement, parse(text)
    context.views.append(name)
    try:
        return context.bind_query(context, context.statement.tree, Surroundings())
    except QueryError as error:
        raise QueryError(f'in view "{name}": {error.message}', error.hint, error.context) from None
    finally:
        outer.inexact_names.extend(context.statement.inexact_names)
        context.statement = outer
        context.views.pop()


def _of_function(
    context: Context, node: exp.Anonymous, alias: exp.Expr | None, around: Surroundings
) -> Item:
    name, args = node.name.lower(), node.expressions
    binder = ExpressionBinder(context, Scope(around=around))
    if name in _SERIES:
        unnest = _unnest(binder, OneRow(), node, name)
        query = Query(unnest, (Output(name, unnest.element),))
        plan, (relation,) = _of_query(context, query, alias, name)
        return plan, [replace(relation, is_series=not column_names(context.statement, alias))]
    if name not in _FILE_READERS:
        hint = "put a JSON file's name in single quotes: FROM 'events.jsonl'"
        hint = CSV_HINT if name.startswith("read_csv") else hint
        hint = "write unnest(entries(x))" if name == "json_each" else hint
        raise context.statement.error(node, f"the table function {name} is not supported", hint)
    pattern = text_of(binder.bind(args[0])) if len(args) == 1 else None
    if pattern is None:
        raise context.statement.error(node, f"{name} takes just a file's name or a glob")
    return _of_file(context, pattern, alias)


def _unnest(binder: ExpressionBinder, plan: Plan, array: exp.Expr, name: str) -> Unnest:
    attach = Attachment(binder, plan)
    source = attach(binder.context.without_aggregates(binder.bind(array), array, "FROM"))
    return binder.context.unnest(attach.plan, source, name)


def bind_unnest(
    binder: ExpressionBinder, plan: Plan, node: exp.Unnest, alias: exp.Expr | None
) -> tuple[Unnest, list[Relation]]:
    statement = binder.statement
    statement.allow_only(node, _UNNEST_PARTS)
    if len(node.expressions) != 1:
        raise statement.error(node, "unnest takes one array")
    name = alias.name if alias else "unnest"
    columns = column_names(statement, alias)
    ordinal = node.args.get("offset")
    if isinstance(ordinal, exp.Expr):
        columns.append(ordinal.name)
    if len(columns) > 1 + bool(ordinal):
        raise statement.error(node, "the alias names more columns than unnest gives")
    unnest = _unnest(binder, plan, node.expressions[0], columns[0] if columns else name)
    outputs = [Output(unnest.element.text, unnest.element)]
    if ordinal and columns:
        outputs.append(Output(columns[1] if columns[1:] else "ordinality", unnest.ordinal))
    relations = [Relation(name, outputs, is_value=not columns)]
    if ordinal and not columns:
        relations.append(Relation("", [Output("ordinality", unnest.ordinal)]))
    return unnest, relations


def sampled(context: Context, plan: Plan, node: exp.Expr | None) -> Plan:
    """Every method picks the exact number of rows, evenly, which is within what each promises."""
    if node is None:
        return plan
    statement, binder = context.statement, ExpressionBinder(context, Scope())
    statement.allow_only(node, _SAMPLE_PARTS)
    method, percent, seed = (node.args.get(part) for part in ("method", "percent", "seed"))
    if method and method.name.upper() not in ("RESERVOIR", "BERNOULLI", "SYSTEM"):
        raise statement.unsupported(node, f"the sampling method {method.name}")
    size = binder.bind(percent or node.args["size"])
    number = size.value if isinstance(size, Literal) and size.shape.kinds & k.WORD_NUMBERS else -1
    if not 0 <= number <= (100 if percent else 2**63):
        raise statement.error(node, "a sample is a number of rows, or from 0 to 100 percent")
    return Sample(plan, number, bool(percent), binder.integer(seed, "a seed") if seed else None)
