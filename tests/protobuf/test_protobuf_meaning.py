"""What fields mean in SQL: defaults, presence, bytes, times and unsigned integers."""

from datetime import datetime

import pyarrow as pa
import pytest

import steed
from tests.protobuf.library import class_of, every_feature
from tests.protobuf.tables import assert_holds_messages, column, load
from tests.support.routes import explained, exported

pytestmark = pytest.mark.parametrize("route", ["default", "row", "both"])

Three, Two = every_feature("three"), every_feature("two")
Event = class_of(
    'import "google/protobuf/timestamp.proto";'
    " message M { int32 n = 1; google.protobuf.Timestamp at = 2; bytes b = 3; uint64 u = 4; }"
)
SECOND = 1686298500  # 2023-06-09 08:15:00


def rows(db, query):
    return db.sql(query).fetchall()


def test_aggregates_count_defaults_under_a_present_parent(db):
    db.insert("t", [Three(id=6, leaf={"n": 9}), Three(leaf={}), Three(faults=4)])
    query = "SELECT avg(id), min(id), count(id), avg(leaf.n), count(leaf.n), avg(faults) FROM t"
    assert rows(db, query) == [(2, 0, 3, 4.5, 2, 4)]
    assert rows(db, "SELECT id, count(*) FROM t GROUP BY id ORDER BY id") == [(0, 2), (6, 1)]
    assert column(db, "SELECT typeof(leaf.name) FROM t") == ["string", "string", "missing"]


def test_defaults_in_arrays_and_maps(db):
    leaves = [{"n": 4}, {}, {"name": "x"}]
    db.insert("t", [Three(leaves=leaves, maps={"leaves": {"a": {}}}), Three()])
    assert column(db, "SELECT leaves.n FROM t") == [[4, 0, 0], []]
    assert column(db, "SELECT leaves[1].n FROM t") == [0, None]
    assert column(db, "SELECT len(leaves) FROM t") == [3, 0]
    assert column(db, "SELECT 0 = ANY(leaves.n) FROM t") == [True, False]
    assert column(db, "SELECT l.name FROM t, unnest(leaves) AS l") == ["", "", "x"]
    assert column(db, "SELECT list_transform(leaves, l -> l.n + 1) FROM t") == [[5, 1, 1], []]
    assert column(db, "SELECT e.value.n FROM t, unnest(entries(maps.leaves)) AS e") == [0]
    assert column(db, "SELECT keys(leaves[1]) FROM t") == [["marks", "n", "name"], None]
    assert column(db, "SELECT s.l.n FROM (SELECT leaves[1] AS l FROM t) AS s") == [0, None]


def test_an_object_equals_itself_whether_its_defaults_were_written_or_not(db):
    load(db, Three, [b"\x52\x00", b"\x52\x02\x08\x00"])
    assert column(db, "SELECT count(*) FROM t GROUP BY leaf") == [2]
    assert column(db, "SELECT leaf = {'n': 0, 'name': '', 'marks': []} FROM t") == [True, True]


def test_declared_defaults(db):
    db.insert("t", [Two(saddle={"size": 15}), Two(saddle={}), Two()])
    assert rows(db, "SELECT saddle.size, saddle.size IS MISSING, saddle.size IS NULL FROM t") == [
        (15, False, False),
        (17, True, False),
        (None, True, True),
    ]
    assert rows(db, "SELECT avg(saddle.size), sum(brand) FROM t") == [(16, 12)]
    assert column(db, "SELECT saddle FROM t") == [{"size": 15, "strap": []}, {"strap": []}, None]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT t.saddle['size'] FROM t",
        "SELECT s.size FROM (SELECT saddle AS s FROM t)",
        "SELECT saddle.size FROM (SELECT * FROM t)",
        "SELECT s.size FROM t, unnest([saddle]) AS s",
        "SELECT coalesce(saddle, saddle).size FROM t",
        "SELECT saddle['si' || name] FROM t",
    ],
)
def test_a_declared_default_by_any_way_to_it(db, query):
    db.insert("t", Two(id=1, name="ze", saddle={}))
    assert column(db, query) == [17]


