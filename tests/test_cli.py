"""The `steed` command, as a shell sees it."""

import gzip
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict

import pytest

import steed
from steed.cli.importing import run_import
from steed.cli.main import cli
from tests.support.documents import numbered
from tests.support.oracle import assert_same, dump_lines, load, load_lines
from tests.support.processes import CHECKOUT, ENVIRONMENT, STEED, run, steed_command
from tests.support.routes import assert_holds, part_files, part_layouts

HOSTILE = "\x1b[2J\x07\x9b\x7f\r\u202e\ud83d [bold]x[/nope]"


def output(*words):
    out, errors = steed_command(*words)
    assert errors == ""
    return out


def start(*words, **streams):
    command = [*STEED, *map(str, words)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, env=ENVIRONMENT, **streams)


def terminal_output(*words):
    ours, theirs = pty.openpty()
    with start(*words, stdout=theirs) as process, open(ours, "rb", buffering=0) as terminal:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How Linux says that the other end has closed.
            while more := terminal.read(4096):
                shown += more
    assert process.returncode == 0
    return shown.decode()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "db"
    with steed.connect(path) as db:
        db.insert("t", numbered(6))
        db.insert("long", numbered(20_000), layout="both")
        db.insert("hostile", {HOSTILE: HOSTILE, "list": [HOSTILE]})
    return path


def test_import_creates_then_appends(tmp_path, write):
    data = dump_lines(numbered(4))
    out, errors = steed_command("import", tmp_path / "db", "t", write(data), "--threads", 2)
    assert out == b""
    assert "imported 4 documents" in errors
    steed_command("import", tmp_path / "db", "t", "-", stdin=gzip.compress(data))
    assert_same(load_lines(output("export", tmp_path / "db", "t")), numbered(4) * 2)


def test_import_options(tmp_path, write):
    source = write('{"r":["é",oops,2]}'.encode("cp1252"))
    options = ["--root", "r", "--wrap", "v", "--encoding", "cp1252", "--skip-bad"]
    _, errors = steed_command("import", tmp_path / "db", "t", source, *options)
    assert "1 bad record" in errors
    with steed.connect(tmp_path / "db") as db:
        assert list(db.table("t").documents()) == [{"v": "é"}, {"v": 2}]


def test_bad_input_is_shown_on_standard_error(tmp_path):
    out, errors = steed_command("import", tmp_path / "db", "t", "-", stdin=b"{}\n{\x1b}", status=1)
    assert out == b""
    assert errors.startswith("error: standard input, line 2, column 2: ")
    assert "\x1b" not in errors


def test_query_gives_json_lines_in_a_pipe(path):
    assert output("query", path, "SELECT n FROM t WHERE n > 3") == b'{"n":4}\n{"n":5}\n'


def test_query_on_files_alone(write):
    source = write(dump_lines(numbered(4)))
    assert output("query", f"SELECT sum(n) AS s FROM '{source}'") == b'{"s":6}\n'


def test_query_gives_a_table_on_a_terminal(path):
    shown = terminal_output("query", path, "SELECT note FROM t WHERE n = 0")
    assert "note" in shown
    assert "plain" in shown
    assert "{" not in shown


def test_schema(path):
    nodes = load_lines(output("schema", path, "t"))
    assert all(list(node) == ["id", "path", "kind", "count", "simple"] for node in nodes)
    assert ("in[*].x", "integer", 4, True) in [tuple(node.values())[1:] for node in nodes]
    lines = output("schema", path, "t", "--format", "table").decode().splitlines()
    assert lines[1].split() == ["n", "integer", "█" * 10, "100%", "0"]
    found = load_lines(output("schema", path, "t", "in", "--search", "X", "--depth", 1))
    assert [node["path"] for node in found] == ["in[*].x"]


