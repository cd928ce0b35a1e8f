"""Every ordinary way to save documents gives the same table, however the input is cut up."""

import bz2
import gzip
import io
import json
import lzma
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import zstandard

import steed
from tests.support.documents import numbered
from tests.support.oracle import assert_same, dump_lines
from tests.support.routes import WHOLE_AND_CUT

pytestmark = WHOLE_AND_CUT

DOCUMENTS = numbered(60)
LINES = dump_lines(DOCUMENTS, ascii_only=False)
ARRAY = json.dumps(DOCUMENTS).encode()
BOM = b"\xef\xbb\xbf"


def joined(separator, **style):
    return separator.join(json.dumps(document, **style) for document in DOCUMENTS).encode()


def in_members(compress):
    return b"".join(compress(LINES[at : at + 333]) for at in range(0, len(LINES), 333))


FORMS = {
    "lines": LINES,
    "no-last-newline": LINES.rstrip(),
    "crlf": LINES.replace(b"\n", b"\r\n"),
    "cr": LINES.replace(b"\n", b"\r"),
    "blank-lines": b"\n" * 80 + LINES.replace(b"\n", b"\n\r\n \t\n"),
    "bom": BOM + LINES,
    "joined-boms": b"".join(BOM + line for line in LINES.splitlines(keepends=True)),
    "spaced": joined("\n", separators=(" \t, ", " : ")),
    "indented": joined("\n", indent=2),
    "indented-by-nothing": joined("\n", indent=0),
    "concatenated": joined(""),
    "array": ARRAY,
    "array-with-bom": BOM + ARRAY + b"\r\n",
    "array-indented": json.dumps(DOCUMENTS, indent=2).encode(),
    "array-of-lines": b"[\n" + joined(",\n") + b"\n]\n",
    "array-commas-first": b"[" + joined("\n,") + b"]",
    "gzip": gzip.compress(LINES),
    "gzip-members": in_members(gzip.compress) + gzip.compress(b""),
    "gzip-array": gzip.compress(ARRAY),
    "gzip-utf-16": gzip.compress(LINES.decode().encode("utf-16")),
    "bz2": in_members(bz2.compress),
    "xz": in_members(lambda data: lzma.compress(data, preset=0)),
    "zstd": in_members(zstandard.compress),
    # As pzstd writes it.
    "zstd-skippable-frame": b"\x50\x2a\x4d\x18\x04\0\0\0abcd" + zstandard.compress(LINES),
    **{
        f"utf-{name}{'-bom' * len(mark)}": (mark + LINES.decode()).encode(f"utf-{name}")
        for name in ("16-le", "16-be", "32-le", "32-be")
        for mark in ("", "\ufeff")
    },
}


class Trickle(io.RawIOBase):
    """Gives a few bytes at a time and cannot seek, like a socket."""

    def __init__(self, data):
        self.file = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.file.readinto(memoryview(buffer)[:13])


def check(db, source, expected=DOCUMENTS, **options):
    name = f"t{len(db.tables())}"
    summary = db.import_json(name, source, **options)
    assert_same(db.table(name).documents(), expected)
    assert (summary.documents, summary.rejected) == (len(expected), 0)


@pytest.mark.parametrize("form", FORMS)
def test_form_as_file_and_as_stream(db, write, form):
    check(db, write(FORMS[form]))
    check(db, Trickle(FORMS[form]))


@pytest.mark.parametrize(
    "data", [b"", b" \r\n\n", BOM, b"[]", b"[ \n]\n", gzip.compress(b"", mtime=0)]
)
def test_no_documents_make_an_empty_table(db, write, data):
    check(db, write(data), [])
    check(db, io.BytesIO(data), [])
    assert db.sql("SELECT count(*) FROM t0").fetchall() == [(0,)]


@pytest.mark.parametrize("text", ["{}", "{}\n", '{"a":1}'])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_very_short_files(db, write, text, encoding):
    check(db, write(text.encode(encoding)), [json.loads(text)])


