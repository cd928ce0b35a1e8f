"""Steed as PEP 249 describes a database. Every statement commits as it runs.

from steed import dbapi

with dbapi.connect("social.steed") as connection:
    cursor = connection.cursor().execute("SELECT id FROM tweets WHERE lang = ?", ["en"])
    print(cursor.fetchmany(10))
"""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, time
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from steed import database
from steed.execution import jobs
from steed.model import errors
from steed.model.kinds import type_names
from steed_ext.object_writer import iter_objects

if TYPE_CHECKING:
    from steed.result import Result
    from steed.sql.literals import Parameters

apilevel = "2.0"
threadsafety = 2  # Threads may share a connection, and not a cursor.
paramstyle = "qmark"

Row = tuple[Any, ...]


class Warning(errors.Error):
    """PEP 249 asks for it. Steed never raises it."""


class Error(errors.Error):
    """The root of what this module raises."""


class InterfaceError(Error):
    """A connection or cursor that is closed."""


class DatabaseError(Error):
    """The root of what a statement raises."""


class DataError(DatabaseError, errors.DataError):
    """A value that cannot be computed with, or stored."""


class OperationalError(DatabaseError):
    """A file that cannot be used, or too little memory."""


class Interrupted(OperationalError, jobs.Interrupted):
    """A timeout, or a call of `interrupt`."""


class IntegrityError(DatabaseError):
    """PEP 249 asks for it. Steed has no constraints to break."""


class InternalError(DatabaseError, errors.CorruptionError):
    """Stored bytes that are not what was written."""


class ProgrammingError(DatabaseError, errors.QueryError):
    """SQL or a call that cannot work."""


class NotSupportedError(DatabaseError):
    """A rollback of changes."""


_TRANSLATIONS: dict[type[errors.Error], type[Error]] = {
    jobs.Interrupted: Interrupted,
    errors.QueryError: ProgrammingError,
    errors.UsageError: ProgrammingError,
    errors.DataError: DataError,
    errors.InputError: DataError,
    errors.CorruptionError: InternalError,
}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except errors.Error as error:
        twins = (twin for kind, twin in _TRANSLATIONS.items() if isinstance(error, kind))
        raise next(twins, OperationalError)(error.message, error.hint, error.context) from error


class _TypeObject:
    """Equal to each of its type codes."""

    def __init__(self, *codes: str) -> None:
        self._codes = codes

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other in self._codes)

    def __hash__(self) -> int:
        return hash(self._codes)


STRING = _TypeObject("string")
BINARY = _TypeObject("bytes")
NUMBER = _TypeObject("number", "boolean")
DATETIME = _TypeObject("timestamp", "date", "interval")
ROWID = _TypeObject()

Date = date
Timestamp = datetime
Binary = bytes


def Time(hour: int, minute: int, second: int) -> str:
    """A time of day, as text: Steed has no kind for one."""
    return time(hour, minute, second).isoformat()


def TimestampFromTicks(ticks: float) -> datetime:
    """The time in UTC, like every time in Steed, at some seconds after 1970 began."""
    return datetime.fromtimestamp(ticks, UTC).replace(tzinfo=None)


def DateFromTicks(ticks: float) -> date:
    """The date of `TimestampFromTicks`."""
    return TimestampFromTicks(ticks).date()


def TimeFromTicks(ticks: float) -> str:
    """The time of day of `TimestampFromTicks`, as text."""
    return TimestampFromTicks(ticks).time().isoformat()


class Column(NamedTuple):
    """An item of `Cursor.description`."""

    name: str
    type_code: str  # What `typeof` gives for its values; "mixed" if that may vary.
    display_size: None = None
    internal_size: None = None
    precision: None = None
    scale: None = None
    null_ok: bool = True


def connect(path: str | os.PathLike[str] | None = None, **options: Any) -> Connection:
    """Open a database. The arguments are those of `steed.connect`."""
    with _translated():
        return Connection(database.connect(path, **options))