def test_a_declared_default_is_not_invented_for_an_unmatched_row(db):
    db.insert("t", Two(id=1))
    db.insert("j", [{"id": 1}, {"id": 2}])
    query = "SELECT t.brand FROM j LEFT JOIN t ON j.id = t.id ORDER BY j.id"
    assert column(db, query) == [4, None]


def test_statistics_do_not_drop_rows_that_have_a_default(db):
    for part in ([Three(id=5, leaf={"name": "m"}), Three(leaf={})], [Three(leaf={})]):
        db.insert("t", part)
    for part in ([Two(saddle={"size": 30}), Two(saddle={})], [Two(saddle={})]):
        db.insert("u", part)
    for table, condition in [
        ("t", "id = 0"),
        ("t", "id < 5"),
        ("t", "id IN (0, 77)"),
        ("t", "id BETWEEN -1 AND 1"),
        ("t", "id <> 5"),
        ("t", "leaf.name = ''"),
        ("t", "leaf.name < 'a'"),
        ("u", "saddle.size = 17"),
        ("u", "20 > saddle.size"),
    ]:
        assert column(db, f"SELECT count(*) FROM {table} WHERE {condition}") == [2], condition


def test_statistics_still_prune_where_the_default_cannot_pass(db):
    db.insert("t", [Three(id=5), Three()])
    db.insert("t", [Three(id=50), Three()])
    assert "1 of 2 parts" in explained(db, "SELECT count(*) FROM t WHERE id > 10")


def test_declared_fields_that_never_occurred(db):
    db.insert("t", Three(id=1))
    query = "SELECT last, note, leaves, leaves.n, child.child.child.leaf.n, maps.by_string.x FROM t"
    assert rows(db, query) == [(0, None, [], [], None, None)]
    assert rows(db, "SELECT count(*) FROM t WHERE excuse = 'x' OR at > '2020-01-01'") == [(0,)]
    assert rows(db, "SELECT count(*) FROM t, unnest(children) AS c WHERE c.id = 0") == [(0,)]
    with pytest.raises(steed.QueryError, match="faults"):
        db.sql("SELECT child.child.falts FROM t")


def test_enums(db):
    db.insert("t", [Three(scalars={"a_gait": gait}) for gait in ("WALK", "JOG", 6, "BACK")])
    assert column(db, "SELECT scalars.a_gait FROM t") == ["WALK", "TROT", 6, "BACK"]
    assert column(db, "SELECT count(*) FROM t WHERE scalars.a_gait = 'WALK'") == [1]
    assert column(db, "SELECT count(*) FROM t WHERE scalars.a_gait = 6") == [1]


@pytest.mark.parametrize("constant", ["'JOG'", "1"])
def test_an_enum_by_its_alias_or_number_is_found_or_refused(db, constant):
    db.insert("t", [Three(gait="JOG"), Three(gait=6)])
    try:
        assert column(db, f"SELECT count(*) FROM t WHERE gait = {constant}") == [1]
    except steed.Error as error:
        assert "TROT" in str(error)


def test_bytes(db):
    values = [b"\xff", b"", b"a\0", b"a", b"\xff", b"\x80" * 20]
    db.insert("t", [Event(b=value) for value in values])
    assert column(db, "SELECT hex(b) FROM t") == [value.hex().upper() for value in values]
    assert column(db, "SELECT b FROM t ORDER BY b") == sorted(values)
    assert column(db, "SELECT count(*) FROM t GROUP BY b ORDER BY b") == [1, 1, 1, 1, 2]
    assert column(db, "SELECT count(*) FROM t WHERE b = unhex('fF')") == [2]
    assert column(db, "SELECT count(*) FROM t WHERE b > ?", [b"a"]) == [4]
    assert column(db, "SELECT count(*) FROM t AS x JOIN t AS y ON x.b = y.b") == [8]
    assert rows(db, "SELECT min(b), max(b), min(typeof(b)) FROM t") == [(b"", b"\xff", "bytes")]
    assert db.sql("SELECT b FROM t").to_arrow()["b"] == pa.chunked_array([values], pa.binary())
    assert [line["b"] for line in exported(db.table("t"))][:3] == ["/w==", "", "YQA="]
    for query in ("SELECT unhex('xy')", "SELECT 1 FROM t WHERE b = 'a'", "SELECT sum(b) FROM t"):
        with pytest.raises(steed.Error):
            rows(db, query)


