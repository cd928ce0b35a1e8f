"""CREATE TABLE AS, INSERT, views and DROP."""

import io
import json
import random
import re
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

import steed
from steed.ingest import pieces, shredder
from tests.support.oracle import assert_same
from tests.support.routes import EVERY_ROUTE, assert_holds, connect, part_files, part_layouts

ROOT = Path(__file__).resolve().parents[2]
TWEETS = ROOT / "datasets/sample-tweets.jsonl"


def rows(db, text, parameters=None):
    return db.sql(text, parameters).fetchall()


def ragged(count, seed=0):
    rng = random.Random(seed)
    values = [None, True, 1, 2.5, "x", [], {}, [1, [None, {"a": "b"}]], {"k": {"j": [2**70]}}]
    return [
        {"id": i} | {key: rng.choice(values) for key in rng.sample("abcde", rng.randrange(4))}
        for i in range(count)
    ]


@EVERY_ROUTE
def test_documents_are_copied_exactly_and_in_order(db):
    documents = ragged(60)
    db.insert("s", documents)
    assert rows(db, "CREATE TABLE t AS SELECT * FROM s WHERE id >= ?", [10]) == [(50,)]
    assert rows(db, "INSERT INTO t SELECT * FROM s ORDER BY id DESC LIMIT 25") == [(25,)]
    assert rows(db, "INSERT INTO t SELECT *, 0 AS extra FROM t WHERE id = 11") == [(1,)]
    assert_holds(db, [*documents[10:], *documents[:34:-1], documents[11] | {"extra": 0}])


def test_tweets_and_keys_that_are_data(db):
    documents = [json.loads(line) for line in TWEETS.read_text().splitlines()]
    documents += [{"m": {f"k{i}": i for i in range(j, j + 700)}} for j in (0, 700)]
    db.insert("s", documents)
    db.sql("CREATE TABLE t AS FROM s")
    assert_holds(db, documents)


@pytest.mark.parametrize("layout", ["column", "row", "both"])
def test_kinds_and_the_layout_are_kept(db, layout):
    values = [date(2020, 2, 29), datetime(1, 1, 1, 2), timedelta(3), b"\xff", Decimal("1e999")]
    db.insert("t", [], layout=layout)
    db.sql("INSERT INTO t (a, b, c, d, e, f) SELECT $1, $2, $3, $4, $5, [$1, $4]", values)
    db.sql("CREATE OR REPLACE TABLE t AS FROM t")
    assert rows(db, "FROM t") == [(*values, [values[0], values[3]])]
    assert part_layouts(db.table("t")) == [layout]


def test_a_side_that_a_join_left_empty_is_an_empty_document(db):
    db.insert("a", [{"id": 1}, {"id": 2}])
    db.insert("b", [{"id": 2}])
    db.sql("CREATE TABLE t AS SELECT b.* FROM a LEFT JOIN b ON a.id = b.id ORDER BY a.id")
    assert_holds(db, [{}, {"id": 2}])


def test_small_batches_share_a_part_and_large_ones_are_cut(db, monkeypatch):
    for start in range(0, 200, 5):
        db.insert("s", [{"id": i} for i in range(start, start + 5)])
    db.sql("CREATE TABLE t AS FROM s")
    assert [part.documents for part in db.table("t").inspect().parts] == [200]
    monkeypatch.setattr(shredder, "PART_DOCUMENTS", 64)
    for source in "st":
        db.sql(f"CREATE OR REPLACE TABLE u AS FROM {source}")
        assert [part.documents for part in db.table("u").inspect().parts] == [64, 64, 64, 8]


def test_parts_are_bounded_in_bytes_even_if_large_rows_are_rare(db, monkeypatch):
    documents = [{"s": "x" * 3000 * (i % 21 != 0)} for i in range(320)]  # Just those not sampled.
    db.insert("s", documents)
    monkeypatch.setattr(pieces, "PART_BYTES", 100_000)
    db.sql("CREATE TABLE t AS FROM s")
    assert max(part.documents for part in db.table("t").inspect().parts) <= 70
    assert_holds(db, documents)


@pytest.mark.parametrize("verb", ["INSERT INTO t", "CREATE OR REPLACE TABLE t AS"])
def test_a_failure_in_the_last_row_changes_nothing(tmp_path, verb):
    with connect("tiny-threads", tmp_path) as db:
        documents = [{"n": i} for i in range(80)] + [{"n": "x"}]
        db.insert("t", documents)
        before = part_files(tmp_path)
        with pytest.raises(steed.DataError):
            db.sql(f"{verb} SELECT n + 1 AS n FROM t")
        assert part_files(tmp_path) == before
        assert_holds(db, documents)


def test_a_star_over_keys_that_are_data_must_stand_alone(db):
    db.insert("s", documents := [{f"k{i}": i} for i in range(1100)])
    db.sql("CREATE TABLE t AS FROM s")
    assert_holds(db, documents)
    with pytest.raises(steed.QueryError, match="too many keys"):
        db.sql("INSERT INTO t SELECT *, 1 AS a FROM s")


