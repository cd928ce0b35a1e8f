"""The stages of a measurement: what is timed, and what is not."""

import os
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from bench.engines.base import Engine, NotInstalledError, Rows
from bench.figures import QueryFigures, Setup
from bench.files import files_at
from bench.workloads import Literals, Query

T = TypeVar("T")
Run = Callable[[str], tuple[float, Any]]  # From a query's text to its seconds and its result.

SLOW_SECONDS = 20  # A peer's pass over the file that takes longer is not repeated.
FIRST_RUNS = 5


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn an engine's exception, which might not pickle, into a one-line RuntimeError."""
    try:
        yield
    except NotInstalledError:
        raise
    except Exception as error:
        message = " ".join(str(error).split())[:300]
        raise RuntimeError(f"{type(error).__name__}: {message}") from error


def describe(engine: Engine, setup: Setup) -> tuple[str, int]:
    """Give an engine's version, and how many imports to time."""
    return engine.version(), min(setup.imports, engine.most_imports)


def time_import(engine: Engine, setup: Setup) -> tuple[float, int | None]:
    with _opened(engine):
        engine.before_load(setup.file)
        warm_page_cache(setup.file)
        seconds, _ = _timed(engine.load, setup.file)
        return seconds, peak_memory() if engine.embedded else None


def settle(engine: Engine, setup: Setup) -> tuple[int, str | None]:
    """Put the table in its best shape, and give its size and the engine's settings."""
    with _opened(engine):
        engine.settle()
        return engine.disk_bytes(), engine.settings()


def time_queries(engine: Engine, setup: Setup) -> dict[str, QueryFigures]:
    """Time the warm runs of every query, and the fetches."""
    warm_ups, runs = engine.warm_up_runs, min(setup.runs, engine.most_runs)
    repeat = partial(_repeat, engine, setup.literals[: warm_ups + runs], warm_ups)
    workload = setup.workload

    def fetches() -> QueryFigures:
        run, to_rows = partial(_timed, engine.fetch), partial(_fetched_rows, engine)
        figures = repeat(workload.fetch, run, to_rows)
        _check_keys(figures, setup)
        return figures

    with _opened(engine):
        engine.prepare()
        found = {
            query.name: repeat(query, partial(_timed, engine.query), engine.rows)
            for query in (*workload.queries, *filter(engine.is_asked, workload.analyst_queries))
        }
        if engine.fetches:
            found[workload.fetch.name] = fetches()
        if engine.index_key():
            found[workload.fetch.indexed_name] = fetches()
    return found


def answer_queries(engine: Engine, setup: Setup) -> dict[str, QueryFigures]:
    """Ask each query once, for its answer."""
    with _opened(engine):
        run = partial(_timed, engine.query)
        return {
            query.name: _repeat(engine, setup.literals[:1], 0, query, run, engine.rows)
            for query in setup.workload.queries
        }


def time_first_runs(engine: Engine, setup: Setup) -> dict[str, QueryFigures]:
    """Time each query on a newly opened database."""

    def run(text: str) -> tuple[float, Any]:
        with _opened(engine):
            return _timed(engine.query, text)

    # One warm-up run imports the modules and fills the page cache.
    literals = setup.literals[: 1 + min(setup.runs, FIRST_RUNS)]
    return {
        query.first_run_name: _repeat(engine, literals, 1, query, run, engine.rows)
        for query in setup.workload.queries
    }


def time_export(engine: Engine, setup: Setup) -> list[float]:
    """Time the export as often as an import, each time on a newly opened database."""
    seconds = []
    for _ in range(setup.imports):
        with _opened(engine):
            seconds.append(_timed(engine.export)[0])
    return seconds


def time_file(engine: Engine, setup: Setup) -> dict[str, QueryFigures]:
    """Time the query on the raw file as often as an import, schema inference included."""
    if not engine.reads_files:
        return {}
    figures = QueryFigures(setup.workload.on_file.sql)
    with _opened(engine):
        for literals in setup.literals[: setup.imports]:
            warm_page_cache(setup.file)
            seconds, result = _timed(engine.query_file, setup.file, literals)
            figures.seconds.append(seconds)
            figures.answers.append(engine.rows(result))
            if seconds > SLOW_SECONDS:
                break
    return {setup.workload.on_file.name: figures}


def _repeat(
    engine: Engine,
    literals: list[Literals],
    warm_ups: int,
    query: Query,
    run: Run,
    to_rows: Callable[[Any], Rows],
) -> QueryFigures:
    texts = [engine.sql(query, of_run) for of_run in literals]
    try:
        with plain_errors():
            seconds, results = zip(*map(run, texts), strict=True)
            answers = list(map(to_rows, results))
    except RuntimeError as error:
        return QueryFigures(texts[0], error=str(error))
    return QueryFigures(texts[0], list(seconds[warm_ups:]), answers)


def _fetched_rows(engine: Engine, result: Any) -> Rows:
    """Reduce each document to its key and the workload's paths.

    Whole documents cannot be compared: typed columns give null for every key that one lacks.
    """
    paths = [engine.workload.key, *engine.workload.kinds]
    return [tuple(_at(document, path) for path in paths) for document in engine.documents(result)]


def _at(value: Any, path: str) -> Any:
    for step in path.split("."):
        value = value and value.get(step)
    return value


def _check_keys(figures: QueryFigures, setup: Setup) -> None:
    for rows, literals in zip(figures.answers, setup.literals, strict=False):
        if (keys := {row[0] for row in rows}) != {literals["key"]}:
            figures.seconds = []
            figures.error = f"asked for document {literals['key']} and got {list(keys)}"
            return


@contextmanager
def _opened(engine: Engine) -> Iterator[None]:
    engine.open()
    try:
        yield
    finally:
        engine.close()


def _timed(action: Callable[..., T], *arguments: Any) -> tuple[float, T]:
    start = perf_counter()
    result = action(*arguments)
    return perf_counter() - start, result


def warm_page_cache(file: Path) -> None:
    buffer = bytearray(1 << 22)
    for each in files_at(file):
        with each.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass
    # Earlier writes must not be charged to the next engine's sync.
    os.sync()


def peak_memory() -> int:
    """Give this process's peak resident size, in bytes."""
    if sys.platform == "linux":
        # Here getrusage would count the parent's peak too, as it survives exec.
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
