"""Large generated SQL works, and what is past a limit of docs/sql.md is refused by name."""

import sys
import threading
from functools import reduce

import pytest

import steed
from steed.sql import limits
from tests.support.processes import run_capped


def joined(separator, template, count):
    return separator.join(template.format(i=i, next=i + 1) for i in range(count))


def nested(template, innermost, count):
    def around(inner, i):
        return template.format(x=inner, i=count - i, outer=count - i - 1)

    return reduce(around, range(count), innermost)


def counted(condition):
    return f"SELECT count(*) FROM t AS t0 WHERE {condition}"


def correlated(operator, count):
    inner = "(SELECT t{i}.a FROM t AS t{i} WHERE t{i}.b = t{outer}.b AND {x})"
    return counted(nested(f"t{{outer}}.a {operator} {inner}", "true", count))


def chained_ctes(count):
    steps = joined(", ", "c{next} AS (SELECT a + 1 AS a FROM c{i})", count)
    return f"WITH c0 AS (FROM t), {steps} SELECT max(a) FROM c{count}"


def joins(count):
    return "SELECT count(*) FROM t AS t0 " + joined(" ", "LEFT JOIN t AS t{next} USING (a)", count)


def connect():
    db = steed.connect(threads=1)
    db.insert("t", [{"a": n, "b": n % 3} for n in range(8)])
    return db


@pytest.fixture(scope="module")
def db():
    with connect() as database:
        yield database


@pytest.fixture(autouse=True)
def default_recursion_limit():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(before)


_CORRELATED = "(SELECT max(u.b + {i}) FROM t AS u WHERE u.a = t.a)"
LARGE = {
    "or": (counted(joined(" OR ", "a = 2 * {i}", 1000)), 4),
    "bracketed or": (counted(nested("({x} OR a = {i} + 4)", "a = 0", 1000)), 4),
    "brackets": (f"SELECT {nested('({x})', '1 + 2', 2000)} * 2 AS n", 6),
    "bracketed sum": (f"SELECT max({nested('({x} + 1)', 'a', 100)}) FROM t", 107),
    "bracketed query": (f"SELECT {nested('({x})', 'SELECT 1', 12)} + 1", 2),
    "in": (counted(f"a IN ({joined(', ', '{next}', 20_000)})"), 7),
    "union": (f"SELECT sum(n) FROM ({joined(' UNION ALL ', 'SELECT {i} AS n', 1000)})", 499_500),
    "case": (f"SELECT max(CASE {joined(' ', 'WHEN a = {i} THEN {next}', 1000)} END) FROM t", 8),
    "calls": (f"SELECT {nested('abs({x})', '-1', 30)}", 1),
    "subqueries": (nested("SELECT ({x})", "SELECT 1", 30), 1),
    "sum": (f"SELECT max({joined(' + ', 'a', 200)}) FROM t", 1400),
    "except": (joined(" EXCEPT ", "SELECT {i}", 50), 0),
    "ctes": (chained_ctes(100), 107),
    "joins": (joins(127), 8),
    "correlated": (f"SELECT max({joined(' + ', _CORRELATED, 50)}) FROM t", 1325),
    "nested in": (correlated("IN", 15), 8),
    "nested not in": (correlated("NOT IN", 3), 0),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_queries_work(db, name):
    text, answer = LARGE[name]
    assert db.sql(text).fetchall() == [(answer,)]


_ALIASES = joined(", ", "c{i} + c{i} AS c{next}", 40)
TOO_LARGE = {
    "1,048,576 characters": f"SELECT '{'x' * (1 << 20)}'",
    "100,000 names": "SELECT " + "a+" * 50_000 + "a",
    "4,000 queries": " UNION ".join(["SELECT 1"] * 4001),
    "128 tables": joins(128),
    "10,000 columns": "SELECT " + "1," * 10_000 + "1",
    "4,096 grouping sets": f"SELECT 1 FROM t GROUP BY CUBE ({joined(', ', 'a + {i}', 13)})",
    "65,536 grouping sets": f"SELECT 1 FROM t GROUP BY ROLLUP ({joined(', ', 'a + {i}', 300)})",
    "10,000 uses": f"SELECT a AS c0, {_ALIASES} FROM t",
    "64 calls": "SELECT a" + ".abs()" * 2000 + " FROM t",
    "2,000 opening brackets": "SELECT " + nested("({x})", "1", 2001),
    "100,000 parts": f"SELECT {nested('nullif({x}, {i})', 'a', 30)} FROM t",
    "500 steps": correlated("NOT IN", 15),
    "steps of parsing": "SELECT " + nested("date({x})", "'2020-01-01'", 30),
    "recursion limit of 1,000": "SELECT " + nested("abs({x})", "1", 1000),
    "Python's recursion limit": chained_ctes(400),
}


@pytest.mark.parametrize("limit", TOO_LARGE)
def test_the_limit_is_named(db, limit):
    with pytest.raises(steed.QueryError) as caught:
        db.sql(TOO_LARGE[limit]).fetchall()
    assert limit in caught.value.message


def test_views_that_double_at_each_level(monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUERIES", 100)
    with connect() as db, pytest.raises(steed.QueryError, match="limit of 100 queries"):
        db.sql("CREATE VIEW v0 AS SELECT 1")
        for i in range(10):
            db.sql(f"CREATE VIEW v{i + 1} AS FROM v{i} UNION ALL FROM v{i}")


def deep_queries_on_a_small_stack():
    outcomes = []

    def run():
        for count in (20, 80, 300):
            for text in (f"SELECT {joined(' + ', 'a', count)} FROM t", chained_ctes(count)):
                try:
                    outcomes.append(len(db.sql(text).fetchall()))
                except steed.QueryError as error:
                    outcomes.append(error.message)

    with connect() as db:
        db.sql("FROM t")
        threading.stack_size(256 << 10)
        (thread := threading.Thread(target=run)).start()
        thread.join()
    assert outcomes[:2] == [8, 1]
    assert all("a stack of 256 KB" in outcome for outcome in outcomes[2:]), outcomes


def test_a_small_stack():
    run_capped(deep_queries_on_a_small_stack)
