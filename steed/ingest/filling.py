"""Fills parts from rows that are binary already: those of a query, a DataFrame or Arrow data."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from steed.execution.jobs import checkpoint
from steed.ingest import pieces, shredder
from steed.ingest.importer import ImportSummary, Target, run_import
from steed.ingest.shredder import Outcome, PartSink, Report
from steed.ingest.tally import Tally
from steed.model.placement import ANYWHERE, Place
from steed_ext.builder import Builder
from steed_ext.refill import filled_bytes, refill
from steed_ext.vector import Vector

_FIRST_STEP_ROWS = 16
STEP_ROWS = 4096  # Between looks at the size of a part, once the rows have proved small.


class Origin(NamedTuple):
    """The file that rows come from."""

    name: str
    start: int  # The number there of row 0.
    tally: Tally | None


class Lot(NamedTuple):
    """A run of rows. Any thread may call `documents` with a start and a stop."""

    documents: Callable[[int, int], Vector]
    rows: range
    per_part: int  # About how many such documents make a part.
    size: int = 0  # In bytes, for the summary.
    origin: Origin | None = None


def rows_per_part(rows: int, size: int) -> int:
    """Where `rows` take `size` bytes. A task waits in memory, so it is smaller than an import's."""
    return max(min(pieces.PART_BYTES // 2 * rows // max(size, 1), shredder.PART_DOCUMENTS), 1)


def store_lots(target: Target, lots: Iterable[Lot]) -> ImportSummary:
    """Add the rows in order, all or none. Only the calling thread draws on `lots`."""
    total, scale = 0, target.scale

    def counted() -> Iterator[Lot]:
        nonlocal total
        for lot in lots:
            total += lot.size
            yield lot._replace(per_part=max(int(lot.per_part * scale), 1))

    tasks = tasks_of(counted())
    summary = run_import(target, tasks, lambda into: Filler(into, target.layout, scale))
    summary.bytes, summary.likely_root = total, None
    return summary


def tasks_of(lots: Iterable[Lot]) -> Iterator[deque[Lot]]:
    """Joins and cuts lots, so that each task is about one part."""
    task: deque[Lot] = deque()
    room, rows = 1.0, 0
    for documents, left, per_part, _, origin in lots:
        while left:
            fitting = min(max(round(room * per_part), 1), shredder.PART_DOCUMENTS - rows)
            size = min(fitting, len(left))
            task.append(Lot(documents, left[:size], per_part, 0, origin))
            left, rows, room = left[size:], rows + size, room - size / per_part
            if size == fitting:
                yield task
                task, room, rows = deque(), 1.0, 0
    if task:
        yield task


class Filler:
    """Writes a task as one part, or as more if its documents prove too large."""

    def __init__(self, transaction: PartSink, layout: str, scale: float = 1) -> None:
        self._transaction = transaction
        self._layout = layout
        self._part_bytes = int(pieces.PART_BYTES * scale)
        self._builder = Builder()

    def run(self, task: deque[Lot], place: Place = ANYWHERE) -> Outcome:
        builder, outcome, step = self._builder, Outcome(), _FIRST_STEP_ROWS
        while task:
            documents, left, _, _, origin = task.popleft()
            if origin:  # Its reader has counted the documents; a bad one is taken off.
                report = Report(origin.name, first=True, tally=origin.tally, unit="row")
                report.origins.append((origin.start, left))
                outcome.reports.append(report)
            while left:
                checkpoint()
                rows, left = left[:step], left[step:]
                refill(builder, documents(rows.start, rows.stop))
                filled = filled_bytes(builder)
                eighth = builder.documents * self._part_bytes // (8 * filled) + 1
                step = min(2 * step, eighth, STEP_ROWS)
                if filled > self._part_bytes:  # The estimate missed the large ones.
                    outcome.parts.append(self._transaction.write(builder, self._layout, place))
        if builder.documents:
            outcome.parts.append(self._transaction.write(builder, self._layout, place))
        return outcome
