"""The build side of a hash join. A join with no keys has one bucket, which every row probes."""

from steed.execution.batch import Batch, concat_batches
from steed.execution.evaluator import compile_checked
from steed.execution.operators import Matcher, Matches
from steed.execution.pipeline import Pipeline, Run
from steed.plan.nodes import Join
from steed_ext import kinds as k
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.logic import select
from steed_ext.pairing import bucket
from steed_ext.vector import Vector, tag_vector


def build(plan: Join, right: Pipeline, columns: set[int], run: Run) -> Matcher:
    """Hash the right input, of which the join passes on `columns`."""
    failures = run.failures
    left_keys = [compile_checked(key, failures) for key, _ in plan.keys]
    right_keys = [compile_checked(key, failures) for _, key in plan.keys]

    def keyed(batch: Batch) -> tuple[Batch, list[Vector]]:
        keys = [key(batch) for key in right_keys]
        if keys and keys[0].kinds & k.ABSENT:  # A null key matches nothing.
            rows = select(keys[0], k.VALUES)
            return batch.take(rows, columns), [key.take(rows) for key in keys]
        return batch, keys

    found = run.collect(right, keyed)
    nothing = Batch(0, {column: tag_vector(k.NIL, 0) for column in columns})
    partners = concat_batches([batch for batch, _ in found] or [nothing])
    keys = [concat([vectors[i] for _, vectors in found]) for i in range(len(right_keys))]
    table = KeyTable(partners.size)
    ids, _ = table.assign(keys, partners.size)
    offsets, order = bucket(ids, table.size)

    def match(batch: Batch) -> tuple[Batch, Matches]:
        keys = [key(batch) for key in left_keys]
        return batch, Matches(table.find(keys, batch.size), offsets, order, partners)

    return match
