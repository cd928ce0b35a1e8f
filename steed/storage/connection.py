"""A connection to the catalog's SQLite file. It does its own waiting, so that can be stopped."""

import os
import sqlite3
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import TypeVar
from weakref import WeakSet

from steed.model.errors import CorruptionError, StorageError
from steed.storage.filesystem import FULL_HINT
from steed.storage.locks import Locks

T = TypeVar("T")

WAIT_SECONDS = 60
_HINTS = {
    sqlite3.SQLITE_FULL: FULL_HINT,
    sqlite3.SQLITE_READONLY_ROLLBACK: "a writer died there; open it once with the right to write",
}
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_READ_ONLY = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_READONLY_DIRECTORY)
_QUEUE = "catalog"


class _BusyError(Exception):
    pass


class Connection:
    """Safe from many threads, which take turns."""

    def __init__(self, path: Path, locks: Locks, create: bool) -> None:
        self._path = path
        self._locks = locks
        self._lock = threading.RLock()
        with self._errors():
            # Even a reader may have to roll back the journal of a writer that died.
            self._db = sqlite3.connect(
                f"{path.as_uri()}?mode={'rwc' if create else 'rw'}",
                uri=True,
                timeout=0,
                isolation_level=None,
                check_same_thread=False,
            )
            self._db.execute("PRAGMA trusted_schema = OFF")
        self.execute, self.executemany = self._db.execute, self._db.executemany
        with _opening:
            _open.add(self)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def pragma(self, name: str) -> int:
        return int(self.execute(f"PRAGMA {name}").fetchall()[0][0])

    def read(self, work: Callable[[], T]) -> T:
        """What `work` gives, within one transaction. It may be called more than once."""
        with closing(self._pauses()) as pauses:
            while True:
                with suppress(_BusyError), self._lock, self._errors(), self._db:
                    self.execute("BEGIN")
                    return work()
                next(pauses)

    def write(self, durable: bool, work: Callable[[], T]) -> T:
        """Call `work` once, as the only writer, and commit what it did."""
        self._locks.give_way(_QUEUE)
        with closing(self._pauses()) as pauses:
            while True:
                # Leaving the connection rolls back what is not committed.
                with self._taken(), self._errors(), self._db:
                    if self._succeeds(*_settings(durable), "BEGIN IMMEDIATE"):
                        pauses.close()
                        result = work()
                        self._commit()
                        return result
                next(pauses)

    @contextmanager
    def _taken(self) -> Iterator[None]:
        while not self._lock.acquire(timeout=0.02):  # Its holder may be waiting in `_commit`.
            self._locks.waiting()
        try:
            yield
        finally:
            self._lock.release()

    def _commit(self) -> None:
        with closing(self._pauses()) as pauses:
            while not self._succeeds("COMMIT"):  # Readers are finishing, and no new one can start.
                next(pauses)

    def _succeeds(self, *statements: str) -> bool:
        try:
            with self._errors():
                for statement in statements:
                    self.execute(statement)
        except _BusyError:
            return False
        return True

    def _pauses(self) -> Generator[None, None, None]:
        started = monotonic()
        for _ in self._locks.pauses(_QUEUE, self._locks.waiting):
            if monotonic() - started > WAIT_SECONDS:
                raise StorageError(
                    f"the catalog {self._path} has been locked for {WAIT_SECONDS} s",
                    "look for a writer that is suspended, or another program that has it open",
                )
            yield

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0)  # The module's own errors have none.
            if code & 0xFF == sqlite3.SQLITE_BUSY:
                raise _BusyError from None
            if code & 0xFF in _DAMAGE:
                raise CorruptionError(f"the catalog {self._path} is damaged: {error}") from error
            if code in _READ_ONLY:
                message = f"cannot write to the database {self._path.parent}: it is read-only"
                raise StorageError(message) from error
            message = f"cannot use the catalog {self._path}: {error}"
            raise StorageError(message, _HINTS.get(code, "")) from error
        except UnicodeDecodeError as error:  # SQLite's message quoted the damage.
            raise CorruptionError(f"the catalog {self._path} is damaged") from error


def _settings(durable: bool) -> tuple[str, ...]:
    return (
        f"PRAGMA synchronous = {'EXTRA' if durable else 'OFF'}",
        "PRAGMA fullfsync = ON",  # On macOS, fsync stops at the drive's cache.
        "PRAGMA cache_spill = OFF",  # Or readers would be shut out before the commit.
        "PRAGMA secure_delete = OFF",  # Or a drop would need room to journal all that it frees.
    )


# SQLite keeps its own count of the process's locks. A child that was forked during a transaction
# would wait for ever for it to end, so a fork waits instead.
_open: WeakSet[Connection] = WeakSet()
_opening = threading.RLock()
_paused: list[Connection] = []


def _before_fork() -> None:
    _opening.acquire()
    while busy := _pause_all():
        _resume()  # The thread that is waited for may need any of them.
        with busy._lock:
            pass


def _pause_all() -> Connection | None:
    """The first that is in use, if any is."""
    for connection in list(_open):
        if not connection._lock.acquire(blocking=False):
            return connection
        _paused.append(connection)
    return None


def _resume() -> None:
    while _paused:
        _paused.pop()._lock.release()


def _after_fork() -> None:
    _resume()
    _opening.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
