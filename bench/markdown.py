"""Saved figures as Markdown, for the terminal and for the docs."""

from collections.abc import Iterator, Mapping
from typing import Any

from bench.engines import CLI, SUBJECT, TUNED, is_peer
from bench.summary import HELD_OUT, UNITS, Line
from bench.targets import Score

Saved = Mapping[str, Mapping[str, Any]]  # Each workload's figures, as `bench.report` saves them.


def scores_by_label(saved: Saved) -> dict[str, dict[str, Score]]:
    """Give the scores that were measured: by label, and then by workload."""
    found: dict[str, dict[str, Score]] = {}
    for workload, figures in saved.items():
        for score in (Score(**fields) for fields in figures["scores"]):
            of_label = found.setdefault(score.label, {})
            if score.ratio:
                of_label[workload] = score
    return {label: scores for label, scores in found.items() if scores}


def scoreboard(saved: Saved) -> str:
    """Set each ratio against its target. Those of held-out queries have a table of their own."""
    tables: dict[str, list[list[str]]] = {"": [], HELD_OUT: []}
    misses, judged = [], 0
    for label, scores in scores_by_label(saved).items():
        first = next(iter(scores.values()))
        target = f"{'≤' if first.at_most else '≥'} {first.target:g}" if first.target else ""
        cells = [_marked(scores[name]) if name in scores else "" for name in saved]
        group = HELD_OUT if label.startswith(HELD_OUT) else ""
        tables[group].append([label.removeprefix(HELD_OUT), target, *cells])
        judged += sum(score.met is not None for score in scores.values())
        misses += [(name, score) for name, score in scores.items() if score.met is False]
    parts = [
        _table([group.rstrip(": ").capitalize(), "Target", *saved], rows)
        for group, rows in tables.items()
        if rows
    ]
    parts.append(
        "Unless its row says otherwise, a ratio is the best peer's figure over Steed's. "
        f"Of {judged} targets, {judged - len(misses)} are met; a miss is in bold."
    )
    worst = [f"- {name}, {s.label}: {s.item}" for name, s in misses if s.item]
    return "\n\n".join([*parts, "\n".join(worst)]).strip()


def details(saved: Saved) -> str:
    """Give each workload's figures, with each peer in its best mode for each line."""
    return "\n\n".join(part for name, each in saved.items() for part in _workload(name, each))


def _workload(name: str, figures: Mapping[str, Any]) -> Iterator[str]:
    columns: dict[str, list[str]] = {}
    for engine, found in figures["engines"].items():
        if (is_peer(engine) or engine in (SUBJECT, CLI, TUNED)) and not found["absent"]:
            family = engine.partition("-")[0] if is_peer(engine) else engine
            columns.setdefault(family, []).append(engine)
    rows = []
    for line in (Line(**fields) for fields in figures["summary"]):
        # Of first runs, the means are enough.
        if SUBJECT in line.values and ("first run" not in line.label or "mean," in line.label):
            cells = [_least(line, engines) for engines in columns.values()]
            ratio = f"{line.ratio:.2f}" if line.ratio else ""
            rows.append([f"{line.label} ({line.unit})", *cells, ratio])
    title = f"{name}, {figures['file']['bytes'] / 1e6:,.0f} MB"
    yield _table([title, *columns, "best peer / steed"], rows)
    notes = [
        f"- {engine}, {error}"
        for engine, found in figures["engines"].items()
        for error in found["errors"]
    ]
    if notes := notes + [f"- answers differ in {each}" for each in figures["disagreements"]]:
        yield "\n".join(notes)


def _least(line: Line, engines: list[str]) -> str:
    scale, places = UNITS[line.unit]
    found = [line.values[engine] for engine in engines if engine in line.values]
    return f"{min(found) * scale:,.{places}f}" if found else ""


def _marked(score: Score) -> str:
    return f"**{score.ratio:.2f}**" if score.met is False else f"{score.ratio:.2f}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    first, *widths = (max(3, *map(len, column)) for column in zip(header, *rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    return "\n".join(
        "| " + " | ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) + " |"
        for row in (header, rule, *rows)
    )
