"""Take engines through the stages. Each import, and each later pass, has a fresh process."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from math import inf
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, TypeVar

import click

from bench import stages
from bench.engines import SUBJECT, engine_class, is_peer
from bench.engines.base import NotInstalledError, Stage
from bench.figures import EXPORT, GZIP, Figures, QueryFigures, Setup
from bench.files import drop_page_cache
from bench.isolation import OutOfTimeError, isolated
from bench.workloads import Query

T = TypeVar("T")

SLOW_SECONDS = 1.5  # A pass over the data that takes longer is repeated only for the subject.


def measure_each(setups: Mapping[str, Setup], directory: Path) -> dict[str, Figures]:
    """Measure engines in turn. If one fails, its figures say why, and keep what came before."""
    results: dict[str, Figures] = {}
    for name, setup in setups.items():
        start = perf_counter()
        click.echo(f"{setup.workload.dataset}: {name}", err=True, nl=False)
        rivals = [figures for other, figures in results.items() if is_peer(other) and is_peer(name)]
        results[name] = _Measurement(name, setup, directory / name, rivals).run()
        click.echo(f", {perf_counter() - start:.0f} s", err=True)
    return results


class _Measurement:
    """Only the best peer on an item counts, so a peer's pass ends once it has clearly lost."""

    def __init__(self, name: str, setup: Setup, directory: Path, rivals: list[Figures]) -> None:
        self.name = name
        self.setup = setup
        self.directory = directory
        self.rivals = rivals
        self.figures = Figures()
        self.passes = 0

    def run(self) -> Figures:
        workload, figures = self.setup.workload, self.figures
        try:
            (about,) = self._isolated(stages.describe)
            figures.version, self.passes = about.version, about.passes
            if Stage.FILE in about.stages and workload.on_file:
                self._passes(workload.on_file.name, stages.time_file, on_table=False)
            if Stage.GZIP in about.stages and self.setup.gzip_file:
                self._passes(GZIP, stages.time_gzip, on_table=False)
            if not about.loads:
                return figures
            self._imports()
            if about.stages & {Stage.QUERIES, Stage.FIRST_RUNS}:
                self._queries(about.queries)
            if Stage.EXPORT in about.stages:
                self._passes(EXPORT, stages.time_export)
            if Stage.FIRST_RUNS in about.stages:
                for query in about.queries:
                    self._first_runs(query)
            if Stage.QUERIES in about.stages and about.fetches:
                figures.queries |= dict(self._isolated(stages.time_fetches))
        except NotInstalledError as error:
            figures.absent = str(error)
        except RuntimeError as error:
            figures.error = str(error)
        finally:
            shutil.rmtree(self.directory, ignore_errors=True)
        return figures

    def _imports(self) -> None:
        figures, stage, limit = self.figures, "import", self.setup.timeout
        try:
            while self._wants_more(figures.import_seconds):
                self._empty_directory()
                ((seconds, peak_bytes),) = self._isolated(stages.time_import)
                figures.import_seconds.append(seconds)
                if peak_bytes:
                    figures.import_peak_bytes.append(peak_bytes)
            stage, limit = "settling after the import", 3 * limit
            ((figures.disk_bytes, figures.settings),) = self._isolated(stages.settle, limit=limit)
        except RuntimeError as error:
            raise RuntimeError(f"{stage}: {_described(error, limit)}") from error

    def _queries(self, queries: Iterable[Query]) -> None:
        """One process asks them all. If a query ends it, another process takes up the rest."""
        # A first run may be far slower than a warm one, so there is much slack.
        pending = [(query, self._limit(query.name, slack=5)) for query in queries]
        while pending:
            try:
                for found in self._isolated(stages.time_queries, [*pending]):
                    self.figures.queries[pending.pop(0)[0].name] = found
            except RuntimeError as error:
                if not pending:
                    raise
                query, limit = pending.pop(0)
                self.figures.queries[query.name] = QueryFigures(error=_described(error, limit))

    def _first_runs(self, query: Query) -> None:
        warm = self.figures.queries[query.name]
        # No first run is quicker than a warm one.
        to_beat = max(self._best(query.uncached_name), self._best(query.first_run_name))
        if warm.error or median(warm.seconds) > to_beat:
            return
        for run in range(self.setup.first_runs):
            drop_page_cache(self.directory)
            # The first of the two reads back all that the second needs.
            for label in (query.uncached_name, query.first_run_name):
                self._pass(label, stages.time_first_run, run, query, warm.modules)

    def _passes(
        self,
        label: str,
        task: Callable[..., Iterable[stages.Pass]],
        *arguments: Any,
        on_table: bool = True,
    ) -> None:
        """Time a pass over all the data as often as an import."""
        found = self.figures.queries[label] = QueryFigures()
        while not found.error and self._wants_more(found.seconds):
            if not on_table:
                self._empty_directory()
            self._pass(label, task, len(found.seconds), *arguments)

    def _pass(
        self, label: str, task: Callable[..., Iterable[stages.Pass]], *arguments: Any
    ) -> None:
        found = self.figures.queries.setdefault(label, QueryFigures())
        if found.error:
            return
        limit = self._limit(label, slack=0.5)
        try:
            ((seconds, rows),) = self._isolated(task, *arguments, limit=limit)
        except RuntimeError as error:
            found.error = _described(error, limit)
        else:
            found.seconds.append(seconds)
            found.answers.append(rows)

    def _wants_more(self, seconds: list[float]) -> bool:
        is_slow = self.name != SUBJECT and max(seconds, default=0) > SLOW_SECONDS
        return len(seconds) < self.passes and not is_slow

    def _best(self, label: str) -> float:
        return min((median(found) for f in self.rivals if (found := f.seconds(label))), default=inf)

    def _limit(self, label: str, slack: float) -> float:
        return min(self.setup.timeout, 1.25 * self._best(label) + slack)

    def _empty_directory(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir(parents=True)

    def _isolated(
        self, task: Callable[..., Iterable[T]], *arguments: Any, limit: float | None = None
    ) -> Iterator[T]:
        setup = replace(self.setup, timeout=limit or self.setup.timeout)
        return isolated(_run_task, task, self.name, setup, self.directory, arguments)


def _described(error: RuntimeError, limit: float) -> str:
    return f"stopped after {limit:.3g} s" if isinstance(error, OutOfTimeError) else str(error)


def _run_task(
    task: Callable[..., Iterable[T]],
    name: str,
    setup: Setup,
    directory: Path,
    arguments: tuple[Any, ...],
) -> Iterator[T]:
    # Polars takes its thread count from nowhere else, and only as it is imported.
    os.environ["POLARS_MAX_THREADS"] = str(setup.threads)
    with stages.plain_errors():
        engine = engine_class(name)(directory, setup.threads, setup.cache_bytes, setup.workload)
        yield from task(engine, setup, *arguments)
