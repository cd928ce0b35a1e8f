"""The ways to change a database. A program that only reads never imports them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from steed.execution.jobs import Job
from steed.execution.threads import Workers
from steed.ingest import importer, loading, protobuf
from steed.ingest.choices import NO_CHOICES, Choices
from steed.ingest.conversion import convert
from steed.ingest.importer import CallerError, ImportSummary, Target
from steed.ingest.inputs import Input, Source, find_inputs
from steed.ingest.ledger import forget_emptied
from steed.ingest.options import JsonOptions
from steed.ingest.pace import Pace
from steed.ingest.series import CommitEvery, Series, parse_commit_every
from steed.ingest.streams import check_encoding
from steed.ingest.wire_format import wire_format
from steed.model.errors import InputError, StorageError, UsageError, user_errors
from steed.model.messages import MessageSchema
from steed.model.names import IMPORTS, REJECTS
from steed.model.paths import parse_paths
from steed.model.placement import UNPLACED
from steed.model.urls import is_url
from steed.storage.catalog import View, wrong_sort
from steed.storage.part_file import LAYOUTS
from steed.storage.part_writer import too_few_segments
from steed.storage.segment_map import HOME
from steed.storage.store import Store, TableVersion
from steed.storage.sweeping import sweep

if TYPE_CHECKING:
    from steed.cluster.connection import Cluster

Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
ChoiceValues = tuple[str | None, str | Iterable[str] | None, str | None, bool | None]


class Writing:
    """`Database` documents these."""

    def __init__(self, store: Store, workers: Workers, cluster: Cluster | None = None) -> None:
        self._store = store
        self._workers = workers
        self._cluster = cluster

    def target(
        self,
        table: str,
        layout: str | None,
        replace: bool = False,
        skip_bad: bool = False,
        choices: Choices = NO_CHOICES,
    ) -> tuple[Target, TableVersion | None]:
        """Where a write goes, and the table that it adds to, if there is one, with no lease."""
        importer.check_table_name(table)
        if layout not in (None, *LAYOUTS):
            raise UsageError(f"the layout must be column, row or both, not {layout!r}")
        with user_errors():
            present = self._store.snapshot().find(table)
        if isinstance(present, View):
            raise wrong_sort(table, is_view=True)
        if layout and present and layout != present.layout and not replace:
            raise UsageError(
                f'table "{table}" has the layout {present.layout}, not {layout}',
                hint="leave the layout out to append, or convert the table first",
            )
        layout = layout or (present.layout if present else "column")
        placement = choices.placement(table, present.placement if present else None, replace)
        if placement != UNPLACED and table in (IMPORTS, REJECTS):
            raise UsageError(f"{table} is written by every import, so it cannot have a placement")
        if (
            choices.fallback
            and (replace or not present)
            and self._store.segments.map.staying == [HOME]
        ):
            raise too_few_segments()
        is_new = choices != NO_CHOICES and (replace or not present) and placement.moves_documents
        target = Target(
            self._store,
            self._workers,
            table,
            layout,
            replace,
            skip_bad,
            placement=placement,
            is_new_placement=is_new,
        )
        return target, None if replace else present

    def _schema_for(self, table: TableVersion | None, is_protobuf: bool) -> MessageSchema | None:
        if table is not None:
            importer.check_same_format(table.name, table.schema, is_protobuf)
        return table.schema if table else None

    @contextmanager
    def change(self) -> Iterator[None]:
        try:
            with user_errors(InputError):
                before = self._store.snapshot().state
                yield
        except CallerError as carrier:
            raise carrier.args[0] from None
        # Give back the space of replaced parts. What fails here is left for the next time.
        with suppress(OSError, StorageError):
            forget_emptied(self._store, before)
            sweep(self._store)

    def _job(self, title: str) -> Job:
        return Job(self._workers.control, title)

    def import_json(
        self,
        table: str,
        source: Source | Iterable[Source],
        layout: str | None,
        replace: bool,
        skip_bad: bool,
        root: str | None,
        wrap: str | None,
        encoding: str | None,
        commit_every: CommitEvery,
        skip_imported: bool,
        choices: ChoiceValues,
    ) -> ImportSummary:
        target, present = self.target(table, layout, replace, skip_bad, Choices(*choices))
        self._schema_for(present, is_protobuf=False)
        _check_strings(wrap=wrap, encoding=encoding)
        encoding = encoding and check_encoding(encoding)
        options = JsonOptions(
            _root_path(root),
            wrap,
            encoding,
            skip_bad,
            target.layout,
            notes_lines=bool(target.placement.partition_by),
        )
        series = Series(target, commit_every, skip_imported)

        def load(into: Target, inputs: list[Input], pace: Pace | None) -> ImportSummary:
            if self._cluster is not None:
                from steed.cluster.imports import import_files

                return import_files(self._cluster, options, into, inputs, pace)
            return loading.import_files(into, inputs, options, pace)

        with series.accounting(), self.change(), self._job(f"Importing {table}"):
            summary = series.run(find_inputs(source), load, options.root, encoding)
        if root or wrap:
            summary.likely_root = None
        return summary

    def import_protobuf(
        self,
        table: str,
        source: Source | Iterable[Source],
        proto: Any,
        message: Any,
        framing: str,
        include: Folders,
        root: str | None,
        layout: str | None,
        replace: bool,
        skip_bad: bool,
        commit_every: CommitEvery,
        skip_imported: bool,
        choices: ChoiceValues,
    ) -> ImportSummary:
        target, present = self.target(table, layout, replace, skip_bad, Choices(*choices))
        kept = self._schema_for(present, is_protobuf=True)
        series = Series(target, commit_every, skip_imported)
        with series.accounting(), self.change(), self._job(f"Importing {table}"):
            given = None
            if proto is not None or not isinstance(message, str | None):
                from steed.ingest.descriptors import load_schema  # protobuf is slow to import.

                folders = [include] if isinstance(include, str | os.PathLike) else include
                given = load_schema(proto, message, list(folders or ()))
            elif replace and (old := self._store.snapshot().table(table)):
                kept = old.schema
            form = wire_format(given, kept, framing, _root_path(root), bool(message))
            if given is None and message and not f".{form.message}".endswith(f".{message}"):
                raise UsageError(f"without a schema, the messages are {form.message}")
            load = partial(protobuf.import_protobuf, form)
            if self._cluster is not None:
                from steed.cluster.imports import import_protobuf

                load = partial(import_protobuf, self._cluster, form)
            return series.run(find_inputs(source), load, _root_path(root), "utf-8")

    def insert(
        self, table: str, documents: Any, layout: str | None, choices: ChoiceValues
    ) -> ImportSummary:
        target, present = self.target(table, layout, choices=Choices(*choices))
        if loading.is_instance(documents, "steed.result", "Result"):
            return self._insert_result(target, present, documents)
        first, documents = loading.first_and_all(documents)
        is_protobuf = hasattr(first[0], "DESCRIPTOR") if first else bool(present and present.schema)
        kept = self._schema_for(present, is_protobuf)
        # The caller's generator may be printing, so this shows no progress.
        with self.change(), self._job(""):
            if not is_protobuf:
                return loading.insert_items(target, first, documents)
            from steed.ingest.descriptors import load_schema

            given = load_schema(first[0], None) if first else None
            form = wire_format(given, kept, "varint", (), True)
            # Only the caller's thread may run the caller's generator.
            return protobuf.insert_messages(target.on_this_thread(), documents, form)

    def _insert_result(
        self, target: Target, present: TableVersion | None, result: Any
    ) -> ImportSummary:
        """Not by way of Arrow, which would turn missing keys into nulls."""
        from steed.ingest.query_rows import store_rows

        self._schema_for(present, is_protobuf=False)
        with self.change(), self._job(f"Inserting into {target.table}"):
            return store_rows(target, result._rows.execution, result._rows.as_documents)

    def convert(self, table: str, current: Callable[[], TableVersion], layout: str) -> None:
        target, _ = self.target(table, layout or "", replace=True)
        with self.change(), self._job(f"Converting {table}"):
            convert(self._store, self._workers, current(), target.layout)


def check_before_creating(files: Iterable[str], commit_every: CommitEvery) -> None:
    """Once made, a database cannot be taken away again, as another process may have opened it."""
    parse_commit_every(commit_every)
    find_inputs(file for file in files if not is_url(file))


def _check_strings(**options: object) -> None:
    for name, value in options.items():
        if not isinstance(value, str | None):
            raise UsageError(f"{name} must be a str, not {type(value).__name__}")


def _root_path(root: str | None) -> tuple[str, ...]:
    _check_strings(root=root)
    paths = [()] if root is None else parse_paths(root)
    if len(paths) > 1:
        raise UsageError(f"the root must be one path, not {root!r}")
    return paths[0]
