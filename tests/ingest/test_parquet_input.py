"""Parquet files, imported and in place."""

import datetime as dt
import io

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import steed
from tests.support.routes import WHOLE_AND_CUT, assert_holds

ROWS = [
    {"id": i, "a.b": str(i), "user": {"bio": "x" * i, "Lang": "en"}, "tags": [{"t": i, "u": 1}]}
    for i in range(40)
]


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "rows.bin", row_group_size=15)
    return tmp_path / "rows.bin"


@WHOLE_AND_CUT
def test_files_globs_directories_and_streams(db, path, write):
    write("", "_SUCCESS")
    for source in (path, f"{path.parent}/*.bin", path.parent, io.BytesIO(path.read_bytes())):
        db.import_parquet("t", source)
    db.import_json("t", [path, path])
    db.sql(f"INSERT INTO t FROM '{path}'")
    assert_holds(db, ROWS * 7)


def test_what_copy_wrote_comes_back(db, tmp_path):
    kept = {"at": dt.datetime(2020, 1, 2), "on": dt.date(2020, 1, 2), "for": dt.timedelta(1)}
    rows = [
        kept | {"mixed": value, "in": [{"mixed": value, "raw": b"\xff"}], "empty": {}, "n": 2**70}
        for value in (1, "1", [1.5], {"a": None}, None)
    ]
    db.insert("t", rows)
    db.sql(f"COPY t TO '{tmp_path}/t.parquet'")
    assert list(db.sql(f"FROM read_parquet('{tmp_path}/t.parquet')")) == rows


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM {}",
        "SELECT * FROM {} LIMIT 17",
        "SELECT user.lang, sum(id) FROM {} GROUP BY ALL",
        'SELECT "a.b", len(tags) FROM {} WHERE id > 30',
        "SELECT user FROM {} LIMIT 2 OFFSET 20",
        "SELECT 1, rows AS whole FROM {}",
    ],
)
def test_queries_agree_with_duckdb(db, path, query):
    expected = duckdb.sql(query.format(f"read_parquet('{path}') AS rows")).fetchall()
    for source in (f"'{path}'", f"read_parquet('{path}')"):
        assert db.sql(query.format(source)).fetchall() == expected


def test_only_the_needed_columns_are_read(db, path):
    data, metadata = bytearray(path.read_bytes()), pq.read_metadata(path)
    for i in (1, 2, 4):  # a.b, user.bio and tags.t
        chunk = metadata.row_group(0).column(i)
        start = chunk.dictionary_page_offset
        data[start : start + chunk.total_compressed_size] = b"\xff" * chunk.total_compressed_size
    path.write_bytes(data)
    query = f"SELECT id, user.lang, tags.u FROM '{path}' WHERE id = 3"
    assert db.sql(query).fetchall() == [(3, "en", [1])]
    with pytest.raises(steed.InputError, match="cannot be read as Parquet"):
        db.sql(f"SELECT user.bio FROM '{path}'")


def test_a_column_that_is_not_read_is_still_suggested(db, path):
    with pytest.raises(steed.QueryError, match='did you mean "tags"'):
        db.sql(f"SELECT tagz FROM '{path}'")
    with pytest.raises(steed.QueryError, match=r'did you mean "user\.Lang"'):
        db.sql(f"SELECT user.bio, user.lamg FROM '{path}'")


def test_directories_give_back_their_partition_columns(db, tmp_path):
    rows = [{"n": 1, "year": 2024, "city": "a b/c"}, {"n": 2, "year": None, "city": "007"}]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, ["year", "city"])
    assert list(db.sql(f"FROM '{tmp_path}' ORDER BY n")) == rows


def test_mistakes_store_nothing(db, path, write):
    json, short = write("{}"), write(path.read_bytes()[:-9], "short")
    for sources, cause in [
        ([path, short], "short cannot be read as Parquet"),
        ([path, json], "input.json cannot be read as Parquet"),
        ([json, path], "looks like a Parquet file"),
        (write("a,b\n1,2\n", "t.csv"), "(?s)looks like CSV.*open_csv"),
    ]:
        with pytest.raises(steed.InputError, match=cause):
            db.import_json("t", sources)
    with pytest.raises(steed.UsageError, match="--root is for JSON"):
        db.import_json("t", path, root="tags")
    assert db.tables() == []
