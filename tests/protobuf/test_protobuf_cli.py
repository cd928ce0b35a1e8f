"""The Protobuf forms of the `steed` command."""

import pytest

import steed
from tests.protobuf.library import class_in, class_of
from tests.protobuf.wire_format import framed
from tests.support.oracle import load_lines
from tests.support.processes import CHECKOUT, steed_command
from tests.support.routes import EVERY_LAYOUT

ROW = "message Row { int32 n = 1; bytes b = 2; }"
Row = class_of(ROW, "Row")
DOCUMENT = CHECKOUT / "schemas" / "document.proto"

# From figure 3 of the Dremel paper, as (value, r, d).
LEVELS = {
    "DocId": [(10, 0, 0), (20, 0, 0)],
    "Name.Url": [("http://A", 0, 2), ("http://B", 1, 2), (None, 1, 1), ("http://C", 0, 2)],
    "Links.Forward": [(20, 0, 2), (40, 1, 2), (60, 1, 2), (80, 0, 2)],
    "Links.Backward": [(None, 0, 1), (10, 0, 2), (30, 1, 2)],
    "Name.Language.Code": [
        *(("en-us", 0, 2), ("en", 2, 2), (None, 1, 1), ("en-gb", 1, 2), (None, 0, 1))
    ],
    "Name.Language.Country": [("us", 0, 3), (None, 2, 2), (None, 1, 1), ("gb", 1, 3), (None, 0, 1)],
}


def test_import_query_and_export(write, tmp_path):
    write(f'syntax = "proto3"; {ROW}', "lib/row.proto")
    text = (
        'syntax = "proto3"; import "row.proto"; message A { repeated Row rows = 1; } message B {}'
    )
    db, proto = tmp_path / "db", write(text, "page.proto")
    page = write(b"\x0a\x05\x08\x01\x12\x01\xff\x0a\x00", "page.bin")
    options = ["--proto", proto, "-I", tmp_path / "lib", "--message", "A", "--root", "rows"]
    steed_command("import", db, "t", page, *options, "--framing", "single")
    _, summary = steed_command("import", db, "t", "-", stdin=framed([b"\x08\x05\x18\x01"]))
    assert "1 unknown field" in summary

    out, _ = steed_command("query", db, "SELECT n, b FROM t WHERE n < 5")
    assert load_lines(out) == [{"n": 1, "b": "/w=="}, {"n": 0, "b": ""}]
    assert b"/w==" in steed_command("query", db, "SELECT b FROM t", "--format", "table")[0]
    assert load_lines(steed_command("export", db, "t")[0])[1] == {"n": 0, "b": ""}
    messages = [Row(n=1, b=b"\xff"), Row(), b"\x08\x05\x18\x01"]
    steed_command("export", db, "t", tmp_path / "out.pb", "--framing", "u32be")
    assert (tmp_path / "out.pb").read_bytes() == framed(messages, "u32be")
    assert steed_command("export", db, "t", "--framing", "tfrecord")[0] == framed(
        messages, "tfrecord"
    )


@pytest.mark.parametrize(
    ("status", "options", "cause"),
    [
        (1, ["--framing", "u32le"], "--framing varint"),
        (2, ["--framing", "u16"], "u16"),
        (2, ["--wrap", "v"], "--wrap"),
    ],
)
def test_mistakes(write, tmp_path, status, options, cause):
    with steed.connect(tmp_path / "db") as db:
        db.insert("t", Row())
    data = write(framed([Row(n=1), Row(n=2)]), "rows.bin")
    assert cause in steed_command("import", tmp_path / "db", "t", data, *options, status=status)[1]


@EVERY_LAYOUT
def test_the_levels_of_the_dremel_paper(tmp_path, layout):
    kind = class_in(DOCUMENT, "Document")
    names = [
        {"Language": [{"Code": "en-us", "Country": "us"}, {"Code": "en"}], "Url": "http://A"},
        {"Url": "http://B"},
        {"Language": [{"Code": "en-gb", "Country": "gb"}]},
    ]
    records = [
        kind(DocId=10, Links={"Forward": [20, 40, 60]}, Name=names),
        kind(DocId=20, Links={"Backward": [10, 30], "Forward": [80]}, Name=[{"Url": "http://C"}]),
    ]
    with steed.connect(tmp_path / "db") as db:
        db.insert("t", records, layout=layout)
        for path, expected in LEVELS.items():
            assert [tuple(slot.values()) for slot in db.table("t").levels(path)] == expected
    path = "Name.Language.Country"
    out, _ = steed_command("inspect", tmp_path / "db", "t", path, "--levels")
    assert [(slot["value"], slot["r"], slot["d"]) for slot in load_lines(out)] == LEVELS[path]
