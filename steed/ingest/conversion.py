"""Rewrites a table in another layout, part by part and from binary to binary."""

from contextlib import closing

from steed.execution.jobs import advance, expect
from steed.execution.threads import Workers
from steed.model.errors import StorageError
from steed.storage.catalog import Contents
from steed.storage.part_file import LAYOUTS, PartRecord
from steed.storage.parts import Part
from steed.storage.store import Store, TableVersion
from steed.storage.transaction import Transaction
from steed_ext.builder import Builder
from steed_ext.refill import refill


def convert(store: Store, workers: Workers, table: TableVersion, layout: str) -> None:
    if table.layout == layout and all(
        table.open_file(record).columns.layout == LAYOUTS[layout] for record in table.parts
    ):
        return
    expect("document", table.documents)
    with Transaction(store) as transaction:

        def rewrite(record: PartRecord) -> PartRecord:
            # Read in its own order into a fresh tree, a part keeps the same keys in overflow.
            columns, builder = table.open_file(record).columns, Builder()
            refill(builder, Part(columns, columns.tree).documents)
            advance("document", record.documents, record.documents)
            return transaction.write(builder, layout)[0]

        with closing(workers.map(rewrite, table.parts)) as rewritten:
            parts = list(rewritten)

        def swap(now: Contents | None) -> Contents:
            if now is None or now.parts[: len(parts)] != table.parts:
                raise StorageError(f'another process rewrote table "{table.name}" meanwhile')
            # Parts that were appended meanwhile keep their layout, which each part records.
            return now._replace(parts=parts + now.parts[len(parts) :], layout=layout)

        transaction.commit({table.name: swap})
