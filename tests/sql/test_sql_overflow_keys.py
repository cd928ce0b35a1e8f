"""Objects with too many keys for a column each must answer as any others do."""

import json

import pyarrow as pa
import pytest

import steed

from .modes import BOTH, PARALLEL, PARALLEL_ROWS, PLAIN, ROWS, Mode, connect, load
from .rows import assert_rows

# Each part overflows by itself, and holds `shared` in a column or in the overflow by turns.
MAPS = [
    {"shared": 0} | {f"k{i}": i for i in range(1500)},
    {f"k{i}": i for i in range(1000, 2500)}
    | {"shared": 1, "deep": {"items": [{"x": 1}, {"x": 2}]}},
    {f"k{i}": i for i in reversed(range(1500))} | {"shared": 0.0},
    {"shared": 3, "k2499": "text", "void": None},
]
NESTED = [{"id": i, "m": members} for i, members in enumerate(MAPS)]
AT_ROOT = [{"id": i} | members for i, members in enumerate(MAPS)]


@pytest.fixture(
    scope="module",
    params=[PLAIN, PARALLEL, Mode(parts=2, general=True), ROWS, PARALLEL_ROWS, BOTH],
    ids=str,
)
def db(request):
    with connect(request.param) as db:
        load(db, "nested", list(map(json.dumps, NESTED)), request.param.parts)
        load(db, "root", list(map(json.dumps, AT_ROOT)), request.param.parts)
        yield db


@pytest.mark.parametrize(("table", "holder"), [("nested", "m"), ("root", "root")])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT @.k3, @.k1499 FROM # WHERE id < 2", [(3, 1499), (None, 1499)]),
        ("SELECT @.shared FROM #", [(0,), (1,), (0,), (3,)]),
        ("SELECT @.k2499 FROM #", [(None,), (2499,), (None,), ("text",)]),
        ("SELECT typeof(@.never), typeof(@.void) FROM # WHERE id = 3", [("missing", "null")]),
        ("SELECT id FROM # WHERE @.k1400 = 1400", [(0,), (1,), (2,)]),
        ("SELECT id FROM # WHERE @.shared >= 1", [(1,), (3,)]),
        ("SELECT @.deep.items.x, @.deep.items[1].x FROM # WHERE id = 1", [([1, 2], 2)]),
        ("SELECT @['k' || (id + 1498)] FROM #", [(1498,), (1499,), (None,), (None,)]),
        ("SELECT sum(@.k1200), max(as_number(@.k2499)) FROM #", [(3600, 2499)]),
        ("SELECT id FROM # WHERE 'k2000' IN keys(@)", [(1,)]),
        (
            "SELECT count(*), sum(e.value) FROM #, unnest(entries(@)) AS e"
            " WHERE id = 1 AND e.key LIKE 'k%'",
            [(1500, sum(range(1000, 2500)))],
        ),
        ("SELECT map_from_entries(entries(@)) = @ FROM #", [(True,)] * 4),
    ],
)
def test_paths(db, table, holder, text, expected):
    assert_rows(db.sql(text.replace("@", holder).replace("#", table)).fetchall(), expected)


def test_a_wrong_kind_is_still_an_error(db):
    with pytest.raises(steed.Error, match="as_number"):
        db.sql("SELECT sum(m.k2499) FROM nested").fetchall()


def test_keys_are_sorted(db):
    assert db.sql("SELECT keys(m) FROM nested").fetchall() == [(sorted(m),) for m in MAPS]


def test_equal_objects_group_together_whichever_keys_overflowed(db):
    rows = db.sql("SELECT min(id), count(*) FROM nested GROUP BY m").fetchall()
    assert_rows(rows, [(0, 2), (1, 1), (3, 1)])


def test_in_arrow_the_object_is_json_text(db):
    table = db.sql("SELECT * FROM nested").to_arrow()
    assert table.schema == pa.schema({"id": pa.int64(), "m": pa.json_()})
    assert list(map(json.loads, table["m"].to_pylist())) == MAPS


def test_at_the_root_one_column_holds_the_document(db):
    result = db.sql("SELECT * FROM root")
    assert len(result.columns) == 1
    assert list(result) == AT_ROOT
    assert result.fetchall() == [(document,) for document in AT_ROOT]
    assert list(map(json.loads, result.to_arrow()[0].to_pylist())) == AT_ROOT
