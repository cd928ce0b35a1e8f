"""From SQL text to a running query, for one database."""

from steed.execution.batch import Batch
from steed.execution.pipeline import Pipeline
from steed.execution.planner import Execution
from steed.execution.threads import Workers
from steed.ingest.importer import Target, import_json
from steed.ingest.inputs import find_inputs
from steed.ingest.options import JsonOptions
from steed.model.errors import InputError, QueryError, UsageError
from steed.model.shapes import STRING
from steed.plan.explain import explain
from steed.plan.expressions import Column
from steed.plan.nodes import OneRow, Output, Query
from steed.plan.optimizer import optimize
from steed.result import Result
from steed.sql.dialect import Statement, parse
from steed.sql.file_needs import documents_needed, keys_needed
from steed.sql.literals import Parameters
from steed.sql.select import bind
from steed.storage.store import Store, TableVersion, temporary_store
from steed_ext.objects import from_objects

_PLANS_KEPT = 256


class _Tables:
    """What one statement can read. A file becomes a temporary table of just what it needs."""

    def __init__(self, store: Store, workers: Workers, statement: Statement) -> None:
        self.table = store.table
        self.names = store.catalog.names
        self.files: dict[str, TableVersion] = {}
        self.read_ahead = 1  # Times the documents that a bare LIMIT needs.
        self.stopped_early = False
        self._cache_limit = store.cache.limit
        self._workers = workers
        self._statement = statement

    def view(self, name: str) -> str | None:
        return None

    def function(self, name: str) -> object | None:
        return None

    def file(self, pattern: str) -> TableVersion:
        if pattern not in self.files:
            inputs = find_inputs(pattern)
            # A stream cannot be read a second time, as stopping early may need.
            limit = None
            if all(source.size is not None for source in inputs):
                limit = documents_needed(self._statement)
            limit = limit and limit * self.read_ahead
            options = JsonOptions(named=keys_needed(self._statement), limit=limit)
            store = temporary_store(self._cache_limit)
            try:
                summary = import_json(Target(store, self._workers, pattern), inputs, options)
                table = store.table(pattern)
            except InputError as error:
                if error.hint.startswith(("--", "name the")):
                    error.hint = f"steed import has options for this: {error.hint}"
                raise
            finally:
                store.close()
            assert table is not None
            self.files[pattern] = table
            self.stopped_early = summary.documents == limit
        return self.files[pattern]


class Queries:
    def __init__(self, store: Store, workers: Workers) -> None:
        self._store = store
        self._workers = workers
        self._plans: dict[str, Query] = {}  # By text, for the catalog as of `_version`.
        self._version: object = None

    def run(self, text: str, parameters: Parameters | None) -> Result:
        if not isinstance(text, str):
            raise UsageError(f"a query must be a str, not {type(text).__name__}")
        try:
            return self._run(text, parameters)
        except RecursionError:
            raise QueryError("the query is nested too deeply") from None
        finally:
            self._store.cache.trim()

    def _run(self, text: str, parameters: Parameters | None) -> Result:
        version = self._store.refresh()
        if version != self._version or len(self._plans) >= _PLANS_KEPT:
            self._plans, self._version = {}, version
        plans = self._plans
        query = None if parameters else plans.get(text)
        if query is None:
            statement = parse(text)
            tables = _Tables(self._store, self._workers, statement)
            query = optimize(_bind(statement, tables, parameters))
            if statement.explain:
                return self._lines("plan", explain(query))
            if query.reusable and not parameters and not tables.files:
                plans[text] = query
        return Result(query.outputs, Execution(query, self._workers))

    def _lines(self, name: str, lines: list[str]) -> Result:
        outputs = (Output(name, Column(STRING, 0, name)),)
        source = Pipeline.of([Batch(len(lines), {0: from_objects(lines)})])
        return Result(outputs, Execution(Query(OneRow(), outputs), self._workers, source))


def _bind(statement: Statement, tables: _Tables, parameters: Parameters | None) -> Query:
    while True:
        try:
            query = bind(statement, tables, parameters)
            if not (tables.stopped_early and statement.inexact_names):
                return query
        except QueryError:
            if not tables.stopped_early:
                raise
        # The path, spelling or kind that the first documents lack may come later in the file.
        statement.inexact_names.clear()
        tables.read_ahead *= 1000
        tables.stopped_early = False
        tables.files.clear()
