"""The SQLite catalog: each table's merged tree and its list of parts, and each view's text."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64_digest

from steed.model.errors import CorruptionError, QueryError, StorageError
from steed.model.messages import MessageSchema
from steed.storage.locks import Generation, Locks, table_key
from steed.storage.part_file import FORMAT_VERSION, PartRecord
from steed_ext.tree import Tree

_APPLICATION_ID = 0x53544544  # "STED"
_WAIT_SECONDS = 60
_VIEW = "view"  # In place of a layout.

_SCHEMA = (
    "CREATE TABLE state (commits INTEGER NOT NULL, checksum BLOB NOT NULL)",
    "CREATE TABLE tables (id INTEGER PRIMARY KEY, name TEXT NOT NULL, checksum BLOB NOT NULL,"
    " generation INTEGER NOT NULL, layout TEXT NOT NULL, tree BLOB NOT NULL, schema BLOB NOT NULL)",
    "CREATE TABLE parts (table_id INTEGER NOT NULL, position INTEGER NOT NULL, file TEXT NOT NULL,"
    " documents INTEGER NOT NULL, size INTEGER NOT NULL, checksum BLOB NOT NULL,"
    " decoded INTEGER NOT NULL, PRIMARY KEY (table_id, position)) WITHOUT ROWID",
)
_PART_COLUMNS = ", ".join(PartRecord._fields)
_PART_TYPES = (str, int, int, bytes, int)


class Contents(NamedTuple):
    """A table."""

    tree: Tree
    parts: list[PartRecord]
    layout: str  # For new parts.
    schema: MessageSchema | None = None  # If it holds Protobuf.


class View(NamedTuple):
    text: str  # Of its query.


def wrong_sort(name: str, is_view: bool) -> QueryError:
    """For a name that was taken for a table and `is_view`, or the other way round."""
    actual, wanted = ("view", "table") if is_view else ("table", "view")
    return QueryError(
        f'"{name}" is a {actual}, not a {wanted}', f"DROP {actual.upper()} removes it"
    )


def already_there(name: str) -> QueryError:
    return QueryError(f'"{name}" already exists', "write CREATE OR REPLACE, or IF NOT EXISTS")


# From a table as it is at the commit, if it exists, to what it is to be. It may reuse the tree.
Change = Callable[[Contents | None], Contents]


class _Row(NamedTuple):
    """What a table's checksum covers, beside its name."""

    generation: int
    layout: str
    tree: bytes
    schema: bytes
    parts: list[PartRecord]

    @staticmethod
    def of(generation: int, new: Contents | View) -> "_Row":
        if isinstance(new, View):
            return _Row(generation, _VIEW, b"", new.text.encode("utf-8", "surrogatepass"), [])
        schema = new.schema.to_bytes() if new.schema else b""
        return _Row(generation, new.layout, new.tree.to_bytes(), schema, new.parts)

    def checksum(self, name: str) -> bytes:
        head = f"{name}\n{self.layout} {self.generation} {len(self.parts)} {len(self.tree)}\n"
        listed = (
            f"{p.file} {p.documents} {p.size} {p.decoded} ".encode() + p.checksum
            for p in self.parts
        )
        return xxh3_64_digest(b"".join((head.encode(), *listed, self.tree, self.schema)))


class Entry:
    """A table or a view, as it was read. It is checked on first use, so damage stays its own."""

    def __init__(self, path: Path, number: int, name: str, checksum: bytes, row: _Row) -> None:
        self.number = number
        self.name = name
        self.checksum = checksum
        self.is_view = row.layout == _VIEW
        self._path = path
        self._unchecked = row

    @cached_property
    def _row(self) -> _Row:
        row = self._unchecked
        well_formed = tuple(map(type, row)) == (int, str, bytes, bytes, list) and all(
            tuple(map(type, part)) == _PART_TYPES and part.file.isalnum() for part in row.parts
        )
        if not well_formed or row.checksum(self.name) != self.checksum:
            raise CorruptionError(f'the catalog {self._path} is damaged at table "{self.name}"')
        return row

    @property
    def parts(self) -> list[PartRecord]:
        return self._row.parts

    @cached_property
    def generation(self) -> Generation:
        return Generation(table_key(self.name), self._row.generation)

    def decode(self) -> Contents | View:
        """A copy of its own for each caller."""
        _, layout, tree, schema, parts = self._row
        if self.is_view:
            return View(schema.decode("utf-8", "surrogatepass"))
        messages = MessageSchema.from_bytes(schema) if schema else None
        return Contents(Tree.from_bytes(tree), list(parts), layout, messages)


