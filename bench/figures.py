"""What a measurement is given, and what it finds."""

from dataclasses import dataclass, field
from pathlib import Path

from bench.engines.base import Rows
from bench.workloads import Literals, Workload


@dataclass(frozen=True)
class Setup:
    """What is alike for all engines."""

    workload: Workload
    file: Path
    threads: int
    cache_bytes: int
    imports: int
    runs: int
    literals: list[Literals]  # For each run, warm-up runs included.


@dataclass
class QueryFigures:
    sql: str  # Of the first run.
    seconds: list[float] = field(default_factory=list)
    answers: list[Rows] = field(default_factory=list)  # For each run, warm-up runs included.
    error: str | None = None


@dataclass
class Figures:
    version: str | None = None
    settings: str | None = None
    import_seconds: list[float] = field(default_factory=list)
    import_peak_bytes: list[int] = field(default_factory=list)
    disk_bytes: int | None = None
    export_seconds: list[float] = field(default_factory=list)
    queries: dict[str, QueryFigures] = field(default_factory=dict)
    absent: str | None = None  # What is not installed.
    error: str | None = None

    def errors(self) -> list[str]:
        found = [f"{name}: {query.error}" for name, query in self.queries.items() if query.error]
        return [self.error, *found] if self.error else found
