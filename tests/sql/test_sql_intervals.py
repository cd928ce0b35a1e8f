"""Intervals as values: in and out of Python, JSON and Arrow."""

import io
import json
from datetime import timedelta

import pyarrow as pa
import pytest

import steed

LENGTHS = {
    timedelta(microseconds=-(2**62)): "-53375995 days -14:00:27.387904",
    -timedelta(days=1, hours=2, milliseconds=500): "-1 day -02:00:00.5",
    timedelta(microseconds=-1): "-00:00:00.000001",
    timedelta(): "00:00:00",
    timedelta(minutes=10): "00:10:00",
    timedelta(days=10): "10 days",
}
FROM_LENGTHS = "FROM unnest(?) AS x"


@pytest.fixture
def db():
    with steed.connect() as db:
        yield db


def test_intervals_group_sort_and_compare(db):
    twice = [[*LENGTHS, *LENGTHS][::-1]]
    grouped = db.sql(f"SELECT x, count(*), typeof(x) {FROM_LENGTHS} GROUP BY x ORDER BY x", twice)
    assert grouped.fetchall() == [(length, 2, "interval") for length in LENGTHS]
    extremes = db.sql(f"SELECT min(x), max(x) {FROM_LENGTHS} WHERE x > ?", [*twice, timedelta()])
    assert extremes.fetchall() == [(timedelta(minutes=10), timedelta(days=10))]


def test_an_interval_equals_no_number(db):
    values = [[timedelta(microseconds=5), 5, [timedelta(microseconds=5)], [5], [timedelta()]]]
    assert db.sql(f"SELECT count(DISTINCT x) {FROM_LENGTHS}", values).fetchall() == [(5,)]


def test_intervals_in_json_and_arrow(db):
    result = db.sql(f"SELECT x {FROM_LENGTHS}", [[*LENGTHS, None]])
    result.write_json_lines(out := io.BytesIO())
    assert [json.loads(line)["x"] for line in out.getvalue().splitlines()] == [
        *LENGTHS.values(),
        None,
    ]
    assert result.to_arrow()["x"].chunk(0) == pa.array([*LENGTHS, None], pa.duration("us"))


def test_too_long_an_interval_is_refused(db):
    with pytest.raises(steed.Error, match="292,000 years"):
        db.sql("SELECT ?", [timedelta.max])
