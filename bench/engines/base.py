"""What the benchmark asks of an engine."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import StrEnum
from functools import reduce
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar

from bench.workloads import Literals, Query, Workload
from datasets import tpch

Rows = list[tuple[Any, ...]]

WARM_UP_RUNS = 3
_PATH = re.compile(r"(?:(\w+)\.)?`([^`]+)`")


class Stage(StrEnum):
    """What can be timed, beside the import."""

    QUERIES = "queries"
    FIRST_RUNS = "first-runs"
    EXPORT = "export"
    FILE = "file"
    GZIP = "gzip"


class NotInstalledError(RuntimeError):
    """A peer's package or program is absent, which is no failure."""


class Engine(ABC):
    """One table in a directory. One process loads it; another opens it again for the queries."""

    package: ClassVar[str]  # The distribution whose version is reported.
    dialects: ClassVar[tuple[str, ...]]  # Its keys in `Query.dialects`, the closest first.
    embedded: ClassVar[bool] = True  # Whether the memory of this process is the engine's.
    stages: ClassVar[frozenset[Stage]] = frozenset(Stage)
    process_a_query: ClassVar[bool] = False  # If so, it makes as many runs as first runs.
    loads: ClassVar[bool] = True  # Whether it is to import the file.
    fetches: ClassVar[bool] = False  # Whether it has `fetch`.
    warm_up_runs: ClassVar[int] = WARM_UP_RUNS
    most_passes: ClassVar[int] = sys.maxsize
    most_runs: ClassVar[int] = sys.maxsize

    def __init__(self, directory: Path, threads: int, cache_bytes: int, workload: Workload) -> None:
        self.directory = directory
        self.threads = threads
        self.cache_bytes = cache_bytes
        self.workload = workload
        self.table = workload.table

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

    def sources(self, file: Path) -> dict[str, Path]:
        """Give each table's file."""
        return tpch.files(file) if file.is_dir() else {self.table: file}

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

    def arrow(self, result: Any) -> Any:
        """Turn what `query` gave into an Arrow table. Not timed."""
        return result

    def fetch(self, sql: str) -> Any:
        """Give whole documents as Python objects."""
        raise NotImplementedError

    def documents(self, result: Any) -> list[dict[str, Any]]:
        """Turn what `fetch` gave into dicts. Not timed."""
        return list(result)

    def index_key(self) -> bool:
        """Index the key for a second round of fetches, if that can help. Not timed."""
        return False

    def export(self, file: Path) -> None:
        """Write every document as JSON lines."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None: ...

    def file_source(self, file: Path) -> str:
        """Spell the SQL that reads a file in place."""
        raise NotImplementedError

    def query_file(self, file: Path, literals: Literals) -> Any:
        assert self.workload.on_file
        source = {"file": self.file_source(file)}
        return self.query(self.sql(self.workload.on_file, {**literals, **source}))

    def file_fields(self, types: Mapping[type, str], struct: str) -> str:
        """Spell the type of a document that has just the paths that the query on a file reads."""
        assert self.workload.on_file
        tree: dict[str, Any] = {}
        for path in sorted(paths_in(self.workload.on_file.sql)):
            *parents, leaf = path.split(".")
            node = reduce(lambda node, step: node.setdefault(step, {}), parents, tree)
            node[leaf] = types[self.workload.kinds[path]]

        def spelled(node: dict[str, Any] | str) -> str:
            if isinstance(node, str):
                return node
            return struct.format(", ".join(f'"{key}" {spelled(v)}' for key, v in node.items()))

        return spelled(tree)

    def is_asked(self, query: Query) -> bool:
        return self.template(query) is not None

    def template(self, query: Query) -> str | None:
        return next((query.dialects[d] for d in self.dialects if d in query.dialects), query.sql)

    def path(self, alias: str | None, path: str) -> str:
        """Spell the SQL that reads a path."""
        return f"{alias}.{path}" if alias else path

    def sql(self, query: Query, literals: Literals) -> str:
        template = self.template(query)
        assert template
        text = _PATH.sub(lambda match: self.path(match[1], match[2]), " ".join(template.split()))
        return f"{text.format(**literals)} /* {literals.get('run', '')} */"


def paths_in(template: str) -> set[str]:
    return {match[2] for match in _PATH.finditer(template)}


def quoted(file: Path | str) -> str:
    """Spell a file's name as a SQL string."""
    return "'" + str(file).replace("'", "''") + "'"
