"""The limits section: a long import, queries that spill, and a table of many small appends."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from io import RawIOBase
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64

import steed
from bench.engines.base import WARM_UP_RUNS, quoted
from bench.engines.steed_engine import Steed
from bench.figures import Setup
from bench.files import warm_page_cache
from bench.stages import peak_memory

COPIES = 10  # Of the file, in the long import.
APPENDS = 10_000
_MB = 1e6

# On TPC-H's `lineitem`. They give only integers and strings, whose JSON is the same everywhere.
_SPILLING = {
    "group": """SELECT n, count(*) AS groups, min(c) AS least, max(l_comment) AS last FROM (
        SELECT l_comment, l_orderkey, l_partkey, count(*) AS n, max(l_shipinstruct) AS c
        FROM lineitem GROUP BY ALL) GROUP BY n ORDER BY n""",
    "sort": """SELECT l_orderkey, l_linenumber, l_shipdate, l_comment FROM lineitem
        ORDER BY l_extendedprice, l_orderkey, l_linenumber""",
    "join": """SELECT count(*) AS pairs, sum(a.l_partkey - b.l_suppkey)::BIGINT AS total,
        max(a.l_shipdate || b.l_shipmode) AS last FROM lineitem AS a
        JOIN lineitem AS b ON a.l_comment = b.l_comment AND a.l_orderkey = b.l_orderkey""",
}


@dataclass
class Figure:
    label: str
    value: float
    base: float  # What it is to be compared with.
    target: str
    agrees: bool = True


class _Cost(NamedTuple):
    seconds: float
    peak: int
    answer: object


class _Digest(RawIOBase):
    def __init__(self) -> None:
        self.hash = xxh3_64()

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return len(data)


def _costed(work: Callable[..., object], *args: object) -> _Cost:
    start = perf_counter()
    answer = work(*args)
    return _Cost(perf_counter() - start, peak_memory(), answer)


def _in_new_processes(runs: int, work: Callable[..., object], *args: object) -> _Cost:
    """The median time, the highest peak, and the answer if all agree."""
    costs = []
    for _ in range(runs):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            costs.append(pool.submit(_costed, work, *args).result())
    seconds, peaks, answers = zip(*costs, strict=True)
    return _Cost(median(seconds), max(peaks), answers[0] if len(set(answers)) == 1 else None)


def _import(path: Path, threads: int, file: Path) -> int:
    with steed.connect(path.with_name(path.name + str(perf_counter())), threads=threads) as db:
        return db.import_json("t", file).documents


def long_import(setup: Setup, directory: Path) -> Iterator[Figure]:
    directory.mkdir()
    long = directory / "long.jsonl"
    with long.open("wb") as out:
        for _ in range(COPIES):
            with setup.file.open("rb") as source:
                shutil.copyfileobj(source, out, 1 << 24)
    costs = []
    for file in (setup.file, long):
        warm_page_cache(file)
        costs.append(
            _in_new_processes(setup.imports, _import, directory / "db", setup.threads, file)
        )
    (short_time, short_peak, some), (long_time, long_peak, many) = costs
    size, label = setup.file.stat().st_size / _MB, f"import of {COPIES} times the file"
    agrees = isinstance(some, int) and many == COPIES * some
    rates = COPIES * size / long_time, size / short_time
    yield Figure(f"{label}, MB/s", *rates, "that of the file itself", agrees)
    yield Figure(f"{label}, peak MB", long_peak / _MB, short_peak / _MB, "under 600")
    shutil.rmtree(directory)


def _query(path: Path, threads: int, limit: int, sql: str) -> str:
    with steed.connect(path, threads=threads, memory_limit=limit) as db:
        digest = _Digest()
        db.sql(sql).write(digest, format="jsonl")  # type: ignore[arg-type]
        return digest.hash.hexdigest()


def _duckdb_answers(file: Path, out: Path) -> dict[str, str]:
    import duckdb  # It must not count toward the peak of Steed's processes.

    answers = {}
    with duckdb.connect() as peer:
        peer.execute("SET enable_progress_bar = false")
        dates = "dateformat = 'none', timestampformat = 'none'"
        peer.execute(f"CREATE TABLE lineitem AS FROM read_ndjson({quoted(file)}, {dates})")
        for name, sql in _SPILLING.items():
            peer.execute(f"COPY ({sql}) TO {quoted(out)} (FORMAT json)")
            answers[name] = xxh3_64(out.read_bytes()).hexdigest()
    return answers


def spills(setup: Setup, lineitem: Path, directory: Path) -> Iterator[Figure]:
    """Each limit is a tenth of the query's peak without one."""
    directory.mkdir()
    path = directory / "bench.steed"
    with steed.connect(path, threads=setup.threads) as db:
        db.import_json("lineitem", lineitem)
    expected = _duckdb_answers(lineitem, directory / "answer.jsonl")
    for name, sql in _SPILLING.items():
        free = _in_new_processes(setup.imports, _query, path, setup.threads, 1 << 60, sql)
        limit = free.peak // 10
        bound = _in_new_processes(setup.imports, _query, path, setup.threads, limit, sql)
        label = f"{name} under {limit / _MB:,.0f} MB"
        agrees = free.answer == bound.answer == expected[name]
        yield Figure(f"{label}, s", bound.seconds, free.seconds, "at most 4x unlimited", agrees)
        yield Figure(f"{label}, peak MB", bound.peak / _MB, free.peak / _MB, "the limit + 200")
    shutil.rmtree(directory)


def appends(setup: Setup, directory: Path) -> Iterator[Figure]:
    """The workload's queries, which take turns on the two tables."""
    workload, file = setup.workload, directory / "documents.jsonl"
    pair = [Steed(directory / n, setup.threads, setup.cache_bytes, workload) for n in "ab"]
    for engine in pair:
        engine.open()
    appended, at_once = pair
    with setup.file.open("rb") as source:
        lines = list(islice(source, APPENDS))
    file.write_bytes(b"".join(lines))
    at_once.load(file)
    start = perf_counter()
    for line in lines:
        appended.database.insert(appended.table, orjson.loads(line))
    each = 1e3 * (perf_counter() - start) / len(lines)
    yield Figure("one append, ms", each, 0, "")
    literals = workload.literals(file, WARM_UP_RUNS + setup.runs, Random(0))
    for query in workload.queries:
        times: tuple[list[float], list[float]] = [], []
        agrees = True
        for values in literals:
            answers = []
            for engine, seconds in zip(pair, times, strict=True):
                sql, start = engine.sql(query, values), perf_counter()
                table = engine.query(sql)
                seconds.append(perf_counter() - start)
                answers.append(sorted(map(repr, engine.rows(table))))
            agrees &= answers[0] == answers[1]
        after, base = (1e3 * median(seconds[WARM_UP_RUNS:]) for seconds in times)
        label = f"{query.name} after {len(lines):,} appends, ms"
        yield Figure(label, after, base, "at most 2x one import", agrees)
    for engine in pair:
        engine.close()


def measure(setup: Setup, tables: Path, directory: Path) -> Iterator[Figure]:
    directory.mkdir()
    yield from long_import(setup, directory / "import")
    yield from spills(setup, tables / "lineitem.jsonl", directory / "spills")
    yield from appends(setup, directory / "appends")
