"""A database directory, and the versions of its tables that readers hold."""

from __future__ import annotations

import gc
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

from steed.model.declared import declared_shape, default_rules
from steed.model.errors import StorageError
from steed.model.paths import Selection
from steed.model.shapes import Shape, shape_of_node
from steed.storage.catalog import Catalog, Contents, View
from steed.storage.filesystem import FileSystem, Lock, ScratchFileSystem
from steed.storage.part_file import PartFile, PartRecord, open_part
from steed.storage.parts import Part, PartCache
from steed_ext.defaults import Rules

_CATALOG = "catalog.sqlite"
_PARTS = "parts"
_OWN_NAMES = {_PARTS, _CATALOG, f"{_CATALOG}-journal"}  # Another process may be creating it too.


class TableVersion:
    """A table as one commit left it. It never changes, and its files outlive it."""

    def __init__(self, name: str, contents: Contents, store: Store, lease: Lock | None) -> None:
        self.name = name
        self.tree, self.parts, self.layout, self.schema = contents
        self.documents = sum(part.documents for part in self.parts)
        self.cache = store.cache
        self._directory = store.parts_directory
        self._files = store.files
        self._lease = lease

    @cached_property
    def shape(self) -> Shape:
        stored = shape_of_node(self.tree)
        return declared_shape(self.schema, stored) if self.schema else stored

    def open_file(self, record: PartRecord) -> PartFile:
        return open_part(record, self._directory / record.file, self._files, self._lease)

    @cached_property
    def _default_rules(self) -> Rules | None:
        return self.rules_for(None)

    def rules_for(self, selection: Selection | None) -> Rules | None:
        return default_rules(self.schema, selection) if self.schema else None

    def part(self, record: PartRecord) -> Part:
        """A part as queries see it, from the cache."""
        part, rules = self.cache.get(record.file), self._default_rules
        if part is None or part.rules is not rules:
            part = part.under(rules) if part else self.stored_part(record, None, rules)
            self.cache.put(record.file, part)
        return part

    def stored_part(
        self, record: PartRecord, selection: Selection | None = None, rules: Rules | None = None
    ) -> Part:
        """A part for one pass, outside the cache: just the selected paths, and no defaults unless
        `rules` gives them."""
        return Part(self.open_file(record).columns, self.tree, selection, rules)


class Store:
    def __init__(
        self, path: Path, read_only: bool, cache_limit: int, files: FileSystem | None = None
    ) -> None:
        self.path = path.absolute()
        self.files = files or FileSystem()
        self.parts_directory = self.path / _PARTS
        self.cache = PartCache(cache_limit)
        if not (self.path / _CATALOG).exists():
            self._create(path, read_only)
        self.catalog = Catalog(self.path / _CATALOG, read_only, self.files.durable)
        self._tables: dict[str, TableVersion | View | None] = {}
        self._version: object = None
        self._leases: WeakValueDictionary[str, Lock] = WeakValueDictionary()

    def _create(self, path: Path, read_only: bool) -> None:
        if path.exists() and not (path.is_dir() and set(os.listdir(path)) <= _OWN_NAMES):
            raise StorageError(
                f"{path} is not a Steed database",
                hint="a database is a directory of its own; give a new path to make one",
            )
        if read_only:
            raise StorageError(f"there is no database at {path}", hint="an import makes one")
        self.parts_directory.mkdir(parents=True, exist_ok=True)
        self.files.sync(self.path.parent)

    def close(self) -> None:
        self.catalog.close()
        self.cache.clear()
        self._tables = {}

    def refresh(self) -> object:
        """Catch up with commits. The result changes whenever a table has."""
        version = self.catalog.version()
        if version != self._version:
            self._tables, self._version = {}, version
            self.cache.drop(file for retired in self.catalog.retired() for file in retired.files)
        return version

    def table(self, name: str) -> TableVersion | None:
        found = self.find(name)
        return None if isinstance(found, View) else found

    def find(self, name: str) -> TableVersion | View | None:
        """The table or the view as of the last `refresh`, or later."""
        tables = self._tables
        if name.encode(errors="ignore").decode() != name:  # SQLite cannot take a lone surrogate.
            return None
        if name not in tables:
            tables[name] = self._load(name)
        return tables[name]

    def _load(self, name: str) -> TableVersion | View | None:
        """A reader's lease is a shared lock on the table's first part, which appends keep."""
        missing = None
        while isinstance(contents := self.catalog.read(name), Contents):
            if not contents.parts or (first := contents.parts[0].file) == missing:
                return TableVersion(name, contents, self, None)  # Reading it will report the loss.
            try:
                lease = self._leases.get(first) or self.files.lock(
                    self.parts_directory / first, False
                )
            except FileNotFoundError:  # The table was probably rewritten just now.
                missing = first
                continue
            self._leases[first] = lease
            return TableVersion(name, contents, self, lease)
        return contents

    def sweep(self) -> None:
        """Remove the parts that have left their tables, and that no reader can still need."""
        self.refresh()
        blocked = set()  # A reader of an older version may also use parts that left later.
        for retired in self.catalog.retired():
            lease = self.parts_directory / retired.lease
            if retired.lease in self._leases:
                gc.collect()  # What holds it may be only a cycle that a finished query has left.
            try:
                with suppress(FileNotFoundError):
                    _held = self.files.lock(lease, exclusive=True)
            except BlockingIOError:
                blocked.add(retired.table_id)
            if retired.table_id not in blocked:
                for file in retired.files:  # The lease comes first, which turns new readers away.
                    self.files.remove(self.parts_directory / file)
                self.catalog.forget(retired)


def temporary_store(cache_limit: int) -> Store:
    """A store that lasts until it is closed and no result reads from it."""
    files = ScratchFileSystem()
    return Store(files.directory, False, cache_limit, files)
