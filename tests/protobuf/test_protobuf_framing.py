"""Framings, envelopes, and input that is wrong or cut off."""

import bz2
import gzip
import io
import lzma
import re
from itertools import permutations
from random import Random

import pytest
import zstandard
from google.protobuf import text_format

import steed
from steed.ingest.protobuf import Decoder
from tests.protobuf.library import SYNTAXES, class_of, every_feature
from tests.protobuf.tables import assert_holds_messages, column, exported_wires, load, refusal
from tests.protobuf.wire_format import (
    GROUP,
    LENGTH,
    STREAM_FRAMINGS,
    VARINT,
    encode,
    frame,
    framed,
    unframed,
)
from tests.support.routes import EVERY_LAYOUT, WHOLE_AND_CUT

EVERY_FRAMING = pytest.mark.parametrize("framing", STREAM_FRAMINGS)
CUT = pytest.mark.parametrize("route", ["default", "tiny-threads"])

Outer = class_of(
    "message Row { int32 n = 1; string name = 2; }"
    " message Page { repeated Row rows = 1; string note = 2; }"
    " message M { repeated Page pages = 1; Page first = 2; int32 total = 3; }"
)
Page, Row = type(Outer().first), type(Outer().first.rows.add())


def rows(count, width=9):
    return [Row(n=n + 1, name="x" * (n * 7 % width)) for n in range(count)]


def offset_in(error):
    return int(re.search(r"byte (\d+)", error)[1])


@CUT
@EVERY_FRAMING
def test_messages_across_blocks(db, framing):
    messages = [*rows(30, 5000), Row(), Row(name="y" * 150_000), *rows(5)]
    summary = load(db, Row, messages, framing=framing)
    assert (summary.documents, summary.bytes) == (37, len(framed(messages, framing)))
    assert exported_wires(db.table("t")) == [message.SerializeToString() for message in messages]


@EVERY_FRAMING
@pytest.mark.parametrize("messages", [[], [Row()], [Row()] * 4 + [Row(n=1)]], ids=len)
def test_empty_messages_and_no_messages(db, framing, messages):
    load(db, Row, messages, framing=framing)
    assert_holds_messages(db, messages)


@pytest.mark.parametrize("size", [31, 35, 40, 66, 120, 123, 239, 253, 254, 255, 0xFEFF, 0x8B1F])
@pytest.mark.parametrize("framing", STREAM_FRAMINGS)
def test_a_first_length_that_looks_like_a_signature(db, framing, size):
    """Of gzip, of a byte order mark, of JSON."""
    message = next(m for n in range(6) if (m := Row(name="x" * (size - n))).ByteSize() == size)
    load(db, Row, [message, Row(n=1)], framing=framing)
    assert exported_wires(db.table("t")) == [message.SerializeToString(), b"\x08\x01"]


@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstandard], ids=lambda codec: codec.__name__)
def test_compressed(db, write, codec):
    data = codec.compress(framed(rows(50), "u32be"))
    db.import_protobuf("t", write(data, "rows.bin"), proto=Row, framing="u32be")
    assert_holds_messages(db, rows(50))
    refusal(db, data[:-9], framing="u32be")
    db.import_protobuf("u", io.BytesIO(codec.compress(b"n: 4")), proto=Row, framing="text")
    assert_holds_messages(db, [Row(n=4)], "u")


@WHOLE_AND_CUT
def test_a_file_for_each_message(db, write):
    messages = [*rows(12), Row(), Row(name="z" * 100_000)]
    files = [write(m.SerializeToString(), f"{i:02}.bin") for i, m in enumerate(messages)]
    db.import_protobuf("t", files, proto=Row, framing="single")
    assert_holds_messages(db, messages)
    with pytest.raises(steed.UsageError, match="one message"):
        exported_wires(db.table("t"), "single")


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_text(db, syntax):
    kind = every_feature(syntax)
    text = {
        "three": 'maps { by_bool { key: true } } at { nanos: 1 } excuse: "é" # A comment.',
        "two": 'Saddle { Strap { side: "\\303\\251" } } [two.owners]: ["a", "b"]',
        "edition": "parts { n: -1 } lost: -inf",
    }[syntax]
    db.import_protobuf("t", io.BytesIO(text.encode()), proto=kind, framing="text")
    pool = kind.DESCRIPTOR.file.pool
    assert_holds_messages(db, [text_format.Parse(text, kind(), descriptor_pool=pool)])
    error = refusal(db, b"id: 1\nnope: 2", framing="text")
    assert "2:1" in error
    assert "nope" in error
    refusal(db, b"\x08\xff\x01", framing="text")


