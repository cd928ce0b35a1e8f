"""Connections, tables and results."""

import bz2
import datetime
import gc
import gzip
import io
import lzma
import subprocess
import sys
import tempfile
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
import zstandard

import steed
from tests.support.documents import numbered
from tests.support.oracle import assert_same, load_lines
from tests.support.routes import assert_holds, connect, part_files


def test_a_second_connection_sees_commits(tmp_path):
    with steed.connect(tmp_path / "db") as writer:
        writer.insert("t", {"n": 1})
        with steed.connect(tmp_path / "db", read_only=True) as reader:
            table, earlier = reader.table("t"), reader.sql("SELECT * FROM t")
            writer.insert("t", {"n": "two", "new": 2})
            writer.insert("a", {})
            assert reader.tables() == ["a", "t"]
            assert len(table) == 2
            assert_holds(reader, [{"n": 1}, {"n": "two", "new": 2}])
            assert list(earlier) == [{"n": 1}]


@pytest.mark.parametrize("shared", [False, True])
def test_writers_side_by_side_lose_nothing(tmp_path, shared):
    def append(writer):
        with steed.connect(tmp_path / "db") as own:
            for n in range(5):
                (db if shared else own).insert("t", {f"w{writer}": n})

    with steed.connect(tmp_path / "db") as db, ThreadPoolExecutor(3) as pool:
        list(pool.map(append, range(3)))
        found = sorted(item for document in db.table("t").documents() for item in document.items())
    assert found == [(f"w{writer}", n) for writer in range(3) for n in range(5)]


@pytest.mark.parametrize("limit", [1, "20KB"])
def test_a_tiny_memory_limit_gives_the_same_answers(tmp_path, limit):
    documents = numbered(200)
    with connect("tiny", tmp_path / "db") as db:
        db.insert("t", documents)
    notes = sorted({document["note"] for document in documents})
    sums = [(note, sum(d["n"] for d in documents if d["note"] == note)) for note in notes]
    with steed.connect(tmp_path / "db", memory_limit=limit, threads=3) as db:
        for _ in range(2):
            assert db.sql("SELECT note, sum(n) FROM t GROUP BY 1 ORDER BY 1").fetchall() == sums
            assert_same(db.sql("SELECT * FROM t ORDER BY n DESC LIMIT 30"), documents[:-31:-1])
            assert db.sql("SELECT count(*) FROM t a JOIN t b ON a.n = b.n").fetchall() == [(200,)]
            assert_holds(db, documents)


def test_read_only(tmp_path):
    with pytest.raises(steed.StorageError, match="no database"):
        steed.connect(tmp_path / "db", read_only=True)
    assert not (tmp_path / "db").exists()
    steed.connect(tmp_path / "db").close()
    with steed.connect(tmp_path / "db", read_only=True) as db:
        with pytest.raises(steed.UsageError, match="read-only"):
            db.insert("t", {})
        with pytest.raises(steed.UsageError, match="read-only"):
            db.import_json("t", io.BytesIO(b"{}"))
        assert db.tables() == []


def test_other_files_are_not_taken_for_a_database(write, tmp_path):
    files = [write("{}", "a/notes.json"), write("a,b", "b/parts.csv")]
    for path in (files[0], files[0].parent, files[1].parent):
        with pytest.raises(steed.StorageError, match="not a Steed database"):
            steed.connect(path)
    assert sorted(tmp_path.glob("*/*")) == files


def test_odd_names_of_databases_and_tables(tmp_path):
    path, names = tmp_path / "a b?c#d%20é", ["../up", "T", "a'b\"c", "t", "馬"]
    with steed.connect(path) as db:
        for name in names:
            db.insert(name, {"name": name})
    with steed.connect(path) as db:
        assert db.tables() == names
        assert [next(db.table(name).documents())["name"] for name in names] == names
    assert list(tmp_path.iterdir()) == [path]


def test_a_closed_database_refuses_calls_and_its_results_stay(db):
    db.insert("t", numbered(5))
    table, result = db.table("t"), db.sql("SELECT * FROM t")
    db.close()
    db.close()
    for call in (
        db.tables,
        table.documents,
        lambda: db.sql("SELECT 1"),
        lambda: db.insert("t", {}),
    ):
        with pytest.raises(steed.UsageError, match="closed"):
            call()
    assert_same(result, numbered(5))


def test_temporary_files_go_with_their_last_reader(tmp_path, write, monkeypatch):
    source, scratch = write('{"n":1}'), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with steed.connect() as db:
        db.import_json("t", source)
        assert_holds(db, [{"n": 1}])
        assert len(list(scratch.iterdir())) == 1
    result = steed.sql(f"SELECT n FROM '{source}'")
    with pytest.raises(steed.InputError):
        steed.sql(f"SELECT n FROM '{write('oops', 'bad.json')}'")
    gc.collect()
    assert result.fetchall() == [(1,)]
    del result
    gc.collect()
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([1], "must be a dict"),
        (None, "must be a dict"),
        ({1: "a"}, "key must be a string"),
        ({"a": [{1, 2}]}, "set"),
        ({"a": object()}, "object"),
        ({"a": datetime.time(1, 2)}, "time"),
    ],
)
def test_an_insert_with_a_bad_document_stores_none(tmp_path, bad, cause):
    with connect("tiny", tmp_path / "db") as db:
        with pytest.raises(steed.InputError, match=cause):
            db.insert("t", [*numbered(20), bad])
        assert (db.tables(), part_files(tmp_path / "db")) == ([], [])