@pytest.fixture
def times(db):
    nanos = [123456789, 123456788, 123456000, 0]
    db.insert("t", [Event(n=n, at={"seconds": SECOND, "nanos": x}) for n, x in enumerate(nanos)])
    return nanos


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("t.at = '2023-06-09T08:15:00.123456789Z'", [0]),
        ("t.at > '2023-06-09T10:15:00.123456788+02:00'", [0]),
        ("t.at = TIMESTAMP '2023-06-09 08:15:00.123456'", [2]),
        ("t.at <= '2023-06-09 08:15:00.123456788'::TIMESTAMP_NS", [1, 2, 3]),
        ("t.at IN ('2023-06-09 08:15:00', '2023-06-09 08:15:00.123456788')", [1, 3]),
        ("t.at BETWEEN DATE '2023-06-09' AND '9999-01-01'", [0, 1, 2, 3]),
        ("t.at::DATE = '2023-06-09' AND t.at::TIMESTAMP = t.at", [2, 3]),
    ],
)
def test_comparisons_see_nanoseconds(db, times, condition, expected):
    assert column(db, f"SELECT n FROM t WHERE {condition}") == expected


def test_times_keep_nanoseconds(db, times):
    assert column(db, "SELECT n FROM t ORDER BY t.at") == [3, 2, 1, 0]
    assert column(db, "SELECT count(DISTINCT t.at) FROM t") == [4]
    (latest,) = column(db, "SELECT max(t.at) FROM t")
    assert latest.isoformat() == "2023-06-09T08:15:00.123456789"
    query = "SELECT n FROM t WHERE t.at = ?"
    assert column(db, query, [latest]) == [0]
    assert column(db, query, [steed.Timestamp.of(latest, 788)]) == [1]
    assert column(db, query, [datetime(2023, 6, 9, 8, 15, 0, 123456)]) == [2]
    arrow = db.sql("SELECT t.at FROM t").to_arrow()["at"]
    assert arrow.type.unit == "ns"
    assert arrow.cast(pa.int64()).to_pylist() == [SECOND * 10**9 + x for x in times]
    assert exported(db.table("t"))[0]["at"] == "2023-06-09T08:15:00.123456789Z"


def test_the_first_and_last_times_beside_others(db):
    seconds = [SECOND, -62135596800, 253402300799]
    db.insert("t", [Event(n=n, at={"seconds": s}) for n, s in enumerate(seconds)])
    moments = [datetime(2023, 6, 9, 8, 15), datetime.min, datetime.max.replace(microsecond=0)]
    assert column(db, "SELECT n FROM t ORDER BY t.at") == [1, 0, 2]
    assert column(db, "SELECT n FROM t WHERE t.at > '2000-01-01'") == [0, 2]
    assert db.sql("SELECT t.at FROM t").to_arrow()["at"].to_pylist() == moments
    assert [line["at"] for line in exported(db.table("t"))] == [
        f"{moment.isoformat()}Z" for moment in moments
    ]


def test_uint64_is_exact(db):
    values = [2**64 - 1, 2**64 - 2, 2**63, 2**63 - 1, 0]
    db.insert("t", [Event(u=value) for value in values])
    assert column(db, "SELECT u FROM t ORDER BY u") == sorted(values)
    assert rows(db, "SELECT sum(u), max(u), count(DISTINCT u) FROM t") == [
        (sum(values), 2**64 - 1, 5)
    ]
    assert column(db, f"SELECT u FROM t WHERE u = {2**64 - 2}") == [2**64 - 2]
    assert column(db, "SELECT u FROM t WHERE u > ?", [2**63]) == values[:2]
    assert [type(u) for u in column(db, "SELECT u FROM t")] == [int] * 5
    assert [int(u) for u in db.sql("SELECT u FROM t").to_arrow()["u"].to_pylist()] == values