def test_text_that_is_nested_too_deeply(db):
    refusal(db, b"child {" * 2000 + b"}" * 2000, proto=every_feature("three"), framing="text")


def test_exports_by_the_name_of_the_file(db, tmp_path):
    db.insert("t", rows(3))
    for name, framing in [("a.pb", "varint"), ("a.binpb", "varint"), ("a.tfrecord", "tfrecord")]:
        db.table("t").export(tmp_path / name)
        assert (tmp_path / name).read_bytes() == framed(rows(3), framing)
    db.table("t").export(tmp_path / "a.pb.gz", framing="u32le")
    assert len(unframed(gzip.decompress((tmp_path / "a.pb.gz").read_bytes()), "u32le")) == 3
    with pytest.raises(steed.UsageError, match="framing"):
        db.table("t").export(tmp_path / "a.txt", framing="text")


@EVERY_FRAMING
def test_root(db, framing):
    a, b, c, d = rows(4)
    envelopes = [
        Outer(pages=[{"rows": [a, b]}, {"note": "x"}, {"rows": [Row()]}], first={"rows": [d]}),
        Outer(total=1),
        Outer(pages=[{"rows": [c]}]),
    ]
    load(db, Outer, envelopes, framing=framing, root="pages.rows")
    load(db, None, envelopes, framing=framing, root="first.rows")
    load(db, None, [a], framing=framing)
    assert db.table("t").message_type == "Row"
    assert_holds_messages(db, [a, b, Row(), c, d, a])


@pytest.mark.parametrize("route", ["tiny-threads"])
def test_one_large_envelope_is_shared_among_threads(db):
    load(db, Page, [Page(rows=rows(150, 1500), note="x")], framing="single", root="rows")
    assert_holds_messages(db, rows(150, 1500))


def test_a_root_that_is_split_merges(db):
    wire = Outer(first={"rows": rows(1)}).SerializeToString() * 2
    load(db, Outer, [wire], root="first.rows")
    assert_holds_messages(db, rows(1) * 2)


def test_wrong_roots(db):
    assert '"pages"' in refusal(db, b"", proto=Outer, root="page")
    assert "total" in refusal(db, b"", proto=Outer, root="total")
    load(db, Outer, [], root="pages")
    assert "Row" in refusal(db, b"", root="pages.rows")


def test_a_root_in_messages_of_another_type(db):
    other = class_of("message M { string a = 7; }")
    refusal(db, framed([other(a="x")] * 3), proto=Page, root="rows")


@pytest.mark.parametrize(("real", "given"), list(permutations([*STREAM_FRAMINGS, "single"], 2)))
@pytest.mark.parametrize("skip_bad", [False, True])
def test_a_wrong_framing_names_the_right_one(db, real, given, skip_bad):
    for count, width in [(1, 9), (3, 9), (400, 700)]:
        data = framed(rows(count, width)[-1 if real == "single" else 0 :], real)
        error = refusal(db, data, proto=Row, framing=given, skip_bad=skip_bad)
        assert offset_in(error) < len(data)
        assert f"--framing {real}" in error


def test_a_right_framing_is_never_taken_for_a_wrong_one(db):
    random = Random(0)
    wires = [b"", b"", b"\x08\x01", b"\x12\x00", b"\x12\x02\x08\x01", b"\x08\x01\x18\x02"]
    for framing in STREAM_FRAMINGS:
        for _ in range(25):
            messages = random.choices(wires, k=random.randint(1, 4))
            assert load(db, Row, messages, framing=framing).documents == len(messages)


def test_wrong_types(db):
    other = class_of("message M { string a = 1; int32 b = 7; bytes c = 2; }")
    error = refusal(db, framed([other(a="x")]), proto=Row)
    assert offset_in(error) == 1
    assert '"n"' in error
    assert "--message" in error
    assert "no message has a field" in refusal(db, framed([other(b=1)] * 3), proto=Row)
    assert "UTF-8" in refusal(db, framed([other(c=b"\xff")]), proto=Row)
    assert "JSON" in refusal(db, b'{"n": 1, "name": "bay"}\n' * 9, proto=Row)


def test_protobuf_given_as_json(db):
    with pytest.raises(steed.InputError, match=r"--proto|binary"):
        db.import_json("t", io.BytesIO(framed(rows(5))))


