"""The SQLite catalog: each table's merged tree and its list of parts, and each view's text."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from xxhash import xxh3_64_digest

from steed.model.errors import CorruptionError, QueryError, StorageError
from steed.model.messages import MessageSchema
from steed.model.placement import UNPLACED, Placement
from steed.storage.connection import Connection
from steed.storage.filesystem import writing_errors
from steed.storage.locks import Generation, Locks, table_key
from steed.storage.part_file import FORMAT_VERSION, PartRecord
from steed.storage.segment_map import SegmentMap
from steed.storage.segments import Segments
from steed_ext.tree import Tree

T = TypeVar("T")

_APPLICATION_ID = 0x53544544  # "STED"
_VIEW = "view"  # In place of a layout.

_SCHEMA = (
    "CREATE TABLE state (commits INTEGER NOT NULL, checksum BLOB NOT NULL, segments BLOB NOT NULL)",
    "CREATE TABLE tables (id INTEGER PRIMARY KEY, name TEXT NOT NULL, checksum BLOB NOT NULL,"
    " generation INTEGER NOT NULL, layout TEXT NOT NULL, tree BLOB NOT NULL, schema BLOB NOT NULL,"
    " placement BLOB NOT NULL)",
    "CREATE TABLE parts (table_id INTEGER NOT NULL, position INTEGER NOT NULL, file TEXT NOT NULL,"
    " documents INTEGER NOT NULL, size INTEGER NOT NULL, checksum BLOB NOT NULL,"
    " decoded INTEGER NOT NULL, partition TEXT NOT NULL, low INTEGER NOT NULL,"
    " high INTEGER NOT NULL, segment INTEGER NOT NULL, fallback INTEGER NOT NULL,"
    " PRIMARY KEY (table_id, position)) WITHOUT ROWID",
)
_PART_COLUMNS = ", ".join(PartRecord._fields)
_PART_TYPES = (str, int, int, bytes, int, str, int, int, int, int)


class Contents(NamedTuple):
    """A table."""

    tree: Tree
    parts: list[PartRecord]
    layout: str  # For new parts.
    schema: MessageSchema | None = None  # If it holds Protobuf.
    placement: Placement = UNPLACED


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
_Put = Callable[[str, Contents | View | None], None]


class _Row(NamedTuple):
    """What a table's checksum covers, beside its name."""

    generation: int
    layout: str
    tree: bytes
    schema: bytes
    placement: bytes
    parts: list[PartRecord]

    @staticmethod
    def of(generation: int, new: Contents | View) -> "_Row":
        if isinstance(new, View):
            return _Row(generation, _VIEW, b"", new.text.encode("utf-8", "surrogatepass"), b"", [])
        schema = new.schema.to_bytes() if new.schema else b""
        return _Row(
            generation, new.layout, new.tree.to_bytes(), schema, new.placement.to_bytes(), new.parts
        )

    def checksum(self, name: str) -> bytes:
        head = f"{name}\n{self.layout} {self.generation} {len(self.parts)} {len(self.tree)}\n"
        listed = (
            f"{p.file} {p.documents} {p.size} {p.decoded} {p.low} {p.high} ".encode()
            + f"{p.segment} {p.fallback} {p.partition}\n".encode()
            + p.checksum
            for p in self.parts
        )
        return xxh3_64_digest(
            b"".join((head.encode(), *listed, self.placement, self.tree, self.schema))
        )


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
    def is_sound(self) -> bool:
        row = self._unchecked
        well_formed = tuple(map(type, row)) == (int, str, bytes, bytes, bytes, list) and all(
            tuple(map(type, part)) == _PART_TYPES and part.file.isalnum() for part in row.parts
        )
        return well_formed and row.checksum(self.name) == self.checksum

    @property
    def _row(self) -> _Row:
        if not self.is_sound:
            raise CorruptionError(f'the catalog {self._path} is damaged at table "{self.name}"')
        return self._unchecked

    @property
    def parts(self) -> list[PartRecord]:
        return self._row.parts

    @cached_property
    def generation(self) -> Generation:
        return Generation(table_key(self.name), self._row.generation)

    def decode(self) -> Contents | View:
        """A copy of its own for each caller."""
        _, layout, tree, schema, placement, parts = self._row
        if self.is_view:
            return View(schema.decode("utf-8", "surrogatepass"))
        messages = MessageSchema.from_bytes(schema) if schema else None
        return Contents(
            Tree.from_bytes(tree), list(parts), layout, messages, Placement.from_bytes(placement)
        )


