"""An import from start to commit."""

import dataclasses
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, takewhile
from math import inf
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from steed.execution.jobs import checkpoint, expect
from steed.execution.threads import Workers
from steed.ingest.faults import Spot
from steed.ingest.inputs import Input
from steed.ingest.ledger import Record, StaleError, forgetting, write_documents
from steed.ingest.live import plan_live
from steed.ingest.merging import merge_after_append
from steed.ingest.options import JsonOptions
from steed.ingest.pace import Pace
from steed.ingest.pieces import Piece, plan_tasks
from steed.ingest.repeats import Entry, Repeats
from steed.ingest.shredder import Outcome, Shredder
from steed.ingest.signals import put_off
from steed.ingest.summary import ImportSummary as ImportSummary
from steed.model.errors import InputError, StorageError, UsageError
from steed.model.messages import MessageSchema
from steed.model.names import IMPORTS, REJECTS
from steed.model.placement import UNPLACED, Placement
from steed.model.schema import gained_kinds, likely_root
from steed.storage.catalog import Change, Contents, already_there
from steed.storage.part_file import PartRecord
from steed.storage.store import Store
from steed.storage.transaction import Transaction
from steed_ext.tree import Tree

if TYPE_CHECKING:
    from steed.ingest.staging import Placer

T = TypeVar("T")

_THREAD_BYTES = 256 << 20  # What a thread takes at most, with parts and blocks of the full size.
_LEAST_SCALE = 1 / 16  # Smaller parts would slow queries.


@dataclass
class Progress:
    """What passes from each commit of an import to the next."""

    total: ImportSummary  # Of what is committed.
    spot: Spot = Spot()  # noqa: RUF009 (a tuple)
    is_new_table: bool = False
    repeats: Repeats | None = None
    entries: list[Entry] = field(default_factory=list)  # Those being read.


@dataclass(frozen=True)
class Target:
    """Where an import goes, and how."""

    store: Store
    workers: Workers
    table: str
    layout: str = "column"
    replace: bool = False
    skip_bad: bool = False
    limit: int | None = None  # Of documents.
    exists: bool | None = None  # Whether the table must be there at the commit, or must not.
    progress: Progress | None = None  # If it may take several commits.
    keeps_good: bool = False  # Whether to commit the documents before a fault that stops it.
    may_pass: bool = False  # Whether to make no commit if there is nothing to add.
    placement: Placement = UNPLACED
    is_new_placement: bool = False  # Then the first documents must have its paths.

    @property
    def _share(self) -> float:
        """Of the memory limit, for each thread, as a fraction of what it could use."""
        return 2 * self.store.cache.limit / ((self.workers.threads + 1) * _THREAD_BYTES)

    @property
    def scale(self) -> float:
        """Of the sizes of parts and blocks."""
        return min(max(self._share, _LEAST_SCALE), 1)

    def within_memory(self) -> Workers:
        fitting = max(int((self.workers.threads + 1) * self._share / _LEAST_SCALE) - 1, 1)
        is_too_many = fitting < self.workers.threads
        return Workers(fitting, self.workers.control) if is_too_many else self.workers

    def for_next_commit(self) -> "Target":
        """Only the first replaces."""
        is_later = self.progress is not None and self.progress.total.commits > 0
        is_new = self.is_new_placement and not (self.progress and self.progress.total.documents)
        return (
            dataclasses.replace(self, replace=False, is_new_placement=is_new) if is_later else self
        )

    def on_this_thread(self) -> "Target":
        return dataclasses.replace(self, workers=Workers(1, memory=self.workers.memory))


class Worker(Protocol):
    def run(self, task: Any) -> Outcome: ...


# Runs tasks in other processes. Given what makes a worker, it gives their outcomes in order.
Executor = Callable[
    [Transaction, Callable[[Any], Worker], Iterable[Any]], Generator[Outcome, None, None]
]


def check_table_name(name: str) -> None:
    if not (isinstance(name, str) and name and name.isprintable()):
        raise UsageError(f"{name!r} cannot be the name of a table")


def check_same_format(table: str, kept: MessageSchema | None, is_protobuf: bool) -> None:
    if is_protobuf != (kept is not None):
        held, given = ("JSON", "Protobuf")[:: 1 if is_protobuf else -1]
        hint = "import into another table; the two can be joined"
        raise InputError(f'table "{table}" holds {held}, and this is {given}', hint)


class _Addition:
    """New parts for a table, as a change for the catalog."""

    def __init__(self, target: Target, schema: MessageSchema | None = None) -> None:
        self.tree = Tree()
        self.parts: list[PartRecord] = []
        self.gained_kinds: tuple[str, ...] = ()
        self.is_new_table = False
        self._target = target
        self._schema = schema

    def extend(self, parts: list[tuple[PartRecord, Tree]]) -> None:
        for record, tree in parts:
            self.tree.merge(tree)
            self.parts.append(record)

    def __call__(self, table: Contents | None) -> Contents:
        schema = self._schema
        if table and self._target.exists is False:
            raise already_there(self._target.table)
        if not table and self._target.exists:
            raise StorageError(f'table "{self._target.table}" was dropped meanwhile')
        if table is None or self._target.replace:
            table = Contents(Tree(), [], self._target.layout, schema, self._target.placement)
        # Another process may have made the table, or changed its schema, since the import began.
        check_same_format(self._target.table, table.schema, schema is not None)
        if table.placement != self._target.placement:
            message = f'table "{self._target.table}" was made meanwhile, with another placement'
            raise StorageError(message, "try again")
        if table.schema and schema:
            schema = table.schema.merged_with(schema)
        self.is_new_table = not table.parts
        self.gained_kinds = () if self.is_new_table else gained_kinds(table.tree, self.tree)
        table.tree.merge(self.tree)
        return table._replace(parts=table.parts + self.parts, schema=schema)


