"""From SQL text to a running query or a finished statement, for one database."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from steed import summaries
from steed.execution.analysis import analyze
from steed.execution.batch import Batch
from steed.execution.evaluator import compile_mapping
from steed.execution.pipeline import Pipeline
from steed.execution.planner import Execution
from steed.execution.sampling import sample_values
from steed.execution.threads import Workers
from steed.model.errors import QueryError, UsageError
from steed.model.names import IMPORTS
from steed.model.shapes import shape_of_value
from steed.plan.edits import with_row_ids
from steed.plan.explain import explain
from steed.plan.expressions import Column
from steed.plan.nodes import OneRow, Output, Query, scans_in
from steed.plan.optimizer import optimize
from steed.plan.optimizer.places import Partitioning
from steed.readable import Readable
from steed.result import Result
from steed.rows import RowSource
from steed.sql import commands
from steed.sql.dialect import Statement, parse
from steed.sql.edits import Edit
from steed.sql.literals import Parameters
from steed.sql.partitions import bind_partition
from steed.sql.scope import match
from steed.storage.catalog import wrong_sort
from steed.storage.store import OutdatedError, Store
from steed.writers import writer_for
from steed_ext.objects import from_objects

if TYPE_CHECKING:
    from steed.changes import Changes, TargetFor
    from steed.cluster.connection import Cluster

_PLANS_KEPT = 256
_MOST_PASSES = 16
_PARTITIONING = Partitioning(bind_partition, compile_mapping)

# Is entered around a change to the database, and refuses if there may be none.
Changing = Callable[[], AbstractContextManager["TargetFor"]]


class Queries:
    def __init__(
        self,
        store: Store,
        workers: Workers,
        functions: Mapping[str, object],
        cluster: "Cluster | None" = None,
    ) -> None:
        self.functions = functions
        self._store = store
        self._workers = workers
        self._cluster = cluster
        # A state of the catalog, and the plans for it by their text. They hold no leases.
        self._plans: tuple[object, dict[str, Query]] = None, {}

    def run(self, text: str, parameters: Parameters | None, changing: Changing) -> Result:
        if not isinstance(text, str):
            raise UsageError(f"a query must be a str, not {type(text).__name__}")
        try:
            return self._run(text, parameters, changing)
        finally:
            self._store.cache.trim()

    def _run(self, text: str, parameters: Parameters | None, changing: Changing) -> Result:
        has_values = not isinstance(parameters, list | tuple | dict | None) or bool(parameters)
        query = None if has_values else self._kept_plan(text)
        if query is None:
            statement = parse(text)
            if command := commands.command_of(statement):
                return self._command(statement, command, parameters, changing)
            state, plans = self._plans
            tables = self._tables_for(statement)
            query = self._planned(tables.bind(parameters), tables)
            if statement.explain:
                return self._explained(statement, query)
            is_reusable = query.reusable and not has_values and not tables.has_temporary_tables
            if is_reusable and tables.state is state:
                plans[text] = query._replace(leases=dict.fromkeys(query.leases or ()))
        return Result(query.outputs, Execution(query, self._workers))

    def _kept_plan(self, text: str) -> Query | None:
        snapshot = self._store.snapshot()
        state, plans = self._plans
        if state is not snapshot.state or len(plans) >= _PLANS_KEPT:
            self._plans = snapshot.state, {}
        elif query := plans.get(text):
            with suppress(OutdatedError):
                for table in query.leases or ():
                    snapshot.hold(table)
                return query._replace(leases=snapshot.leases)
        return None

    def is_taken(self, name: str) -> bool:
        """Whether a call by this name means something already, in whichever part of the binder."""
        try:
            self._readable(parse(f"SELECT {name}(NULL)")).bind(None)
        except QueryError as error:
            return error.message != f"there is no function {name}"
        return True

    def _readable(self, statement: Statement, new_view: str | None = None) -> Readable:
        return Readable(self._store.snapshot(), self._workers, self.functions, statement, new_view)

    def _tables_for(self, statement: Statement) -> Readable:
        tables = self._readable(statement)
        for name, command in commands.take_inner_commands(statement):
            tables.add_table(name, self._report(command, None)._rows)
        return tables

    def _prepare(
        self, parameters: Parameters | None, statement: Statement, is_edit: bool = False
    ) -> Query:
        tables = self._tables_for(statement)
        query = tables.bind(parameters)
        return self._planned(with_row_ids(query) if is_edit else query, tables)

    def _planned(self, bound: Query, tables: Readable) -> Query:
        query = optimize(bound, sample_values, _PARTITIONING)._replace(leases=bound.leases)
        if self._cluster is None or tables.has_temporary_tables:  # Workers cannot see those.
            return query
        from steed.cluster.queries import start, suits_cluster

        if not suits_cluster(query):
            return query
        return query._replace(start=partial(start, self._cluster, self._store))

    def _explained(self, statement: Statement, query: Query) -> Result:
        lines = analyze(query, self._workers) if statement.analyze else explain(query)
        return self._result(["plan"], [(line,) for line in lines])

    def _command(
        self,
        statement: Statement,
        command: commands.Command,
        parameters: Parameters | None,
        changing: Changing,
    ) -> Result:
        prepare = partial(self._prepare, parameters, is_edit=isinstance(command, Edit))
        inner = getattr(command, "query", None)
        if inner is None or commands.bare_file(inner):
            commands.check_no_parameters(parameters)
        if isinstance(command, Edit):
            snapshot = self._store.snapshot()
            name = match(statement, command.name, snapshot.names())
            if name and snapshot.state.entries[name].is_view:
                raise wrong_sort(name, is_view=True)
        if statement.explain:
            if inner is None:
                raise QueryError("EXPLAIN needs a query, or a statement that runs one")
            return self._explained(statement, prepare(inner))
        match command:
            case commands.ShowTables():
                names = self._store.snapshot().names()
                return self._result(["name"], [(name,) for name in names if name != IMPORTS])
            case commands.Describe() | commands.Summarize():
                return self._report(command, parameters)
            case commands.Copy():
                write = writer_for(command.path, **command.options)
                written = write(self._started(prepare(command.query)))
                result = self._result(["Count"], [(written.rows,)])
                result.written = written
                return result
        from steed.changes import Changes

        with changing() as target_for:
            count = self._change(Changes(self._store, statement, target_for, prepare), command)
        result = self._result(["Count"], [] if count is None else [(count,)])
        result.changed = count or 0
        return result

    def _change(self, changes: "Changes", command: commands.Change) -> int | None:
        match command:
            case commands.CreateTable():
                return changes.create_table(command)
            case commands.Insert():
                return changes.insert(command)
            case Edit():
                return changes.edit(command)
            case commands.CreateView(text=text):
                changes.create_view(
                    command, lambda name: self._readable(parse(text), name).bind(None)
                )
            case commands.Drop():
                changes.drop(command)
        return None

    def _started(self, query: Query) -> RowSource:
        return RowSource(query.outputs, Execution(query, self._workers))

    def _report(
        self, command: commands.Describe | commands.Summarize, parameters: Parameters | None
    ) -> Result:
        query = self._prepare(parameters, command.query)
        if isinstance(command, commands.Describe):
            return self._result(summaries.DESCRIPTION, summaries.describe(query.outputs))
        tables, cache = {scan.table for scan in scans_in(query.plan)}, self._store.cache
        decoded = sum(table.decoded for table in tables)
        passes = min(decoded // max(cache.limit, 1) + 1, _MOST_PASSES)

        def release() -> None:
            for table in tables:
                table.cache.trim()

        rows = summaries.summarize(self._started(query), passes, release)
        return self._result(summaries.SUMMARY, rows)

    def _result(self, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Result:
        columns = [[row[i] for row in rows] for i in range(len(names))]
        outputs = tuple(
            Output(name, Column(shape_of_value(values).element, i, name))
            for i, (name, values) in enumerate(zip(names, columns, strict=True))
        )
        batches = [Batch(len(rows), dict(enumerate(map(from_objects, columns))))] if rows else []
        execution = Execution(Query(OneRow(), outputs), self._workers, Pipeline.of(batches))
        return Result(outputs, execution)
