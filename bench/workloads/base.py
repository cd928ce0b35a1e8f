"""What a workload is: a dataset, queries on it, and a way to choose their literals."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import orjson

Literals = Mapping[str, int | str]
Pipeline = list[dict[str, Any]]

SAMPLE_BYTES = 400_000_000


@dataclass(frozen=True)
class Query:
    """A query, written once.

    In `sql`, a path stands in backticks, for each engine to spell in its own way, and a literal in
    braces. `dialects` holds whole texts for the dialects that need more than that.
    """

    name: str
    sql: str
    ordered: bool = False  # Whether the query gives its rows a total order.
    dialects: Mapping[str, str] = field(default_factory=dict)

    @property
    def first_run_name(self) -> str:
        return f"{self.name}, first run"

    @property
    def indexed_name(self) -> str:
        return f"{self.name}, indexed"


@dataclass(frozen=True)
class Workload:
    dataset: str  # The generator's name, and the table's.
    kinds: Mapping[str, type]  # Of each path in the queries, for the engines that need a cast.
    key: str  # The path that identifies a document, and that the join looks up.
    queries: tuple[Query, ...]
    analyst_queries: tuple[Query, ...]  # A group of their own, which not every engine is asked.
    # The queries for MongoDB, by name. Each gives documents of the form {"row": [value, ...]}.
    pipelines: Callable[[Literals], Mapping[str, Pipeline]]
    fetch: Query  # Gives the whole document whose key is the literal `{key}`.
    on_file: Query  # Asked of the file itself, with no import. `{file}` stands for it in FROM.
    # Given the file and a number of runs, chooses different literals for each run.
    literals: Callable[[Path, int, Random], list[Literals]]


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
