"""The way in: `connect`, and the `Database` that it returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

from steed.execution.jobs import Control, Display, Job, checkpoint
from steed.execution.memory import Memory
from steed.execution.threads import Workers, available_cores
from steed.model.errors import QueryError, UsageError, user_errors
from steed.model.names import IMPORTS
from steed.model.paths import closest
from steed.model.sizes import default_memory_limit, parse_size
from steed.model.urls import is_url
from steed.storage.store import Snapshot, Store, TableVersion, temporary_store
from steed.table import Table

if TYPE_CHECKING:
    from steed.changes import TargetFor
    from steed.checking import CheckReport
    from steed.cluster.connection import Cluster
    from steed.ingest.importer import ImportSummary
    from steed.ingest.inputs import Source
    from steed.ingest.merging import Compaction
    from steed.ingest.series import CommitEvery
    from steed.model.user_function import UserFunction
    from steed.queries import Queries
    from steed.rebalancing import Rebalancing
    from steed.result import Result
    from steed.segments import SegmentInfo
    from steed.sql.literals import Parameters
    from steed.writing import Writing


def connect(
    path: str | os.PathLike[str] | None = None,
    *,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    read_only: bool = False,
    timeout: float | None = None,
    progress: bool = True,
    cluster: Any = None,
) -> Database:
    """Open the database in the directory `path`, which is made if need be.

    With no path the database is temporary. `threads` defaults to the cores at hand.
    `memory_limit`, in bytes or as text such as "2GB", bounds the cache and what queries hold.
    `timeout` is the default for `Database.sql`. With `progress`, work that takes over a second
    shows a bar, in a terminal or a notebook and nowhere else.
    `cluster` runs imports and queries on Dask: a scheduler's address, a `Client`, or "local" for
    a worker process for each of `threads`.
    """
    if threads is not None and (type(threads) is not int or threads < 1):
        raise UsageError(f"threads must be a whole number from 1 up, not {threads!r}")
    _check_timeout(timeout)
    _check_path(path)
    control = Control(timeout, _display if progress else None)
    limit = default_memory_limit() if memory_limit is None else parse_size(memory_limit)
    threads = threads or available_cores()
    with user_errors(), ExitStack() as on_failure:
        if cluster is not None:
            cluster = _open_cluster(cluster, threads, limit)
            on_failure.callback(cluster.close)
        # The other half is left for what queries hold while they run.
        if path is None:
            store = temporary_store(limit // 2)
        else:
            store = Store(Path(path).expanduser(), read_only, limit // 2, waiting=checkpoint)
        on_failure.pop_all()
    memory = Memory(limit, _spill_directory(store))
    memory.claim()
    return Database(store, Workers(threads, control, memory), read_only, cluster)


def _open_cluster(given: object, threads: int, memory_limit: int) -> Cluster:
    try:
        from steed.cluster.connection import open_cluster
    except ModuleNotFoundError as error:
        message = f"a cluster needs Dask, and {error.name} is not installed"
        raise UsageError(message, "pip install 'steed-db[cluster]'") from None
    return open_cluster(given, threads, memory_limit)


def _spill_directory(store: Store) -> Path | None:
    """The database's own, unless TMPDIR is set: the system's may be small, or be memory itself."""
    is_fit = store.files.durable and "TMPDIR" not in os.environ and os.access(store.path, os.W_OK)
    return store.path if is_fit else None


def _display() -> Display | None:
    from steed.progress import display

    return display()


def _check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike | None):
        raise UsageError(f"the path must be a str or a Path, not {type(path).__name__}")
    if "\0" in str(path):
        raise UsageError("a path cannot hold a NUL character")
    if isinstance(path, str) and is_url(path):
        raise UsageError("a database is a directory, not a URL", "imports and FROM read URLs")


def _check_directory(directory: object) -> None:
    if not directory or (isinstance(directory, str) and is_url(directory)):
        raise UsageError(f"a segment is a directory, not {directory!r}")
    _check_path(directory)


def _check_timeout(timeout: object) -> None:
    if timeout is not None and not (type(timeout) in (int, float) and timeout > 0):  # type: ignore[operator]
        raise UsageError(f"timeout must be a number of seconds above zero, not {timeout!r}")


def sql(
    query: str, parameters: Parameters | None = None, *, timeout: float | None = None
) -> Result:
    """Run a query on files alone: `steed.sql("SELECT count(*) FROM 'events.jsonl'")`."""
    with connect(read_only=True) as database:
        return database.sql(query, parameters, timeout=timeout)


class Database:
    """Tables of documents. Use it in a `with` block, or call `close`.

    It is safe to use from many threads at once, and so is each of its results.
    """

    def __init__(
        self, store: Store, workers: Workers, read_only: bool, cluster: Cluster | None = None
    ) -> None:
        self._open_store: Store | None = store
        self._workers = workers
        self._read_only = read_only
        self._cluster = cluster
        self._queries: Queries | None = None
        self._functions: dict[str, UserFunction] = {}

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
            if self._cluster is not None:
                self._cluster.close()
        self._open_store = self._queries = None

    @property
    def _store(self) -> Store:
        if self._open_store is None:
            raise UsageError("the database is closed")
        # It would wait for the threads that are waiting for it.
        if any(function.here.is_running for function in self._functions.values()):
            raise UsageError("a function cannot use the database that is calling it")
        return self._open_store

    def _writing(self) -> Writing:
        from steed.writing import Writing

        if self._read_only and not self._store.files.durable:
            hint = "name one before the SQL, or open one with steed.connect"
            raise UsageError("there is no database to change, so this is read-only", hint)
        if self._read_only:
            raise UsageError("the database is open read-only")
        return Writing(self._store, self._workers, self._cluster)

    @contextmanager
    def _changing(self) -> Iterator[TargetFor]:
        writing = self._writing()
        with writing.change():
            yield writing.target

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
        commit_every: CommitEvery = None,
        skip_imported: bool = False,
        partition_by: str | None = None,
        sort_by: str | Iterable[str] | None = None,
        primary_index: str | None = None,
        fallback: bool | None = None,
    ) -> ImportSummary:
        """Add the documents in files, globs, directories or binary streams: all of them, or none.

        `layout` is "column", "row" or "both"; by default the table's own, or else "column".
        `replace` puts the documents in place of the table's, atomically.
        `skip_bad` keeps the good documents, and puts bad records in the table `steed_rejects`.
        `root` is the path of the documents within each top-level value. `wrap` stores each value,
        of any kind, under that key. `encoding` is for text that is not UTF-8, -16 or -32.
        A name may be a URL, and the files may be Parquet, which is told by its first bytes.
        `commit_every` is "file", or a duration such as "10s" to follow a live stream; a failure
        then leaves what was committed. `skip_imported` passes over what the table already holds.
        A new table keeps its placement: `partition_by`, an SQL expression; `sort_by`, paths;
        `primary_index`, a path; and `fallback`, for a second copy in another segment.
        """
        return self._writing().import_json(
            table,
            source,
            layout,
            replace,
            skip_bad,
            root,
            wrap,
            encoding,
            commit_every,
            skip_imported,
            (partition_by, sort_by, primary_index, fallback),
        )

    def import_parquet(
        self,
        table: str,
        source: Source | Iterable[Source],
        *,
        layout: str | None = None,
        replace: bool = False,
        commit_every: CommitEvery = None,
        skip_imported: bool = False,
        partition_by: str | None = None,
        sort_by: str | Iterable[str] | None = None,
        primary_index: str | None = None,
        fallback: bool | None = None,
    ) -> ImportSummary:
        """Add the rows of Parquet files: all of them, or none. The rest is as for `import_json`."""
        return self.import_json(
            table,
            source,
            layout=layout,
            replace=replace,
            commit_every=commit_every,
            skip_imported=skip_imported,
            partition_by=partition_by,
            sort_by=sort_by,
            primary_index=primary_index,
            fallback=fallback,
        )

    def import_protobuf(
        self,
        table: str,
        source: Source | Iterable[Source],
        *,
        proto: Any = None,
        message: Any = None,
        framing: str = "varint",
        include: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
        root: str | None = None,
        layout: str | None = None,
        replace: bool = False,
        skip_bad: bool = False,
        commit_every: CommitEvery = None,
        skip_imported: bool = False,
        partition_by: str | None = None,
        sort_by: str | Iterable[str] | None = None,
        primary_index: str | None = None,
        fallback: bool | None = None,
    ) -> ImportSummary:
        """Add Protobuf messages: all of them, or none.

        `proto` is a .proto file, whose imports are also sought in `include`; a descriptor set; or
        a generated class. `message` names the type, if there is a choice. An append needs neither.
        `framing` is varint, u32be, u32le, tfrecord, single or text. `root` is the path of a
        message field whose values are the documents. The rest is as for `import_json`.
        """
        return self._writing().import_protobuf(
            table,
            source,
            proto,
            message,
            framing,
            include,
            root,
            layout,
            replace,
            skip_bad,
            commit_every,
            skip_imported,
            (partition_by, sort_by, primary_index, fallback),
        )

    def insert(
        self,
        table: str,
        documents: Any,
        *,
        layout: str | None = None,
        partition_by: str | None = None,
        sort_by: str | Iterable[str] | None = None,
        primary_index: str | None = None,
        fallback: bool | None = None,
    ) -> ImportSummary:
        """Add dicts, Protobuf messages of one type, DataFrames or Arrow data: all of them, or none.

        `documents` is an iterable of them, or just one. The rest is as for `import_json`.
        """
        return self._writing().insert(
            table, documents, layout, (partition_by, sort_by, primary_index, fallback)
        )

    def compact(self, table: str | None = None) -> list[Compaction]:
        """Merge the small parts of a table, or of each, and remove the files that nothing needs.

        Documents keep their order. It returns each table's parts and bytes, before and after.
        """
        from steed.ingest.merging import compact

        with self._changing(), Job(self._workers.control, "Compacting"):
            names = self.tables() if table is None else [self.table(table).name]
            return compact(self._store, self._workers, names)

    def segments(self) -> list[SegmentInfo]:
        """The directories that hold parts, the database's own first, and what each has."""
        from steed.segments import list_segments

        with user_errors():
            return list_segments(self._store)

    def add_segment(self, directory: str | os.PathLike[str]) -> None:
        """Put new parts in this empty directory too; `rebalance` gives it a share of the old.

        It may instead be the new place of a segment that has moved.
        """
        from steed.segments import add_segment

        _check_directory(directory)
        with self._changing(), Job(self._workers.control, "Adding a segment"):
            add_segment(self._store, directory)

    def remove_segment(
        self, directory: str | os.PathLike[str], *, discard: bool = False
    ) -> list[Rebalancing]:
        """Move a segment's parts to the others, and stop using it. It returns what moved.

        If it is absent, `discard` gives up the documents that have no copy elsewhere.
        """
        from steed.segments import remove_segment

        _check_directory(directory)
        with self._changing(), Job(self._workers.control, "Removing a segment"):
            return remove_segment(self._store, self._workers, directory, discard)

    def rebalance(self) -> list[Rebalancing]:
        """Give each segment its share, and restore fallback copies. It returns what moved."""
        from steed.rebalancing import rebalance

        with self._changing(), Job(self._workers.control, "Rebalancing"):
            return rebalance(self._store, self._workers)

    def _convert(self, table: str, layout: str) -> None:
        self._writing().convert(table, partial(self._version_of, table), layout)

    def sql(
        self, query: str, parameters: Parameters | None = None, *, timeout: float | None = None
    ) -> Result:
        """Run a statement. `?` and `$1` take their values from a list, and `$name` from a dict.

        After `timeout` seconds of work, here or in one reading of the result, it raises
        `Interrupted`. The time that a reader takes between rows does not count.
        """
        _check_timeout(timeout)
        queries, control = self._current_queries(), self._workers.control
        with user_errors(), Job(control, "Query", timeout or control.timeout):
            return queries.run(query, parameters, self._changing)

    def interrupt(self) -> None:
        """From any thread, stop all that is running on this database: each raises `Interrupted`.

        A change that is stopped leaves nothing behind, and later calls work as usual.
        """
        self._workers.control.interrupts += 1

    def _current_queries(self) -> Queries:
        store = self._store
        queries = self._queries
        if queries is None or queries.functions is not self._functions:
            from steed.queries import Queries  # sqlglot is slow to import.

            queries = self._queries = Queries(store, self._workers, self._functions, self._cluster)
        return queries

    def create_function(
        self,
        name: str,
        fn: Callable[..., Any],
        *,
        returns: str | type | None = None,
        vectorized: bool = False,
        deterministic: bool = False,
        takes_nulls: bool = False,
    ) -> None:
        """Let SQL call `fn`, until the database is closed. It replaces one of the same name.

        `fn` takes and gives plain values; or if `vectorized`, Arrow arrays of one length.
        `returns` is the kind of its results, such as "integer" or str; by default they may be any.
        A `deterministic` one gives like results for like arguments, so calls may be saved.
        A NULL argument gives NULL without a call, unless it `takes_nulls`.
        """
        from steed.model.user_function import UserFunction

        if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
            raise UsageError(f"{name!r} cannot be the name of a function")
        if not callable(fn):
            raise UsageError(f"expected a function, not {type(fn).__name__}")
        name = name.lower()
        if name not in self._functions and self._current_queries().is_taken(name):
            raise UsageError(f"{name} is built into the SQL", hint="choose another name")
        function = UserFunction(name, fn, returns, vectorized, deterministic, takes_nulls)
        # A new mapping, so that no plan which was made with the old one is used again.
        self._functions = self._functions | {name: function}

    def remove_function(self, name: str) -> None:
        """Results that are still held keep the function."""
        if not isinstance(name, str) or name.lower() not in self._functions:
            raise UsageError(f"create_function has made no function {name!r}")
        self._functions = {n: f for n, f in self._functions.items() if n != name.lower()}

    def check(self, *, set_aside: bool = False) -> CheckReport:
        """Verify the catalog and every byte of every part. What is wrong is reported, not raised.

        `set_aside` moves damaged parts out of their tables, to the database's folder `damaged`.
        """
        from steed.checking import check

        if set_aside:
            self._writing()  # It refuses if there may be no change.
        with user_errors(), Job(self._workers.control, "Checking"):
            return check(self._store, self._workers, set_aside)

    def tables(self) -> list[str]:
        """The names of the tables, in order. `steed_imports` is left out."""
        return [name for name in self._snapshot().names(views=False) if name != IMPORTS]

    def views(self) -> list[str]:
        """The names of the views, in order."""
        return self._snapshot().names(views=True)

    def _snapshot(self) -> Snapshot:
        with user_errors():
            return self._store.snapshot()

    def table(self, name: str) -> Table:
        """The table of that name, to read, export or convert."""
        if not isinstance(name, str):
            raise UsageError(f"a table's name must be a str, not {type(name).__name__}")
        self._version_of(name)
        return Table(
            name, partial(self._version_of, name), partial(self._convert, name), self._workers
        )

    def _version_of(self, name: str) -> TableVersion:
        with user_errors():
            version = self._store.table(name)
        if version is None and name in self.views():
            raise QueryError(
                f'"{name}" is a view, not a table', "query it, or use DESCRIBE or COPY"
            )
        if version is None:
            near = closest(name, self.tables())
            raise QueryError(
                f'there is no table "{name}"', f'did you mean "{near}"?' if near else ""
            )
        return version