@pytest.mark.parametrize(
    ("syntax", "wire", "cause"),
    [
        ("three", b"\x00\x00", "tag"),
        ("three", b"\x0f", "tag"),
        ("three", b"\x0c", "tag"),
        ("three", b"\x08" + b"\x80" * 10 + b"\x00", "field"),
        ("three", b"\x4a\x05ab", "past the end"),
        ("three", b"\x4a" + b"\xff" * 9 + b"\x01", "past the end"),
        ("three", encode(9, LENGTH, b"\xc3"), '"excuse"'),
        ("three", encode(3, LENGTH, encode(1, LENGTH, b"1234")), '"of_double"'),
        ("three", encode(3, LENGTH, encode(3, LENGTH, b"\x01\x80")), '"of_int32"'),
        ("three", encode(4, LENGTH, encode(1, LENGTH, b"\x18\x01")), "unknown field"),
        ("three", encode(5, LENGTH, encode(11, LENGTH, b"\x18\x01")), "unknown field"),
        ("two", b"\x23\x08\x01", "group"),
        ("two", b"\x23\x2c", "group"),
        ("two", encode(4, LENGTH, b""), '"saddle"'),
        ("two", encode(5, GROUP, b""), '"hoof"'),
        ("edition", encode(7, LENGTH, b""), '"n"'),
    ],
)
def test_a_bad_message(db, syntax, wire, cause):
    kind = every_feature(syntax)
    good = [kind(id=n + 1) for n in range(3)]
    start = len(framed(good)) + 1
    error = refusal(db, framed([*good, wire, *good]), proto=kind)
    assert cause in error
    assert start <= offset_in(error) <= start + len(wire)
    assert load(db, kind, [*good, wire, *good], skip_bad=True).rejected == 1
    assert_holds_messages(db, good * 2)
    (reject,) = db.table("steed_rejects").documents()
    assert reject["offset"] == offset_in(error)
    assert reject["raw"].encode("utf-8", "surrogateescape") == wire


@CUT
@EVERY_FRAMING
def test_a_fault_far_into_the_file(db, framing):
    good = rows(60, 5000)
    start = len(framed(good, framing))
    db.insert("t", Row())
    bad = frame(b"\x08\x01\x0f", framing)
    error = refusal(db, framed(good, framing) + bad + framed(good, framing), framing=framing)
    assert offset_in(error) == start + bad.index(b"\x08\x01\x0f") + 2


@EVERY_FRAMING
def test_cut_off_at_each_byte(db, framing):
    whole, last = framed(rows(3), framing), framed([Row(n=300, name="roan")], framing)
    for size in range(1, len(last)):
        error = refusal(db, whole + last[:size], proto=Row, framing=framing)
        assert offset_in(error) == len(whole)
        assert "cut off" in error
    file = io.BytesIO(whole + last[:-1])
    assert db.import_protobuf("t", file, proto=Row, framing=framing, skip_bad=True).rejected == 1
    assert_holds_messages(db, rows(3))
    assert column(db, 'SELECT "offset" FROM steed_rejects') == [len(whole)]


def test_a_single_message_that_is_cut_off(db):
    data = Page(rows=rows(5)).SerializeToString()[:-1]
    for root in (None, "rows"):
        assert "cut off" in refusal(db, data, proto=Page, framing="single", root=root)


def test_each_byte_of_a_tfrecord_is_checked(db):
    before, record = framed(rows(2), "tfrecord"), framed([Row(name="strawberry")], "tfrecord")
    for i in range(len(record)):
        data = bytearray(before + record + before)
        data[len(before) + i] ^= 1
        assert "checksum" in refusal(db, bytes(data), proto=Row, framing="tfrecord")
        if i < 12:  # Past a bad length, nothing can be found.
            refusal(db, bytes(data), proto=Row, framing="tfrecord", skip_bad=True)
    db.import_protobuf("t", io.BytesIO(data), proto=Row, framing="tfrecord", skip_bad=True)
    assert_holds_messages(db, rows(2) * 2)


def test_skipping_a_bad_document_and_a_bad_envelope(db):
    good, bad = Page(rows=rows(1)).SerializeToString(), encode(1, LENGTH, b"\x0f")
    assert load(db, Page, [good, good + bad + good], root="rows", skip_bad=True).rejected == 1
    assert load(db, Page, [good, b"\x0f", good], root="rows", skip_bad=True).rejected == 1
    assert_holds_messages(db, rows(1) * 5)


