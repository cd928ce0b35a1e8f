"""Writes new parts, and commits the changes that put them in tables."""

from __future__ import annotations

import os
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import TracebackType

from steed.storage.catalog import Change
from steed.storage.part_file import PartRecord, write_part
from steed.storage.store import Store
from steed_ext.builder import Builder
from steed_ext.tree import Tree


class Transaction:
    """Leaving it without a commit removes the parts that were written."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._written: list[Path] = []
        self._syncs: list[Future[None]] = []
        # The disk catches up in the background while the next parts are made.
        self._syncer = ThreadPoolExecutor(1, "steed-sync")

    def __enter__(self) -> Transaction:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._syncer.shutdown(cancel_futures=True)
        for path in self._written:
            self._store.files.remove(path)

    def write(self, builder: Builder, layout: str) -> tuple[PartRecord, Tree]:
        """Store the builder's documents as a part, from any thread, and empty the builder."""
        path = self._store.parts_directory / os.urandom(16).hex()
        self._written.append(path)
        written = write_part(builder, layout, path, self._store.files)
        builder.clear()
        if self._store.files.durable:
            self._syncs.append(self._syncer.submit(self._store.files.sync, path))
        return written

    def commit(self, changes: Mapping[str, Change]) -> None:
        for sync in self._syncs:
            sync.result()
        if self._syncs:
            self._store.files.sync(self._store.parts_directory)
        written = self._written

        def point_of_no_return() -> None:
            # Once the commit may have happened, even an interrupt must not remove the files.
            written.clear()

        self._store.catalog.commit(changes, point_of_no_return)
