"""Random windows against a plain Python reference on mixed kinds, and DuckDB on flat data."""

import json
import math
import random
import statistics
from decimal import Decimal

import duckdb
import pytest

import steed

from .modes import PARALLEL, PLAIN, SPILLED, SPILLED_FINELY, connect, load
from .rows import SEED, order_key, scaled
from .window_reference import Key, Over, places

MIXED = [None, True, False, 1, 1.0, 2, 2.5, 2**70, "", "a", "ab" * 9, [1], [1.0], {"a": 1}, {}]
# Every sum of these floats is exact, so the order of additions cannot matter.
COLUMNS = {
    "g": [None, 1, 2, 3],
    "o": [None, *range(-3, 9)],
    "q": [None, 0, 1, 1.5, 2.0, 2, 4.25, -1],
    "n": [None, -2, 0, 1, 1, 2, 3],
    "f": [None, 0.5, -2.25, 3, 1024.0],
    "big": [None, 2**63 - 1, -(2**63), 10**18, 7],
    "huge": [None, 1, 5, 2**70, -(2**80)],
    "s": [None, "", "a", "b", "ab" * 9, "ab" * 10],
    "b": [None, True, False],
    "m": MIXED,
}
FLAT = ("g", "o", "n", "f", "s", "b")


def random_documents(rng, size, names):
    rows = [{name: rng.choice(COLUMNS[name]) for name in names} for _ in range(size)]
    return [
        {"id": i} | {name: v for name, v in row.items() if v is not None or i % 2 == 0}
        for i, row in enumerate(rows)
    ]


def random_over(rng, keys, numbers):
    unit = rng.choice(["ROWS", "RANGE", "GROUPS"])
    start, end = (rng.choice([None, None, 0, 0, -1, -2, -5, 1, 2, 5]) for _ in range(2))
    if start is not None and end is not None and start > end and start * end <= 0:
        start, end = end, start
    names = rng.sample(keys, rng.choice([0, 1, 1, 2]))
    if unit == "RANGE" and (start or end):
        names = [rng.choice(numbers)]
    return Over(
        rng.sample(keys, rng.choice([0, 1, 1, 2])),
        [Key(name, rng.random() < 0.4, rng.random() < 0.4) for name in names],
        unit,
        start,
        end,
        rng.choice(["NO OTHERS"] * 4 + ["CURRENT ROW", "GROUP", "TIES"]),
    )


def values(frame, name):
    return [row[name] for row in frame if row.get(name) is not None]


def distinct(items):
    return list({order_key(item): item for item in items}.values())


def having(frame, *names):
    return [row for row in frame if all(row.get(name) is not None for name in names)]


def passing(frame):
    return [row for row in frame if row.get("b")]


def total(items):
    return sum(items) if items else None


def item(items, place):
    return items[place] if -len(items) <= place < len(items) else None


def own(place, name):
    return place.rows[place.at].get(name)


