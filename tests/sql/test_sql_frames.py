"""Results as other libraries read them: Arrow streams, DataFrames, arrays and HTML."""

import gc
import io
import json
import sys
from datetime import datetime
from random import Random

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import steed
from steed import arrow_rows

from .modes import PARALLEL, PARALLEL_ROWS, PLAIN, connect, load
from .rows import SEED

BIG = 2**62 + 1


@pytest.fixture(params=[PLAIN, PARALLEL, PARALLEL_ROWS], ids=str)
def mode(request):
    return request.param


@pytest.fixture
def db(mode):
    with connect(mode) as db:
        yield db


@pytest.mark.parametrize(
    ("usual", "rare", "expression", "kind"),
    [
        (1, 0.5, "v", pa.float64()),
        (0.5, BIG, "v", pa.json_()),
        (
            [{"n": 0.5}],
            [{"n": BIG}],
            "v",
            pa.list_(pa.struct({"n": pa.json_()})),
        ),
        (1, 10**30, "v", pa.json_()),
        ([1], [BIG, BIG], "list_sum(v)", pa.decimal128(38, 0)),
        ([1], [2], "list_sum(v)", pa.int64()),
        (1, "s", "same(v)", pa.json_()),
        ([], [[0.5], [1]], "same(v)", pa.list_(pa.list_(pa.float64()))),
        (None, True, "same(v)", pa.bool_()),
    ],
    ids=str,
)
def test_a_late_value_decides_the_type_of_every_batch(db, mode, usual, rare, expression, kind):
    load(db, "t", [json.dumps({"v": v}) for v in [*[usual] * 9, rare, usual]], mode.parts)
    db.create_function("same", lambda value: value, deterministic=True)
    text = f"SELECT {expression} AS v FROM t"
    reader = db.sql(text).to_arrow_reader(2)
    assert reader.schema.types == [kind]
    batches = list(reader)
    assert max(map(len, batches)) == 2
    whole = db.sql(text).to_arrow()
    assert pa.Table.from_batches(batches) == whole == pa.table(db.sql(text))
    file = io.BytesIO()
    db.sql(text).write(file, "parquet")
    assert pq.read_table(file).to_pylist() == whole.to_pylist()


def test_a_stream_and_the_notebook_view_read_only_what_is_asked_for():
    with steed.connect(threads=1) as db:
        db.insert("t", [{"v": n} for n in range(30)])
        db.insert("t", [{"v": "s"}])
        result = db.sql("SELECT v + 1 AS n FROM t")
        assert "the first 20 rows" in result._repr_html_()
        reader = result.to_arrow_reader(2)
        assert reader.read_next_batch().to_pydict() == {"n": [1, 2]}
        with pytest.raises(steed.DataError, match="1 string"):
            reader.read_all()


def test_a_batch_too_large_for_its_offsets_is_split(db, monkeypatch):
    def to_array(values, *rest, real=arrow_rows.to_array):
        array = real(values, *rest)
        return array.cast(pa.large_string()) if len(array) > 2 else array

    monkeypatch.setattr(arrow_rows, "to_array", to_array)
    db.insert("t", [{"s": s} for s in "abcdefg"])
    assert db.sql("SELECT s FROM t").to_arrow() == pa.table({"s": list("abcdefg")})


DOCUMENTS = [
    {"id": BIG, "n": 1, "x": 0.5, "ok": True, "s": "é", "l": [BIG, None], "o": {"a": 1}, "m": 1},
    {"id": None, "n": 2, "x": None, "ok": None, "s": None, "l": [1, 2], "o": None, "m": "s"},
]


def test_other_libraries_read_a_result(db):
    db.insert("t", DOCUMENTS)
    result = db.sql("SELECT * FROM t")
    expected = [{**document, "m": json.dumps(document["m"])} for document in DOCUMENTS]
    assert pl.DataFrame(result).to_dicts() == result.to_polars().to_dicts() == expected
    assert duckdb.sql("FROM result").fetchall() == [tuple(row.values()) for row in expected]


