"""Measure one engine. Each import, and each later stage, has a fresh process to itself."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from enum import Enum, auto
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from bench import stages
from bench.engines import engine_class, is_steed
from bench.engines.base import Engine, NotInstalledError
from bench.figures import Figures, Setup

T = TypeVar("T")


class Extent(Enum):
    IMPORTS = auto()  # Each query is then asked once, to check what was stored.
    WARM_RUNS = auto()  # The imports too.
    EVERYTHING = auto()


def measure(name: str, setup: Setup, directory: Path, extent: Extent) -> Figures:
    """Measure an engine. If it fails, the figures say why, and keep what came before."""

    def isolated(task: Callable[[Engine, Setup], T]) -> T:
        """Run a task in a new process. Any failure, a crash included, is a RuntimeError."""
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(_run_task, task, name, setup, directory).result()

    figures, stage = Figures(), "import"
    try:
        figures.version, imports = isolated(stages.describe)
        for _ in range(imports):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            seconds, peak_bytes = isolated(stages.time_import)
            figures.import_seconds.append(seconds)
            if peak_bytes:
                figures.import_peak_bytes.append(peak_bytes)
            if seconds > stages.SLOW_SECONDS and not is_steed(name):
                break
        stage = "queries"
        figures.disk_bytes, figures.settings = isolated(stages.settle)
        if extent is Extent.IMPORTS:
            figures.queries = isolated(stages.answer_queries)
            return figures
        figures.queries = isolated(stages.time_queries)
        if extent is Extent.WARM_RUNS:
            return figures
        stage = "the raw file"
        figures.queries |= isolated(stages.time_file)
        if is_steed(name):
            stage = "first runs"
            figures.queries |= isolated(stages.time_first_runs)
            stage = "export"
            figures.export_seconds = isolated(stages.time_export)
    except NotInstalledError as error:
        figures.absent = str(error)
    except RuntimeError as error:
        figures.error = f"{stage}: {error}"
    finally:
        shutil.rmtree(directory, ignore_errors=True)
    return figures


def _run_task(task: Callable[[Engine, Setup], T], name: str, setup: Setup, directory: Path) -> T:
    # Polars takes its thread count from nowhere else, and only as it is imported.
    os.environ["POLARS_MAX_THREADS"] = str(setup.threads)
    with stages.plain_errors():
        engine = engine_class(name)(directory, setup.threads, setup.cache_bytes, setup.workload)
        return task(engine, setup)
