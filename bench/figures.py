"""What a measurement is given, and what it finds."""

from dataclasses import dataclass, field
from pathlib import Path

from bench.engines.base import Rows, Stage
from bench.workloads import Literals, Workload

# Passes over all the data, which are kept beside the queries.
EXPORT, GZIP = "export", "import from gzip"


@dataclass(frozen=True)
class Setup:
    """What is alike for all engines."""

    workload: Workload
    file: Path
    threads: int
    cache_bytes: int
    imports: int  # And other passes over all the data.
    runs: int
    literals: list[Literals]  # For each run, warm-up runs included.
    stages: frozenset[Stage] = frozenset(Stage)
    gzip_file: Path | None = None
    first_runs: int = 1
    query_seconds: float = 1  # What the runs of a query may take, after its first.
    timeout: float = 60  # Of one timed pass or run.


@dataclass
class QueryFigures:
    sql: str = ""  # Of the first run.
    seconds: list[float] = field(default_factory=list)
    answers: list[Rows] = field(default_factory=list)  # For each run, warm-up runs included.
    error: str | None = None
    modules: list[str] = field(default_factory=list)  # Those that were imported by its end.


@dataclass
class Figures:
    version: str | None = None
    settings: str | None = None
    import_seconds: list[float] = field(default_factory=list)
    import_peak_bytes: list[int] = field(default_factory=list)
    disk_bytes: int | None = None
    queries: dict[str, QueryFigures] = field(default_factory=dict)
    absent: str | None = None  # What is not installed.
    error: str | None = None

    def seconds(self, label: str) -> list[float]:
        return self.queries[label].seconds if label in self.queries else []

    def errors(self) -> list[str]:
        found = [f"{name}: {query.error}" for name, query in self.queries.items() if query.error]
        return [self.error, *found] if self.error else found
