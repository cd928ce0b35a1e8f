"""Turn the engines' figures into tables and a JSON file."""

import os
import platform
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

import orjson
from rich import box
from rich.console import Console
from rich.table import Table

from bench import targets
from bench.engines import SUBJECT, is_steed
from bench.figures import Figures, Setup
from bench.files import input_bytes
from bench.limits import Figure
from bench.protobuf import Section
from bench.python_api import PROCESS_RUNS, Race
from bench.summary import UNITS, Line, ratios, summarize


def show(setup: Setup, results: Mapping[str, Figures], problems: list[str]) -> None:
    lines = summarize(setup.workload, results)
    present = [name for name, figures in results.items() if not figures.absent]
    peers = [name for name in present if not is_steed(name)]
    forms = [name for name in present if is_steed(name)]

    console = _console()
    console.print(
        f"{setup.workload.dataset}: {input_bytes(setup.file) / 1e6:,.0f} MB, "
        f"{setup.threads} threads, medians of at most {setup.imports} imports and {setup.runs} runs"
    )
    if peers:
        names = [SUBJECT, *peers] if SUBJECT in forms else peers
        console.print(_table(_measured(lines, peers), names, results, with_ratio=True))
    if len(forms) > 1 or not peers:
        console.print(_table(_measured(lines, forms), forms, results, with_ratio=False))
    if found := ratios(setup.workload, lines):
        console.print(_ratio_table(found))
    console.print("\n".join(_notes(results, problems)), markup=False, soft_wrap=True)


def show_protobuf(section: Section) -> None:
    setup, results, console = section.setup, section.results, _console()
    console.print(
        f"tweets as Protobuf: {setup.file.stat().st_size / 1e6:,.0f} MB, {setup.threads} threads, "
        f"medians of {setup.imports} imports; the column {SUBJECT} is the same tweets as JSON"
    )
    names = [name for name, figures in results.items() if not figures.absent]
    table = _table(_measured(section.lines(), names), names, results, with_ratio=False)
    rates = section.rates()
    table.add_row("documents a second", *(f"{rates[n]:,.0f}" if n in rates else "-" for n in names))
    console.print(table)
    if found := section.ratios():
        console.print(_ratio_table(found))
    notes = _notes(results, section.problems())
    console.print("\n".join(notes), markup=False, soft_wrap=True)


def show_python(setup: Setup, races: list[Race]) -> None:
    console = _console()
    console.print(
        f"Python and start-up: {setup.file.stat().st_size / 1e6:,.0f} MB, {setup.threads} threads, "
        f"medians of {setup.imports} runs, and of {PROCESS_RUNS} processes"
    )
    table = Table("", "peer", box=box.SIMPLE_HEAD)
    for header in (f"{SUBJECT} (ms)", "peer (ms)", f"peer / {SUBJECT}"):
        table.add_column(header, justify="right")
    for race in races:
        times = (f"{1e3 * median(seconds):,.0f}" for seconds in (race.seconds, race.peer_seconds))
        table.add_row(race.label, race.peer, *times, _times(race.ratio))
    console.print(table)
    differing = [f"answers differ in {race.label}" for race in races if not race.agree]
    console.print("\n".join(differing) or "The answers agree.")


def show_figures(title: str, setup: Setup, figures: list[Figure]) -> None:
    console = _console()
    console.print(f"{title}: {setup.threads} threads; long runs are medians of {setup.imports}")
    table = Table("", box=box.SIMPLE_HEAD)
    for header in ("measured", "base", "ratio", "target"):
        table.add_column(header, justify="right")
    for figure in figures:
        base = (
            (f"{figure.base:,.2f}", _times(figure.value / figure.base)) if figure.base else ("", "")
        )
        table.add_row(figure.label, f"{figure.value:,.2f}", *base, figure.target)
    console.print(table)
    differing = [f"answers differ in {figure.label}" for figure in figures if not figure.agrees]
    console.print("\n".join(differing) or "The answers agree.")


