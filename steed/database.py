"""The way in: `connect`, and the `Database` that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

from steed.execution.threads import Workers, available_cores
from steed.ingest import importer
from steed.ingest.conversion import convert
from steed.ingest.importer import ImportSummary
from steed.ingest.inputs import Source, find_inputs
from steed.ingest.options import JsonOptions
from steed.ingest.streams import check_encoding
from steed.model.errors import InputError, QueryError, StorageError, UsageError, user_errors
from steed.model.paths import closest, parse_paths
from steed.model.sizes import default_memory_limit, parse_size
from steed.storage.part_file import LAYOUTS
from steed.storage.store import Store, TableVersion, temporary_store
from steed.table import Table

if TYPE_CHECKING:
    from steed.queries import Queries
    from steed.result import Result
    from steed.sql.literals import Parameters


def connect(
    path: str | os.PathLike[str] | None = None,
    *,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    read_only: bool = False,
) -> Database:
    """Open the database in the directory `path`, which is made if need be.

    With no path the database is temporary. `threads` defaults to the cores at hand.
    `memory_limit`, in bytes or as text such as "2GB", bounds the cache of decoded columns.
    """
    if threads is not None and (type(threads) is not int or threads < 1):
        raise UsageError(f"threads must be a whole number from 1 up, not {threads!r}")
    limit = default_memory_limit() if memory_limit is None else parse_size(memory_limit)
    with user_errors():
        # The other half is left for what queries hold while they run.
        if path is None:
            store = temporary_store(limit // 2)
        else:
            store = Store(Path(path).expanduser(), read_only, limit // 2)
    return Database(store, Workers(threads or available_cores()), read_only)


def sql(query: str, parameters: Parameters | None = None) -> Result:
    """Run a query on files alone: `steed.sql("SELECT count(*) FROM 'events.jsonl'")`."""
    with connect() as database:
        return database.sql(query, parameters)


class Database:
    """Tables of documents. Use it in a `with` block, or call `close`."""

    def __init__(self, store: Store, workers: Workers, read_only: bool) -> None:
        self._open_store: Store | None = store
        self._workers = workers
        self._read_only = read_only
        self._queries: Queries | None = None

    def __enter__(self) -> Database:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        """Results that are still held stay readable."""
        if self._open_store is not None:
            self._open_store.close()
            self._workers.close()
        self._open_store = self._queries = None

    @property
    def _store(self) -> Store:
        if self._open_store is None:
            raise UsageError("the database is closed")
        return self._open_store

    def _store_for_writing(self, table: str) -> Store:
        if self._read_only:
            raise UsageError("the database is open read-only")
        if not (isinstance(table, str) and table and table.isprintable()):
            raise UsageError(f"{table!r} cannot be the name of a table")
        return self._store

    def import_json(
        self,
        table: str,
        source: Source | Iterable[Source],
        *,
        layout: str | None = None,
        replace: bool = False,
        skip_bad: bool = False,
        root: str | None = None,
        wrap: str | None = None,
        encoding: str | None = None,
    ) -> ImportSummary:
        """Add the documents in files, globs, directories or binary streams: all of them, or none.

        `layout` is "column", "row" or "both"; by default the table's own, or else "column".
        `replace` puts the documents in place of the table's, atomically.
        `skip_bad` keeps the good documents, and puts bad records in the table `steed_rejects`.
        `root` is the path of the documents within each top-level value. `wrap` stores each value,
        of any kind, under that key. `encoding` is for text that is not UTF-8, -16 or -32.
        """
        store = self._store_for_writing(table)
        for name, value in {"root": root, "wrap": wrap, "encoding": encoding}.items():
            if not isinstance(value, str | None):
                raise UsageError(f"{name} must be a str, not {type(value).__name__}")
        roots = [()] if root is None else parse_paths(root)
        if len(roots) > 1:
            raise UsageError(f"the root must be one path, not {root!r}")
        layout = self._layout_for(table, layout, may_differ=replace)
        options = JsonOptions(
            roots[0], wrap, encoding and check_encoding(encoding), skip_bad, layout
        )
        with user_errors(InputError):
            inputs = find_inputs(source)
            summary = importer.import_json(store, self._workers, table, inputs, options, replace)
        self._sweep()
        return summary

    def insert(
        self,
        table: str,
        documents: Iterable[dict[str, Any]] | dict[str, Any],
        *,
        layout: str | None = None,
    ) -> ImportSummary:
        """Add dicts as documents: all of them, or none. `layout` is as for `import_json`."""
        store = self._store_for_writing(table)
        layout = self._layout_for(table, layout, may_differ=False)
        if isinstance(documents, Mapping) or not isinstance(documents, Iterable):
            documents = [documents]  # type: ignore[list-item]
        summary = importer.insert_documents(store, table, documents, layout)
        self._sweep()
        return summary

    def _layout_for(self, table: str, wanted: str | None, may_differ: bool) -> str:
        if wanted is not None and wanted not in LAYOUTS:
            raise UsageError(f"the layout must be column, row or both, not {wanted!r}")
        present = self._store.catalog.layout(table)
        if wanted and present and wanted != present and not may_differ:
            raise UsageError(
                f'table "{table}" has the layout {present}, not {wanted}',
                hint="leave the layout out to append, or convert the table first",
            )
        return wanted or present or "column"

    def _convert(self, table: str, layout: str) -> None:
        store = self._store_for_writing(table)
        if self._layout_for(table, layout, may_differ=True) != store.catalog.layout(table):
            with user_errors():
                convert(store, self._workers, self._version_of(table), layout)
        self._sweep()

    def _sweep(self) -> None:
        """Give back the space of replaced parts. What fails here is left for the next time."""
        self._queries = None  # Its plans hold on to the tables' old versions.
        with suppress(OSError, StorageError):
            self._store.sweep()

    def sql(self, query: str, parameters: Parameters | None = None) -> Result:
        """Run a query. `?` and `$1` take their values from a list, and `$name` from a dict."""
        store = self._store
        if self._queries is None:
            from steed.queries import Queries  # sqlglot is slow to import.

            self._queries = Queries(store, self._workers)
        with user_errors():
            return self._queries.run(query, parameters)

    def tables(self) -> list[str]:
        """The names of the tables, in order."""
        return self._store.catalog.names()

    def table(self, name: str) -> Table:
        self._version_of(name)
        return Table(
            name, partial(self._version_of, name), partial(self._convert, name), self._workers
        )

    def _version_of(self, name: str) -> TableVersion:
        with user_errors():
            self._store.refresh()
            version = self._store.table(name)
        if version is None:
            near = closest(name, self.tables())
            raise QueryError(
                f'there is no table "{name}"', f'did you mean "{near}"?' if near else ""
            )
        return version
