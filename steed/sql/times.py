"""Binds the syntax of times: intervals, EXTRACT, zones, and arithmetic on them."""

from sqlglot import exp

from steed.plan.expressions import Expr
from steed.sql.context import Binder, Form


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    return None


def arithmetic(binder: Binder, node: exp.Expr, sign: str, a: Expr, b: Expr) -> Expr | None:
    """`a sign b` if it is about times or intervals."""
    return None


def cast(binder: Binder, node: exp.Cast) -> Expr | None:
    """A cast to a type of time that needs more than a change of kind."""
    return None


FORMS: dict[type[exp.Expr], Form] = {}
