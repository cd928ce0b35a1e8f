"""Stores the rows of a query as documents, from binary to binary."""

from contextlib import closing

from steed.execution.planner import Consumer, Execution
from steed.ingest.filling import Lot, rows_per_part, store_lots
from steed.ingest.importer import ImportSummary, Target
from steed.model.arrays import make_objects
from steed.model.vectors import coalesce
from steed_ext import kinds as k
from steed_ext.detached import detach
from steed_ext.json_writer import json_lines
from steed_ext.memory import Rows, row_range
from steed_ext.vector import Vector

_SAMPLED_ROWS = 16
_MOST_PINNED = 16  # Batches in one task that may each keep a whole part in memory.


def store_rows(
    target: Target, execution: Execution, as_documents: Consumer[Vector]
) -> ImportSummary:
    """Add the rows in order, all or none."""

    def measure(outputs: list[Vector], size: int) -> Lot:
        documents = as_documents(outputs, size)
        if documents.kinds != k.OBJECTS:  # A side that an outer join left empty.
            documents = coalesce(documents, make_objects((), (), size))
        sample = documents.take(Rows(range(0, size, size // _SAMPLED_ROWS + 1)))
        sampled = len(json_lines(sample))
        per_part = rows_per_part(sample.size, sampled)
        if size * _MOST_PINNED < per_part:
            documents = detach(documents)
        return Lot(
            lambda start, stop: documents.take(row_range(start, stop)),
            range(size),
            per_part,
            sampled * size // max(sample.size, 1),
        )

    with closing(execution.stream(measure)) as lots:
        return store_lots(target, lots)
