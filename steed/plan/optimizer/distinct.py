"""The rule that makes a count of distinct values two groupings."""

from dataclasses import replace

from steed.plan.expressions import Aggregation, Column, new_column, show
from steed.plan.nodes import Aggregate, Plan, scans_in


def group_distinct_values(plan: Plan) -> Plan:
    """Group by the keys and the value, and then count those groups.

    Threads and machines share out groups by their keys, but one group's values have one owner.
    A sorted table is left alone: its runs need no hashing, and merge cheaply.
    """
    if not isinstance(plan, Aggregate):
        return plan
    calls = [call for _, call in plan.aggregations]
    values = {call.args for call in calls if call.distinct}
    # With no keys there may be no rows, and the sum of no counts is null.
    if len(values) != 1 or not all(
        call.name == "count" and not call.options and (call.distinct or plan.keys) for call in calls
    ):
        return plan
    if any(scan.table.placement.sort_by for scan in scans_in(plan)):
        return plan
    ((value,),) = values
    keys = [(_twin(column), key) for column, key in plan.keys]
    each = new_column(value.shape, show(value))
    inner: list[tuple[Column, Aggregation]] = []
    outer = []
    for column, call in plan.aggregations:
        if call.distinct:
            outer.append((column, Aggregation(call.shape, "count", (each,), False, "count({0})")))
        else:
            inner.append((count := _twin(column), call))
            outer.append((column, Aggregation(call.shape, "sum", (count,), False, "sum({0})")))
    return replace(
        plan,
        child=Aggregate(plan.child, (*keys, (each, value)), tuple(inner)),
        keys=tuple((own, twin) for (own, _), (twin, _) in zip(plan.keys, keys, strict=True)),
        aggregations=tuple(outer),
    )


def _twin(column: Column) -> Column:
    return new_column(column.shape, show(column))
