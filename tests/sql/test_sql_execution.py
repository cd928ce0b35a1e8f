"""What a query does as it runs, seen through EXPLAIN ANALYZE and through functions that count."""

import re
from collections import Counter

import pytest

import steed
from steed.execution import recursion
from steed.execution.batch import Batch
from steed.execution.filtering import Filtering, Term
from steed_ext.objects import from_objects

from .modes import PARALLEL, PLAIN, connect, load

LINES = [f'{{"id": {i}, "s": "{"abc"[i % 3]}"}}' for i in range(400)]


@pytest.fixture
def db():
    with connect(PLAIN) as db:
        load(db, "t", LINES, parts=4)
        db.insert("few", [{"id": 110}, {"id": 120}])
        yield db


def analyzed(db, text):
    """The figures of each operator, by the first two words of its line."""
    lines = [line for (line,) in db.sql(f"EXPLAIN ANALYZE {text}").fetchall()]
    assert re.match(r"Took [\d.,]+ ms", lines.pop())
    found = (re.fullmatch(r" *(\w+ ?[\w#]*).* \[(.*)\]", line) for line in lines)
    return {line[1]: re.sub(r"[\d.,]+ ms", "time", line[2]) for line in found}


def test_analyze_gives_rows_time_and_parts_pruned(db):
    assert analyzed(db, "SELECT s, count(*) FROM t WHERE id >= 250 GROUP BY s") == {
        "Output s": "3 rows, time",
        "Group by": "3 rows, time",
        "Filter ": "150 rows, time",
        "Scan t": "200 rows, time, 2 parts pruned",
    }


def test_the_keys_of_a_join_prune_parts(db):
    figures = analyzed(db, "SELECT s FROM t JOIN few USING (id)")
    assert figures["Scan t"] == "100 rows, time, 3 parts pruned"
    assert figures["Filter t"] == "2 rows, time"


def test_a_join_with_nothing_reads_nothing(db):
    assert (
        analyzed(db, "SELECT s FROM t JOIN few USING (id) WHERE few.id = 0")["Scan t"] == "not run"
    )


def test_a_cte_that_is_read_twice_runs_once(db):
    calls = []
    db.create_function("seen", lambda id: calls.append(id) or id)
    text = (
        "WITH c AS (SELECT seen(id) AS n FROM few) SELECT count(*) FROM c, c AS d WHERE c.n = d.n"
    )
    assert db.sql(text).fetchall() == [(2,)]
    assert calls == [110, 120]


def test_an_expression_on_a_dictionary_runs_once_for_each_entry(db):
    calls = []
    db.create_function("seen", lambda s: calls.append(s) or s, deterministic=True)
    assert db.sql("SELECT count(*) FROM t WHERE seen(s || '!') = 'a!'").fetchall() == [(134,)]
    assert Counter(calls) == {"a!": 4, "b!": 4, "c!": 4}


def test_a_repeated_call_runs_once(db):
    calls = []
    db.create_function("seen", lambda id: calls.append(id) or id, deterministic=True)
    assert db.sql("SELECT seen(id) + 1, seen(id) + 2 FROM few").fetchall() == [
        (111, 112),
        (121, 122),
    ]
    assert calls == [110, 120]


def test_a_result_with_a_volatile_call_is_the_same_each_time(db):
    values = iter(range(1000))
    db.create_function("fresh", lambda _: next(values))
    result = db.sql("SELECT -fresh(id) AS n FROM few ORDER BY n")
    assert result.fetchall() == result.fetchall() == [(-1,), (0,)]
    result = db.sql("SELECT id FROM few WHERE fresh(id) = 2")
    assert result.fetchall() == result.fetchall() == [(110,)]


def test_a_filter_learns_to_try_the_selective_term_first(monkeypatch):
    ticks = iter(range(1000))
    monkeypatch.setattr("steed.execution.filtering.perf_counter", ticks.__next__)
    size = 4096
    batch = Batch(
        size,
        {i: from_objects([row % n > 0 for row in range(size)]) for i, n in enumerate((100, 2, 50))},
    )
    lax, strict, short_cut = (
        Term(lambda b, i=i: b.columns[i], is_optional=i == 2) for i in range(3)
    )
    filtering = Filtering([short_cut, lax, strict], {0}, in_any_order=True)
    assert filtering(batch).size == size // 2
    assert filtering.terms == [strict, lax]
    assert filtering(batch).size == size // 2


def test_a_seeded_sample_is_the_same_however_rows_are_stored(db):
    text = "SELECT id FROM t USING SAMPLE 10% (bernoulli, {})"
    rows = db.sql(text.format(7)).fetchall()
    assert len(set(rows)) == 40
    assert rows != db.sql(text.format(8)).fetchall()
    with connect(PARALLEL) as other:
        load(other, "t", LINES, parts=7)
        assert other.sql(text.format(7)).fetchall() == rows


def test_a_sample_is_even(db):
    text = "SELECT id // 100 FROM t USING SAMPLE reservoir(20 ROWS) REPEATABLE ({})"
    drawn = Counter(row for seed in range(100) for row in db.sql(text.format(seed)).fetchall())
    assert len(drawn) == 4
    assert all(420 < count < 580 for count in drawn.values())


@pytest.mark.parametrize("step", ["SELECT i FROM r", "SELECT i FROM r, few"])
def test_an_endless_recursion_is_stopped(db, monkeypatch, step):
    monkeypatch.setattr(recursion, "MAX_ROUNDS", 50)
    monkeypatch.setattr(recursion, "MAX_ROWS", 1000)
    with pytest.raises(steed.DataError, match="passed the limit"):
        db.sql(f"WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL {step}) SELECT count(*) FROM r")


def test_a_recursion_hashes_a_table_once(db):
    text = """WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT id + 1 FROM r JOIN t ON id = i)
        SELECT count(*) FROM r"""
    assert db.sql(text).fetchall() == [(401,)]
    assert analyzed(db, text)["Scan t"] == "400 rows, time, 0 parts pruned"


def test_long_chains_bind(db):
    unions = " UNION ALL ".join(f"SELECT {i}" for i in range(1500))
    assert db.sql(f"SELECT count(*) FROM ({unions})").fetchall() == [(1500,)]
    ctes = (f"c{i + 1} AS (SELECT max(a.n + b.n) AS n FROM c{i} a, c{i} b)" for i in range(30))
    assert db.sql(f"WITH c0 AS (SELECT 1 AS n), {', '.join(ctes)} FROM c30").fetchall() == [
        (2**30,)
    ]


def test_one_huge_round_of_a_recursion_is_stopped_as_it_runs(db, monkeypatch):
    monkeypatch.setattr(recursion, "MAX_ROWS", 200_000)
    text = "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i FROM r, range(100000)) FROM r"
    with pytest.raises(steed.DataError, match="passed the limit"):
        db.sql(text)


def test_aliases_that_keep_doubling_are_refused(db):
    items = ", ".join(f"x{i} + x{i} AS x{i + 1}" for i in range(40))
    with pytest.raises(steed.Error, match="limit of 10,000 uses"):
        db.sql(f"SELECT id AS x0, {items} FROM t")
