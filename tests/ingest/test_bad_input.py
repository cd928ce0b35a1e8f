"""Bad input stops an import, says where and why, and leaves nothing behind."""

import bz2
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from random import Random

import pytest
import zstandard

import steed
from tests.support.documents import numbered
from tests.support.oracle import dump_lines
from tests.support.routes import WHOLE_AND_CUT, assert_holds, connect, part_files

GOOD = dump_lines(numbered(50))

# A line, the column of its fault, and words of the cause.
FAULTS = [
    ('{"a":1,}', 8, "expected a key"),
    ('{"é😀":tru}', 7, "expected a value"),
    ('{"a" 1}', 6, "expected ':'"),
    ('{"a":[1 2]}', 9, "expected ',' or ']'"),
    ('{"a":1 "b":2}', 8, "expected ',' or '}'"),
    ('{"a":01}', 6, "malformed number"),
    ('{"a":"\\q"}', 7, "invalid escape"),
    ('{"a":"\t"}', 7, "control character"),
    ('{"a":"cut', 10, "ends inside"),
    ('{"a":[1,', 9, "ends inside"),
    ('{"a":1} oops', 9, "expected a value"),
    ("42", 1, "must be an object"),
]


def refusal(db, source, **options):
    with pytest.raises(steed.InputError) as caught:
        db.import_json("t", source, **options)
    return caught.value


def place_of(error):
    return tuple(map(int, re.search(r"line (\d+), column (\d+)", error.message).groups()))


@WHOLE_AND_CUT
@pytest.mark.parametrize(("line", "column", "cause"), FAULTS)
def test_file_line_column_and_cause(db, write, line, column, cause):
    data = GOOD + b"\n" + line.encode() + b"\n" + GOOD + b"a later fault\n"
    for saved in (data, data.replace(b"\n", b"\r\n"), gzip.compress(data)):
        error = refusal(db, [write(GOOD, "first.json"), path := write(saved)])
        assert error.message.startswith(f"{path}, line 52, column {column}: ")
        assert cause in error.message


@WHOLE_AND_CUT
@pytest.mark.parametrize("layout", ["array", "indented-array", "indented", "concatenated", "root"])
@pytest.mark.parametrize("n", [0, 31, 59])
def test_place_in_other_layouts(db, write, layout, n):
    documents = numbered(60)
    text = {
        "array": json.dumps(documents, ensure_ascii=False),
        "indented-array": json.dumps(documents, indent=2),
        "indented": "\n".join(json.dumps(document, indent=2) for document in documents),
        "concatenated": "".join(json.dumps(d, ensure_ascii=False) for d in documents),
        "root": json.dumps({"r": documents}, indent=1),
    }[layout].replace(f'"n": {n},', '"n": @,')
    at = text.index("@")
    expected = (text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at))
    for source in (write(text), io.BytesIO(text.encode("utf-16"))):
        assert place_of(refusal(db, source, root="r" if layout == "root" else None)) == expected


def test_a_byte_order_mark_takes_no_column(db, write):
    assert place_of(refusal(db, write('\ufeff{"a":@}'))) == (1, 6)


@pytest.mark.parametrize("compressed", [False, True])
def test_the_line_far_into_a_large_file(db, write, compressed):
    lines = (b'{"text":"%s"}\n' % (b"x" * 90)) * 110_000
    data = lines + b'{"text":@}\n' + GOOD
    error = refusal(db, write(gzip.compress(data, 0) if compressed else data))
    assert place_of(error) == (110_001, 9)


def test_the_excerpt_is_short_safe_and_points_at_the_fault(db, write):
    error = refusal(db, write(f'{{"a":"{"x" * 9000}","b":@\x1b[2J,"c":"{"y" * 9000}"}}\n'))
    text, caret = error.context.split("\n")
    assert text[caret.index("^")] == "@"
    assert len(text) < 200
    assert text.isprintable()
    assert "--skip-bad" in error.hint


