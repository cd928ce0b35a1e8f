"""Work and space follow the size of the job, and nothing is lost at the seams of an input."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys

import pytest
import zstandard

import steed
from steed.ingest import pieces, shredder
from steed_ext.memory import bytes_in_use
from tests.support.processes import SANITIZED
from tests.support.routes import part_files

COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstandard.compress,
}
LINES = b"".join(b'{"n":%d}\n' % n for n in range(3000))


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_a_later_member_that_is_damaged_or_cut_is_an_error_at_its_line(kind):
    member = COMPRESSORS[kind](LINES)
    for bad in (b"\x07" + member[1:] + member, member[:12]):
        with steed.connect() as db:
            with pytest.raises(steed.InputError, match="line 3001, column 1: the compressed file"):
                db.import_json("t", io.BytesIO(member + bad))
            summary = db.import_json("t", io.BytesIO(member + bad), skip_bad=True)
            assert (summary.documents, summary.rejected) == (3000, 1)


@pytest.mark.parametrize("kind", ["gz", "xz"])
def test_padding_between_members(kind):
    member = COMPRESSORS[kind](LINES)
    with steed.connect() as db:
        assert db.import_json("t", io.BytesIO(member + bytes(4) + member)).documents == 6000


def test_an_array_whose_first_element_is_longer_than_a_block(monkeypatch):
    monkeypatch.setattr(pieces, "STREAM_BLOCK", 32)
    monkeypatch.setattr(shredder, "BLOCK_BYTES", 16)
    with steed.connect(threads=2) as db:
        db.import_json("t", io.BytesIO(b'[{"a":"%s"},{"a":1}]' % (b"x" * 100)))
        assert list(db.table("t").documents()) == [{"a": "x" * 100}, {"a": 1}]


def test_many_sparse_keys_under_two_arrays_take_less_room_than_their_text(tmp_path):
    documents = [
        {"a": [{"b": [{f"k{n * 7919 % 1000}": n}] * (1 + n * n % 7 % 3)}]} for n in range(40_000)
    ]
    with steed.connect(tmp_path / "db") as db:
        summary = db.insert("t", documents)
        assert list(db.table("t").documents()) == documents
    assert sum(file.stat().st_size for file in part_files(tmp_path / "db")) < summary.bytes


def test_a_column_keeps_its_type_beside_overflow_keys():
    wide = {f"k{i}": "s" for i in range(1100)}
    with steed.connect() as db:
        db.insert("t", {"id": 1, "at": "Wed Oct 10 20:19:24 +0000 2018", "Ab": 1, **wide, "aB": 2})
        assert str(db.sql("SELECT id FROM t").to_arrow().schema.types[0]) == "int64"
        with pytest.raises(steed.QueryError, match="AS TIMESTAMP"):
            db.sql('SELECT max("at") FROM t')
        with pytest.raises(steed.QueryError, match="could be"):
            db.sql("SELECT aB FROM t")
        assert db.sql('SELECT Ab, "aB" FROM t').fetchall() == [(1, 2)]
        # Here `id` comes too late for a column of its own, and has another kind.
        db.insert("t", {**wide, "id": "two"})
        assert db.sql("SELECT id FROM t WHERE id = 'two'").fetchall() == [("two",)]


def test_a_limit_on_a_file_reads_on_if_a_key_matches_only_in_another_case(tmp_path):
    (tmp_path / "f").write_text('{"Name":"A"}\n{"name":"b"}\n')
    assert steed.sql(f"SELECT name FROM '{tmp_path / 'f'}' LIMIT 1").fetchall() == [(None,)]


def test_queries_give_their_memory_back():
    with steed.connect(threads=1) as db:
        db.insert("t", ({"k": f"k{n % 500}", "v": [n, {"x": n}]} for n in range(5000)))
        query = (
            "SELECT a.k, count(DISTINCT b.v) FROM t a JOIN t b ON a.k = b.k GROUP BY 1 ORDER BY 1"
        )
        db.sql(query).fetchall()
        settled = bytes_in_use()
        for _ in range(20):
            db.sql(query).fetchall()
        assert bytes_in_use() <= settled


@pytest.mark.parametrize(
    ("documents", "query", "expected"),
    [
        (
            "{'o': {f'k{i}': i for i in range(40_000)}}",
            "'SELECT sum(o[k]), sum(len(keys(o))) FROM t, unnest(keys(o)) AS k'",
            (sum(range(40_000)), 40_000**2),
        ),
        (
            "({'n': n} for n in range(100_000))",
            "'SELECT count(*) FROM t WHERE n <> ALL(?)', [list(range(20_000))]",
            (80_000,),
        ),
    ],
)
def test_rows_do_not_each_copy_a_large_value(documents, query, expected):
    cap = "" if SANITIZED else "resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30));"
    program = (
        f"import resource, steed; {cap}"
        f"db = steed.connect(threads=1); db.insert('t', {documents});"
        f"print(db.sql({query}).fetchall())"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == str([expected]), done.stderr
