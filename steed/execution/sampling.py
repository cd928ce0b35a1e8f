"""Samples: random rows for a query, and evenly spaced documents for the optimizer."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from random import getrandbits

from steed.execution.batch import Batch
from steed.execution.evaluator import compile_term
from steed.execution.failures import Failures
from steed.execution.pipeline import Pipeline, Run
from steed.model.numbers import calculate
from steed.model.vectors import constant
from steed.plan.expressions import Expr
from steed.plan.nodes import Sample, Scan
from steed_ext.arithmetic import SUBTRACT
from steed_ext.matching import sample_rows
from steed_ext.memory import Rows
from steed_ext.pairing import integer_rows
from steed_ext.vector import Vector, integer_vector

_PARTS_SAMPLED = 3
_DOCUMENTS_SAMPLED = 1536


def sample(plan: Sample, child: Pipeline, run: Run) -> Pipeline:
    """With one seed, the same rows give the same sample, however they are stored.

    The rows are counted, and the morsels that have chosen ones are then read again.
    """
    sizes = run.each(child.morsels, lambda morsel: sum(b.size for b in child.batches([morsel])))
    starts = [0, *accumulate(sizes)]
    wanted = round(starts[-1] * plan.size / 100 if plan.is_percentage else plan.size)
    seed = getrandbits(64) if plan.seed is None else plan.seed % 2**64
    chosen = sample_rows(starts[-1], min(wanted, starts[-1]), seed)

    def within(start: int, stop: int) -> Rows:
        rows = integer_vector(chosen.slice(bisect_left(chosen, start), bisect_left(chosen, stop)))
        return integer_rows(calculate(SUBTRACT, rows, constant(start)))

    def read(i: int) -> Iterator[Batch]:
        start = starts[i]
        for batch in child.batches([child.morsels[i]]):
            yield batch.take(within(start, start + batch.size))
            start += batch.size

    return Pipeline([i for i in range(len(sizes)) if within(starts[i], starts[i + 1]).size], read)


def sample_values(scan: Scan, expr: Expr) -> list[Vector]:
    """The optimizer's `Sampler`. It reads only parts that the query will read anyway."""
    table, evaluate = scan.table, compile_term(expr, Failures())
    records = scan.parts_to_read()
    count = min(len(records), _PARTS_SAMPLED)
    found = []
    for i in range(count):
        documents = table.part(records[(2 * i + 1) * len(records) // (2 * count)]).documents
        rows = sample_rows(documents.size, _DOCUMENTS_SAMPLED // count, i)
        found.append(
            evaluate(Batch(rows.size, {scan.column.id: documents.take(rows)})).repeated(rows.size)
        )
    return found
