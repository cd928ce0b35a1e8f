"""Puts new parts in the place of some of a table's own, for whatever rewrites stored documents.

A rewriter takes the table's turn first, and reads the table only then. So it waits for other
rewriters instead of failing, and all that can happen meanwhile is an append, a replace or a drop.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import NamedTuple, TypeVar

from steed.execution.jobs import checkpoint
from steed.execution.threads import Workers
from steed.ingest import pieces
from steed.model.errors import StorageError
from steed.model.placement import Place
from steed.storage.catalog import Change, Contents
from steed.storage.part_file import LAYOUTS, PartRecord
from steed.storage.parts import Part
from steed.storage.store import Store, TableVersion
from steed.storage.transaction import Transaction
from steed_ext.builder import Builder
from steed_ext.memory import row_range
from steed_ext.refill import refill
from steed_ext.tree import Tree
from steed_ext.vector import Vector

T = TypeVar("T")

_STEP_ROWS = 4096  # Between checkpoints.
_COPIES_HELD = 3  # Of a part that is being rewritten: the old, a builder, and the encoder's.
_LAYOUT_NAMES = {flags: name for name, flags in LAYOUTS.items()}


class Swap(NamedTuple):
    old: Sequence[PartRecord]  # The new take the place of the first.
    new: Sequence[PartRecord]


@contextmanager
def turn_at(store: Store, name: str) -> Iterator[TableVersion]:
    """Waits for the table's turn, and gives the table as it then is."""
    with store.locks.turn(name, checkpoint):
        table = store.table(name)
        if table is None:
            raise _gone(name)
        yield table


def _gone(name: str) -> StorageError:
    return StorageError(f'table "{name}" was dropped or replaced meanwhile')


def full_part_bytes(store: Store) -> int:
    """A part decodes to about half of its input. A low memory limit makes for smaller ones."""
    usual = pieces.PART_BYTES // 2
    return max(min(usual, store.cache.limit // 8), usual // 16, 1)


def transaction_on(store: Store, table: TableVersion) -> Transaction:
    return Transaction(store, table.placement.fallback, table.name)


def as_stored(table: TableVersion, record: PartRecord) -> tuple[Vector, str]:
    """A part's documents, with no Protobuf defaults, and its layout.

    Keys come in the part's own order, so a copy keeps the same ones in overflow.
    """
    cached = table.cache.get(record.file)
    table.cache.drop([record.file])  # It is about to be decoded whole, and then retired.
    columns = (cached or table.open_file(record)).columns
    return Part(columns, columns.tree).documents, _LAYOUT_NAMES[columns.layout]


def write_copy(
    transaction: Transaction, runs: Iterable[Vector], layout: str, place: Place
) -> PartRecord:
    """One part of all these documents, which must be no more than a part holds."""
    builder = Builder()
    for documents in runs:
        for start in range(0, documents.size, _STEP_ROWS):
            checkpoint()
            rows = row_range(start, min(start + _STEP_ROWS, documents.size))
            refill(builder, documents.take(rows))
    return transaction.write(builder, layout, place)[0]


def swapping(
    table: TableVersion,
    swaps: Iterable[Swap],
    layout: str | None = None,
    blank: Callable[[Tree], Tree] | None = None,
) -> Change:
    """The change that makes the swaps, and keeps what has been appended since `table` was read.

    If documents have changed, the tree is counted again, into what `blank` makes of the old one.
    """
    replacements: dict[PartRecord, Sequence[PartRecord]] = {}
    for old, new in swaps:
        replacements |= dict.fromkeys(old, ()) | {old[0]: new}
    parts = [new for old in table.parts for new in replacements.get(old, (old,))]
    # Before the commit, which keeps other writers waiting.
    counted = _counted(blank(table.tree), table, parts) if blank else None

    def change(now: Contents | None) -> Contents:
        if now is None or now.parts[: len(table.parts)] != table.parts:
            raise _gone(table.name)
        appended, tree = now.parts[len(table.parts) :], now.tree
        if blank and counted:
            tree = blank(tree)
            tree.merge(counted)
            _counted(tree, table, appended)
        return now._replace(tree=tree, parts=parts + appended, layout=layout or now.layout)

    return change


def _counted(tree: Tree, table: TableVersion, parts: list[PartRecord]) -> Tree:
    """From each part, not by subtraction: where a key is counted depends on what came before it."""
    for record in parts:
        checkpoint()
        tree.merge(table.open_file(record).columns.tree)
    return tree


def within_memory(
    workers: Workers, table: TableVersion, task_bytes: int = 0
) -> AbstractContextManager[Workers]:
    """As many threads as the limit has room for, if each rewrites a part, or `task_bytes`."""
    largest = max([task_bytes, 1, *(part.decoded for part in table.parts)])
    fitting = max(workers.memory.room // (_COPIES_HELD * largest), 1)
    if fitting >= workers.threads:
        return nullcontext(workers)
    return closing(Workers(fitting, workers.control, workers.memory))


def rewrite(
    store: Store,
    workers: Workers,
    table: TableVersion,
    tasks: Iterable[T],
    work: Callable[[Transaction, T], Swap],
    layout: str | None = None,
    blank: Callable[[Tree], Tree] | None = None,
    task_bytes: int = 0,
) -> list[Swap]:
    """Run the tasks side by side, and commit their swaps. The caller has the table's turn."""
    with (
        within_memory(workers, table, task_bytes) as workers,
        transaction_on(store, table) as transaction,
    ):
        with closing(workers.map(lambda task: work(transaction, task), tasks)) as made:
            swaps = list(made)
        if swaps or layout not in (None, table.layout):
            transaction.commit({table.name: swapping(table, swaps, layout, blank)})
    return swaps
