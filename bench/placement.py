"""The placement section, on Bluesky events: one day out of a month, and a sorted table."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter

from bench.answers import difference
from bench.engines.base import WARM_UP_RUNS, Engine, Rows
from bench.engines.steed_engine import Steed
from bench.figures import Setup
from bench.limits import Figure
from bench.workloads import Query
from bench.workloads.bluesky import BLUESKY, FIVE, SORT_BY

DAYS = 30
_FIRST_DAY = date(2024, 11, 1)
_DAY = 86_400_000_000
_TIME = re.compile(rb'(?<="time_us":)\d+')
_MB = 1e6

_ACTIVITY = """SELECT commit.collection AS event, count(*) AS n, count(DISTINCT did) AS users
    FROM events {} GROUP BY event"""

Contestant = tuple[Engine, Callable[[int], str]]  # With its query for each run.


def _race(contestants: Sequence[Contestant], runs: int) -> tuple[list[float], list[list[Rows]]]:
    """Each one's median in milliseconds, and its answers. No plan is reused."""
    times: list[list[float]] = [[] for _ in contestants]
    answers: list[list[Rows]] = [[] for _ in contestants]
    for (engine, query), seconds, rows in zip(contestants, times, answers, strict=True):
        for run in range(WARM_UP_RUNS + runs):
            sql, start = f"{query(run)} /* {run} */", perf_counter()
            result = engine.query(sql)
            seconds.append(perf_counter() - start)
            rows.append(engine.rows(result))
    return [1e3 * median(seconds[WARM_UP_RUNS:]) for seconds in times], answers


def _steed(setup: Setup, directory: Path) -> Steed:
    engine = Steed(directory, setup.threads, setup.cache_bytes, BLUESKY)
    engine.open()
    return engine


def _over_a_month(events: Path, out: Path) -> None:
    """The same events, at even steps through the days."""
    with events.open("rb") as source:
        count = sum(1 for _ in source)
    start = (_FIRST_DAY - date(1970, 1, 1)).days * _DAY
    with events.open("rb") as source, out.open("wb") as sink:
        for i, line in enumerate(source):
            sink.write(_TIME.sub(b"%d" % (start + i * DAYS * _DAY // count), line, 1))


def _of_one_day(run: int) -> str:
    day = _FIRST_DAY + timedelta(run * 7 % DAYS)
    time = "make_timestamp(time_us)"
    return _ACTIVITY.format(f"WHERE {time} >= '{day}' AND {time} < '{day + timedelta(1)}'")


def one_day(setup: Setup, events: Path, directory: Path) -> Iterator[Figure]:
    """The answers are checked on a table that has no partitions."""
    directory.mkdir()
    _over_a_month(events, file := directory / "month.jsonl")
    daily, plain = _steed(setup, directory / "daily"), _steed(setup, directory / "plain")
    daily.database.import_json("events", file, partition_by="make_timestamp(time_us)::DATE")
    plain.database.import_json("events", file)
    contestants = [(daily, _of_one_day), (daily, lambda _: _ACTIVITY.format(""))]
    (day, month), answers = _race(contestants, setup.runs)
    agrees = not any(
        difference(rows, plain.rows(plain.query(query(run))), ordered=False)
        for (_, query), found in zip(contestants, answers, strict=True)
        for run, rows in enumerate(found)
    )
    target = "at most a tenth of all days"
    yield Figure(f"one day out of {DAYS}, ms", day, month, target, agrees)

    def with_nothing_decoded(query: Callable[[int], str], run: int) -> float:
        daily.close()
        daily.open()
        start = perf_counter()
        daily.query(query(run))
        return 1e3 * (perf_counter() - start)

    day, month = (
        median(map(partial(with_nothing_decoded, query), range(setup.imports)))
        for _, query in contestants
    )
    yield Figure(f"one day out of {DAYS}, on a new connection, ms", day, month, target)
    daily.close()
    plain.close()
    shutil.rmtree(directory)


def _asked(engine: Engine, query: Query) -> Contestant:
    sql = engine.sql(query, {})
    return engine, lambda _: sql


def sorted_tables(setup: Setup, events: Path, directory: Path) -> list[Figure]:
    from bench.engines.chdb_engine import Tuned  # It starts threads as it is imported.

    ours = _steed(setup, directory / "steed")
    ours.database.import_json("events", events, sort_by=SORT_BY)
    peer = Tuned(directory / "chdb", setup.threads, setup.cache_bytes, BLUESKY)
    peer.open()
    peer.load(events)
    peer.settle()
    sizes = ours.disk_bytes() / _MB, peer.disk_bytes() / _MB
    figures = [Figure("sorted table, MB", *sizes, "no larger than chDB's")]
    for query in FIVE:
        (time, base), answers = _race([_asked(ours, query), _asked(peer, query)], setup.runs)
        agrees = not difference(answers[0][-1], answers[1][-1], query.ordered)
        label = f"sorted: {query.name}, ms"
        figures.append(Figure(label, time, base, "at most half of chDB's", agrees))
    ours.close()
    peer.close()
    shutil.rmtree(directory)
    return figures


def measure(setup: Setup, events: Path, directory: Path) -> Iterator[Figure]:
    directory.mkdir()
    yield from one_day(setup, events, directory / "days")
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield from pool.submit(sorted_tables, setup, events, directory / "sorted").result()
