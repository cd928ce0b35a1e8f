"""Placed tables: each part holds what its place says, whatever wrote it."""

import io
import json
import random
import resource
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import steed
from steed.ingest import merging, placing, shredder, staging
from steed.ingest.rewriting import Swap, rewrite, turn_at
from steed.model.placement import BUCKETS, UNPLACED, Placement, partition_text
from steed_ext.buckets import buckets_of
from steed_ext.objects import from_objects, to_objects
from tests.sql.rows import order_key
from tests.support.routes import WHOLE_AND_CUT

ALL = {"partition_by": "day", "primary_index": "user.id", "sort_by": "score,n"}
EACH = [{name: value} for name, value in ALL.items()]


def events(count, start=0):
    chance = random.Random(start)
    return [
        {"n": n, "user": {"id": chance.choice([1, 1.0, "x", None, n])}}
        | chance.choice([{}, {"day": None}, {"day": 1}, {"day": 1.0}, {"day": "a"}])
        | {"score": chance.choice([None, "s", chance.randrange(9)])}
        for n in range(start, start + count)
    ]


def lines(documents):
    return io.BytesIO("".join(json.dumps(d) + "\n" for d in documents).encode())


def parts(db, name="t"):
    table = db._version_of(name)
    return [(part, to_objects(table.part(part).documents)) for part in table.parts]


def sort_key(document):
    return order_key([document.get("score"), document["n"]])


def assert_placed(db, expected):
    placement, found = db.table("t").placement, []
    for part, documents in parts(db):
        found += documents
        texts = {partition_text(document.get("day")) for document in documents}
        assert {part.partition} == (texts if placement.partition_by else {""})
        buckets = buckets_of(from_objects(d.get("user", {}).get("id") for d in documents))
        assert all(part.low <= bucket < part.high for bucket in buckets)
        assert part.high - part.low == (4096 if placement.primary_index else BUCKETS)
        assert not placement.sort_by or documents == sorted(documents, key=sort_key)
    assert Counter(map(order_key, found)) == Counter(map(order_key, expected))
    assert db.check().ok


@WHOLE_AND_CUT
@pytest.mark.parametrize("options", [*EACH, ALL], ids=str)
def test_every_route_of_an_append_keeps_the_placement(db, options, tmp_path):
    documents = events(60)
    summary = db.import_json("t", lines(documents), **options)
    assert summary.documents == 60
    db.insert("t", events(9, 100))
    db.import_json("t", lines(events(9, 200)), commit_every="1s", **options)
    db.sql("INSERT INTO t (n, day) VALUES (300, 'b')")
    pq.write_table(pa.table({"n": [401, 400], "day": [2, 3]}), tmp_path / "more.parquet")
    db.import_parquet("t", tmp_path / "more.parquet")
    documents += [*events(9, 100), *events(9, 200), {"n": 300, "day": "b"}]
    assert_placed(db, [*documents, {"n": 401, "day": 2}, {"n": 400, "day": 3}])


@pytest.mark.parametrize("route", ["tiny", "tiny-threads"])
def test_sorted_parts_do_not_overlap_and_ties_keep_their_order(db):
    documents = events(300)
    db.import_json("t", lines(documents), sort_by="score")
    assert len(parts(db)) > 10
    assert list(db.table("t").documents()) == sorted(documents, key=lambda d: order_key(d["score"]))


@pytest.mark.parametrize("route", ["tiny-threads"])
def test_many_lots(db, monkeypatch):
    monkeypatch.setattr(staging, "LOT_BYTES", 2000)
    db.import_json("t", lines(events(200)), **ALL)
    assert_placed(db, events(200))


def test_input_that_is_in_place_is_not_sorted(db, monkeypatch):
    monkeypatch.setattr(shredder, "PART_DOCUMENTS", 10)
    monkeypatch.delattr(placing, "_sorted")
    db.import_json("t", lines({"n": n} for n in range(40)), partition_by="n // 20")
    assert [part.partition for part, _ in parts(db)] == ["0", "0", "1", "1"]


