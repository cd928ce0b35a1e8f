"""Queries on a real cluster give the local answers. `make test-cluster` runs every golden."""

import os
import signal
import sys
from functools import partial
from itertools import count
from random import Random
from threading import Thread
from time import sleep
from traceback import extract_stack

import pytest

import steed
from bench.answers import difference
from bench.workloads.tpch import QUERIES
from datasets import tpch
from steed.cluster import queries
from steed.cluster.tasks import some_parcels
from tests.sql.modes import load
from tests.sql.rows import assert_none_failed
from tests.sql.test_sql_golden import FILES, _fault, read_blocks

IS_THOROUGH = "STEED_THOROUGH" in os.environ
STRIDE = 1 if IS_THOROUGH else 25

# With no rows counted as few, even a handful is shuffled.
EITHER_WAY = pytest.mark.parametrize(
    "small", [queries.SMALL_BYTES, -1], ids=["gathered", "shuffled"]
)


@pytest.fixture
def db(client, tmp_path, monkeypatch):
    monkeypatch.setattr("steed.ingest.merging.MOST_SMALL_PARTS", float("inf"))
    client.wait_for_workers(2)
    with steed.connect(tmp_path / "db", cluster=client) as database:
        yield database


@EITHER_WAY
def test_goldens(small, client, tmp_path, monkeypatch):
    monkeypatch.setattr("steed.ingest.merging.MOST_SMALL_PARTS", float("inf"))
    monkeypatch.setattr(queries, "SMALL_BYTES", small)
    monkeypatch.setattr(queries, "FEW_RECEIVERS", 3)  # Fewer than the parcels.
    stages, submit = count(), queries._Stages._stage
    monkeypatch.setattr(queries._Stages, "_stage", lambda *a: (next(stages), submit(*a))[1])
    failures, turns = [], count(small)
    for file in FILES:
        with steed.connect(tmp_path / file.stem, cluster=client) as db:
            for block in read_blocks(file):
                if block.verb == "load":
                    load(db, block.argument, block.body, 3)
                elif (next(turns) % STRIDE == 0 or not block.sql.startswith("SELECT")) and (
                    fault := _fault(db, block, True)
                ):
                    failures.append(f"{block.place}: {block.sql}\n{fault}")
    assert_none_failed(failures)
    assert next(stages) > 30


