"""COPY and `Result.write`."""

import csv
import gzip
import io
import json
import random
import subprocess
import sys
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest

import steed
from tests.support.routes import WHOLE_AND_CUT


def written(result, *args, **options):
    file = io.BytesIO()
    result.write(file, *args, **options)
    return file.getvalue()


def random_rows(count):
    rng = random.Random(3)
    letters = ["a", "é", "😀", "\ud7a3", '"', ",", ";", "\t", "\n", "\r", " ", "=", "-", "1", "'"]
    return [
        {
            "s": rng.choice([None, *["".join(rng.choices(letters, k=rng.randrange(40)))] * 5]),
            "n": rng.choice([None, rng.randrange(-(2**63), 2**63)]),
            "f": rng.uniform(-1, 1) * 10 ** rng.randrange(-30, 30),
            "b": rng.choice([None, True, False]),
            "o": {"l": rng.choices(letters, k=rng.randrange(3))},
        }
        for _ in range(count)
    ]


@WHOLE_AND_CUT
@pytest.mark.parametrize("delimiter", ",;\t")
def test_duckdb_reads_the_csv_back(db, tmp_path, delimiter):
    rows, path = random_rows(150), tmp_path / "t.csv"
    db.insert("t", rows)
    result = db.sql(f"COPY t TO '{path}' (DELIMITER '{delimiter}', ESCAPE_FORMULAS false)")
    assert (result.columns, result.fetchall()) == (["Count"], [(150,)])
    types = {"s": "VARCHAR", "n": "BIGINT", "f": "DOUBLE", "b": "BOOLEAN", "o": "VARCHAR"}
    options = f"columns={types}, delim='{delimiter}', header=true, allow_quoted_nulls=false"
    with duckdb.connect() as duck:
        query = f"FROM read_csv('{path}', {options}, auto_detect=false, new_line='\\n')"
        found = [(*row[:4], json.loads(row[4])) for row in duck.sql(query).fetchall()]
    assert found == [tuple(row.values()) for row in rows]


