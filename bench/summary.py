"""Reduce the engines' figures to medians, and those to ratios."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean, median

from bench.engines import BOTH, ENGINES, GENERAL, MONGODB, POSTGRES, ROWS, SUBJECT, is_peer
from bench.figures import EXPORT, GZIP, Figures
from bench.workloads import Query, Workload

UNITS = {"s": (1, 2), "ms": (1e3, 2), "MB": (1e-6, 1)}  # The scale and the decimal places.
IMPORT, MEMORY, SIZE = "import", "import peak memory", "size on disk"
WARM_MEAN = "geometric mean"
FIRST_RUN_MEAN, UNCACHED_MEAN = f"{WARM_MEAN}, first run", f"{WARM_MEAN}, first run from disk"
HELD_OUT = "held out: "
# The queries that every engine of the tweets is asked.
SEVEN_MEAN, SEVEN_FIRST_RUN_MEAN = "the paper's seven", "the paper's seven, first run"


@dataclass(frozen=True)
class Line:
    """One measurement, in seconds or bytes, of each engine that has it. Less is better."""

    label: str
    unit: str
    values: dict[str, float]
    ratio: float | None  # The best peer's value over Steed's.


def summarize(workload: Workload, results: Mapping[str, Figures]) -> list[Line]:
    query = partial(query_line, results, SUBJECT)

    def with_means(queries: Sequence[Query], prefix: str = "") -> Iterator[Line]:
        for label, names in (
            (WARM_MEAN, [each.name for each in queries]),
            (FIRST_RUN_MEAN, [each.first_run_name for each in queries]),
            (UNCACHED_MEAN, [each.uncached_name for each in queries]),
        ):
            if lines := [query(name, prefix=prefix) for name in names]:
                yield from (*lines, mean_line(prefix + label, lines))

    lines = [*import_lines(results, SUBJECT), query(GZIP, "s"), query(EXPORT, "s")]
    if workload.on_file:
        lines.append(query(workload.on_file.name, "s"))
    lines += with_means(workload.tuned_on)
    if workload.fetch:
        lines += [query(workload.fetch.name), query(workload.fetch.indexed_name)]
    if workload.pipelines and workload.queries:
        lines.append(mean_line(SEVEN_MEAN, [query(each.name) for each in workload.queries]))
        first_runs = [query(each.first_run_name) for each in workload.queries]
        lines.append(mean_line(SEVEN_FIRST_RUN_MEAN, first_runs))
    return [*lines, *with_means(workload.held_out, HELD_OUT)]


def import_lines(results: Mapping[str, Figures], subject: str) -> list[Line]:
    line = partial(_line, results, subject)
    return [
        line(IMPORT, "s", lambda f: f.import_seconds),
        line(MEMORY, "MB", lambda f: f.import_peak_bytes),
        line(SIZE, "MB", lambda f: [f.disk_bytes] if f.disk_bytes else []),
    ]


def query_line(
    results: Mapping[str, Figures], subject: str, name: str, unit: str = "ms", prefix: str = ""
) -> Line:
    return _line(results, subject, prefix + name, unit, lambda figures: figures.seconds(name))


def _line(
    results: Mapping[str, Figures],
    subject: str,
    label: str,
    unit: str,
    samples: Callable[[Figures], Sequence[float]],
) -> Line:
    values = {name: median(found) for name, f in results.items() if (found := samples(f))}
    peers = [name for name in values if is_peer(name)]
    return Line(label, unit, values, best_over(values, peers, subject))


def ratios(workload: Workload, lines: list[Line]) -> dict[str, float]:
    """Compare Steed's layouts with each other and with the servers, where both were measured."""
    if not (workload.fetch and workload.queries):
        return {}
    duckdb_forms = [name for name in ENGINES if name.startswith("duckdb")]
    fetch, indexed = workload.fetch.name, workload.fetch.indexed_name
    wanted = [
        ("import: rows / columns", IMPORT, [ROWS], SUBJECT),
        ("warm queries: MongoDB / rows", SEVEN_MEAN, [MONGODB], ROWS),
        ("warm queries: PostgreSQL / rows", SEVEN_MEAN, [POSTGRES], ROWS),
        ("warm queries: MongoDB / columns", SEVEN_MEAN, [MONGODB], SUBJECT),
        ("warm queries: PostgreSQL / columns", SEVEN_MEAN, [POSTGRES], SUBJECT),
        ("one document: best DuckDB / both", fetch, duckdb_forms, BOTH),
        ("one document: indexed DuckDB / both", indexed, duckdb_forms, BOTH),
        ("import: general route / simple paths", IMPORT, [GENERAL], SUBJECT),
        ("size: general route / simple paths", SIZE, [GENERAL], SUBJECT),
        ("first runs: general route / simple paths", SEVEN_FIRST_RUN_MEAN, [GENERAL], SUBJECT),
        ("warm queries: general route / simple paths", SEVEN_MEAN, [GENERAL], SUBJECT),
        ("export: general route / simple paths", EXPORT, [GENERAL], SUBJECT),
    ]
    values = {line.label: line.values for line in lines}
    # Steed has no index, so its one fetch stands against both of DuckDB's.
    values[indexed] = values[indexed] | {n: v for n, v in values[fetch].items() if n == BOTH}
    return {
        label: ratio
        for label, measurement, above, below in wanted
        if (ratio := best_over(values[measurement], above, below))
    }


def best_over(values: Mapping[str, float], above: list[str], below: str) -> float | None:
    found = [values[name] for name in above if name in values]
    return min(found) / values[below] if found and below in values else None


def mean_line(label: str, lines: list[Line]) -> Line:
    """Average the queries. The ratio is against the best peer on each, not the best overall."""
    values = {
        name: geometric_mean(line.values[name] for line in lines)
        for name in lines[0].values
        if all(name in line.values for line in lines)
    }
    found = [line.ratio for line in lines if line.ratio]
    return Line(label, "ms", values, geometric_mean(found) if len(found) == len(lines) else None)
