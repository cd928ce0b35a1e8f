"""The cluster section: co-located joins, two workers against one, and what bounds scale."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import steed
from bench.figures import Setup
from bench.files import warm_page_cache
from bench.limits import Figure
from steed.storage.catalog import Contents
from steed.storage.store import Store

CATALOG_PARTS = 100_000
TRIVIAL_TASKS = 2000

_JOIN = """SELECT o_orderpriority, count(*), sum(l_partkey) FROM {0}lineitem JOIN {0}orders
    ON l_orderkey = o_orderkey WHERE l_shipdate > o_orderdate GROUP BY ALL ORDER BY 1"""
_GROUP = """SELECT n, count(*), max(last) FROM (SELECT l_comment, count(*) AS n,
    max(l_shipdate) AS last FROM lineitem GROUP BY ALL) GROUP BY n ORDER BY n"""
# Much work for each row, and a fiftieth as many groups. In the other, nearly every row is one.
_HEAVY_GROUP = """SELECT l_shipdate, l_suppkey % 50 AS s, count(*) AS n, sum(l_partkey),
    max(regexp_replace(l_comment, '[aeiou]+', '')) AS last FROM lineitem
    GROUP BY ALL ORDER BY n DESC, l_shipdate, s LIMIT 100"""


@contextmanager
def _workers(count: int, memory: int) -> Iterator[Any]:
    # Processes that are measured import this module too, and must not carry Dask.
    from distributed import Client

    from steed.cluster.local import LocalProcesses

    with (
        closing(LocalProcesses(count, count * memory)) as processes,
        Client(processes.address, set_as_default=False) as client,
    ):
        client.wait_for_workers(count)
        yield client


def _race(label: str, target: str, runs: int, *pair: Callable[[], object]) -> Figure:
    """The two take turns, after one untimed run each."""
    answers = [action() for action in pair]
    times: list[list[float]] = [[], []]
    for _ in range(runs):
        for action, seconds in zip(pair, times, strict=True):
            start = perf_counter()
            answers.append(action())
            seconds.append(perf_counter() - start)
    agrees = all(answer == answers[0] for answer in answers)
    return Figure(f"{label}, ms", 1e3 * median(times[0]), 1e3 * median(times[1]), target, agrees)


def _asking(db: steed.Database, sql: str) -> Callable[[], object]:
    return lambda: db.sql(sql).fetchall()


def measure(setup: Setup, tables: Path, directory: Path) -> Iterator[Figure]:
    path, runs, memory = directory / "bench.steed", 2 * setup.imports - 1, setup.cache_bytes
    with steed.connect(path, threads=setup.threads) as db:
        for table, key in (("lineitem", "l_orderkey"), ("orders", "o_orderkey")):
            db.import_json(table, tables / f"{table}.jsonl")
            db.import_json(f"indexed_{table}", tables / f"{table}.jsonl", primary_index=key)
        joins = _asking(db, _JOIN.format("indexed_")), _asking(db, _JOIN.format(""))
        yield _race("join by range against one hash table, no cluster", "", runs, *joins)
    warm_page_cache(setup.file)
    with (
        _workers(1, memory) as one_worker,
        _workers(2, memory) as two_workers,
        steed.connect(path, cluster=one_worker) as one,
        steed.connect(path, cluster=two_workers) as two,
    ):
        joins = _asking(two, _JOIN.format("indexed_")), _asking(two, _JOIN.format(""))
        yield _race("co-located join against shuffled, two workers", "below 1x", runs, *joins)

        def load(db: steed.Database) -> int:
            return db.import_json("t", setup.file, replace=True).documents

        imports = partial(load, one), partial(load, two)
        yield _race("import, one worker against two", "at least 1.7x", runs, *imports)
        for label, sql in (("heavy group", _HEAVY_GROUP), ("group of distinct keys", _GROUP)):
            groups = _asking(one, sql), _asking(two, sql)
            yield _race(f"{label}, one worker against two", "at least 1.7x", runs, *groups)
        yield from _unit_costs(setup, two, two_workers)
    yield from _catalog_costs(path)


def _unit_costs(setup: Setup, db: steed.Database, client: Any) -> Iterator[Figure]:
    start = perf_counter()
    client.gather(client.map(abs, range(TRIVIAL_TASKS), pure=False))
    yield Figure("a trivial task, ms", 1e3 * (perf_counter() - start) / TRIVIAL_TASKS, 0, "")
    counts = [_asking(db, "SELECT count(*) FROM t")] * 2
    yield Figure("a trivial query, ms", _race("", "", 5, *counts).value, 0, "")
    plan = "\n".join(line for (line,) in db.sql(f"EXPLAIN ANALYZE {_GROUP}").fetchall())
    moved = sum(
        float(s.rpartition("[")[2].replace(",", "")) for s in plan.split(" MB shuffled")[:-1]
    )
    yield Figure("the shuffle of the distinct keys, MB", moved, 0, "")


def _catalog_costs(path: Path) -> Iterator[Figure]:
    """On a table whose parts are all copies of one record, and have no files."""
    with closing(Store(path, False, 0)) as store:
        table = store.table("t")
        assert table is not None
        parts = [table.parts[0]._replace(file=f"{i:032x}") for i in range(CATALOG_PARTS + 1)]
        many = Contents(table.tree, parts[:-1], table.layout)
        before = (path / "catalog.sqlite").stat().st_size
        store.catalog.commit({"many": lambda _: many})
        grown = (path / "catalog.sqlite").stat().st_size - before
        yield Figure("the catalog, bytes for each part", grown / CATALOG_PARTS, 0, "")
        start = perf_counter()
        store.catalog.commit({"many": lambda _: many._replace(parts=parts)})
        yield Figure(
            f"a commit beside {CATALOG_PARTS:,} parts, ms", 1e3 * (perf_counter() - start), 0, ""
        )
    start = perf_counter()
    with steed.connect(path, read_only=True) as db:
        len(db.table("many"))
    yield Figure(f"opening {CATALOG_PARTS:,} parts, ms", 1e3 * (perf_counter() - start), 0, "")