def test_keys_keep_the_order_of_the_input(db):
    db.insert("t", [{"z": 1, "b": 1}, {"a": 1, "z": 0}], partition_by="z")
    db.insert("u", [{"z": 1, "b": 1}, {"a": 1, "z": 0}])
    assert db.sql("FROM t").columns == db.sql("FROM u").columns


def test_many_partitions_take_few_open_files(db):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        db.insert("t", ({"n": n} for n in range(1200)), partition_by="n % 600")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [part.documents for part, _ in parts(db)] == [2] * 600


def test_too_many_partitions(db, monkeypatch):
    with pytest.raises(steed.InputError, match="more than 20,000 partitions"):
        db.insert("t", ({"n": n} for n in range(20_001)), partition_by="n")
    monkeypatch.setattr(staging, "MOST_PARTITIONS", 2)
    db.insert("t", [{"n": 1}, {"n": 2}], partition_by="n")
    with pytest.raises(steed.InputError, match="the limit for a table"):
        db.insert("t", {"n": 3})


@pytest.mark.parametrize(
    ("options", "fragment"),
    [
        ({"partition_by": "dya"}, 'did you mean "day"'),
        ({"partition_by": "DAY"}, "write day"),
        ({"sort_by": "n,user.idd"}, 'did you mean "user.id"'),
        ({"primary_index": "usr.id"}, 'did you mean "user"'),
        ({"primary_index": "tags.a"}, "across the array tags"),
        ({"primary_index": "n,day"}, "one path"),
        ({"partition_by": "n, day"}, "one expression"),
        ({"partition_by": "n FROM t"}, "one expression"),
        ({"partition_by": "now()::DATE"}, "same value every time"),
        ({"partition_by": "random() < 0.5"}, "same value every time"),
        ({"partition_by": "(SELECT 1)"}, "subquery"),
        ({"partition_by": "max(n)"}, "aggregate"),
        ({"partition_by": "row_number() OVER ()"}, "window"),
        ({"partition_by": "mine(n)"}, "no function mine"),
        ({"partition_by": "tags"}, "document 1: .* tags is an array"),
        ({"partition_by": 1}, "must be a str"),
        ({"sort_by": [1]}, "must be a str"),
        ({"fallback": True}, "segment"),
    ],
    ids=str,
)
def test_refusals(db, options, fragment):
    db.create_function("mine", abs)
    with pytest.raises(steed.Error, match=fragment):
        db.insert("t", {"n": 1, "day": 1, "user": {"id": 1}, "tags": [{"a": 1}]}, **options)
    assert db.tables() == []


def test_an_append_cannot_change_the_placement_and_a_replace_can(db):
    db.insert("t", events(9), **ALL)
    kept = Placement("day", (("score",), ("n",)), ("user", "id"))
    db.insert("t", {"n": 9, "DAY": 5}, partition_by=" day ")
    assert_placed(db, [*events(9), {"n": 9, "DAY": 5}])
    for other in ({"partition_by": "n"}, {"sort_by": "score"}, {"primary_index": ""}):
        with pytest.raises(steed.UsageError, match="--replace"):
            db.insert("t", events(1), **other)
    db.import_json("t", lines(events(9)), replace=True)
    assert db.table("t").placement == kept
    db.import_json("t", lines(events(9)), replace=True, sort_by=["n"])
    assert db.table("t").placement == Placement(sort_by=(("n",),))
    db.import_json("t", lines(events(9)), replace=True, sort_by="")
    assert db.table("t").placement == UNPLACED


@pytest.mark.parametrize(("ours", "theirs"), [(ALL, {}), ({}, ALL)])
def test_a_race_to_create_the_table_mixes_nothing(tmp_path, ours, theirs):
    with steed.connect(tmp_path) as db, steed.connect(tmp_path) as other:

        def overtaken():
            yield from events(9)
            other.insert("t", events(9, 9), **theirs)

        with pytest.raises(steed.StorageError, match="another placement"):
            db.insert("t", overtaken(), **ours)
        assert_placed(db, events(9, 9))


