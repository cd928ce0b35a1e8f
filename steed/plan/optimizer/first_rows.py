"""The rule that spares the sort when only the first row of each partition is wanted."""

from dataclasses import replace

from steed.plan.expressions import Call, Column, Expr, Literal, WindowCall
from steed.plan.nodes import Filter, Plan, Window
from steed_ext import kinds as k

_ONLY_ONE = {("=", 1), ("<=", 1), ("<", 2)}


def number_only_first_rows(plan: Plan) -> Plan:
    """Under a filter for `row_number() OVER (...) = 1`, the other rows need no exact number."""
    if not (isinstance(plan, Filter) and isinstance(plan.child, Window)):
        return plan
    wanted = set(map(_held_to_one, plan.terms))

    def narrow(column: Column, call: WindowCall) -> WindowCall:
        if call.name != "row_number" or column not in wanted:
            return call
        return replace(call, options=(call.options[0]._replace(first_only=True),))

    calls = tuple((column, narrow(column, call)) for column, call in plan.child.calls)
    if calls == plan.child.calls:
        return plan
    return replace(plan, child=replace(plan.child, calls=calls))


def _held_to_one(term: Expr) -> Column | None:
    match term:
        case Call(args=(Column() as column, Literal() as bound)) if (
            bound.shape.kinds == 1 << k.INTEGER and (term.name, bound.value) in _ONLY_ONE
        ):
            return column
    return None
