"""Binds subqueries that stand in expressions."""

from sqlglot import exp

from steed.plan.expressions import Expr
from steed.sql import element_queries
from steed.sql.context import Binder, Form


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    return None


def bind_quantified(
    binder: Binder, node: exp.Expr, sign: str, query: exp.Expr, is_any: bool
) -> Expr | None:
    """`node.this sign ANY (query)`, or ALL. None if the query stays within one document."""
    return None


FORMS: dict[type[exp.Expr], Form] = {
    exp.Exists: Form(element_queries.bind_exists),
    exp.Subquery: Form(element_queries.bind_scalar),
    exp.Select: Form(element_queries.bind_scalar, frozenset(exp.Select.arg_types)),
}