def test_schema_marks_paths_that_are_not_simple_and_gives_their_share(tmp_path):
    with steed.connect(tmp_path / "db") as db:
        db.insert("t", {"a": 1, "b": [{"c": 1, "d": [2]}], "e": {"f": None}})
    shown = output("schema", tmp_path / "db", "t", "--format", "table").decode()
    _, *lines, _, _, share = shown.splitlines()
    assert [(line.strip("├└│ ").split()[0], "†" in line) for line in lines] == [
        *[(step, False) for step in ("a", "b", "[*]", "c")],
        *[("d", True), ("[*]", True), ("e", False), ("f", False)],
    ]
    assert "3 of 4 leaf paths (75%)" in share


def test_tables(path):
    assert load_lines(output("tables", path)) == [
        {"name": "hostile", "documents": 1, "layout": "column"},
        {"name": "long", "documents": 20_000, "layout": "both"},
        {"name": "t", "documents": 6, "layout": "column"},
    ]


def test_layout_convert_and_replace(tmp_path, write):
    path, source = tmp_path / "db", write(dump_lines(numbered(4)))

    def assert_table(layout, documents):
        with steed.connect(path, read_only=True) as db:
            records = len(part_layouts(db.table("steed_imports")))
            assert part_layouts(db.table("t")) == [layout] * (len(part_files(path)) - records)
            assert db.table("t").layout == layout
            assert_holds(db, documents)

    steed_command("import", path, "t", source, "--layout", "row")
    steed_command("import", path, "t", source)
    _, errors = steed_command("import", path, "t", source, "--layout", "both", status=2)
    assert "has the layout row" in errors
    assert_table("row", numbered(4) * 2)
    out, errors = steed_command("convert", path, "t", "--layout", "both", "--threads", 2)
    assert (out, errors) == (b"", "t now has the layout both\n")
    assert_table("both", numbered(4) * 2)
    steed_command("import", path, "t", "-", "--replace", stdin=b'{"a":1}\n{', status=1)
    assert_table("both", numbered(4) * 2)
    steed_command("import", path, "t", "-", "--replace", "--layout", "column", stdin=b'{"a":1}')
    assert_table("column", [{"a": 1}])


def test_inspect(path):
    with steed.connect(path, read_only=True) as db:
        found = db.table("long").inspect("in")
    lines = load_lines(output("inspect", path, "long", "in"))
    assert lines == list(map(asdict, found.parts + found.paths))
    shown = output("inspect", path, "long", "--format", "table").decode()
    for word in (found.parts[0].file, "both", "in[*].x", "dictionary", "records"):
        assert word in shown


def test_inspect_levels(path):
    lines = output("inspect", path, "t", "in.x", "--levels").splitlines()
    assert lines[:4] == [
        b'{"value":null,"r":0,"d":1}',
        b'{"value":1,"r":0,"d":4}',
        b'{"value":2,"r":0,"d":4}',
        b'{"value":null,"r":1,"d":3}',
    ]
    assert len(lines) == 8


def test_export_of_some_paths_to_a_file(path, tmp_path):
    assert output("export", path, "t", tmp_path / "out.gz", "--paths", "n,in.x") == b""
    found = load_lines(gzip.decompress((tmp_path / "out.gz").read_bytes()))
    assert found == [{"n": n, "in": [{"x": n}, {}][: n % 3]} for n in range(6)]


