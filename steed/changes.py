"""The statements that change a database: CREATE, INSERT, DELETE, UPDATE and DROP."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from steed.execution.planner import Execution
from steed.ingest import editing
from steed.ingest.importer import Target, check_table_name
from steed.ingest.inputs import find_inputs
from steed.ingest.loading import import_files
from steed.ingest.options import JsonOptions
from steed.ingest.query_rows import store_rows
from steed.ingest.rewriting import turn_at, within_memory
from steed.model.errors import QueryError
from steed.model.kinds import plural
from steed.model.paths import closest, quote
from steed.plan.edits import edited_table
from steed.plan.nodes import Output, Query
from steed.readable import import_hints
from steed.rows import RowSource
from steed.sql.commands import CreateTable, CreateView, Drop, Insert, bare_file
from steed.sql.dialect import Statement
from steed.sql.edits import Edit, spelled_paths
from steed.sql.scope import Name, match
from steed.storage.catalog import View, already_there, wrong_sort
from steed.storage.store import Store, TableVersion
from steed_ext import kinds as k

_OF_VALUES = "col0"  # The name that VALUES makes up for its first column.


class TargetFor(Protocol):
    def __call__(
        self, table: str, layout: str | None, replace: bool
    ) -> tuple[Target, TableVersion | None]: ...


class Changes:
    """Carries out one statement. `prepare` binds and optimizes the query in it."""

    def __init__(
        self,
        store: Store,
        statement: Statement,
        target_for: TargetFor,
        prepare: Callable[[Statement], Query],
    ) -> None:
        self._store = store
        self._statement = statement
        self._target_for = target_for
        self._prepare = prepare

    def create_table(self, command: CreateTable) -> int | None:
        """The number of documents; None if the table was there already."""
        name = self._new_name(command)
        if name is None:
            return None
        target = self._target_for(name, None, replace=command.replace)[0]
        target = replace(target, exists=None if command.replace else False)
        return self._fill(target, command, lambda outputs: self._renamed(outputs, command.columns))

    def insert(self, command: Insert) -> int:
        name = self._existing(command.name, "table")
        target, table = self._target_for(name, None, replace=False)
        if table is None:
            raise QueryError(f'there is no table "{name}"')
        if table.schema is not None:
            hint = "add messages with an import, or copy its rows with CREATE TABLE AS"
            raise QueryError(f'table "{name}" holds Protobuf, so INSERT cannot add to it', hint)
        target = replace(target, exists=True)
        return self._fill(target, command, lambda outputs: self._as_keys(outputs, command, table))

    def edit(self, command: Edit) -> int:
        name = self._existing(command.name, "table")
        workers = self._target_for(name, None, replace=False)[0].workers
        with turn_at(self._store, name) as table, within_memory(workers, table) as workers:
            if command.paths and table.schema is not None:
                hint = "copy its rows with CREATE TABLE AS, and update those"
                raise QueryError(f'table "{name}" holds Protobuf, which UPDATE cannot change', hint)
            query = self._prepare(command.query)
            table = edited_table(query)  # It may have grown since.
            paths = spelled_paths(self._statement, command, table.shape)
            if paths:
                return editing.update(self._store, table, Execution(query, workers), paths)
            return editing.delete(self._store, table, Execution(query, workers))

    def create_view(self, command: CreateView, check: Callable[[str], object]) -> None:
        if (name := self._new_name(command)) is not None:
            check(name)
            self._store.catalog.put_view(name, View(command.text), command.replace)

    def drop(self, command: Drop) -> None:
        noun = "view" if command.is_view else "table"
        names = [n for n in command.names if not command.if_exists or self._spelled(n)]
        self._store.catalog.drop([self._existing(name, noun) for name in names], command.is_view)

    def _spelled(self, name: Name) -> str | None:
        return match(self._statement, name, self._store.snapshot().names())

    def _existing(self, name: Name, noun: str) -> str:
        if spelled := self._spelled(name):
            return spelled
        near = closest(name.text, self._store.snapshot().names())
        hint = f'did you mean "{near}"?' if near else ""
        raise self._statement.error(name.node, f'there is no {noun} "{name.text}"', hint)

    def _new_name(self, command: CreateTable | CreateView) -> str | None:
        check_table_name(command.name.text)
        present = self._spelled(command.name)
        if present is None:
            return command.name.text
        if command.if_not_exists:
            return None
        is_view = isinstance(self._store.snapshot().find(present), View)
        if is_view != isinstance(command, CreateView):
            raise wrong_sort(present, is_view)
        if not command.replace:
            raise already_there(present)
        return present

    def _fill(
        self,
        target: Target,
        command: CreateTable | Insert,
        as_keys: Callable[[tuple[Output, ...]], tuple[Output, ...]],
    ) -> int:
        file = None if command.columns else bare_file(command.query)
        if file is not None and self._store.snapshot().find(file) is None:
            options = JsonOptions(
                layout=target.layout, notes_lines=bool(target.placement.partition_by)
            )
            with import_hints():
                return import_files(target, find_inputs(file), options).documents
        # The rows are read once, so none need be held for a second reading to agree.
        query = self._prepare(command.query)._replace(volatile=False)
        for name, expr, star in query.outputs if len(query.outputs) > 1 else ():
            if star and expr.shape.inside.others is not None:
                message = f"{name} has too many keys for * to be stored beside other values"
                raise QueryError(message, "store * alone, or name the paths")
        rows = RowSource(as_keys(query.outputs), Execution(query, target.workers))
        return store_rows(target, rows.execution, rows.as_documents).documents

    def _renamed(self, outputs: tuple[Output, ...], columns: list[Name]) -> tuple[Output, ...]:
        if any(output.star for output in outputs[: len(columns)]):
            message = (
                "a list of columns cannot be matched with *, as documents have no order of keys"
            )
            raise self._statement.error(columns[0].node, message, "name the paths in the query")
        if len(columns) > len(outputs):
            raise self._wrong_count(columns, outputs)
        names = [column.text for column in columns]
        for i, column in enumerate(columns):
            if column.text in names[:i]:
                raise self._statement.error(column.node, f'"{column.text}" is listed twice')
        renamed = (output._replace(name=name) for output, name in zip(outputs, names, strict=False))
        return (*renamed, *outputs[len(names) :])

    def _wrong_count(self, columns: list[Name], outputs: tuple[Output, ...]) -> QueryError:
        message = f"the list has {plural(len(columns), 'column')}, and the rows have {len(outputs)}"
        return self._statement.error(columns[0].node, message)

    def _as_keys(
        self, outputs: tuple[Output, ...], command: Insert, table: TableVersion
    ) -> tuple[Output, ...]:
        """The outputs of an INSERT, each under the key that it is for."""
        keys = list(table.shape.inside.fields)

        def spelled(name: Name) -> Name:
            return name._replace(text=match(self._statement, name, keys) or name.text)

        if command.columns:
            renamed = self._renamed(outputs, list(map(spelled, command.columns)))
            if len(command.columns) < len(outputs):
                raise self._wrong_count(command.columns, outputs)
            return renamed
        has_star = any(output.star for output in outputs)
        listed = ", ".join(map(quote, keys)) if 0 < len(keys) <= 8 else "a, b, ..."
        hint = f"list the keys: INSERT INTO {quote(table.name)} ({listed}) ..."
        if not (command.by_name or has_star or any(command.named)):
            if len(keys) != len(outputs) or not _is_rectangular(table):
                message = (
                    "values without names need a table whose documents all have the same"
                    f' {plural(len(outputs), "key")}, and "{table.name}" is not one'
                )
                raise QueryError(message, hint)
            return self._renamed(outputs, [Name(key, True) for key in keys])
        if not (command.named and all(command.named)):
            raise QueryError("INSERT matches by name, and a value has none", f"use AS, or {hint}")
        aliased = [output.name in command.aliases for output in outputs]
        outputs = tuple(
            o._replace(name=spelled(Name(o.name, command.aliases.get(o.name, True))).text)
            for o in outputs
        )
        names = [output.name for output in outputs if not output.star]
        starred = [key for o in outputs if o.star for key in o.expr.shape.inside.fields]
        if len({*names, *starred}) < len(names) + len(starred):
            raise QueryError("INSERT matches by name, and two values have the same one", hint)
        if command.by_name:
            return outputs
        new = [name for name in names if name not in keys]
        # As many values as keys may well be meant by position, as other databases would take them.
        by_position = len(outputs) == len(keys) and not has_star
        if new and (by_position or _OF_VALUES in new):
            message = f'INSERT matches by name, and table "{table.name}" has no key "{new[0]}"'
            raise QueryError(message, f"write BY NAME to add it, or {hint}")
        for name, key, is_alias in zip(names, keys, aliased, strict=True) if by_position else ():
            if name != key and not is_alias:
                message = f'INSERT matches by name, and "{name}" stands in the place of "{key}"'
                raise QueryError(message, f"write BY NAME if that is meant, or {hint}")
        return outputs


def _is_rectangular(table: TableVersion) -> bool:
    """Whether every document has every top-level key, so that they have one order."""
    nodes = [table.tree.node(node) for node in table.tree.children(0)]
    if any(node[1] == k.OVERFLOW for node in nodes):
        return False
    return sum(node[2] for node in nodes) == table.documents * len({node[0] for node in nodes})
