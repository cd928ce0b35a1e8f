"""An import from start to commit."""

import dataclasses
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, Protocol

from steed.execution.jobs import expect
from steed.execution.threads import Workers
from steed.ingest.dicts import DictParts
from steed.ingest.faults import Spot
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.pieces import plan_tasks
from steed.ingest.shredder import Outcome, Shredder
from steed.model.errors import InputError, StorageError, UsageError
from steed.model.kinds import join_words, plural
from steed.model.messages import MessageSchema
from steed.model.schema import gained_kinds, likely_root
from steed.storage.catalog import Change, Contents, already_there
from steed.storage.part_file import PartRecord
from steed.storage.store import Store
from steed.storage.transaction import Transaction
from steed_ext.tree import Tree

REJECTS = "steed_rejects"


@dataclass
class ImportSummary:
    table: str
    documents: int = 0
    bytes: int = 0  # Of input, after any decompression.
    seconds: float = 0
    rejected: int = 0
    repeated_keys: int = 0
    unknown_fields: int = 0  # Of Protobuf messages; they are kept.
    gained_kinds: tuple[str, ...] = ()  # Paths that now mix kinds, or mix more of them.
    likely_root: str | None = None  # If the input was one document around a long array of objects.

    def __str__(self) -> str:
        size = (
            f"{self.bytes / 1e6:,.1f} MB" if self.bytes >= 100_000 else plural(self.bytes, "byte")
        )
        notes = [
            f"imported {plural(self.documents, 'document')} ({size})"
            f" into {self.table} in {self.seconds:.2f} s"
        ]
        if self.rejected:
            notes.append(f"{plural(self.rejected, 'bad record')} rejected, see {REJECTS}")
        if self.repeated_keys:
            notes.append(f"{plural(self.repeated_keys, 'repeated key')}, the last value kept")
        if self.unknown_fields:
            notes.append(f"{plural(self.unknown_fields, 'unknown field')} kept under $unknown")
        if paths := list(self.gained_kinds):
            shown = paths if len(paths) <= 5 else [*paths[:4], f"{len(paths) - 4} more paths"]
            notes.append(f"{join_words(shown)} gained a kind")
        if self.likely_root:
            notes.append(f"to make each of its elements a document, use --root {self.likely_root}")
        return "; ".join(notes)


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

    def on_this_thread(self) -> "Target":
        return dataclasses.replace(self, workers=Workers(1))


class Worker(Protocol):
    def run(self, task: Any) -> Outcome: ...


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
            table = Contents(Tree(), [], self._target.layout, schema)
        # Another process may have made the table, or changed its schema, since the import began.
        check_same_format(self._target.table, table.schema, schema is not None)
        if table.schema and schema:
            schema = table.schema.merged_with(schema)
        self.gained_kinds = gained_kinds(table.tree, self.tree)
        table.tree.merge(self.tree)
        return table._replace(parts=table.parts + self.parts, schema=schema)


def expect_bytes(inputs: list[Input]) -> None:
    sizes = [source.size for source in inputs]
    expect("byte", None if None in sizes else sum(filter(None, sizes)))


def import_json(target: Target, inputs: list[Input], options: JsonOptions) -> ImportSummary:
    if options.limit is not None:  # Counting documents takes reading them in order.
        target = dataclasses.replace(target.on_this_thread(), limit=options.limit)
    expect_bytes(inputs)
    with ExitStack() as streams:
        tasks = plan_tasks(inputs, options, target.workers.threads, streams)
        summary = run_import(target, tasks, lambda into: Shredder(into, options))
    if options.root or options.wrap:
        summary.likely_root = None
    return summary


class CallerError(Exception):
    """Carries an OSError from the caller's generator past the rewording of Steed's own."""


def run_import(
    target: Target,
    tasks: Iterable[Any],
    new_worker: Callable[[Transaction], Worker],
    schema: MessageSchema | None = None,
    revise: Callable[[Transaction], Change] | None = None,
) -> ImportSummary:
    """Run the tasks side by side, and commit their parts in order.

    `revise` gives a change to the table's present parts, for the same commit.
    """
    started = time.perf_counter()
    summary = ImportSummary(target.table)
    idle: list[Worker] = []
    added = _Addition(target, schema)
    rejected = _Addition(Target(target.store, target.workers, REJECTS))
    first_error = None
    with Transaction(target.store) as transaction:

        def run(task: Any) -> Outcome:
            try:
                worker = idle.pop()
            except IndexError:
                worker = new_worker(transaction)
            outcome = worker.run(task)
            idle.append(worker)
            return outcome

        spot = Spot()
        with closing(target.workers.map(run, tasks)) as outcomes:
            for outcome in outcomes:
                rejects = []
                for report in outcome.reports:
                    spot = Spot() if report.first else spot
                    found = [fault.after(spot) for fault in report.faults]
                    if report.stopped:
                        raise found[-1].error(report.name)
                    if found and first_error is None:
                        hint = (
                            "--skip-bad would keep nothing" if "skip-bad" in found[0].hint else ""
                        )
                        first_error = found[0].error(report.name, hint)
                    rejects += [fault.reject(target.table, report.name) for fault in found]
                    spot = spot.then(report.extent)
                    summary.bytes += report.size
                added.extend(outcome.parts)
                if rejects:
                    kept = DictParts(iter(rejects))
                    rejected.extend([transaction.write(builder, "column") for builder in kept])
                summary.documents += sum(record.documents for record, _ in outcome.parts)
                summary.rejected += len(rejects)
                summary.repeated_keys += outcome.repeated_keys
                summary.unknown_fields += outcome.unknown_fields
                if target.limit is not None and summary.documents >= target.limit:
                    break
        # With nothing good, the options are likelier to be wrong than all the records.
        if first_error and not summary.documents and (schema or target.replace):
            raise first_error
        if rejected.parts and target.table == REJECTS:
            raise InputError(f"bad records cannot be skipped in an import into {REJECTS} itself")
        changes: dict[str, Change] = {REJECTS: rejected} if rejected.parts else {}
        revision = revise(transaction) if revise else None
        changes[target.table] = (lambda table: added(revision(table))) if revision else added
        transaction.commit(changes)
    summary.gained_kinds = added.gained_kinds
    summary.likely_root = likely_root(added.tree) if summary.documents == 1 else None
    summary.seconds = time.perf_counter() - started
    return summary
