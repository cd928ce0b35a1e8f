"""A batch must survive a trip to another process, and split so that equal keys stay together."""

import pickle
from datetime import date, datetime
from decimal import Decimal

import pytest

from steed.execution.batch import Batch, concat_batches
from steed_ext.memory import Rows
from steed_ext.objects import from_objects, to_objects

from .modes import PLAIN, ROWS, connect
from .rows import assert_rows, order_key

COLUMNS = {
    "empty": [],
    "nulls": [None, None],
    "integers": [1, None, -(2**63), 2**63 - 1],
    "floats": [0.5, -0.0, float("nan"), float("inf")],
    "decimals": [10**30, Decimal("0.10000000000000000001")],
    "strings": ["", "é", None, "a\0", "\ud83d", "long" * 1000],
    "times": [date(2020, 2, 29), datetime(1969, 12, 31, 23, 59, 59, 1)],
    "nested": [[], {}, [[1, None], "a"], {"a": {"b": [{"c": 1.0}]}, "": None}],
    "mixed": [True, 1, 1.0, "1", [1], {"a": 1}, None, False],
}


def travelled(batch):
    return pickle.loads(pickle.dumps(batch))


@pytest.mark.parametrize("values", COLUMNS.values(), ids=COLUMNS)
def test_pickling_keeps_values_and_kinds(values):
    positions = list(range(len(values)))
    batch = Batch(len(values), {3: from_objects(values), 7: from_objects(positions)})
    copy = travelled(batch)
    assert copy.size == len(values)
    assert repr(to_objects(copy.columns[3])) == repr(values)
    assert to_objects(copy.columns[7]) == positions

    chosen = positions[::-2] * 2
    copy = travelled(concat_batches([batch.take(Rows(chosen)), copy]))
    assert repr(to_objects(copy.columns[3])) == repr([values[i] for i in chosen] + values)


def stored_column(db, table, values):
    """The vector that a scan makes, which refers to the part and holds no copy."""
    db.insert(table, [{"v": value} for value in values])
    ((vector,),) = db.sql(f"SELECT v FROM {table}")._rows.execution.collect(
        lambda outputs, _: outputs
    )
    return vector


@pytest.mark.parametrize("mode", [PLAIN, ROWS], ids=str)
def test_a_pickle_holds_its_own_rows_and_needs_no_database(mode):
    values = [{"n": i, "words": [f"word {i}", {"deep": i / 2}]} for i in range(2000)]
    with connect(mode) as db:
        batch = Batch(len(values), {0: stored_column(db, "t", values)})
        data = pickle.dumps(batch.take(Rows([1999, 3])))
    assert len(data) < 2000
    assert to_objects(pickle.loads(data).columns[0]) == [values[1999], values[3]]


def homes(keys, size, count=64):
    """The partition of each row."""
    parts = Batch(size, {0: from_objects(list(range(size)))}).partition(keys, count)
    assert len(parts) == count
    pairs = sorted((row, i) for i, part in enumerate(parts) for row in to_objects(part.columns[0]))
    assert [row for row, _ in pairs] == list(range(size))
    return [home for _, home in pairs]


@pytest.mark.parametrize(
    "equal",
    [
        [1, 1.0],
        [0, 0.0, -0.0],
        [2**53, 2.0**53],
        [-(2**63), -(2.0**63)],
        [2**64, 2.0**64],
        [10**400, Decimal("1e400")],
        [float("nan"), -float("nan")],
        ["text", "text"],
        [None, None],
        [[1, [2]], [1.0, [2.0]]],
        [{"a": 1, "b": {"c": 2, "d": 3}}, {"b": {"d": 3.0, "c": 2}, "a": 1}],
    ],
    ids=lambda equal: repr(equal)[:30],
)
@pytest.mark.parametrize("mode", [PLAIN, ROWS], ids=str)
def test_equal_keys_land_together(equal, mode):
    """Also across batches, whatever else a batch holds and wherever its vector came from."""
    found = set(homes([from_objects(equal)], len(equal)))
    with connect(mode) as db:
        for i, value in enumerate(equal):
            for j, values in enumerate(([value], [value, "other", 7, [None]])):
                stored = stored_column(db, f"t{i}_{j}", values)
                copy = travelled(Batch(len(values), {0: stored})).columns[0]
                for vector in (from_objects(values), stored, copy):
                    found.add(homes([vector], len(values))[0])
    assert len(found) == 1


@pytest.mark.parametrize("count", [1, 3, 8])
def test_partition_keeps_every_row_and_spreads_them(count):
    rows = [(i % 50 * 1024, f"s{i % 4}", {"row": i}) for i in range(400)]
    columns = dict(enumerate(from_objects(list(column)) for column in zip(*rows, strict=True)))
    parts = Batch(len(rows), columns).partition([columns[0], columns[1]], count)
    shares = [list(zip(*map(to_objects, part.columns.values()), strict=True)) for part in parts]
    assert_rows([row for share in shares for row in share], rows)
    assert sum(len({order_key(row[:2]) for row in share}) for share in shares) == 100
    assert all(len(share) > len(rows) / count / 4 for share in shares)
