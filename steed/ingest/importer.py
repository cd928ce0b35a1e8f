"""An import from start to commit."""

import io
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from steed.execution.threads import Workers
from steed.ingest.faults import Spot
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.pieces import Piece, already_open, plan_tasks
from steed.ingest.shredder import BLOCK_BYTES, Outcome, Shredder
from steed.model.errors import InputError, user_errors
from steed.model.kinds import join_words, plural
from steed.model.schema import gained_kinds, likely_root
from steed.storage.catalog import Contents
from steed.storage.part_file import PartRecord
from steed.storage.store import Store
from steed.storage.transaction import Transaction
from steed_ext.objects import dump_documents
from steed_ext.tree import Tree

REJECTS = "steed_rejects"


@dataclass
class ImportSummary:
    table: str
    documents: int = 0
    bytes: int = 0  # Of JSON text.
    seconds: float = 0
    rejected: int = 0
    repeated_keys: int = 0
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
        if paths := list(self.gained_kinds):
            shown = paths if len(paths) <= 5 else [*paths[:4], f"{len(paths) - 4} more paths"]
            notes.append(f"{join_words(shown)} gained a kind")
        if self.likely_root:
            notes.append(f"to make each of its elements a document, use --root {self.likely_root}")
        return "; ".join(notes)


class _Addition:
    """New parts for a table, as a change for the catalog."""

    def __init__(self, layout: str, replace: bool = False) -> None:
        self.tree = Tree()
        self.parts: list[PartRecord] = []
        self.gained_kinds: tuple[str, ...] = ()
        self._layout = layout
        self._replace = replace

    def extend(self, parts: list[tuple[PartRecord, Tree]]) -> None:
        for record, tree in parts:
            self.tree.merge(tree)
            self.parts.append(record)

    def __call__(self, table: Contents | None) -> Contents:
        if table is None or self._replace:
            table = Contents(Tree(), [], self._layout)
        self.gained_kinds = gained_kinds(table.tree, self.tree)
        table.tree.merge(self.tree)
        return table._replace(parts=table.parts + self.parts)


def import_json(
    store: Store,
    workers: Workers,
    table: str,
    inputs: list[Input],
    options: JsonOptions,
    replace: bool = False,
) -> ImportSummary:
    if options.limit is not None:  # Counting documents takes reading them in order.
        workers = Workers(1)
    with ExitStack() as streams:
        tasks = plan_tasks(inputs, options, workers.threads, streams)
        return _import(store, workers, table, tasks, options, replace)


def insert_documents(
    store: Store, table: str, documents: Iterable[object], layout: str
) -> ImportSummary:
    try:
        with user_errors(InputError):
            # On the caller's thread, which is the only one that may run the caller's generator.
            return _import(
                store, Workers(1), table, [_task_of(documents)], JsonOptions(layout=layout), False
            )
    except _CallerError as carrier:
        raise carrier.args[0] from None


class _CallerError(Exception):
    """Carries an OSError from the caller's generator past the rewording of Steed's own."""


def _import(
    store: Store,
    workers: Workers,
    table: str,
    tasks: Iterable[list[Piece]],
    options: JsonOptions,
    replace: bool,
) -> ImportSummary:
    started = time.perf_counter()
    summary = ImportSummary(table)
    cancel = threading.Event()
    idle: list[Shredder] = []
    with Transaction(store) as transaction:

        def run(task: list[Piece]) -> Outcome:
            try:
                shredder = idle.pop()
            except IndexError:
                shredder = Shredder(transaction, options, cancel)
            outcome = shredder.run(task)
            idle.append(shredder)
            return outcome

        added = {table: _Addition(options.layout, replace)}
        spot = Spot()
        with closing(workers.map(run, tasks, cancel)) as outcomes:
            for outcome in outcomes:
                rejects = []
                for report in outcome.reports:
                    spot = Spot() if report.first else spot
                    found = [fault.after(spot) for fault in report.faults]
                    if report.stopped:
                        raise found[-1].error(report.name)
                    rejects += [fault.reject(table, report.name) for fault in found]
                    spot = spot.then(report.extent)
                    summary.bytes += report.size
                added[table].extend(outcome.parts)
                summary.documents += sum(record.documents for record, _ in outcome.parts)
                if rejects:
                    keeper = Shredder(transaction, JsonOptions(), cancel)
                    kept = keeper.run(_task_of(rejects)).parts
                    added.setdefault(REJECTS, _Addition("column")).extend(kept)
                summary.rejected += len(rejects)
                summary.repeated_keys += outcome.repeated_keys
                if options.limit is not None and summary.documents >= options.limit:
                    break
        transaction.commit(added)
    summary.gained_kinds = added[table].gained_kinds
    if summary.documents == 1 and not (options.root or options.wrap):
        summary.likely_root = likely_root(added[table].tree)
    summary.seconds = time.perf_counter() - started
    return summary


class _DocumentText(io.RawIOBase):
    """Python objects as JSON lines, so that one parser decides how every document is stored."""

    def __init__(self, documents: Iterator[object]) -> None:
        self._documents = documents
        self._pending = memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        if not self._pending:
            try:
                self._pending = memoryview(dump_documents(self._documents, BLOCK_BYTES // 4))
            except OSError as error:
                raise _CallerError(error) from None
        size = min(len(buffer), len(self._pending))
        buffer[:size] = self._pending[:size]
        self._pending = self._pending[size:]
        return size


def _task_of(documents: Iterable[object]) -> list[Piece]:
    return [Piece(Input("the documents"), already_open(_DocumentText(iter(documents))), 0)]
