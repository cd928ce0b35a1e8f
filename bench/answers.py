"""Check that the engines gave the same answers."""

from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from math import isclose
from typing import Any

from xxhash import xxh3_64

from bench.engines import TENTH, is_steed
from bench.engines.base import Rows
from bench.figures import EXPORT, GZIP, Figures
from bench.workloads import Query, Workload

FLOAT_TOLERANCE = 1e-9


def disagreements(workload: Workload, results: Mapping[str, Figures]) -> Iterator[str]:
    """Describe the first run of each query where an engine differs from the reference.

    The reference is the first peer among the engines that made the most runs. Every engine's runs
    start from the same literals, so one that made fewer is compared as far as it went.
    """
    peers_first = sorted((name for name in results if name != TENTH), key=is_steed)
    counts = Query(EXPORT, ""), Query(GZIP, "")
    for query in filter(None, (*workload.asked, workload.fetch, workload.on_file, *counts)):
        answered = [
            (name + label.removeprefix(query.name), figures.answers)
            for label in (query.name, query.first_run_name, query.uncached_name, query.indexed_name)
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


def digest(table: Any) -> Rows:
    """Reduce an Arrow table of integers and strings to its length and a hash of its rows."""
    import pyarrow as pa  # It must not count toward the memory of an import.
    from pyarrow import csv

    kinds = [
        pa.int64() if pa.types.is_integer(t) else pa.large_string() for t in table.schema.types
    ]
    plain = table.cast(pa.schema(zip(table.column_names, kinds, strict=True)))
    text = pa.BufferOutputStream()
    csv.write_csv(plain, text, csv.WriteOptions(include_header=False))
    return [(table.num_rows, xxh3_64(text.getvalue()).hexdigest())]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal)


def _sort_key(row: tuple[Any, ...]) -> list[tuple[int, Any]]:
    return [(0, value) if _is_number(value) else (1, repr(value)) for value in row]


def _same(value: Any, other: Any) -> bool:
    # Only two floats may differ at all: ids a few apart are equal within any tolerance.
    if isinstance(value, float) and isinstance(other, float):
        return isclose(value, other, rel_tol=FLOAT_TOLERANCE)
    for text, time in ((value, other), (other, value)):
        if isinstance(text, str) and isinstance(time, date):  # JSON has no times.
            return text in (time.isoformat(), str(time))
    return bool(value == other)
