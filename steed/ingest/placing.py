"""Sorts a lot of parts by place, and cuts it into parts that each have one."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from steed.execution.batch import Batch
from steed.execution.jobs import checkpoint
from steed.execution.memory import Memory
from steed.execution.ordering import sorted_rows
from steed.execution.pipeline import Pipeline, Run
from steed.execution.room import Room
from steed.execution.spilling import sorts
from steed.execution.spool import Layout
from steed.execution.threads import Workers
from steed.ingest import shredder
from steed.ingest.filling import Filler, Lot, tasks_of
from steed.ingest.keys import Keys, Ranges
from steed.ingest.rewriting import Swap, full_part_bytes
from steed.ingest.shredder import PartSink, Unplaced
from steed.model.messages import MessageSchema
from steed.model.placement import BUCKETS, Place, Placement, partition_text, partition_values
from steed.model.shapes import ANYTHING
from steed.plan.expressions import Column, SortKey
from steed.storage.part_file import PartRecord
from steed.storage.store import Store, TableVersion
from steed_ext.columns import Columns
from steed_ext.detached import detach
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.memory import Rows, row_range
from steed_ext.objects import to_objects
from steed_ext.sorting import Sorter
from steed_ext.tree import Tree
from steed_ext.vector import Vector

_PIECE_BYTES = 24 << 20  # Of the sort. Larger ones are no quicker.
_DOCUMENTS, _PARTITION, _LOW = range(3)  # The columns; the sort's own keys follow.


class Rule(NamedTuple):
    """All that decides which parts a lot of documents makes."""

    placement: Placement
    schema: MessageSchema | None
    layout: str
    ranges: Ranges
    part_bytes: int  # Decoded.

    @staticmethod
    def of(store: Store, placement: Placement, schema: MessageSchema | None, layout: str) -> "Rule":
        ranges = store.bucket_ranges() if placement.primary_index else [(0, BUCKETS)]
        return Rule(placement, schema, layout, tuple(ranges), full_part_bytes(store))

    def places_in(self, partitions: Vector, lows: Vector) -> tuple[list[Place], list[int]]:
        """Each place that these rows have, and the first row that has it."""
        firsts = KeyTable().assign([partitions, lows], lows.size)[1]
        highs, is_named = dict(self.ranges), bool(self.placement.partition_by)
        pairs = zip(to_objects(partitions.take(firsts)), to_objects(lows.take(firsts)), strict=True)
        places = [Place(partition_text(v) if is_named else "", low, highs[low]) for v, low in pairs]
        return places, list(firsts)


def place_parts(
    parts: Sequence[Unplaced], rule: Rule, writer: PartSink, workers: Workers
) -> list[tuple[PartRecord, Tree]]:
    """Every document must have a partition. Those that tie keep their order."""
    if not parts:
        return []
    documents, decoded = sum(p.documents for p in parts), sum(p.decoded for p in parts)
    per_part = min(-(-rule.part_bytes * documents // max(decoded, 1)), shredder.PART_DOCUMENTS)
    idle: list[Filler] = []

    def write(task: tuple[Place, deque[Lot]]) -> list[tuple[PartRecord, Tree]]:
        try:
            filler = idle.pop()
        except IndexError:
            filler = Filler(writer, rule.layout)
        written = filler.run(task[1], task[0]).parts
        idle.append(filler)
        return written

    run = Run(workers.fitting(4 * min(rule.part_bytes, decoded)))
    with closing(run.stream(_sorted(parts, rule, run), partial(_cut, rule, per_part))) as batches:
        lots = (lot for batch in batches for lot in batch)
        tasks = (
            (place, task)
            for place, group in groupby(lots, itemgetter(0))
            for task in tasks_of(lot for _, lot in group)
        )
        with closing(run.workers.map(write, tasks)) as results:
            return [part for written in results for part in written]


def _sorted(parts: Sequence[Unplaced], rule: Rule, run: Run) -> Pipeline:
    placement = rule.placement

    def read(part: Unplaced) -> Batch:
        keys = Keys(part.open(), placement, rule.schema)
        if placement.partition_by and not part.partition:
            partitions = keys.partitions
        else:
            partitions = partition_values([part.partition or "null"]).as_constant()
        vectors = [keys.stored, partitions.repeated(part.documents), keys.lows(rule.ranges)]
        return Batch(
            part.documents, dict(enumerate([*vectors, *map(keys.path, placement.sort_by)]))
        )

    by = [_PARTITION] * bool(placement.partition_by) + [_LOW] * (len(rule.ranges) > 1)
    by += range(_LOW + 1, _LOW + 1 + len(placement.sort_by))
    order = [SortKey(Column(ANYTHING, column, ""), False, False) for column in by or [_LOW]]
    room = Room(run, [])
    room.piece = min(room.piece, _PIECE_BYTES)
    layout = Layout(dict.fromkeys((_DOCUMENTS, _PARTITION, _LOW)))
    return sorts.sort(order, Pipeline(parts, read, heavy=True), layout, room)


def _cut(rule: Rule, per_part: int, batch: Batch) -> list[tuple[Place, Lot]]:
    places, starts = rule.places_in(batch.columns[_PARTITION], batch.columns[_LOW])
    documents = batch.columns[_DOCUMENTS]

    def between(start: int, stop: int) -> Vector:
        return documents.take(row_range(start, stop))

    lots = (Lot(between, range(*span), per_part) for span in pairwise([*starts, batch.size]))
    return list(zip(places, lots, strict=True))


def place_again(
    table: TableVersion, records: Sequence[PartRecord], rule: Rule, writer: PartSink, memory: Memory
) -> Swap:
    """On this thread, for parts whose documents keep their partitions."""

    def opener(record: PartRecord) -> Callable[[], Columns]:
        return lambda: table.open_file(record).columns

    parts = [Unplaced(r.documents, r.decoded, opener(r), r.partition) for r in records]
    placed = place_parts(parts, rule, writer, Workers(1, memory=memory))
    return Swap(records, [record for record, _ in placed])


def overlap(table: TableVersion, records: Sequence[PartRecord]) -> bool:
    """Whether these sorted parts, taken in turn, are not in order as a whole."""
    ends = []
    for record in records:
        checkpoint()
        keys = Keys(table.open_file(record).columns, table.placement, table.schema)
        rows = Rows([0, record.documents - 1])
        ends.append([detach(keys.path(names).take(rows)) for names in table.placement.sort_by])
    size = 2 * len(records)
    by = [(concat(list(vectors)), False, False) for vectors in zip(*ends, strict=True)]
    return list(sorted_rows(Sorter(by, size, size), size, Run(Workers(1)), 1)) != list(range(size))


def split_part(
    writer: PartSink, table: TableVersion, record: PartRecord, ranges: Iterable[tuple[int, int]]
) -> list[PartRecord]:
    """The part's documents, in their order, as a part for each range of buckets that has any."""
    rule = Rule(table.placement, table.schema, table.layout, tuple(ranges), record.decoded)
    return list(place_again(table, [record], rule, writer, Memory()).new)
