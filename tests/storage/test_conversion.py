"""No layout, and no chain of conversions, changes a document or its text."""

import io
from itertools import permutations
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import steed
from tests.support.documents import documents, numbered, random_document, seeded
from tests.support.oracle import assert_same, dump_lines, path_text, paths_in, project
from tests.support.routes import (
    EVERY_LAYOUT,
    LAYOUTS,
    assert_holds,
    connect,
    explained,
    exported_text,
    part_files,
    part_layouts,
)

ROUTES = pytest.mark.parametrize("route", ["default", "general", "tiny-threads"])
# From columns, it goes once from each layout to each other one.
TOUR = ("row", "both", "column", "both", "row", "column")


def assert_layout(table, layout):
    assert {table.layout, *part_layouts(table)} == {layout}


def assert_tour_changes_nothing(db, expected, paths=None):
    table = db.table("t")
    before = exported_text(table), exported_text(table, paths), table.schema
    for layout in TOUR:
        table.convert(layout)
        assert_layout(table, layout)
        assert_holds(db, expected)
        assert (exported_text(table), exported_text(table, paths), table.schema) == before


layouts = st.sampled_from(LAYOUTS)


@ROUTES
@seeded(25)
@given(layouts, st.lists(st.tuples(st.lists(documents, max_size=4), layouts), max_size=4))
def test_appends_between_conversions(route, first, steps):
    expected = []
    with connect(route) as db:
        db.insert("t", [], layout=first)
        db.insert("never_converted", [])
        for batch, layout in steps:
            for name in db.tables():
                db.import_json(name, io.BytesIO(dump_lines(batch)))
            expected += batch
            db.table("t").convert(layout)
            assert_layout(db.table("t"), layout)
            assert_holds(db, expected)
            assert exported_text(db.table("t")) == exported_text(db.table("never_converted"))


@ROUTES
@pytest.mark.parametrize("seed", range(3))
def test_deep_ragged_documents(db, seed):
    random = Random(seed)
    expected = [random_document(random, 3 + seed) for _ in range(60)]
    db.insert("t", expected[:40])
    db.insert("t", expected[40:])
    assert_tour_changes_nothing(db, expected)


@ROUTES
@pytest.mark.parametrize("seed", range(2))
def test_each_layout_exports_the_same_text_for_any_paths(db, seed):
    random = Random(seed)
    stored = [random_document(random, 4 + seed) for _ in range(60)]
    for layout in LAYOUTS:
        # Each part meets the keys in an order of its own.
        db.import_json(layout, io.BytesIO(dump_lines(stored[:20])), layout=layout)
        db.insert(layout, stored[20:], layout=layout)
        assert_layout(db.table(layout), layout)
    known = sorted(paths_in(stored))
    for paths in (None, *(random.sample(known, random.randint(1, 4)) for _ in range(10))):
        texts = paths and list(map(path_text, paths))
        assert len({exported_text(db.table(layout), texts) for layout in LAYOUTS}) == 1
        expected = [project(document, paths) if paths else document for document in stored]
        assert_same(db.table("row").documents(texts), expected)


def keyed(*spans):
    return {f"k{i}": [i] if i % 7 else {"x": i} for span in spans for i in span}


OVERFLOWING = {
    "one part": [[keyed(range(700)), keyed(range(1300, 600, -1)), keyed(range(1299, 1302))]],
    "a column here and overflow there": [[keyed(range(1100))], [keyed(range(1200, 0, -1))]],
    "only the table overflows": [[keyed(range(1000))], [keyed(range(2000, 900, -1))]],
    "within overflow": [[keyed(range(1030)) | {"in": keyed(range(1030))}, {"in": {"k1029": 1}}]],
}


@pytest.mark.parametrize("case", OVERFLOWING)
def test_overflow_keys(db, case):
    expected = []
    for part in OVERFLOWING[case]:
        batch = [{"m": members} for members in part]
        for name, layout in (("t", "column"), ("r", "row")):
            db.insert(name, batch, layout=layout)
        expected += batch
    assert exported_text(db.table("r")) == exported_text(db.table("t"))
    inner = ["m.in.k1029"] if case == "within overflow" else ["m.k1050.x"]
    assert_tour_changes_nothing(db, expected, ["m.k1", "m.k1029", *inner])


def test_large_values(db):
    text = Random(1).randbytes(150_000).hex()
    expected = [{"text": text, "list": [None, 1] * 33_000}, {}, {"text": [[text, ""]]}]
    db.insert("t", expected)
    assert_tour_changes_nothing(db, expected)


@pytest.mark.parametrize("expected", [[], [{}, {}]], ids=["no documents", "no keys"])
def test_an_empty_table(db, expected):
    db.insert("t", expected)
    assert_tour_changes_nothing(db, expected)
    db.table("t").convert("row")
    db.insert("t", {"a": 1})
    assert_layout(db.table("t"), "row")


def test_statistics_survive(db):
    for start in (0, 10, 20):
        db.insert("t", [{"n": n, "s": f"k{n:02}"} for n in range(start, start + 10)])
    for layout in TOUR:
        db.table("t").convert(layout)
        for condition in ("n = 15", "s = 'k15'"):
            query = f"SELECT n FROM t WHERE {condition}"
            assert "1 of 3 parts" in explained(db, query)
            assert db.sql(query).fetchall() == [(15,)]


@EVERY_LAYOUT
def test_an_append_keeps_the_layout(db, layout):
    db.insert("t", {"n": 0}, layout=layout)
    db.insert("t", {"n": 1})
    db.import_json("t", io.BytesIO(b'{"n":2}'))
    db.import_json("t", io.BytesIO(b'{"n":3}'), layout=layout)
    assert part_layouts(db.table("t")) == [layout] * 4


@pytest.mark.parametrize(("layout", "other"), list(permutations(LAYOUTS, 2)))
def test_an_append_in_another_layout_is_refused(db, layout, other):
    db.insert("t", numbered(2), layout=layout)
    with pytest.raises(steed.UsageError, match=f"has the layout {layout}"):
        db.insert("t", numbered(2), layout=other)
    with pytest.raises(steed.UsageError, match=f"has the layout {layout}"):
        db.import_json("t", io.BytesIO(b"{}"), layout=other)
    assert_holds(db, numbered(2))


@pytest.mark.parametrize("layout", ["rows", "", None, 1, ["row"]], ids=repr)
def test_an_unknown_layout_is_refused(db, layout):
    db.insert("t", numbered(2), layout="row")
    with pytest.raises(steed.UsageError, match="column, row or both"):
        db.table("t").convert(layout)
    if layout is not None:
        with pytest.raises(steed.UsageError, match="column, row or both"):
            db.insert("new", numbered(2), layout=layout)
    assert db.tables() == ["t"]


def test_nothing_is_rewritten_needlessly_or_without_leave(tmp_path):
    path = tmp_path / "db"
    with steed.connect(path) as db:
        db.insert("t", numbered(2), layout="row")
        files = part_files(path)
        db.table("t").convert("row")
    with steed.connect(path, read_only=True) as db:
        with pytest.raises(steed.UsageError, match="read-only"):
            db.table("t").convert("column")
        with pytest.raises(steed.UsageError, match="read-only"):
            db.import_json("t", io.BytesIO(b"{}"), replace=True)
    assert part_files(path) == files
