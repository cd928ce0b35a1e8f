"""Common mistakes get a message, or a hint, that leads to the right answer."""

import io
import os
import pty
import subprocess
import sys

import pytest

import steed

DOCUMENTS = [
    {"actor": {"login": "a"}, "tags": {"http.path": "/", "http.url": "u"}, "names": ["Sam"]},
    {"code": "200", "at": 1517443200000, "rings": [[1, 2], [3]], "kind": "quake"},
]


@pytest.fixture
def db():
    with steed.connect() as database:
        database.insert("events", DOCUMENTS)
        yield database


@pytest.mark.parametrize(
    ("query", "shown", "hidden"),
    [
        ("SELECT login FROM events", 'did you mean "actor.login"?', None),
        ("SELECT tags.http.path FROM events", 'did you mean tags."http.path"?', "http.url"),
        ('SELECT 1 FROM events WHERE kind = "quake"', "single quotes, as in 'quake'", None),
        ("SELECT 1 FROM events WHERE names LIKE 'S%'", "FROM unnest(names)", "TRY_CAST"),
        ("SELECT avg(code) FROM events", "TRY_CAST(code AS DOUBLE)", "as_number"),
        ("SELECT 1 FROM events WHERE \"at\" > '2018-02-01'", "1970", "leave out the quotes"),
        ("SELECT list_max(rings) FROM events", "rings[*]", "as_number"),
        ("SELECT max(unnest(names)) FROM events", "outside any aggregate", None),
        ("SELECT soundalike(code) FROM events", "no function soundalike", "did you mean"),
        ("SELECT actor.$type FROM events", '"$type"', None),
        ("SELECT 1 FROM events.jsonl", "single quotes", None),
        ("SELECT 1 FROM orders", "the tables are events", None),
    ],
)
def test_query_hints(db, query, shown, hidden):
    with pytest.raises(steed.Error) as caught:
        db.sql(query).fetchall()
    assert shown in str(caught.value)
    assert hidden is None or hidden not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "shown", "hidden"),
    [
        (b'{"a":1,}', "no comma before a closing bracket", None),
        (b'{"a":1},\n{"a":2}', "no commas between them", None),
        (b'// note\n{"a":1}', "no comments", None),
        (b'```json\n{"a":1}\n```', "Markdown", None),
        (b"{'a': 1}", "json.dumps", "--skip-bad"),
        (b'2024-01-01T00:00:00Z {"a":1}', "expected a JSON object", "--wrap"),
        (b'[{"a":1},null]', "--skip-bad", "--wrap"),
    ],
)
def test_import_hints(db, text, shown, hidden):
    with pytest.raises(steed.InputError) as caught:
        db.import_json("t", io.BytesIO(text))
    assert shown in str(caught.value)
    assert hidden is None or hidden not in str(caught.value)


def test_an_envelope_points_to_root(db):
    text = b'{"box":{"items":[%s]},"few":[{}]}' % b",".join([b'{"n":[{}]}'] * 30)
    assert "--root box.items" in str(db.import_json("whole", io.BytesIO(text)))
    summary = db.import_json("items", io.BytesIO(text), root="box.items")
    assert (summary.documents, summary.likely_root) == (30, None)


@pytest.mark.parametrize("target", ["out.csv", "out.parquet", "out.csv.gz", io.StringIO()])
def test_an_export_is_refused_where_json_bytes_do_not_belong(db, tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(steed.UsageError):
        db.table("events").export(target)
    assert os.listdir() == []


def steed_command(*words, **options):
    return subprocess.run([sys.executable, "-m", "steed", *map(str, words)], **options)


def test_a_forgotten_table_name_loses_no_file(tmp_path):
    files = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    for file in files:
        file.write_text("{}")
    done = steed_command("import", tmp_path / "db", *files, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "db").exists()) == (2, False)
    assert "name the table" in done.stderr


def test_sql_may_start_with_a_comment():
    assert (
        steed_command("query", "-- one\nSELECT 1 AS n", capture_output=True).stdout == b'{"n":1}\n'
    )


@pytest.mark.parametrize("columns", [3, 30])
def test_a_table_fits_the_terminal_and_keeps_numbers_whole(columns):
    items = ", ".join(f"'{'word ' * 30}' AS c{i}" for i in range(columns))
    reader, writer = pty.openpty()
    environment = {**os.environ, "COLUMNS": "80", "NO_COLOR": "1"}
    steed_command("query", f"SELECT {2**62} AS id, {items}", stdout=writer, env=environment)
    lines = os.read(reader, 1 << 16).decode().splitlines()
    os.close(reader)
    os.close(writer)
    assert max(map(len, lines)) <= 80
    assert all(any(word in line for line in lines) for word in (str(2**62), "word", "c2"))