def test_formulas_are_escaped_and_counted(db, tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", '=f("a,b")', "-1.2.3"]
    safe = ["", "a=1", "-5", "+1.5", "'=1", "-"]
    db.insert("t", [{"=key": text, "n": -1} for text in risky + safe])
    path = tmp_path / "t.csv"
    assert db.sql(f"COPY t TO '{path}'").written == (14, 9)
    with path.open(newline="") as file:
        cells = ["'=key", *(f"'{text}" for text in risky), *safe]
        assert list(csv.reader(file)) == [[c, "-1" if i else "n"] for i, c in enumerate(cells)]
    assert db.sql("FROM t").write(path, escape_formulas=False) == (14, 0)


def test_every_kind_in_csv(db):
    query = "SELECT NULL, '', DATE '2020-01-02', TIMESTAMP '2020-01-02 03:04:05', unhex('00'), ?, ?"
    result = db.sql(query, [Decimal("1e400"), "a\ud83d"])
    line = ',"",2020-01-02,2020-01-02 03:04:05,AA==,1E+400,a\ufffd\n'
    assert written(result, "csv", header=False).decode() == line


@WHOLE_AND_CUT
@pytest.mark.parametrize("count", [0, 1, 300])
def test_json(db, tmp_path, count):
    rows = [{"a": i, "s": "x\ny"} if i % 3 else {"b": [None]} for i in range(count)]
    db.insert("t", rows)
    db.sql(f"COPY t TO '{tmp_path}/t.jsonl.gz'")
    lines = gzip.decompress((tmp_path / "t.jsonl.gz").read_bytes()).splitlines()
    assert list(map(json.loads, lines)) == rows
    db.sql(f"COPY (FROM t) TO '{tmp_path}/t.out' (FORMAT json, ARRAY)")
    assert json.loads((tmp_path / "t.out").read_bytes()) == rows


@WHOLE_AND_CUT
def test_duckdb_reads_the_parquet_back(db, tmp_path):
    rows, path = random_rows(150), tmp_path / "t.parquet"
    db.insert("t", rows)
    assert db.sql(f"COPY t TO '{path}' (COMPRESSION zstd)").fetchall() == [(150,)]
    with duckdb.connect() as duck:
        assert duck.sql(f"FROM '{path}'").fetchall() == [tuple(row.values()) for row in rows]
    assert pq.read_metadata(path).row_group(0).column(0).compression == "ZSTD"
    assert pq.read_metadata(path).num_row_groups == 1


@WHOLE_AND_CUT
@pytest.mark.parametrize("order", [1, -1])
def test_a_late_value_changes_the_parquet_type_as_it_does_the_arrow_type(db, order):
    rows = [{"a": 0.5, "b": 1, "o": {"l": [0.5]}}] + [{"a": 1, "b": 2, "o": {"l": [1]}}] * 30
    rows += [{"a": 2**60 + 1, "b": 10**30, "o": {"l": [2**60 + 1]}}]
    db.insert("t", rows[::order])
    for query in ("FROM t", "FROM t WHERE a >= 1", "FROM t WHERE a < 2", "FROM t WHERE a < 0"):
        result = db.sql(query)
        table, expected = pq.read_table(io.BytesIO(written(result, "parquet"))), result.to_arrow()
        assert table.to_pylist() == expected.to_pylist()
        assert table.schema.types[:2] == expected.schema.types[:2]


@pytest.mark.parametrize("name", ["t.csv", "t.json.zst", "t.parquet"])
def test_a_file_is_replaced_only_on_success(db, tmp_path, name):
    db.insert("t", [{"a": 1}])
    db.insert("t", [{"a": "x"}])
    path = tmp_path / name
    path.write_text("old")
    with pytest.raises(steed.DataError):
        db.sql(f"COPY (SELECT a + 1 FROM t) TO '{path}'")
    db.sql(f"EXPLAIN COPY t TO '{path}'")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("t.txt'", "shows no format"),
        ("t' (FORMAT xml)", "no format xml"),
        ("t.json' (HEADER)", "json has no option header"),
        ("t.csv' (HEADER 'maybe')", "true or false"),
        ("t.csv' (DELIMITER '::')", "cannot be a delimiter"),
        ("t.csv' (DELIMITER '.')", "cannot be a delimiter"),
        ("t.csv' (DELIMITER ',', SEP ';')", "twice"),
        ("t.csv' (PARTITION_BY a)", "not supported"),
        ("t.csv' (COMPRESSION gzip)", "end the file's name in"),
        ("t.parquet' (COMPRESSION rar)", "must be snappy"),
        ("no/t.csv'", "no directory"),
    ],
)
def test_bad_options(db, tmp_path, rest, message):
    with pytest.raises(steed.Error, match=message):
        db.sql(f"COPY (SELECT 1 AS a) TO '{tmp_path}/{rest}")
    assert not list(tmp_path.iterdir())


def test_a_file_is_converted_without_a_database(write, tmp_path):
    path = write('{"a": 1}\n{"b": {"c": 2}}')
    steed.sql(f"COPY '{path}' TO '{tmp_path}/t.tsv'")
    assert (tmp_path / "t.tsv").read_text() == 'a\tb\n1\t\n\t"{""c"":2}"\n'


def test_standard_output_keeps_what_it_holds(tmp_path):
    path = tmp_path / "log"
    path.write_text("before\n")
    copy = "COPY (SELECT 1 AS a) TO '/dev/stdout' (FORMAT csv)"
    with path.open("ab") as file:
        script = f"import steed; steed.sql({copy!r}); print('after')"
        subprocess.run([sys.executable, "-c", script], stdout=file, check=True)
    assert path.read_text() == "before\na\n1\nafter\n"


def test_a_name_that_leads_nowhere(db, tmp_path):
    with pytest.raises(steed.Error, match="no directory"):
        db.sql("COPY (SELECT 1 AS a) TO '~no one/t.csv'")
    loop = tmp_path / "loop.csv"
    loop.symlink_to(loop)
    db.sql(f"COPY (SELECT 1 AS a) TO '{loop}'")
    assert loop.read_text() == "a\n1\n"
