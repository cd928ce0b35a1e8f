"""The stages of a measurement: what is timed, and what is not.

Each is a generator, which `bench.measure` runs in a process of its own.
"""

import gc
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from bench.answers import digest
from bench.engines.base import Engine, NotInstalledError, Rows, Stage
from bench.figures import QueryFigures, Setup
from bench.files import count_lines, warm_page_cache
from bench.isolation import timed
from bench.workloads import Query

Pass = tuple[float, Rows]  # Its seconds, and an answer to compare.

_HEAD_LINES = 200


@dataclass(frozen=True)
class Description:
    """An engine's version, and its share of what the setup asks for."""

    version: str
    stages: frozenset[Stage]
    loads: bool
    passes: int  # Over all the data, of each kind.
    queries: list[Query]
    fetches: bool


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


def describe(engine: Engine, setup: Setup) -> Iterator[Description]:
    yield Description(
        engine.version(),
        engine.stages & setup.stages,
        engine.loads,
        min(setup.imports, engine.most_passes),
        list(filter(engine.is_asked, setup.workload.asked)),
        engine.fetches and setup.workload.fetch is not None,
    )


def time_import(engine: Engine, setup: Setup) -> Iterator[tuple[float, int | None]]:
    with _opened(engine):
        yield _load(engine, setup, setup.file), peak_memory() if engine.embedded else None


def time_gzip(engine: Engine, setup: Setup, run: int) -> Iterator[Pass]:
    assert setup.gzip_file
    with _opened(engine):
        seconds = _load(engine, setup, setup.gzip_file)
    with _opened(engine):
        yield seconds, engine.rows(engine.query(f"SELECT count(*) AS n FROM {engine.table}"))


def _load(engine: Engine, setup: Setup, file: Path) -> float:
    engine.before_load(file)
    warm_page_cache(file)
    return timed(setup.timeout, engine.load, file)[0]


def settle(engine: Engine, setup: Setup) -> Iterator[tuple[int, str | None]]:
    """Put the table in its best shape, and give its size and the engine's settings."""
    with _opened(engine):
        timed(setup.timeout, engine.settle)
        yield engine.disk_bytes(), engine.settings()


def time_queries(
    engine: Engine, setup: Setup, queries: list[tuple[Query, float]]
) -> Iterator[QueryFigures]:
    """Time the warm runs of queries, each of which has a limit on one run."""
    with _opened(engine):
        engine.prepare()
        for query, limit in queries:
            run = partial(timed, limit, engine.query)
            yield _repeat(engine, setup, query, run, partial(_answer, engine, query))


def time_fetches(engine: Engine, setup: Setup) -> Iterator[tuple[str, QueryFigures]]:
    query = setup.workload.fetch
    assert query

    def fetches() -> QueryFigures:
        run = partial(timed, setup.timeout, engine.fetch)
        figures = _repeat(engine, setup, query, run, partial(_fetched_rows, engine))
        _check_keys(figures, setup)
        return figures

    with _opened(engine):
        yield query.name, fetches()
        if engine.index_key():
            yield query.indexed_name, fetches()


def time_first_run(
    engine: Engine, setup: Setup, run: int, query: Query, modules: list[str]
) -> Iterator[Pass]:
    """Time opening the database and one query, once the modules that they need are imported."""
    for module in modules:
        import_module(module)
    gc.collect()
    sql = engine.sql(query, setup.literals[run])
    opening, _ = timed(setup.timeout, engine.open)
    seconds, result = timed(setup.timeout, engine.query, sql)
    answer = _answer(engine, query, result)
    engine.close()
    yield opening + seconds, answer


def time_export(engine: Engine, setup: Setup, run: int) -> Iterator[Pass]:
    """Time an export from a newly opened database, to a file that is not synced."""
    file = engine.directory.with_name("export.jsonl")
    file.unlink(missing_ok=True)  # A pass that was stopped leaves one.
    with _opened(engine):
        seconds, _ = timed(setup.timeout, engine.export, file)
    lines = count_lines(file)
    file.unlink()
    yield seconds, [(lines,)]


def time_file(engine: Engine, setup: Setup, run: int) -> Iterator[Pass]:
    """Time the query on the raw file, schema inference included."""
    file = engine.sources(setup.file)[engine.table]
    head = engine.directory / "head.jsonl"  # A query on this imports the modules.
    with file.open("rb") as lines:
        head.write_bytes(b"".join(islice(lines, _HEAD_LINES)))
    warm_page_cache(file)
    with _opened(engine):
        engine.query_file(head, setup.literals[run])
        seconds, result = timed(setup.timeout, engine.query_file, file, setup.literals[run])
        yield seconds, engine.rows(result)


def _repeat(
    engine: Engine,
    setup: Setup,
    query: Query,
    run: Callable[[str], tuple[float, Any]],
    to_rows: Callable[[Any], Rows],
) -> QueryFigures:
    """Run a query until its runs or its time are used up. At most half of them are to warm up."""
    runs = setup.first_runs if engine.process_a_query else min(setup.runs, engine.most_runs)
    texts = [engine.sql(query, each) for each in setup.literals[: engine.warm_up_runs + runs]]
    times: list[float] = []
    results: list[Any] = []
    try:
        with plain_errors():
            for text in texts:
                seconds, result = run(text)
                times.append(seconds)
                if not (query.full_sort and results):
                    results.append(result)
                del result
                if sum(times[1:]) > setup.query_seconds:
                    break
            modules = _imported_modules()
            answers = list(map(to_rows, results))
    except RuntimeError as error:
        return QueryFigures(texts[0], error=str(error))
    warm_ups = min(engine.warm_up_runs, max(len(times) // 2, len(times) - runs))
    return QueryFigures(texts[0], times[warm_ups:], answers, modules=modules)


def _imported_modules() -> list[str]:
    specs = (vars(module).get("__spec__") for module in list(sys.modules.values()))
    return [spec.name for spec in specs if spec and spec.has_location]


def _answer(engine: Engine, query: Query, result: Any) -> Rows:
    return digest(engine.arrow(result)) if query.full_sort else engine.rows(result)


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


def peak_memory() -> int:
    """Give this process's peak resident size, in bytes."""
    if sys.platform == "linux":
        # Here getrusage would count the parent's peak too, as it survives exec.
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
