"""Joins of every kind on random keys, against nested loops in Python."""

import operator
from collections import Counter
from random import Random

import pytest

from .modes import PARALLEL, PLAIN, connect

KEYS = {
    "close integers": lambda r: r.randrange(-20, 20),
    "far integers": lambda r: r.randrange(-20, 20) * 2**58,
    "ends of the range": lambda r: r.choice([-(2**63), 2**63 - 1, 2**63 - 2, 0]),
    "highest integers": lambda r: 2**63 - 1 - r.randrange(70),
    "numbers": lambda r: r.choice([int, float])(r.randrange(20)) + r.choice([0, 0, 0.5]),
    "strings": lambda r: f"key {r.randrange(30)}",
}
SIGNS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


def fill(db, random, table, size, key):
    rows = [
        {"id": i, "k": key(random) if random.random() < 0.9 else None, "v": random.randrange(4)}
        for i in range(size)
    ]
    for start in range(0, size, 40):
        db.insert(table, rows[start : start + 40])
    return rows


def expected_rows(kind, left, right, test):
    pairs = [(a["id"], b["id"]) for a in left for b in right if test(a, b)]
    ours, theirs = {a for a, _ in pairs}, {b for _, b in pairs}
    if kind in ("SEMI", "ANTI"):
        return [(a["id"],) for a in left if (a["id"] in ours) == (kind == "SEMI")]
    if kind in ("LEFT", "FULL"):
        pairs += [(a["id"], None) for a in left if a["id"] not in ours]
    if kind in ("RIGHT", "FULL"):
        pairs += [(None, b["id"]) for b in right if b["id"] not in theirs]
    return pairs


@pytest.mark.parametrize("mode", [PLAIN, PARALLEL], ids=str)
@pytest.mark.parametrize("sizes", [(5, 120), (120, 5), (50, 50)], ids=str)
@pytest.mark.parametrize("keys", KEYS)
def test_joins_match_nested_loops(keys, sizes, mode):
    random = Random(f"{keys}{sizes}")

    def ordered(*values):
        return None not in values and sorted(values) == list(values)

    conditions = {
        "a.id <= b.id + b.v AND b.id <= a.id + a.v": lambda a, b: (
            -a["v"] <= a["id"] - b["id"] <= b["v"]
        ),
        "a.k <= b.k AND b.id <= a.v": lambda a, b: ordered(a["k"], b["k"]) and b["id"] <= a["v"],
        "a.k <= b.k AND a.v = b.v": lambda a, b: ordered(a["k"], b["k"]) and a["v"] == b["v"],
        "a.k > b.k AND a.id % 9 = b.v * a.v": lambda a, b: (
            ordered(b["k"], a["k"]) and a["k"] != b["k"] and a["id"] % 9 == b["v"] * a["v"]
        ),
        "a.id BETWEEN b.id AND b.id + b.v": lambda a, b: ordered(
            b["id"], a["id"], b["id"] + b["v"]
        ),
        "b.id BETWEEN a.v AND a.id - 3": lambda a, b: ordered(a["v"], b["id"], a["id"] - 3),
        "a.k = b.k": lambda a, b: a["k"] is not None and a["k"] == b["k"],
        "a.k = b.k AND a.v = b.v": lambda a, b: (
            a["k"] is not None and a | b | {"id": 0} == a | {"id": 0}
        ),
        "a.k = b.k AND a.v < b.v": lambda a, b: (
            a["k"] is not None and a["k"] == b["k"] and a["v"] < b["v"]
        ),
    }
    with connect(mode) as db:
        left, right = (fill(db, random, t, n, KEYS[keys]) for t, n in zip("ab", sizes, strict=True))
        for kind in ("INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"):
            items = "a.id" if kind in ("SEMI", "ANTI") else "a.id, b.id"
            for on, test in conditions.items():
                rows = db.sql(f"SELECT {items} FROM a {kind} JOIN b ON {on}").fetchall()
                assert Counter(rows) == Counter(expected_rows(kind, left, right, test)), (kind, on)


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize("keys", KEYS)
def test_as_of_finds_the_nearest(keys, sign):
    random = Random(keys + sign)
    with connect(PARALLEL) as db:
        left, right = (fill(db, random, table, 90, KEYS[keys]) for table in "ab")
        rows = db.sql(f"SELECT b.k FROM a ASOF LEFT JOIN b ON a.v = b.v AND a.k {sign} b.k")
        expected = [
            (max if ">" in sign else min)(
                (
                    b["k"]
                    for b in right
                    if a["v"] == b["v"]
                    and None not in (a["k"], b["k"])
                    and SIGNS[sign](a["k"], b["k"])
                ),
                default=None,
            )
            for a in left
        ]
        assert [value for (value,) in rows.fetchall()] == expected
