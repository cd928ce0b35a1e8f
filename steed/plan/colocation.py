"""Which parts of a plan can run one range of the primary index at a time."""

from collections.abc import Mapping, Sequence

from steed.model.placement import BUCKETS
from steed.model.shapes import NOTHING
from steed.plan.expressions import Expr, Field
from steed.plan.nodes import Aggregate, Filter, Join, Plan, Project, Scan, Unnest, Window
from steed.storage.part_file import PartRecord

# The parts to read, by the ID of each scan's column.
Parts = Mapping[int, Sequence[PartRecord]]


def _hashed_by(plan: Plan) -> set[Expr] | None:
    """The values whose bucket says which range a row comes from. None if ranges must meet."""
    match plan:
        case Scan():
            index = plan.table.placement.primary_index
            return None if index is None else {Field(NOTHING, plan.column, index)}
        case Filter() | Unnest():
            return _hashed_by(plan.child)
        case Project() if (found := _hashed_by(plan.child)) is not None:
            return found | {column for column, expr in plan.values if expr in found}
        case Aggregate() if plan.keys and (found := _hashed_by(plan.child)):
            return {column for column, expr in plan.keys if expr in found} or None
        case Window() if found := _hashed_by(plan.child):
            return None if found.isdisjoint(plan.calls[0][1].partition) else found
        case Join(parameters=()) if (left := _hashed_by(plan.left)) and (
            right := _hashed_by(plan.right)
        ):
            if any(a in left and b in right for a, b in plan.keys):
                # The nulls that an outer join pads with lie in any range.
                return (
                    left | right if plan.kind == "inner" else set() if plan.kind == "full" else left
                )
    return None


def is_colocated(plan: Plan) -> bool:
    """Whether it is a join, a group or a window whose rows never meet those of another range."""
    return type(plan) in (Join, Aggregate, Window) and _hashed_by(plan) is not None


def by_range(parts: Parts) -> list[Parts]:
    """Those of each range that has any. Ranges nest, so the widest decide."""
    width = max((p.high - p.low for own in parts.values() for p in own), default=BUCKETS)
    ranges: dict[int, dict[int, list[PartRecord]]] = {}
    for column, own in parts.items():
        for part in own:
            ranges.setdefault(part.low // width, {c: [] for c in parts})[column].append(part)
    return [ranges[number] for number in sorted(ranges)]
