"""`insert` of Python values, DataFrames and Arrow data."""

import datetime as dt
import uuid
from decimal import Decimal
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import steed
from steed.ingest import shredder
from tests.support.routes import WHOLE_AND_CUT, assert_holds

NOON = dt.datetime(2024, 2, 29, 12, 0, 0, 5)
EAST = dt.timezone(dt.timedelta(hours=2))
ID = uuid.UUID(int=2**100 + 7)


def column(db, expression="x"):
    """As reprs, which tell kinds apart."""
    return [repr(row[0]) for row in db.sql(f"SELECT {expression} FROM t").fetchall()]


def reprs(values):
    return list(map(repr, values))


def test_dicts_keep_the_kinds_of_their_values(db):
    same = [NOON, dt.datetime.min, dt.datetime.max, dt.date(1, 1, 1), dt.timedelta(-1, 2), b"\xff"]
    pairs = [
        *zip(same, same, strict=True),
        (NOON.replace(tzinfo=EAST), NOON.replace(hour=10)),
        (bytearray(b"a"), b"a"),
        (np.int8(-3), -3),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.float32(0.5), 0.5),
        (np.bool_(True), True),
        (np.datetime64("2024-02-29"), NOON.date()),
        (np.datetime64(NOON, "ns"), NOON),
        (np.timedelta64(3000, "ns"), dt.timedelta(microseconds=3)),
        (np.datetime64("NaT", "s"), None),
        (np.array([[1], [2]]), [[1], [2]]),
        (np.array([NOON], "M8[ns]"), [NOON]),
        (pd.Timestamp(NOON), NOON),
        ([pd.NA, pd.NaT], [None, None]),
        ("\ud83d\ude00\ud83d", "😀\ud83d"),
    ]
    db.insert("t", [{"x": given} for given, _ in pairs])
    assert column(db) == reprs(stored for _, stored in pairs)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.complex64(1), "complex64"),
        (np.timedelta64(1, "ns"), "exactly"),
        (np.timedelta64(1, "M"), "exactly"),
        (np.datetime64("20000-01-01"), "exactly"),
        (pd.Timedelta(1), "whole microseconds"),
        (dt.datetime.min.replace(tzinfo=EAST), "outside the years"),
        ({"\ud83d\ude00": 1, "😀": 2}, "two keys"),
    ],
)
def test_values_that_cannot_be_kept(db, value, cause):
    with pytest.raises(steed.InputError, match=cause):
        db.insert("t", [{"x": 1}, {"x": value}])
    assert db.tables() == []


def test_a_list_that_shares_its_halves_meets_the_limit(db, monkeypatch):
    monkeypatch.setattr(shredder, "MAX_DOCUMENT_BYTES", 10_000)
    value = []
    for _ in range(80):
        value = [value, value]
    with pytest.raises(steed.InputError, match="limit of 10,000 bytes"):
        db.insert("t", {"x": value})


def nested_rows(count):
    random = Random(count)

    def maybe(value):
        return value if random.random() < 0.8 else None

    def item():
        return maybe({"w": maybe(random.random()), "tags": maybe(["é"] * random.randrange(3))})

    return [
        {"id": i, "s": maybe(str(i % 5)), "items": maybe([item() for _ in range(i % 4)])}
        for i in range(count)
    ]


class OnlyStream:
    def __init__(self, table):
        self._table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


FORMS = {
    "table": lambda t: pa.concat_tables([t[:13], t[13:13], t[13:]]),
    "batch": lambda t: t.to_batches()[0],
    "batches": lambda t: iter(t.to_batches(9)),
    "reader": lambda t: t.to_reader(1),
    "stream": OnlyStream,
    "structs": lambda t: t.to_batches()[0].to_struct_array(),
    "dictionary": lambda t: t.set_column(1, "s", t["s"].dictionary_encode()),
    "polars": pl.from_arrow,
    "pandas": lambda t: t.to_pandas(),
    "pandas on arrow": lambda t: t.to_pandas(types_mapper=pd.ArrowDtype),
}


@WHOLE_AND_CUT
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_documents(db, form):
    rows = nested_rows(60)
    data = FORMS[form](pa.Table.from_pylist(rows))
    assert db.insert("t", data).documents == len(rows)
    assert_holds(db, rows)


LONG = Decimal("12345678901234567.89")
TYPED = [
    (pa.array([2**64 - 1, 1], pa.uint64()), None),
    (pa.array([float("nan"), -0.0]), None),
    (pa.array([LONG, Decimal("2.50"), Decimal(0)]), [LONG, 2.5, 0.0]),
    (pa.array([Decimal("99999999999999.999")]), None),
    (pa.array([NOON.replace(tzinfo=EAST)]), [NOON.replace(hour=10)]),
    (pa.array([NOON.date()], pa.date64()), None),
    (pa.array([5], pa.duration("s")), None),
    (pa.array([pa.MonthDayNano([0, -2, 3000])]), [dt.timedelta(-2, 0, 3)]),
    (pa.array([b"\0"], pa.binary(1)), None),
    (pa.array([dt.time(1, 2, 3, 4)]), ["01:02:03.000004"]),
    (pa.array([ID.bytes], pa.uuid()), [str(ID)]),
    (pa.array([[(1, "a")], []], pa.map_(pa.int8(), pa.string())), [{"1": "a"}, {}]),
    (pa.array(['{"a":[1]}', '"b"', "2"], pa.json_()), [{"a": [1]}, "b", 2]),
]


