"""Results and syntax trees as text: what fits, what is left out, and what is escaped."""

import csv
import io
import json
import random
import re

import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt
from wcwidth import wcswidth

import steed
from steed.cli import output, schema_tree
from steed.display import text_table

HOSTILE = "\x1b[2J\x07\x9b\x7f\r\t\u202e\u2066\u200f\u061c"
WORDS = ["a", "word", " ", "日本語", "😀", "👩‍👩‍👧", "🇳🇿", "e\u0301", "❤️", "\n"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def db():
    with steed.connect() as db:
        yield db


@pytest.fixture(autouse=True)
def window(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")


def shown(result, style, file=None, **options):
    file = file or io.StringIO()
    output.show(result, style, file, **options)
    return file.getvalue()


def drawn(table, **options):
    file = io.StringIO()
    schema_tree.show(table, file=file, **options)
    return file.getvalue().splitlines()


def test_a_table(db):
    rows = [{"s": "日本", "n": 5, "o": {"a b": [1, "x,:"], "c": None}}, {"s": "NULL", "n": -1.5}]
    db.insert("t", rows)
    assert text_table(db.sql("FROM t"), 80, 10).splitlines() == [
        "s          n  o",
        "──────  ────  ────────────────────────────",
        '日本       5  {"a b": [1, "x,:"], c: null}',
        '"NULL"  -1.5  NULL',
        "2 rows",
    ]


@pytest.mark.parametrize("rows", [1, 2, 5, 11, 12, 13])
def test_the_first_and_last_rows_come_from_any_parts(db, rows):
    for part in (range(1), range(1, 8), range(8, 10), range(10, 12)):
        db.insert("t", [{"n": n} for n in part])
    _, _, *lines, foot = text_table(db.sql("FROM t"), 80, rows).split("\n")
    numbers = list(map(str, range(12)))
    if rows < 12:
        numbers[rows - rows // 2 : 12 - rows // 2] = ["⋮"]
    assert [line.strip() for line in lines] == numbers
    assert foot == "12 rows" + f" ({rows} shown)" * (rows < 12)


def test_records_are_numbered_and_all_rows_leaves_nothing_out(db):
    db.insert("t", [{"n": n, "s": "z" * 3000} for n in range(50)])
    result = db.sql("FROM t")
    numbers = re.findall(r"── (\d+)", shown(result, "expanded"))
    assert list(map(int, numbers)) == [1, 2, 3, 4, 5, 46, 47, 48, 49, 50]
    assert shown(result, "expanded", all_rows=True).count("z") == 50 * 3000
    assert len(shown(result, "table", all_rows=True).splitlines()) == 53


@pytest.mark.parametrize("seed", range(20))
def test_lines_fit_and_align(db, monkeypatch, seed):
    rng = random.Random(seed)
    width = rng.choice([10, 40, 80, 200])
    monkeypatch.setenv("COLUMNS", str(width))
    names = [f"c{i}{rng.choice('a語')}" for i in range(rng.randint(1, 6))]
    texts = ["".join(rng.choices(WORDS, k=rng.randint(0, 40))) for _ in range(30)]
    db.insert("t", [{**{name: rng.choice(texts) for name in names}, "n": n} for n in range(5)])
    table, records = shown(db.sql("FROM t"), "table"), shown(db.sql("FROM t"), "expanded")
    assert max(map(wcswidth, (table + records).splitlines())) <= width
    if "left" not in table:  # The last column is aligned to the right.
        assert len(set(map(wcswidth, table.splitlines()[:-1]))) == 1
    assert records.count("😀") == str(db.sql("FROM t").fetchall()).count("😀")


def test_columns_that_do_not_fit_are_named_and_numbers_stay_whole(db):
    db.insert("t", dict.fromkeys("abcdef", 2**62))
    head, _, row, foot = text_table(db.sql("FROM t"), 80, 10).splitlines()
    assert (head.split(), row.split()) == (list("abc"), [str(2**62)] * 3)
    assert foot == "1 row; 3 columns left out: d, e, f"


def test_empty_results_and_statements(db):
    assert shown(db.sql('SELECT 1 AS "Count" WHERE false'), "table") == "Count\n─────\n0 rows\n"
    assert shown(db.sql('SELECT NULL AS "Count"'), "csv") == "Count\n\n"
    assert shown(db.sql("CREATE VIEW v AS SELECT 1"), "table") == "done\n"
    assert shown(db.sql("DROP VIEW v"), "csv") == ""


@pytest.mark.parametrize("style", output.STYLES)
def test_no_control_reaches_a_terminal(db, style):
    db.insert("t", {HOSTILE: HOSTILE, "o": {HOSTILE: [HOSTILE]}})
    text = shown(db.sql("FROM t"), style, Terminal(), flatten=True)
    assert text.replace("\n", "").isprintable()
    assert "2J" in text


def test_colour_changes_no_text(db, monkeypatch):
    result = db.sql("SELECT NULL AS a, 'x' AS b")
    plain = shown(result, "table", Terminal())
    monkeypatch.delenv("NO_COLOR")
    monkeypatch.setenv("TERM", "xterm")
    coloured = shown(result, "table", Terminal())
    assert "\x1b[2mNULL\x1b[0m" in coloured
    assert re.sub(r"\x1b\[\dm", "", coloured) == plain == shown(result, "table")


def test_values_survive_in_json_on_a_terminal_and_in_csv_in_a_pipe(db):
    result = db.sql("SELECT ? AS s", [HOSTILE])
    assert json.loads(shown(result, "json", Terminal())) == [{"s": HOSTILE}]
    assert list(csv.reader(io.StringIO(shown(result, "csv")))) == [["s"], [HOSTILE]]


def test_markdown_renders_as_the_text_itself(db):
    rng = random.Random(1)
    pieces = [*"\\`*_[]()<>|~&#!$aé1 ", "<b>", "&lt;", "![a](b)", "**a**", "_a_", "`a`", "~~a~~"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 8))).strip() or "a" for _ in range(2000)]
    db.insert("t", [{"*s|": text} for text in texts])
    parser = MarkdownIt().enable(["table", "strikethrough"])
    cells = [t.children for t in parser.parse(shown(db.sql("FROM t"), "markdown")) if t.children]
    assert {token.type for cell in cells for token in cell} == {"text"}
    assert ["".join(token.content for token in cell) for cell in cells] == ["*s|", *texts]


