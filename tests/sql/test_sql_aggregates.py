"""Aggregates on seeded random data, against DuckDB and against plain Python."""

import json
import math
import pickle
import random
import re
import statistics
from collections import Counter
from fractions import Fraction

import duckdb
import pytest

import steed
from steed.execution.grouping import Groups
from steed.model.numbering import Numbering
from steed.plan.aggregates import new_state
from steed_ext.memory import Rows, row_range
from steed_ext.objects import from_objects, to_objects

from .modes import PARALLEL, PLAIN, connect, load
from .rows import SEED, assert_none_failed, assert_rows, order_key

MODES = pytest.mark.parametrize("mode", [PLAIN, PARALLEL._replace(parts=7)], ids=str)

# No ties are left to the order of the input, which DuckDB does not promise to keep.
CALLS = [
    *(f"{name}(f)" for name in ("stddev", "stddev_pop", "variance", "var_pop", "sum", "mean")),
    *(f"{name}(f, n)" for name in ("covar_samp", "covar_pop")),
    "corr(f, id)",
    "stddev(DISTINCT n)",
    *(f"median({x})" for x in ("n", "f", "s", "b", "DISTINCT n")),
    "quantile_cont(f, 0.3)",
    "quantile_cont(n, [0, 0.07, 0.25, 0.5, 0.99, 1])",
    "quantile_cont(n, -0.1)",
    "quantile_disc(n, 0.07)",
    "quantile(f, [0.2, 0.6])",
    "quantile(s, [0, 0.4, 1])",
    "percentile_cont(0.2) WITHIN GROUP (ORDER BY f DESC)",
    "percentile_disc([0.2, 0.5]) WITHIN GROUP (ORDER BY n DESC)",
    "mode(n ORDER BY id DESC)",
    "arg_max(s, id)",
    "min_by(n, f)",
    "arg_max_null(s, f)",
    "arg_min(id, f, 3)",
    "max(n, 4)",
    "first(n ORDER BY s DESC NULLS FIRST, id)",
    "last(s ORDER BY n, id)",
    "any_value(f ORDER BY b, id DESC)",
    "list(s ORDER BY n DESC, id)",
    "array_agg(DISTINCT n ORDER BY n NULLS FIRST)",
    "string_agg(s, '; ' ORDER BY id DESC)",
    "string_agg(DISTINCT n ORDER BY n)",
    *(f"{name}(b)" for name in ("bool_and", "bool_or", "count_if", "min", "max")),
    "count(DISTINCT (s, b))",
    "count(DISTINCT n)",
    "product(1 + f / 1000)",
    "histogram(s)",
]


def random_rows(count):
    chance = random.Random(SEED)

    def or_null(value):
        return None if chance.random() < 0.15 else value

    return [
        {
            "id": i,
            "few": or_null(chance.randrange(3)),
            "many": f"k{chance.randrange(count // 4)}",
            "n": or_null(chance.randrange(-20, 20)),
            "f": or_null(chance.gauss(3, 10)),
            "s": or_null(chance.choice(["", "a", "ab", "é", "long enough to need two words"])),
            "b": or_null(chance.random() < 0.8),
        }
        for i in range(count)
    ]


def is_close(a, b):
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(is_close, a, b))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) or (math.isnan(a) and math.isnan(b))
    return a == b and type(a) is type(b)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The documents' lines, and DuckDB with the same table."""
    lines = list(map(json.dumps, random_rows(1500)))
    file = tmp_path_factory.mktemp("aggregates") / "t.jsonl"
    file.write_text("\n".join(lines))
    with duckdb.connect(config={"threads": 1}) as duck:
        duck.execute("CREATE TABLE t AS FROM read_json(?)", [str(file)])
        yield lines, duck


