"""Removes the files that no table, reader or writer needs."""

import gc
from itertools import groupby

from steed.storage.catalog import State
from steed.storage.locks import WRITER_DIGITS, Generation
from steed.storage.part_file import is_part_name
from steed.storage.store import Store


def _listed_files(state: State) -> set[str]:
    """It raises if any table's entry is damaged, as that might list anything."""
    return {part.file for entry in state.entries.values() for part in entry.parts}


def files_in_use(store: Store) -> set[str]:
    """Those that tables list, or that readers may still need."""
    state = store.catalog.state()
    return _listed_files(state).union(*map(store.locks.retired_with, _ended(store, state)))


def _ended(store: Store, state: State) -> list[Generation]:
    present = dict(entry.generation for entry in state.entries.values())
    # A later number than the state's is that of a commit which is under way.
    return [
        g for g in store.locks.generations() if g.number < present.get(g.table, state.commits + 1)
    ]


def sweep(store: Store, thorough: bool = False) -> None:
    """A thorough one also finds files whose marks a power cut has lost."""
    if thorough and store.locks.leases:
        gc.collect()  # What holds a lease may be only a cycle that a finished query has left.
    _remove_retired(store)
    if thorough or any(store.locks.writers().values()):
        _remove_strays(store)


def _remove_retired(store: Store) -> None:
    state = store.catalog.state()
    ended = _ended(store, state)
    listed = _listed_files(state) if ended else set()
    for _, generations in groupby(ended, lambda generation: generation.table):
        for generation in generations:
            with store.locks.clearing(generation) as is_free:
                if not is_free:  # Its readers may also use the parts that left later.
                    break
                _remove(store, store.locks.retired_with(generation) - listed)


def _remove_strays(store: Store) -> None:
    """A file passes from a writer to a table to a list of the retired, so they are read in turn."""
    strays = set(store.files.names(store.parts_directory))
    writers = store.locks.writers()
    living = {name for name, lock in writers.items() if lock is None}
    strays -= files_in_use(store)
    _remove(store, {name for name in strays if name[:WRITER_DIGITS] not in living})
    for lock in filter(None, writers.values()):
        store.files.discard(lock)


def _remove(store: Store, names: set[str]) -> None:
    store.cache.drop(names)
    for name in filter(is_part_name, names):
        store.files.remove(store.parts_directory / name)
