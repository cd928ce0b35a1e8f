"""Check that the engines gave the same answers."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from math import isclose
from typing import Any

from bench.engines import is_steed
from bench.engines.base import Rows
from bench.figures import Figures
from bench.workloads import Workload

FLOAT_TOLERANCE = 1e-9


def disagreements(workload: Workload, results: Mapping[str, Figures]) -> Iterator[str]:
    """Describe the first run of each query where an engine differs from the reference.

    The reference is the first peer among the engines that made the most runs. Every engine's runs
    start from the same literals, so one that made fewer is compared as far as it went.
    """
    peers_first = sorted(results, key=is_steed)
    for query in (*workload.queries, *workload.analyst_queries, workload.fetch, workload.on_file):
        answered = [
            (name + label.removeprefix(query.name), figures.answers)
            for label in (query.name, query.first_run_name, query.indexed_name)
            for name in peers_first
            if (figures := results[name].queries.get(label)) and figures.answers
        ]
        answered.sort(key=lambda entry: -len(entry[1]))
        for name, answers in answered[1:]:
            reference, expected = answered[0]
            for run, rows in enumerate(answers):
                if found := difference(rows, expected[run], query.ordered):
                    yield f"{query.name}, run {run + 1}: {name} against {reference}: {found}"
                    break


def has_failed(results: Mapping[str, Figures], problems: list[str]) -> bool:
    """Say whether answers differ or Steed had an error. A peer's error is only reported."""
    return bool(problems) or any(results[name].errors() for name in results if is_steed(name))


def difference(rows: Rows, expected: Rows, ordered: bool) -> str | None:
    if len(rows) != len(expected):
        return f"{len(rows)} rows against {len(expected)}"
    if not ordered:
        rows, expected = sorted(rows, key=_sort_key), sorted(expected, key=_sort_key)
    for row, other in zip(rows, expected, strict=True):
        if len(row) != len(other) or not all(map(_same, row, other)):
            return f"{row} against {other}"
    return None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal)


def _sort_key(row: tuple[Any, ...]) -> list[tuple[int, Any]]:
    return [(0, value) if _is_number(value) else (1, repr(value)) for value in row]


def _same(value: Any, other: Any) -> bool:
    # Only two floats may differ at all: ids a few apart are equal within any tolerance.
    if isinstance(value, float) and isinstance(other, float):
        return isclose(value, other, rel_tol=FLOAT_TOLERANCE)
    return bool(value == other)