@MODES
@pytest.mark.parametrize("key", ["", "few", "many", "id // 5"])
@pytest.mark.parametrize("only", ["", "FILTER (WHERE n > 5)"])
def test_agrees_with_duckdb(reference, mode, key, only):
    lines, duck = reference
    items = ", ".join(f"{call} {only}" for call in CALLS)
    sql = f"SELECT {items} FROM t" + (f" GROUP BY {key} ORDER BY {key}" if key else "")
    with connect(mode) as db:
        load(db, "t", lines, mode.parts)
        ours, theirs = db.sql(sql).fetchall(), duck.sql(sql).fetchall()
    assert len(ours) == len(theirs)
    assert_none_failed(
        [
            f"{call}: {a} for {b}"
            for pair in zip(ours, theirs, strict=True)
            for call, a, b in zip(CALLS, *pair, strict=True)
            if not is_close(a, b)
        ]
    )


def test_a_subquery_over_unnest_agrees_with_group_by():
    rows = random_rows(300)
    documents = [{"id": i, "rows": rows[i : i + i % 9]} for i in range(0, len(rows), 7)]
    with connect(PLAIN) as db:
        db.insert("t", documents)
        db.insert("flat", [{"owner": d["id"], **row} for d in documents for row in d["rows"]])
        for call in CALLS:
            inner = "".join(
                f"e.{word}" if word in rows[0] else word for word in re.split(r"(\w+)", call)
            )
            within = f"SELECT id, (SELECT {inner} FROM unnest(rows) e WHERE e.n > -9) FROM t"
            found = dict(db.sql(within).fetchall())
            grouped = db.sql(f"SELECT owner, {call} FROM flat WHERE n > -9 GROUP BY 1").fetchall()
            assert all(is_close(found.pop(owner), value) for owner, value in grouped), call
            assert set(found.values()) == {0 if call.startswith("count(") else None}, call


@MODES
@pytest.mark.parametrize("groups", [1, 5, 3000])
def test_ties_follow_the_order_of_the_input(mode, groups, monkeypatch):
    chance = random.Random(SEED)
    values = [None, 1, 2.5, "a", "b", True, [1], [1, None], {"k": "v"}, {}]
    rows = [
        {"g": f"{chance.randrange(groups)}", "v": chance.choice(values), "by": chance.randrange(3)}
        for _ in range(8000)
    ]
    grouped = {}
    for row in rows:
        grouped.setdefault(row["g"], []).append(row)

    def expected(rows):
        every = [row["v"] for row in rows]
        known = [row for row in rows if row["v"] is not None]
        counts = Counter(order_key(row["v"]) for row in known)
        nothing = {"v": None}
        return (
            every,
            list({order_key(value): value for value in every}.values()),
            [row["v"] for row in sorted(rows, key=lambda row: -row["by"])],
            every[0],
            every[-1],
            next(iter(known), nothing)["v"],
            max(known, key=lambda row: row["by"], default=nothing)["v"],
            [row["v"] for row in sorted(known, key=lambda row: row["by"])[:2]] or None,
            max(known, key=lambda row: counts[order_key(row["v"])], default=nothing)["v"],
            "".join(str(row["by"]) for row in rows),
        )

    # Partial states must survive a trip to another process.
    add = Groups.add
    monkeypatch.setattr(
        Groups,
        "add",
        lambda self, batch, inputs=None: add(
            self, batch if inputs else pickle.loads(pickle.dumps(batch)), inputs
        ),
    )
    with connect(mode) as db:
        load(db, "t", list(map(json.dumps, rows)), 12)
        found = db.sql(
            """SELECT g, list(v), list(DISTINCT v), list(v ORDER BY "by" DESC), first(v), last(v),
            any_value(v), arg_max(v, "by"), arg_min(v, "by", 2), mode(v), string_agg("by", '')
            FROM t GROUP BY g"""
        ).fetchall()
    assert_rows(found, [(g, *expected(rows)) for g, rows in grouped.items()])


@MODES
@pytest.mark.parametrize("groups", [1, 400])
def test_floats_lose_nothing_to_a_large_offset(mode, groups):
    chance = random.Random(SEED)
    rows = [
        {"g": i % groups, "x": 1e12 + chance.random(), "y": chance.choice([1e15, -1e15, 0.1, 7])}
        for i in range(4000)
    ]
    rows[0]["x"] += 1e4  # The first value is where the centre starts.
    with connect(mode) as db:
        load(db, "t", list(map(json.dumps, rows)), mode.parts)
        found = db.sql("SELECT var_samp(x), sum(y) FROM t GROUP BY g ORDER BY g").fetchall()
    for g, (variance, total) in enumerate(found):
        own = rows[g::groups]
        assert variance == pytest.approx(statistics.variance(row["x"] for row in own), rel=1e-12)
        exact = sum(Fraction(row["y"]) for row in own)
        assert total == pytest.approx(float(exact), rel=1e-15, abs=1e-12)