def expect_bytes(inputs: list[Input]) -> None:
    sizes = [source.size for source in inputs]
    expect("byte", None if None in sizes else sum(filter(None, sizes)))


def import_json(
    target: Target, inputs: list[Input], options: JsonOptions, pace: Pace | None = None
) -> ImportSummary:
    if options.limit is not None:  # Counting documents takes reading them in order.
        target = dataclasses.replace(target.on_this_thread(), limit=options.limit)
    options = dataclasses.replace(options, scale=target.scale)
    new_worker = partial(Shredder, options=options, keeps_good=target.keeps_good)
    with ExitStack() as streams:
        tasks: Iterator[list[Piece]]
        if pace:
            tasks = streams.enter_context(closing(plan_live(inputs, options, pace)))
        else:
            tasks = plan_tasks(inputs, options, target.workers.threads, streams)
        return in_commits(target, tasks, partial(run_import, new_worker=new_worker), pace)


def in_commits(
    target: Target,
    tasks: Iterator[list[T]],
    run: Callable[[Target, Iterable[list[T]]], ImportSummary],
    pace: Pace | None,
) -> ImportSummary:
    """With a pace, each empty task ends a commit. The summary is that of the last."""
    summary = ImportSummary(target.table)
    if pace is None:
        return run(target, tasks)
    for first in filter(None, tasks):
        rest = chain(iter([first]), takewhile(bool, tasks))
        del first  # It may be large; the list's iterator lets go of it.
        summary = run(dataclasses.replace(target, may_pass=True), rest)
    if not (pace.must_stop or (target.progress and target.progress.total.commits)):
        summary = run(target, [])  # Even an empty input makes the table, or replaces it.
    return summary


class CallerError(Exception):
    """Carries an OSError from the caller's generator past the rewording of Steed's own."""


def run_import(
    target: Target,
    tasks: Iterable[Any],
    new_worker: Callable[[Transaction], Worker],
    schema: MessageSchema | None = None,
    revise: Callable[[Transaction], Change] | None = None,
    executor: Executor | None = None,
) -> ImportSummary:
    """Run the tasks side by side, and commit their parts in order.

    `revise` gives a change to the table's present parts, for the same commit.
    """
    started = time.perf_counter()
    target = target.for_next_commit()
    idle: list[Worker] = []
    with Transaction(target.store, target.placement.fallback, target.table) as transaction:
        placer = _placer(target, transaction, schema)

        def run(task: Any) -> Outcome:
            try:
                worker = idle.pop()
            except IndexError:
                worker = (
                    placer.worker(new_worker, target.skip_bad)
                    if placer
                    else new_worker(transaction)
                )
            outcome = worker.run(task)
            idle.append(worker)
            return outcome

        batch = _Batch(target, transaction, schema, placer)
        summary = batch.summary
        if executor is None:
            outcomes = target.within_memory().map(run, tasks)
        else:
            portable = placer.portable(new_worker, target.skip_bad) if placer else new_worker
            outcomes = executor(transaction, portable, tasks)
        with closing(outcomes):
            for outcome in outcomes:
                batch.take(outcome)
                if batch.failure or summary.documents >= (
                    inf if target.limit is None else target.limit
                ):
                    break
        idle.clear()
        batch.finish(revise)
    for name in batch.appended_to if summary.commits else ():
        merge_after_append(target.store, name)
    if batch.failure:
        raise batch.failure
    summary.seconds = time.perf_counter() - started
    return summary


def _placer(
    target: Target, transaction: Transaction, schema: MessageSchema | None
) -> "Placer | None":
    if not target.placement.moves_documents:
        return None
    from steed.ingest.placing import Rule  # It brings in the sort.
    from steed.ingest.staging import Placer

    rule = Rule.of(target.store, target.placement, schema, target.layout)
    entry = None if target.replace else target.store.catalog.state().entries.get(target.table)
    present = entry.parts if entry else ()
    return Placer(rule, transaction, target.workers, present, target.is_new_placement)


