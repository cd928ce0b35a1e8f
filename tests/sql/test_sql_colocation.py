"""Joins, groups and windows on the primary index run range by range, with DuckDB's answers."""

from random import Random

import duckdb
import pyarrow as pa
import pytest

import steed

from .rows import assert_rows

BY_RANGE = [
    "SELECT k, count(*), list(id ORDER BY id) FROM a GROUP BY k",
    "SELECT k, v, sum(id) FROM a WHERE v > 1 GROUP BY ALL",
    "SELECT id, rank() OVER (PARTITION BY v, k ORDER BY id) FROM a",
    *(
        f"SELECT a.id, b.id FROM a {kind} JOIN b ON a.k = b.k AND a.v < b.v"
        for kind in ("INNER", "LEFT", "RIGHT", "FULL")
    ),
    "SELECT id FROM a ANTI JOIN b USING (k)",
    "SELECT id FROM a WHERE k IN (SELECT k FROM b WHERE v = 1)",
    "SELECT a.id, b.id FROM a ASOF JOIN b ON a.k = b.k AND a.id >= b.id",
    "SELECT a.id, n FROM a JOIN (SELECT k AS j, count(*) AS n FROM b GROUP BY k) ON k = j",
    # Only the joins are: the nulls that pad them come from every range.
    "SELECT b.k, count(*) FROM a LEFT JOIN b ON a.k = b.k GROUP BY ALL",
    "SELECT a.k, count(*) FROM a FULL JOIN b ON a.k = b.k GROUP BY ALL",
]
OTHERS = [
    "SELECT v, count(*) FROM a GROUP BY v",
    "SELECT k % 3, count(*) FROM a GROUP BY ALL",
    "SELECT a.id, b.id FROM a JOIN b ON a.k = b.v",
    "SELECT a.id, b.id FROM a JOIN b ON a.k = b.k + 1",
]


@pytest.fixture(scope="module", params=[1, 3])
def engines(request):
    random = Random(request.param)
    with steed.connect(threads=request.param) as db, duckdb.connect() as oracle:
        for name, keys in (("a", [None, *range(90)]), ("b", [None, *map(float, range(40, 60))])):
            documents = [{"id": i, "k": random.choice(keys), "v": i % 5} for i in range(200)]
            db.insert(name, documents[:120], primary_index="k")
            db.insert(name, documents[120:])
            oracle.from_arrow(pa.Table.from_pylist(documents)).create(name)
        yield db, oracle


@pytest.mark.parametrize("query", BY_RANGE + OTHERS)
def test_answers_and_route(query, engines):
    db, oracle = engines
    assert_rows(db.sql(query).fetchall(), oracle.sql(query).fetchall())
    plan = str(db.sql(f"EXPLAIN ANALYZE {query}").fetchall())
    assert ("range by range" in plan) == (query in BY_RANGE)
