"""ORDER BY: sorted runs in a file, which are merged a range of keys at a time.

A run is cut into small blocks, whose first rows' keys stay in memory. Put in order, those say
which blocks hold each range. A row's place in the input is its last key, so no two rows tie, and
equal keys are split like any others.
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from steed.execution.batch import Batch
from steed.execution.evaluator import compile_checked
from steed.execution.grouping import Places
from steed.execution.jobs import checkpoint
from steed.execution.ordering import sorted_rows
from steed.execution.pipeline import Pipeline
from steed.execution.room import Room
from steed.execution.spool import Layout, Packed, pack_rows, pack_slices
from steed.plan.expressions import SortKey
from steed_ext.blocks import pack, unpack
from steed_ext.memory import Buffer, Rows
from steed_ext.selection import count_from
from steed_ext.shares import invert
from steed_ext.sorting import Sorter
from steed_ext.vector import Vector

MOST_RUNS = 256  # In one merge. Each adds a block to every range.
BLOCKS_IN_PIECE = 512
_MOST_UNEVEN = 8  # A block is cut again if it has so many times its share of bytes.
_ROW_BYTES = 24  # What a row counts for beside its bytes, as the sort has an entry for it.


class _Blocks(NamedTuple):
    """Sorted rows that lie end to end in the file."""

    places: "array[int]"  # Where each block starts, and the last ends.
    offsets: "array[int]"  # The same, in rows.
    firsts: bytes  # The keys of each one's first row, as a block.


class _Block(NamedTuple):
    run: int
    start: int
    stop: int
    rows: int


class _Range(NamedTuple):
    """The rows from the first of one block up to the first of another."""

    spans: list[tuple[int, int]]
    low: int  # As rows among those that the spans hold.
    high: int | None


class _Sorting:
    """Rows are lists of vectors here: the keys, the place, and then the layout's leaves."""

    def __init__(self, keys: Sequence[SortKey], layout: Layout, room: Room) -> None:
        self.room = room
        self.layout = layout
        self.readers = [compile_checked(key.expr, room.run.failures) for key in keys]
        self._ways = [*((key.descending, key.nulls_first) for key in keys), (False, False)]
        self._width = len(self._ways) + layout.width

    def _order(self, vectors: list[Vector], size: int, by_place: bool = True) -> Rows:
        ways = self._ways if by_place else self._ways[:-1]
        keys = [(vector, *way) for vector, way in zip(vectors, ways, strict=False)]
        return sorted_rows(Sorter(keys, size, size), size, self.room.run, 1)

    def write_run(self, blocks: list[Buffer]) -> _Blocks:
        """It empties `blocks`, whose rows are in the order of the input."""
        data = _joined(blocks)
        size, vectors = unpack(data, self._width)
        weight = len(data) + _ROW_BYTES * size
        del data
        return self._write(vectors, self._order(vectors, size, by_place=False), weight)

    def _write(self, vectors: list[Vector], rows: Rows, weight: int) -> _Blocks:
        step = max(rows.size * self.room.piece // (BLOCKS_IN_PIECE * weight), 1)
        offsets = Rows([*range(0, rows.size, step), rows.size])
        while True:
            blocks = Packed(*pack([*vectors], rows, offsets), offsets)
            offsets = _evened(blocks, self.room.piece // BLOCKS_IN_PIECE + 1)
            if offsets.size == blocks.offsets.size:
                break
        starts = offsets.slice(0, offsets.size - 1)
        firsts = pack_rows([*vectors[: len(self._ways)]], rows.take(starts))
        return _Blocks(blocks.write(self.room.spool), array("i", bytes(offsets)), bytes(firsts))

    def ranges(self, runs: Sequence[Sequence[_Blocks]]) -> list[_Range]:
        blocks = [
            _Block(number, places[i], places[i + 1], offsets[i + 1] - offsets[i])
            for number, run in enumerate(runs)
            for places, offsets, _ in run
            for i in range(len(places) - 1)
        ]
        size, firsts = unpack(b"".join(b.firsts for run in runs for b in run), len(self._ways))
        ranges: list[_Range] = []
        latest: dict[int, int] = {}  # Each run's block that may reach into the next range.
        own: list[int] = []
        weight = 0
        for i in self._order(firsts, size):
            if own and weight >= self.room.piece:
                ranges.append(_range(blocks, [*latest.values(), *own, i], own[0], i))
                latest.update((blocks[j].run, j) for j in own)
                own, weight = [], 0
            own.append(i)
            weight += blocks[i].stop - blocks[i].start + _ROW_BYTES * blocks[i].rows
        return [*ranges, _range(blocks, [*latest.values(), *own], own[0], None)] if own else []

    def _merged(self, wanted: _Range) -> tuple[list[Vector], Rows]:
        checkpoint()
        size, vectors = unpack(self.room.spool.read(wanted.spans), self._width)
        order = self._order(vectors, size)
        places = invert(order)
        stop = size if wanted.high is None else places[wanted.high]
        return vectors, order.slice(places[wanted.low], stop)

    def rewrite(self, wanted: _Range) -> _Blocks:
        vectors, rows = self._merged(wanted)
        each = sum(stop - start for start, stop in wanted.spans) // vectors[0].size + _ROW_BYTES
        return self._write(vectors, rows, each * rows.size)

    def read(self, wanted: _Range) -> Batch:
        vectors, rows = self._merged(wanted)
        return self.layout.batch(rows.size, [v.take(rows) for v in vectors[len(self._ways) :]])


def _evened(blocks: Packed, share: int) -> Rows:
    """Their offsets, with more where the order has brought large rows together."""
    offsets: list[int] = []
    for (start, stop), (a, b) in zip(
        pairwise(blocks.offsets), pairwise(blocks.places), strict=True
    ):
        step = max((stop - start) * _MOST_UNEVEN * share // (b - a), 1)
        offsets += range(start, stop, step)
    return Rows([*offsets, blocks.rows])


def _range(blocks: list[_Block], wanted: Iterable[int], low: int, high: int | None) -> _Range:
    wanted = sorted(wanted)
    rows = dict(zip(wanted, accumulate((blocks[i].rows for i in wanted), initial=0), strict=False))
    spans: list[tuple[int, int]] = []
    for i in wanted:
        _, start, stop, _ = blocks[i]
        spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, stop))
    return _Range(spans, rows[low], None if high is None else rows[high])


def _joined(blocks: list[Buffer]) -> Buffer:
    if len(blocks) == 1:
        return blocks.pop()
    data = Buffer(sum(map(len, blocks)))
    view = memoryview(data)
    for block in blocks:
        view[: len(block)] = memoryview(block)
        view = view[len(block) :]
    blocks.clear()
    return data


class _Runs:
    """What one thread has written."""

    def __init__(self, sorting: _Sorting) -> None:
        self._sorting = sorting
        self._places = Places()
        self._pending: list[Buffer] = []
        self._weight = 0
        self.runs: list[list[_Blocks]] = []

    def consume(self, batch: Batch, morsel: int) -> None:
        sorting, piece = self._sorting, self._sorting.room.piece
        places = count_from(self._places.take(batch, morsel), batch.size)
        vectors = [
            *(read(batch) for read in sorting.readers),
            places,
            *sorting.layout.leaves(batch),
        ]
        for block in pack_slices(vectors, batch.size, piece // 4):
            self._pending.append(block.data)
            self._weight += len(block.data) + _ROW_BYTES * block.rows
            if self._weight >= piece:
                self.flush()

    def flush(self) -> None:
        if self._pending:
            self.runs.append([self._sorting.write_run(self._pending)])
            self._weight = 0


def sort(keys: Sequence[SortKey], child: Pipeline, layout: Layout, room: Room) -> Pipeline:
    """A morsel of the result is one batch, of about a piece."""
    sorting, run = _Sorting(keys, layout, room), room.run
    sinks = run.fill(child, lambda: _Runs(sorting))
    run.each(sinks, _Runs.flush)
    runs = [each for sink in sinks for each in sink.runs]
    while len(runs) > MOST_RUNS:
        count = min(len(runs) - MOST_RUNS + 1, MOST_RUNS)
        runs = [*runs[count:], run.each(sorting.ranges(runs[:count]), sorting.rewrite)]
    return Pipeline(sorting.ranges(runs), sorting.read, heavy=True)
