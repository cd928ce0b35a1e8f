"""WITH RECURSIVE."""

from collections.abc import Callable

from steed.execution.batch import Batch, concat_batches
from steed.execution.pipeline import Pipeline
from steed.execution.room import VALUE_BYTES, Room
from steed.model.errors import DataError
from steed.plan.nodes import Recursion
from steed_ext.hashing import KeyTable

MAX_ROUNDS = 50_000
MAX_ROWS = 50_000_000


def recur(
    plan: Recursion, base: Pipeline, step: Callable[[Pipeline], Pipeline], room: Room
) -> Pipeline:
    """`step` gives the rows of a round from those of the last."""
    run, ids = room.run, [column.id for column in plan.columns]
    seen, rounds, total, pipeline = KeyTable(), [], 0, base
    sizes: list[int] = []  # Of this round's batches.

    def keep(batch: Batch) -> Batch:
        sizes.append(batch.size)
        if total + sum(sizes) > MAX_ROWS:  # One round can be too large for memory.
            raise _endless(plan)
        room.insist(2 * VALUE_BYTES * len(ids) * (total + sum(sizes)), f'the rows of "{plan.name}"')
        return run.raise_errors(batch).only(set(ids))

    while batches := run.collect(pipeline, keep):
        sizes.clear()
        batch = concat_batches(batches)
        if plan.distinct:
            keys = [run.failures.check(batch.columns[column]) for column in ids]
            batch = batch.take(seen.assign(keys, batch.size)[1])
            if not batch.size:
                break
        rounds.append(batch)
        total += batch.size
        if len(rounds) > MAX_ROUNDS:
            raise _endless(plan)
        pipeline = step(Pipeline.split(batch))
    return Pipeline.split(concat_batches(rounds)) if rounds else Pipeline.of([])


def _endless(plan: Recursion) -> DataError:
    return DataError(
        f'"{plan.name}" passed the limit of {MAX_ROUNDS:,} rounds or {MAX_ROWS:,} rows',
        "if the data has a cycle, write UNION in place of UNION ALL, or bound the depth",
    )
