"""Carries out DELETE and UPDATE, on the parts that hold the documents which a query finds."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from steed.execution.planner import Execution
from steed.ingest.filling import Filler, Lot
from steed.ingest.keys import paths_read
from steed.ingest.placing import Rule
from steed.ingest.rewriting import Swap, as_stored, rewrite, swapping, transaction_on, write_copy
from steed.ingest.shredder import PartSink
from steed.ingest.staging import Placer
from steed.model.errors import DataError
from steed.model.kinds import plural_of, type_names
from steed.model.paths import format_path
from steed.model.vectors import constant
from steed.plan.nodes import PART_IDS
from steed.storage.part_file import PartRecord
from steed.storage.store import Store, TableVersion
from steed.storage.transaction import Transaction
from steed_ext import kinds as k
from steed_ext.arithmetic import QUOTIENT, REMAINDER, calculate
from steed_ext.assignment import assigned
from steed_ext.detached import detach
from steed_ext.errors import KindError
from steed_ext.gather import concat, patch
from steed_ext.hashing import KeyTable
from steed_ext.logic import select
from steed_ext.memory import row_range
from steed_ext.pairing import integer_rows
from steed_ext.tree import Tree
from steed_ext.vector import Vector, tag_vector


class _Found(NamedTuple):
    """What the query gave for one part. A join may give a row more than once."""

    record: PartRecord
    rows: Vector
    values: list[Vector]


def delete(store: Store, table: TableVersion, execution: Execution) -> int:
    """The execution gives row IDs, in order. The caller has the table's turn."""

    def without(transaction: Transaction, found: _Found) -> tuple[list[PartRecord], int]:
        size = found.record.documents
        marks = patch(tag_vector(k.TRUE, size), integer_rows(found.rows), constant(False))
        kept = select(marks, 1 << k.TRUE)
        if not kept.size:
            return [], size
        documents, layout = as_stored(table, found.record)
        return [
            write_copy(transaction, [documents.take(kept)], layout, found.record.place)
        ], size - kept.size

    return _edit(store, table, execution, without)


def update(
    store: Store, table: TableVersion, execution: Execution, paths: list[tuple[str, ...]]
) -> int:
    """As `delete`, but a value for each path follows the ID."""

    def changed(transaction: PartSink, found: _Found) -> tuple[list[PartRecord], int]:
        rows, *values = _once_each([found.rows, *found.values])
        old, layout = as_stored(table, found.record)
        new = assigned(old, integer_rows(rows), paths, values)
        lot = Lot(lambda start, stop: new.take(row_range(start, stop)), range(new.size), new.size)
        try:
            # It may outgrow one part.
            parts = Filler(transaction, layout).run(deque([lot]), found.record.place).parts
        except KindError as error:
            raise _not_an_object(paths, *error.args) from None
        return [record for record, _ in parts], rows.size

    read = paths_read(table.placement)
    if any(a[: len(b)] == b[: len(a)] for a in paths for b in read):
        return _edit_and_move(store, table, execution, changed)
    return _edit(store, table, execution, changed)


def _edit_and_move(
    store: Store,
    table: TableVersion,
    execution: Execution,
    edit: Callable[[PartSink, _Found], tuple[list[PartRecord], int]],
) -> int:
    """The documents of all the edited parts are placed afresh, together."""
    counts: dict[PartRecord, int] = {}

    def work(stage: PartSink, found: _Found) -> None:
        counts[found.record] = edit(stage, found)[1]

    rule = Rule.of(store, table.placement, table.schema, table.layout)
    with transaction_on(store, table) as transaction, closing(_found(table, execution)) as found:
        new = Placer(rule, transaction, execution.workers, table.parts).place_all(found, work)
        if counts:
            swap = Swap([part for part in table.parts if part in counts], new)
            transaction.commit({table.name: swapping(table, [swap], blank=Tree.emptied)})
    return sum(counts.values())


def _edit(
    store: Store,
    table: TableVersion,
    execution: Execution,
    edit: Callable[[Transaction, _Found], tuple[list[PartRecord], int]],
) -> int:
    counts: list[int] = []

    def work(transaction: Transaction, found: _Found) -> Swap:
        new, count = edit(transaction, found)
        counts.append(count)
        return Swap([found.record], new)

    with closing(_found(table, execution)) as found:
        rewrite(store, execution.workers, table, found, work, blank=Tree.emptied)
    return sum(counts)


def _found(table: TableVersion, execution: Execution) -> Generator[_Found, None, None]:
    with closing(execution.stream(_cut_by_part)) as batches:
        yield from _joined(table, (piece for batch in batches for piece in batch))


def _cut_by_part(outputs: list[Vector], size: int) -> list[tuple[int, list[Vector]]]:
    """Each part's place, with the outputs for it. The IDs become rows of the part."""
    # A join may give each document thousands of times, which must not pile up for a whole part.
    ids, *values = _once_each([output.repeated(size) for output in outputs])
    size = ids.size
    places = integer_rows(calculate(QUOTIENT, ids, constant(PART_IDS)))
    columns = [calculate(REMAINDER, ids, constant(PART_IDS)), *values]
    pieces, start = [], 0
    while start < size:
        stop = bisect_left(places, places[start] + 1, start)
        pieces.append((places[start], [column.take(row_range(start, stop)) for column in columns]))
        start = stop
    return pieces


def _joined(table: TableVersion, pieces: Iterator[tuple[int, list[Vector]]]) -> Iterator[_Found]:
    last = -1
    for place, group in groupby(pieces, itemgetter(0)):
        assert place > last, "a second rewrite of a part would undo the first"
        last = place
        by_column = zip(*(columns for _, columns in group), strict=True)
        rows, *values = (concat(list(vectors)) for vectors in by_column)
        yield _Found(table.parts[place], rows, values)


def _once_each(columns: list[Vector]) -> list[Vector]:
    """The first column tells documents apart."""
    rows = columns[0]
    firsts = KeyTable().assign([rows], rows.size)[1]
    if firsts.size == rows.size:
        return columns
    if KeyTable().assign(columns, rows.size)[1].size > firsts.size:
        raise DataError(
            "a document matches several rows of FROM, which give it different values",
            "leave one row for each, with GROUP BY or DISTINCT ON in a subquery",
        )
    return [detach(vector.take(firsts)) for vector in columns]


def _not_an_object(
    paths: Sequence[tuple[str, ...]], parent: tuple[str, ...], tag: int
) -> DataError:
    path = format_path(next(path for path in paths if path[: len(parent)] == parent))
    name, kind = format_path(parent), plural_of(type_names(1 << tag)[0])
    hint = f"leave those documents out with WHERE typeof({name}) IN ('object', 'null', 'missing')"
    if tag == k.ARRAY:
        hint = f"set the whole array, as in SET {name} = list_transform({name}, x -> ...)"
    return DataError(f"{path} cannot be set, as {name} holds {kind} and not only objects", hint)
