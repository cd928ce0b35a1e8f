"""The 22 queries of TPC-H give DuckDB's answers, on tables imported from JSON lines."""

import duckdb
import pytest

from bench.answers import difference
from bench.engines.base import quoted
from bench.engines.duckdb_engine import Tpch
from bench.workloads.tpch import QUERIES
from datasets import tpch

from .modes import PARALLEL, PLAIN, connect, load

SCALE = 0.02  # At 0.01, query 17 finds no part.


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tpch")
    tpch.generate(directory, SCALE)
    return tpch.files(directory)


@pytest.fixture(scope="module")
def answers(files):
    with duckdb.connect(config={"threads": 1}) as duck:
        for table, file in files.items():
            duck.execute(f"CREATE TABLE {table} AS {Tpch.source.format(file=quoted(file))}")
        types = duck.sql("SELECT DISTINCT data_type FROM information_schema.columns").fetchall()
        assert sorted(types) == [("BIGINT",), ("DOUBLE",), ("VARCHAR",)]
        return {number: duck.sql(query.sql).fetchall() for number, query in QUERIES.items()}


@pytest.fixture(
    scope="module",
    params=[
        PLAIN,
        PLAIN._replace(parts=4),
        PARALLEL,
        PARALLEL._replace(piece=200_000),
        PLAIN._replace(placed="partitioned-sorted"),
        PARALLEL._replace(parts=1, placed="hashed"),
    ],
    ids=str,
)
def tables(request, files):
    with connect(request.param) as db:
        for table, file in files.items():
            load(
                db, table, file.read_text().splitlines(), request.param.parts, request.param.placed
            )
        yield db


def test_every_query_finds_something(answers):
    found = [number for number, rows in answers.items() if rows and None not in rows[0]]
    assert found == list(range(1, 23))


@pytest.mark.parametrize("number", QUERIES, ids="q{:02}".format)
def test_query(number, tables, answers):
    rows = tables.sql(QUERIES[number].sql).fetchall()
    assert difference(rows, answers[number], ordered=True) is None
