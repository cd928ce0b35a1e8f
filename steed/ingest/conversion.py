"""Rewrites a table in another layout, part by part and from binary to binary."""

from steed.execution.jobs import advance, expect
from steed.execution.threads import Workers
from steed.ingest.rewriting import Swap, as_stored, rewrite, turn_at, write_copy
from steed.storage.part_file import LAYOUTS, PartRecord
from steed.storage.store import Store, TableVersion
from steed.storage.transaction import Transaction


def convert(store: Store, workers: Workers, table: TableVersion, layout: str) -> None:
    """Parts that are appended meanwhile keep their layout, which each part records."""
    with turn_at(store, table.name) as table:
        parts = [r for r in table.parts if table.open_file(r).columns.layout != LAYOUTS[layout]]
        expect("document", sum(record.documents for record in parts))

        def copy(transaction: Transaction, record: PartRecord) -> Swap:
            new = write_copy(transaction, [as_stored(table, record)[0]], layout, record.place)
            advance("document", record.documents, record.documents)
            return Swap([record], [new])

        rewrite(store, workers, table, parts, copy, layout)
