"""Pipelines, and the two ways to run one: into a blocking operator, or as an ordered stream."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol, TypeVar

from steed.execution.batch import ERRORS, Batch
from steed.execution.failures import Failures
from steed.execution.operators import Branches, Operator, Read, Source
from steed.execution.profile import Profile
from steed.execution.threads import Workers

T = TypeVar("T")
S = TypeVar("S", bound="Sink")

# Batches that a thread makes from one morsel ahead of a stream's reader.
_READ_AHEAD = 4
_HEAVY_TO_HASH = 20_000
MORSEL_ROWS = 1 << 16


class OutOfRoom(Exception):
    """An operator's rows do not fit in memory. It is to start again, and spill them."""


@dataclass(frozen=True)
class Pipeline:
    """A recipe for a chain of operators. Running it again gives the same rows in the same order."""

    morsels: Sequence[Any]
    read: Read | tuple[Pipeline, ...]  # Or the branches of a union.
    stages: tuple[Callable[[Operator], Operator], ...] = ()
    heavy: bool = False  # Each morsel is known to be worth another thread.
    morsel_rows: int = 0  # On average, where that is known.
    morsel_bytes: int = 0  # At most, where that could matter.

    @staticmethod
    def of(batches: Sequence[Batch]) -> Pipeline:
        rows = sum(batch.size for batch in batches) // max(len(batches), 1)
        return Pipeline(batches, lambda batch: batch, morsel_rows=rows)

    @staticmethod
    def split(*batches: Batch) -> Pipeline:
        """Batches, in morsels that threads can share."""
        if all(batch.size <= MORSEL_ROWS for batch in batches):
            return Pipeline.of(batches)

        def read(morsel: tuple[Batch, int]) -> Batch:
            batch, start = morsel
            return batch.slice(start, min(start + MORSEL_ROWS, batch.size))

        morsels = [(b, start) for b in batches for start in range(0, b.size, MORSEL_ROWS)]
        return Pipeline(morsels, read, morsel_rows=MORSEL_ROWS)

    @staticmethod
    def union(branches: Sequence[Pipeline]) -> Pipeline:
        morsels = [(i, morsel) for i, branch in enumerate(branches) for morsel in branch.morsels]
        heavy = any(branch.heavy for branch in branches)
        rows = sum(b.morsel_rows * len(b.morsels) for b in branches) // max(len(morsels), 1)
        size = max((branch.morsel_bytes for branch in branches), default=0)
        return Pipeline(morsels, tuple(branches), (), heavy, rows, size)

    def then(self, stage: Callable[[Operator], Operator]) -> Pipeline:
        stages, rows = (*self.stages, stage), self.morsel_rows
        return Pipeline(self.morsels, self.read, stages, self.heavy, rows, self.morsel_bytes)

    def hashed(self) -> Pipeline:
        """The pipeline, for an operator that hashes each of its rows."""
        return replace(self, heavy=True) if self.morsel_rows >= _HEAVY_TO_HASH else self

    def chain(self) -> Operator:
        read = self.read
        operator: Operator
        operator = Branches(lambda i: read[i].chain()) if isinstance(read, tuple) else Source(read)
        for stage in self.stages:
            operator = stage(operator)
        return operator

    def batches(self, morsels: Sequence[Any] | None = None) -> Iterator[Batch]:
        """Those of all morsels or of some, on this thread."""
        chain = self.chain()
        for morsel in self.morsels if morsels is None else morsels:
            chain.open(morsel)
            yield from iter(chain.next, None)
            chain.close()


class Sink(Protocol):
    """One thread's state of a blocking operator."""

    def consume(self, batch: Batch, morsel: int) -> None: ...


class Collector:
    def __init__(self, change: Callable[[Batch], Any]) -> None:
        self._change = change
        self.found: list[tuple[int, Any]] = []

    def consume(self, batch: Batch, morsel: int) -> None:
        self.found.append((morsel, self._change(batch)))