DATED = (
    '{"at": "2024-01-01"}\n\n{"at":\n "soon"}\nnot JSON\n'
    + '{"at": "2024-01-02"}\n' * 40
    + '{"at": [1]} {"at": "later"}\n{}\n'
)


@WHOLE_AND_CUT
def test_a_document_with_no_partition_is_a_bad_record(db, write):
    file = write(DATED)
    with pytest.raises(steed.InputError, match=r'input.json, line 3: .*"soon"'):
        db.import_json("t", file, partition_by='"at"::DATE')
    assert db.tables() == []
    summary = db.import_json("t", file, partition_by='"at"::DATE', skip_bad=True)
    assert (summary.documents, summary.rejected) == (42, 4)
    assert db.sql("SELECT documents, size FROM steed_imports").fetchall() == [(42, len(DATED))]
    assert db.sql(
        "SELECT line, raw, contains(error, 'later') FROM steed_rejects ORDER BY ALL"
    ).fetchall() == [
        (3, '{"at":"soon"}', False),
        (5, "not JSON", False),
        (46, '{"at":"later"}', True),
        (46, '{"at":[1]}', False),
    ]
    counts = Counter()
    for part, _ in parts(db):
        counts[part.partition] += part.documents
    assert counts == {str(date(2024, 1, 1)): 1, "2024-01-02": 40, "null": 1}


def test_a_live_stream_keeps_what_came_before_such_a_document(db):
    with pytest.raises(steed.InputError, match="line 3"):
        db.import_json(
            "t", lines({"n": n} for n in (1, 2, "x", 3)), partition_by="n + 1", commit_every=60
        )
    assert list(db.table("t").documents()) == [{"n": 1}, {"n": 2}]


def test_an_append_of_the_wrong_kind_alone_is_a_bad_record_too(db):
    db.insert("t", {"n": 1}, partition_by="n + 1")
    assert db.import_json("t", lines([{"n": "x"}]), skip_bad=True).rejected == 1


@WHOLE_AND_CUT
def test_a_bad_row_of_parquet_is_named(db, tmp_path):
    file = tmp_path / "rows.parquet"
    pq.write_table(pa.table({"s": ["1"] * 30 + ["x", "2"]}), file, row_group_size=8)
    with pytest.raises(steed.InputError, match=r"rows\.parquet, row 31"):
        db.import_parquet("t", file, partition_by="s::INT")
    assert db.import_json("t", file, partition_by="s::INT", skip_bad=True).documents == 31
    assert db.sql("SELECT documents FROM steed_imports").fetchall() == [(31,)]


@pytest.mark.parametrize("options", [*EACH, ALL], ids=str)
def test_merges_keep_the_parts_of_each_place_few(db, options):
    for start in range(0, 160, 10):
        db.insert("t", events(160)[start : start + 10], **options)
    assert max(Counter(part.place for part, _ in parts(db)).values()) <= merging.MOST_SMALL_PARTS
    assert_placed(db, events(160))
    db.compact()
    assert set(Counter(part.place for part, _ in parts(db)).values()) == {1}
    db.table("t").convert("row")
    assert_placed(db, events(160))


def test_compact_leaves_a_sorted_table_in_one_order(db, monkeypatch):
    monkeypatch.setattr(shredder, "PART_DOCUMENTS", 10)
    for start in range(0, 60, 20):
        db.insert("t", events(60)[start : start + 20], sort_by="score,n")
    db.compact()
    assert list(db.table("t").documents()) == sorted(events(60), key=sort_key)
    before = parts(db)
    db.compact()
    assert len(before) == 6
    assert parts(db) == before


def test_the_command_takes_a_placement(tmp_path, write):
    file, path = write(lines(events(30)).getvalue()), tmp_path / "db"
    options = ["--partition-by", "day", "--primary-index", "user.id", "--sort-by", "score,n"]
    for given in (options, []):
        command = [sys.executable, "-m", "steed", "import", path, "t", file, *given]
        subprocess.run(command, check=True, capture_output=True)
    with steed.connect(path) as db:
        assert db.table("t").placement == Placement("day", (("score",), ("n",)), ("user", "id"))
        assert_placed(db, events(30) * 2)


