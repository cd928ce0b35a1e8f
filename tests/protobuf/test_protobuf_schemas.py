"""Where a schema comes from, which of its types is meant, and how it may change."""

import io

import pytest
from google.protobuf import duration_pb2

import steed
from tests.protobuf.library import SCHEMAS, SYNTAXES, class_of, descriptor_set, every_feature
from tests.protobuf.tables import assert_holds_messages, column, exported_wires, load, refusal
from tests.protobuf.wire_format import VARINT, encode, framed
from tests.support.routes import EVERY_LAYOUT

ONE = framed([encode(1, VARINT, 1)])


@pytest.fixture
def set_of(write):
    def write_set(text):
        source = write(f'syntax = "proto3"; {text}', "schema.proto")
        return write(descriptor_set(source).SerializeToString(), "schema.desc")

    return write_set


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_a_proto_file_and_a_descriptor_set_read_as_the_class_does(db, write, syntax):
    source = SCHEMAS / f"{syntax}.proto"
    descriptors = write(descriptor_set(source).SerializeToString(), "schema.binpb")
    message = every_feature(syntax)(id=1, child={})
    if syntax == "two":
        message.MergeFromString(encode(100, VARINT, 5))
    for table, proto in [("a", source), ("b", descriptors)]:
        load(db, proto, [message], table, message="All")
        assert_holds_messages(db, [message], table)


def test_imports(db, write, tmp_path):
    write('syntax = "proto3"; package far; message Far { int32 n = 1; }', "lib/deep/far.proto")
    write('syntax = "proto3"; import public "deep/far.proto";', "src/near.proto")
    text = 'syntax = "proto3"; import "near.proto"; message M { far.Far far = 1; }'
    proto, wire = write(text, "src/main.proto"), b"\x0a\x02\x08\x07"
    error = refusal(db, framed([wire]), proto=proto)
    assert "deep/far.proto" in error
    assert "-I" in error
    load(db, proto, [wire], include=tmp_path / "lib")
    assert column(db, "SELECT far.n FROM t") == [7]


def test_an_extension_from_another_file(db, write):
    write('syntax = "proto2"; message M { extensions 1 to 9; }', "base.proto")
    text = 'syntax = "proto2"; import "base.proto"; extend M { optional int32 more = 1; }'
    db.import_protobuf("t", io.BytesIO(ONE), proto=write(text, "more.proto"), message="M")
    db.import_protobuf("t", io.BytesIO(b"[more]: 2"), framing="text")
    assert column(db, "SELECT more FROM t") == [1, 2]


def test_schemas_that_cannot_be_read(db, write, tmp_path):
    broken = write('syntax = "proto3";\nmessage M { int33 n = 1; }', "broken.proto")
    error = refusal(db, ONE, proto=broken)
    assert "broken.proto:2" in error
    assert "int33" in error
    assert "no file" in refusal(db, ONE, proto=tmp_path / "absent.proto")
    assert "no descriptor set" in refusal(db, ONE, proto=write("message M {}", "schema.txt"))
    partial = descriptor_set(SCHEMAS / "three.proto")
    del partial.file[0]
    assert "--include_imports" in refusal(db, ONE, proto=write(partial.SerializeToString(), "set"))
    with pytest.raises(steed.UsageError, match="needs a schema"):
        db.import_protobuf("t", io.BytesIO(ONE))


@pytest.mark.parametrize(
    ("text", "message", "expected"),
    [
        ("message A { int32 n = 1; B b = 2; } message B {}", None, "A"),
        ("message A { int32 n = 1; A a = 2; message Unused {} }", None, "A"),
        ("message A { int32 n = 1; map<int32, B> b = 2; } message B {}", None, "A"),
        ("package p.q; message A {} message B { int32 n = 1; }", "B", "p.q.B"),
        ("package p.q; message A {} message B { int32 n = 1; }", ".p.q.B", "p.q.B"),
        ("message B { int32 n = 1; message B {} }", "B", "B"),
        ("package p; message A { message B { int32 n = 1; } }", "A.B", "p.A.B"),
    ],
)
def test_choice_of_message(db, set_of, text, message, expected):
    db.import_protobuf("t", io.BytesIO(ONE), proto=set_of(text), message=message)
    assert db.table("t").message_type == expected


