"""Windows on partitions of many chunks, against the same query in memory."""

import json
import random

import pytest

import steed
from steed.execution.spilling.long_windows import LongWindow

from .modes import PLAIN, SPILLED, Mode, connect, load
from .rows import SEED


def lines(size):
    rng = random.Random(SEED)
    return [
        json.dumps(
            {
                "id": i,
                "k": 0 if rng.random() < 0.8 else rng.randrange(9),
                "few": rng.choice([None, 1, 1, 1, 2]),
                "x": rng.choice([None, *range(20)]),
                "rare": i if i % 70 == 30 else None,
                "hours": rng.randrange(96) + rng.choice([0, 31 * 24]),
                "mixed": "s" if i == 100 else i,
                "o": {"s": f"text {i}", "other": [i]},
            }
        )
        for i in range(size)
    ]


def answer(mode, sql):
    with connect(mode) as db:
        load(db, "t", lines(150), mode.parts)
        return sorted(db.sql(sql).fetchall())


TIME = "TIMESTAMP '2021-02-26' + hours * INTERVAL 1 HOUR"
MERGED = ("stddev(x)", "corr(x, id)", "epoch(sum(x * INTERVAL 1 HOUR)", f"epoch(avg({TIME})")


@pytest.mark.parametrize(
    "call",
    [
        "last_value(rare IGNORE NULLS) OVER (ORDER BY id)",
        "lead(rare IGNORE NULLS) OVER ()",
        "(lag(o, 40) OVER (PARTITION BY k ORDER BY few)).s",
        "nth_value(id, x * 3) OVER (ORDER BY few)",
        "ntile(7) OVER (ORDER BY 1 + 1)",
        "cume_dist() OVER (PARTITION BY k ORDER BY few DESC)",
        "sum(x) OVER (ORDER BY id ROWS BETWEEN 90 PRECEDING AND 50 PRECEDING)",
        "count(x) OVER (ORDER BY few GROUPS 1 PRECEDING EXCLUDE TIES)",
        "count(*) OVER (ORDER BY NULL::INT RANGE 1 PRECEDING)",
        # Several days at the end of March are a month after the last of February.
        f"sum(id) OVER (ORDER BY {TIME} RANGE INTERVAL 1 MONTH PRECEDING)",
        "first(id ORDER BY x DESC) OVER (ORDER BY few)",
        "arg_max(o.s, x) OVER (PARTITION BY k)",
        "string_agg(x) OVER (PARTITION BY k)",
        "approx_count_distinct(x) OVER (ORDER BY id)",
        "median(x) OVER (ORDER BY few RANGE CURRENT ROW)",
        "max(mixed) OVER (ORDER BY id ROWS CURRENT ROW)",
        *(
            f"{call} OVER (ORDER BY {rest}){')' * call.startswith('epoch')}"
            for call in MERGED
            for rest in ("few", "id ROWS BETWEEN 2 PRECEDING AND 60 FOLLOWING")
        ),
    ],
)
def test_a_long_partition_gives_the_same_answer(call, monkeypatch):
    chunks, compute = [], LongWindow.compute
    monkeypatch.setattr(LongWindow, "compute", lambda self, i: chunks.append(i) or compute(self, i))
    sql = f"SELECT id, o.s, {call} FROM t"
    expected = answer(PLAIN, sql)
    assert not chunks
    assert answer(Mode(threads=3, parts=2, piece=700), sql) == [
        (*rest, pytest.approx(last, rel=1e-12, nan_ok=True) if isinstance(last, float) else last)
        for *rest, last in expected
    ]
    assert max(chunks) >= 3


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT DISTINCT ON (k) k, id, o.s FROM t ORDER BY k, few",
        "SELECT k, id FROM t QUALIFY row_number() OVER (PARTITION BY k) = 1",
    ],
)
def test_the_first_row_of_a_common_key(sql):
    assert answer(SPILLED, sql) == answer(PLAIN, sql)


@pytest.mark.parametrize(
    "call", ["max(mixed) OVER ()", "max(mixed) OVER (ORDER BY id)", "ntile(x) OVER (ORDER BY id)"]
)
def test_errors_are_the_same(call):
    messages = set()
    for mode in (PLAIN, SPILLED):
        with pytest.raises(steed.DataError) as caught:
            answer(mode, f"SELECT {call} FROM t")
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_only_what_needs_every_value_is_refused(monkeypatch):
    with connect(Mode(piece=4000)) as db:
        load(db, "t", lines(1500))
        limit = property(lambda _: 20_000, lambda *_: None)
        for name in ("limit", "room"):  # Lower than a connection can have.
            monkeypatch.setattr(f"steed.execution.memory.Memory.{name}", limit, raising=False)
        calls = ("rank()", "sum(x)", "count(x)", "min(x)", "var_pop(x)", "lag(x)", "last(x)")
        listed = ", ".join(f"{call} OVER (ORDER BY few)" for call in calls)
        assert len(db.sql(f"SELECT {listed} FROM t").fetchall()) == 1500
        for call in ("list(o.s) OVER ()", "median(x) OVER (ORDER BY id)", "lag(o, 1000) OVER ()"):
            with pytest.raises(steed.Error, match=rf"{call.partition('(')[0]}\(.*held whole"):
                db.sql(f"SELECT {call} FROM t").fetchall()
