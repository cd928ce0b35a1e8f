"""Queries that pass the memory limit give DuckDB's answers, within about that limit."""

import errno
import gc
import os
from pathlib import Path
from random import Random

import duckdb
import pyarrow as pa
import pytest

import steed
from steed.execution.spool import pack_slices
from steed.storage.parts import shrink_caches
from steed_ext.blocks import pack, unpack
from steed_ext.memory import Rows, bytes_in_use, take_peak
from steed_ext.nested import elements, field
from steed_ext.objects import from_objects, to_objects

ROWS, PART_ROWS = 240_000, 4000
LIMIT = 4 << 20

# `skew` is 0 in nine rows of ten.
QUERIES = {
    "group": "SELECT sum(n * n), max(t) FROM (SELECT text AS t, count(*) AS n FROM t GROUP BY 1)",
    "skewed group": """SELECT count(*), sum(s * skew), max(m) FROM
        (SELECT skew, sum(id) AS s, max(o.b) AS m FROM t GROUP BY skew)""",
    "distinct": "SELECT count(*), min(text) FROM (SELECT DISTINCT text, o FROM t)",
    "one group's distinct values": "SELECT count(DISTINCT text), sum(DISTINCT id), avg(k) FROM t",
    "sort": "SELECT id, o, text FROM t ORDER BY text DESC, id",
    "sort with ties": "SELECT id, text FROM t ORDER BY skew",
    "long top-N": "SELECT id, o.b FROM t ORDER BY o.b, id LIMIT 5 OFFSET 200000",
    "join": "SELECT count(*), sum(a.id - b.k), max(b.o.b) FROM t a JOIN t b ON a.text = b.text",
    "left join": """SELECT count(b.id), count(*), max(b.text) FROM t a
        LEFT JOIN t b ON a.id = b.k * 3 AND a.o.a < b.o.a""",
    "skewed join": """SELECT count(*), sum(a.id), max(b.text) FROM t a
        LEFT JOIN t b ON a.id = b.skew AND a.text <> b.text""",
    "full join": """SELECT count(a.id), count(b.id), count(*), max(a.text || b.text) FROM t a
        FULL JOIN t b ON a.skew = b.id""",
    "anti join": "SELECT count(*) FROM t a ANTI JOIN t b ON a.text = b.o.b AND a.id > b.id",
    "as-of join": """SELECT sum(b.id), max(b.text), max(b.o.b) FROM (FROM t WHERE k < 900) a
        ASOF JOIN t b ON a.k * 200 > b.id""",
    "window": """SELECT sum(r * id), max(p) FROM (SELECT id, rank() OVER w AS r,
        lag(text) OVER w AS p FROM t WINDOW w AS (PARTITION BY k ORDER BY id DESC))""",
    "kept rows": """WITH c AS MATERIALIZED (SELECT id, text || o.b AS s FROM t)
        SELECT max(s) FROM c UNION ALL SELECT min(s) FROM c ORDER BY 1""",
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    random = Random(5)
    words = [random.randbytes(20).hex() for _ in range(ROWS // 2)]
    table = pa.table(
        {
            "id": range(ROWS),
            "k": [random.randrange(ROWS // 4) for _ in range(ROWS)],
            "skew": [random.randrange(ROWS) * (random.random() < 0.1) for _ in range(ROWS)],
            "text": random.choices(words, k=ROWS),
            "o": [{"a": random.randrange(99), "b": word} for word in random.choices(words, k=ROWS)],
        }
    )
    path = tmp_path_factory.mktemp("spilling")
    with steed.connect(path) as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr("steed.ingest.shredder.PART_DOCUMENTS", PART_ROWS)
        db.insert("t", table)
    with duckdb.connect() as oracle:
        oracle.from_arrow(table).create("t")
        yield path, oracle


@pytest.fixture
def small(stored, monkeypatch):
    """A connection whose limit is real, if far below the usual floors."""
    monkeypatch.setattr("steed.execution.memory.LEAST_ROOM", 0)
    monkeypatch.setattr("steed.execution.memory.LEAST_PIECE", 1 << 19)
    monkeypatch.setattr("steed.execution.spilling.shuffle.PARTITIONS", 16)
    monkeypatch.setattr("steed.execution.spilling.sorts.MOST_RUNS", 32)
    monkeypatch.setattr("steed.execution.spilling.sorts.BLOCKS_IN_PIECE", 64)
    monkeypatch.delenv("TMPDIR", raising=False)
    with steed.connect(stored[0], threads=2, memory_limit=LIMIT) as db:
        gc.disable()  # No temporary file may have to wait for it.
        yield db
        gc.enable()


def temporary_files(directory):
    links = (link for link in Path("/proc/self/fd").glob("*") if link.exists())
    targets = map(os.readlink, links)
    return [t for t in targets if t.startswith(str(directory)) and t.endswith("(deleted)")]


@pytest.mark.parametrize("name", QUERIES)
def test_the_answer_is_right_and_memory_is_bounded(name, stored, small):
    query = QUERIES[name]
    shrink_caches(lambda: True)
    before, _ = bytes_in_use(), take_peak()
    rows = [tuple(row.values()) for row in small.sql(query)]
    peak = take_peak() - before
    expected = stored[1].sql(query + ", id" * (name == "sort with ties")).fetchall()
    assert rows == expected
    assert peak < 3 * LIMIT
    assert temporary_files(stored[0]) == []


@pytest.fixture(scope="module")
def uneven(stored):
    """One row in a hundred has nearly all the bytes."""
    texts = [f"{i:05}" * (4000 if i % 100 == 7 else 1) for i in range(64_000)]
    with steed.connect(stored[0]) as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr("steed.ingest.shredder.PART_DOCUMENTS", 3199)
        db.insert("uneven", pa.table({"id": range(len(texts)), "text": texts}))
    return texts


def test_a_sort_that_brings_large_values_together_is_bounded(stored, uneven, small):
    """On one thread, as the peak of two depends on their timing."""
    expected = sorted(uneven, key=len)
    shrink_caches(lambda: True)
    before, _ = bytes_in_use(), take_peak()
    with steed.connect(stored[0], threads=1, memory_limit=LIMIT) as db:
        rows = db.sql("SELECT text FROM uneven ORDER BY length(text), id")
        assert all(row["text"] == text for row, text in zip(rows, expected, strict=True))
    assert take_peak() - before < 3 * LIMIT


@pytest.mark.parametrize("large", [0, 1, 500, 999])
def test_a_slice_is_bounded_whatever_its_sample_showed(large):
    values = [{"a": ["x" * 900 * (i % 32 == 5 or i == large)]} for i in range(1000)]
    values[large] = "y" * 9000
    slices = list(pack_slices([from_objects(values)], len(values), 2000))
    assert all(len(each.data) <= 4000 or each.rows == 1 for each in slices)
    assert [v for each in slices for v in to_objects(unpack(each.data, 1)[1][0])] == values


def test_a_low_limit_makes_smaller_arrow_batches(small):
    reader = small.sql("SELECT repeat(text, 8) FROM t WHERE id < 40000").to_arrow_reader()
    sizes = [batch.nbytes for batch in reader]
    assert sum(sizes) > 12_000_000
    assert max(sizes) < 1 << 19


def test_without_a_limit_far_more_is_held(stored):
    with steed.connect(stored[0], threads=2) as db:
        for name in ("distinct", "sort", "join", "window"):
            db._store.cache.clear()
            before, _ = bytes_in_use(), take_peak()
            plan = db.sql(f"EXPLAIN ANALYZE {QUERIES[name]}").fetchall()
            assert take_peak() - before > 6 * LIMIT
            assert "spilled" not in str(plan)


def test_explain_analyze_shows_the_spill_and_counts_rows_once(small):
    lines = [line for (line,) in small.sql(f"EXPLAIN ANALYZE {QUERIES['sort']}").fetchall()]
    assert sum("MB spilled" in line for line in lines) == 1
    assert all(f"{ROWS:,} rows" in line for line in lines[:-1])


def test_a_few_winners_need_no_file(stored, small):
    query = "SELECT * FROM t ORDER BY id DESC LIMIT 3"
    assert "spilled" not in str(small.sql(f"EXPLAIN ANALYZE {query}").fetchall())
    assert small.sql(query).fetchall() == stored[1].sql(query).fetchall()


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="it needs /proc")
def test_temporary_files_have_no_names_and_go_with_the_result(stored, small):
    path = stored[0]
    names = sorted(os.listdir(path))
    result = small.sql("SELECT text FROM t ORDER BY k")
    assert len(temporary_files(path)) == 1
    assert sorted(os.listdir(path)) == names
    assert result.fetchall() == result.fetchall()
    del result
    with pytest.raises(steed.DataError):
        small.sql(f"SELECT text FROM t ORDER BY 1 // ({ROWS - 1} - id)")
    gc.collect()  # The error's traceback has a cycle.
    assert temporary_files(path) == []


def test_a_full_disk_is_a_clear_error(stored, small, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "pwrite", full)
    with pytest.raises(steed.StorageError, match=f"temporary file in {stored[0]}: No space"):
        small.sql(QUERIES["join"])
    assert small.sql("SELECT count(*) FROM t").fetchall() == [(ROWS,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM wide a SEMI JOIN wide b ON a.o = b.o",
        "SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY o) AS r FROM wide)",
    ],
)
def test_objects_that_are_only_keys_count_as_held(query, small, monkeypatch):
    monkeypatch.setattr("steed.ingest.shredder.PART_DOCUMENTS", 100)
    if "wide" not in small.tables():
        small.insert("wide", pa.table({"o": [{"t": f"{i:05}" * 1000} for i in range(4000)]}))
    shrink_caches(lambda: True)
    before, _ = bytes_in_use(), take_peak()
    assert small.sql(query).fetchall() == [(4000,)]
    assert take_peak() - before < 3 * LIMIT


def test_what_cannot_be_split_is_refused(small):
    with pytest.raises(steed.Error, match="values of one group must be held whole"):
        small.sql("SELECT list(text) FROM t").fetchall()


def random_value(random, depth=0):
    scalars = [
        None,
        True,
        -(2**63),
        0.5,
        10**30,
        "",
        "é" * random.choice([1, 127, 128, 300]),
        b"\0",
    ]
    match random.randrange(4 if depth < 4 else 2):
        case 2:
            return [random_value(random, depth + 1) for _ in range(random.randrange(4))]
        case 3:
            keys = random.sample(["a", "b", "", "k" * 255], random.randrange(4))
            return {key: random_value(random, depth + 1) for key in keys}
    return random.choice(scalars)


@pytest.mark.parametrize("seed", range(10))
def test_blocks_give_back_their_rows(seed):
    random = Random(seed)
    values = [random_value(random) for _ in range(200)]
    vector = from_objects(values)
    for _ in range(2):  # The second time, nested values are copied as they are.
        rows = random.choices(range(len(values)), k=150)
        offsets = [0, *sorted(random.choices(range(150), k=20)), 150]
        data, places = pack([vector, None], Rows(rows), Rows(offsets))
        size, (vector, nulls) = unpack(memoryview(data)[places[3] :], 2)
        values = [values[row] for row in rows[offsets[3] :]]
        assert (size, to_objects(nulls)) == (len(values), [None] * size)
        assert repr(to_objects(vector)) == repr(values)

        def inside(value, key):
            return value.get(key) if isinstance(value, dict) else None

        assert to_objects(field(vector, ("a", ""))) == [inside(inside(v, "a"), "") for v in values]
        items = [item for value in values if isinstance(value, list) for item in value]
        assert to_objects(elements(vector, 0)[1]) == items


def test_totals_need_no_room(small, monkeypatch):
    monkeypatch.setattr("steed.execution.memory.Memory.fits", lambda *_: False)
    monkeypatch.delattr(os, "pwrite")
    totals = small.sql("SELECT count(*), sum(id) FROM t").fetchall()
    assert totals == [(ROWS, sum(range(ROWS)))]
