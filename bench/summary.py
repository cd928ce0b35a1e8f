"""Reduce the engines' figures to medians, and those to ratios."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean, median

from bench.engines import BOTH, ENGINES, GENERAL, MONGODB, POSTGRES, ROWS, SUBJECT, is_steed
from bench.figures import Figures
from bench.workloads import Workload

IMPORT, SIZE, EXPORT = "import", "size on disk", "export"
WARM_MEAN, FIRST_RUN_MEAN = "geometric mean", "geometric mean, first run"


@dataclass(frozen=True)
class Line:
    """One measurement, in seconds or bytes, of each engine that has it. Less is better."""

    label: str
    unit: str
    values: dict[str, float]
    ratio: float | None  # The best peer's value over Steed's.


def summarize(workload: Workload, results: Mapping[str, Figures]) -> list[Line]:
    line = partial(_line, results, SUBJECT)
    query = partial(query_line, results, SUBJECT)

    def with_mean(label: str, names: Iterable[str]) -> list[Line]:
        lines = [query(name, prefix=f"{number} ") for number, name in enumerate(names, 1)]
        return [*lines, mean_line(label, lines)]

    return [
        *import_lines(results, SUBJECT),
        *with_mean(WARM_MEAN, (each.name for each in workload.queries)),
        *(query(each.name) for each in workload.analyst_queries),
        query(workload.fetch.name),
        query(workload.fetch.indexed_name),
        query(workload.on_file.name, "s"),
        *with_mean(FIRST_RUN_MEAN, (each.first_run_name for each in workload.queries)),
        line(EXPORT, "s", lambda f: f.export_seconds),
    ]


def import_lines(results: Mapping[str, Figures], subject: str) -> list[Line]:
    line = partial(_line, results, subject)
    return [
        line(IMPORT, "s", lambda f: f.import_seconds),
        line("import peak memory", "MB", lambda f: f.import_peak_bytes),
        line(SIZE, "MB", lambda f: [f.disk_bytes] if f.disk_bytes else []),
    ]


def query_line(
    results: Mapping[str, Figures], subject: str, name: str, unit: str = "ms", prefix: str = ""
) -> Line:
    def seconds(figures: Figures) -> list[float]:
        return figures.queries[name].seconds if name in figures.queries else []

    return _line(results, subject, prefix + name, unit, seconds)


def _line(
    results: Mapping[str, Figures],
    subject: str,
    label: str,
    unit: str,
    samples: Callable[[Figures], Sequence[float]],
) -> Line:
    values = {name: median(found) for name, f in results.items() if (found := samples(f))}
    peers = [name for name in values if not is_steed(name)]
    return Line(label, unit, values, best_over(values, peers, subject))


def ratios(workload: Workload, lines: list[Line]) -> dict[str, float]:
    """Give the ratios that Steed is judged by, where both sides were measured."""
    duckdb_forms = [name for name in ENGINES if name.startswith("duckdb")]
    fetch, indexed = workload.fetch.name, workload.fetch.indexed_name
    wanted = [
        ("import: rows / columns", IMPORT, [ROWS], SUBJECT),
        ("warm queries: MongoDB / rows", WARM_MEAN, [MONGODB], ROWS),
        ("warm queries: PostgreSQL / rows", WARM_MEAN, [POSTGRES], ROWS),
        ("warm queries: MongoDB / columns", WARM_MEAN, [MONGODB], SUBJECT),
        ("warm queries: PostgreSQL / columns", WARM_MEAN, [POSTGRES], SUBJECT),
        ("one document: best DuckDB / both", fetch, duckdb_forms, BOTH),
        ("one document: indexed DuckDB / both", indexed, duckdb_forms, BOTH),
        ("import: general route / simple paths", IMPORT, [GENERAL], SUBJECT),
        ("size: general route / simple paths", SIZE, [GENERAL], SUBJECT),
        ("first runs: general route / simple paths", FIRST_RUN_MEAN, [GENERAL], SUBJECT),
        ("warm queries: general route / simple paths", WARM_MEAN, [GENERAL], SUBJECT),
        ("export: general route / simple paths", EXPORT, [GENERAL], SUBJECT),
        *(
            (f"{each.name}: best DuckDB / columns", each.name, duckdb_forms, SUBJECT)
            for each in workload.analyst_queries
        ),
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
