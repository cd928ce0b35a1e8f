"""Binds calls of the functions that users define."""

from sqlglot import exp

from steed.plan.expressions import Expr
from steed.sql.context import Binder


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    return None
