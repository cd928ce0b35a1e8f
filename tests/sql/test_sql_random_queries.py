"""Random queries agree with DuckDB, and on mixed kinds with plain Python, in every mode."""

from random import Random

import pytest

from .random_queries.against_duckdb import AgainstDuckDB
from .random_queries.against_python import AgainstPython
from .random_queries.choices import shrink
from .random_queries.queries import QueryMaker
from .random_queries.trials import run_seed
from .rows import SEED, assert_none_failed, scaled


@pytest.mark.parametrize("seed", range(SEED, SEED + scaled(15)))
@pytest.mark.parametrize("oracle", [AgainstDuckDB, AgainstPython], ids=lambda oracle: oracle.name)
def test_random_queries(oracle, seed):
    totals, failures = run_seed(oracle, seed, is_quick=True)
    assert_none_failed(failures)
    assert totals["give rows"] > 0.4 * totals["queries"]
    assert totals["refused by the oracle"] < 0.05 * totals["queries"]


def test_a_failing_query_is_shrunk():
    def fails(query):
        return "FULL JOIN" in query.steed

    maker = QueryMaker(Random(0))
    while not (fails(query := maker.query()) and len(query.steed) > 1000):
        pass
    record = maker.record
    assert maker.query(record) == query
    shrunk = shrink(maker, record, fails, seconds=60)
    assert fails(shrunk)
    assert len(shrunk.steed) < 300