OF_PLACE = {
    "row_number()": lambda p: p.at + 1,
    "rank()": lambda p: p.rank(),
    "dense_rank()": lambda p: p.groups[p.at] + 1,
    "percent_rank()": lambda p: (p.rank() - 1) / max(len(p.rows) - 1, 1),
    "cume_dist()": lambda p: sum(g <= p.groups[p.at] for g in p.groups) / len(p.rows),
    "ntile(4)": lambda p: p.tile(4),
    "ntile(g)": lambda p: own(p, "g") and p.tile(own(p, "g")),
    "lag(m)": lambda p: p.lead("m", -1),
    "lag(m, 2, s IGNORE NULLS)": lambda p: p.lead("m", -2, own(p, "s"), True),
    "lead(m, n, 'none')": lambda p: p.lead("m", own(p, "n"), "none"),
    "lead(s, n IGNORE NULLS)": lambda p: p.lead("s", own(p, "n"), None, True),
}
OF_FRAME = {
    "first_value(m)": lambda f: item([row.get("m") for row in f], 0),
    "last_value(m)": lambda f: item([row.get("m") for row in f], -1),
    "last_value(s IGNORE NULLS)": lambda f: item(values(f, "s"), -1),
    "nth_value(m, 3 IGNORE NULLS)": lambda f: item(values(f, "m"), 2),
    "count(*)": len,
    "count(m)": lambda f: len(values(f, "m")),
    "count(DISTINCT m)": lambda f: len(distinct(values(f, "m"))),
    "count(*) FILTER (b)": lambda f: sum(values(f, "b")),
    "sum(f)": lambda f: total(values(f, "f")),
    "sum(big)": lambda f: total(values(f, "big")),
    "sum(huge)": lambda f: total(values(f, "huge")),
    "sum(DISTINCT n)": lambda f: total(distinct(values(f, "n"))),
    "sum(n) FILTER (b)": lambda f: total(values(passing(f), "n")),
    "avg(n)": lambda f: sum(v) / len(v) if (v := values(f, "n")) else None,
    "min(s)": lambda f: min(values(f, "s"), default=None),
    "max(q)": lambda f: max(values(f, "q"), default=None),
    "min(big)": lambda f: min(values(f, "big"), default=None),
    "max(huge)": lambda f: max(values(f, "huge"), default=None),
    "max(b)": lambda f: max(values(f, "b"), default=None),
    "bool_and(b)": lambda f: min(values(f, "b"), default=None),
    "count_if(b)": lambda f: total(values(f, "b")),
    "count(DISTINCT (g, m))": lambda f: len(distinct([row.get("g"), row.get("m")] for row in f)),
    "product(n)": lambda f: float(math.prod(v)) if (v := values(f, "n")) else None,
    "list(m)": lambda f: [row.get("m") for row in f] or None,
    "list(DISTINCT s) FILTER (b)": lambda f: distinct(r.get("s") for r in passing(f)) or None,
    "list(id ORDER BY id DESC)": lambda f: sorted(values(f, "id"), reverse=True) or None,
    "string_agg(DISTINCT s, '-')": lambda f: (
        "-".join(v) if (v := distinct(values(f, "s"))) else None
    ),
    "last(m) FILTER (b)": lambda f: item([row.get("m") for row in passing(f)], -1),
    "any_value(m)": lambda f: item(values(f, "m"), 0),
    "arg_max(m, q)": lambda f: max(having(f, "m", "q"), key=lambda r: r["q"], default={}).get("m"),
    "arg_min_null(m, s)": lambda f: min(having(f, "s"), key=lambda r: r["s"], default={}).get("m"),
    "min(o, 2)": lambda f: sorted(values(f, "o"))[:2] or None,
    "median(q)": lambda f: statistics.median(v) if (v := values(f, "q")) else None,
    "quantile_disc(s, [0, 1])": lambda f: [min(v), max(v)] if (v := values(f, "s")) else None,
}


@pytest.mark.parametrize("mode", [PLAIN, PARALLEL, SPILLED, SPILLED_FINELY], ids=str)
def test_windows_agree_with_the_reference(mode):
    rng = random.Random(f"{SEED}-{mode}")
    documents = random_documents(rng, 60, COLUMNS)
    calls = ", ".join(f"{call} OVER w" for call in (*OF_PLACE, *OF_FRAME))
    with connect(mode) as db:
        load(db, "t", list(map(json.dumps, documents)), mode.parts)
        for _ in range(scaled({0: 30, SPILLED.piece: 5}.get(mode.piece, 2))):
            over = random_over(rng, ["g", "o", "q", "s", "b", "m"], ["o", "q", "huge"])
            order = " ORDER BY id" * bool(mode.piece)  # Rows that spill leave in another order.
            rows = db.sql(f"SELECT {calls} FROM t WINDOW w AS ({over}){order}").fetchall()
            for row, place in zip(rows, places(documents, over), strict=True):
                frame = place.frame()
                expected = {call: find(place) for call, find in OF_PLACE.items()}
                expected |= {call: find(frame) for call, find in OF_FRAME.items()}
                for actual, (call, value) in zip(row, expected.items(), strict=True):
                    assert order_key(actual) == order_key(value), f"{call} OVER ({over})"


ANY_ORDER = (
    *("rank()", "dense_rank()", "percent_rank()", "cume_dist()"),
    *("count(*)", "count(DISTINCT s)", "sum(f)", "avg(n) FILTER (b)", "min(s)", "max(f)"),
    *("stddev(f)", "var_pop(n)", "covar_samp(f, n)", "median(f)", "quantile_cont(o, 0.3)"),
    *("quantile_disc(o, 0.7)", "bool_or(b)", "avg(DISTINCT n)"),
)
ONE_ORDER = (
    *("row_number()", "ntile(3)", "lag(s, 2, 'z')", "lead(n IGNORE NULLS)"),
    *("first_value(s IGNORE NULLS)", "last_value(n)", "nth_value(f, 2)"),
)


def is_close(a, b):
    if isinstance(a, float) and b is not None:
        return math.isclose(a, b, abs_tol=1e-6) or (math.isnan(a) and math.isnan(b))
    return a == b