class Connection:
    """`database` is the `steed.Database`, for imports and the like. A `with` block closes it."""

    Warning = Warning
    Error = Error
    InterfaceError = InterfaceError
    DatabaseError = DatabaseError
    DataError = DataError
    OperationalError = OperationalError
    IntegrityError = IntegrityError
    InternalError = InternalError
    ProgrammingError = ProgrammingError
    NotSupportedError = NotSupportedError

    def __init__(self, database: database.Database) -> None:
        self.database = database
        self._is_closed = False
        self._has_changes = False  # Since the last `commit` or `rollback`.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def autocommit(self) -> bool:
        """Always true."""
        return True

    @autocommit.setter
    def autocommit(self, wanted: bool) -> None:
        if not wanted:
            raise NotSupportedError("every statement commits as it runs")

    def _check_open(self) -> None:
        if self._is_closed:
            raise InterfaceError("the connection is closed")

    def close(self) -> None:
        """Close the database. Its cursors can no longer be used."""
        self._is_closed = True
        self.database.close()

    def commit(self) -> None:
        """Accept the changes so far, which are stored already."""
        self._check_open()
        self._has_changes = False

    def rollback(self) -> None:
        """Raises NotSupportedError if there have been changes since the last `commit`."""
        had_changes = self._has_changes
        self.commit()
        if had_changes:
            raise NotSupportedError(
                "the changes cannot be rolled back, as every statement commits as it runs",
                "one statement adds all of its rows or none",
            )

    def cursor(self) -> Cursor:
        """A new cursor."""
        self._check_open()
        return Cursor(self)

    def execute(self, operation: str, parameters: Parameters | None = None) -> Cursor:
        """`execute` on a new cursor."""
        return self.cursor().execute(operation, parameters)

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> Cursor:
        """`executemany` on a new cursor."""
        return self.cursor().executemany(operation, seq_of_parameters)


class Cursor:
    """Runs statements, and streams the last one's rows as tuples.

    `description` is None unless the statement gave rows. `rowcount` is the number of documents
    that it added, and -1 for a query.
    """

    lastrowid = None

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self.description: tuple[Column, ...] | None = None
        self.rowcount = -1
        self._rows: Generator[Row, None, None] | None = None
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        for row in self._fetch(1):
            return row
        raise StopIteration

    def _check_open(self) -> None:
        self.connection._check_open()
        if self._is_closed:
            raise InterfaceError("the cursor is closed")

    def _forget(self) -> None:
        if self._rows is not None:
            self._rows.close()
        self._rows, self.description, self.rowcount = None, None, -1

    def _fetch(self, most: int) -> list[Row]:
        self._check_open()
        if self._rows is None:
            raise ProgrammingError("there are no rows to fetch", "execute a query first")
        try:
            return list(islice(self._rows, most))
        except BaseException:
            self._forget()  # Or the next fetch would take the failure for the end of the rows.
            raise

    def close(self) -> None:
        """Drop the rows that are left."""
        self._forget()
        self._is_closed = True

    def execute(self, operation: str, parameters: Parameters | None = None) -> Self:
        """Run a statement. `?` and `$1` take their values from a list, and `$name` from a dict."""
        self._check_open()
        self._forget()
        with _translated():
            result = self.connection.database.sql(operation, parameters)
        if result.changed is not None:
            self.rowcount = result.changed
            self.connection._has_changes = True
        else:
            self.description = tuple(
                Column(column.name, _type_code(column.shape.kinds))
                for column in result._rows.columns
            )
            self._rows = _tuples(result)
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> Self:
        """Run a statement with each set of parameters, and keep no rows.

        `INSERT ... VALUES (?, ?)` runs once for all of them, and so adds all rows or none.
        """
        from steed.sql.batching import batched_insert  # sqlglot is slow to import.

        self._check_open()
        self._forget()
        if not isinstance(operation, str) or not isinstance(seq_of_parameters, Iterable):
            raise ProgrammingError("executemany takes a statement, and sets of parameters")
        sets = list(seq_of_parameters)
        with _translated():
            if sets and (batched := batched_insert(operation, sets)):
                operation, sets = batched[0], [batched[1]]
        counts = [self.execute(operation, parameters).rowcount for parameters in sets]
        self._forget()
        self.rowcount = -1 if -1 in counts else sum(counts)
        return self

    def fetchone(self) -> Row | None:
        """The next row, or None after the last."""
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """Up to `size` more rows; by default `arraysize`."""
        size = self.arraysize if size is None else size
        if not isinstance(size, int) or size < 0:
            raise ProgrammingError(f"the size must be a whole number from 0 up, not {size!r}")
        return self._fetch(min(size, sys.maxsize))

    def fetchall(self) -> list[Row]:
        """The rows that are left."""
        return self._fetch(sys.maxsize)

    def setinputsizes(self, sizes: object) -> None:
        """Has no effect, as PEP 249 allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Has no effect, as PEP 249 allows."""


def _type_code(kinds: int) -> str:
    names = type_names(kinds) or ["null"]
    return names[0] if len(names) == 1 else "mixed"


def _tuples(result: Result) -> Generator[Row, None, None]:
    rows = result._rows
    with _translated(), errors.user_errors(), closing(rows.execution.stream(rows.split)) as batches:
        for vectors in batches:
            yield from zip(*map(iter_objects, vectors), strict=True)
