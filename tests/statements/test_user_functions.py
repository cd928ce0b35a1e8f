"""Functions written in Python, on plain values and on Arrow arrays."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import steed
from tests.support.routes import WHOLE_AND_CUT

BOTH_WAYS = pytest.mark.parametrize("vectorized", [False, True])


def column(db, text):
    return [value for (value,) in db.sql(text).fetchall()]


def create(db, name, fn, vectorized, **options):
    def on_arrays(*arrays):
        return pa.array(list(map(fn, *(array.to_pylist() for array in arrays))))

    db.create_function(name, on_arrays if vectorized else fn, vectorized=vectorized, **options)


@WHOLE_AND_CUT
@BOTH_WAYS
@pytest.mark.parametrize("deterministic", [False, True])
def test_values_and_nulls(db, vectorized, deterministic):
    rows = [{"s": [None, "a", "bc"][i % 3]} | ({"n": i} if i % 5 else {}) for i in range(50)]
    db.insert("t", rows)
    options = {"deterministic": deterministic, "returns": str}
    create(db, "times", lambda s, n: s * n, vectorized, **options)
    create(db, "Shown", repr, vectorized, takes_nulls=True, **options)
    create(db, "twice", lambda s: s * 2, vectorized, **options)
    products = [r["s"] * r["n"] if r["s"] and "n" in r else None for r in rows]
    assert column(db, "SELECT times(s, n) FROM t") == products
    assert column(db, "SELECT SHOWN(s) FROM t") == [repr(r["s"]) for r in rows]
    assert column(db, "SELECT twice(s) FROM t") == [r["s"] and r["s"] * 2 for r in rows]
    assert column(db, "SELECT times('x', 2) || shown(NULL)") == ["xxNone"]
    assert column(db, "SELECT times(s, n) FROM t WHERE n < 0") == []
    assert column(db, "SELECT list_transform(['p', NULL], x -> twice(x))") == [["pp", None]]


@WHOLE_AND_CUT
@BOTH_WAYS
def test_an_exception_counts_only_if_its_row_survives(db, vectorized):
    db.insert("t", [{"n": n} for n in range(-2, 20)])
    create(db, "f", lambda n: [12 // n, {}][n == 19] + 0, vectorized, returns=int)
    found = column(db, "SELECT CASE WHEN n <> 0 AND n < 19 THEN f(n) END FROM t")
    assert found == [12 // n if n not in (0, 19) else None for n in range(-2, 20)]
    assert column(db, "SELECT n FROM t WHERE f(n) = 6 AND n > 0 AND n < 19") == [2]
    for test, cause in [("n = 0", ZeroDivisionError), ("n > 0", TypeError)]:
        with pytest.raises(steed.DataError, match=f"f raised {cause.__name__}") as caught:
            column(db, f"SELECT CASE WHEN {test} THEN f(n) END FROM t")
        assert type(caught.value.__cause__) is cause


@BOTH_WAYS
def test_an_argument_that_failed_is_not_hidden(db, vectorized):
    db.insert("t", [{"a": 1, "b": 1}, {"a": "x"}])
    create(db, "f", lambda a, b: 0, vectorized)
    for arguments in ("a + 1, b", "b, a + 1"):
        with pytest.raises(steed.DataError, match="takes numbers"):
            column(db, f"SELECT f({arguments}) FROM t")


def test_stop_iteration_is_an_exception_like_any_other(db):
    db.create_function("f", lambda: next(iter(())))
    with pytest.raises(steed.DataError, match="StopIteration"):
        column(db, "SELECT f()")


def test_a_vectorized_function_that_always_fails_is_not_tried_on_each_row(db):
    calls = []
    db.insert("t", [{"n": n} for n in range(500)])
    db.create_function("f", lambda array: calls.append(0) or array.nope, vectorized=True)
    with pytest.raises(steed.DataError, match="AttributeError"):
        column(db, "SELECT f(n) FROM t")
    assert len(calls) == 2


def test_any_path_below_a_result(db):
    db.insert("t", [{"n": 0}, {"n": 1}, {"n": 2}])
    values = [{"a": {"b": 1}}, [{"a": {"b": 2}}, {"a": [{"b": 3}]}], "text"]
    db.create_function("f", values.__getitem__)
    assert column(db, "SELECT f(n) FROM t") == values
    assert column(db, "SELECT v.a.b FROM (SELECT f(n) AS v FROM t)") == [1, [2, 3], None]
    assert column(db, "SELECT (f(n)).a.b FROM t") == [1, [2, 3], None]
    assert column(db, "SELECT typeof(f(n)) FROM t") == ["object", "array", "string"]


@pytest.mark.parametrize(
    ("options", "value", "message"),
    [
        ({}, {1, 2}, "type set"),
        ({}, {1: 2}, "key must be a string"),
        ({"returns": "integer"}, "1", "declared to return integers, and gave strings"),
        ({"returns": "BIGINT"}, 1.5, "declared to return integers"),
        ({"returns": float}, 10**400, "too large"),
        ({"vectorized": True}, [1, 2], "2 values for 1 row"),
        ({"vectorized": True}, None, "cannot hold"),
        ({"vectorized": True}, "x", "expected an array"),
        ({"vectorized": True}, pa.array([pa.MonthDayNano([1, 0, 0])]), "not supported"),
        ({"vectorized": True}, pa.array([2**40], pa.timestamp("s")), "years 1 to 9999"),
        (
            {"vectorized": True},
            pa.array([[("a", 1), ("a", 2)]], pa.map_("string", "int8")),
            "twice",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_results(db, options, value, message):
    db.create_function("f", lambda _: value, **options)
    with pytest.raises(steed.DataError, match=message):
        column(db, "SELECT f(1)")


def test_a_declared_kind_types_the_result(db):
    db.create_function("f", lambda n: n, returns=float)
    assert db.sql("SELECT f(2) AS x").to_arrow() == pa.table({"x": [2.0]})


MOMENT = datetime(2020, 1, 2, 3, 4, 5)
ARRAYS = [
    (pa.null(), [None]),
    (pa.bool_(), [True, False, False]),
    (pa.int8(), [-128, 7]),
    (pa.uint64(), [2**64 - 1, 0]),
    (pa.float32(), [0.5, float("inf")]),
    (pa.decimal128(38, 0), [Decimal(10**30), Decimal(-1)]),
    (pa.string(), ["", "é😀"]),
    (pa.string(), [""]),
    (pa.string_view(), ["a" * 30]),
    (pa.binary(2), [b"\0\xff"]),
    (pa.date32(), [date(1, 1, 1), date(9999, 12, 31)]),
    (pa.timestamp("s"), [MOMENT]),
    (pa.timestamp("ns"), [MOMENT]),
    (pa.duration("ms"), [timedelta(-2, 5)]),
    (pa.dictionary(pa.int8(), pa.string()), ["a", "b", "a"]),
    (pa.list_(pa.int64(), 2), [[1, None], [3, 4]]),
    (pa.large_list(pa.list_(pa.string())), [[], [None, [], ["a", None]]]),
    (
        pa.struct({"a": pa.list_(pa.struct({"b": pa.int8()}))}),
        [{"a": [{"b": 1}, None]}, {"a": None}],
    ),
    (pa.struct({}), [{}]),
    (pa.map_(pa.string(), pa.int8()), [{"a": 1, "b": None}, {}]),
]


@pytest.mark.parametrize(("kind", "values"), ARRAYS, ids=[str(kind) for kind, _ in ARRAYS])
def test_arrow_types_with_nulls_and_offsets(db, kind, values):
    values = ([*values, None] * 20)[:20]
    array = pa.array(values, kind)
    db.insert("t", [{"n": n} for n in range(17)])
    for returned in (array.slice(3), pa.chunked_array([array[3:9], array[9:]])):
        db.create_function("f", lambda _, returned=returned: returned, vectorized=True)
        assert column(db, "SELECT f(n) FROM t") == values[3:]


def test_arrow_arguments_are_typed_by_the_tree_and_zones_become_utc(db):
    rows = [{"o": {"l": [1.5, None], "s": "x"}}, {"o": {"l": [], "s": None}}]
    db.insert("t", rows)
    db.create_function("same", lambda array: array, vectorized=True)
    db.create_function("size", lambda o: pc.list_value_length(o.field("l")), vectorized=True)
    assert db.sql("SELECT same(o), size(o) FROM t").fetchall() == [
        (rows[0]["o"], 2),
        (rows[1]["o"], 0),
    ]
    zoned = pa.array([MOMENT.replace(tzinfo=UTC)], pa.timestamp("ms", "Asia/Tokyo"))
    db.create_function("f", lambda _: zoned, vectorized=True)
    assert column(db, "SELECT f(1)") == [MOMENT]


def test_mixed_kinds_go_through_arrow_and_back(db):
    values = [1, "x", None, {"a": [True]}]
    db.insert("t", [{"v": value} for value in values])
    db.create_function("same", lambda array: array, vectorized=True)
    assert column(db, "SELECT same(v) FROM t") == values
    assert db.sql("SELECT same(1) AS x").to_arrow() == pa.table({"x": [1]})


def test_a_result_is_the_same_each_time_it_is_read(db):
    db.insert("t", [{"n": n} for n in range(3)])
    numbers = count()
    db.create_function("f", lambda: {"a": {"b": next(numbers)}})
    result = db.sql("SELECT v.a.b, v.a.b FROM (SELECT f() AS v FROM t)")
    assert result.fetchall() == result.fetchall() == [(0, 0), (1, 1), (2, 2)]
    assert column(db, "SELECT f().a.b FROM t") == [3, 4, 5]


def test_only_a_deterministic_function_is_folded(db):
    db.insert("t", [{"n": n} for n in range(3)])
    for deterministic, expected in [(False, [0, 1, 2]), (True, [0, 0, 0])]:
        numbers = count()
        db.create_function("f", lambda numbers=numbers: next(numbers), deterministic=deterministic)
        assert column(db, "SELECT f() FROM t") == expected


def test_replacing_and_removing_drop_plans(db):
    db.create_function("f", lambda: 1)
    held = db.sql("SELECT f()")
    db.create_function("F", lambda: 2)
    assert column(db, "SELECT f()") == [2]
    db.remove_function("f")
    with pytest.raises(steed.QueryError, match="no function f"):
        db.sql("SELECT f()")
    with pytest.raises(steed.UsageError):
        db.remove_function("f")
    assert held.fetchall() == [(1,)]


@pytest.mark.parametrize(
    "name", ["coalesce", "SUM", "ifnull", "if", "unnest", "cast", "select", "rank", "a b", "", 1]
)
def test_names_that_are_refused(db, name):
    with pytest.raises(steed.UsageError):
        db.create_function(name, len)


def test_other_mistakes(db):
    for fn, options in [(1, {}), (len, {"returns": "thing"}), (len, {"returns": [int]})]:
        with pytest.raises(steed.UsageError):
            db.create_function("f", fn, **options)
    db.create_function("f", lambda x: db.sql("SELECT 1"))
    with pytest.raises(steed.QueryError, match="cannot take 2 arguments"):
        db.sql("SELECT f(1, 2)")
    with pytest.raises(steed.DataError, match="cannot use the database that is calling it"):
        column(db, "SELECT f(1)")
