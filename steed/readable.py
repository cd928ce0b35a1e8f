"""What one statement can read: tables, views, files and users' functions."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from steed.execution.threads import Workers
from steed.model.errors import InputError, QueryError
from steed.model.paths import fold_case
from steed.model.urls import file_alias, is_url, public_name
from steed.plan.nodes import Query
from steed.rows import RowSource
from steed.sql.dialect import Statement
from steed.sql.file_needs import documents_needed, keys_needed, views_used
from steed.sql.literals import Parameters
from steed.sql.select import bind
from steed.sql.sources import url_in_view
from steed.storage.catalog import View
from steed.storage.store import OutdatedError, Snapshot, TableVersion, temporary_store
from steed_ext.builder import KEEP_ALL

if TYPE_CHECKING:
    from steed.ingest.importer import Target

# Views that each read the one before twice would otherwise grow a plan without bound.
_MOST_VIEW_USES = 1000


@contextmanager
def import_hints() -> Iterator[None]:
    """A file in FROM takes no options, so a hint that names one points to the command."""
    try:
        yield
    except InputError as error:
        if error.hint.startswith(("--", "name the")):
            error.hint = f"steed import has options for this: {error.hint}"
        raise


class Readable:
    """The binder's `Tables`. A file becomes a temporary table of just what the statement needs."""

    def __init__(
        self,
        snapshot: Snapshot,
        workers: Workers,
        functions: Mapping[str, object],
        statement: Statement,
        new_view: str | None = None,  # The one that the statement is to be the query of.
    ) -> None:
        self.has_temporary_tables = False
        self._files: dict[str, TableVersion] = {}
        self._made: dict[str, TableVersion] = {}
        self._snapshot = snapshot
        self.state = snapshot.state
        self._workers = workers
        self._functions = functions
        self._statement = statement
        self._new_view = new_view
        self._view_uses = 0
        self._read_ahead = 1  # Times the documents that a bare LIMIT needs.
        self._stopped_early = False

    def bind(self, parameters: Parameters | None) -> Query:
        """It can be called once."""
        try:
            return self._bind(parameters)
        finally:
            # Cycles among the binder's objects may keep this one, which must not keep files.
            del self._snapshot, self._files, self._made

    def _bind(self, parameters: Parameters | None) -> Query:
        while True:
            try:
                query = bind(self._statement, self, parameters)
                if not (self._stopped_early and self._statement.inexact_names):
                    return query._replace(leases=self._snapshot.leases)
            except OutdatedError:
                self._snapshot = self._snapshot.renewed()
                self.state = self._snapshot.state
                continue
            except QueryError:
                if not self._stopped_early:
                    raise
            # The path, spelling or kind that the first documents lack may come later in the file.
            self._statement.inexact_names.clear()
            self._read_ahead *= 1000
            self._stopped_early = False
            self._files.clear()

    def names(self) -> list[str]:
        names = self._snapshot.names()
        return sorted({*names, self._new_view}) if self._new_view else names

    def table(self, name: str) -> TableVersion | None:
        if name in self._made:
            return self._made[name]
        if (table := self._snapshot.table(name)) is not None:
            self._snapshot.hold(name)
        return table

    def view(self, name: str) -> str | None:
        if name == self._new_view:
            raise QueryError(f'view "{name}" would read itself')
        found = self._snapshot.find(name)
        if not isinstance(found, View):
            return None
        self._view_uses += 1
        if self._view_uses > 2 * _MOST_VIEW_USES:  # The binder asks twice for each.
            raise QueryError(f"the query reads views more than {_MOST_VIEW_USES:,} times")
        return found.text

    def function(self, name: str) -> object | None:
        return self._functions.get(name)

    @cached_property
    def _keys_needed(self) -> dict[str, int] | None:
        views = self._snapshot.names(views=True)

        def texts(name: str) -> list[str]:
            found = (
                self._snapshot.find(view) for view in views if fold_case(view) == fold_case(name)
            )
            return [view.text for view in found if isinstance(view, View)]

        return keys_needed(self._statement, views_used(self._statement, texts))

    def file(self, pattern: str) -> TableVersion:
        if self._new_view and is_url(pattern):
            raise url_in_view(pattern)
        if pattern not in self._files:
            # A query on tables alone does not pay for importing these.
            from steed.ingest.inputs import find_inputs
            from steed.ingest.loading import import_files
            from steed.ingest.options import JsonOptions

            inputs = find_inputs(pattern)
            # A stream cannot be read a second time, as stopping early may need.
            limit = None
            if not self._view_uses and all(s.size is not None or s.remote for s in inputs):
                limit = documents_needed(self._statement)
            limit = limit and limit * self._read_ahead
            named = self._keys_needed
            if named and named.get(fold_case(file_alias(pattern))) == KEEP_ALL:
                named = None  # The name may stand for whole documents.
            options = JsonOptions(named=named, limit=limit)
            with import_hints():
                table = self._temporary(
                    public_name(pattern), lambda into: import_files(into, inputs, options)
                )
            self._files[pattern] = table
            self._stopped_early = table.documents == limit
        return self._files[pattern]

    def add_table(self, name: str, rows: RowSource) -> None:
        """One that only this statement sees."""
        from steed.ingest.query_rows import store_rows

        self._made[name] = self._temporary(
            name, lambda into: store_rows(into, rows.execution, rows.as_documents)
        )

    def _temporary(self, name: str, fill: "Callable[[Target], object]") -> TableVersion:
        from steed.ingest.importer import Target

        self.has_temporary_tables = True
        with closing(temporary_store(self._snapshot.store.cache.limit)) as store:
            fill(Target(store, self._workers, name))
            table = store.snapshot().table(name)
        assert table is not None
        return table