class State(NamedTuple):
    """The database as one commit left it."""

    commits: int  # So far. A generation takes the number of the commit that began it.
    entries: dict[str, Entry]
    segments: SegmentMap = SegmentMap()


def _state_checksum(
    commits: int, segments: bytes, listed: Iterable[tuple[int, str, bytes]]
) -> bytes:
    lines = (f"\n{number} {name} ".encode() + checksum for number, name, checksum in listed)
    return xxh3_64_digest(b"".join((str(commits).encode(), segments, *lines)))


class Catalog:
    """Safe from many threads. It keeps SQLite's rollback journal, which opens read-only."""

    def __init__(
        self, path: Path, locks: Locks, segments: Segments, may_create: Callable[[], bool]
    ) -> None:
        self._path = path
        self._locks = locks
        self._segments = segments
        self._durable = segments.files.durable
        self.last_synced = 0  # The number of its own last commit, which is known to be durable.
        self._state = State(0, {})
        self._data_version: int | None = None  # SQLite's, as of `_state`.
        # There are two, so that a writer which waits keeps no reader waiting.
        self._reader = Connection(path, locks, create=not path.exists())
        self._writer = Connection(path, locks, create=False)
        self._file = os.stat(path)
        if self._reader.read(partial(_is_blank, self._reader)) and may_create():
            self._writer.write(self._durable, self._create)
        self._reader.read(self._check_format)

    def _create(self) -> None:
        execute = self._writer.execute
        if _is_blank(self._writer):
            for statement in _SCHEMA:
                execute(statement)
            execute("INSERT INTO state VALUES (0, ?, x'')", (_state_checksum(0, b"", ()),))
            execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _check_format(self) -> None:
        reader = self._reader
        if _is_blank(reader):
            raise CorruptionError(f"the catalog {self._path} is empty")
        if reader.pragma("application_id") != _APPLICATION_ID:
            message = f"{self._path.parent} is not a Steed database"
            raise StorageError(message, f"{self._path} is another program's, or is damaged")
        if (version := reader.pragma("user_version")) != FORMAT_VERSION:
            raise StorageError(
                f"{self._path} has format version {version}, which this Steed cannot read",
                hint="upgrade Steed",
            )
        # A view or a trigger would be a program in the file.
        if {sql for (sql,) in reader.execute("SELECT sql FROM sqlite_master")} != set(_SCHEMA):
            raise self._damaged()

    def close(self) -> None:
        self._writer.close()
        self._reader.close()
        self._state = State(0, {})

    def state(self) -> State:
        """The latest. It is the same object until some process commits."""
        # SQLite would go on with the old file, which does not list a new database's parts.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.stat(self._path), self._file):
                return self._reader.read(self._latest)
        raise StorageError(f"the catalog {self._path} was removed or replaced", "connect again")

    def verify(self) -> None:
        """Have SQLite check its whole file."""
        query = "PRAGMA integrity_check(1)"
        (verdict,) = self._reader.read(lambda: self._reader.execute(query).fetchall()[0])
        if verdict != "ok":
            raise CorruptionError(f"the catalog {self._path} is damaged: {verdict}")

    def commit(self, changes: Mapping[str, Change]) -> list[Contents]:
        """Change several tables, all or none. It returns what they now hold."""

        def work(state: State, put: _Put) -> list[Contents]:
            made = []
            for name, change in changes.items():
                entry = state.entries.get(name)
                old = entry.decode() if entry else None
                if isinstance(old, View):
                    raise wrong_sort(name, is_view=True)
                made.append(change(old))
                put(name, made[-1])
            return made

        return self._change(work)

    def put_view(self, name: str, view: View, replace: bool) -> None:
        def work(state: State, put: _Put) -> None:
            old = state.entries.get(name)
            if old and not old.is_view:
                raise wrong_sort(name, is_view=False)
            if old and not replace:
                raise already_there(name)
            put(name, view)

        self._change(work)

    def drop(self, names: Iterable[str], views: bool) -> None:
        """Remove tables, or views, all or none. A name that is not there is passed over."""
        wanted = set(names)

        def work(state: State, put: _Put) -> None:
            for name in state.entries.keys() & wanted:
                if state.entries[name].is_view != views:
                    raise wrong_sort(name, not views)
                put(name, None)

        with suppress(OSError):  # Where that fails, so will the commit, and it says why.
            self._locks.spend_reserve()
        self._change(work)

    def change_segments(self, change: Callable[[State], SegmentMap]) -> None:
        def work(state: State, _: _Put) -> None:
            self._writer.execute("UPDATE state SET segments = ?", (change(state).to_bytes(),))

        self._change(work)
        self.state()

    def _change(self, work: Callable[[State, _Put], T]) -> T:
        def counted() -> tuple[T, int]:
            state = self.state()
            result, latest = work(state, partial(self._put, state)), state.commits + 1
            (segments,) = self._writer.execute("SELECT segments FROM state").fetchall()[0]
            checksum = _state_checksum(latest, segments, _listed(self._writer))
            self._writer.execute("UPDATE state SET commits = ?, checksum = ?", (latest, checksum))
            return result, latest

        with writing_errors(self._path.parent):
            result, self.last_synced = self._writer.write(self._durable, counted)
        return result

    def _put(self, state: State, name: str, new: Contents | View | None) -> None:
        entry, execute, latest = state.entries.get(name), self._writer.execute, state.commits + 1
        number = entry.number if entry else None
        if entry and new is None and not entry.is_sound:  # Its parts are left for a later sweep.
            entry = None
        old = entry.parts if entry else []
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
            number = execute(
                "REPLACE INTO tables VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values
            ).lastrowid
        execute("DELETE FROM parts WHERE table_id = ? AND position >= ?", (number, kept))
        self._writer.executemany(
            f"INSERT INTO parts VALUES (?, ?{', ?' * len(_PART_TYPES)})",
            [(number, i, *part) for i, part in enumerate(parts[kept:], kept)],
        )

    def _latest(self) -> State:
        if (version := self._reader.pragma("data_version")) != self._data_version:
            self._check_format()
            self._state = self._read_state()
            self._segments.map = self._state.segments
            self._data_version = version
        return self._state

    def _read_state(self) -> State:
        """Tables that have not changed keep their entries."""
        heads = self._reader.execute("SELECT commits, segments, checksum FROM state").fetchall()
        listed = _listed(self._reader)
        if not (
            [tuple(map(type, head)) for head in heads] == [(int, bytes, bytes)]
            and all(tuple(map(type, row)) == (int, str, bytes) for row in listed)
            and _state_checksum(heads[0][0], heads[0][1], listed) == heads[0][2]
        ):
            raise self._damaged()
        known = {(e.number, e.name, e.checksum): e for e in self._state.entries.values()}
        entries = {row[1]: known.get(row) or self._read_entry(*row) for row in listed}
        try:
            return State(heads[0][0], entries, SegmentMap.from_bytes(heads[0][1]))
        except (ValueError, TypeError, RecursionError):
            raise self._damaged() from None

    def _read_entry(self, number: int, name: str, checksum: bytes) -> Entry:
        query = f"SELECT {_PART_COLUMNS} FROM parts WHERE table_id = ? ORDER BY position"
        parts = list(map(PartRecord._make, self._reader.execute(query, (number,))))
        query = "SELECT generation, layout, tree, schema, placement FROM tables WHERE id = ?"
        if (row := self._reader.execute(query, (number,)).fetchone()) is None:
            raise self._damaged()
        return Entry(self._path, number, name, checksum, _Row._make((*row, parts)))

    def _damaged(self) -> CorruptionError:
        return CorruptionError(f"the catalog {self._path} is damaged")


def _listed(connection: Connection) -> list[Any]:
    return connection.execute("SELECT id, name, checksum FROM tables ORDER BY id").fetchall()


def _is_blank(connection: Connection) -> bool:
    return connection.pragma("schema_version") == 0
