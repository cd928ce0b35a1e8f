"""Rewrites a table in another layout, part by part and from binary to binary."""

import threading
from contextlib import closing

from steed.execution.threads import Workers
from steed.model.errors import StorageError
from steed.storage.catalog import Contents
from steed.storage.part_file import PartRecord
from steed.storage.store import Store, TableVersion
from steed.storage.transaction import Transaction
from steed_ext.builder import Builder
from steed_ext.refill import refill


def convert(store: Store, workers: Workers, table: TableVersion, layout: str) -> None:
    builders = threading.local()
    with Transaction(store) as transaction:

        def rewrite(record: PartRecord) -> PartRecord:
            if not hasattr(builders, "builder"):
                builders.builder = Builder()
            refill(builders.builder, table.part_for_one_pass(record, None).documents)
            return transaction.write(builders.builder, layout)[0]

        with closing(workers.map(rewrite, table.parts, threading.Event())) as rewritten:
            parts = list(rewritten)

        def swap(now: Contents | None) -> Contents:
            if now is None or now.parts[: len(parts)] != table.parts:
                raise StorageError(f'another process rewrote table "{table.name}" meanwhile')
            # Parts that were appended meanwhile keep their layout, which each part records.
            return Contents(now.tree, parts + now.parts[len(parts) :], layout)

        transaction.commit({table.name: swap})
