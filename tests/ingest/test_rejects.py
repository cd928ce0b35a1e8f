"""`skip_bad` keeps every good document, and every bad byte; and the summary says what happened."""

import gzip
import io
import json
import zlib
from random import Random

import pytest

from tests.support.documents import numbered, random_document
from tests.support.oracle import assert_same, dump_lines, load_lines
from tests.support.routes import WHOLE_AND_CUT, assert_holds

pytestmark = WHOLE_AND_CUT

BAD_LINES = [
    b"reconnecting in 5s",
    b'{"new":{"deep":[1,2,@]}}',
    b'{"n":"cut',
    b'{"in":[{"x":1},',
    b'{"n":',
    b'{"note":"caf\xe9"}',
    b"\0\0\0",
    b"17",
    b'"text"',
    b"}",
    b"[INFO] started",
    b'{"long":"' + b"x" * 2000 + b'",}',
]


def rejects(db):
    """(line, bytes) of each."""
    found = db.table("steed_rejects").documents()
    return [(row["line"], row["raw"].encode("utf-8", "surrogateescape")) for row in found]


@pytest.mark.parametrize("bad", BAD_LINES, ids=lambda line: repr(line[:14]))
@pytest.mark.parametrize("at", [0, 15, 30])
def test_one_bad_line(db, write, bad, at):
    lines = dump_lines(numbered(30)).splitlines()
    lines.insert(at, bad)
    summary = db.import_json("t", write(b"\n".join(lines) + b"\n"), skip_bad=True)
    assert_same(db.table("t").documents(), numbered(30))
    assert rejects(db) == [(at + 1, bad)]
    assert (summary.documents, summary.rejected) == (30, 1)
    assert not [node for node in db.table("t").schema if node.path.startswith(("new", "long"))]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("stream", [False, True])
def test_lines_cut_at_random(db, write, newline, stream):
    random = Random(5)
    lines, good, bad = [], [], []
    for number in range(1, 200):
        document = random_document(random, 3)
        line = dump_lines([document], ascii_only=False).rstrip()
        if random.random() < 0.3:
            line = line[: random.randrange(1, len(line))].rstrip()
            bad.append((number, line))
        else:
            good.append(document)
        lines.append(line + newline)
    data = b"".join(lines)
    db.import_json("t", io.BytesIO(data) if stream else write(data), skip_bad=True)
    assert_holds(db, good)
    assert rejects(db) == bad


@pytest.mark.parametrize("bad", [b'"text"', b"}", b"  indented noise"])
def test_bad_lines_in_a_row_lose_no_bytes(db, write, bad):
    db.import_json("t", write(b'{"n":1}\n{"n":@}\n' + bad + b'\n{"n":2}\n'), skip_bad=True)
    assert_holds(db, [{"n": 1}, {"n": 2}])
    assert b"".join(raw for _, raw in rejects(db)).translate(None, b" \n") == (
        b'{"n":@}' + bad.replace(b" ", b"")
    )


def test_a_good_line_with_leading_space_after_a_bad_one(db, write):
    db.import_json("t", write('{"n":1}\n{"n":@}\n {"n":2}\n{"n":3}\n'), skip_bad=True)
    assert_holds(db, [{"n": 1}, {"n": 2}, {"n": 3}])
    assert rejects(db) == [(2, b'{"n":@}')]


LAYOUTS = {  # Indent, opening, separator, closing, root.
    "indented": (2, "", "\n", "\n", None),
    "indented-by-nothing": (0, "", "\n", "\n", None),
    "concatenated": (None, "", "", "", None),
    "array": (None, "[", ", ", "]", None),
    "array-of-lines": (None, "[\n", ",\n", "\n]", None),
    "array-indented": (2, "[\n", ",\n", "\n]", None),
    "root": (2, '{"r": [', ",\n", '], "after": 1}', "r"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("stream", [False, True])
def test_bad_documents_in_other_layouts(db, write, layout, stream):
    indent, text, separator, closing, root = LAYOUTS[layout]
    good, bad = [], []
    for n, document in enumerate(numbered(40)):
        text += separator if n else ""
        record = json.dumps(document, indent=indent)
        if n in (0, 16, 17, 39):
            record = record.replace(f'"n": {n}', '"n": oops')
            bad.append((text.count("\n") + 1, record.encode()))
        else:
            good.append(document)
        text += record
    data = (text + closing).encode()
    db.import_json("t", io.BytesIO(data) if stream else write(data), skip_bad=True, root=root)
    assert_same(db.table("t").documents(), good)
    assert rejects(db) == bad


def test_elements_that_are_no_objects(db, write):
    db.import_json("t", write('[{"n":1},\n2,\n"]",\n[{}],\n{"n":2},null]'), skip_bad=True)
    assert_holds(db, [{"n": 1}, {"n": 2}])
    assert rejects(db) == [(2, b"2"), (3, b'"]"'), (4, b"[{}]"), (5, b"null")]


def test_an_unclosed_string_in_an_array_of_lines(db, write):
    db.import_json("t", write('[\n{"n":1},\n{"n":"cut},\n{"n":2},\n{"n":3}\n]\n'), skip_bad=True)
    assert_holds(db, [{"n": 1}, {"n": 2}, {"n": 3}])


def test_a_truncated_array_keeps_its_whole_elements(db, write):
    db.import_json("t", write('[{"n":1},\n{"n":2},\n{"n":[3,'), skip_bad=True)
    assert_holds(db, [{"n": 1}, {"n": 2}])
    assert rejects(db) == [(3, b'{"n":[3,')]


def test_a_truncated_gzip_keeps_what_can_be_read(db, write):
    packed = gzip.compress(dump_lines({"v": Random(n).random()} for n in range(200)))[:1500]
    whole, _, rest = zlib.decompressobj(31).decompress(packed).rpartition(b"\n")
    db.import_json("t", [write(packed), write('{"v":1}', "next.json")], skip_bad=True)
    assert_holds(db, [*load_lines(whole), {"v": 1}])
    assert rejects(db) == [(whole.count(b"\n") + 2, rest)]


def test_rejects_name_their_table_and_file_and_add_up(db, write):
    first, second = write('{"n":1}\noops\n', "a.json"), write('{"n":@}\n', "b.json")
    assert "2 bad records" in str(db.import_json("t", [first, second], skip_bad=True))
    db.import_json("u", second, skip_bad=True)
    found = db.sql('SELECT "table", file, line, error FROM steed_rejects').fetchall()
    places = [("t", str(first), 2), ("t", str(second), 1), ("u", str(second), 1)]
    assert found == [(*place, "expected a value") for place in places]
    assert len(db.table("u")) == 0


def test_clean_input_makes_no_table_of_rejects(db, write):
    data = dump_lines(numbered(50))
    summary = db.import_json("t", write(gzip.compress(data)), skip_bad=True)
    assert (summary.table, summary.documents, summary.bytes) == ("t", 50, len(data))
    assert db.tables() == ["t"]


def test_the_summary_names_paths_that_gained_a_kind(db):
    assert db.insert("t", [{"a": 1, "b": {"c": [1]}, "d": None}]).gained_kinds == ()
    summary = db.insert("t", [{"a": "x", "b": {"c": [True]}, "d": 1, "e": 1}, {"e": None}])
    assert summary.gained_kinds == ("a", "b.c[*]")
    assert "a and b.c[*] gained a kind" in str(summary)
    assert db.insert("t", [{"a": "y"}, {"a": 2}]).gained_kinds == ()
