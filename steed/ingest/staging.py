"""Takes the parts that readers write for a placed table, and holds them until a lot is full."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from steed.execution.jobs import checkpoint
from steed.execution.spool import Spool
from steed.execution.threads import Workers
from steed.ingest.faults import Misfit, Spot
from steed.ingest.importer import Worker
from steed.ingest.keys import Keys, check_paths, shape_of
from steed.ingest.placing import Rule, place_parts
from steed.ingest.shredder import Outcome, PartSink, Report, Unplaced
from steed.model.errors import DataError, InputError, StorageError
from steed.model.messages import FRAMINGS
from steed.model.placement import ANYWHERE, Place
from steed.model.vectors import constant
from steed.storage import part_file
from steed.storage.part_file import PartRecord
from steed_ext.builder import Builder
from steed_ext.chunk import COLUMNS
from steed_ext.columns import Columns
from steed_ext.encoder import encode_part
from steed_ext.json_writer import json_lines
from steed_ext.memory import Rows, row_range
from steed_ext.protobuf_writer import framed_messages
from steed_ext.refill import filled_bytes, refill
from steed_ext.tree import Tree
from steed_ext.vector import Vector

T = TypeVar("T")

LOT_BYTES = 1 << 30  # Decoded. It bounds the temporary files.
MOST_WRITTEN_PARTITIONS = 20_000
MOST_PARTITIONS = 100_000


class Placer:
    """For one commit. Each thread has a `worker`, and one thread `take`s their outcomes."""

    def __init__(
        self,
        rule: Rule,
        writer: PartSink,
        workers: Workers,
        present: Iterable[PartRecord] = (),
        checks_paths: bool = False,
    ) -> None:
        self.rule = rule
        self.writer = writer
        self._workers = workers
        # The trees of what has been read, good or bad, until its paths are checked.
        self.unchecked: list[Tree] | None = [] if checks_paths else None
        self._present = {part.partition for part in present}
        self._written: set[str] = set()
        self._lot: list[Unplaced] = []
        self._decoded = 0  # Since the last lot.
        self._spool: Spool | None = None

    def worker(self, new_worker: Callable[[Any], Worker], skips_bad: bool) -> Worker:
        """A reader, whose outcomes are then to be given to `take`."""
        stage = Stage(self, skips_bad)
        return _Staged(new_worker(stage), stage)

    def portable(
        self, new_worker: Callable[[Any], Worker], skips_bad: bool
    ) -> Callable[[Any], Worker]:
        return partial(PlacingWorker, self.rule, new_worker, skips_bad)

    def take(self, outcome: Outcome) -> list[tuple[PartRecord, Tree]]:
        """The parts that are now in their places."""
        self.count([record.place for record, _ in outcome.parts])
        if self.unchecked is not None:
            self.unchecked += outcome.outlines
        self._lot += outcome.unplaced
        self._decoded += sum(part.decoded for part in outcome.unplaced)
        self._decoded += sum(part.decoded for part, _ in outcome.parts)
        return outcome.parts + (self.finish() if self._decoded >= LOT_BYTES else [])

    def finish(self) -> list[tuple[PartRecord, Tree]]:
        if trees := self.unchecked:
            self.unchecked, merged = None, Tree()
            for tree in trees:
                merged.merge(tree)
            check_paths(self.rule.placement, shape_of(merged, self.rule.schema))
        lot, self._lot, self._decoded, self._spool = self._lot, [], 0, None
        return place_parts(lot, self.rule, self.writer, self._workers)

    def place_all(
        self, tasks: Iterable[T], write: Callable[["Stage", T], object]
    ) -> list[PartRecord]:
        """For a rewrite, in which a document with no partition is an error."""

        def run(task: T) -> Outcome:
            write(stage := Stage(self, skips_bad=False), task)
            for bad in stage.bad:
                raise bad.error
            return stage.outcome

        with closing(self._workers.map(run, tasks)) as outcomes:
            parts = [part for outcome in outcomes for part in self.take(outcome)]
        return [record for record, _ in parts + self.finish()]

    def count(self, places: list[Place]) -> None:
        """Each partition takes a file at least, so there cannot be one for each document."""
        new = {place.partition for place in places}
        self._written |= new
        self._present |= new
        for seen, most, what in (
            (self._written, MOST_WRITTEN_PARTITIONS, "one commit"),
            (self._present, MOST_PARTITIONS, "a table"),
        ):
            if len(seen) > most:
                raise InputError(
                    f"{self.rule.placement.partition_by} makes more than {most:,} partitions,"
                    f" the limit for {what}",
                    "partition by something coarser; --primary-index and --sort-by suit an ID",
                )

    def shelve(self, stream: bytearray) -> Callable[[int, int], bytes]:
        """Move bytes to the lot's temporary file. It returns what reads them."""
        spool = self._spool = self._spool or Spool(self._workers.memory.directory)
        offset = spool.write(stream)  # type: ignore[arg-type]
        return lambda start, size: bytes(spool.read([(offset + start, offset + start + size)]))


