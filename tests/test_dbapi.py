"""steed.dbapi, against PEP 249 and beside sqlite3."""

import sqlite3
from datetime import date, datetime

import pandas
import pytest

import steed
from steed import dbapi

ROWS = [(n, f"s{n % 7}", None if n % 3 else n / 2) for n in range(100)]


@pytest.fixture
def connection():
    with dbapi.connect() as connection:
        connection.database.insert("t", [dict(zip("abc", row, strict=True)) for row in ROWS])
        yield connection


def test_fetches_are_those_of_sqlite(connection):
    peer = sqlite3.connect(":memory:")
    peer.execute("CREATE TABLE t (a, b, c)")
    peer.executemany("INSERT INTO t VALUES (?, ?, ?)", ROWS)

    def story(cursor):
        yield cursor.description, cursor.rowcount, cursor.arraysize
        cursor.executemany("INSERT INTO t VALUES (?, 'k, (', ?)", [(200, 1.5), (201, None)])
        yield cursor.description, cursor.rowcount
        cursor.execute("SELECT a, b, c FROM t WHERE a > ? ORDER BY a", (80,))
        yield [column[0] for column in cursor.description], cursor.rowcount
        yield cursor.fetchone(), cursor.fetchmany(), cursor.fetchmany(3), next(cursor)
        cursor.arraysize = 4
        yield cursor.fetchmany(), cursor.fetchall(), cursor.fetchone(), cursor.fetchall()

    assert list(story(connection.cursor())) == list(story(peer.cursor()))
    peer.close()


def test_description_and_constructors(connection):
    given = [dbapi.Date(2020, 1, 2), dbapi.TimestampFromTicks(60), dbapi.Binary(b"x"), 1, "s"]
    cursor = connection.execute("SELECT ?, ?, ?, ?, ?, NULL, [1]", given)
    assert cursor.fetchone()[:3] == (date(2020, 1, 2), datetime(1970, 1, 1, 0, 1), b"x")
    codes = [column[1] for column in cursor.description]
    kinds = [dbapi.DATETIME, dbapi.DATETIME, dbapi.BINARY, dbapi.NUMBER, dbapi.STRING]
    assert codes == [*kinds, "null", "array"]
    assert codes[3] != dbapi.STRING
    assert {len(column) for column in cursor.description} == {7}
    assert dbapi.Time(1, 2, 3) == dbapi.TimeFromTicks(3723) == "01:02:03"


def test_errors(connection):
    with pytest.raises(steed.QueryError) as plain:
        connection.database.sql("SELECT aa FROM t")
    with pytest.raises(dbapi.ProgrammingError) as caught:
        connection.execute("SELECT aa FROM t")
    assert str(caught.value) == str(plain.value)
    cursor = connection.execute("SELECT b + 1 FROM (SELECT b FROM t UNION ALL SELECT 1)")
    with pytest.raises(dbapi.DataError):
        cursor.fetchall()
    for call in (connection.cursor().fetchone, lambda: cursor.fetchmany(-1)):
        with pytest.raises(dbapi.ProgrammingError):
            call()
    cursor.close()
    with pytest.raises(dbapi.InterfaceError, match="cursor is closed"):
        cursor.execute("SELECT 1")
    cursor = connection.execute("SELECT 1")
    connection.close()
    for call in (cursor.fetchone, connection.cursor, connection.commit):
        with pytest.raises(dbapi.InterfaceError, match="connection is closed"):
            call()
    assert issubclass(dbapi.Error, steed.Error)
    assert not issubclass(dbapi.Warning, dbapi.Error)


def test_rollback_refuses_only_when_there_is_something_to_undo(connection):
    connection.execute("SELECT count(*) AS Count FROM t")
    connection.rollback()
    connection.execute("INSERT INTO t (a) VALUES (1)")
    connection.commit()
    connection.rollback()
    connection.execute("DROP TABLE t")
    with pytest.raises(dbapi.NotSupportedError):
        connection.rollback()
    with pytest.raises(dbapi.NotSupportedError):
        connection.autocommit = False


MIXED = [(1, "x"), ("s", None), ([1, {"k": 2.5}], date(2020, 1, 2)), ({"z": {}}, 2**70)]


@pytest.mark.parametrize(
    ("statement", "sets", "commits"),
    [
        ("INSERT INTO t (a, b) VALUES (?, ?)", MIXED, 1),
        ("INSERT INTO t -- values\n VALUES ($2, {'k': [1, 2]}, $1);", MIXED, 1),
        ("INSERT INTO t (b, new) VALUES ($x, $x)", [{"x": 1}, {"x": "s", "y": 2}], 1),
        ("INSERT INTO t (a, b) VALUES (? + 1, ?)", [(1, 2), (3, 4)], 2),
        ("INSERT INTO t (a) VALUES (?), (?)", [(1, 2), (3, 4)], 2),
        ("INSERT INTO t (a) SELECT max(a) + ? FROM t", [(1,), (2,)], 2),
        ("INSERT INTO t (a) VALUES (?)", [], 0),
    ],
)
def test_executemany_is_execute_for_each(connection, statement, sets, commits):
    db = connection.database
    db.sql("CREATE TABLE u AS SELECT * FROM t")
    added = sum(connection.execute(statement.replace(" t", " u"), each).rowcount for each in sets)
    assert connection.executemany(statement, iter(sets)).rowcount == added
    assert list(db.table("t").documents()) == list(db.table("u").documents())
    assert len(db.table("t").inspect().parts) == 1 + commits


@pytest.mark.parametrize("bad", [(1,), (1, 2, 3), "ab", (1, object())])
def test_one_bad_set_of_parameters_adds_nothing(connection, bad):
    with pytest.raises(dbapi.ProgrammingError):
        connection.executemany("INSERT INTO t (a, b) VALUES (?, ?)", [(1, 2), bad])
    assert len(connection.database.table("t")) == len(ROWS)


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_read_sql(connection):
    frame = pandas.read_sql("SELECT a, b FROM t WHERE a < ?", connection, params=[2])
    assert frame.to_dict("list") == {"a": [0, 1], "b": ["s0", "s1"]}
    assert list(map(len, pandas.read_sql("SELECT * FROM t", connection, chunksize=60))) == [60, 40]
    with pytest.raises(Exception, match="no table"):
        pandas.read_sql("SELECT * FROM absent", connection)


def test_a_timeout_is_an_operational_error():
    endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r"
    with dbapi.connect(timeout=0.01) as connection, pytest.raises(steed.Interrupted) as caught:
        connection.execute(endless)
    assert isinstance(caught.value, dbapi.OperationalError)


def test_a_failed_fetch_is_not_followed_by_an_ordinary_end(connection):
    cursor = connection.execute("SELECT b::INT FROM t")
    with pytest.raises(dbapi.DataError):
        cursor.fetchall()
    with pytest.raises(dbapi.ProgrammingError, match="no rows to fetch"):
        cursor.fetchone()
