"""Stores the rows of a query as documents, from binary to binary."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from steed.execution.jobs import checkpoint
from steed.execution.planner import Consumer, Execution
from steed.ingest import pieces, shredder
from steed.ingest.importer import Target, run_import
from steed.ingest.shredder import Outcome
from steed.model.arrays import make_objects
from steed.model.vectors import coalesce
from steed.storage.transaction import Transaction
from steed_ext import kinds as k
from steed_ext.builder import Builder
from steed_ext.detached import detach
from steed_ext.json_writer import json_lines
from steed_ext.memory import Rows, row_range
from steed_ext.refill import filled_bytes, refill
from steed_ext.vector import Vector

_SAMPLED_ROWS = 16
_MOST_PINNED = 16  # Batches in one task that may each keep a whole part in memory.
_STEP_ROWS = 4096  # Between looks at the size of a part, once the rows have proved small.


class _Lot(NamedTuple):
    documents: Vector
    per_part: int  # About how many such documents make a part.


def store_rows(target: Target, execution: Execution, as_documents: Consumer[Vector]) -> int:
    """Add the rows in order, all or none, and count them."""

    def measure(outputs: list[Vector], size: int) -> _Lot:
        documents = as_documents(outputs, size)
        if documents.kinds != k.OBJECTS:  # A side that an outer join left empty.
            documents = coalesce(documents, make_objects((), (), size))
        sample = documents.take(Rows(range(0, size, size // _SAMPLED_ROWS + 1)))
        # A task waits in memory, so it is smaller than one of an import.
        fitting = pieces.PART_BYTES // 2 * sample.size // max(len(json_lines(sample)), 1)
        per_part = max(min(fitting, shredder.PART_DOCUMENTS), 1)
        return _Lot(detach(documents) if size * _MOST_PINNED < per_part else documents, per_part)

    with closing(execution.stream(measure)) as lots:
        summary = run_import(target, _tasks(lots), lambda t, c: _Filler(t, target.layout, c))
    return summary.documents


def _tasks(lots: Iterable[_Lot]) -> Iterator[deque[_Lot]]:
    """Joins and cuts lots, so that each task is about one part."""
    task: deque[_Lot] = deque()
    room, rows = 1.0, 0
    for documents, per_part in lots:
        start = 0
        while start < documents.size:
            fitting = min(max(round(room * per_part), 1), shredder.PART_DOCUMENTS - rows)
            size = min(fitting, documents.size - start)
            task.append(_Lot(documents.take(row_range(start, start + size)), per_part))
            start, rows, room = start + size, rows + size, room - size / per_part
            if size == fitting:
                yield task
                task, room, rows = deque(), 1.0, 0
    if task:
        yield task


class _Filler:
    def __init__(self, transaction: Transaction, layout: str, cancel: threading.Event) -> None:
        self._transaction = transaction
        self._layout = layout
        self._builder = Builder()

    def run(self, task: deque[_Lot]) -> Outcome:
        builder, outcome, step = self._builder, Outcome(), _SAMPLED_ROWS
        while task:
            documents, start = task.popleft().documents, 0
            while start < documents.size:
                checkpoint()
                rows = row_range(start, min(start + step, documents.size))
                refill(builder, documents.take(rows))
                start, filled = start + rows.size, filled_bytes(builder)
                eighth = builder.documents * pieces.PART_BYTES // (8 * filled) + 1
                step = min(2 * step, eighth, _STEP_ROWS)
                if filled > pieces.PART_BYTES:  # The sample missed the large ones.
                    outcome.parts.append(self._transaction.write(builder, self._layout))
        if builder.documents:
            outcome.parts.append(self._transaction.write(builder, self._layout))
        return outcome
