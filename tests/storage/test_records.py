"""Documents at each size where a binary record changes form."""

import math
from random import Random

import pytest

from tests.support.oracle import assert_same, project
from tests.support.routes import assert_holds

pytestmark = pytest.mark.parametrize("route", ["row", "both"])

PAGE = 64 << 10


def assert_stored(db, expected):
    """Whole, and by the jumps that reach `v` and the member that lies after it."""
    db.insert("t", expected)
    assert_holds(db, expected)
    assert_same(db.sql("SELECT v, z FROM t"), [{"v": d["v"], "z": d["z"]} for d in expected])
    assert_same(db.table("t").documents("z"), [project(d, [("z",)]) for d in expected])


def around(*bounds):
    return [bound + step for bound in bounds for step in range(-12, 3)]


def test_integers_of_every_width(db):
    edges = [sign * 2**bits + step for bits in range(65) for sign in (1, -1) for step in (-1, 0, 1)]
    assert_stored(db, [{"v": n, "z": [n, -1, n]} for n in edges])


def test_floats_whose_high_bytes_are_zero(db):
    floats = [math.ldexp(1, bits - 1074) for bits in range(0, 72)] + [0.0, -0.0, math.nan, math.inf]
    assert_stored(db, [{"v": x, "z": [-x, x]} for x in floats])


def test_values_that_take_no_bytes(db):
    empty = [0, 0.0, False, None, ""]
    assert_stored(db, [{"v": v, "z": z} for v in empty for z in (*empty, True, empty, {}, [])])


def test_containers_around_each_offset_width_in_bytes(db):
    texts = ["é" * (size // 2) + "x" * (size % 2) for size in around(12, 32, 256, 65_536)]
    values = [value for text in texts for value in (text, [text, 1], {"a": text, "b": 1})]
    assert_stored(db, [{"v": value, "z": i} for i, value in enumerate(values)])


@pytest.mark.parametrize("element", [None, 1, {}], ids=repr)
def test_arrays_around_each_offset_width_in_members(db, element):
    sizes = (254, 255, 256, 65_535, 65_536)
    assert_stored(db, [{"v": [element] * size + ["last"][: size % 2], "z": size} for size in sizes])
    rows = db.sql("SELECT z, count(*) FROM t, unnest(v) AS e GROUP BY z ORDER BY z").fetchall()
    assert rows == [(size, size + size % 2) for size in sizes]


@pytest.mark.parametrize("value", [None, 300])
def test_objects_around_each_offset_width_in_members(db, value):
    sizes = (64, 65, 127, 128, 255, 256, 1024, 1025, 33_000)
    assert_stored(db, [{"v": {f"k{i}": value for i in range(n)}, "z": n} for n in sizes])
    for last in (64, 255, 1024, 32_999):
        rows = db.sql(f"SELECT z FROM t WHERE v.k{last} IS NOT MISSING").fetchall()
        assert rows == [(size,) for size in sizes if size > last]


def test_records_that_cross_pages_are_fetched_alone(db):
    random = Random(1)
    sizes = [*around(PAGE), 0, 3 * PAGE, 1, PAGE // 2, PAGE // 2, 0]
    expected = [{"v": [random.randbytes(n).hex()[:n]], "z": i} for i, n in enumerate(sizes)]
    db.insert("t", expected)
    for i in random.sample(range(len(sizes)), len(sizes)):
        assert_same(db.sql("SELECT * FROM t WHERE z = ?", [i]), [expected[i]])


def test_more_nodes_than_a_short_id_can_name(db):
    """Past the bound on nodes, a key that has a column can still gain kinds."""
    value = 1
    for _ in range(70):
        value = [value, None, "", 0.5, True, 2, {}]
    keys = [f"k{i}" for i in range(140)]
    assert_stored(db, [{"v": dict.fromkeys(keys, v), "z": 1} for v in (None, value)])
    table = db._version_of("t")
    assert len(table.open_file(table.parts[0]).columns.tree) > 0xFFFF


def test_the_same_name_at_several_depths_and_places(db):
    """A lookup first tries the place where the last record had the name."""
    expected = [
        {"v": {"v": {"z": 1}, "z": 2}, "z": {"v": 3}},
        {"v": {"z": {"v": 4}}, "z": {}},
        {"v": {"a": 0, "z": "5"}, "z": [{"z": 6}]},
        {"v": {"a": 0, "b": 0}, "z": None},
    ]
    assert_stored(db, expected)
    rows = db.sql("SELECT v.z, v.v.z, v.z.v FROM t").fetchall()
    assert rows == [(2, 1, None), ({"v": 4}, None, 4), ("5", None, None), (None, None, None)]
