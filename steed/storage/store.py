"""A database directory, and the versions of its tables that readers hold."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from steed.model.declared import declared_shape, default_rules
from steed.model.errors import CorruptionError, StorageError
from steed.model.messages import MessageSchema
from steed.model.paths import Selection
from steed.model.shapes import Shape, shape_of_node
from steed.storage.catalog import Catalog, Contents, Entry, State, View
from steed.storage.filesystem import SCRATCH_MARK, FileSystem, Lock, ScratchFileSystem
from steed.storage.locks import Generation, Locks
from steed.storage.part_file import PartFile, PartRecord
from steed.storage.parts import Part, PartCache
from steed.storage.segments import PARTS, Segments
from steed_ext.defaults import Rules
from steed_ext.tree import Tree

CATALOG = "catalog.sqlite"
SEGMENTED = "segmented"  # An empty file. Its parts may all be elsewhere.
_LOCKS = "locks"
# Another process may be creating the database too.
_OWN_NAMES = {PARTS, _LOCKS, CATALOG, f"{CATALOG}-journal", SEGMENTED, SCRATCH_MARK}


class TableVersion:
    """A table as one commit left it. It never changes. Its files last only under a lease.

    It can be pickled. The lease stays behind, and `cache` becomes one that the receiving process
    keeps for the database, whose `limit` that process may set.
    """

    def __init__(self, name: str, contents: Contents, store: Store) -> None:
        self.name = name
        self.tree, self.parts, self.layout, self.schema, self.placement = contents
        self.documents = sum(part.documents for part in self.parts)
        self.decoded = sum(part.decoded for part in self.parts)
        self.cache = store.cache
        self.segments = store.segments
        self._lease: object = None

    def __copy__(self) -> TableVersion:
        twin = object.__new__(TableVersion)
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        plain = ("name", "parts", "layout", "placement", "documents", "decoded", "segments")
        return {name: getattr(self, name) for name in plain} | {
            "tree": self.tree.to_bytes(),
            "schema": self.schema and self.schema.to_bytes(),
            "cache": self.cache.limit,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lease=None)
        self.tree = Tree.from_bytes(state["tree"])
        self.schema = state["schema"] and MessageSchema.from_bytes(state["schema"])
        self.cache = _process_cache(tuple(self.segments.directories.values()), state["cache"])

    def without_parts(self) -> TableVersion:
        """A copy that is light to send. It opens any record of the table."""
        twin = copy(self)
        twin.parts = []
        return twin

    def under(self, lease: object) -> TableVersion:
        """A copy that holds the lease. Plans keep the original, so an idle one holds none."""
        twin = copy(self)
        twin._lease = lease
        return twin

    @cached_property
    def shape(self) -> Shape:
        stored = shape_of_node(self.tree)
        return declared_shape(self.schema, stored) if self.schema else stored

    def open_file(self, record: PartRecord) -> PartFile:
        return self.segments.open(record)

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


@lru_cache(maxsize=4)
def _process_cache(directories: tuple[Path, ...], limit: int) -> PartCache:
    """Open parts know their paths, so other directories need another cache."""
    return PartCache(limit)


class OutdatedError(Exception):
    """Parts have left a table since the snapshot was taken. The reader is to take another."""


class Leases(dict[str, Lock | None]):
    """By table. They keep a reader's files."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.wanted: dict[str, Generation] = {}

    def take(self, name: str, generation: Generation) -> None:
        self.wanted[name] = generation
        lease = self._store.locks.lease(generation)
        now = self._store.catalog.state().entries.get(name)
        if now is None or now.generation != generation:  # A sweep may have come first.
            del lease  # The traceback would keep it.
            raise OutdatedError
        self[name] = lease

    def take_again(self) -> None:
        """After `clear`, by which an idle reader lets go."""
        for name, generation in self.wanted.items():
            self.take(name, generation)


class Snapshot:
    """The tables and views as one commit left them."""

    def __init__(self, store: Store, state: State) -> None:
        self.store = store
        self.state = state
        self.leases = Leases(store)

    def hold(self, name: str) -> None:
        """Keep a table's files, for as long as `leases` is kept."""
        if name not in self.leases:
            self.leases.take(name, self.state.entries[name].generation)

    def renewed(self) -> Snapshot:
        """The latest, holding at once the tables that were asked of this one. A reader that is
        slow to ask for them could otherwise be outdated again and again."""
        while True:
            latest = self.store.snapshot()
            with suppress(OutdatedError):
                for name in self.leases.wanted.keys() & latest.names(views=False):
                    latest.hold(name)
                return latest

    def names(self, views: bool | None = None) -> list[str]:
        """Of just the views, of just the tables, or of both."""
        return sorted(n for n, e in self.state.entries.items() if views in (None, e.is_view))

    def find(self, name: str) -> TableVersion | View | None:
        entry = self.state.entries.get(name)
        return self.store.opened(entry) if entry else None

    def table(self, name: str) -> TableVersion | None:
        found = self.find(name)
        return None if isinstance(found, View) else found


