"""The forms of a result: dicts, tuples, JSON lines and Arrow."""

import io
import json
import time
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

import steed

from .modes import BOTH, PARALLEL, PARALLEL_ROWS, PLAIN, Mode, connect, load
from .random_queries import QueryMaker, make_documents
from .rows import SEED, assert_rows, scaled

JSON_TEXT = pa.json_()


@pytest.fixture(params=[PLAIN, PARALLEL, Mode(general=True), PARALLEL_ROWS, BOTH], ids=str)
def mode(request):
    return request.param


@pytest.fixture
def db(mode):
    with connect(mode) as db:
        yield db


def json_lines(result):
    text = io.BytesIO()
    result.write_json_lines(text)
    return [json.loads(line) for line in text.getvalue().splitlines()]


def arrow_rows(result):
    table = result.to_arrow()
    table.validate(full=True)
    return table.to_pylist()


def test_every_form_gives_the_same_rows_each_time(db, mode):
    random = Random(SEED)
    for table in ("t", "u"):
        load(db, table, list(map(json.dumps, make_documents(random, 50))), mode.parts)
    maker = QueryMaker(random)
    unordered = [
        "SELECT id FROM t LIMIT 20",
        "SELECT s, n, count(*) FROM t GROUP BY ALL LIMIT 9",
        "SELECT t.id, u.id FROM t JOIN u ON t.n = u.n LIMIT 30 OFFSET 11",
    ]
    for text in unordered + [maker.query().steed for _ in range(scaled(40))]:
        result = db.sql(text)
        rows = result.fetchall()
        dicts = [dict(zip(result.columns, row, strict=True)) for row in rows]
        for form in (list, arrow_rows, json_lines, list):
            assert form(result) == dicts, f"{form.__name__} of {text}"
        assert result.fetchall() == rows, text


def test_a_result_outlives_appends_other_readers_and_its_database(db):
    db.insert("t", [{"n": n} for n in range(2000)])
    result = db.sql("SELECT n FROM t")
    first, second = iter(result), iter(result)
    assert next(first) == next(second) == {"n": 0}
    del second
    db.insert("t", [{"n": "late", "other": 1}])
    assert db.sql("SELECT n FROM t").fetchall()[-1] == ("late",)
    db.close()
    assert [row["n"] for row in first] == list(range(1, 2000))
    assert result.fetchall() == [(n,) for n in range(2000)]


@pytest.mark.parametrize("form", [list, arrow_rows, json_lines, lambda result: result.fetchall()])
def test_an_error_is_raised_on_every_reading(db, form):
    db.insert("t", [{"v": 1}, {"v": "s"}])
    result = db.sql("SELECT v + 1 FROM t")
    for _ in range(2):
        with pytest.raises(steed.Error, match="v holds 1 number and 1 string"):
            form(result)


def test_star_in_each_form(db, mode):
    documents = [{"a": 1, "b": {"c": 1.0}}, {"a": None, "d": ["x"]}, {}, {"b": {"e": True}}]
    load(db, "t", list(map(json.dumps, documents)), mode.parts)
    for text in ("SELECT * FROM t", "SELECT t FROM t", "SELECT * FROM (SELECT t.* FROM t)"):
        result = db.sql(text)
        assert repr(list(result)) == repr(json_lines(result)) == repr(documents)
        assert result.columns == ["a", "b", "d"]
        assert result.fetchall() == [
            (1, {"c": 1.0}, None),
            (None, None, ["x"]),
            (None, None, None),
            (None, {"e": True}, None),
        ]
        assert result.to_arrow().to_pydict() == {
            "a": [1, None, None, None],
            "b": [{"c": 1.0, "e": None}, None, None, {"c": None, "e": True}],
            "d": [None, ["x"], None, None],
        }


