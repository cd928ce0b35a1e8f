"""Window functions: the rows are split by a hash of the PARTITION BY keys."""

from collections.abc import Iterator

from steed.execution import windowing
from steed.execution.batch import Batch
from steed.execution.evaluator import compile_checked
from steed.execution.pipeline import Pipeline
from steed.execution.room import Room
from steed.execution.spilling.shuffle import Share, Shuffle, spread
from steed.plan.expressions import columns_in
from steed.plan.nodes import Window, columns_of, expressions_of
from steed.plan.terms import is_volatile
from steed_ext.vector import Vector

_COPIES = 4  # Of a share's rows, while they are sorted and computed.


def window(plan: Window, child: Pipeline, keep: set[int], room: Room) -> Pipeline:
    run = room.run
    columns = (keep | columns_in(*expressions_of(plan))) & columns_of(plan.child)
    partition = (key for key in plan.calls[0][1].partition if not is_volatile(key))
    readers = [compile_checked(key, run.failures) for key in partition]

    def keys(batch: Batch) -> list[Vector]:
        return [read(run.raise_errors(batch)) for read in readers]

    def compute(share: Share) -> Iterator[Batch]:
        room.insist(_COPIES * share.weight, "a window's partition")
        return windowing.window(plan, share.pipeline(whole=True), keep, room.for_piece()).batches()

    shuffle = Shuffle(room, room.layout(columns, is_input=True), keys).fill(child)
    return Pipeline([share for (share,) in spread(shuffle)], compute, heavy=True)
