"""What the benchmark asks of an engine."""

import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from bench.workloads import Literals, Query, Workload

if TYPE_CHECKING:
    import pyarrow as pa

_PATH = re.compile(r"(?:(\w+)\.)?`([^`]+)`")


class Engine(ABC):
    """One table in a directory. One process loads it; another opens it again for the queries."""

    package: ClassVar[str]  # The distribution whose version is reported.
    dialect: ClassVar[str]  # The key of this engine's texts in `Query.dialects`.

    def __init__(self, directory: Path, threads: int, workload: Workload) -> None:
        self.directory = directory
        self.threads = threads
        self.workload = workload
        self.table = workload.dataset

    @abstractmethod
    def open(self) -> None:
        """Open or create the database. Not timed."""

    @abstractmethod
    def load(self, file: Path) -> None:
        """Store a file of JSON lines as the table, durably."""

    def settle(self) -> None:
        """Put the stored table in its best shape for size and queries. Not timed."""
        return

    def disk_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.directory.rglob("*") if file.is_file())

    @abstractmethod
    def query(self, sql: str) -> "pa.Table": ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def file_source(self, file: Path) -> str:
        """Spell the SQL that reads a file in place."""

    def query_file(self, file: Path, literals: Literals) -> "pa.Table":
        source = {"file": self.file_source(file)}
        return self.query(self.sql(self.workload.on_file, {**literals, **source}))

    def path(self, alias: str | None, path: str) -> str:
        """Spell the SQL that reads a path."""
        return f"{alias}.{path}" if alias else path

    def sql(self, query: Query, literals: Literals) -> str:
        template = " ".join(query.dialects.get(self.dialect, query.sql).split())
        return _PATH.sub(lambda match: self.path(match[1], match[2]), template).format(**literals)


def quoted(file: Path) -> str:
    """Spell a file's name as a SQL string."""
    return "'" + str(file).replace("'", "''") + "'"
