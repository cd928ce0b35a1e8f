"""Rules that let a query read less."""

from dataclasses import replace

from steed.plan.calls import FALSE, call, fold, literal
from steed.plan.expressions import Call, Column, Expr, Field
from steed.plan.functions import COMPARISONS
from steed.plan.nodes import Filter, Limit, Output, Plan, Query, Scan, Sort, scans_in
from steed.plan.optimizer.estimates import Estimates
from steed.plan.terms import constant_test
from steed.storage.parts import Bound, are_limits

_FEW_DOCUMENTS = 0.5


def sort_only_the_top(plan: Plan) -> Plan:
    match plan:
        case Limit(child=Sort(limit=None) as sort, count=int(count)):
            top = replace(sort, limit=count + plan.offset)
            return replace(plan, child=top) if plan.offset else top
    return plan


def bound_scan(plan: Plan) -> Plan:
    """Tell a scan which comparisons of paths with constants its rows must pass."""
    match plan:
        case Filter(child=Scan() as scan):
            bounds = tuple(filter(None, map(_bound_of, plan.terms)))
            return Filter(replace(scan, bounds=bounds), plan.terms)
    return plan


def _bound_of(term: Expr) -> Bound | None:
    test = constant_test(term)
    if not (test and isinstance(term, Call)):
        return None
    path, outcomes, values, _ = test
    if not (isinstance(path, Field) and isinstance(path.base, Column)):
        return None
    if len(values) > 64 or not are_limits(values):
        return None
    # A Protobuf default is in no part's statistics, so only a term that it fails can prune.
    default = path.shape.implicit_default
    if (
        default is not None
        and fold(replace(term, args=(literal(default), *term.args[1:]))) != FALSE
    ):
        return None
    refused = term.options if term.name in COMPARISONS else ()
    return Bound(path.names, outcomes, values, *refused)


def fetch_from_rows(query: Query) -> Query:
    """Take whole documents from the row layout of a table that has both, if few are wanted.

    Assembly from columns must first decode every column of a part, which only many documents repay.
    """
    scans = {s.column: s.table for s in scans_in(query.plan) if s.table.layout == "both"}
    if not scans:
        return query
    rows = Estimates(query.plan, None).rows(query.plan)

    def fetch(output: Output) -> Output:
        table = scans.get(output.expr) if isinstance(output.expr, Column) else None
        if table is None or rows > max(table.documents, 1) * _FEW_DOCUMENTS:
            return output
        return output._replace(expr=call("from rows", output.expr))

    return query._replace(outputs=tuple(map(fetch, query.outputs)))
