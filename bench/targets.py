"""Steed's targets, and how a workload's figures stand against them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import geometric_mean

from bench.engines import ONE_THREAD, SUBJECT, TENTH, TUNED
from bench.figures import EXPORT, GZIP
from bench.summary import (
    FIRST_RUN_MEAN,
    HELD_OUT,
    IMPORT,
    MEMORY,
    SIZE,
    UNCACHED_MEAN,
    WARM_MEAN,
    Line,
    best_over,
)
from bench.workloads import Query, Workload
from bench.workloads.bluesky import FIVE

WARM, FIRST_RUN, ON_FILE = "warm queries", "first run", "query on a raw file"
_PARALLEL_SECONDS = 0.1  # Of work on one thread. Less is not expected to gain from more.


@dataclass(frozen=True)
class Score:
    label: str
    ratio: float | None  # None where one side was not measured.
    target: float | None
    at_most: bool = False  # Whether the target is a ceiling.
    item: str | None = None  # Of several, the worst one, whose ratio this is.

    @property
    def met(self) -> bool | None:
        if self.ratio is None or self.target is None:
            return None
        return self.ratio <= self.target if self.at_most else self.ratio >= self.target


def scores(workload: Workload, summary: list[Line]) -> list[Score]:
    """Give every score, in one order whatever the workload."""
    lines = {line.label: line for line in summary}
    on_file = workload.on_file.name if workload.on_file else ON_FILE

    def of_line(label: str, line: str, target: float | None) -> Score:
        return Score(label, lines[line].ratio if line in lines else None, target)

    def of_queries(queries: Iterable[Query], prefix: str) -> Iterator[Score]:
        yield of_line(prefix + WARM, prefix + WARM_MEAN, 3)
        each = {query.name: lines[prefix + query.name].ratio for query in queries}
        yield _worst(f"{prefix}worst warm query", each, 1.2)
        yield of_line(prefix + FIRST_RUN, prefix + FIRST_RUN_MEAN, 1.5)
        yield of_line(f"{prefix}{FIRST_RUN} from disk", prefix + UNCACHED_MEAN, 1.5)

    def over(labels: Iterable[str], above: str, below: str) -> dict[str, float | None]:
        return {label: best_over(lines[label].values, [above], below) for label in labels}

    five = over((query.name for query in FIVE if query.name in lines), TUNED, SUBJECT).values()
    against_tuned = list(filter(None, five))
    five_mean = geometric_mean(against_tuned) if len(against_tuned) == len(FIVE) else None

    named = [(q.name, q) for q in workload.tuned_on]
    named += [(HELD_OUT + q.name, q) for q in workload.held_out]
    sorts = [label for label, query in named if query.full_sort]
    others = [EXPORT, on_file, *(label for label, query in named if not query.full_sort)]
    others = [label for label in others if label in lines and SUBJECT in lines[label].values]
    long = [
        label
        for label in (*others, *sorts)
        if lines[label].values.get(ONE_THREAD, 0) >= _PARALLEL_SECONDS
    ]
    return [
        of_line(IMPORT, IMPORT, 4),
        of_line(GZIP, GZIP, None),
        of_line(MEMORY, MEMORY, 1.5),
        of_line(SIZE, SIZE, 1),
        *of_queries(workload.tuned_on, ""),
        Score("the five, against tuned chDB", five_mean, 1.5),
        of_line(EXPORT, EXPORT, 2),
        of_line(ON_FILE, on_file, 2),
        Score("all threads over one: import", over([IMPORT], ONE_THREAD, SUBJECT)[IMPORT], 1.8),
        _worst("all threads over one: worst other", over(long, ONE_THREAD, SUBJECT), 1.8),
        Score("10x the data: import", over([IMPORT], SUBJECT, TENTH)[IMPORT], 11, at_most=True),
        _worst("10x the data: sort", over(sorts, SUBJECT, TENTH), 13, at_most=True),
        _worst("10x the data: worst other", over(others, SUBJECT, TENTH), 11, at_most=True),
        *of_queries(workload.held_out, HELD_OUT),
    ]


def _worst(
    label: str, ratios: Mapping[str, float | None], target: float, at_most: bool = False
) -> Score:
    """There is no worst unless all were measured."""
    found = sorted((ratio, item) for item, ratio in ratios.items() if ratio)
    if not found or len(found) < len(ratios):
        return Score(label, None, target, at_most)
    ratio, item = found[-1 if at_most else 0]
    return Score(label, ratio, target, at_most, item)