def test_pandas(db):
    db.insert("t", DOCUMENTS)
    frame = db.sql("SELECT *, DATE '2020-01-02' AS day, NULL AS nothing FROM t").to_pandas()
    expected = pd.DataFrame(
        {
            "id": pd.array([BIG, None], "Int64"),
            "n": [1, 2],
            "x": [0.5, np.nan],
            "ok": pd.array([True, None], "boolean"),
            "s": ["é", None],
            **{key: [document[key] for document in DOCUMENTS] for key in "lom"},
            "day": np.array([datetime(2020, 1, 2)] * 2, "datetime64[us]"),
            "nothing": [None, None],
        }
    )
    pd.testing.assert_frame_equal(frame, expected, check_exact=True)
    frame.loc[0, ["id", "n", "x"]] = 5  # The arrays are its own.
    assert db.sql("SELECT * FROM t WHERE false").to_pandas().shape == (0, 8)
    assert db.sql("SELECT l FROM t").to_pandas().shape == (2, 1)


@pytest.mark.parametrize("form", ["to_pandas", "to_polars", "to_arrow", "to_arrow_reader"])
def test_a_round_trip_through_insert(db, form):
    db.insert("t", DOCUMENTS)
    db.insert("u", getattr(db.sql("SELECT * FROM t"), form)())
    assert list(db.table("u").documents()) == DOCUMENTS


def test_numpy_is_as_in_duckdb(db):
    db.insert("t", DOCUMENTS)
    result = db.sql("SELECT id, n, x, ok, s, TIMESTAMP '2020-01-02 03:04:05' AS t FROM t")

    def facts(arrays):
        return {name: (type(a), a.dtype, a.tolist()) for name, a in arrays.items()}

    assert facts(result.to_numpy()) == facts(duckdb.sql("FROM result").fetchnumpy())
    assert facts(db.sql("SELECT l FROM t").to_numpy()) == {
        "l": (np.ndarray, object, [[BIG, None], [1, 2]])
    }


@pytest.mark.parametrize("library", ["pandas", "polars", "numpy"])
def test_a_missing_library_is_named(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(steed.Error, match=f"pip install {library}"):
        getattr(steed.sql("SELECT 1"), f"to_{library}")()


def test_other_libraries_names_lead_to_the_way_here():
    with pytest.raises(AttributeError, match=r"use to_pandas\(\)"):
        steed.sql("SELECT 1").df()


def test_text_stays_text():
    result = steed.sql('SELECT ? AS "<b>", [?] AS l', ["<script>\x1b", "<i>"])
    html = result._repr_html_()
    assert [tag for tag in ("<b>", "<script>", "<i>", "\x1b") if tag in html] == []
    assert "&lt;script&gt;" in html
    assert "<script>\\x1b" in str(result)


@pytest.mark.parametrize("keys", [3, 12, 70])
def test_many_documents_come_back_as_they_were_and_share_nothing(db, mode, keys):
    random = Random(SEED)

    def value(depth):
        choice = random.randrange(8 if depth < 2 else 6)
        if choice == 6:
            return [value(depth + 1) for _ in range(random.randrange(3))]
        if choice == 7:
            return {key: value(depth + 1) for key in "ab" if random.random() < 0.7}
        return (None, True, 1, 1.0, random.choice("xé"), random.getrandbits(70))[choice]

    names = [f"k{n}" for n in range(keys)]
    documents = [{name: {"a": 0, "b": 0} for name in names}]
    documents += [{name: value(0) for name in names if random.random() < 0.8} for _ in range(400)]
    load(db, "t", list(map(json.dumps, documents)), mode.parts)

    def spoil(value):
        for inner in value.values() if isinstance(value, dict) else value:
            if isinstance(inner, dict | list):
                spoil(inner)
        value.clear()

    for found, expected in zip(db.table("t").documents(), documents, strict=True):
        assert json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)
        assert list(found) == list(expected)
        spoil(found)
    assert db.sql("SELECT k0 FROM t").fetchall() == [(d.get("k0"),) for d in documents]
    assert gc.isenabled()
