"""Pruning by partition and by primary index: it leaves out much, and changes no answer."""

import re
from datetime import datetime, timedelta
from random import Random

import pytest

import steed
from steed.storage.store import TableVersion

START = datetime(1969, 12, 29)
DAY = 86_400_000_000
MOMENTS = [START + timedelta(hours=6 * n, microseconds=-(n % 2)) for n in range(1, 25)]


def event(n, moment):
    us = (moment - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    shifted = (moment + timedelta(hours=5)).isoformat() + "+05:00"
    return {
        "n": n,
        "ts": moment,
        "us": us,
        "secs": us / 1e6 + 0.25,
        "iso": moment.isoformat(),
        "zoned": shifted,
        "name": f"user {n % 5}",
        "mixed": [1, 1.0, "1", 2.5, True, "x"][n % 6],
    }


DOCUMENTS = [event(*pair) for pair in enumerate(MOMENTS)]
DOCUMENTS += [{"n": 100}, dict.fromkeys(DOCUMENTS[0]) | {"n": 101}]


@pytest.fixture(scope="module")
def placed():
    """Gives the name of a table that is placed so. The table `plain` is not."""
    with steed.connect() as db:
        db.insert("plain", DOCUMENTS)
        names = {}

        def table(**placement):
            if (key := repr(placement)) not in names:
                names[key] = f"t{len(names)}"
                db.insert(names[key], DOCUMENTS, **placement)
            return db, names[key]

        yield table


def answer(db, table, where):
    try:
        return db.sql(f"SELECT n FROM {table} WHERE {where} ORDER BY n").fetchall()
    except steed.DataError:
        return "error"


def kept(db, table, where, noun="partition"):
    plan = str(db.sql(f"EXPLAIN SELECT n FROM {table} WHERE {where}").fetchall())
    return int(re.search(rf"(\d+)( of \d+)? {noun}", plan)[1])


@pytest.mark.parametrize(
    ("partition_by", "where", "count"),
    [
        ("ts::DATE", "ts::DATE = '1970-01-02'", 1),
        ("ts::DATE", "ts >= '1970-01-01' AND ts < '1970-01-02'", 1),
        ("ts::DATE", "ts BETWEEN '1970-01-01' AND '1970-01-02'", 2),
        ("ts::DATE", "ts < '1969-12-30' OR ts >= '1970-01-04'", 2),
        ("ts::DATE", "date_trunc('hour', ts) = '1969-12-30 05:00'", 1),
        ("ts::DATE", "year(ts) = 1969", 3),
        ("ts::DATE", "dayofweek(ts::DATE) IN (1, 2)", 2),
        ("ts::DATE", "ts::DATE IS NULL", 1),
        ("ts::DATE", "ts < '1900-01-01'", 0),
        ("ts::DATE", "hour(ts) = 12", 8),
        ("zoned::DATE", "zoned::TIMESTAMP >= '1970-01-03'", 2),
        ("zoned::DATE", "date_trunc('month', zoned::TIMESTAMP) = '1969-12-01'", 3),
        (
            "zoned::DATE",
            "zoned = '1970-01-01T04:59:59.999999+05:00'",
            8,
        ),  # It refuses other spellings.
        ("zoned::DATE", "zoned >= '1970-01-01'", 8),
        ("date_trunc('day', ts)", "ts::DATE IN ('1969-12-31', '1970-01-03')", 2),
        ("date_trunc('day', ts)", "strftime(date_trunc('day', ts), '%d') = '02'", 1),
        (f"us // {DAY}", f"us >= {DAY} AND us < {2 * DAY}", 1),
        (f"us // {DAY}", "make_timestamp(us)::DATE = '1969-12-31'", 2),
        ("make_timestamp(us)::DATE", f"us BETWEEN 0 AND {DAY - 1}", 1),
        ("to_timestamp(secs)::DATE", "secs BETWEEN 100 AND 200", 1),
        ("left(iso, 10)", "iso >= '1970-01-01' AND iso < '1970-01-03'", 2),
        ("n % 4", "n IN (5, 9)", 1),
        ("name", "name LIKE '%3'", 1),
        ("name", "name IS MISSING", 1),
        ("mixed", "mixed = 2.5", 1),
        ("mixed", "mixed = 1", 2),
        ("mixed", "mixed::VARCHAR = '1.0'", 6),
    ],
)
def test_partitions_are_pruned(placed, partition_by, where, count):
    db, table = placed(partition_by=partition_by)
    assert answer(db, table, where) == answer(db, "plain", where)
    assert kept(db, table, where) == count


TIMES = ["ts", "ts::DATE", "date_trunc('week', ts)", "ts + INTERVAL 7 HOUR", "zoned::TIMESTAMP"]
TIMES += ["zoned::DATE", "make_timestamp(us)", "make_timestamp(us)::DATE", "to_timestamp(secs)"]
TIMES += ["to_timestamp(us)", "TRY_CAST(name AS DATE)", "time_bucket(INTERVAL 1 MONTH, ts)"]
NUMBERS = ["us", f"us // {DAY}", f"floor(us / {DAY})", f"us // -{DAY}", "secs", "secs // 86400"]
NUMBERS += ["floor(secs / 86400)", "(us / 5e10)::TINYINT", "(us / 1e9)::TINYINT", "year(ts)"]
NUMBERS += ["us + 9223372000000000000", "mixed"]


@pytest.mark.parametrize(
    "partition_by",
    [
        *("ts::DATE", "zoned::DATE", "date_trunc('week', ts)", "year(ts)", f"us // {DAY}"),
        *("make_timestamp(us)::DATE", "floor(secs / 86400)", "mixed", "substr(iso, 1, 9)"),
    ],
)
def test_random_filters_give_the_same_rows_or_errors(placed, partition_by):
    db, table = placed(partition_by=partition_by)
    chance = Random(partition_by)
    related = re.search(r"\b(ts|zoned|us|secs|mixed|iso)\b", partition_by)[0]
    operands = [each for each in (*TIMES, *NUMBERS, "iso") if re.search(rf"\b{related}\b", each)]

    def term():
        operand = chance.choice(operands)
        moment = START + timedelta(chance.randrange(8), microseconds=chance.choice([-1, 0, 0, 1]))
        value = f"'{moment.isoformat()}'"
        if operand in NUMBERS:
            value = chance.randrange(-3, 4) * chance.choice([1, 86400, DAY])
            value = chance.choice([value, value - 1, value + 0.25, 1970])
        sign = chance.choice(["=", "<", "<=", ">", ">=", "<>"])
        return f"{operand} {sign} {value}"

    for _ in range(40):
        where = chance.choice(["{}", "{} AND {}", "{} OR {}", "NOT ({})"]).format(term(), term())
        assert answer(db, table, where) == answer(db, "plain", where), where


@pytest.mark.parametrize(
    ("index", "where", "count"),
    [
        ("n", "n = 7", 1),
        ("n", "n = 7.0 AND us > 0", 1),
        ("n", "n IN (3, 4) OR n = 3", 2),
        ("name", "name = 'user 2'", 1),
        ("ts", "ts = '1970-01-01'", 1),
        ("mixed", "mixed = 'x'", 1),
        ("n", "n > 7", None),
        ("n", "n = 7 OR us > 0", None),
        ("mixed", "mixed = 1", None),
        ("mixed", "mixed = '2.5'", None),
    ],
)
def test_a_lookup_reads_its_own_ranges(placed, index, where, count):
    db, table = placed(primary_index=index)
    assert answer(db, table, where) == answer(db, "plain", where)
    assert kept(db, table, where, "range") == (count or len(db.table(table).inspect().parts))


def test_a_key_inside_an_array_is_still_an_error(db):
    db.insert("t", [{"n": n, "id": key} for n, key in enumerate([5, [5]])], primary_index="id")
    assert answer(db, "t", "id = 5") == "error"


@pytest.mark.parametrize(
    ("syntax", "declared", "default"),
    [("proto3", "int32 key = 2", 0), ("proto2", "optional int32 key = 2 [default = 7]", 7)],
)
@pytest.mark.parametrize("option", ["partition_by", "primary_index"])
def test_a_protobuf_default_is_found(db, write, syntax, declared, default, option):
    schema = f'syntax = "{syntax}"; message M {{ optional int32 n = 1; {declared}; }}'
    messages = bytes([2, 8, 1, 4, 8, 2, 16, 5])  # {n: 1}, and {n: 2, key: 5}.
    source = {"proto": write(schema, "m.proto"), "message": "M", "framing": "varint"}
    db.import_protobuf("t", write(messages, "m.pb"), **source, **{option: "key"})
    assert answer(db, "t", f"key = {default}") == [(1,)]
    assert answer(db, "t", "key = 5") == [(2,)]


def test_no_part_of_another_place_is_read(tmp_path, monkeypatch):
    with steed.connect(tmp_path / "db") as db:
        db.insert("t", DOCUMENTS, partition_by="ts::DATE", primary_index="n")
    opened, read = [], TableVersion.part
    monkeypatch.setattr(TableVersion, "part", lambda t, part: opened.append(part) or read(t, part))
    with steed.connect(tmp_path / "db") as db:
        day = "ts >= '1970-01-02' AND ts < '1970-01-03'"
        joined = f"FROM (FROM t WHERE {day}) AS a JOIN (FROM t WHERE {day}) AS b USING (name)"
        assert db.sql(f"SELECT count(*) {joined}").fetchall() == [(4,)]
        assert db.sql(f"UPDATE t SET name = 'x' WHERE {day} AND us % 2 = 0").fetchall() == [(2,)]
        assert db.sql(f"DELETE FROM t WHERE {day} AND name = 'x'").fetchall() == [(2,)]
        assert {part.partition for part in opened} == {"1970-01-02"}
        opened.clear()
        assert db.sql("SELECT name FROM t WHERE n = 3").fetchall() == [("user 3",)]
        assert len({part.low for part in opened}) == 1
        db.insert("few", [{"n": 3}])
        result = db.sql("SELECT name FROM t JOIN few USING (n)")
        opened.clear()  # The optimizer has sampled some.
        assert result.fetchall() == [("user 3",)]
        assert len({part.low for part in opened}) == 1


@pytest.mark.parametrize(
    ("values", "partition_by", "test", "count"),
    [
        ([START, None], "coalesce(x, '1969-12-29')", "= TIMESTAMP '1969-12-29'", 2),
        ([START, None], "coalesce(x, TIMESTAMP '1970-01-01')", "= TIMESTAMP '1970-01-01'", 1),
        (["a", START], "nullif(x, '1969-12-29')", "IS NOT NULL", 2),
        (['{"a": "b"}', 3], "x->>'a'", "IS NULL", 2),
        (['{"a": "b"}', "{}"], "x->>'a'", "IS NULL", 1),
    ],
)
def test_an_expression_that_parts_read_differently_rules_out_none(
    values, partition_by, test, count
):
    with steed.connect() as db:
        for n, value in enumerate(values):
            db.insert("t", [{"n": n, "x": value}], partition_by=partition_by)
            db.insert("plain", [{"n": n, "x": value}])
        where = f"({partition_by}) {test}"
        assert answer(db, "t", where) == answer(db, "plain", where)
        assert len(answer(db, "t", where)) == kept(db, "t", where) == count


def test_inspect_shows_skew_over_segments(tmp_path):
    with steed.connect(tmp_path / "db") as db:
        db.insert("t", [{"key": n} for n in range(400)], primary_index="key")
        db.add_segment(tmp_path / "disk")
        assert db.table("t").inspect().placement.segment_skew == 2
        db.rebalance()
        found = db.table("t").inspect()
    assert sum(share.documents for share in found.segments) == 400
    assert found.placement.segment_skew < 1.2


def test_inspect_counts_each_place(tmp_path):
    with steed.connect(tmp_path / "db") as db:
        documents = [{"day": n % 3 or None, "key": "hot" if n < 80 else n} for n in range(160)]
        db.insert("t", documents, partition_by="day", primary_index="key", sort_by="key")
        found = db.table("t").inspect()
    assert [(p.partition, p.documents) for p in found.partitions] == [(1, 53), (2, 53), (None, 54)]
    counts = [each.documents for each in found.ranges]
    assert (len(counts), sum(counts)) == (16, 160)
    assert found.placement.range_skew == max(counts) / 10 >= 8
    assert (found.placement.sort_by, found.segments) == (["key"], [])


def test_times_as_text_prune_parts_within_a_day(db):
    for hour in range(4):
        db.insert("t", [{"ts": f"2025-03-01T{hour:02}:{minute}:00Z"} for minute in (10, 50)])
    text = "SELECT count(*) FROM t WHERE ts >= '2025-03-01T02:30' AND ts < '2025-03-01T03:00'"
    assert db.sql(text).fetchall() == [(1,)]
    assert "1 of 4 parts" in str(db.sql(f"EXPLAIN {text}").fetchall())
    db.insert("t", [{"ts": "2025-03-01 02:40:00"}])
    with pytest.raises(steed.DataError, match="written in another way"):
        db.sql(text).fetchall()
