"""Removes the files that no table, reader or writer needs."""

import gc
from contextlib import suppress
from functools import partial
from itertools import groupby

from steed.model.errors import Error
from steed.storage.catalog import State
from steed.storage.locks import WRITER_DIGITS, Generation
from steed.storage.part_file import is_part_name
from steed.storage.segment_map import Segment, SegmentMap
from steed.storage.segments import MARKER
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
    begun = (g for g in store.locks.generations() if g.number <= state.commits)
    return [g for g in begun if g.number != present.get(g.table)]


def sweep(store: Store, thorough: bool = False) -> None:
    """A thorough one raises if it fails. Any other leaves the rest for the next time."""
    if thorough and store.locks.leases:
        gc.collect()  # What holds a lease may be only a cycle that a finished query has left.
    with suppress(*(() if thorough else (OSError, Error))):
        _remove_retired(store)
        _remove_strays(store, thorough or not store.is_swept)
        _remove_emptied_segments(store)
        if store.files.durable:
            entries = store.catalog.state().entries.values()
            with suppress(OSError):
                store.locks.keep_reserve(sum(len(e.parts) for e in entries if e.is_sound))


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


def _remove_strays(store: Store, unmarked_too: bool) -> None:
    """A file passes from a writer to a table to a list of the retired, so they are read in turn.

    A power cut may lose a writer's mark, and keep its parts.
    """
    dead = store.locks.dead_writers()
    try:
        if dead or unmarked_too:
            strays = store.segments.stored_names()
            living = store.locks.writers() - dead.keys()
            strays -= files_in_use(store)
            _remove(store, {name for name in strays if name[:WRITER_DIGITS] not in living})
            store.is_swept = True
        for lock in dead.values():
            store.files.discard(lock)
    finally:
        for lock in dead.values():
            lock.release()


def _remove(store: Store, names: set[str]) -> None:
    if names and store.catalog.state().commits != store.catalog.last_synced:
        # A writer that died may not have synced its journal's removal, which is the commit.
        store.files.sync(store.path)
    store.cache.drop(names)
    store.segments.remove(names)


def _remove_emptied_segments(store: Store) -> None:
    """One that is leaving stays while a table, a reader or a writer may have a part there."""
    segments = store.segments
    leaving = [segment for segment in store.catalog.state().segments.outer if segment.is_leaving]
    claimed = segments.claim() if leaving else {}
    for segment in leaving:
        number, is_ours = segment.number, segment.number in claimed
        inherited = segments.inherited(number) if is_ours else set()
        if is_ours:
            if store.locks.writers():  # One that begins after this knows that it is leaving.
                continue
            if set(filter(is_part_name, store.files.names(claimed[number]))) - inherited:
                continue
        if not _has_parts_in(store.catalog.state(), number):
            store.catalog.change_segments(partial(_without, segment))
            if is_ours and not inherited and number not in segments.map.numbers:
                store.files.remove(claimed[number] / MARKER)


def _has_parts_in(state: State, segment: int) -> bool:
    return any(segment in part.segments for entry in state.entries.values() for part in entry.parts)


def _without(segment: Segment, state: State) -> SegmentMap:
    is_free = segment in state.segments.outer and not _has_parts_in(state, segment.number)
    return state.segments.without(segment.number) if is_free else state.segments
