"""The table or view that a statement changes."""

from sqlglot import exp

from steed.sql.dialect import Statement, parts_of, to_sql
from steed.sql.scope import Name, name_of


def table_name(statement: Statement, node: exp.Expr, *allowed: str) -> Name:
    """`allowed` is what the node may have beside its name."""
    if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
        raise statement.error(node, "expected the name of a table or a view")
    if parts_of(node) - {"this", *allowed}:
        raise statement.error(node, f"the table name {to_sql(node)} is not supported")
    if statement.is_string(node.this):
        hint = "COPY ... TO writes a file; an odd name for a table takes double quotes"
        raise statement.error(node, f"{node.name!r} is a file, not a table", hint)
    return name_of(node.this)