def test_a_delete_of_whole_partitions_rewrites_nothing(db):
    db.insert("t", events(60), **ALL)
    before = [part for part, _ in parts(db)]
    db.sql("DELETE FROM t WHERE day IS NULL")
    assert [part for part, _ in parts(db)] == [p for p in before if p.partition != "null"]
    db.sql("DELETE FROM t WHERE n % 2 = 0")
    assert_placed(db, [d for d in events(60) if d.get("day") and d["n"] % 2])


@pytest.mark.parametrize("route", ["default", "tiny-threads"])
@pytest.mark.parametrize(
    ("assignment", "change"),
    [
        ("day = n % 2", lambda d: {"day": d["n"] % 2}),
        ("user = {'id': -n}", lambda d: {"user": {"id": -d["n"]}}),
        ("user.id = 7", lambda d: {"user": {"id": 7}}),
        ("score = -n", lambda d: {"score": -d["n"]}),
        ("other = 1", lambda d: {"other": 1}),
    ],
)
def test_an_update_moves_documents(db, assignment, change):
    db.insert("t", events(60), **ALL)
    db.sql(f"UPDATE t SET {assignment} WHERE n % 3 = 0")
    assert_placed(db, [d if d["n"] % 3 else d | change(d) for d in events(60)])


def test_an_update_cannot_leave_a_document_with_no_partition(db):
    db.insert("t", events(9), **ALL)
    with pytest.raises(steed.DataError, match="no partition"):
        db.sql("UPDATE t SET day = [1] WHERE n = 3")
    assert_placed(db, events(9))


def test_a_wide_part_is_split(db, monkeypatch):
    store = db._store
    with monkeypatch.context() as patch:
        patch.setattr(store, "bucket_ranges", lambda: [(0, BUCKETS)])
        db.insert("t", events(90), **ALL)
    with turn_at(store, "t") as table:

        def split(transaction, part):
            return Swap([part], placing.split_part(transaction, table, part, store.bucket_ranges()))

        rewrite(store, db._workers, table, table.parts, split)
    assert_placed(db, events(90))


def _proto(write, colours):
    text = f"""syntax = "proto3"; enum Colour {{ {colours} }}
        message M {{ Colour colour = 1; int32 n = 2; }}"""
    return write(text, f"{len(colours)}/m.proto")


def test_protobuf_is_placed_by_its_defaults_and_again_under_a_newer_schema(db, write):
    wire = b"\x02\x10\x05" + b"\x00" + b"\x04\x08\x01\x10\x02"
    old, new = _proto(write, "RED = 0;"), _proto(write, "RED = 0; BLUE = 1;")
    db.import_protobuf("t", io.BytesIO(wire), proto=old, partition_by="colour", sort_by="n")
    db.table("t").export(exported := io.BytesIO(), framing="varint")
    assert exported.getvalue() == b"\x04\x10\x02\x08\x01" + b"\x00" + b"\x02\x10\x05"
    db.import_protobuf("t", io.BytesIO(b"\x02\x08\x01"), proto=new)
    found = defaultdict(list)
    for part, documents in parts(db):
        found[part.partition] += [document["n"] for document in documents]
    assert found == {'"RED"': [0, 5], '"BLUE"': [2, 0]}


def test_a_bad_message_is_named_by_its_byte(db, write):
    file = write(b"\x02\x10\x05\x02\x10\x07", "m.bin")
    options = {"proto": _proto(write, "RED = 0;"), "partition_by": "if(n = 7, [n], n)"}
    with pytest.raises(steed.InputError, match=r"m\.bin, byte 4"):
        db.import_protobuf("t", file, **options)
    db.import_protobuf("t", file, skip_bad=True, **options)
    assert db.sql('SELECT "offset", raw FROM steed_rejects').fetchall() == [(4, "\x10\x07")]
