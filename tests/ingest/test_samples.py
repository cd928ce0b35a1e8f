"""Files that break other tools, and public data. They lie beside the checkout, not in it."""

import io
import json
import sys

import pytest

import steed
from tests.support.oracle import assert_same, load, load_lines
from tests.support.processes import CHECKOUT, run
from tests.support.routes import EVERY_STORED_FORM, assert_holds

CASES = CHECKOUT.parent / "shared" / "cases"
REAL = CHECKOUT.parent / "shared" / "real"
SUITE = REAL / "jsontestsuite"

BAD_LINES = {"bad-line-midfile": 2, "truncated-last-line": 3}
NON_FINITE = {"n_number_NaN", "n_number_infinity", "n_number_minus_infinity"}

pytestmark = pytest.mark.skipif(
    not (CASES.is_dir() and REAL.is_dir()), reason="../shared/cases or ../shared/real is absent"
)


def files(folder, *patterns):
    found = sorted(path for pattern in patterns for path in folder.glob(pattern))
    found = [path for path in found if ".expected" not in path.name and path.stem not in BAD_LINES]
    return pytest.mark.parametrize("path", found, ids=lambda path: path.name)


def expected_for(path):
    beside = path.with_suffix(".expected.jsonl")
    return load_lines((beside if beside.exists() else path).read_bytes())


@EVERY_STORED_FORM
@files(CASES, "*.json", "*.jsonl")
def test_case(db, path):
    db.import_json("t", path)
    assert_holds(db, expected_for(path))
    assert_same(db.sql(f"SELECT * FROM '{path}'"), expected_for(path))


@files(CASES, "*.py")
def test_generated_case(db, write, path):
    data = run([sys.executable, path]).stdout
    assert data
    db.import_json("t", write(data))
    assert_holds(db, load_lines(data))


@pytest.mark.parametrize("name", BAD_LINES)
def test_case_with_a_bad_line(db, name):
    path = CASES / f"{name}.jsonl"
    with pytest.raises(steed.InputError, match=f"line {BAD_LINES[name]},"):
        db.import_json("t", path)
    assert db.tables() == []
    db.import_json("t", path, skip_bad=True)
    assert_holds(db, expected_for(path))
    assert db.sql("SELECT line FROM steed_rejects").fetchall() == [(BAD_LINES[name],)]


def test_appends(db):
    days = [CASES / f"append-day{day}.jsonl" for day in (1, 2, 3)]
    for path in days:
        db.import_json("t", path)
    assert_holds(db, [load(path.read_bytes()) for path in days])


def test_wrapped_records(db):
    db.import_json("t", CASES / "wrapped-records.json", root="results")
    assert_holds(db, [{"n": 1}, {"n": 2}])


def test_aggregate_on_path(db):
    db.import_json("t", CASES / "aggregate-on-path.jsonl")
    assert db.sql("SELECT sum(fee), max(fee) FROM t").fetchall() == [(121.5, 100)]
    assert db.sql("SELECT fee FROM t WHERE fee > 9").fetchall() == [(10,), (100,)]


def test_unnest(db):
    db.import_json("t", CASES / "unnest.jsonl")
    for joins, count in (
        (", unnest(t.tags) AS g", 2),
        (" LEFT JOIN unnest(t.tags) AS g ON true", 5),
        (", unnest(t.tags) AS g, unnest(t.urls) AS u", 6),
    ):
        assert db.sql(f"SELECT count(*) FROM t{joins}").fetchall() == [(count,)]


@EVERY_STORED_FORM
@files(REAL, "*.json", "*.ndjson")
def test_real_file(db, path):
    data = path.read_bytes()
    value = load_lines(data) if path.suffix == ".ndjson" else load(data)
    db.import_json("t", path)
    assert_holds(db, value if isinstance(value, list) else [value])
    if path.name.endswith(".geo.json"):
        db.import_json("features", path, root="features")
        assert_holds(db, value["features"], "features")


@files(SUITE, "y_*")
def test_valid_json_loads(db, path):
    data = b'{"v":%s}' % path.read_bytes()
    db.import_json("t", io.BytesIO(data))
    assert_same(db.table("t").documents(), [load(data)])
    assert list(db.table("t").documents()) == [json.loads(data)]


@files(SUITE, "n_*")
def test_invalid_json_is_refused(db, write, path):
    data = b'{"v":%s}' % path.read_bytes()
    if path.stem in NON_FINITE:
        db.import_json("t", io.BytesIO(data))
        assert_holds(db, [load(data)])
        return
    with pytest.raises(steed.InputError):
        db.import_json("t", io.BytesIO(data))
    # A query checks even the paths that it does not store.
    with pytest.raises(steed.InputError):
        db.sql(f"SELECT count(*) FROM '{write(data)}'")