class PlacingWorker:
    """A reader for another process, whose staged parts could not leave it. Each task is a lot."""

    def __init__(
        self, rule: Rule, new_worker: Callable[[Any], Worker], skips_bad: bool, writer: PartSink
    ) -> None:
        self._placer = Placer(rule, writer, Workers(1))
        self._reader = self._placer.worker(new_worker, skips_bad)

    def run(self, task: Any) -> Outcome:
        outcome = self._reader.run(task)
        outcome.parts = self._placer.take(outcome) + self._placer.finish()
        outcome.unplaced = []
        return outcome


class _Staged(NamedTuple):
    reader: Worker
    stage: "Stage"

    def run(self, task: Any) -> Outcome:
        return self.stage.settle(self.reader.run(task))


class _Bad(NamedTuple):
    number: int  # Among the documents of its task.
    error: DataError
    raw: bytes


class _Encoded:
    """A part's columns in memory, with no compression."""

    def __init__(self, builder: Builder) -> None:
        self.stream = stream = bytearray()
        self.tree, self._directory = encode_part(
            builder, stream.extend, COLUMNS, part_file.SIMPLE_ARRAYS
        )
        self.decoded = max(len(stream) + 9 * self.tree.instances(), filled_bytes(builder) // 2)

    def opener(self, read: Callable[[int, int], bytes] | None = None) -> Callable[[], Columns]:
        stream = self.stream
        read = read or (lambda start, size: bytes(memoryview(stream)[start : start + size]))
        tree, directory, size = self.tree, self._directory, len(stream)
        return lambda: Columns(tree, directory, COLUMNS, size, read, StorageError)


class Stage:
    """Stands in for a transaction, on one thread."""

    def __init__(self, placer: Placer, skips_bad: bool) -> None:
        self.outcome = Outcome()
        self.bad: list[_Bad] = []
        self._placer = placer
        self._rule = placer.rule
        self._skips_bad = skips_bad
        self._documents = 0  # Of this task, good and bad.

    def write(
        self, builder: Builder, layout: str, place: Place = ANYWHERE
    ) -> tuple[PartRecord, Tree]:
        """It returns a mere receipt, which `settle` takes back."""
        size = builder.documents
        if self._skips_bad or not self.bad:
            self._add(builder)
        builder.clear()
        self._documents += size
        return PartRecord("", size, 0, b"", 0), Tree()

    def _add(self, builder: Builder) -> None:
        rule, size = self._rule, builder.documents
        part = _Encoded(builder)
        if (unchecked := self._placer.unchecked) is not None:
            unchecked.append(part.tree)
        keys = Keys(part.opener()(), rule.placement, rule.schema)
        partitions = constant(None).repeated(size)
        if rule.placement.partition_by:
            partitions = keys.partitions
            if (good := keys.fitting()).size < size:
                good = self._reject(keys, good)
                builder.clear()
                refill(builder, keys.stored.take(good))
                return self._add(builder) if good.size else None
        places = rule.places_in(partitions, keys.lows(rule.ranges))[0]
        self._placer.count(places)
        self.outcome.outlines.append(part.tree)
        if len(places) == 1 and not rule.placement.sort_by:
            self.outcome.parts.append(self._placer.writer.write(builder, rule.layout, places[0]))
        else:
            opener = part.opener(self._placer.shelve(part.stream))
            self.outcome.unplaced.append(Unplaced(size, part.decoded, opener))

    def _reject(self, keys: Keys, good: Rows) -> Rows:
        """Note the bad documents. It returns the rows to keep."""
        for row, error in keys.failures():
            checkpoint()
            raw = self._raw(keys.stored.take(Rows([row])))
            self.bad.append(_Bad(self._documents + row, error, raw))
            if not self._skips_bad:
                return row_range(0, row)
        return good

    def _raw(self, document: Vector) -> bytes:
        if schema := self._rule.schema:
            root = schema.number_of(schema.message)
            return bytes(framed_messages(schema.types, root, FRAMINGS["single"], document))
        return bytes(json_lines(document))[:-1]

    def settle(self, outcome: Outcome) -> Outcome:
        """Put what became of a task's documents in its outcome, and be ready for the next."""
        if not outcome.reports:
            size = self._documents
            report = Report("", False, Spot(size), unit="document", origins=[(0, range(size))])
            outcome.reports.append(report)
        if self.bad:
            self._blame(outcome.reports)
        own = self.outcome
        outcome.parts, outcome.unplaced, outcome.outlines = own.parts, own.unplaced, own.outlines
        self.outcome, self.bad, self._documents = Outcome(), [], 0
        return outcome

    def _blame(self, reports: list[Report]) -> None:
        runs = [(i, *run) for i, report in enumerate(reports) for run in report.origins]
        starts = list(accumulate((len(steps) for _, _, steps in runs), initial=0))
        found: dict[int, list[Misfit]] = {}
        for number, error, raw in self.bad:
            run = bisect_right(starts, number) - 1
            i, base, steps = runs[run]
            at = base + steps[number - starts[run]]
            found.setdefault(i, []).append(
                Misfit(error.message, reports[i].unit, at, raw, error.hint)
            )
        for i, misfits in found.items():
            report = reports[i]
            report.documents -= len(misfits)
            if self._skips_bad:
                report.faults[:0] = misfits
            else:
                report.faults, report.stopped = [*misfits], True
                del reports[i + 1 :]
