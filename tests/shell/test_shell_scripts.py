"""The shell in a pipe: scripts, dot commands and charts."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from rich.cells import cell_len

import steed
from steed.cli import shell
from steed.cli.shell import chart, pager
from steed.cli.shell.commands import COMMANDS
from steed.cli.shell.script import entries_in, is_complete
from tests.support import processes


@pytest.fixture
def script(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "60")

    def run(text, path=None):
        data = text if isinstance(text, bytes) else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return shell.run(path), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "statement",
    [
        'SELECT \';\' AS "a;""b"',
        "SELECT 'it''s;\n.quit\n'",
        "SELECT e'\\';\n'",
        "SELECT $$;\n'$$, $x$ $$;\n $x$",
        "SELECT 1 /* ; /* ;\n */ ; ' */ + 1",
        "SELECT 1 -- ; '\n + 1",
        "SELECT 1 +\n.5",
    ],
)
def test_a_statement_ends_outside_quotes_and_comments(statement, db):
    assert not is_complete(statement)
    found = entries_in(f"/* ;\n.no */ ; {statement};; -- done\n  .quit")
    assert [(entry.text, entry.line) for entry in found] == [
        (statement, 2),
        (".quit", statement.count("\n") + 3),
    ]
    assert len(db.sql(statement).fetchall()) == 1


def test_the_process_stops_at_the_first_error(tmp_path):
    text = (
        "CREATE TABLE t AS SELECT 1 AS a;\nFROM t;"
        + "\n" * 8
        + "SELECT a,\n  b FROM t;\nDROP TABLE t;"
    )
    done = processes.run([*processes.STEED, "shell", tmp_path / "new"], text.encode())
    assert (done.returncode, done.stdout) == (1, b'{"a":1}\n')
    _, message, place, carets, *_ = done.stderr.decode().splitlines()
    assert message == 'error: line 11: table "t" has no field "b"'
    assert place.startswith("  line 11:")
    assert place[carets.index("^")] == "b"
    with steed.connect(tmp_path / "new", read_only=True) as db:
        assert db.tables() == ["t"]


def test_a_mark_of_byte_order_windows_lines_and_no_last_semicolon(script):
    assert script("\ufeff.mode csv\r\nSELECT 1 AS a;\r\nSELECT 2 AS b")[1].split() == list("a1b2")
    assert script("") == (0, "", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT 'open", "not closed"),
        ("/* open", "not closed"),
        (b"SELECT '\xff';", "not UTF-8"),
        (".tabels", "did you mean .tables?"),
        (".\x1b[2J", "no command .\\x1b[2J"),
        (".mode box", "'expanded'"),
        (".timer on off", "write .timer [on|off]"),
        (".read 'a", "no closing quotation"),
        (".read a\0", "NUL"),
        (".read absent.sql", "absent.sql: No such file"),
        (".output absent/a.csv", "No such file"),
        (".output a.parquet", ".save a.parquet"),
        (".import t", "FILE"),
        ('.import t -\n{"a": 1}', "name a file"),
        (".import t a.json --colour", "--colour"),
        (".schema t", 'no table "t"'),
        (".chart", "no result yet"),
        (".save a.csv", "no result yet"),
    ],
)
def test_mistakes(script, text, message):
    status, out, err = script(b"\n" + (text if isinstance(text, bytes) else text.encode()))
    assert (status, out) == (1, "")
    assert err.startswith("error: line 2: ")
    assert message in err


def test_import_tables_and_schema(script):
    Path("a b.json").write_text('{"rows": [{"user": {"nick": "x"}}, {"size": 2}]}')
    _, out, err = script('.import t "a b.json" --root rows --layout row\n.tables', "db")
    assert json.loads(out) == {"name": "t", "documents": 2, "layout": "row"}
    assert "imported 2 documents" in err
    out = script(".schema", "db")[1]
    assert "nick" in out and "size" in out


def test_output_goes_to_a_file_and_comes_back(script):
    status, out, _ = script(
        ".output a.csv\nSELECT 1 AS a;\nCREATE TABLE t AS SELECT 1;\n.output b.txt\n"
        "SELECT 2 AS b;\n.output\nSELECT 3 AS c;\n.save c.parquet"
    )
    assert (status, out) == (0, '{"c":3}\n')
    assert pyarrow.parquet.read_table("c.parquet").to_pylist() == [{"c": 3}]
    assert Path("a.csv").read_text().split() == ["a", "1"]
    assert Path("b.txt").read_text() == '{"b":2}\n'


def test_output_keeps_a_file_until_the_first_result_is_whole(script):
    file = Path("x.jsonl")
    file.write_text('{"a":1}\n')
    for failing in ("SELEC 1;", "SELECT (a || 'x')::INT FROM 'x.jsonl';"):
        assert script(f".output x.jsonl\n{failing}")[0] == 1
        assert file.read_text() == '{"a":1}\n'
    text = ".mode csv\n.output x.jsonl\nSELECT a + 1 AS a FROM 'x.jsonl'; SELECT 3 AS a;\n.output\n"
    assert script(text + "SELECT 4 AS a;") == (0, "a\n4\n", "")
    assert file.read_text() == '{"a":2}\n{"a":3}\n'
    assert list(Path().iterdir()) == [file]


def test_a_full_disk_is_reported_once(script):
    assert script(".output /dev/full\nSELECT 1;") == (
        1,
        "",
        "error: line 2: No space left on device\n",
    )


def test_an_insert_that_starts_with_with_is_no_result(script):
    text = "CREATE TABLE t AS SELECT 1 AS a; WITH w AS (FROM t) INSERT INTO t FROM w;"
    assert script(text) == (0, "", "wrote 1 row\n" * 2)


def test_raw_csv(tmp_path):
    text = f".mode csv\nSELECT '=1' AS a;\n.save {tmp_path}/a.csv"
    done = processes.run([*processes.STEED, "shell", "--raw-csv"], text.encode())
    assert done.stdout == (tmp_path / "a.csv").read_bytes() == b"a\n=1\n"


@pytest.mark.parametrize(("rest", "status"), [(b"", 0), (b"CREATE TABLE t AS SELECT 1;", 1)])
def test_a_closed_pipe_is_an_error_if_it_cuts_the_script_short(rest, status):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*processes.STEED, "shell"], env=processes.ENVIRONMENT, **pipes
    ) as process:
        process.stdout.close()
        _, err = process.communicate(b"SELECT 1;\n" + rest)
    assert process.returncode == status
    assert (
        err == b"error: line 2: the output was closed, so the script stopped before this\n" * status
    )


def test_a_copy_reports_its_rows_and_formulas(script):
    _, out, err = script("COPY (SELECT '=1' AS a) TO 'a.csv';")
    assert out == ""
    assert "wrote 1 row" in err and "formulas" in err


def test_scripts_within_scripts(script):
    Path("good.sql").write_text("SELECT 1 AS a;")
    Path("quit.sql").write_text(".quit")
    Path("loop.sql").write_text("\n\n.read loop.sql")
    text = ".read good.sql\n.read good.sql\n.read quit.sql\nwrong;"
    assert script(text) == (0, '{"a":1}\n' * 2, "")
    assert "line 1: loop.sql, line 3: loop.sql is being read" in script(".read loop.sql")[2]


def test_timer(script):
    assert script(".timer on\nSELECT 1;\n.timer off\nSELECT 2;")[2].count("time: ") == 1


def test_every_command_is_in_the_help_and_the_manual(script):
    listed, page = script(".help")[1], (processes.CHECKOUT / "docs/shell.md").read_text()
    assert [name for name in COMMANDS if name not in listed or f"`{name}" not in page] == []
    assert max(map(len, listed.splitlines())) < 80
    assert "--depth" in script(".help schema")[1]


def drawn(script, rows, command=".chart"):
    status, out, err = script(f".output rows\nFROM (VALUES {rows}) v(x, y);\n.output\n{command}")
    return out.splitlines() if status == 0 else err


def test_bars_are_in_proportion_and_labels_stay_text(script):
    rows = "('日本語', 40), ('[red]a', 20), (chr(27) || '[2J', -10), (NULL, NULL)"
    title, *bars = drawn(script, rows)
    assert title == "y by x"
    assert [bar.split()[:2] for bar in bars] == [
        ["日本語", "40"],
        ["[red]a", "20"],
        ["\\x1b[2J", "-10"],
        ["NULL", "NULL"],
    ]
    assert [bar.count("█") for bar in bars] == [36, 18, 9, 0]
    assert [cell_len(bar) for bar in bars[:3]] == [60, 42, 24]


def test_a_line_for_an_axis_of_times_or_numbers(script):
    lines = drawn(script, "(DATE '2024-03-09', 9), (DATE '2024-03-01', 1), (NULL, 5)")
    assert lines[-1].split() == ["2024-03-01", "2024-03-05", "2024-03-09"]
    dots = [[i for i, c in enumerate(line) if "\u2800" < c <= "\u28ff"] for line in lines]
    starts = [row[0] for row in dots if row]
    assert len(starts) > 5 and starts == sorted(starts, reverse=True)
    assert "┌" in drawn(script, "(1, 2), (2, 4)")[1]
    assert drawn(script, "(1, 2), (2, 4)", ".chart bar y x")[1].split()[:2] == ["2", "1"]


@pytest.mark.parametrize("form", chart.FORMS)
@pytest.mark.parametrize(
    "rows",
    [
        "(1, 0)",
        "(1, 0), (1, 0)",
        "(1, 'nan'::DOUBLE), (2, 'inf'::DOUBLE), (3, 1.5)",
        "(1e308, -1e308), (-1e299, 1e299), (0, 5e-324)",
        "(1234567890123456789, 1234567890123456789), (1234567890123456790, 1234567890123456790)",
        "(TIMESTAMP '0001-01-01', 1), (TIMESTAMP '9999-12-31 23:59:59.999999', 2)",
        "(TIMESTAMP '2024-01-01 00:00:00.000001', 1)",
    ],
)
def test_charts_of_extremes_fit(script, rows, form):
    lines = drawn(script, rows, f".chart {form}")
    assert lines[0] == "y by x"
    assert max(map(cell_len, lines)) <= 60


def test_what_cannot_be_drawn_or_paged(script, monkeypatch):
    assert "holds only numbers" in drawn(script, "(1, 'a')")
    assert "must hold numbers" in drawn(script, "(1, 'a')", ".chart x y")
    assert "a line needs" in drawn(script, "('a', 1)", ".chart line")
    assert "its columns are x, y" in drawn(script, "('a', 1)", ".chart z")
    assert "two columns" in script("SELECT 1;\n.chart")[2]
    assert "no rows" in script("SELECT 1, 2 WHERE false;\n.chart")[2]
    monkeypatch.setattr(chart, "MOST_ROWS", 1)
    monkeypatch.setattr(pager, "MOST_ROWS", 1)
    assert "at most 1 rows" in drawn(script, "(1, 1), (2, 2)")
    assert "limit of 1 rows" in drawn(script, "(1, 1), (2, 2)", ".page")