class State(NamedTuple):
    """The database as one commit left it."""

    commits: int  # So far. A generation takes the number of the commit that began it.
    entries: dict[str, Entry]


def _state_checksum(commits: int, listed: Iterable[tuple[int, str, bytes]]) -> bytes:
    lines = (f"\n{number} {name} ".encode() + checksum for number, name, checksum in listed)
    return xxh3_64_digest(b"".join((str(commits).encode(), *lines)))


class Catalog:
    """Safe from many threads. It keeps SQLite's rollback journal, which opens read-only."""

    def __init__(
        self, path: Path, locks: Locks, durable: bool, may_create: Callable[[], bool]
    ) -> None:
        self._path = path
        self._locks = locks
        self._lock = threading.RLock()
        self._state = State(0, {})
        self._data_version: int | None = None  # SQLite's, as of `_state`.
        with self._errors():
            # Even a reader may have to roll back the journal of a writer that died.
            self._db = sqlite3.connect(
                f"{path.as_uri()}?mode={'rw' if path.exists() else 'rwc'}",
                uri=True,
                timeout=_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            self._db.execute("PRAGMA trusted_schema = OFF")
            self._db.execute(f"PRAGMA synchronous = {'EXTRA' if durable else 'OFF'}")
            if self._is_blank() and may_create():
                self._create()
            self._check_format()

    def _create(self) -> None:
        with self._transaction("IMMEDIATE"):
            if self._is_blank():
                for statement in _SCHEMA:
                    self._db.execute(statement)
                self._db.execute("INSERT INTO state VALUES (0, ?)", (_state_checksum(0, ()),))
                self._db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _check_format(self) -> None:
        if self._is_blank():
            raise StorageError(f"the catalog {self._path} is empty")
        if self._pragma("application_id") != _APPLICATION_ID:
            raise StorageError(f"{self._path.parent} is not a Steed database")
        if (version := self._pragma("user_version")) != FORMAT_VERSION:
            raise StorageError(
                f"{self._path.parent} has format version {version}, which this Steed cannot read",
                hint="upgrade Steed",
            )
        # A view or a trigger would be a program in the file.
        if {sql for (sql,) in self._db.execute("SELECT sql FROM sqlite_master")} != set(_SCHEMA):
            raise self._damaged()

    def close(self) -> None:
        with self._lock:
            self._db.close()
            self._state = State(0, {})

    def state(self) -> State:
        """The latest. It is the same object until some process commits."""
        with self._lock, self._errors():
            if self._pragma("data_version") != self._data_version:
                with self._transaction("DEFERRED"):
                    self._read_state()
            return self._state

    def commit(self, changes: Mapping[str, Change]) -> list[Contents]:
        """Change several tables, all or none. It returns what they now hold."""
        made = []
        with self._changing() as put:
            for name, change in changes.items():
                entry = self._state.entries.get(name)
                old = entry.decode() if entry else None
                if isinstance(old, View):
                    raise wrong_sort(name, is_view=True)
                made.append(change(old))
                put(name, made[-1])
        return made

    def put_view(self, name: str, view: View, replace: bool) -> None:
        with self._changing() as put:
            old = self._state.entries.get(name)
            if old and not old.is_view:
                raise wrong_sort(name, is_view=False)
            if old and not replace:
                raise already_there(name)
            put(name, view)

    def drop(self, names: Iterable[str], views: bool) -> None:
        """Remove tables, or views, all or none. A name that is not there is passed over."""
        with self._changing() as put:
            for name in self._state.entries.keys() & names:
                if self._state.entries[name].is_view != views:
                    raise wrong_sort(name, not views)
                put(name, None)

    @contextmanager
    def _changing(self) -> Iterator[Callable[[str, Contents | View | None], None]]:
        with self._transaction("IMMEDIATE"):
            if self._pragma("data_version") != self._data_version:
                self._read_state()
            self._data_version = None  # SQLite's counts only the commits of other connections.
            latest = self._state.commits + 1
            yield partial(self._put, latest)
            checksum = _state_checksum(latest, self._listed())
            self._db.execute("UPDATE state SET commits = ?, checksum = ?", (latest, checksum))

    def _put(self, latest: int, name: str, new: Contents | View | None) -> None:
        entry, execute = self._state.entries.get(name), self._db.execute
        old, number = (entry.parts, entry.number) if entry else ([], None)
        parts = new.parts if isinstance(new, Contents) else []
        differing = (i for i, (a, b) in enumerate(zip(old, parts, strict=False)) if a != b)
        kept = next(differing, min(len(old), len(parts)))
        left = {part.file for part in old[kept:]} - {part.file for part in parts[kept:]}
        generation = entry.generation.number if entry and not left else latest
        if entry and left:
            self._locks.retire(entry.generation, left)
        if generation == latest and isinstance(new, Contents):
            self._locks.begin(Generation(table_key(name), latest))
        if new is None:
            execute("DELETE FROM tables WHERE id = ?", (number,))
        else:
            row = _Row.of(generation, new)
            values = (number, name, row.checksum(name), *row[:-1])
            number = execute("REPLACE INTO tables VALUES (?, ?, ?, ?, ?, ?, ?)", values).lastrowid
        execute("DELETE FROM parts WHERE table_id = ? AND position >= ?", (number, kept))
        self._db.executemany(
            f"INSERT INTO parts VALUES (?, ?{', ?' * len(_PART_TYPES)})",
            [(number, i, *part) for i, part in enumerate(parts[kept:], kept)],
        )

    def _listed(self) -> list[Any]:
        return self._db.execute("SELECT id, name, checksum FROM tables ORDER BY id").fetchall()

    def _read_state(self) -> None:
        """Within a transaction. Tables that have not changed keep their entries."""
        heads = self._db.execute("SELECT commits, checksum FROM state").fetchall()
        listed = self._listed()
        if not (
            [tuple(map(type, head)) for head in heads] == [(int, bytes)]
            and all(tuple(map(type, row)) == (int, str, bytes) for row in listed)
            and _state_checksum(heads[0][0], listed) == heads[0][1]
        ):
            raise self._damaged()
        known = {(e.number, e.name, e.checksum): e for e in self._state.entries.values()}
        entries = {row[1]: known.get(row) or self._read_entry(*row) for row in listed}
        self._state = State(heads[0][0], entries)
        self._data_version = self._pragma("data_version")

    def _read_entry(self, number: int, name: str, checksum: bytes) -> Entry:
        query = f"SELECT {_PART_COLUMNS} FROM parts WHERE table_id = ? ORDER BY position"
        parts = list(map(PartRecord._make, self._db.execute(query, (number,))))
        query = "SELECT generation, layout, tree, schema FROM tables WHERE id = ?"
        if (row := self._db.execute(query, (number,)).fetchone()) is None:
            raise self._damaged()
        return Entry(self._path, number, name, checksum, _Row._make((*row, parts)))

    def _damaged(self) -> CorruptionError:
        return CorruptionError(f"the catalog {self._path} is damaged")

    def _is_blank(self) -> bool:
        return self._pragma("schema_version") == 0

    def _pragma(self, name: str) -> int:
        return int(self._db.execute(f"PRAGMA {name}").fetchone()[0])

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[None]:
        with self._lock, self._errors(), self._db:
            self._db.execute(f"BEGIN {mode}")
            yield

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StorageError(f"cannot use the catalog {self._path}: {error}") from error
