"""Paths through irregular documents, where any key may hold any kind, against plain Python."""

import json
from random import Random

import pytest

from .modes import BOTH, PARALLEL, PARALLEL_ROWS, PLAIN, ROWS, Mode, connect, load
from .rows import SEED, assert_none_failed, difference, scaled

MODES = (PLAIN, PARALLEL, Mode(parts=9, general=True), ROWS, PARALLEL_ROWS, BOTH)
MISSING = object()
EACH = "*"
STEPS = ("a", "a", "b", "b", 0, 1, -1, EACH, slice(1, 3))


def _value(random, depth):
    roll = random.random()
    if depth == 0 or roll < 0.2:
        return random.choice((None, True, random.randrange(9), random.randrange(9) + 0.5))
    if roll < 0.55:
        return [_value(random, depth - 1) for _ in range(random.randrange(4))]
    return {key: _value(random, depth - 1) for key in random.sample("ab", random.randrange(3))}


def _flat(value):
    if isinstance(value, list):
        return [leaf for item in value for leaf in _flat(item)]
    return [] if value is MISSING else [value]


def _follow(value, steps):
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(value, dict) and step in ("a", "b"):
        return _follow(value.get(step, MISSING), rest)
    if not isinstance(value, list):
        return MISSING
    if isinstance(step, str):
        return _flat([_follow(item, rest if step == EACH else steps) for item in value])
    if isinstance(step, int) and not -len(value) <= step < len(value):
        return MISSING
    return _follow(value[step], rest)


def _spell(step):
    if isinstance(step, slice):
        return f"[{step.start}:{step.stop}]"
    return "[*]" if step == EACH else f"[{step!r}]"


def _cases(documents, steps):
    path = "t" + "".join(map(_spell, steps))
    found = [_follow(document, steps) for document in documents]
    values = [None if value is MISSING else value for value in found]
    elements = [v if isinstance(v, list) else [] if v is None else [v] for v in values]
    yield f"SELECT id, {path} FROM t", list(enumerate(values))
    yield (
        f"SELECT id, e FROM t, unnest({path}) AS e WHERE id % 3 = 1",
        [(i, e) for i, some in enumerate(elements) if i % 3 == 1 for e in some],
    )
    yield (
        f"SELECT id FROM t WHERE {path} IS NULL",
        [(i,) for i, value in enumerate(values) if value is None],
    )
    yield (
        f"SELECT id, t FROM t WHERE {path} IS NOT NULL AND id < 9",
        [(i, documents[i]) for i, value in enumerate(values[:9]) if value is not None],
    )
    yield (
        f"SELECT id FROM t WHERE {path} IS MISSING",
        [(i,) for i, value in enumerate(found) if value is MISSING],
    )


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("seed", range(SEED, SEED + scaled(2)))
def test_random_paths(seed, mode):
    random = Random(f"{seed}{mode}")
    documents = [{"id": i, "a": _value(random, 4), "b": _value(random, 2)} for i in range(80)]
    failures = []
    with connect(mode) as db:
        load(db, "t", list(map(json.dumps, documents)), mode.parts)
        for _ in range(30):
            steps = [random.choice("aab"), *random.choices(STEPS, k=random.randrange(5))]
            for text, expected in _cases(documents, steps):
                if fault := difference(db.sql(text).fetchall(), expected, ordered=False):
                    failures.append(f"{text}\n{fault}")
    assert_none_failed(sorted(failures, key=len))
