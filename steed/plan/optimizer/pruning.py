"""Rules that drop what nothing reads."""

from collections import Counter
from dataclasses import replace

from steed.plan.expressions import columns_in
from steed.plan.nodes import (
    Aggregate,
    Join,
    Plan,
    Project,
    Read,
    Recursion,
    Scan,
    Step,
    Window,
    With,
    expressions_of,
    free_columns,
    map_inputs,
    nodes_in,
    projected,
)


def prune_columns(plan: Plan, needed: set[int]) -> Plan:
    """Drop computed columns that nothing reads, and with them the paths that only they name."""
    match plan:
        case Project(values=pairs) | Window(calls=pairs):
            kept = tuple(pair for pair in pairs if pair[0].id in needed)
            if not kept:
                return prune_columns(plan.child, needed)
            plan = type(plan)(plan.child, kept)  # type: ignore[arg-type]
        case Aggregate():
            totals = tuple(pair for pair in plan.aggregations if pair[0].id in needed)
            plan, needed = Aggregate(plan.child, plan.keys, totals), set()
        case Join(kind="mark") if plan.mark and plan.mark.id not in needed:
            return prune_columns(plan.left, needed)
        case Join(parameters=parameters) if parameters:
            used = free_columns(plan.right) | columns_in(*plan.terms)
            plan = replace(plan, parameters=tuple(p for p in parameters if p[0].id in used))
        case Read():
            return replace(plan, columns=tuple(p for p in plan.columns if p[0].id in needed))
        case Recursion():
            needed = {column.id for column in plan.columns}
        case With():
            body = prune_columns(plan.body, needed)
            reads = [n for n in nodes_in(body) if isinstance(n, Read) and n.key == plan.key]
            used = {defined.id for read in reads for _, defined in read.columns}
            return (
                replace(plan, definition=prune_columns(plan.definition, used), body=body)
                if reads
                else body
            )
    if isinstance(plan, Step) and isinstance(plan.child, Scan):
        return plan
    needed = needed | columns_in(*expressions_of(plan))
    return map_inputs(plan, lambda child: prune_columns(child, needed))


def inline_single_reads(plan: Plan) -> Plan:
    """Put a definition that is read just once where it is read, so that filters can enter it."""
    reads = Counter(node.key for node in nodes_in(plan) if isinstance(node, Read))
    steps = (node.step for node in nodes_in(plan) if isinstance(node, Recursion))
    reads.update(n.key for step in steps for n in nodes_in(step) if isinstance(n, Read))
    definitions: dict[int, Plan] = {}

    def inline(plan: Plan) -> Plan:
        if isinstance(plan, With) and reads[plan.key] == 1:
            definitions[plan.key] = inline(plan.definition)
            return inline(plan.body)
        if isinstance(plan, Read) and plan.key in definitions:
            return projected(definitions[plan.key], (p for p in plan.columns if p[0] != p[1]))
        return map_inputs(plan, inline)

    return inline(plan)
