"""Writes new parts, and commits the changes that put them in tables."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from types import TracebackType

from steed.model.errors import Error
from steed.model.placement import ANYWHERE, Place
from steed.storage.catalog import Change
from steed.storage.filesystem import writing_errors
from steed.storage.part_file import PartRecord, write_part
from steed.storage.store import Store
from steed.storage.sweeping import files_in_use, sweep
from steed_ext.builder import Builder
from steed_ext.tree import Tree


class Transaction:
    """Leaving it removes the parts that were written and not committed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        sweep(store)  # What a dead writer left may be what fills the disk.
        self._name, self._lock = store.locks.start_writing()
        self._numbers = count()
        self._unlisted: set[str] = set()
        self._in_doubt = False
        self._syncs: list[Future[None]] = []
        # The disk catches up in the background while the next parts are made.
        self._syncer = ThreadPoolExecutor(1, "steed-sync")

    def __enter__(self) -> Transaction:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        store = self._store
        if not self._lock.release.alive:  # This is a forked child, and the parts are its parent's.
            return
        try:
            self._syncer.shutdown(cancel_futures=True)
            # If this fails too, the lock's file stays, and a later sweep finishes the job.
            with suppress(OSError, Error):
                if self._in_doubt:
                    self._unlisted -= files_in_use(store)
                for name in self._unlisted:
                    store.files.remove(store.parts_directory / name)
                store.files.discard(self._lock)
        finally:
            self._lock.release()

    def write(
        self, builder: Builder, layout: str, place: Place = ANYWHERE
    ) -> tuple[PartRecord, Tree]:
        """Store the builder's documents as a part, from any thread, and empty the builder."""
        path = self._store.parts_directory / f"{self._name}{next(self._numbers):08x}"
        self._unlisted.add(path.name)
        with writing_errors(self._store.path):
            record, tree = write_part(builder, layout, path, self._store.files)
        builder.clear()
        if self._store.files.durable:
            self._syncs.append(self._syncer.submit(self._store.files.sync, path))
        return record._replace(**place._asdict()), tree

    def commit(self, changes: Mapping[str, Change]) -> None:
        """It may be called again, once more parts are written."""
        store = self._store
        syncs = self._syncs.copy()  # Other threads may be writing parts for the next commit.
        with writing_errors(store.path):
            for sync in syncs:
                sync.result()
            if syncs:
                store.files.sync(store.parts_directory)
        del self._syncs[: len(syncs)]
        self._in_doubt = True  # An interrupt, or an error, may come after the commit has happened.
        for table in store.catalog.commit(changes):
            self._unlisted.difference_update(part.file for part in table.parts)
        self._in_doubt = False