@pytest.mark.parametrize(
    ("status", "words", "cause"),
    [
        (1, ["query", "DB", "SELECT nope FROM t"], "nope"),
        (1, ["query", "DB", "SELEC 1 1"], "error: "),
        (1, ["query", "DB", "SELECT sum(note) FROM t"], "note"),
        (1, ["schema", "DB", "nope"], "no table"),
        (1, ["export", "DB", "t", "--paths", "nope"], "no field"),
        (1, ["import", "DB", "t", "nope.json"], "no file"),
        (1, ["convert", "DB", "nope", "--layout", "row"], "no table"),
        (1, ["inspect", "DB", "t", "nope", "--levels"], "no field"),
        (2, ["convert", "DB", "t"], "--layout"),
        (2, ["import", "DB", "t", "-", "--layout", "rows"], "rows"),
        (2, ["inspect", "DB", "t", "--levels"], "PATH"),
        (1, ["schema", "DB", "t", "in.nope"], 'no field "in.nope"'),
        (2, ["query", "DB", "SELECT 1", "--flaten"], "--flatten"),
        (2, ["query", "DB", "DROP TABLE t", "--output", "t.txt"], "no format"),
        (2, ["query", "DB", "SELECT 1", "--output", "t.csv", "--format", "table"], "redirect"),
        (2, ["nope"], "No such command"),
        (2, ["import", "DB", "t"], "Missing argument"),
        (2, ["query", "DB", "SELECT", "1"], "quotes"),
        (2, ["query", "DB", "SELECT 1", "--threads", "0"], "--threads"),
        (2, ["query", "DB", "SELECT 1", "--memory-limit", "lots"], "lots"),
    ],
)
def test_exit_status_of_mistakes(path, status, words, cause):
    out, errors = steed_command(*(path if word == "DB" else word for word in words), status=status)
    assert out == b""
    assert cause in errors


def test_help_and_version():
    assert b"import" in output("--help")
    assert steed.__version__ in output("--version").decode()


@pytest.mark.parametrize(
    "words",
    [
        ["query", "SELECT 1"],
        ["schema", "t"],
        ["export", "t"],
        ["tables"],
        ["inspect", "t"],
        ["convert", "t", "--layout", "row"],
    ],
)
def test_only_import_creates_a_database(tmp_path, words):
    _, errors = steed_command(words[0], tmp_path / "db", *words[1:], status=1)
    assert "no database" in errors
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "words",
    [["export", "long"], ["query", "SELECT * FROM long"], ["tables", "--format", "table"]],
    ids=lambda words: words[0],
)
def test_a_closed_pipe_is_no_error(path, words):
    reader, writer = os.pipe()
    os.close(reader)
    with start(words[0], path, *words[1:], stdout=writer) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_an_interrupt_exits_with_130_and_stores_nothing(tmp_path):
    # A test run in the background ignores the signal, and a child would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = start("import", tmp_path / "db", "t", "-", stdin=subprocess.PIPE)
    finally:
        signal.signal(signal.SIGINT, previous)
    with process:
        process.stdin.write(b'{"n":1}\n' * 100_000)  # More than a pipe holds, so it is reading.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, b"")
    with steed.connect(tmp_path / "db") as db:
        assert db.tables() == []


@pytest.mark.parametrize(
    "words", [["query", "SELECT * FROM hostile"], ["schema", "hostile"], ["inspect", "hostile"]]
)
def test_tables_show_control_characters_as_text(path, words):
    shown = output(words[0], path, words[1], "--format", "table").decode()
    assert shown.replace("\n", "").isprintable()
    assert "[2J" in shown
    assert "[bold]x[/nope]" in shown


def test_json_on_a_terminal_escapes_controls_and_keeps_its_value(path):
    shown = terminal_output("export", path, "hostile").strip()
    assert not set(shown) & set("\x1b\x07\x9b\x7f\r")
    assert load(shown) == {HOSTILE: HOSTILE, "list": [HOSTILE]}


def test_statements(tmp_path):
    path = tmp_path / "db"
    assert "no database" in steed_command("query", path, "CREATE TABLE t AS SELECT 1", status=1)[1]
    assert "no database" in steed_command("query", "CREATE TABLE t AS SELECT 1", status=2)[1]
    assert not path.exists()
    with steed.connect(path) as db:
        db.sql("CREATE VIEW v AS SELECT '=1' AS a")
    assert output("query", path, "CREATE TABLE t AS FROM v") == b'{"Count":1}\n'
    assert load_lines(output("tables", path)) == [
        {"name": "t", "documents": 1, "layout": "column"},
        {"name": "v", "documents": None, "layout": "view"},
    ]
    assert "1 of the cells" in steed_command("query", path, f"COPY t TO '{tmp_path}/t.csv'")[1]


def test_sql_from_standard_input(path):
    sql = "\ufeff-- é\nSELECT count(*) AS n FROM t;\n".encode()
    assert steed_command("query", path, "-", "--format", "csv", stdin=sql) == (b"n\n6\n", "")
    assert "UTF-8" in steed_command("query", "-", stdin=b"SELECT '\xff'", status=1)[1]


