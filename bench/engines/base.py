"""What the benchmark asks of an engine."""

import re
import sys
from abc import ABC, abstractmethod
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar

from bench.workloads import Literals, Query, Workload

Rows = list[tuple[Any, ...]]

WARM_UP_RUNS = 3
_PATH = re.compile(r"(?:(\w+)\.)?`([^`]+)`")


class NotInstalledError(RuntimeError):
    """A peer's package or program is absent, which is no failure."""


class Engine(ABC):
    """One table in a directory. One process loads it; another opens it again for the queries."""

    package: ClassVar[str]  # The distribution whose version is reported.
    dialect: ClassVar[str]  # The key of this engine's texts in `Query.dialects`.
    embedded: ClassVar[bool] = True  # Whether the memory of this process is the engine's.
    reads_files: ClassVar[bool] = True  # Whether it has `file_source`.
    fetches: ClassVar[bool] = False  # Whether it has `fetch`.
    warm_up_runs: ClassVar[int] = WARM_UP_RUNS
    most_imports: ClassVar[int] = sys.maxsize
    most_runs: ClassVar[int] = sys.maxsize

    def __init__(self, directory: Path, threads: int, cache_bytes: int, workload: Workload) -> None:
        self.directory = directory
        self.threads = threads
        self.cache_bytes = cache_bytes
        self.workload = workload
        self.table = workload.dataset

    def version(self) -> str:
        return metadata.version(self.package)

    def settings(self) -> str | None:
        """Say what a reader of the figures must know of how the open engine is set up."""
        return None

    def cache_size(self) -> str:
        return f"{self.cache_bytes / 1e9:.3g} GB of cache"

    @abstractmethod
    def open(self) -> None:
        """Open or create the database. Not timed."""

    def before_load(self, file: Path) -> None:
        """Get ready to load a file. Not timed."""
        return

    @abstractmethod
    def load(self, file: Path) -> None:
        """Store a file's documents as the table, durably."""

    def settle(self) -> None:
        """Put the stored table in its best shape for size and queries. Not timed."""
        return

    def disk_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.directory.rglob("*") if file.is_file())

    def prepare(self) -> None:
        """Get ready for queries in ways that warm-up runs would not. Not timed."""
        return

    @abstractmethod
    def query(self, sql: str) -> Any:
        """Give the whole answer, as an Arrow table unless `rows` is overridden."""

    def rows(self, result: Any) -> Rows:
        """Turn what `query` gave into tuples. Not timed."""
        return list(zip(*(column.to_pylist() for column in result.columns), strict=True))

    def fetch(self, sql: str) -> Any:
        """Give whole documents as Python objects."""
        raise NotImplementedError

    def documents(self, result: Any) -> list[dict[str, Any]]:
        """Turn what `fetch` gave into dicts. Not timed."""
        return list(result)

    def index_key(self) -> bool:
        """Index the key for a second round of fetches, if that can help. Not timed."""
        return False

    def export(self) -> None:
        """Write every document as JSON lines, to nowhere."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None: ...

    def file_source(self, file: Path) -> str:
        """Spell the SQL that reads a file in place."""
        raise NotImplementedError

    def query_file(self, file: Path, literals: Literals) -> Any:
        source = {"file": self.file_source(file)}
        return self.query(self.sql(self.workload.on_file, {**literals, **source}))

    def is_asked(self, query: Query) -> bool:
        """Say whether one of the analyst's queries is for this engine."""
        return self.dialect in query.dialects

    def path(self, alias: str | None, path: str) -> str:
        """Spell the SQL that reads a path."""
        return f"{alias}.{path}" if alias else path

    def sql(self, query: Query, literals: Literals) -> str:
        template = " ".join(query.dialects.get(self.dialect, query.sql).split())
        return _PATH.sub(lambda match: self.path(match[1], match[2]), template).format(**literals)


def quoted(file: Path | str) -> str:
    """Spell a file's name as a SQL string."""
    return "'" + str(file).replace("'", "''") + "'"
