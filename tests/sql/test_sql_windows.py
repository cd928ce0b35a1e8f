"""Random windows against a plain Python reference on mixed kinds, and DuckDB on flat data."""

import json
import math
import random

import duckdb
import pytest

from .modes import PARALLEL, PLAIN, connect, load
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
    "sum(n) FILTER (b)": lambda f: total(values([row for row in f if row.get("b")], "n")),
    "avg(n)": lambda f: sum(v) / len(v) if (v := values(f, "n")) else None,
    "min(s)": lambda f: min(values(f, "s"), default=None),
    "max(q)": lambda f: max(values(f, "q"), default=None),
    "min(big)": lambda f: min(values(f, "big"), default=None),
    "max(huge)": lambda f: max(values(f, "huge"), default=None),
    "max(b)": lambda f: max(values(f, "b"), default=None),
}


@pytest.mark.parametrize("mode", [PLAIN, PARALLEL], ids=str)
def test_windows_agree_with_the_reference(mode):
    rng = random.Random(f"{SEED}-{mode}")
    documents = random_documents(rng, 60, COLUMNS)
    calls = ", ".join(f"{call} OVER w" for call in (*OF_PLACE, *OF_FRAME))
    with connect(mode) as db:
        load(db, "t", list(map(json.dumps, documents)), mode.parts)
        for _ in range(scaled(30)):
            over = random_over(rng, ["g", "o", "q", "s", "b", "m"], ["o", "q", "huge"])
            rows = db.sql(f"SELECT {calls} FROM t WINDOW w AS ({over})").fetchall()
            for row, place in zip(rows, places(documents, over), strict=True):
                frame = place.frame()
                expected = {call: find(place) for call, find in OF_PLACE.items()}
                expected |= {call: find(frame) for call, find in OF_FRAME.items()}
                for actual, (call, value) in zip(row, expected.items(), strict=True):
                    assert order_key(actual) == order_key(value), f"{call} OVER ({over})"


ANY_ORDER = (
    *("rank()", "dense_rank()", "percent_rank()", "cume_dist()"),
    *("count(*)", "count(DISTINCT s)", "sum(f)", "avg(n) FILTER (b)", "min(s)", "max(f)"),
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
