"""The build side of a hash join. A join with no keys has one bucket, which every row probes."""

from steed.execution.batch import Batch, concat_batches
from steed.execution.evaluator import Evaluator, compile_expression
from steed.execution.failures import Failures
from steed.execution.operators import Matcher, Matches
from steed.execution.pipeline import Pipeline, Run
from steed.plan.nodes import Join
from steed_ext import kinds as k
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.logic import retag, select
from steed_ext.memory import row_range
from steed_ext.pairing import bucket, pair_up
from steed_ext.vector import Vector, tag_vector


def build(plan: Join, right: Pipeline, columns: set[int], run: Run) -> Matcher:
    """Hash the right input, of which the join passes on `columns`."""
    left_keys = [compile_expression(key, run.failures) for key, _ in plan.keys]
    right_keys = [compile_expression(key, run.failures) for _, key in plan.keys]

    def keyed(batch: Batch) -> tuple[Batch, list[Vector]]:
        keys = _evaluate(right_keys, batch)
        if keys and keys[0].kinds & k.ABSENT:  # A null key matches nothing.
            rows = select(keys[0], k.VALUES | k.FAILURES)
            return batch.take(rows, columns), [key.take(rows) for key in keys]
        return batch, keys

    found = run.collect(right, keyed)
    nothing = Batch(0, {column: tag_vector(k.NIL, 0) for column in columns})
    partners = concat_batches([batch for batch, _ in found] or [nothing])
    built = [concat([vectors[i] for _, vectors in found]) for i in range(len(right_keys))]
    table = KeyTable(partners.size)
    ids, _ = table.assign(_without_errors(built), partners.size)
    offsets, order = bucket(ids, table.size)

    def match(batch: Batch) -> tuple[Batch, Matches]:
        keys = _evaluate(left_keys, batch)
        if any(key.kinds & k.FAILURES for key in (*keys, *built)):
            _raise_unless_unmatched(keys, built, run.failures)
            _raise_unless_unmatched(built, keys, run.failures)
        return batch, Matches(
            table.find(_without_errors(keys), batch.size), offsets, order, partners
        )

    return match


def _evaluate(keys: list[Evaluator], batch: Batch) -> list[Vector]:
    return [key(batch).repeated(batch.size) for key in keys]


def _without_errors(keys: list[Vector]) -> list[Vector]:
    return [retag(key, k.FAILURES, k.NIL) for key in keys]


def _raise_unless_unmatched(ours: list[Vector], theirs: list[Vector], failures: Failures) -> None:
    """Raise the error in a row's key, unless the keys that never fail leave it no partner."""
    failing = [i for i, key in enumerate(ours) if key.first_failure()]
    if not failing:
        return
    sound = [i for i, key in enumerate(theirs) if i not in failing and not key.first_failure()]
    table = KeyTable()
    table.assign([theirs[i] for i in sound], theirs[0].size)
    for i in failing:
        rows = select(ours[i], k.FAILURES)
        ids = table.find([ours[j].take(rows) for j in sound], rows.size)
        matched, _, _ = pair_up(ids, row_range(0, table.size + 1), 0, 1)
        failures.check(ours[i].take(rows.take(matched)))
