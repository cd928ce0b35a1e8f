"""Writes new parts, and commits the changes that put them in tables."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import count
from types import TracebackType

from steed.model.errors import Error, StorageError
from steed.model.names import IMPORTS, REJECTS
from steed.model.placement import ANYWHERE, Place
from steed.storage.catalog import Change, Contents
from steed.storage.filesystem import writing_errors
from steed.storage.locks import WRITER_DIGITS
from steed.storage.part_file import NAME_DIGITS, NO_COPY, PartRecord
from steed.storage.part_writer import PartWriter, too_few_segments
from steed.storage.segment_map import HOME
from steed.storage.store import Store
from steed.storage.sweeping import files_in_use, sweep
from steed_ext.builder import Builder
from steed_ext.tree import Tree

# Any import may need these, so they lie beside the catalog, and have a copy wherever they can.
OWN_TABLES = (IMPORTS, REJECTS)


class Transaction(PartWriter):
    """Leaving it removes the parts that were written and not committed."""

    def __init__(self, store: Store, fallback: bool = False, table: str = "") -> None:
        """With `fallback`, each part gets a copy in another segment. `table` is the one whose parts
        `write` makes."""
        self._store = store
        self._is_own = table in OWN_TABLES
        sweep(store)  # What a dead writer left may be what fills the disk.
        name, self._lock = store.locks.start_writing()
        super().__init__(store.segments, name, fallback)
        with writing_errors(store.path):
            store.parts_directory.mkdir(exist_ok=True)  # Under fallback, even this may be lost.
        # Only now is the map read, as no segment goes while a writer has its lock.
        entries = store.catalog.state().entries.values()
        self._turns = count(
            sum(len(e.parts) for e in entries if e.name not in OWN_TABLES and e.is_sound)
        )
        self._numbers = count()
        self._unlisted: set[str] = set()
        self._in_doubt = self._has_others = False
        self._syncs: list[tuple[int, Future[None]]] = []
        self._unsynced: set[int] = set()  # Segments that were lost, even if they are back.
        # Each disk catches up in the background while the next parts are made.
        self._syncers: dict[int, ThreadPoolExecutor] = {}

    def __enter__(self) -> Transaction:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        store = self._store
        if not self._lock.release.alive:  # This is a forked child, and the parts are its parent's.
            return
        try:
            for syncer in self._syncers.values():
                syncer.shutdown(cancel_futures=True)
            # If this fails too, the lock's file stays, and a later sweep finishes the job.
            with suppress(OSError, Error):
                if self._has_others:
                    stored = store.segments.stored_names()
                    self._unlisted |= {name for name in stored if name.startswith(self._name)}
                if self._in_doubt or self._has_others:
                    self._unlisted -= files_in_use(store)
                store.segments.remove(self._unlisted)
                store.files.discard(self._lock)
        finally:
            self._lock.release()

    def writer(self, fallback: bool = False) -> PartWriter:
        """For other processes. A commit may list its parts; the rest go with the transaction."""
        self._has_others = True
        return PartWriter(copy(self._segments), self._name, fallback or self._fallback)

    def new_name(self) -> str:
        name = f"{self._name}{next(self._numbers):0{NAME_DIGITS - WRITER_DIGITS}x}"
        self._unlisted.add(name)
        return name

    def _turn(self) -> int:
        return next(self._turns)

    def _written(self, segment: int, name: str) -> None:
        if self._store.files.durable:
            self._syncs.append((segment, self._sync(segment, name)))

    def _sync(self, segment: int, name: str = "") -> Future[None]:
        syncer = self._syncers.setdefault(segment, ThreadPoolExecutor(1, "steed-sync"))
        files, segments = self._store.files, self._segments
        return syncer.submit(lambda: files.sync(segments.directory(segment) / name))

    def write(
        self, builder: Builder, layout: str, place: Place = ANYWHERE
    ) -> tuple[PartRecord, Tree]:
        if self._is_own and place == ANYWHERE:
            return self.write_own(builder, layout)
        return super().write(builder, layout, place)

    def write_own(self, builder: Builder, layout: str) -> tuple[PartRecord, Tree]:
        """A part for one of OWN_TABLES."""
        staying = self._segments.map.staying
        choices = [number for number in self._segments.claim() if number in staying]
        return self._write(builder, layout, choices, len(choices) > 1)

    def link(self, record: PartRecord, segment: int, name: str) -> None:
        """Give the part's copy in that segment another name."""
        directory = self._segments.directory(segment)
        self._store.files.link(directory / record.file, directory / name)
        self._written(segment, name)

    def commit(self, changes: Mapping[str, Change]) -> None:
        """It may be called again, once more parts are written."""
        syncs = self._syncs.copy()  # Other threads may be writing parts for the next commit.
        for segment, sync in syncs + [(n, self._sync(n)) for n in dict(syncs)]:
            with self._unless_lost(segment, is_covered=True):
                sync.result()
            if sync.exception():
                self._unsynced.add(segment)
        del self._syncs[: len(syncs)]
        self._in_doubt = True  # An interrupt, or an error, may come after the commit has happened.
        checked = {name: partial(self._checked, change) for name, change in changes.items()}
        for table in self._store.catalog.commit(checked):
            self._unlisted.difference_update(part.file for part in table.parts)
        self._in_doubt = False

    def _checked(self, change: Change, old: Contents | None) -> Contents:
        """No new part is listed in a segment that has gone since it was written."""
        had_fallback = old is not None and old.placement.fallback
        new, segments = change(old), self._segments
        if new.placement.fallback and not had_fallback and segments.map.staying == [HOME]:
            raise too_few_segments()
        present = set(segments.present(segments.map.numbers)) - self._unsynced
        return new._replace(parts=[self._within(part, present) for part in new.parts])

    def _within(self, part: PartRecord, present: set[int]) -> PartRecord:
        if not part.file.startswith(self._name) or present.issuperset(part.segments):
            return part
        if not (left := present.intersection(part.segments)):
            self._segments.require(part.segments)
            directory = self._segments.directory(part.segment)
            raise StorageError(f"the segment {directory} was absent while parts were written")
        return part._replace(segment=left.pop(), fallback=NO_COPY)
