"""Samples: random rows for a query, and evenly spaced documents for the optimizer."""

from random import getrandbits

from steed.execution.batch import Batch, concat_batches
from steed.execution.evaluator import compile_term
from steed.execution.failures import Failures
from steed.execution.pipeline import Pipeline, Run
from steed.plan.expressions import Expr
from steed.plan.nodes import Sample, Scan
from steed_ext.matching import sample_rows
from steed_ext.vector import Vector

_PARTS_SAMPLED = 3
_DOCUMENTS_SAMPLED = 1536


def sample(plan: Sample, child: Pipeline, run: Run) -> Pipeline:
    """With one seed, the same rows give the same sample, however they are stored."""
    rows = concat_batches(run.collect(child, lambda batch: batch) or [Batch(0, {})])
    wanted = round(rows.size * plan.size / 100 if plan.is_percentage else plan.size)
    seed = getrandbits(64) if plan.seed is None else plan.seed % 2**64
    return Pipeline.split(rows.take(sample_rows(rows.size, min(wanted, rows.size), seed)))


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
