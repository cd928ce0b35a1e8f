"""Rules that compute just once what a query says more than once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from steed.plan.calls import connect
from steed.plan.expressions import (
    Call,
    Column,
    Expr,
    Field,
    Lambda,
    children,
    columns_in,
    map_children,
    new_column,
    show,
)
from steed.plan.nodes import (
    Aggregate,
    Filter,
    Plan,
    Project,
    Query,
    Window,
    expressions_of,
    map_expressions,
    map_inputs,
)
from steed.plan.terms import is_volatile


class Shared:
    """The calls that occur more than once among some expressions, each with a column for it.

    Every branch of a CASE is computed and an error is only a value, so any call can be moved out.
    """

    def __init__(self, exprs: Sequence[Expr]) -> None:
        uses: Counter[Expr] = Counter()
        pending = list(exprs)
        while pending:
            expr = pending.pop()
            if isinstance(expr, Call):
                uses[expr] += 1
            if not isinstance(expr, Lambda) and not (isinstance(expr, Call) and uses[expr] > 1):
                pending += children(expr)
        self.calls = {c for c, n in uses.items() if n > 1 and columns_in(c) and not is_volatile(c)}
        self._columns: dict[Expr, Column] = {}
        self.values: list[tuple[Column, Expr]] = []  # Each may read those before it.

    def restate(self, expr: Expr) -> Expr:
        if not self.calls or isinstance(expr, Lambda):
            return expr
        if not (isinstance(expr, Call) and expr in self.calls):
            return map_children(expr, self.restate)
        if expr not in self._columns:
            value = map_children(expr, self.restate)
            self._columns[expr] = new_column(expr.shape, show(expr))
            self.values.append((self._columns[expr], value))
        return self._columns[expr]

    def above(self, plan: Plan) -> Plan:
        for value in self.values:
            plan = Project(plan, (value,))
        return plan


def share_subexpressions(plan: Plan) -> Plan:
    plan = map_inputs(plan, share_subexpressions)
    if isinstance(plan, Filter) and len(plan.terms) > 1:
        return merge_kindred_terms(plan)
    if not isinstance(plan, Project | Aggregate | Window):
        return plan
    exprs = expressions_of(plan)
    if not isinstance(plan, Project):  # These read an operand once, for all of their calls.
        parts = (children(e) if not isinstance(e, Call | Field) else (e,) for e in exprs)
        exprs = list({part: None for found in parts for part in found})
    shared = Shared(exprs)
    if not shared.calls:
        return plan
    restated = map_expressions(plan, shared.restate)
    return map_inputs(restated, shared.above)


def share_in_outputs(query: Query) -> Query:
    shared = Shared([output.expr for output in query.outputs])
    if not shared.calls:
        return query
    outputs = tuple(o._replace(expr=shared.restate(o.expr)) for o in query.outputs)
    return query._replace(plan=shared.above(query.plan), outputs=outputs)


def merge_kindred_terms(plan: Filter) -> Filter:
    """Join the terms that have a call in common, since a term computes each of its calls once."""
    shared = Shared(plan.terms).calls
    groups: dict[object, list[Expr]] = {}
    for i, term in enumerate(plan.terms):
        common = (arg for arg in children(term) if arg in shared) if shared else iter(())
        groups.setdefault(next(common, i), []).append(term)
    return replace(plan, terms=tuple(connect("and", terms) for terms in groups.values()))