def test_too_deep_a_document_is_refused(db):
    db.import_json("t", io.BytesIO(b'{"a":' * 512 + b"1" + b"}" * 512))
    with pytest.raises(steed.Error, match="more than 512 levels"):
        db.sql("CREATE TABLE u AS SELECT [a] AS b FROM t")


def test_a_dropped_table_lasts_for_its_readers_and_then_gives_its_files_back(tmp_path):
    with steed.connect(tmp_path) as db:
        db.insert("t", [{"a": 1}])
        db.insert("u", [{"a": 2}])
        held = db.sql("SELECT a FROM t")
        assert rows(db, "SELECT a FROM u") == [(2,)]
        db.sql("DROP TABLE t, U")
        assert db.tables() == []
        assert len(part_files(tmp_path)) == 1
        assert held.fetchall() == [(1,)]
        del held
        db.sql("CREATE TABLE t AS SELECT 3 AS a")
        db.sql("CREATE OR REPLACE TABLE t AS SELECT a + 1 AS a FROM t")
        assert rows(db, "FROM t") == [(4,)]
        assert len(part_files(tmp_path)) == 1


@pytest.mark.parametrize(
    ("text", "meanwhile", "message"),
    [
        ("CREATE TABLE u AS", "CREATE TABLE u AS SELECT 1", "already exists"),
        ("CREATE OR REPLACE TABLE u AS", "CREATE VIEW u AS SELECT 1", "is a view"),
        ("INSERT INTO t", "DROP TABLE t", "dropped meanwhile"),
    ],
)
def test_the_commit_checks_what_another_connection_did(tmp_path, text, meanwhile, message):
    with steed.connect(tmp_path) as db, steed.connect(tmp_path) as other:
        db.insert("t", [{"a": 1}])
        db.create_function("interfere", lambda: len(other.sql(meanwhile).columns))
        with pytest.raises(steed.Error, match=message):
            db.sql(f"{text} SELECT interfere() AS a")


CHANGES = [
    "CREATE TABLE u AS FROM t",
    "CREATE OR REPLACE TABLE t AS SELECT 2",
    "INSERT INTO t FROM t",
    "CREATE VIEW w AS FROM t",
    "DROP TABLE t",
    "DROP VIEW v",
]


@pytest.mark.parametrize("text", CHANGES)
def test_nothing_is_written_when_read_only_or_explained(tmp_path, text):
    with steed.connect(tmp_path) as db:
        db.insert("t", [{"a": 1}])
        db.sql("CREATE VIEW v AS FROM t")
        reader = steed.connect(tmp_path, read_only=True)
        with reader, pytest.raises(steed.UsageError, match="read-only"):
            reader.sql(text)
        if "VIEW" in text or "DROP" in text:
            with pytest.raises(steed.QueryError, match="EXPLAIN needs a query"):
                db.sql(f"EXPLAIN {text}")
        else:
            for verb in ("EXPLAIN", "EXPLAIN ANALYZE"):
                assert db.sql(f"{verb} {text}").columns == ["plan"]
        assert (db.tables(), db.views(), rows(db, "FROM t")) == (["t"], ["v"], [(1,)])


def test_a_protobuf_table_can_be_copied_but_not_inserted_into(db):
    proto = ROOT / "schemas/document.proto"
    db.import_protobuf("p", io.BytesIO(b"\x02\x08\x07"), proto=proto, message="Document")
    with pytest.raises(steed.QueryError, match="holds Protobuf"):
        db.sql("INSERT INTO p FROM p")
    db.sql("CREATE TABLE t AS FROM p")
    assert_same(db.sql("FROM t"), list(db.sql("FROM p")))
    assert db.table("t").message_type is None


def test_a_view_is_no_table(db):
    db.sql("CREATE VIEW v AS SELECT 1")
    for use in (lambda: db.table("v"), lambda: db.insert("v", [{}])):
        with pytest.raises(steed.QueryError, match="is a view"):
            use()


def test_a_damaged_view_is_found_out(tmp_path):
    with steed.connect(tmp_path) as db:
        db.sql("CREATE VIEW v AS SELECT 1")
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE tables SET schema = CAST('SELECT 2' AS BLOB)")
    with steed.connect(tmp_path) as db, pytest.raises(steed.CorruptionError):
        db.sql("FROM v")


def test_files_become_tables(db, write):
    documents = ragged(30)
    path = write("\n".join(map(json.dumps, documents)))
    assert rows(db, f"CREATE TABLE t AS FROM '{path}'") == [(30,)]
    assert rows(db, f"INSERT INTO t SELECT * FROM '{path}' LIMIT 3") == [(3,)]
    assert rows(db, f"INSERT INTO t SELECT * FROM '{path}' WHERE id > 27") == [(2,)]
    assert_holds(db, documents + documents[:3] + documents[28:])


def test_the_manual_s_statements_run(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db.import_json("tweets", TWEETS)
    blocks = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/statements.md").read_text(), re.DOTALL)
    answers = {line: rows(db, line) for block in blocks for line in block.splitlines()}
    assert answers["SHOW TABLES"] == [("authors",), ("english",), ("tweets",)]