def test_clashing_names_lose_no_value(db):
    db.insert("t", [{"a": 1, "b": 2}])
    for text, values in {
        "SELECT a, a, b AS a FROM t": [1, 1, 2],
        "SELECT *, 3 AS a FROM t": [1, 2, 3],
        "SELECT * FROM t AS x, t AS y": [1, 2, 1, 2],
    }.items():
        result = db.sql(text)
        assert [list(row.values()) for row in [*result, *arrow_rows(result)]] == [values] * 2


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, None, -(2**63)], pa.int64()),
        ([1, None, 2.5, 2**53], pa.float64()),
        ([True, None, False], pa.bool_()),
        (["é", None, ""], pa.string()),
        ([None], pa.null()),
        ([[1, None], [], None, [2.5]], pa.list_(pa.float64())),
        ([[["a"], []], [None]], pa.list_(pa.list_(pa.string()))),
        ([[], None], pa.list_(pa.null())),
        ([{"a": 1}, None, {"a": None}], pa.struct({"a": pa.int64()})),
        ([[{"a": [True]}, None], []], pa.list_(pa.struct({"a": pa.list_(pa.bool_())}))),
    ],
    ids=str,
)
def test_arrow_types(db, mode, values, kind):
    load(db, "t", [*(json.dumps({"v": value}) for value in values), "{}"], mode.parts)
    result = db.sql("SELECT v FROM t")
    assert result.to_arrow().schema.types == [kind]
    assert arrow_rows(result) == [{"v": value} for value in [*values, None]]
    assert db.sql("SELECT v FROM t WHERE false").to_arrow().schema.types == [kind]


@pytest.mark.parametrize(
    "values",
    [
        [1, "1", None],
        [True, 1],
        [2**53 + 1, 0.5],
        [10**40, 1],
        [[1], 1],
        [{"a": 1}, "s"],
        [{}, None],
    ],
    ids=str,
)
def test_what_arrow_cannot_type_becomes_json_text(db, mode, values):
    load(db, "t", [json.dumps({"v": v, "inner": {"l": [v]}}) for v in values], mode.parts)
    table = db.sql("SELECT v, t.inner FROM t").to_arrow()
    table.validate(full=True)
    assert table.schema.types == [JSON_TEXT, pa.struct({"l": pa.list_(JSON_TEXT)})]
    assert repr([text and json.loads(text) for text in table["v"].to_pylist()]) == repr(values)


@pytest.mark.parametrize(
    ("expression", "kind", "value"),
    [
        ("count(*)", pa.int64(), 2),
        ("sum(n)", pa.int64(), 5),
        ("sum(big)", pa.decimal128(38, 0), 2**63),
        ("avg(n)", pa.float64(), 2.5),
        ("max(n) / 3", pa.float64(), 1),
        ("max(n) // 2", pa.int64(), 1),
        ("max(as_number(mixed))", pa.int64(), 1),
        ("max(as_string(mixed))", pa.string(), "s"),
        ("max(n) > 2", pa.bool_(), True),
        ("min(day::DATE)", pa.date32(), date(1969, 12, 31)),
        ("min(day::TIMESTAMP)", pa.timestamp("us"), datetime(1969, 12, 31)),
        ("{'l': [min(n)]}", pa.struct({"l": pa.list_(pa.int64())}), {"l": [2]}),
        ("max(cut)", pa.string(), "a\ufffd"),
    ],
)
def test_arrow_types_of_expressions(db, expression, kind, value):
    db.insert("t", [{"n": 2, "big": 2**62, "mixed": 1, "day": "1969-12-31", "cut": "a\ud83d"}])
    db.insert("t", [{"n": 3, "big": 2**62, "mixed": "s"}])
    column = db.sql(f"SELECT {expression} FROM t").to_arrow()[0]
    assert (column.type, column.to_pylist()) == (kind, [value])


def test_parameters_that_json_cannot_spell(db):
    db.insert("t", [{"price": 2.3, "made": "2020-01-01T10:00:00Z"}])
    noon = datetime(2020, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    text = "SELECT made::TIMESTAMP = ?, made::DATE = ?, price = ? FROM t"
    assert db.sql(text, (noon, noon.date(), Decimal("2.3"))).fetchall() == [(True, True, True)]
    with pytest.raises(steed.Error, match="type object"):
        db.sql("SELECT ?", [object()])


def test_the_machines_zone_never_matters(db):
    db.insert("t", [{"s": "2020-06-01 00:30:00"}, {"s": "Mon Jun 01 00:30:00 +0000 2020"}])
    moment = datetime(2020, 6, 1, 0, 30)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "XXX+8")
            time.tzset()
            text = "SELECT s::TIMESTAMP, s::DATE FROM t WHERE s::TIMESTAMP = ?"
            rows = db.sql(text, [moment]).fetchall()
    finally:
        time.tzset()
    assert_rows(rows, [(moment, moment.date())] * 2)