@pytest.mark.parametrize("error", [ZeroDivisionError, FileNotFoundError])
def test_an_error_in_the_callers_generator_is_the_callers(db, error):
    def documents():
        yield {"n": 1}
        raise error

    with pytest.raises(error):
        db.insert("t", documents())
    assert db.tables() == []


def test_insert_takes_the_kin_of_json_types(db):
    db.insert("t", OrderedDict(a=(1, (2,)), b=Decimal("2.5"), c=Decimal(3), d=Decimal("-Infinity")))
    db.insert("t", [])
    assert_holds(db, [{"a": [1, [2]], "b": 2.5, "c": 3, "d": float("-inf")}])


MISTAKES = {
    "threads": lambda db: steed.connect(threads=0),
    "memory limit": lambda db: steed.connect(memory_limit="plenty"),
    "table name": lambda db: db.insert("", {}),
    "text file": lambda db: db.import_json("t", io.StringIO("{}")),
    "bytes": lambda db: db.import_json("t", b"{}"),
    "dicts": lambda db: db.import_json("t", [{"a": 1}]),
    "encoding": lambda db: db.import_json("t", io.BytesIO(), encoding="klingon"),
    "two roots": lambda db: db.import_json("t", io.BytesIO(), root="a,b"),
    "root": lambda db: db.import_json("t", io.BytesIO(), root="a..b"),
    "query": lambda db: db.sql(None),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistaken_calls(db, mistake):
    with pytest.raises(steed.UsageError):
        MISTAKES[mistake](db)


def test_unknown_names_get_a_suggestion(db):
    db.insert("horses", {"owner": {"name": "Ada"}})
    with pytest.raises(steed.QueryError, match='did you mean "horses"'):
        db.table("hroses")
    with pytest.raises(steed.QueryError, match=r'did you mean "owner\.name"'):
        db.table("horses").documents("owner.nmae")


def test_a_result_is_the_same_in_every_form_each_time(db):
    db.insert("t", [{"n": 1, "s": "a"}, {"n": 2}])
    result = db.sql("SELECT n, s FROM t")
    db.insert("t", {"n": 3})
    rows = [{"n": 1, "s": "a"}, {"n": 2, "s": None}]
    for _ in range(2):
        assert result.columns == ["n", "s"]
        assert next(iter(result)) == rows[0]
        assert list(result) == result.to_arrow().to_pylist() == rows
        assert result.fetchall() == [(1, "a"), (2, None)]


@pytest.mark.parametrize(
    ("suffix", "opener"),
    [
        ("", open),
        (".gz", gzip.open),
        (".bz2", bz2.open),
        (".xz", lzma.open),
        (".zst", zstandard.open),
    ],
)
def test_export_compresses_by_suffix(db, write, suffix, opener):
    db.insert("t", numbered(20))
    db.table("t").export(path := write("old", f"out.jsonl{suffix}"))
    with opener(path, "rb") as file:
        assert_same(load_lines(file.read()), numbered(20))


def test_a_failed_export_keeps_the_old_file(tmp_path, write):
    path = write("old", "out/old.jsonl")
    with connect("tiny", tmp_path / "db") as db:
        db.insert("t", numbered(20))
        part_files(tmp_path / "db")[-1].unlink()
        with pytest.raises(steed.CorruptionError):
            db.table("t").export(path)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_every_public_name_is_there_and_says_what_it_is():
    for name in steed.__all__:
        assert getattr(steed, name).__doc__, name
    assert not hasattr(steed, "nothing")


def test_importing_steed_loads_little():
    program = "import sys, steed; print(*sorted(m for m in sys.modules if m.startswith('steed')))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["steed", "steed.sql"]


def test_a_name_that_is_not_text_is_just_no_table():
    with steed.connect() as db, pytest.raises(steed.QueryError, match="no table"):
        db.table("\udcff")


@pytest.mark.parametrize("path", [5, "a\0", "s3://bucket/db"])
def test_what_cannot_be_a_database_makes_no_directory(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(steed.UsageError):
        steed.connect(path)
    assert not list(tmp_path.iterdir())


def test_a_table_is_named_by_a_string(db):
    with pytest.raises(steed.UsageError, match="must be a str"):
        db.table(5)


def test_names_that_arrow_would_merge_lose_no_column(db):
    db.insert("t", {chr(0xD800): 1, chr(0xD801): 2})
    with pytest.raises(steed.DataError, match="lone surrogates"):
        db.sql("FROM t").to_pandas()


def test_an_array_is_no_list_of_parameters(db):
    import numpy as np

    with pytest.raises(steed.QueryError, match="must be a list"):
        db.sql("SELECT ?, ?", np.array([1, 2]))