@pytest.fixture(scope="module")
def tpch_database(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tpch")
    tpch.generate(directory, 0.01)
    with steed.connect(directory / "db") as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr("steed.ingest.shredder.PART_DOCUMENTS", 5000)
        for table, file in tpch.files(directory).items():
            index = {"lineitem": "l_orderkey", "orders": "o_orderkey"}.get(table)
            db.import_json(table, file, primary_index=index)
        yield directory / "db", {n: db.sql(query.sql).fetchall() for n, query in QUERIES.items()}


@pytest.mark.parametrize("number", QUERIES, ids="q{:02}".format)
def test_tpch(number, tpch_database, client, monkeypatch):
    """The local answers are checked against DuckDB's elsewhere."""
    path, answers = tpch_database
    for small in (-1, 20_000, queries.SMALL_BYTES) if IS_THOROUGH else [(-1, 20_000)[number % 2]]:
        monkeypatch.setattr(queries, "SMALL_BYTES", small)
        monkeypatch.setattr(queries, "FEW_RECEIVERS", 3)  # Fewer than the parcels.
        with steed.connect(path, cluster=client) as db:
            rows = db.sql(QUERIES[number].sql).fetchall()
        assert difference(rows, answers[number], ordered=True) is None


def fill(db, table, size, **placement):
    random = Random(size)
    documents = [{"id": i, "k": random.randrange(size), "s": f"s{i % 7}"} for i in range(size)]
    for start in range(0, size, size // 4):
        db.insert(table, documents[start : start + size // 4], **placement)
    return documents


def plan_of(db, query):
    return "\n".join(line for (line,) in db.sql(f"EXPLAIN ANALYZE {query}").fetchall())


def test_a_join_is_colocated_broadcast_or_shuffled(db, monkeypatch):
    monkeypatch.setattr(queries, "SMALL_BYTES", 5000)
    documents = fill(db, "t", 4000, primary_index="id")
    fill(db, "few", 40)
    for condition, way, pairs in [
        ("t AS u ON t.id = u.id", "range by range", 4000),
        ("few AS u ON t.k = u.id", "broadcast", sum(d["k"] < 40 for d in documents)),
        ("t AS u ON t.k = u.id", "shuffled", 4000),
    ]:
        query = f"SELECT count(*) FROM t JOIN {condition}"
        assert way in next(line for line in plan_of(db, query).splitlines() if " join " in line)
        assert db.sql(query).fetchall() == [(pairs,)]


def test_many_groups_do_not_pass_through_the_client(db, monkeypatch):
    monkeypatch.setattr(queries, "SMALL_BYTES", 5000)
    documents, fetched, received = fill(db, "t", 20_000), [], queries.received
    monkeypatch.setattr(queries, "received", lambda r, p: fetched.extend(p) or received(r, p))
    rows = db.sql(
        "SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM t GROUP BY k)"
    ).fetchall()
    assert rows == [(len({d["k"] for d in documents}), 20_000)]
    assert 0 < sum(parcel.rows for parcel in fetched) <= 4


def test_a_result_outlasts_its_database(db):
    fill(db, "t", 40)
    result = db.sql("SELECT id FROM t WHERE id > 36")
    db.close()
    assert result.fetchall() == [(37,), (38,), (39,)]


def test_what_might_not_repeat_stays_in_the_client(db, monkeypatch):
    fill(db, "t", 40)
    db.create_function("here", lambda _: os.getpid(), deterministic=True)
    assert db.sql("SELECT max(here(id)) FROM t").fetchall() == [(os.getpid(),)]
    monkeypatch.setattr(queries, "start", None)
    assert db.sql("SELECT count(*) FROM t WHERE random() < 2").fetchall() == [(40,)]


def test_a_worker_that_is_killed_in_mid_query_changes_no_answer(db, client, tmp_path, monkeypatch):
    """It dies between the stages of a shuffle, with parcels that the others need."""
    monkeypatch.setattr(queries, "SMALL_BYTES", -1)
    documents, mark = fill(db, "t", 8000), str(tmp_path / "killed")

    def deadly(number, parcels):
        if number == 1 and not os.path.exists(mark):
            open(mark, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return some_parcels(number, number + 1)(parcels)

    monkeypatch.setattr(queries, "some_parcels", lambda number, _: partial(deadly, number))
    rows = db.sql("SELECT t.s, count(*), sum(u.k) FROM t JOIN t AS u ON t.k = u.id GROUP BY ALL")
    expected = {}
    for d in documents:
        pairs, total = expected.get(d["s"], (0, 0))
        expected[d["s"]] = pairs + 1, total + documents[d["k"]]["k"]
    assert {s: (pairs, total) for s, pairs, total in rows.fetchall()} == expected
    assert os.path.exists(mark)


def test_a_failure_after_a_shuffle_keeps_the_connection(db, monkeypatch):
    monkeypatch.setattr(queries, "SMALL_BYTES", -1)
    for fee in (1, 2, "n/a"):
        db.insert("t", [{"id": n, "k": n + 2, "fee": fee} for n in range(4)])
    for _ in range(3):
        with pytest.raises(steed.DataError, match="sum takes"):
            db.sql("SELECT (SELECT sum(fee) FROM t AS u WHERE u.k = t.id + 2) FROM t").fetchall()
        assert db.sql("SELECT max(id) FROM t").fetchall() == [(3,)]


def test_an_interrupt_stops_the_fragments_that_have_begun(db, client):
    """Left alone, they would take hours."""
    fill(db, "t", 20_000)

    def interrupt_the_join():
        while not any(client.run(is_in, "pairs_of").values()):
            sleep(0.01)
        db.interrupt()

    def is_in(function):
        stacks = map(extract_stack, sys._current_frames().values())
        return any(frame.name == function for stack in stacks for frame in stack)

    (thread := Thread(target=interrupt_the_join, daemon=True)).start()
    with pytest.raises(steed.Interrupted):
        db.sql("SELECT sum(a.k * b.k % (c.k + 1)) FROM t AS a, t AS b, t AS c", timeout=60)
    thread.join(5)
    assert not thread.is_alive()
    assert not any(client.run(is_in, "run_fragment").values())
    assert db.sql("SELECT max(id) FROM t").fetchall() == [(19_999,)]
