"""Turn the engines' figures into a table and a JSON file."""

import os
import platform
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import orjson
from rich import box
from rich.console import Console
from rich.table import Table

from bench.engines import SUBJECT
from bench.measure import WARM_UP_RUNS, Figures, Setup

_UNITS = {"s": (1, 2), "ms": (1e3, 2), "MB": (1e-6, 0)}  # The scale and the decimal places.


@dataclass(frozen=True)
class Line:
    """One measurement, in seconds or bytes, of each engine that has it. Less is better."""

    label: str
    unit: str
    values: dict[str, float]
    ratio: float | None  # The best peer's value over Steed's.


def summarize(setup: Setup, results: Mapping[str, Figures]) -> list[Line]:
    def line(label: str, unit: str, samples: Mapping[str, Any]) -> Line:
        values = {name: median(found) for name, found in samples.items() if found}
        peers = [value for name, value in values.items() if name != SUBJECT]
        ratio = min(peers) / values[SUBJECT] if peers and SUBJECT in values else None
        return Line(label, unit, values, ratio)

    engines = results.items()
    storage = [
        line("import", "s", {name: f.import_seconds for name, f in engines}),
        line("import peak memory", "MB", {name: f.import_peak_bytes for name, f in engines}),
        line("size on disk", "MB", {name: [f.disk_bytes] for name, f in engines if f.disk_bytes}),
    ]
    queries = [
        line(
            f"{number} {query.name}",
            "ms",
            {name: f.queries[query.name].seconds for name, f in engines if f.queries},
        )
        for number, query in enumerate(setup.workload.queries, 1)
    ]
    raw = setup.workload.on_file.name
    on_file = line(
        raw, "s", {name: f.queries[raw].seconds for name, f in engines if raw in f.queries}
    )
    return [*storage, *queries, _geometric_mean(queries), on_file]


def _geometric_mean(lines: list[Line]) -> Line:
    """Average the queries. The ratio is against the best peer on each, not the best overall."""
    values = {
        name: geometric_mean(line.values[name] for line in lines)
        for name in lines[0].values
        if all(name in line.values for line in lines)
    }
    ratios = [line.ratio for line in lines if line.ratio]
    ratio = geometric_mean(ratios) if len(ratios) == len(lines) else None
    return Line("geometric mean", "ms", values, ratio)


def show(setup: Setup, results: Mapping[str, Figures], problems: list[str]) -> None:
    table = Table(
        title=f"{setup.workload.dataset}: {setup.file.stat().st_size / 1e6:,.0f} MB, "
        f"{setup.threads} threads, medians of {setup.imports} imports "
        f"and {len(setup.literals) - WARM_UP_RUNS} runs",
        box=box.SIMPLE_HEAD,
    )
    table.add_column()
    for name, figures in results.items():
        table.add_column(f"{name}\n{figures.version or ''}", justify="right")
    table.add_column(f"best peer\n/ {SUBJECT}", justify="right")
    for line in summarize(setup, results):
        cells = [_cell(line, name) for name in results]
        ratio = f"{line.ratio:.2f}x" if line.ratio else "-"
        table.add_row(f"{line.label} ({line.unit})", *cells, ratio)

    # Rich would cut figures short to fit a narrow terminal.
    console = Console(width=200, highlight=False)
    console.print(table)
    notes = [f"{name} failed at {error}" for name, f in results.items() for error in f.errors()]
    notes += [f"answers differ in {problem}" for problem in problems]
    if not problems:
        answered = sum(any(q.answers for q in f.queries.values()) for f in results.values())
        notes.append(f"{answered} engines agree." if answered > 1 else "No answers to compare.")
    console.print("\n".join(notes), markup=False, soft_wrap=True)


def _cell(line: Line, name: str) -> str:
    if name not in line.values:
        return "-"
    scale, places = _UNITS[line.unit]
    text = f"{line.values[name] * scale:,.{places}f}"
    return f"[bold]{text}[/]" if line.values[name] == min(line.values.values()) else text


def save(path: Path, setup: Setup, results: Mapping[str, Figures], problems: list[str]) -> None:
    document = {
        "workload": setup.workload.dataset,
        "file": {"name": setup.file.name, "bytes": setup.file.stat().st_size},
        "threads": setup.threads,
        "machine": {
            "platform": platform.platform(),
            "processor": _processor(),
            "cores": os.cpu_count(),
            "python": platform.python_version(),
        },
        "summary": [asdict(line) for line in summarize(setup, results)],
        "disagreements": problems,
        "engines": {name: _without_answers(figures) for name, figures in results.items()},
        "literals": setup.literals,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2))


def _without_answers(figures: Figures) -> dict[str, Any]:
    queries = {
        name: {
            "sql": query.sql,
            "seconds": query.seconds,
            "rows": len(query.answers[0]) if query.answers else None,
            "error": query.error,
        }
        for name, query in figures.queries.items()
    }
    return vars(figures) | {"queries": queries}


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