class Store:
    def __init__(
        self,
        path: Path,
        read_only: bool,
        cache_limit: int,
        files: FileSystem | None = None,
        waiting: Callable[[], None] = lambda: None,
    ) -> None:
        """`waiting` is called during a wait for another process, and may end it by raising."""
        self.path = path.absolute()
        self.files = files or FileSystem()
        self.parts_directory = self.path / PARTS
        self.segments = Segments(self.path, self.files)
        self.cache = PartCache(cache_limit)
        self.locks = Locks(self.path / _LOCKS, self.files, waiting)
        self.is_swept = False  # Whether it has looked through all the parts for strays.
        for name in (CATALOG, PARTS, _LOCKS):
            if (self.path / name).is_symlink():  # A write would change files elsewhere.
                raise StorageError(f"{self.path / name} is a link", "link to the database instead")
        if not (self.path / CATALOG).exists():
            self._create(path, read_only)
        if not read_only:
            with suppress(OSError):  # A read-only directory is still good for reading.
                self._make_directories()
        self.catalog = Catalog(
            self.path / CATALOG,
            self.locks,
            self.segments,
            lambda: not (read_only or self._has_parts()),
        )
        self._state = State(0, {})
        self._opened: WeakKeyDictionary[Entry, TableVersion | View] = WeakKeyDictionary()

    def _create(self, path: Path, read_only: bool) -> None:
        if path.exists() and not (path.is_dir() and set(os.listdir(path)) <= _OWN_NAMES):
            raise StorageError(
                f"{path} is not a Steed database",
                hint="a database is a directory of its own; give a new path to make one",
            )
        # A new catalog would make strays of them. Another process may have just made one, though.
        if self._has_parts() and not (self.path / CATALOG).exists():
            raise CorruptionError(f"the catalog {self.path / CATALOG} is missing")
        if read_only:
            raise StorageError(f"there is no database at {path}", hint="an import makes one")
        above = [directory for directory in self.path.parents if not directory.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        self._make_directories()
        for directory in (self.path, *above):
            self.files.sync(directory.parent)

    def _make_directories(self) -> None:
        """Copies by way of git and some archives lack the empty ones."""
        for name in (PARTS, _LOCKS):
            (self.path / name).mkdir(exist_ok=True)

    def _has_parts(self) -> bool:
        if (self.path / SEGMENTED).exists():
            return True
        return self.parts_directory.is_dir() and any(self.parts_directory.iterdir())

    def close(self) -> None:
        self.catalog.close()
        self.cache.clear()
        self._state = State(0, {})

    def snapshot(self) -> Snapshot:
        """The latest."""
        state = self.catalog.state()
        before, self._state = self._state, state
        if not set(before.segments.outer) <= set(state.segments.outer):
            self.cache.clear()  # Open parts know their paths.
        if state is not before:
            self._drop_from_cache(before, state)
        return Snapshot(self, state)

    def _drop_from_cache(self, before: State, now: State) -> None:
        with suppress(CorruptionError):
            for name, entry in before.entries.items():
                if (new := now.entries.get(name)) is None or new.generation != entry.generation:
                    left = set(entry.parts).difference(new.parts if new else ())
                    self.cache.drop(part.file for part in left)

    def bucket_ranges(self) -> list[tuple[int, int]]:
        """The intervals of buckets that new parts are to have, each from its low up to its high."""
        return self.catalog.state().segments.ranges()

    def opened(self, entry: Entry) -> TableVersion | View:
        if (found := self._opened.get(entry)) is None:
            decoded = entry.decode()
            found = (
                decoded if isinstance(decoded, View) else TableVersion(entry.name, decoded, self)
            )
            found = self._opened.setdefault(entry, found)
        return found

    def table(self, name: str) -> TableVersion | None:
        """The latest, with a lease of its own."""
        while (table := (snapshot := self.snapshot()).table(name)) is not None:
            with suppress(OutdatedError):
                snapshot.hold(name)
                return table.under(snapshot.leases)
        return None


def temporary_store(cache_limit: int) -> Store:
    """A store that lasts until it is closed and no result reads from it."""
    files = ScratchFileSystem()
    return Store(files.directory, False, cache_limit, files)
