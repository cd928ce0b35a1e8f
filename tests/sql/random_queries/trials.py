"""Runs one seed's queries in several modes, and compares each answer with an oracle's."""

import sys
from collections import Counter
from contextlib import contextmanager
from functools import partial
from random import Random
from typing import NamedTuple

import steed

from ..modes import Mode, connect, load
from ..rows import difference
from .choices import shrink

QUERIES_A_SEED = 100
# These show little, so most of them are passed over.
_SHARE_KEPT = {"give no rows": 0.2, "may raise": 0.4}
_LONGEST = {False: 4000, True: 700}  # In characters, by whether the run is a quick one.
_SHRUNK_A_SEED = 3
_SHRINKING_SECONDS = 10


class Expected(NamedTuple):
    rows: list | None  # None if only an error is right.
    may_fail: bool = False


def _modes(seed, is_quick):
    """Optimized and not, on one thread and on several, spilled, and placed. Layouts take turns."""
    layouts = ("column", "column", "row", "column", "both")
    one, several, plain = (layouts[(seed + i) % len(layouts)] for i in range(3))
    modes = [
        Mode(parts=(1, 3)[seed % 2], layout=one),
        Mode(threads=3, parts=4, general=seed % 3 == 0, layout=several),
        Mode(threads=2 if _is_small(seed) else 1, optimized=False, parts=2, layout=plain),
    ]
    if is_quick:  # Two modes still differ in both ways.
        del modes[1 if _is_small(seed) else 0]
    if not is_quick or seed % 3 == 0:
        piece = (300, 2000)[seed % 2] * (1 if _is_small(seed) else 20)
        modes.append(Mode(threads=1 + seed // 2 % 2, parts=3, layout=one, piece=piece))
    if not is_quick or seed % 3 == 1:
        placed = ("partitioned-sorted", "hashed", "sorted", "partitioned-hashed")[seed // 3 % 4]
        modes.append(Mode(parts=2, layout=one, placed=placed))
    return modes


def _is_small(seed):
    """Several threads take a few rows at a time, which without the optimizer needs tiny tables."""
    return seed % 4 == 3


@contextmanager
def _database(oracle, mode):
    limit = sys.getrecursionlimit()
    # Without the optimizer, each subquery nests the plan before it several levels deeper.
    sys.setrecursionlimit(limit if mode.optimized else 10 * limit)
    try:
        with connect(mode) as db:
            for table, lines in oracle.tables.items():
                load(db, table, lines, mode.parts, mode.placed)
            yield db
    finally:
        sys.setrecursionlimit(limit)


def _answer(db, query):
    try:
        return db.sql(query.steed).fetchall()
    except Exception as error:
        return error


def _fault(answer, query, expected):
    if isinstance(answer, Exception):
        is_allowed = expected.may_fail and isinstance(answer, steed.DataError)
        return None if is_allowed else f"raised {answer!r}"
    if expected.rows is None:
        return f"expected an error, got {answer[:8]}"
    return difference(answer, expected.rows, query.ordered)


def _judge(oracle, db, query, expected, totals):
    answer = _answer(db, query)
    if expected is None:
        is_crash = isinstance(answer, Exception) and not isinstance(answer, steed.Error)
        return f"raised {answer!r}" if is_crash else None
    fault = _fault(answer, query, expected)
    if fault and (other := oracle.second_opinion(query)) and not _fault(answer, query, other):
        totals["runs that match only the oracle's second opinion"] += 1
        return None
    return fault


def _fails_alike(oracle, db, fault, query):
    found = _judge(oracle, db, query, oracle.expected(query), Counter())
    return found is not None and found.startswith("raised") == fault.startswith("raised")


def _outcome(expected):
    if expected is None:
        return "refused by the oracle"
    if expected.may_fail:
        return "must raise" if expected.rows is None else "may raise"
    return "give rows" if expected.rows else "give no rows"


def run_seed(make_oracle, seed, count=QUERIES_A_SEED, is_quick=False):
    """Counts of what happened, and a report for each query that Steed got wrong."""
    random = Random(f"{make_oracle.name} {seed}")
    oracle = make_oracle(random, _is_small(seed))
    totals, cases, failures = Counter(queries=count), [], {}
    while len(cases) < count:
        if len((query := oracle.maker.query()).steed) > _LONGEST[is_quick]:
            continue
        record, expected = oracle.maker.record, oracle.expected(query)
        if random.random() < _SHARE_KEPT.get(outcome := _outcome(expected), 1):
            cases.append((query, record, expected))
            totals[outcome] += 1
    for mode in _modes(seed, is_quick):
        with _database(oracle, mode) as db:
            for i, (query, record, expected) in enumerate(cases):
                if i in failures or not (fault := _judge(oracle, db, query, expected, totals)):
                    continue
                if len(failures) < _SHRUNK_A_SEED:
                    fails = partial(_fails_alike, oracle, db, fault)
                    query = shrink(oracle.maker, record, fails, _SHRINKING_SECONDS)
                    fault = _judge(oracle, db, query, oracle.expected(query), Counter()) or fault
                place = f"{oracle.name}, seed {seed}, query {i}, {mode}"
                failures[i] = f"{place}:\n{query.steed}\n{fault}"
    totals["failed"] = len(failures)
    return totals, list(failures.values())