def test_arrow_of_a_recursive_type(db):
    node = class_of("message M { int32 n = 1; M next = 2; repeated M kids = 3; }")
    db.insert("t", [node(n=1, next={"next": {"n": 3}}, kids=[{}]), node()])
    first, second = db.sql("SELECT * FROM t").to_arrow().to_pylist()
    assert (first["next"]["n"], first["next"]["next"]["n"], first["kids"][0]["n"]) == (0, 3, 0)
    assert second == {"n": 0, "next": None, "kids": []}


def test_well_known_types_read_as_plain_values(db):
    message = Three(known={"a_int32": {}, "a_string": {"value": "x"}})
    record = {"a": [1.5, None, {"b": True}], "c": "d"}
    message.known.record.update(record)
    db.insert("t", [message, Three(known={})])
    query = "SELECT known.a_int32 + 1, known.a_string || 'y', known.record.a[2].b FROM t"
    assert rows(db, query) == [(1, "xy", True), (None, None, None)]
    assert column(db, "SELECT known.record FROM t") == [record, None]


def test_a_join_with_json(db):
    db.insert("t", [Event(n=0, u=2**64 - 1), Event(n=1, u=7), Event(n=2)])
    db.insert("j", [{"k": 2**64 - 1, "s": "most"}, {"k": 0, "s": "none"}, {"k": 7.0, "s": "seven"}])
    assert column(db, "SELECT s FROM t JOIN j ON u = k ORDER BY n") == ["most", "seven", "none"]


def test_insert(db):
    messages = [Three(id=n) for n in range(4)]
    db.insert("t", messages[0])
    db.insert("t", (message for message in messages[1:]))
    db.insert("t", [])
    db.insert("j", {"id": 1})
    for table, documents in [
        ("t", [{"id": 1}]),
        ("t", [Three(), {"id": 1}]),
        ("t", [Three(), Two()]),
        ("t", [Two()]),
        ("j", [Three()]),
        ("j", [{"id": 1}, Three()]),
        ("u", [Two(strict={})]),
    ]:
        with pytest.raises(steed.Error):
            db.insert(table, documents)
    assert db.tables() == ["j", "t"]
    assert db.table("t").message_type == "three.All"
    assert_holds_messages(db, messages)


def test_a_name_that_an_enum_lacks_is_refused(db):
    kind = class_of(
        "enum E { KIND_NONE = 0; KIND_SERVER = 2; } message M { E e = 1; repeated E all = 2; }"
    )
    db.insert("t", [kind(e=2, all=[2]), kind()])
    for term in ("e = 'SERVER'", "e <> 'KIND_SERVE'", "e IN ('SERVER')", "'SERVER' = ANY(all_)"):
        with pytest.raises(steed.QueryError, match="did you mean 'KIND_SERVER'"):
            rows(db, f"SELECT 1 FROM t WHERE {term.replace('all_', 't.all')}")
    assert column(db, "SELECT count(*) FROM t WHERE e = 2") == [1]
    assert column(db, "SELECT count(*) FROM t WHERE e || '!' = 'KIND_SERVER!'") == [1]
    assert column(db, "SELECT count(*) FROM t WHERE coalesce(e, 'x') = 'x'") == [0]


def test_an_integer_finds_a_map_key(db):
    kind = class_of("message M { int32 n = 1; map<int32, int32> counts = 2; }")
    db.insert("t", kind(n=403, counts={404: 3}))
    query = "SELECT counts[404], counts[n + 1], counts['404'], counts[n] FROM t"
    assert rows(db, query) == [(3, 3, 3, None)]


def test_large_unsigned_integers_in_arrow(db):
    db.insert("t", [Event(u=2**64 - 1), Event()])
    assert db.sql("SELECT u FROM t").to_arrow()["u"] == pa.chunked_array([[2**64 - 1, 0]], "uint64")
