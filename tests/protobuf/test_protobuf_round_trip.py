"""Random messages with every feature come back equal, and read as the documentation says."""

from random import Random

import pytest

from tests.protobuf.library import SYNTAXES, assert_equal_messages, class_of, every_feature
from tests.protobuf.random_messages import random_message, unusual_wire
from tests.protobuf.tables import assert_holds_messages, column, exported_wires, load
from tests.protobuf.wire_format import LENGTH, STREAM_FRAMINGS, VARINT, crc32c, encode
from tests.support.routes import EVERY_LAYOUT, LAYOUTS

EVERY_SYNTAX = pytest.mark.parametrize("syntax", SYNTAXES)


def random_messages(syntax, seed, count):
    random = Random(f"{syntax} {seed}")
    return [random_message(random, every_feature(syntax)) for _ in range(count)]


@EVERY_SYNTAX
@pytest.mark.parametrize(
    "route", ["default", "general", "row", "both", "tiny-threads", "tiny-threads-row"]
)
def test_random_messages(db, route, syntax):
    messages = random_messages(syntax, route, 20)
    layout = next((name for name in LAYOUTS if route.endswith(name)), None)
    assert load(db, every_feature(syntax), messages, layout=layout).documents == 20
    assert_holds_messages(db, messages)


@EVERY_SYNTAX
@EVERY_LAYOUT
def test_unusual_wire_forms_mean_what_the_library_says(db, syntax, layout):
    kind, random = every_feature(syntax), Random(f"{syntax} {layout}")
    wires = [unusual_wire(random, kind, 2) for _ in range(30)]
    load(db, kind, wires, layout=layout)
    assert_holds_messages(db, [kind.FromString(wire) for wire in wires])


@EVERY_SYNTAX
def test_conversion(db, syntax):
    messages = random_messages(syntax, "convert", 15)
    db.insert("t", messages)
    for layout in ("row", "both", "column"):
        db.table("t").convert(layout)
        assert_holds_messages(db, messages)


@EVERY_SYNTAX
def test_each_framing_in_and_out(db, syntax):
    messages = random_messages(syntax, "framing", 12)
    for i, framing in enumerate(STREAM_FRAMINGS):
        load(db, every_feature(syntax), messages[3 * i : 3 * i + 3], framing=framing)
    for framing in STREAM_FRAMINGS:
        assert_equal_messages(exported_wires(db.table("t"), framing), messages)
    load(db, every_feature(syntax), messages[:1], "one", "single")
    assert_equal_messages(exported_wires(db.table("one"), "single"), messages[:1])


def test_the_reference_checksum_is_crc32c():
    assert crc32c(b"123456789") == 0xE3069283


@EVERY_LAYOUT
def test_maps_with_more_keys_than_the_tree_takes(db, layout):
    kind = every_feature("three")
    messages = [kind(), kind(), kind()]
    for n in range(1300):
        maps = messages[n % 2 if n > 1100 else 0].maps
        maps.by_sint64[-n] = n % 2 == 0
        maps.leaves[f"k{n}"].n = n % 3
        maps.times[f"k{n}"].FromNanoseconds(n * 10**8 + 1)
        maps.by_uint32[n] = bytes([n % 256])
        maps.by_uint64[2**64 - 1 - n] = 2**64 - 1 - n
    load(db, kind, messages, layout=layout)
    assert_holds_messages(db, messages)
    assert column(db, "SELECT maps.leaves.k1299.n FROM t") == [None, 0, None]
    assert column(db, "SELECT maps.leaves['k1299'].marks FROM t") == [None, [], None]
    assert column(db, "SELECT maps.leaves['k' || (1050 + id)].name FROM t") == ["", None, None]
    db.table("t").convert("column" if layout == "row" else "row")
    assert_holds_messages(db, messages)


@pytest.mark.parametrize("size", [125, 126, 127, 128, 16380, 16384, 2**21])
def test_lengths_at_the_edges_of_a_varint(db, size):
    message = every_feature("three")(child={"child": {"excuse": "x" * size}, "id": 1}, faults=2)
    db.insert("t", message)
    assert_equal_messages(exported_wires(db.table("t")), [message])


def test_floats_read_as_their_shortest_digits(db):
    kind = class_of("message M { float x = 1; }")
    values = [0.1, 1e-45, 3.4028235e38, 16777216.0, 144466980.0, 1.2920274e12, 7.038531e-26]
    db.insert("t", messages := [kind(x=x) for x in values])
    # The last, read as a double and then narrowed, is not the float that it names.
    assert column(db, "SELECT x FROM t")[:-1] == values[:-1]
    assert_equal_messages(exported_wires(db.table("t")), messages)


@EVERY_LAYOUT
def test_what_the_wire_may_repeat(db, layout):
    def leaf(data):
        return encode(10, LENGTH, data)

    def entry(key, value):
        pair = encode(2, VARINT, value) + encode(1, LENGTH, key)
        return encode(4, LENGTH, encode(12, LENGTH, pair))

    n, name, place = encode(1, VARINT, 5), encode(2, LENGTH, b"x"), encode(8, VARINT, 0)
    wires = [
        encode(1, VARINT, 1) + encode(1, VARINT, 0) + leaf(n) + leaf(name),
        leaf(n) + place + leaf(name),
        leaf(n) + place,
        entry(b"a", 1) + entry(b"b", 2) + entry(b"a", 3),
    ]
    load(db, every_feature("three"), wires, layout=layout)
    assert db.sql("SELECT id, leaf.n, leaf.name, place, maps.by_string FROM t").fetchall() == [
        (0, 5, "x", None, None),
        (0, 0, "x", None, None),
        (0, None, None, 0, None),
        (0, None, None, None, {"a": 3, "b": 2}),
    ]


def test_a_closed_enum_keeps_a_number_that_it_lacks(db):
    wire = encode(15, VARINT, 77)
    load(db, every_feature("two"), [wire])
    assert column(db, "SELECT coat FROM t") == [77]
    assert exported_wires(db.table("t")) == [wire]


def test_a_proto2_string_that_is_not_utf8(db):
    wires = [encode(18, LENGTH, b"caf\xe9"), encode(18, LENGTH, "café".encode())]
    load(db, every_feature("two"), wires)
    assert column(db, "SELECT name FROM t") == [b"caf\xe9", "café"]
    assert exported_wires(db.table("t")) == wires


def test_unknown_fields_are_counted(db):
    unknown = encode(900, VARINT, 1)
    wires = [encode(1, VARINT, 1) + unknown * 2, encode(6, LENGTH, unknown)]
    summary = load(db, every_feature("three"), wires)
    assert summary.unknown_fields == 3
    assert "3 unknown fields" in str(summary)
    assert column(db, 'SELECT child."$unknown" FROM t') == [None, unknown]
