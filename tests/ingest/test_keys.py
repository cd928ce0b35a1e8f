"""Keys that repeat, and keys that are data."""

import io
from random import Random

import pytest

from tests.support.documents import random_value
from tests.support.oracle import assert_same, dump, load_lines, path_text, project
from tests.support.routes import EVERY_ROUTE, EVERY_STORED_FORM, assert_holds, exported

COLUMN_KEYS = 1024  # In one object; later keys overflow.

PLACES = {
    "root": ((), lambda keys: keys),
    "nested": (("m",), lambda keys: {"m": keys, "n": 1}),
    "in-arrays": (("m",), lambda keys: {"m": [[keys, {}], 1, {"k5": 0}]}),
}


def wide(random, start, stop):
    return {f"k{i}": i if i % 20 else random_value(random, 2) for i in range(start, stop)}


@pytest.mark.parametrize("route", ["default", "general", "tiny-threads", "row", "both"])
@pytest.mark.parametrize("place", PLACES)
def test_overflow_over_several_appends(db, place):
    random = Random(place)
    prefix, put = PLACES[place]
    expected = []
    # A key is a column in one part and overflows in another.
    for spans in ([(0, 700), (600, 1300)], [(1200, 2400), (0, 5)], [(2390, 2410), (0, 0)]):
        batch = [put(wide(random, *span)) for span in spans]
        db.insert("t", batch)
        expected += batch
    assert_holds(db, expected)
    for names in (["k1"], ["k1299"], ["k3", "k1250", "k2399", "k2409"], ["k1100", "absent"]):
        paths = [(*prefix, name) for name in names] + [(*prefix, "k1280", "a")]
        wanted = [project(document, paths) for document in expected]
        assert_same(db.table("t").documents(map(path_text, paths)), wanted)
        assert_same(exported(db.table("t"), map(path_text, paths)), wanted)


@EVERY_STORED_FORM
def test_overflow_keys_are_reached_by_path_and_by_entries(db):
    db.insert("t", ({"m": {f"u{i}": {"stake": i}}} for i in range(3000)))
    db.insert("t", {"m": {"u2999": {"stake": 1}, "u0": {"stake": 5}}})
    assert db.sql("SELECT sum(m.u2999.stake), sum(m.u0.stake) FROM t").fetchall() == [(3000, 5)]
    query = "SELECT count(DISTINCT e.key), sum(e.value.stake) FROM t, unnest(entries(m)) AS e"
    assert db.sql(query).fetchall() == [(3000, sum(range(3000)) + 6)]
    schema = db.table("t").schema
    assert [node.kind for node in schema if node.path == "m.*.stake"] == ["integer"]
    assert len(schema) < 2 * COLUMN_KEYS + 10


@EVERY_STORED_FORM
def test_overflow_within_overflow(db):
    inner = {f"i{i}": [i] for i in range(1100)}
    expected = [{f"o{i}": inner if i in (3, 1050, 1099) else i for i in range(1100)}]
    db.insert("t", expected)
    assert_holds(db, expected)


@EVERY_STORED_FORM
def test_more_nodes_than_a_part_or_a_table_takes(db):
    expected = [{f"g{g}": {f"k{i}": i for i in range(1000)}} for g in range(90)]
    for start in range(0, 90, 18):
        db.insert("t", expected[start : start + 18])
    assert list(db.table("t").documents()) == expected
    assert db.sql("SELECT sum(g89.k999), sum(g0.k1) FROM t").fetchall() == [(999, 1)]


def object_with_repeats(random, depth):
    """Text, as a dict cannot repeat a key. `\\u0061` is another spelling of `a`."""
    pairs = []
    for key in random.choices(["a", "\\u0061", "b", "c"], k=random.randrange(5)):
        value = dump(random_value(random, 1))
        if depth and random.random() < 0.5:
            inner = [object_with_repeats(random, depth - 1) for _ in range(2)]
            value = random.choice([inner[0], f"[{','.join(inner)}]"])
        pairs.append(f'"{key}":{value}')
    return "{" + ",".join(pairs) + "}"


@EVERY_ROUTE
def test_the_last_of_a_repeated_key_wins(db, write):
    random = Random(3)
    text = "\n".join(object_with_repeats(random, 3) for _ in range(150)).encode()
    db.import_json("t", write(text))
    assert_holds(db, load_lines(text))


@EVERY_ROUTE
def test_repeated_overflow_keys(db):
    pairs = [f'"k{i}":{i}' for i in range(1100)]
    again = ['"k1099":{"x":1,"x":[2]}', '"k0":"column"', '"k1050":null', '"k1050":[]']
    inner = "{" + ",".join(pairs + again) + "}"
    text = f'{inner}\n{{"k1099":1}}\n{{"k1":[{inner},{inner}]}}\n'.encode()
    summary = db.import_json("t", io.BytesIO(text))
    assert_holds(db, load_lines(text))
    assert summary.repeated_keys == 15


@EVERY_ROUTE
def test_the_summary_counts_repeated_keys(db, write):
    summary = db.import_json("t", write('{"a":1,"b":{"c":1,"c":2},"a":"x","a":3}\n{"a":4}\n' * 30))
    assert (summary.documents, summary.repeated_keys, summary.gained_kinds) == (60, 90, ())
    assert "90 repeated keys" in str(summary)
    assert {node.kind for node in db.table("t").schema if node.path == "a"} == {"integer"}


def test_keys_that_differ_in_one_byte_at_any_length(db):
    names = ["k" * size + last for size in range(70) for last in ("", "a", "b")]
    expected = [{name: i} for i, name in enumerate(names + names[::-1])]
    db.insert("t", expected)
    assert_holds(db, expected)