def test_a_long_document_among_short_ones(db, write):
    expected = [*DOCUMENTS, {"long": DOCUMENTS}, *DOCUMENTS]
    for data in (dump_lines(expected), json.dumps(expected, indent=1).encode()):
        check(db, write(data), expected)
        check(db, io.BytesIO(data), expected)


def test_files_of_different_forms_keep_their_order(db, write):
    forms = ["array", "gzip", "no-last-newline", "utf-16-le", "bom"]
    paths = [write(FORMS[form], form) for form in forms]
    paths.insert(2, write('{"middle":1}', "short"))
    check(db, paths, [*DOCUMENTS * 2, {"middle": 1}, *DOCUMENTS * 3])


def test_globs_and_directories_go_in_name_order(db, write, tmp_path):
    for name, start in (("in/c/d.json.gz", 40), ("in/b.jsonl", 20), ("in/a.jsonl", 0)):
        data = dump_lines(DOCUMENTS[start : start + 20])
        write(gzip.compress(data) if name.endswith("gz") else data, name)
    check(db, f"{tmp_path}/in/*.jsonl", DOCUMENTS[:40])
    check(db, f"{tmp_path}/in/**")
    for name in ("in/.hidden", "in/_SUCCESS", "in/README.md"):
        write("not JSON", name)
    check(db, tmp_path / "in")


def test_a_name_that_looks_like_a_glob(db, write):
    write('{"wrong":1}', "a1.json")
    check(db, write(LINES, "a[1].json"))


def test_standard_input(db, monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(FORMS["gzip"])))
    check(db, "-")


def test_a_named_pipe(db, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as writer:
        writer.submit(pipe.write_bytes, LINES)
        check(db, pipe)


def test_an_open_file_is_read_from_where_it_stands_and_left_open(db, write):
    with write(LINES).open("rb") as file:
        file.readline()
        check(db, file, DOCUMENTS[1:])
        assert not file.closed


@pytest.mark.parametrize("indent", [None, 1])
def test_root(db, write, indent):
    pages = [
        {"rows": 0, "data": {"x": [{"rows": []}], "the.rows": rows, "n": 1.5}, "after": "]}"}
        for rows in (DOCUMENTS[:40], [], DOCUMENTS[40], DOCUMENTS[41:])
    ]
    data = "\n".join(json.dumps(page, indent=indent) for page in pages).encode()
    check(db, write(data), root='data."the.rows"')
    check(db, io.BytesIO(gzip.compress(data)), root='data."the.rows"')


def test_wrap_takes_values_of_any_kind(db, write):
    values = [[1, 2], 1234567, -2.5e-7, "text", None, True, {"a": 1}, [], 10**30, False] * 20 + [7]
    expected = [{"v": value} for value in values]
    for separator in ("\n", " "):
        data = separator.join(map(json.dumps, values)).encode()
        check(db, write(data), expected, wrap="v")
        check(db, io.BytesIO(data), expected, wrap="v")


def test_root_with_wrap(db, write):
    numbers = list(range(10**6, 10**6 + 300))
    data = json.dumps({"ids": numbers}).encode()
    for source in (write(data), io.BytesIO(data)):
        check(db, source, [{"id": n} for n in numbers], root="ids", wrap="id")


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1252", "café €"), ("shift_jis", "表ソ馬"), ("utf-16", "😀")]
)
def test_named_encoding(db, write, encoding, word):
    expected = [{word: word, "n": n} for n in range(80)]
    data = dump_lines(expected, ascii_only=False).decode().encode(encoding)
    check(db, write(data), expected, encoding=encoding)
    check(db, Trickle(gzip.compress(data)), expected, encoding=encoding)


def test_sources_that_are_not_there(db, tmp_path):
    (tmp_path / "empty").mkdir()
    for name, cause in (("a.json", "no file"), ("*.gz", "no file matches"), ("empty", "no files")):
        with pytest.raises(steed.InputError, match=cause):
            db.import_json("t", tmp_path / name)
    assert db.tables() == []
