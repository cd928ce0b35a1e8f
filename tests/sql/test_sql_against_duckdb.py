"""Where the contract is silent, DuckDB's answer is the right one."""

import json
from random import Random

import duckdb
import pytest

import datasets
import steed
from bench import answers
from bench.workloads.tweets import TWEETS

from .modes import PARALLEL, PARALLEL_ROWS, PLAIN, ROWS, connect, load
from .random_queries import QueryMaker, make_documents
from .rows import SEED, assert_none_failed, assert_rows, difference, scaled


@pytest.mark.parametrize("seed", range(SEED, SEED + scaled(1)))
def test_a_file_gives_the_answers_of_its_table(seed, tmp_path):
    random = Random(seed)
    maker, failures = QueryMaker(random), []
    files = {table: tmp_path / f"{table}.jsonl" for table in ("t", "u")}
    with connect(PLAIN) as db:
        for table, file in files.items():
            file.write_text("\n".join(map(json.dumps, make_documents(random, 20))))
            db.import_json(table, file)
        for query in (maker.query() for _ in range(60)):
            text = query.steed
            for table, file in files.items():
                text = text.replace(f" {table} AS r", f" '{file}' AS r")
            rows, expected = db.sql(text).fetchall(), db.sql(query.steed).fetchall()
            if fault := difference(rows, expected, query.ordered):
                failures.append(f"{text}\n{fault}")
    assert_none_failed(sorted(failures, key=len))


@pytest.fixture(scope="module")
def tweets(tmp_path_factory):
    file = tmp_path_factory.mktemp("tweets") / "tweets.jsonl"
    datasets.generate("tweets", file, count=1500, seed=SEED)
    with duckdb.connect(config={"threads": 1}) as duck:
        duck.execute(f"CREATE TABLE tweets AS FROM read_ndjson('{file}', sample_size = -1)")
        yield file, duck


@pytest.mark.parametrize("mode", [PLAIN, PARALLEL, PARALLEL_ROWS], ids=str)
def test_the_benchmark_queries(tweets, mode):
    file, duck = tweets
    with connect(mode) as db:
        load(db, "tweets", file.read_text().splitlines(), mode.parts)
        for literals in TWEETS.literals(file, 2, Random(SEED)):
            for query in TWEETS.queries:
                text = query.sql.format(**literals).replace("`", "")
                expected = duck.execute(text).fetchall()
                assert expected, text
                in_place = text.replace(" tweets", f" '{file}'")
                table = db.sql(text).to_arrow()
                from_arrow = list(zip(*table.to_pydict().values(), strict=True))
                for rows in (db.sql(text).fetchall(), from_arrow, db.sql(in_place).fetchall()):
                    assert answers.difference(rows, expected, query.ordered) is None, text


@pytest.mark.parametrize("mode", [PLAIN, ROWS], ids=str)
def test_paths_across_arrays_in_tweets(tweets, mode):
    file, duck = tweets
    with connect(mode) as db:
        db.import_json("tweets", file)
        rows = db.sql(
            "SELECT tag, count(*) FROM tweets, unnest(entities.hashtags.text) AS tag GROUP BY tag"
        ).fetchall()
        with pytest.raises(steed.Error, match="AS TIMESTAMP"):
            db.sql("SELECT max(user.created_at) FROM tweets")
    expected = duck.execute(
        "SELECT tag.text, count(*) FROM tweets, unnest(entities.hashtags) AS h(tag) GROUP BY 1"
    ).fetchall()
    assert expected
    assert_rows(rows, expected)


@pytest.mark.parametrize(("threads", "layout"), [(1, "column"), (3, "column"), (3, "row")])
def test_enough_rows_to_pass_the_real_thresholds(threads, layout, tmp_path):
    """Hash tables grow, groups merge by partition, and sorts and joins come in several batches."""
    file = tmp_path / "t.jsonl"
    queries = (
        "SELECT s, count(*), count(DISTINCT n % 7), sum(x), min(o.w) FROM t GROUP BY s ORDER BY s",
        "SELECT n, o.w, max(s), avg(id) FROM t GROUP BY ALL HAVING count(*) > 1 ORDER BY 1, 2",
        "SELECT id FROM t ORDER BY o.w DESC, x NULLS FIRST, s, id",
        "SELECT id, s FROM t WHERE s LIKE '%7%' ORDER BY n DESC, id LIMIT 500 OFFSET 9000",
        "SELECT a.id, b.id FROM t AS a LEFT JOIN t AS b ON a.s = b.s AND a.n < b.n ORDER BY 1, 2",
        "SELECT a.id, b.o.w FROM t AS a JOIN t AS b ON a.n = b.id WHERE b.x > 9 ORDER BY 1",
        "SELECT e, count(*) FROM (SELECT unnest(l) AS e FROM t) GROUP BY e ORDER BY e",
    )
    with duckdb.connect(config={"threads": 1}) as duck, steed.connect(threads=threads) as db:
        duck.execute(
            """CREATE TABLE t AS SELECT i AS id, nullif((hash(i) % 50000)::BIGINT, i % 9) AS n,
            'user ' || hash(i, 1) % 40000 AS s, nullif(hash(i, 2) % 99, 0) / 4 AS x,
            {'w': 'w' || nullif(hash(i, 3) % 5, 0)} AS o, range(i // 2, i // 2 + i % 4) AS l
            FROM range(70000) AS r(i)"""
        )
        for third in range(3):
            duck.execute(f"COPY (FROM t WHERE id % 3 = {third}) TO '{file}' (FORMAT json)")
            db.import_json("t", file, layout=layout)
        for text in queries:
            rows, expected = db.sql(text).fetchall(), duck.execute(text).fetchall()
            assert answers.difference(rows, expected, ordered=True) is None, text
