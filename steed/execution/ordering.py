"""ORDER BY, top-N and LIMIT. Rows that tie keep the order that they came in."""

from contextlib import closing
from itertools import pairwise

from steed.execution.batch import Batch, concat_batches
from steed.execution.evaluator import compile_checked
from steed.execution.pipeline import OutOfRoom, Pipeline, Run, in_morsel_order
from steed.execution.room import VALUE_BYTES, Room, pipeline_of
from steed.model.vectors import constant
from steed.plan.nodes import Limit, Sort
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, GREATER, LESS, compare
from steed_ext.gather import patch
from steed_ext.logic import select
from steed_ext.memory import Rows, row_range
from steed_ext.runs import is_sorted
from steed_ext.sorting import Sorter
from steed_ext.vector import Vector, tag_vector

PARALLEL_SORT_ROWS = 50_000
OUTPUT_ROWS = 1 << 15
_SORT_BYTES = 36  # For each row, while it is sorted.
_FIRST_KEY = -(1 << 21)  # Keys travel as columns, counted down from here.


def sorted_rows(sorter: Sorter, size: int, run: Run, threads: int) -> Rows:
    if threads > 1 and size >= PARALLEL_SORT_ROWS:
        spans = list(pairwise(sorted({size * i // threads for i in range(threads + 1)})))
        while sorter.is_unloaded:
            words = set(run.each(spans, sorter.load_span))
            sorter.end_loading(len(words) == 1 and None not in words)
        run.each(sorter.split(8 * threads), sorter.finish)
    else:
        for piece in sorter.split(1):
            sorter.finish(piece)
    return sorter.rows()


def rows_in_order(
    keys: list[tuple[Vector, bool, bool]], size: int, limit: int, run: Run, threads: int
) -> Rows:
    """The first `limit`, by keys as a Sorter takes them."""
    if is_sorted(keys, size):
        return row_range(0, limit)
    return sorted_rows(Sorter(keys, size, limit), size, run, threads)


class _Ordering:
    def __init__(self, plan: Sort, keep: set[int], room: Room) -> None:
        self.plan = plan
        self.room = room
        self.run = run = room.run
        self.keep = keep
        self.keys = [compile_checked(key.expr, run.failures) for key in plan.keys]

    def keyed(self, batch: Batch, first: Vector) -> Batch:
        columns = batch.only(self.keep).columns
        for i, key in enumerate(self.keys):
            columns[_FIRST_KEY - i] = key(batch) if i else first
        return Batch(batch.size, columns)

    def order(self, batch: Batch, limit: int, threads: int = 1) -> Rows:
        keys = [
            (batch.columns[_FIRST_KEY - i], key.descending, key.nulls_first)
            for i, key in enumerate(self.plan.keys)
        ]
        return rows_in_order(keys, batch.size, min(limit, batch.size), self.run, threads)


class _Candidates:
    """The rows that one thread has met and that may be in the answer."""

    def __init__(self, ordering: _Ordering) -> None:
        self._ordering = ordering
        self._limit = ordering.plan.limit
        self._bound: Vector | None = None  # Enough rows are known whose first key is no worse.
        self._held = 0
        self.found: list[tuple[int, Batch]] = []

    def consume(self, batch: Batch, morsel: int) -> None:
        ordering = self._ordering
        if self._limit is not None:  # Else no row displaces another, and its error can wait.
            batch = ordering.run.raise_errors(batch)
        first = ordering.keys[0](batch)
        if self._bound is not None:
            key = ordering.plan.keys[0]
            truths = compare(EQUAL | (GREATER if key.descending else LESS), first, self._bound)
            # Values of another kind fail the comparison, and stay to be sorted properly.
            rows = select(truths, 1 << k.TRUE | k.FAILURES | key.nulls_first << k.NIL)
            batch, first = batch.take(rows), first.take(rows)
        if not batch.size:
            return
        batch = ordering.keyed(batch, first)
        if self._limit is not None and batch.size > 2 * self._limit:
            batch = batch.take(ordering.order(batch, self._limit))
            self._tighten(batch)
        self.found.append((morsel, batch))
        self._held += batch.size
        if self._limit is not None and self._held > 4 * self._limit + 4096:
            self._drop_losers(self._limit)
        reserve = batch.size * (_SORT_BYTES + VALUE_BYTES * len(batch.columns))
        keys = (batch.columns[_FIRST_KEY - i] for i in range(len(ordering.keys)))
        try:
            ordering.room.hold(batch, reserve, keys)
        except OutOfRoom:
            if self._limit is None:
                raise
            self._drop_losers(self._limit)
            self._copy_winners()

    def _copy_winners(self) -> None:
        """So that they keep no parts in memory. Each part is let go before the next is decoded."""
        room, size = self._ordering.room, 0
        layout = room.layout(self.found[0][1].columns)
        for i, (morsel, batch) in enumerate(self.found):
            batch, own = layout.copy(batch)
            self.found[i], size = (morsel, batch), size + own + _SORT_BYTES * batch.size
            room.run.memory.fits()
            if size > room.piece:
                raise OutOfRoom
        room.vacate()

    def _tighten(self, best: Batch) -> None:
        last = best.columns[_FIRST_KEY].take(Rows([best.size - 1])).as_constant()
        if last.kinds & k.VALUES:
            self._bound = last

    def _drop_losers(self, limit: int) -> None:
        """Keep the best rows, each still under its morsel, which breaks ties between threads."""
        held = concat_batches([batch for _, batch in self.found])
        winners = self._ordering.order(held, limit)
        if winners.size == limit:
            self._tighten(held.take(winners))
        marks = patch(tag_vector(k.FALSE, held.size), winners, constant(True))
        start, kept = 0, []
        for morsel, batch in self.found:
            rows = select(marks.take(row_range(start, start + batch.size)), 1 << k.TRUE)
            start += batch.size
            if rows.size:
                kept.append((morsel, batch.take(rows)))
        self.found, self._held = kept, winners.size


def sort(plan: Sort, child: Pipeline, keep: set[int], room: Room) -> Pipeline:
    if plan.limit == 0:
        return Pipeline.of([])
    ordering, run = _Ordering(plan, keep, room), room.run
    batches = in_morsel_order(
        [sink.found for sink in run.fill(child, lambda: _Candidates(ordering))]
    )
    if not batches:
        return Pipeline.of([])
    is_long = sum(batch.size for batch in batches) >= PARALLEL_SORT_ROWS
    batch = concat_batches(batches, run.each if is_long else None)
    rows = ordering.order(batch, plan.limit or batch.size, run.workers.threads)
    return Pipeline(
        range(0, rows.size, OUTPUT_ROWS),
        lambda start: batch.take(rows.slice(start, start + OUTPUT_ROWS), keep),
    )


def limit(plan: Limit, child: Pipeline, keep: set[int], room: Room) -> Pipeline:
    """Reads no further than it must. Rows past the limit raise no error."""
    run, skip, wanted = room.run, plan.offset, plan.count
    kept = []
    with closing(run.stream(child, lambda batch: batch)) as batches:
        while wanted != 0 and (batch := next(batches, None)) is not None:
            stop = batch.size if wanted is None else min(batch.size, skip + wanted)
            run.raise_errors(batch.take(row_range(0, stop), set()))
            if skip < stop:
                kept.append(room.keep(batch.take(row_range(skip, stop), keep)))
                wanted = None if wanted is None else wanted - (stop - skip)
            skip = max(skip - batch.size, 0)
    return pipeline_of(kept)