def test_output_to_a_file(tmp_path):
    sql, file = "SELECT {'a': '=1'} AS o", tmp_path / "out.csv"
    out, errors = steed_command("query", sql, "--flatten", "--output", file)
    assert (out, file.read_text()) == (b"", "o.a\n'=1\n")
    assert "1 of the cells" in errors
    _, errors = steed_command("query", sql, "--flatten", "--raw-csv", "-o", file)
    assert (errors, file.read_text()) == (f"wrote 1 row to {file}\n", "o.a\n=1\n")
    steed_command("query", sql, "--format", "jsonl", "-o", file)
    assert file.read_text() == '{"o":{"a":"=1"}}\n'


def test_the_shell_imports_with_the_same_options(write, capsys):
    source = str(write(b'{"r":[1,2]}'))
    with steed.connect() as db:
        run_import(db, ["t", source, "--root", "r", "--wrap", "v"])
        assert list(db.table("t").documents()) == [{"v": 1}, {"v": 2}]
        assert "imported 2 documents" in capsys.readouterr().err
        with pytest.raises(steed.UsageError, match="--nope"):
            run_import(db, ["t", source, "--nope"])


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"sqlglot", "steed_ext", "rich"}),
        (["query", "DB", "SELECT count(*) FROM t", "--format", "table"], {"rich", "pyarrow"}),
    ],
)
def test_start_up_imports_only_what_is_needed(path, words, unwanted):
    words = [path if word == "DB" else word for word in words]
    report = run([sys.executable, "-X", "importtime", *STEED[1:], *words]).stderr.decode()
    imported = set(re.findall(r"\| +(\w+)", report))
    assert "steed" in imported
    assert not imported & unwanted


def test_streams_that_are_closed_from_the_start():
    query = shlex.join([*STEED, "query"])
    done = run(["sh", "-c", f"{query} 'SELECT 1' >&- && {query} - <&-"])
    assert (done.returncode, done.stderr) == (1, b"error: expected one statement, and found 0\n")


def test_the_examples_in_help_run(tmp_path):
    tweets = (CHECKOUT / "datasets/sample-tweets.jsonl").read_bytes()
    (tmp_path / "tweets-1.jsonl.gz").write_bytes(gzip.compress(tweets, 1))
    (tmp_path / "countries.geo.json").write_text('{"features": [{"id": "NZL"}]}')
    (tmp_path / "feed.proto").write_text('syntax = "proto3"; message Entity { int32 id = 1; }')
    (tmp_path / "feed.bin").write_bytes(b"\x02\x08\x07")
    script = ["set -e", f'steed() {{ {shlex.join(STEED)} "$@"; }}']
    for command in [cli, *cli.commands.values()]:
        shown = command.get_help(command.make_context("steed", [], resilient_parsing=True))
        examples = re.findall(r"^    ((?:steed|echo) .*)", shown, re.MULTILINE)
        assert examples, command.name
        script += examples
    done = subprocess.run(
        ["sh", "-xc", "\n".join(dict.fromkeys(script))],
        input=b"",
        capture_output=True,
        cwd=tmp_path,
        env=ENVIRONMENT,
    )
    assert done.returncode == 0, done.stderr.decode()[-1000:]


def test_a_statement_with_no_result_leaves_the_output_file(path, tmp_path):
    (file := tmp_path / "kept.csv").write_text("kept")
    _, errors = steed_command("query", path, "DROP TABLE IF EXISTS absent", "-o", file)
    assert "not written" in errors
    assert file.read_text() == "kept"


def test_raw_csv_needs_csv():
    assert "needs CSV" in steed_command("query", "SELECT 1", "--raw-csv", status=2)[1]


def test_an_argument_in_a_usage_error_stays_text(path):
    assert "\\x1b]0;x\\x07" in steed_command("tables", path, "\x1b]0;x\x07", status=2)[1]