@pytest.mark.parametrize(
    ("text", "message", "words"),
    [
        ("message Bay {} message Roan {}", None, ["--message", "Bay", "Roan"]),
        ("message A { message X {} } message B { message X {} }", "X", ["A.X", "B.X"]),
        ("message Horse {}", "Horze", ["Horze", '"Horse"']),
        ("enum E { Z = 0; }", None, ["no message type"]),
    ],
)
def test_no_single_message(db, set_of, text, message, words):
    error = refusal(db, ONE, proto=set_of(text), message=message)
    assert [word for word in words if word not in error] == []


def test_the_table_keeps_its_schema(tmp_path):
    kind = every_feature("two")
    with steed.connect(tmp_path / "db") as db:
        load(db, kind, [kind(id=1)])
    with steed.connect(tmp_path / "db") as db:
        load(db, None, [kind(saddle={})], framing="u32le")
        db.import_protobuf("t", io.BytesIO(b"id: 3 coat: ROAN"), framing="text")
        assert_holds_messages(db, [kind(id=1), kind(saddle={}), kind(id=3, coat="ROAN")])
        load(db, None, [kind(id=4)], replace=True)
        assert_holds_messages(db, [kind(id=4)])
        with pytest.raises(steed.UsageError, match=r"two\.All"):
            load(db, None, [], message="Strict")


def test_a_table_holds_one_format_until_it_is_replaced(db):
    kind = class_of("message M { int32 n = 1; }")
    db.insert("t", {"a": 1})
    assert "holds JSON" in refusal(db, ONE, proto=kind)
    with pytest.raises(steed.UsageError, match="holds JSON"):
        exported_wires(db.table("t"))
    load(db, kind, [kind()], replace=True)
    assert_holds_messages(db, [kind()])
    with pytest.raises(steed.InputError, match="holds Protobuf"):
        db.import_json("t", io.BytesIO(b"{}"))
    db.import_json("t", io.BytesIO(b"{}"), replace=True)
    assert list(db.table("t").documents()) == [{}]


@EVERY_LAYOUT
def test_older_parts_get_the_defaults_of_later_fields(db, layout):
    old = class_of("message M { int32 n = 1; L l = 2; } message L {}")
    new = class_of(
        "message M { int64 n = 1; L l = 2; string s = 3; repeated L more = 4; }"
        " message L { double x = 1; }"
    )
    db.insert("t", [old(n=-1, l={}), old()], layout=layout)
    assert column(db, "SELECT l FROM t") == [{}, None]  # The part is now cached without them.
    db.insert("t", new(n=2**40, s="x", l={"x": 3}))
    assert db.sql("SELECT avg(l.x), count(s) FROM t").fetchall() == [(1.5, 3)]
    assert column(db, "SELECT n FROM t WHERE s = ''") == [-1, 0]
    db.insert("t", old(n=5))
    expected = [new(n=-1, l={}), new(), new(n=2**40, s="x", l={"x": 3}), new(n=5)]
    assert_holds_messages(db, expected)


def test_a_schema_with_no_messages_still_updates_the_table(db):
    db.insert("t", class_of("message M { int32 n = 1; }")(n=1))
    assert list(db.sql("SELECT * FROM t")) == [{"n": 1}]
    load(db, class_of("message M { int32 n = 1; bool b = 2; }"), [])
    assert list(db.sql("SELECT * FROM t")) == [{"n": 1, "b": False}]


def test_dropped_fields_and_values_stay_readable(db):
    old = class_of("enum E { A = 0; B = 1; } message M { E e = 1; string gone = 2; }")
    new = class_of("enum E { A = 0; C = 2; } message M { E e = 1; }")
    db.insert("t", old(e="B", gone="x"))
    db.insert("t", new(e="C"))
    assert db.sql("SELECT e, gone FROM t").fetchall() == [("B", "x"), ("C", "")]
    assert exported_wires(db.table("t")) == [b"\x08\x01\x12\x01x", b"\x08\x02"]


def test_a_number_that_a_later_schema_names(db):
    db.insert("t", class_of("enum E { A = 0; } message M { E e = 1; }")(e=1))
    db.insert("t", class_of("enum E { A = 0; B = 1; } message M { E e = 1; }")(e=1))
    assert exported_wires(db.table("t")) == [b"\x08\x01"] * 2
    assert column(db, "SELECT e FROM t") == ["B", "B"]


def test_a_oneof_may_gain_a_member(db):
    old = class_of("message M { oneof o { int32 a = 1; } }")
    new = class_of("message M { oneof o { int32 a = 1; int32 b = 2; } }")
    db.insert("t", old(a=1))
    load(db, new, [b"\x08\x01\x10\x02"])
    assert_holds_messages(db, [new(a=1), new(b=2)])