class _Batch:
    """The outcomes that go into one commit."""

    def __init__(
        self,
        target: Target,
        transaction: Transaction,
        schema: MessageSchema | None,
        placer: "Placer | None",
    ) -> None:
        self._placer = placer
        self.summary = ImportSummary(target.table)
        self.failure: InputError | None = None  # What ended the import.
        self.appended_to: list[str] = []
        self._target = target
        self._transaction = transaction
        self._progress = target.progress or Progress(ImportSummary(target.table))
        self._is_protobuf = schema is not None
        self._added = _Addition(target, schema)
        self._rejected = _Addition(Target(target.store, target.workers, REJECTS))
        self._first_error: InputError | None = None

    def take(self, outcome: Outcome) -> None:
        rejects = self._rejects(outcome)
        if first := list(islice(rejects, 1)):
            self._rejected.extend(write_documents(self._transaction, chain(first, rejects)))
        for tree in outcome.outlines:  # Keys are to be in the order of the input.
            self._added.tree.merge(tree.emptied())
        self._added.extend(self._placer.take(outcome) if self._placer else outcome.parts)
        self.summary.documents += sum(part.documents for part in outcome.unplaced)
        self.summary.documents += sum(record.documents for record, _ in outcome.parts)
        self.summary.repeated_keys += outcome.repeated_keys
        self.summary.unknown_fields += outcome.unknown_fields

    def _rejects(self, outcome: Outcome) -> Iterator[dict[str, object]]:
        """Goes through the reports, and counts each."""
        progress = self._progress
        for report, faults in outcome.faults():
            tally = report.tally
            if report.first:
                progress.spot = tally.spot if tally else Spot()
            for found in faults:
                fault = found.after(progress.spot)
                if report.stopped and found is report.faults[-1]:
                    self.failure = fault.error(report.name)
                    break
                if self._first_error is None:
                    hint = "--skip-bad would keep nothing" if "skip-bad" in fault.hint else ""
                    self._first_error = fault.error(report.name, hint)
                self.summary.rejected += 1
                yield fault.reject(self._target.table, report.name)
            progress.spot = progress.spot.then(report.extent)
            self.summary.bytes += report.size
            if tally:
                tally.documents += report.documents
            if tally and report.text:
                tally.text.join(report.text)
                tally.spot, tally.place = progress.spot, report.place
                tally.is_finished = report.last

    def finish(self, revise: Callable[[Transaction], Change] | None) -> None:
        target, summary, progress = self._target, self.summary, self._progress
        if self.failure and not (target.keeps_good and summary.documents):
            return
        # With nothing good, the options are likelier to be wrong than all the records.
        is_doubtful = self._is_protobuf or target.replace or target.is_new_placement
        if self._first_error and is_doubtful and not (summary.documents or progress.total.commits):
            raise self._first_error
        if self._rejected.parts and target.table == REJECTS:
            raise InputError(f"bad records cannot be skipped in an import into {REJECTS} itself")
        if self._placer:
            self._added.extend(self._placer.finish())
        repeats = progress.repeats
        records = repeats.records_for(target.table, progress.entries) if repeats else {}
        if target.may_pass and not (summary.documents or summary.rejected or records):
            return
        listed = self._listing(records)
        revision = revise(self._transaction) if revise else None
        with put_off() if target.progress else nullcontext():  # So that the total is right.
            while not summary.commits:
                checkpoint()
                if any(entry.has_lost_start for entry in records):
                    records = {e: record for e, record in records.items() if not e.has_lost_start}
                    listed = self._listing(records)
                with suppress(StaleError):
                    self._transaction.commit(self._changes(revision, listed, list(records)))
                    summary.commits = 1
            progress.is_new_table |= self._added.is_new_table
            summary.gained_kinds = () if progress.is_new_table else self._added.gained_kinds
            summary.likely_root = likely_root(self._added.tree) if summary.documents == 1 else None
            progress.total.add(summary)
        if repeats:
            repeats.committed(records)
        additions = [(target.table, self._added), (REJECTS, self._rejected), (IMPORTS, listed)]
        self.appended_to = [name for name, new in additions if new.parts and not new.is_new_table]

    def _listing(self, records: dict[Entry, Record]) -> _Addition:
        listed = _Addition(Target(self._target.store, self._target.workers, IMPORTS))
        listed.extend(write_documents(self._transaction, (r._asdict() for r in records.values())))
        return listed

    def _changes(
        self, revision: Change | None, listed: _Addition, entries: list[Entry]
    ) -> dict[str, Change]:
        """A table that starts afresh loses its records in steed_imports, in the same commit."""
        target, repeats = self._target, self._progress.repeats
        seen = target.store.snapshot().state.entries.get(target.table)
        is_fresh = target.replace or seen is None
        forget = None
        if is_fresh and target.table != IMPORTS:
            forget = forgetting(target.store, self._transaction, lambda name: name == target.table)

        def change_table(table: Contents | None) -> Contents:
            is_as_seen = (table and table.parts) == (seen and seen.parts)
            if (is_fresh or table is None) and not is_as_seen:
                raise StaleError
            return self._added(revision(table) if revision else table)

        def change_imports(table: Contents | None) -> Contents:
            table = forget(table) if forget else table
            if repeats:
                repeats.ledger.read_at_commit(None if is_fresh else table)
                repeats.check(entries)
                repeats.check_starts(entries)
            return listed(table)

        changes: dict[str, Change] = {REJECTS: self._rejected} if self._rejected.parts else {}
        changes[target.table] = change_table
        return changes | ({IMPORTS: change_imports} if forget or listed.parts else {})
