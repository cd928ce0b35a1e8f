"""What a workload is: a dataset, queries on it, and a way to choose their literals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import orjson

from datasets.schemas import Schema

Literals = Mapping[str, int | str]
Pipeline = list[dict[str, Any]]

SAMPLE_BYTES = 400_000_000
_TAIL_BYTES = 1 << 20


@dataclass(frozen=True)
class Query:
    """A query, written once.

    In `sql`, a path stands in backticks, for each engine to spell in its own way, and a literal in
    braces. `dialects` holds whole texts for the dialects that need more than that, or have a
    quicker form, and None for one that cannot ask the query.
    """

    name: str
    sql: str
    ordered: bool = False  # Whether the query gives its rows a total order.
    dialects: Mapping[str, str | None] = field(default_factory=dict)
    full_sort: bool = False  # Its answer is of integers and strings, and is compared by digest.

    @property
    def first_run_name(self) -> str:
        return f"{self.name}, first run"

    @property
    def uncached_name(self) -> str:
        return f"{self.name}, first run from disk"

    @property
    def indexed_name(self) -> str:
        return f"{self.name}, indexed"


def _no_literals(file: Path, runs: int, random: Random) -> list[Literals]:
    return [{}] * runs


@dataclass(frozen=True)
class Workload:
    dataset: str  # The generator's name.
    table: str  # Of several, the one that is exported and read in place.
    queries: tuple[Query, ...]
    # Of each scalar path in the queries, for the engines that need a cast.
    kinds: Mapping[str, type] = field(default_factory=dict)
    analyst_queries: tuple[Query, ...] = ()  # Not asked of the servers, or of other layouts.
    held_out: tuple[Query, ...] = ()  # Nor are these.
    on_file: Query | None = None  # Asked with no import. `{file}` stands for the file in FROM.
    # Given the file and a number of runs, chooses literals for each run.
    literals: Callable[[Path, int, Random], list[Literals]] = _no_literals
    schema: Schema | None = None  # Of a Protobuf file.
    gzipped: bool = False  # Whether such data usually comes in gzip, so that this is timed too.
    key: str = "id"  # The path that identifies a document, and that a join looks up.
    fetch: Query | None = None  # Gives the whole document whose key is the literal `{key}`.
    # The queries for MongoDB, by name. Each gives documents of the form {"row": [value, ...]}.
    pipelines: Callable[[Literals], Mapping[str, Pipeline]] | None = None

    @property
    def tuned_on(self) -> tuple[Query, ...]:
        return (*self.queries, *self.analyst_queries)

    @property
    def asked(self) -> tuple[Query, ...]:
        return (*self.tuned_on, *self.held_out)

    def narrowed(self, words: Sequence[str]) -> "Workload":
        """Keep the queries whose names start with any of the words."""

        def kept(queries: tuple[Query, ...]) -> tuple[Query, ...]:
            return tuple(query for query in queries if query.name.startswith(tuple(words)))

        return replace(
            self,
            queries=kept(self.queries),
            analyst_queries=kept(self.analyst_queries),
            held_out=kept(self.held_out),
        )

    def runs(self, file: Path, count: int, seed: int) -> list[Literals]:
        """Give each run's literals. Its number goes in a comment, so that no plan is reused."""
        chosen = self.literals(file, count, Random(seed))
        return [{**literals, "run": run} for run, literals in enumerate(chosen)]


class Sample:
    """Evenly spaced documents of a file, each standing for `stride` of them."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.stride = 1 + file.stat().st_size // SAMPLE_BYTES

    def __iter__(self) -> Iterator[Any]:
        with self.file.open("rb") as lines:
            yield from map(orjson.loads, islice(filter(bytes.strip, lines), 0, None, self.stride))


def thresholds(values: list[int], passing: float, runs: int, random: Random) -> list[int]:
    """Choose distinct bounds that `passing` of the values exceed, give or take a tenth."""
    falling = sorted(values, reverse=True) or [0]
    high, low = (falling[min(int(passing * slack), len(falling) - 1)] for slack in (0.9, 1.1))
    return random.sample(range(low, max(high, low + runs)), runs)


def first_and_last(file: Path) -> tuple[Any, Any]:
    with file.open("rb") as lines:
        first = lines.readline()
        lines.seek(max(0, file.stat().st_size - _TAIL_BYTES))
        return orjson.loads(first), orjson.loads(lines.read().splitlines()[-1])


def stretches(first: float, last: float, runs: int, random: Random) -> list[tuple[int, int]]:
    """Choose ranges that each cover a tenth of the time from `first` to `last`."""
    length = (last - first) / 10
    starts = (random.uniform(first, last - length) for _ in range(runs))
    return [(int(start), int(start + length) + 1) for start in starts]