def test_a_bad_file_after_a_good_one(db, write):
    files = [write(framed(rows(3)), "good.bin"), write(framed(rows(3))[:-1], "cut.bin")]
    error = refusal(db, files, proto=Row)
    assert f"cut.bin, byte {len(framed(rows(2)))}:" in error


@EVERY_LAYOUT
@pytest.mark.parametrize(("number", "most"), [(2, 511), (3, 255)], ids=["single", "repeated"])
def test_the_nesting_limit(db, layout, number, most):
    kind = class_of("message M { int32 n = 1; M next = 2; repeated M kids = 3; }")
    wire = encode(1, VARINT, 1)
    for _ in range(most):
        wire = encode(number, LENGTH, wire)
    load(db, kind, [wire], layout=layout)
    assert exported_wires(db.table("t")) == [wire]
    (document,) = db.table("t").documents()
    for _ in range(most):
        document = document["next"] if number == 2 else document["kids"][0]
    assert document == {"n": 1, "kids": []}
    db.table("t").export(io.BytesIO())
    assert "512 levels" in refusal(db, framed([encode(number, LENGTH, wire)]))


def test_unknown_groups_cannot_exhaust_the_stack(db):
    wire = b"\x08\x01" + b"\x7b" * 100_000 + b"\x7c" * 100_000
    assert "512 levels" in refusal(db, framed([wire]), proto=Row)


def test_skipping_never_replaces_a_table_with_nothing(db):
    db.insert("t", rows(2))
    large = Page(rows=rows(900, 700)).SerializeToString()
    for framing in STREAM_FRAMINGS:
        options = {"proto": Page, "root": "rows", "skip_bad": True, "replace": True}
        assert "--framing single" in refusal(db, large, framing=framing, **options)
    with pytest.raises(steed.InputError, match="--proto"):
        db.import_json("t", io.BytesIO(framed(rows(3))), skip_bad=True, replace=True)
    assert_holds_messages(db, rows(2))


def test_an_envelope_with_no_documents_must_still_fit_its_type(db):
    assert load(db, Outer, [Outer(total=3)], root="pages").documents == 0
    wrong = framed([encode(2, LENGTH, encode(2, VARINT, 1))])
    assert "wire type" in refusal(db, wrong, proto=Outer, root="pages")


def test_a_forgotten_root(db):
    both_ways = class_of("message Row { bytes b = 1; } message M { repeated Row rows = 1; }")
    data = framed([both_ways(rows=[{"b": b"x"}])])
    db.import_protobuf("t", io.BytesIO(data), proto=both_ways, root="rows")
    assert "--root" in refusal(db, data)
    assert db.import_protobuf("t", io.BytesIO(data), message="Row").documents == 1
    assert column(db, "SELECT b FROM t") == [b"x", b"\n\x01x"]


def test_each_file_must_have_a_known_field(db, write):
    files = [write(framed(rows(3)), "a.bin"), write(framed([encode(7, VARINT, 1)]), "b.bin")]
    assert "b.bin, byte 0: no message has a field" in refusal(db, files, proto=Row)


def test_a_message_that_starts_like_json(db):
    page = Page(rows=[Row(name="x" * 121)])
    assert page.SerializeToString().startswith(b"\n{")
    error = refusal(db, page.SerializeToString(), proto=Page)
    assert "--framing single" in error


def test_the_last_suffix_names_the_format_of_an_export(db, tmp_path):
    db.insert("t", Row(n=1))
    db.table("t").export(tmp_path / "out.pb.jsonl")
    db.table("t").export(tmp_path / "out.pb.gz")
    assert (tmp_path / "out.pb.jsonl").read_bytes().startswith(b"{")
    assert gzip.decompress((tmp_path / "out.pb.gz").read_bytes()) == framed([Row(n=1)])


@pytest.mark.parametrize("change", [lambda data: data[:-1], lambda data: data.replace(b"x", b"y")])
def test_a_file_that_changes_between_its_two_readings(db, tmp_path, monkeypatch, change):
    (file := tmp_path / "rows.pb").write_bytes(data := framed(rows(50)))
    run = Decoder.run

    def run_later(decoder, task):
        file.write_bytes(change(data))
        return run(decoder, task)

    monkeypatch.setattr(Decoder, "run", run_later)
    with pytest.raises(steed.InputError, match="changed while it was being read"):
        db.import_protobuf("t", file, message=Row)
    assert db.tables() == []