def test_a_oneof_may_lose_a_member(db):
    old = class_of("message M { oneof o { int32 a = 1; int32 b = 2; } }")
    new = class_of("message M { oneof o { int32 a = 1; } }")
    db.insert("t", old(b=2))
    db.insert("t", new(a=1))
    assert_holds_messages(db, [old(b=2), old(a=1)])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("optional int32 pace = 1;", "optional int32 pace = 2;"),
        ("optional int32 speed = 1;", "optional int32 pace = 1;"),
        ("optional int32 pace = 1;", "optional string pace = 1;"),
        ("optional int32 pace = 1;", "optional sint32 pace = 1;"),
        ("optional int32 pace = 1;", "optional uint64 pace = 1;"),
        ("optional int32 pace = 1;", "repeated int32 pace = 1;"),
        ("optional int32 pace = 1;", "optional int32 pace = 1 [default = 2];"),
        ("optional M pace = 1;", "optional L pace = 1;"),
        ("", "required int32 pace = 1;"),
        ("optional int32 pace = 1;", "oneof o { int32 pace = 1; int32 b = 2; int32 c = 3; }"),
        ("map<int32, int32> pace = 1;", "map<int32, string> pace = 1;"),
    ],
)
def test_an_incompatible_change_names_the_field(db, old, new):
    def kind(fields):
        return class_of(
            f'syntax = "proto2"; message M {{ optional L l = 9; }} message L {{{fields}}}'
        )

    db.insert("t", message := kind(old)(l={}))
    assert "pace" in refusal(db, b"", proto=kind(new)).lower()
    assert_holds_messages(db, [message])


def test_other_incompatible_changes(db):
    db.insert("t", class_of("enum E { A = 0; B = 1; } message M { E e = 1; }")())
    for text, name, word in [
        ("enum E { A = 0; B = 1; } message M { optional E e = 1; }", "M", "presence"),
        ("enum E { A = 0; B = 2; } message M { E e = 1; }", "M", '"B"'),
        ("message Other {}", "Other", "Other"),
    ]:
        assert word in refusal(db, b"", proto=class_of(text, name))


_HOLDER = "message M { repeated L all = 1; map<string, L> named = 2; L one = 3; }"


@EVERY_LAYOUT
@pytest.mark.parametrize("place", ["all", "named", "one"])
def test_stored_unknown_fields_that_a_later_schema_names(db, layout, place):
    old = class_of("message L { int32 n = 1; } " + _HOLDER)
    new = class_of("message L { int32 n = 1; int32 qty = 9; } " + _HOLDER)
    leaf = {"n": 2, "qty": 7}
    message = new(**{place: {"all": [leaf], "named": {"a": leaf}, "one": leaf}[place]})
    db.insert("t", old(one={"n": 1}), layout=layout)
    assert load(db, old, [message]).unknown_fields == 1
    db.insert("t", new())
    assert_holds_messages(db, [new(one={"n": 1}), message, new()])
    assert not any("$unknown" in node.path for node in db.table("t").schema)


def test_stored_unknown_fields_that_a_later_schema_contradicts(db):
    old = class_of("message M { int32 n = 1; }")
    wire = encode(1, VARINT, 1) + encode(2, VARINT, 1)
    load(db, old, [wire])
    new = class_of("message M { int32 n = 1; string name = 2; }")
    assert '"name"' in refusal(db, ONE, proto=new)
    assert exported_wires(db.table("t")) == [wire]


def test_a_renamed_enum_value_is_an_alias(db):
    db.insert("t", class_of("enum E { A = 0; B = 1; } message M { E e = 1; }")(e="B"))
    new = class_of("enum E { NONE = 0; BEE = 1; } message M { E e = 1; }")
    db.insert("t", [new(e="BEE"), new()])
    assert column(db, "SELECT e FROM t WHERE e IN ('BEE', 'NONE')") == ["B", "B", "A"]


def test_a_name_beside_a_class_or_a_module(db):
    for proto in (duration_pb2, duration_pb2.Duration):
        assert "Nonsense" in refusal(db, ONE, proto=proto, message="Nonsense")
        db.import_protobuf("t", io.BytesIO(ONE), proto=proto, message="Duration")
    assert column(db, "SELECT seconds FROM t") == [1, 1]
