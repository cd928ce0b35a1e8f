"""Makes the SELECT inside a DELETE or an UPDATE say where its documents are stored."""

from dataclasses import replace

from steed.model.errors import QueryError
from steed.model.shapes import INTEGER
from steed.plan.expressions import Column, SortKey, new_column
from steed.plan.nodes import (
    Aggregate,
    Join,
    Output,
    Plan,
    Query,
    Scan,
    Sort,
    Step,
    Window,
    With,
    nodes_in,
    scans_in,
    with_computed_outputs,
)
from steed.storage.store import TableVersion


def with_row_ids(query: Query) -> Query:
    """The query with a first output more: the IDs of its first table's rows, in order."""
    row_id = new_column(INTEGER, "row ID")
    plan, outputs, *_ = with_computed_outputs(query._replace(plan=_numbered(query.plan, row_id)))
    if any(isinstance(node, Join) for node in nodes_in(plan)):
        plan = Sort(plan, (SortKey(row_id, False, False),))
    # The rows are read once, so none need be held for a second reading to agree.
    return query._replace(plan=plan, outputs=(Output("row ID", row_id), *outputs), volatile=False)


def edited_table(query: Query) -> TableVersion:
    """The version that the IDs refer to."""
    return next(scan.table for scan in scans_in(query.plan) if scan.row_id)


def _numbered(plan: Plan, row_id: Column) -> Plan:
    match plan:
        case Aggregate() | Window():
            what = "an aggregate" if isinstance(plan, Aggregate) else "a window function"
            raise QueryError(f"{what} cannot stand in SET", "compute it in a subquery")
        case Step():
            return replace(plan, child=_numbered(plan.child, row_id))
        case With():
            return replace(plan, body=_numbered(plan.body, row_id))
        case Join():
            return replace(plan, left=_numbered(plan.left, row_id))
    assert isinstance(plan, Scan)
    return replace(plan, row_id=row_id)