def _console() -> Console:
    # Rich would cut figures short to fit a narrow terminal.
    return Console(width=200, highlight=False)


def _measured(lines: list[Line], names: list[str]) -> list[Line]:
    return [line for line in lines if any(name in line.values for name in names)]


def _table(
    lines: list[Line], names: list[str], results: Mapping[str, Figures], with_ratio: bool
) -> Table:
    headers = [
        "\n".join([*name.partition("-")[::2], results[name].version or ""]) for name in names
    ]
    if with_ratio:
        headers.append(f"best peer\n/ {SUBJECT}")
    table = Table("", box=box.SIMPLE_HEAD, collapse_padding=True)
    for header in headers:
        table.add_column(header, justify="right")
    for line in lines:
        cells = _cells(line, names)
        if with_ratio:
            cells.append(_times(line.ratio))
        table.add_row(f"{line.label} ({line.unit})", *cells)
    return table


def _cells(line: Line, names: list[str]) -> list[str]:
    scale, places = UNITS[line.unit]
    shown = {name: line.values[name] for name in names if name in line.values}
    texts = {name: f"{value * scale:,.{places}f}" for name, value in shown.items()}
    best = min(shown, key=lambda name: shown[name])
    texts[best] = f"[bold]{texts[best]}[/]"
    return [texts.get(name, "-") for name in names]


def _ratio_table(found: Mapping[str, float]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD)
    table.add_column("ratio", justify="right")
    for label, ratio in found.items():
        table.add_row(label, _times(ratio))
    return table


def _times(ratio: float | None) -> str:
    return f"{ratio:,.2f}x" if ratio else "-"


def _notes(results: Mapping[str, Figures], problems: list[str]) -> Iterator[str]:
    sharing: dict[str, list[str]] = {}
    for name, figures in results.items():
        for remark in _remarks(figures):
            sharing.setdefault(remark, []).append(name)
    yield from (f"{', '.join(names)}: {remark}" for remark, names in sharing.items())
    yield from (f"{name}, {error}" for name, f in results.items() for error in f.errors())
    yield from (f"answers differ in {problem}" for problem in problems)
    if not problems:
        answered = sum(any(q.answers for q in f.queries.values()) for f in results.values())
        yield f"{answered} engines agree." if answered > 1 else "No answers to compare."


def _remarks(figures: Figures) -> Iterator[str]:
    if figures.absent:
        yield f"left out, as {figures.absent}"
    if figures.settings:
        yield figures.settings


def json_figures(
    setup: Setup, results: Mapping[str, Figures], problems: list[str]
) -> dict[str, Any]:
    lines = summarize(setup.workload, results)
    found = _figures(lines, ratios(setup.workload, lines), results, problems)
    scores = list(map(asdict, targets.scores(setup.workload, lines)))
    return {"file": _file(setup.file), "scores": scores, **found, "literals": setup.literals}


def protobuf_figures(section: Section) -> dict[str, Any]:
    found = _figures(section.lines(), section.ratios(), section.results, section.problems())
    return {"file": _file(section.setup.file), "documents_a_second": section.rates(), **found}


def save(path: Path, figures: Mapping[str, Any]) -> None:
    document = {
        "machine": {
            "platform": platform.platform(),
            "processor": _processor(),
            "cores": os.cpu_count(),
            "python": platform.python_version(),
        },
        **figures,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2))


def _file(file: Path) -> dict[str, Any]:
    return {"name": file.name, "bytes": input_bytes(file)}


def _figures(
    lines: list[Line],
    found_ratios: Mapping[str, float],
    results: Mapping[str, Figures],
    problems: list[str],
) -> dict[str, Any]:
    return {
        "summary": [asdict(line) for line in lines],
        "ratios": found_ratios,
        "disagreements": problems,
        "engines": {name: _without_answers(figures) for name, figures in results.items()},
    }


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
    return vars(figures) | {"queries": queries, "errors": figures.errors()}


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