def in_morsel_order(found: Sequence[list[tuple[int, T]]]) -> list[T]:
    pairs = (
        found[0] if len(found) == 1 else sorted((p for f in found for p in f), key=lambda p: p[0])
    )
    return [item for _, item in pairs]


class Run:
    """What the operators of one query share."""

    def __init__(self, workers: Workers, profile: Profile | None = None) -> None:
        self.workers = workers
        self.failures = Failures()
        self.profile = profile
        self.memory = workers.memory
        self.promised = 0  # Bytes that parts will take once the references to them are followed.
        self._undecoded: dict[int, int] = {}  # The same, of the part that each thread is reading.

    def alone(self) -> Run:
        """The same run, for work that stays on one thread."""
        twin = copy(self)
        twin.workers = Workers(1, self.workers.control, self.memory)
        return twin

    def note_undecoded(self, size: int) -> None:
        self._undecoded[threading.get_ident()] = size

    def take_undecoded(self) -> int:
        return self._undecoded.pop(threading.get_ident(), 0) if self._undecoded else 0

    def raise_errors(self, batch: Batch) -> Batch:
        """Rows that get this far are in the answer, so an error that one carries is raised."""
        errors = batch.columns.get(ERRORS)
        if errors is None:
            return batch
        self.failures.check(errors)
        return batch.without_errors()

    def share(
        self, tasks: int, work: Callable[[Iterator[int]], T], heavy: bool, each: int = 0
    ) -> list[T]:
        """`each` is the bytes that a task may take."""
        workers = self.workers.fitting(each) if each else self.workers
        return workers.share(tasks, self.profile.charging(work) if self.profile else work, heavy)

    def each(self, items: Sequence[Any], work: Callable[[Any], T]) -> list[T]:
        """`work` on every item, side by side; the results are in order."""
        shares = self.share(len(items), lambda claims: [(i, work(items[i])) for i in claims], True)
        return in_morsel_order(shares)

    def fill(self, pipeline: Pipeline, make_sink: Callable[[], S]) -> list[S]:
        """Run a pipeline into one sink for each thread that takes part."""

        is_full = False
        counted = self.profile and (self.profile.rows.copy(), self.profile.parts_pruned.copy())

        def work(claims: Iterator[int]) -> S:
            nonlocal is_full
            sink, chain = make_sink(), pipeline.chain()
            try:
                for morsel in claims:
                    chain.open(pipeline.morsels[morsel])
                    while not is_full and (batch := chain.next()) is not None:
                        sink.consume(batch, morsel)
                    chain.close()
                    if is_full:
                        break
            except OutOfRoom:  # Passed between threads, it would keep the sinks in a cycle.
                is_full = True
            return sink

        sinks = self.share(len(pipeline.morsels), work, pipeline.heavy, pipeline.morsel_bytes)
        if is_full:
            if self.profile and counted:
                self.profile.rows, self.profile.parts_pruned = counted
            raise OutOfRoom
        return sinks

    def collect(self, pipeline: Pipeline, change: Callable[[Batch], T]) -> list[T]:
        """`change` of every batch, in order."""
        sinks = self.fill(pipeline, lambda: Collector(change))
        return in_morsel_order([sink.found for sink in sinks])

    def stream(self, pipeline: Pipeline, change: Callable[[Batch], T]) -> Generator[T, None, None]:
        """Like `collect`, but it works only a little ahead of its reader."""

        def start(morsel: Any) -> tuple[list[T], Operator]:
            chain = pipeline.chain()
            chain.open(morsel)
            ready = list(map(change, islice(iter(chain.next, None), _READ_AHEAD)))
            return ready, chain

        def started() -> Generator[tuple[list[T], Operator], None, None]:
            # The first morsel is often all that a reader wants.
            yield from map(start, pipeline.morsels[:1])
            yield from self.workers.fitting(pipeline.morsel_bytes).map(start, pipeline.morsels[1:])

        with closing(started()) as morsels:
            for ready, chain in morsels:
                while ready:
                    yield ready.pop(0)
                yield from map(change, iter(chain.next, None))
                chain.close()
