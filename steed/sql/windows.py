"""Binds window functions."""

from sqlglot import exp

from steed.plan.expressions import Expr
from steed.plan.nodes import Plan
from steed.sql.context import Binder, Context, Form


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    return None


def plan_windows(context: Context, plan: Plan, exprs: list[Expr]) -> tuple[Plan, list[Expr]]:
    """Compute the window calls in `exprs` above `plan`, and give `exprs` in terms of those."""
    return plan, exprs


FORMS: dict[type[exp.Expr], Form] = {}
