"""The SQLite catalog: each table's merged tree and its list of parts, and each view's text."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_digest

from steed.model.errors import CorruptionError, QueryError, StorageError
from steed.model.messages import MessageSchema
from steed.storage.part_file import FORMAT_VERSION, PartRecord
from steed_ext.tree import Tree

_APPLICATION_ID = 0x53544544  # "STED"
_WAIT_SECONDS = 60
_VIEW = "view"  # In place of a layout.

_SCHEMA = (
    """CREATE TABLE tables (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, layout TEXT NOT NULL,
        tree BLOB NOT NULL, schema BLOB NOT NULL, checksum BLOB NOT NULL)""",
    """CREATE TABLE parts (
        table_id INTEGER NOT NULL REFERENCES tables, position INTEGER NOT NULL,
        file TEXT NOT NULL, documents INTEGER NOT NULL, size INTEGER NOT NULL,
        checksum BLOB NOT NULL, PRIMARY KEY (table_id, position))""",
    "CREATE TABLE retired (table_id INTEGER NOT NULL, lease TEXT NOT NULL, file TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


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


class Retired(NamedTuple):
    """Parts that have left a table. Readers that still use them hold a lock on the file `lease`."""

    table_id: int
    lease: str
    files: list[str]


def _checksum(name: str, layout: str, tree: bytes, schema: bytes, parts: list[PartRecord]) -> bytes:
    listed = (f"{p.file} {p.documents} {p.size} ".encode() + p.checksum for p in parts)
    return xxh3_64_digest(b"".join((f"{name}\n{layout}\n".encode(), *listed, tree, schema)))


class Catalog:
    """Safe from many threads. It keeps SQLite's rollback journal, which opens read-only."""

    def __init__(self, path: Path, read_only: bool, durable: bool) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._commits = 0
        with self._errors():
            # Even a reader may have to roll back the journal of a writer that died.
            self._db = sqlite3.connect(
                f"{path.as_uri()}?mode={'rw' if read_only else 'rwc'}",
                uri=True,
                timeout=_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            self._db.execute("PRAGMA trusted_schema = OFF")
            self._db.execute(f"PRAGMA synchronous = {'EXTRA' if durable else 'OFF'}")
            if not read_only and self._is_blank():
                with self._transaction("IMMEDIATE"):
                    if self._is_blank():
                        for statement in _SCHEMA:
                            self._db.execute(statement)
            if self._pragma("application_id") != _APPLICATION_ID:
                raise StorageError(f"{path.parent} is not a Steed database")
            if (version := self._pragma("user_version")) != FORMAT_VERSION:
                raise StorageError(
                    f"{path.parent} has format version {version}, which this Steed cannot read",
                    hint="upgrade Steed",
                )

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def version(self) -> tuple[int, int]:
        """A value that changes with every commit, by any process."""
        with self._lock, self._errors():
            return self._pragma("data_version"), self._commits

    def names(self, views: bool | None = None) -> list[str]:
        """Of just the views, of just the tables, or of both."""
        with self._lock, self._errors():
            rows = self._db.execute("SELECT name, layout FROM tables ORDER BY name")
            return [name for name, layout in rows if views in (None, layout == _VIEW)]

    def read(self, name: str) -> Contents | View | None:
        with self._transaction("DEFERRED"):
            return self._read(name)

    def commit(self, changes: Mapping[str, Change], committing: Callable[[], None]) -> None:
        """Change several tables, all or none. `committing` is called just before the end."""
        with self._transaction("IMMEDIATE"):
            for name, change in changes.items():
                old = self._read(name)
                if isinstance(old, View):
                    raise wrong_sort(name, is_view=True)
                old_parts = list(old.parts) if old else []
                self._write(name, old_parts, change(old))
            self._commits += 1
            committing()

    def put_view(self, name: str, view: View, replace: bool) -> None:
        with self._transaction("IMMEDIATE"):
            old = self._read(name)
            if isinstance(old, Contents):
                raise wrong_sort(name, is_view=False)
            if old and not replace:
                raise already_there(name)
            self._write_row(name, _VIEW, b"", view.text.encode("utf-8", "surrogatepass"), [])
            self._commits += 1

    def drop(self, names: Iterable[str], views: bool) -> None:
        """Remove tables, or views, all or none. A name that is not there is passed over."""
        with self._transaction("IMMEDIATE"):
            for name in names:
                old = self._read(name)
                if old and isinstance(old, View) != views:
                    raise wrong_sort(name, not views)
                if isinstance(old, Contents):
                    self._write(name, old.parts, old._replace(parts=[]))
                self._db.execute("DELETE FROM tables WHERE name = ?", (name,))
            self._commits += 1

    def retired(self) -> list[Retired]:
        """Oldest first."""
        query = "SELECT table_id, lease, file FROM retired ORDER BY rowid"
        with self._lock, self._errors():
            rows = self._db.execute(query).fetchall()
            query = "SELECT 1 FROM parts JOIN retired USING (file)"
            in_use = rows and self._db.execute(query).fetchone()
        if in_use or not all(
            type(name) is str and name.isalnum() for row in rows for name in row[1:]
        ):
            raise CorruptionError(f"the catalog {self._path} is damaged")
        return [
            Retired(table, lease, [row[2] for row in group])
            for (table, lease), group in groupby(rows, lambda row: row[:2])
        ]

    def forget(self, retired: Retired) -> None:
        with self._transaction("IMMEDIATE"):
            self._db.execute("DELETE FROM retired WHERE lease = ?", (retired.lease,))

    def _write_row(
        self, name: str, layout: str, tree: bytes, schema: bytes, parts: list[PartRecord]
    ) -> None:
        self._db.execute(
            "INSERT INTO tables (name, layout, tree, schema, checksum) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (name) DO UPDATE SET (layout, tree, schema, checksum) ="
            " (excluded.layout, excluded.tree, excluded.schema, excluded.checksum)",
            (name, layout, tree, schema, _checksum(name, layout, tree, schema, parts)),
        )

    def _write(self, name: str, old: list[PartRecord], new: Contents) -> None:
        schema = new.schema.to_bytes() if new.schema else b""
        self._write_row(name, new.layout, new.tree.to_bytes(), schema, new.parts)
        (table,) = self._db.execute("SELECT id FROM tables WHERE name = ?", (name,)).fetchone()
        kept = len(old) if new.parts[: len(old)] == old else 0
        if kept < len(old):
            self._db.execute("DELETE FROM parts WHERE table_id = ?", (table,))
            staying = set(new.parts)
            self._db.executemany(
                "INSERT INTO retired VALUES (?, ?, ?)",
                [(table, old[0].file, part.file) for part in old if part not in staying],
            )
        self._db.executemany(
            "INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?)",
            [(table, i, *part) for i, part in enumerate(new.parts[kept:], kept)],
        )

    def _read(self, name: str) -> Contents | View | None:
        query = "SELECT id, layout, tree, schema, checksum FROM tables WHERE name = ?"
        row = self._db.execute(query, (name,)).fetchone()
        if row is None:
            return None
        table_id, layout, tree, schema, expected = row
        query = (
            "SELECT file, documents, size, checksum FROM parts WHERE table_id = ? ORDER BY position"
        )
        parts = list(map(PartRecord._make, self._db.execute(query, (table_id,))))
        well_formed = type(tree) is type(schema) is bytes and all(
            tuple(map(type, part)) == (str, int, int, bytes) and part.file.isalnum()
            for part in parts
        )
        if not well_formed or _checksum(name, layout, tree, schema, parts) != expected:
            raise CorruptionError(f'the catalog {self._path} is damaged at table "{name}"')
        if layout == _VIEW:
            return View(schema.decode("utf-8", "surrogatepass"))
        messages = MessageSchema.from_bytes(schema) if schema else None
        return Contents(Tree.from_bytes(tree), parts, layout, messages)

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