@WHOLE_AND_CUT
def test_a_failed_import_changes_nothing(route, write, tmp_path):
    with connect(route, tmp_path / "db") as db:
        db.insert("t", {"kept": 1})
        files, schema = part_files(tmp_path / "db"), db.table("t").schema
        sources = [write(GOOD, "good.json"), write(GOOD + b"oops\n" + GOOD)]
        for table in ("t", "new"):
            with pytest.raises(steed.InputError):
                db.import_json(table, sources)
        assert (db.tables(), db.table("t").schema) == (["t"], schema)
        assert part_files(tmp_path / "db") == files
        db.import_json("t", sources[0])
        assert_holds(db, [{"kept": 1}, *numbered(50)])


@WHOLE_AND_CUT
def test_a_last_line_cut_at_any_byte(db, write):
    last = '{"a":[-1.5e3,true,null],"é":"\\u00e9\\n"}'.encode()
    for size in range(1, len(last)):
        assert place_of(refusal(db, write(b'{"n":1}\n' * 2 + last[:size])))[0] == 3


@WHOLE_AND_CUT
@pytest.mark.parametrize(
    ("text", "root"), [('[{"a":1}, {"a":[2]}]', None), ('{"r":[{}],"n":12}', "r")]
)
def test_an_envelope_cut_at_any_byte(db, write, text, root):
    for size in range(1, len(text)):
        assert place_of(refusal(db, write(text[:size]), root=root))[0] == 1


@WHOLE_AND_CUT
@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstandard], ids=lambda codec: codec.__name__)
def test_truncated_compressed_files(db, write, codec):
    packed = codec.compress(GOOD)
    for size in (8, len(packed) // 2, len(packed) - 4, len(packed) - 1):
        for before in (b"", packed):
            assert "cut short" in refusal(db, write(before + packed[:size])).message
    assert db.tables() == []


@WHOLE_AND_CUT
def test_a_truncated_gzip_names_the_line_it_reached(db, write):
    packed = gzip.compress(dump_lines({"v": Random(n).random()} for n in range(200)))[:1500]
    whole_lines = zlib.decompressobj(31).decompress(packed).count(b"\n")
    assert place_of(refusal(db, write(packed)))[0] == whole_lines + 1


@WHOLE_AND_CUT
def test_a_gzip_with_a_wrong_checksum(db, write):
    packed = bytearray(gzip.compress(GOOD))
    packed[-6] ^= 1
    assert "damaged" in refusal(db, write(packed)).message


@WHOLE_AND_CUT
def test_another_encoding_names_the_option(db, write):
    error = refusal(db, write(GOOD + '{"a":"café"}\n'.encode("cp1252")))
    assert place_of(error) == (51, 10)
    assert "UTF-8" in error.message
    assert "--encoding" in error.hint
    error = refusal(db, write(GOOD + b'{"a":"\x81"}\n'), encoding="cp1252")
    assert place_of(error) == (51, 7)
    assert "not valid" in error.message
    assert "--encoding" in error.hint
    assert place_of(refusal(db, write(GOOD.decode().encode("utf-16")[:-1])))[0] == 50


@pytest.mark.parametrize("text", ["1", '"text"', "null", "[1,2]", "[[{}]]", '{"a":1}\n[{"a":2}]'])
def test_a_value_that_is_no_object_names_the_option(db, write, text):
    error = refusal(db, write(text))
    assert "must be an object" in error.message
    assert "--wrap" in error.hint


@pytest.mark.parametrize("text", ['{"other":[]}', '{"a":{"c":[]}}', '{"a":3}', "[{}]"])
def test_a_root_that_is_not_there(db, write, text):
    assert "root path" in refusal(db, write(text), root="a.b").message


def zip_archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.json", GOOD)
    return file.getvalue()


def tar_archive():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.json"))
    return file.getvalue()


OTHER_FORMATS = {
    "zip": zip_archive(),
    "tar": tar_archive(),
    "CSV": b"id,name\n1,bay\n",
    "HTML": b"<!DOCTYPE html>\n<html></html>",
    "Parquet": gzip.compress(b"PAR1\x15\x04\x15\x10"),
    "SQLite": b"SQLite format 3\0\x10\0",
    "binary": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_other_formats_are_named(db, write, name):
    assert re.search(f"not JSON.*{name}", refusal(db, write(OTHER_FORMATS[name])).message)