def test_markdown(db):
    db.insert("t", [{"a_b": "x\ny\x1b\ud83d", "n": 1}, {"n": 2.5}])
    assert shown(db.sql("FROM t"), "markdown").splitlines() == [
        "| a_b | n |",
        "| --- | --: |",
        "| x<br>y\\u001b\ufffd | 1 |",
        "| NULL | 2.5 |",
    ]


def flat(document, prefix=""):
    for key, value in document.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


@pytest.mark.parametrize("layout", ["column", "row"])
def test_flatten_keeps_every_value(db, layout):
    rng = random.Random(2)

    def made(depth):
        scalars = [1, "s", None, [{"a": 1}], True]
        return {
            key: made(depth - 1) if depth and rng.random() < 0.5 else rng.choice(scalars)
            for key in rng.sample("abc", rng.randint(1, 3))
        }

    documents = [made(3) for _ in range(300)]
    db.insert("t", documents, layout=layout)
    for sql in ("FROM t", "SELECT a, b, c FROM t"):
        rows = json.loads(shown(db.sql(sql), "json", flatten=True))
        found = [{key: value for key, value in row.items() if value is not None} for row in rows]
        assert found == [dict(flat(document)) for document in documents]


def test_flattened_names_that_clash_get_numbers(db, tmp_path):
    db.insert("t", {"a": {"b": 1}, "a.b": 2, "e": {}})
    assert shown(db.sql("FROM t"), "csv", flatten=True) == "a.b,a.b_1,e\n1,2,{}\n"
    output.save(db.sql("SELECT a FROM t"), tmp_path / "t.parquet", flatten=True)
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == [{"a.b": 1}]


def test_the_caret_allows_for_wide_characters(db):
    with pytest.raises(steed.QueryError) as caught:
        db.sql("SELECT '日本😀\x1b', 名前")
    line, carets = caught.value.context.split("\n")
    assert carets == " " * wcswidth(line[: line.index("名前")]) + "^^^^"


@pytest.mark.parametrize("layout", ["column", "row"])
def test_a_tree(db, layout):
    db.insert("t", [{"u": {"n": None, "m": ""}}, {"m": 1}], layout=layout)
    db.insert("t", [{"u": {"n": "Ada", "m": "x"}, "l": [{"a.b": 2}, {}, {}]}, {"m": "s"}])
    assert drawn(db.table("t"))[:-1] == [
        "path       kind                             present  example",
        "u          object                   █████·····  50%",
        "├ n        string, null             █████░░░░░ 100%  Ada",
        '└ m        string                   ██████████ 100%  ""',
        "m          integer 50%, string 50%  █████·····  50%  1",
        "l          array                    ██········  25%",
        "└ [*]      object                          3.0 each",
        '  └ "a.b"  integer                  ███·······  33%  2',
        "",
        "t: 4 documents, 7 paths",
    ]


def test_a_large_tree_stays_short_and_can_be_explored(db):
    db.insert("t", {f"k{i}": {f"j{j}": {"x": j} for j in range(20)} for i in range(30)})
    table = db.table("t")
    lines = drawn(table)
    assert 30 < len(lines) < 90
    assert max(map(wcswidth, lines)) <= 80
    assert "1,230 paths" in " ".join(lines)
    assert sum("+40 paths" in line for line in drawn(table, depth=1)) == 30
    assert sum("100%" in line.split() for line in drawn(table, depth=3)) == 1230
    assert [line.split()[-1] for line in drawn(table, path="k3.j7")[1:3]] == ["100%", "7"]
    assert sum("j19" in line for line in drawn(table, search="J19")) == 30
    assert drawn(table, search="no") == ["t: 1 document, 1,230 paths; 0 with no in the name"]


def test_keys_that_are_data_have_an_example(db):
    db.insert("t", [{"m": {"all": {"v": "named"}, f"k{i}": {"v": "data"}}} for i in range(5000)])
    assert db.table("t").examples(["m.*.v", "m.all.v"]) == {"m.*.v": "data", "m.all.v": "named"}
