"""The SQLite catalog: each table's merged tree and its list of parts."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_digest

from steed.model.errors import CorruptionError, StorageError
from steed.storage.part_file import FORMAT_VERSION, PartRecord
from steed_ext.tree import Tree

_APPLICATION_ID = 0x53544544  # "STED"
_WAIT_SECONDS = 60

_SCHEMA = (
    """CREATE TABLE tables (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, tree BLOB NOT NULL,
        checksum BLOB NOT NULL)""",
    """CREATE TABLE parts (
        table_id INTEGER NOT NULL REFERENCES tables, position INTEGER NOT NULL,
        file TEXT NOT NULL, documents INTEGER NOT NULL, size INTEGER NOT NULL,
        checksum BLOB NOT NULL, PRIMARY KEY (table_id, position))""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Contents(NamedTuple):
    """A table, or what is to be added to one."""

    tree: Tree
    parts: list[PartRecord]


def _checksum(name: str, tree: bytes, parts: list[PartRecord]) -> bytes:
    listed = (f"{p.file} {p.documents} {p.size} ".encode() + p.checksum for p in parts)
    return xxh3_64_digest(b"".join((name.encode(), b"\n", *listed, tree)))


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

    def names(self) -> list[str]:
        with self._lock, self._errors():
            return [name for (name,) in self._db.execute("SELECT name FROM tables ORDER BY name")]

    def read(self, name: str) -> Contents | None:
        with self._transaction("DEFERRED"):
            return self._read(name)

    def append(self, additions: Mapping[str, Contents]) -> None:
        """Create or extend several tables, all or none."""
        with self._transaction("IMMEDIATE"):
            for name, added in additions.items():
                self._append(name, added)
            self._commits += 1

    def _append(self, name: str, added: Contents) -> None:
        tree, parts = self._read(name) or Contents(Tree(), [])
        tree.merge(added.tree)
        stored = tree.to_bytes()
        self._db.execute(
            "INSERT INTO tables (name, tree, checksum) VALUES (:name, :tree, :checksum)"
            " ON CONFLICT (name) DO UPDATE SET tree = :tree, checksum = :checksum",
            {
                "name": name,
                "tree": stored,
                "checksum": _checksum(name, stored, parts + added.parts),
            },
        )
        self._db.executemany(
            "INSERT INTO parts SELECT id, ?, ?, ?, ?, ? FROM tables WHERE name = ?",
            [(i, *part, name) for i, part in enumerate(added.parts, len(parts))],
        )

    def _read(self, name: str) -> Contents | None:
        query = "SELECT id, tree, checksum FROM tables WHERE name = ?"
        row = self._db.execute(query, (name,)).fetchone()
        if row is None:
            return None
        table_id, tree, expected = row
        query = (
            "SELECT file, documents, size, checksum FROM parts WHERE table_id = ? ORDER BY position"
        )
        parts = list(map(PartRecord._make, self._db.execute(query, (table_id,))))
        well_formed = type(tree) is bytes and all(
            tuple(map(type, part)) == (str, int, int, bytes) and part.file.isalnum()
            for part in parts
        )
        if not well_formed or _checksum(name, tree, parts) != expected:
            raise CorruptionError(f'the catalog {self._path} is damaged at table "{name}"')
        return Contents(Tree.from_bytes(tree), parts)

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
