"""Time one engine. Each import, and the run of queries, has a fresh process to itself."""

import os
import resource
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from bench.engines import engine_class
from bench.engines.base import Engine
from bench.workloads import Literals, Query, Workload

T = TypeVar("T")
Rows = list[tuple[Any, ...]]

WARM_UP_RUNS = 3


@dataclass(frozen=True)
class Setup:
    """What is alike for all engines."""

    workload: Workload
    file: Path
    threads: int
    imports: int
    literals: list[Literals]  # For each run, warm-up runs included.


@dataclass
class QueryFigures:
    sql: str  # Of the first run.
    seconds: list[float] = field(default_factory=list)
    answers: list[Rows] = field(default_factory=list)
    error: str | None = None


@dataclass
class Figures:
    version: str | None = None
    import_seconds: list[float] = field(default_factory=list)
    import_peak_bytes: list[int] = field(default_factory=list)
    disk_bytes: int | None = None
    queries: dict[str, QueryFigures] = field(default_factory=dict)
    error: str | None = None

    def errors(self) -> list[str]:
        found = [f"{name}: {query.error}" for name, query in self.queries.items() if query.error]
        return [self.error, *found] if self.error else found


def measure(name: str, setup: Setup, directory: Path) -> Figures:
    """Measure an engine. If it fails, the figures say why, and keep what came before."""
    figures, stage = Figures(), "import"
    try:
        figures.version = _isolated(_version, name, setup, directory)
        for _ in range(setup.imports):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            _warm_page_cache(setup.file)
            seconds, peak_bytes = _isolated(_time_import, name, setup, directory)
            figures.import_seconds.append(seconds)
            figures.import_peak_bytes.append(peak_bytes)
        stage = "queries"
        figures.disk_bytes = _isolated(_settled_size, name, setup, directory)
        figures.queries = _isolated(_time_queries, name, setup, directory)
        stage = "the raw file"
        figures.queries[setup.workload.on_file.name] = _isolated(_time_file, name, setup, directory)
    except RuntimeError as error:
        figures.error = f"{stage}: {error}"
    finally:
        shutil.rmtree(directory, ignore_errors=True)
    return figures


def _isolated(task: Callable[[Engine, Setup], T], name: str, setup: Setup, directory: Path) -> T:
    """Run a task in a new process. Any failure, a crash included, is a RuntimeError."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_run_task, task, name, setup, directory).result()


def _run_task(task: Callable[[Engine, Setup], T], name: str, setup: Setup, directory: Path) -> T:
    # Polars takes its thread count from nowhere else, and only as it is imported.
    os.environ["POLARS_MAX_THREADS"] = str(setup.threads)
    with _plain_errors():
        return task(engine_class(name)(directory, setup.threads, setup.workload), setup)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn an engine's exception, which might not pickle, into a one-line RuntimeError."""
    try:
        yield
    except Exception as error:
        message = " ".join(str(error).split())[:300]
        raise RuntimeError(f"{type(error).__name__}: {message}") from error


@contextmanager
def _opened(engine: Engine) -> Iterator[None]:
    engine.open()
    try:
        yield
    finally:
        engine.close()


def _version(engine: Engine, setup: Setup) -> str:
    try:
        return version(engine.package)
    except PackageNotFoundError:
        return "not installed"


def _time_import(engine: Engine, setup: Setup) -> tuple[float, int]:
    with _opened(engine):
        start = perf_counter()
        engine.load(setup.file)
        return perf_counter() - start, _peak_memory()


def _settled_size(engine: Engine, setup: Setup) -> int:
    with _opened(engine):
        engine.settle()
        return engine.disk_bytes()


def _time_queries(engine: Engine, setup: Setup) -> dict[str, QueryFigures]:
    with _opened(engine):
        return {query.name: _time_query(engine, query, setup) for query in setup.workload.queries}


def _time_query(engine: Engine, query: Query, setup: Setup) -> QueryFigures:
    texts = [engine.sql(query, literals) for literals in setup.literals]
    seconds, tables = [], []
    try:
        with _plain_errors():
            for text in texts:
                start = perf_counter()
                tables.append(engine.query(text))
                seconds.append(perf_counter() - start)
            answers = [_rows(table) for table in tables]
    except RuntimeError as error:
        return QueryFigures(texts[0], error=str(error))
    return QueryFigures(texts[0], seconds[WARM_UP_RUNS:], answers)


def _time_file(engine: Engine, setup: Setup) -> QueryFigures:
    """Time the query on the raw file as often as an import, schema inference included."""
    figures = QueryFigures(setup.workload.on_file.sql)
    with _opened(engine):
        for literals in setup.literals[: setup.imports]:
            _warm_page_cache(setup.file)
            start = perf_counter()
            table = engine.query_file(setup.file, literals)
            figures.seconds.append(perf_counter() - start)
            figures.answers.append(_rows(table))
    return figures


def _rows(table: Any) -> Rows:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _warm_page_cache(file: Path) -> None:
    buffer = bytearray(1 << 22)
    with file.open("rb", buffering=0) as stream:
        while stream.readinto(buffer):
            pass
    # Earlier writes must not be charged to the next engine's sync.
    os.sync()


def _peak_memory() -> int:
    """Give this process's peak resident size, in bytes."""
    if sys.platform == "linux":
        # Here getrusage would count the parent's peak too, as it survives exec.
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