def test_windows_agree_with_duckdb(write):
    rng = random.Random(SEED)
    lines = list(map(json.dumps, random_documents(rng, 150, FLAT)))
    with connect(PARALLEL) as db, duckdb.connect(config={"threads": 1}) as duck:
        load(db, "t", lines, PARALLEL.parts)
        duck.execute(f"CREATE TABLE t AS FROM read_json('{write(chr(10).join(lines))}')")
        for _ in range(scaled(40)):
            over, calls = random_over(rng, ["g", "o", "s", "b"], ["o", "f"]), ANY_ORDER
            if over.unit == "ROWS":  # DuckDB breaks ties in no set way.
                over.order.append(Key("id", False, False))
                calls += ONE_ORDER
            listed = ", ".join(f"{call} OVER w" for call in calls)
            sql = f"SELECT {listed} FROM t WINDOW w AS ({over}) ORDER BY id"
            for ours, theirs in zip(db.sql(sql).fetchall(), duck.sql(sql).fetchall(), strict=True):
                for call, a, b in zip(calls, ours, theirs, strict=True):
                    assert is_close(a, b), f"{call} OVER ({over})"


def test_long_frames_are_not_read_anew_for_each_row(monkeypatch):
    monkeypatch.setattr("steed.execution.framing.MOST_FRAME_ROWS", 10_000)
    size = 3000
    with connect(PLAIN) as db:
        load(db, "t", [json.dumps({"id": i, "x": i % 7, "huge": 2**70 + i}) for i in range(size)])
        calls = {
            "sum(huge)": sum(range(2**70, 2**70 + size)),
            "count(DISTINCT x)": 7,
            "sum(DISTINCT x)": 21,
            "median(id)": 1499.5,
            "arg_max(id, x)": 6,
            "product(1)": 1.0,
            "var_pop(5)": 0.0,
        }
        listed = ", ".join(f"{call} OVER (ORDER BY id)" for call in calls)
        assert db.sql(f"SELECT {listed} FROM t").fetchall()[-1] == tuple(calls.values())
        with pytest.raises(steed.Error, match="limit of 10,000 rows"):
            db.sql("SELECT list(x) OVER (ORDER BY id) FROM t")


def test_a_moving_deviation_forgets_a_large_value():
    with connect(PLAIN) as db:
        load(db, "t", [json.dumps({"x": x}) for x in (1e150, 1e9 + 1, 1e9 + 2, 1e9 + 3, 1e9 + 4)])
        rows = db.sql("SELECT stddev(x) OVER (ROWS 2 PRECEDING) FROM t").fetchall()
    assert rows[3:] == [(pytest.approx(1.0),), (pytest.approx(1.0),)]


@pytest.mark.parametrize(
    ("test", "most"), [("r = 1", 1), ("2 > r", 1), ("r <= 1", 1), ("r <= 2", 2), ("r < 3", 2)]
)
def test_only_first_rows_are_found_without_a_sort(test, most, monkeypatch):
    documents = random_documents(random.Random(SEED), 80, COLUMNS)
    over = Over(["g", "b"], [Key("m", True, False), Key("q", False, True)], "ROWS", None, 0, "TIES")
    numbers = [(place.rows[place.at]["id"], place.at + 1) for place in places(documents, over)]
    if most == 1:
        monkeypatch.delattr("steed.execution.windowing.Sorter")
    with connect(PARALLEL) as db:
        load(db, "t", list(map(json.dumps, documents)), PARALLEL.parts)
        inner = f"SELECT id, row_number() OVER ({over}) AS r FROM t"
        for sql in (f"{inner} QUALIFY {test}", f"SELECT id, r FROM ({inner}) WHERE {test}"):
            assert db.sql(sql).fetchall() == [row for row in numbers if row[1] <= most]


@pytest.mark.parametrize("aggregate", ["product(x)", "sum(x)"])
def test_an_overflow_deep_in_a_frame_is_not_lost(db, aggregate):
    """The two rows are in one block at every level, and the decimal keeps a sum off its kernel."""
    huge = {20: 1.7e308, 21: 1.7e308, 70: Decimal("1.00000000000000000000001")}
    db.insert("t", [{"i": i, "x": huge.get(i, 1.0)} for i in range(200)])
    for frame in ("UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING", "200 PRECEDING AND 90 FOLLOWING"):
        with pytest.raises(steed.DataError, match="overflows"):
            db.sql(f"SELECT {aggregate} OVER (ORDER BY i ROWS BETWEEN {frame}) FROM t").fetchall()