def test_sums_that_overflow_a_lane():
    with connect(PLAIN) as db:
        db.insert("t", [{"n": 2**62, "f": 1e308, "zero": -0.0}] * 40)
        found = db.sql("SELECT sum(n), sum(zero), sum(f * 0 + 'inf'::DOUBLE) FROM t").fetchall()
        assert repr(found[0][1:]) == "(0.0, inf)"
        assert found[0][0] == 40 * 2**62
        with pytest.raises(steed.Error, match="overflows"):
            db.sql("SELECT sum(f) FROM t").fetchall()


@MODES
def test_distinct_counts_are_estimated_closely(mode):
    with connect(mode) as db:
        load(db, "t", [f'{{"n":{i}}}' for i in range(60_000)], mode.parts)
        for count in (1, 40, 3000, 60_000):
            (found,) = db.sql(
                f"SELECT approx_count_distinct(n % {count}),"
                f" approx_count_distinct('k' || n % {count}) FROM t"
            ).fetchall()
            assert found == pytest.approx((count, count), rel=0.03)


@MODES
def test_a_group_is_estimated_as_it_would_be_alone(mode):
    """Groups of every size, on both sides of where one gets a table of registers."""
    chance = random.Random(SEED)
    rows = [(int(chance.paretovariate(0.7)), chance.randrange(9000)) for _ in range(30_000)]
    rows += [(g, None) for g in range(3)]
    with connect(mode) as db:
        load(db, "t", [json.dumps({"g": g, "n": n}) for g, n in rows], mode.parts)
        found = db.sql(
            "SELECT g, approx_count_distinct(n), count(DISTINCT n) FROM t GROUP BY g ORDER BY g"
        ).fetchall()
        for _, estimate, exact in found:
            assert estimate == pytest.approx(exact, rel=0.03, abs=2)
        for g, estimate, _ in found[:25:3]:
            alone = db.sql(f"SELECT approx_count_distinct(n) FROM t WHERE g = {g}").fetchall()
            assert alone == [(estimate,)]


@pytest.mark.parametrize("seed", range(40))
def test_keys_are_numbered_as_they_first_come(seed):
    """Each batch may break a guess that held for those before it."""
    chance = random.Random(SEED * 100 + seed)
    table, numbers, centre = Numbering(3), {}, chance.choice([0, -(2**63) + 900, 2**63 - 900])
    for _ in range(6):
        ids = [centre + chance.randrange(-50, 50) for _ in range(80)]
        centre += chance.randrange(-130, 130)
        ids[5] = chance.choice([None] * 12 + [2**50, 3.0, "3", 2.5])
        rows = [[f"name {n}", n, [n]] for n in ids]
        if chance.random() < 0.15:
            rows[-1] = chance.choice([[None, *rows[0][1:]], [*rows[0][:2], "other"]])
        found = table.assign([from_objects(column) for column in zip(*rows, strict=True)], 80)
        assert list(found) == [numbers.setdefault(order_key(row), len(numbers)) for row in rows]
    assert list(map(order_key, zip(*map(to_objects, table.keys()), strict=True))) == list(numbers)


@pytest.mark.parametrize("size", [1, 400])
def test_partials_merge_in_any_order(size):
    """Whichever way threads happen to share out the morsels, which a query cannot arrange."""
    morsels, count = [4, 1, 5, 0, 3, 2], 300
    whole = new_state("list", False, (), 1)
    for morsel in morsels:
        state, numbers = (
            new_state("list", False, (), 1),
            range(morsel * count, (morsel + 1) * count),
        )
        places = from_objects(numbers)
        state.update(Rows([n % size for n in numbers]), size, [places, places], count)
        whole.merge(row_range(0, size), size, state.partial(size))
    expected = [list(range(g, len(morsels) * count, size)) for g in range(size)]
    assert to_objects(whole.finish(size)) == expected
