"""The operators that hold rows. Each runs in memory if it has room, or else again, to spill."""

from contextlib import suppress
from functools import partial
from typing import Protocol

from steed.execution import grouping, ordering, windowing
from steed.execution.hashed import KeyIndex
from steed.execution.joining import hash_side
from steed.execution.operators import Change
from steed.execution.pipeline import OutOfRoom, Pipeline
from steed.execution.room import Room
from steed.plan.nodes import Aggregate, Join, Limit, Sort, Window, columns_of


class HashedSide(Protocol):
    @property
    def needs_no_partners(self) -> bool: ...
    def index_of(self, key: int) -> KeyIndex | None: ...
    def stream(self, other: Pipeline, /) -> Pipeline: ...


def group(plan: Aggregate, child: Pipeline, room: Room) -> Pipeline:
    with suppress(OutOfRoom):
        return grouping.group(plan, child, room)
    from steed.execution.spilling import groups

    return groups.group(plan, child, room.vacate())


def window(plan: Window, child: Pipeline, keep: set[int], room: Room) -> Pipeline:
    with suppress(OutOfRoom):
        return windowing.window(plan, child, keep, room)
    from steed.execution.spilling import windows

    return windows.window(plan, child, keep, room.vacate())


def sort(plan: Sort, child: Pipeline, keep: set[int], room: Room) -> Pipeline:
    with suppress(OutOfRoom):
        return ordering.sort(plan, child, keep, room)
    from steed.execution.spilling import sorts

    layout = room.layout(keep & columns_of(plan.child))
    if plan.limit is None:
        return sorts.sort(plan.keys, child, layout, room.vacate())
    checked = child.then(partial(Change, room.run.raise_errors))
    rows = sorts.sort(plan.keys, checked, layout, room.vacate())
    return ordering.limit(Limit(plan, plan.limit), rows, keep, room)


def join(plan: Join, hashed: Pipeline, needed: set[int], room: Room) -> HashedSide:
    with suppress(OutOfRoom):
        return hash_side(plan, hashed, needed, room)
    from steed.execution.spilling import joins

    return joins.join(plan, hashed, needed, room.vacate())