@pytest.mark.parametrize(("values", "expected"), TYPED, ids=[str(v.type) for v, _ in TYPED])
def test_arrow_types(db, values, expected):
    padded = pa.concat_arrays([values, pa.nulls(1, values.type), values])[len(values) :]
    db.insert("t", pa.table({"x": padded}))
    assert column(db) == reprs([None, *(expected or values.to_pylist())])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.array([2**63 - 1, None], "Int64"), 2**63 - 1),
        (np.array([0.5, np.nan]), 0.5),
        (pd.to_datetime([NOON, None]).tz_localize("Asia/Tokyo"), NOON.replace(hour=3)),
        (pd.array(["a", None], "str"), "a"),
        (pd.array(["a", None], "string[python]"), "a"),
        (pd.Categorical(["a", None]), "a"),
        (pd.Categorical([1, None], categories=["a", 1]), 1),
        (pd.arrays.SparseArray([1.5, np.nan]), 1.5),
        ([{"a": [NOON, 10**30]}, np.nan], {"a": [NOON, 10**30]}),
        ([b"a", pd.NA], b"a"),
        ([[1, "a"], pd.NaT], [1, "a"]),
    ],
)
def test_what_pandas_lacks_is_null(db, cells, expected):
    db.insert("t", pd.DataFrame({"x": cells}))
    assert column(db) == reprs([expected, None])


def test_the_index_is_kept_if_it_is_data(db):
    frame = pd.DataFrame({"k": [7, 8, 9], 0: [1, 2, 3]})
    for name, given, first in [
        ("plain", frame, {"k": 7, "0": 1}),
        ("filtered", frame.iloc[[2, 0, 1]], {"k": 9, "0": 3}),
        ("named", frame.rename_axis("n"), {"n": 0, "k": 7, "0": 1}),
        ("copied", frame.set_index("k", drop=False), {"k": 7, "0": 1}),
        ("levels", frame.set_index(["k", 0]), {"k": 7, "0": 1}),
        ("labels", frame.set_axis(list("abc")), {"index": "a", "k": 7, "0": 1}),
    ]:
        db.insert(name, given)
        assert next(iter(db.table(name).documents())) == first


REFUSED = {
    'columns are named "a"': lambda: pa.table([[1], [2]], names=["a", "a"]),
    'columns are named "1"': lambda: pd.DataFrame({1: [1], "1": [2]}),
    "must be a string or an integer": lambda: pd.DataFrame({("a", "b"): [1]}),
    'column "x".*complex': lambda: pd.DataFrame({"x": [1j]}),
    'column "x".*period': lambda: pd.DataFrame({"x": pd.period_range("2020", periods=1)}),
    'column "x".*set': lambda: pd.DataFrame({"x": [*range(30), {1}]}),
    'column "x".*Object': lambda: pl.DataFrame({"x": [object()]}),
    'column "x".*not JSON': lambda: pa.table({"x": pa.array(["{"], pa.json_())}),
    'column "x".*lose data': lambda: pa.table({"x": pa.array([1], pa.duration("ns"))}),
    'column "x".*UTF8': lambda: pa.table({"x": pa.array([b"\xff"]).view(pa.string())}),
    "as rows": lambda: pa.chunked_array([[1]]),
    "among DataFrames": lambda: [pa.table({"x": [1]}), {"x": 1}],
}


@pytest.mark.parametrize("route", ["tiny-threads"])
@pytest.mark.parametrize("cause", REFUSED)
def test_frames_that_cannot_be_kept(db, cause):
    with pytest.raises(steed.InputError, match=cause):
        db.insert("t", REFUSED[cause]())
    assert db.tables() == []


def test_frames_without_rows_or_columns(db):
    for empty in (pd.DataFrame({"x": []}), pl.DataFrame({"x": []}), pa.table({"x": []})):
        assert db.insert("t", empty).documents == 0
    db.insert("t", pd.DataFrame(index=range(2)))
    db.insert("t", pd.Series([{"a": 1}]))
    assert_holds(db, [{}, {}, {"a": 1}])


def test_a_result_can_be_inserted(db):
    rows = [*nested_rows(20), {"id": NOON}]
    db.insert("source", rows)
    db.insert("t", db.sql("FROM source"))
    assert list(db.table("t").documents()) == rows


def test_a_level_of_integers_stays_exact_beside_a_gap(db):
    index = pd.MultiIndex.from_arrays([[2**62 + 1, None], [0.5, None]], names=["x", "y"])
    db.insert("t", pd.DataFrame({"z": [1, 2]}, index=index))
    assert column(db) == reprs([2**62 + 1, None]) and column(db, "y") == reprs([0.5, None])


def test_nan_in_pandas_nullable_floats_is_null(db):
    masked = pd.arrays.FloatingArray(np.array([np.nan, 1.5]), np.array([False, False]))
    for cells in (masked, pd.arrays.ArrowExtensionArray(pa.array([np.nan, 1.5]))):
        db.insert("t", pd.DataFrame({"x": cells}))
    assert column(db) == reprs([None, 1.5] * 2)


def test_dictionaries_of_string_views(db):
    words = pa.array(["a", "b", "c"], pa.string_view())
    db.insert("t", pa.table({"x": pa.DictionaryArray.from_arrays([2, None], words)}))
    assert column(db) == reprs(["c", None])
