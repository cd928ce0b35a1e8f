"""The TPC-H section: Steed beside DuckDB, on eight tables imported from the same JSON lines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bench.answers import disagreements
from bench.engines import STEED_TPCH
from bench.engines.base import WARM_UP_RUNS
from bench.figures import Figures, Setup
from bench.summary import WARM_MEAN, Line, import_lines, mean_line, query_line
from bench.workloads.tpch import QUERIES
from bench.workloads.tweets import TWEETS


@dataclass(frozen=True)
class Section:
    setup: Setup  # Its file is the directory of the tables.
    results: Mapping[str, Figures]

    def problems(self) -> list[str]:
        return list(disagreements(self.setup.workload, self.results))

    def lines(self) -> list[Line]:
        queries = self._query_lines()
        return [*import_lines(self.results, STEED_TPCH), *queries, mean_line(WARM_MEAN, queries)]

    def ratios(self) -> dict[str, float]:
        """Give the two ratios that have targets, unless a query failed."""
        queries = self._query_lines()
        if not (mean := mean_line(WARM_MEAN, queries).ratio):
            return {}
        least, name = min((line.ratio, line.label) for line in queries if line.ratio)
        return {
            "geometric mean: DuckDB / Steed (target: at least 1x)": mean,
            f"worst, {name}: DuckDB / Steed (target: at least 0.33x)": least,
        }

    def _query_lines(self) -> list[Line]:
        return [query_line(self.results, STEED_TPCH, q.name) for q in self.setup.workload.queries]


def setup(directory: Path, numbers: Iterable[int], threads: int, cache: int, runs: int) -> Setup:
    """Ask the numbered queries after one import. Every run has the validation parameters."""
    queries = tuple(QUERIES[number] for number in numbers)
    # This section uses nothing of a workload but its name and its queries.
    workload = replace(TWEETS, dataset="tpch", queries=queries, analyst_queries=())
    return Setup(workload, directory, threads, cache, 1, runs, [{}] * (WARM_UP_RUNS + runs))
