"""GROUP BY in two phases, for when its rows are in several processes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from steed.execution.batch import Batch
from steed.execution.grouping import Grouping, Groups
from steed.execution.pipeline import OutOfRoom, Pipeline
from steed.execution.room import Room
from steed.plan.nodes import Aggregate

MOST_GROUPS = 1 << 18  # Beyond this a table outgrows the cache, and the merge does better.
_TASK_ROWS = 1 << 48
_GROUP_BYTES = 64


@dataclass(frozen=True, slots=True)
class Partial(Aggregate):
    """Its rows are partial results, and a key may have several."""


@dataclass(frozen=True, slots=True)
class Merge(Aggregate):
    """Its child's rows are those of a Partial with the same columns."""


def partials(plan: Partial, child: Pipeline, room: Room, task: int) -> Pipeline:
    """The rows of one `task` come before those of the next, where order matters."""
    grouping = Grouping(plan, room, child)

    def produce(_: object) -> Iterator[Batch]:
        groups, place = None, task * _TASK_ROWS
        for batch in child.batches():
            batch, groups = grouping.evaluate(batch, place), groups or Groups(plan)
            groups.add(batch, grouping.inputs)
            place += batch.size
            with suppress(OutOfRoom):
                room.hold(batch, 0)
                if groups.size < MOST_GROUPS:
                    continue
            yield grouping.finish(groups, final=False)
            groups = None
            room.vacate()
        if groups is not None:
            yield grouping.finish(groups, final=False)

    return Pipeline([None], produce)


def merged(plan: Merge, child: Pipeline, room: Room) -> Pipeline:
    grouping = Grouping(plan, room, child)
    with suppress(OutOfRoom):
        return Pipeline.split(grouping.finish(_merged(plan, child, room), final=True))
    from steed.execution.spilling.groups import Partials

    spilled = Partials(plan, grouping, room.vacate())
    spilled.shuffle.fill(child)
    return spilled.results()


def _merged(plan: Merge, child: Pipeline, room: Room) -> Groups:
    groups = Groups(plan)
    groups.table.rows_ahead = len(child.morsels) * child.morsel_rows
    for batch in child.batches():
        room.hold(batch, _GROUP_BYTES * batch.size)
        groups.add(batch)
    return groups
