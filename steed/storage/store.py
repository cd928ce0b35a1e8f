"""A database directory: versions of its tables to read, and transactions that add to them."""

from __future__ import annotations

import os
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from types import TracebackType

from steed.model.errors import StorageError
from steed.model.paths import Selection
from steed.model.shapes import Shape, shape_of_node
from steed.storage.catalog import Catalog, Contents
from steed.storage.filesystem import FileSystem, ScratchFileSystem
from steed.storage.part_file import PartRecord, write_part
from steed.storage.parts import Part, PartCache
from steed_ext.builder import Builder
from steed_ext.tree import Tree

_CATALOG = "catalog.sqlite"
_PARTS = "parts"
_OWN_NAMES = {_PARTS, _CATALOG, f"{_CATALOG}-journal"}  # Another process may be creating it too.


class TableVersion:
    """A table as one commit left it. It never changes."""

    def __init__(self, name: str, contents: Contents, store: Store) -> None:
        self.name = name
        self.tree, self.parts = contents
        self.documents = sum(part.documents for part in self.parts)
        self.cache = store.cache

    @cached_property
    def shape(self) -> Shape:
        return shape_of_node(self.tree)

    def part(self, record: PartRecord) -> Part:
        return self.cache.get(record, self.tree)

    def part_for_one_pass(self, record: PartRecord, selection: Selection | None) -> Part:
        """A part that stays out of the cache, and whose documents hold only the selected paths."""
        return self.cache.open(record, self.tree, selection)


class Store:
    def __init__(
        self, path: Path, read_only: bool, cache_limit: int, files: FileSystem | None = None
    ) -> None:
        self.path = path.absolute()
        self.files = files or FileSystem()
        self.cache = PartCache(self.path / _PARTS, self.files, cache_limit)
        if not (self.path / _CATALOG).exists():
            self._create(path, read_only)
        self.catalog = Catalog(self.path / _CATALOG, read_only, self.files.durable)
        self._tables: dict[str, TableVersion | None] = {}
        self._version: object = None

    def _create(self, path: Path, read_only: bool) -> None:
        if path.exists() and not (path.is_dir() and set(os.listdir(path)) <= _OWN_NAMES):
            raise StorageError(
                f"{path} is not a Steed database",
                hint="a database is a directory of its own; give a new path to make one",
            )
        if read_only:
            raise StorageError(f"there is no database at {path}", hint="an import makes one")
        (self.path / _PARTS).mkdir(parents=True, exist_ok=True)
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
        return version

    def table(self, name: str) -> TableVersion | None:
        """The table as of the last `refresh`, or later."""
        tables = self._tables
        if name not in tables:
            contents = self.catalog.read(name)
            tables[name] = contents and TableVersion(name, contents, self)
        return tables[name]


def temporary_store(cache_limit: int) -> Store:
    """A store that lasts until it is closed and no result reads from it."""
    files = ScratchFileSystem()
    return Store(files.directory, False, cache_limit, files)


class Transaction:
    """New parts, which `commit` adds to their tables. Leaving without a commit removes them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._directory = store.path / _PARTS
        self._written: list[Path] = []
        self._syncs: list[Future[None]] = []
        # The disk catches up in the background while the next parts are parsed.
        self._syncer = ThreadPoolExecutor(1, "steed-sync")
        self.additions: dict[str, Contents] = defaultdict(lambda: Contents(Tree(), []))

    def __enter__(self) -> Transaction:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._syncer.shutdown(cancel_futures=True)
        for path in self._written:
            self._store.files.remove(path)

    def write(self, builder: Builder) -> Contents:
        """Store the builder's documents as a part, from any thread, and empty the builder."""
        path = self._directory / os.urandom(16).hex()
        self._written.append(path)
        record, tree = write_part(builder, path, self._store.files)
        builder.clear()
        if self._store.files.durable:
            self._syncs.append(self._syncer.submit(self._store.files.sync, path))
        return Contents(tree, [record])

    def add(self, table: str, contents: Contents) -> None:
        """Put written parts at the end of a table."""
        added = self.additions[table]
        added.tree.merge(contents.tree)
        added.parts.extend(contents.parts)

    def commit(self) -> None:
        for sync in self._syncs:
            sync.result()
        if self._syncs:
            self._store.files.sync(self._directory)
        # Once the commit may have happened, even an interrupt must not remove the files.
        self._written = []
        self._store.catalog.append(self.additions)
