"""Rows in a temporary file, split by a hash of their keys."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import add, itemgetter
from typing import NamedTuple

from steed.execution.batch import Batch
from steed.execution.jobs import checkpoint
from steed.execution.pipeline import Pipeline
from steed.execution.room import Room
from steed.execution.spool import Layout, Span, pack_slices
from steed_ext.hashing import partition_ids
from steed_ext.memory import Rows
from steed_ext.pairing import bucket
from steed_ext.vector import Vector

PARTITIONS = 256
_ROW_BYTES = 24  # What a row counts for beside its bytes, as tables and sorts have an entry for it.


class _Chunk(NamedTuple):
    """Some rows of one batch, with a block for each partition."""

    order: int
    places: array[int]  # In the file.
    offsets: array[int]  # In rows.


class Shuffle:
    """Any threads may `add`. After that, a partition gives its rows in the order of the input."""

    def __init__(
        self, room: Room, layout: Layout, keys: Callable[[Batch], list[Vector]], level: int = 1
    ) -> None:
        self.room = room
        self.layout = layout
        self._keys = keys
        self._level = level
        self._chunks: list[_Chunk] = []

    def add(self, batch: Batch, order: int) -> None:
        """Batches of the same `order`, such as a morsel's, come from one thread."""
        leaves, keys = self.layout.leaves(batch), self._keys(batch)
        ids = partition_ids(keys, batch.size, PARTITIONS, self._level)

        def deal(rows: Rows) -> tuple[Rows, Rows]:
            offsets, dealt = bucket(ids.take(rows), PARTITIONS)
            return rows.take(dealt), offsets

        for blocks in pack_slices(leaves, batch.size, self.room.piece, deal):
            places = blocks.write(self.room.spool)
            self._chunks.append(_Chunk(order, places, array("i", bytes(blocks.offsets))))

    consume = add

    def fill(self, pipeline: Pipeline) -> Shuffle:
        self.room.run.fill(pipeline, lambda: self)
        return self

    @cached_property
    def _ordered(self) -> list[_Chunk]:
        return sorted(self._chunks, key=itemgetter(0))

    @cached_property
    def _weights(self) -> list[int]:
        """Of all the partitions before each, but for a constant."""
        places = rows = [0] * (PARTITIONS + 1)
        for chunk in self._chunks:
            places, rows = list(map(add, places, chunk.places)), list(map(add, rows, chunk.offsets))
        return [place + _ROW_BYTES * count for place, count in zip(places, rows, strict=True)]

    def share(self, first: int = 0, stop: int | None = None) -> Share:
        stop = PARTITIONS if stop is None else stop
        return Share(self, first, stop, self._weights[stop] - self._weights[first])

    def lots(self, first: int, stop: int, most: float) -> list[list[Span]]:
        lots: list[list[Span]] = []
        weight = most
        for _, places, offsets in self._ordered:
            if rows := offsets[stop] - offsets[first]:
                own = places[stop] - places[first] + _ROW_BYTES * rows
                if not lots or weight + own > most:
                    lots.append([])
                    weight = 0
                lots[-1].append((places[first], places[stop]))
                weight += own
        return lots

    def read(self, spans: list[Span]) -> Batch:
        checkpoint()
        return self.layout.read(self.room.spool.read(spans))

    def finer(self, share: Share) -> Shuffle:
        finer = Shuffle(self.room, self.layout, self._keys, self._level + 1)
        for batch in share.batches():
            finer.add(batch, 0)
        return finer


class Share(NamedTuple):
    """Neighbouring partitions. Rows with equal keys are in the order of the input."""

    shuffle: Shuffle
    first: int
    stop: int
    weight: int  # In bytes.

    @property
    def is_heavy(self) -> bool:
        """Whether it is too much for one piece, as a few keys have so many rows."""
        return self.weight > self.shuffle.room.piece

    def pipeline(self, whole: bool = False) -> Pipeline:
        """A morsel is at most a piece, unless it is to be the `whole`."""
        most = float("inf") if whole else self.shuffle.room.piece
        return Pipeline(
            self.shuffle.lots(self.first, self.stop, most), self.shuffle.read, heavy=True
        )

    def batches(self) -> Iterator[Batch]:
        return self.pipeline().batches()


def spread(*shuffles: Shuffle) -> list[Sequence[Share]]:
    """The same partitions of each shuffle, cut so that those of the first are about one piece."""
    lead, room = shuffles[0], shuffles[0].room
    weights = [lead.share(i, i + 1).weight for i in range(PARTITIONS)]
    cuts, weight = [0], 0
    for i, own in enumerate(weights):
        if i and weight + own > room.piece:
            cuts.append(i)
            weight = 0
        weight += own
    bounds = zip(cuts, [*cuts[1:], PARTITIONS], strict=True)
    found: list[Sequence[Share]] = [[s.share(a, b) for s in shuffles] for a, b in bounds]
    # If the usual partition is small, a large one has a common key, which no hash will split.
    if sorted(weights)[PARTITIONS // 2] <= room.piece // 2:
        return found

    def split(shares: Sequence[Share]) -> Sequence[Shuffle] | None:
        return [share.shuffle.finer(share) for share in shares] if shares[0].is_heavy else None

    pairs = zip(found, room.run.each(found, split), strict=True)
    return [each for shares, finer in pairs for each in (spread(*finer) if finer else [shares])]
