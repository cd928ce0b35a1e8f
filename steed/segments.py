"""Lists, adds and removes a database's segments."""

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from steed.execution.threads import Workers
from steed.ingest.rewriting import Swap, swapping
from steed.model.errors import StorageError, UsageError
from steed.rebalancing import Rebalancing, held_tables, lost_parts, rebalance, refuse_to_lose
from steed.storage.catalog import State
from steed.storage.filesystem import writing_errors
from steed.storage.segment_map import HOME, Segment, SegmentMap
from steed.storage.segments import MARKER, Marker
from steed.storage.store import CATALOG, SEGMENTED, Store
from steed.storage.transaction import Transaction
from steed_ext.tree import Tree


@dataclass(frozen=True)
class SegmentInfo:
    number: int
    directory: str
    state: str  # "ok", "absent", "leaving", or "borrowed" in a copy of the database.
    ranges: int  # Of buckets.
    parts: int
    copies: int  # Of parts whose own segment is another.
    bytes: int  # Of both.


def list_segments(store: Store) -> list[SegmentInfo]:
    state, segments = store.catalog.state(), store.segments
    layout = state.segments
    parts = [part for entry in state.entries.values() if entry.is_sound for part in entry.parts]
    own, copies = Counter(p.segment for p in parts), Counter(p.fallback for p in parts)

    def described(number: int, directory: str, is_leaving: bool) -> SegmentInfo:
        condition = "leaving" if is_leaving else "ok"
        if segments.absence(number):
            condition = "absent"
        elif number != HOME and segments.original_of(Path(directory)):
            condition = "borrowed"
        size = sum(part.size for part in parts if number in part.segments)
        ranges = layout.owners.count(number)
        return SegmentInfo(number, directory, condition, ranges, own[number], copies[number], size)

    return [described(*s) for s in (Segment(HOME, str(store.parts_directory)), *layout.outer)]


def _resolved(directory: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(directory)))


def _listed_at(layout: SegmentMap, path: Path) -> Segment | None:
    return next((s for s in layout.outer if _resolved(s.directory) == path), None)


def add_segment(store: Store, directory: str | os.PathLike[str]) -> None:
    """A new one; or one of its own that has moved, is leaving, or was taken over."""
    path, segments = _resolved(directory), store.segments
    if not store.files.durable:
        raise UsageError("a temporary database cannot have segments")
    for above in (path, *path.parents):
        if (above / CATALOG).exists() and (above / "locks").is_dir():
            raise UsageError(f"{path} is inside the database {above}")
        if above != path and (above / MARKER).exists():
            raise UsageError(f"{path} is inside the segment {above}")

    def change(state: State) -> SegmentMap:
        layout, marker = state.segments, segments.marker_in(path)
        known = {segment.number: segment for segment in layout.outer}
        if marker and marker.database == layout.database and marker.number in known:
            number = marker.number
            _refuse_to_readmit(store, known[number], path, marker)
            layout = layout.with_changed(Segment(number, str(path)))
        else:
            segments.refuse_a_copy(map(segments.directory, segments.present(layout.staying[1:])))
            _make_room(store, layout, path)
            layout = layout.with_new(str(path))
            number = layout.added
        with writing_errors(store.path, path):
            store.files.overwrite(store.path / SEGMENTED, b"")
            segments.mark(path, layout, number)
        return layout

    store.catalog.change_segments(change)
    store.is_swept = False


def _refuse_to_readmit(store: Store, segment: Segment, path: Path, marker: Marker) -> None:
    segments, listed = store.segments, _resolved(segment.directory)
    is_duplicate = path not in (listed, _resolved(marker.directory)) and not segments.absence(
        segment.number
    )
    if is_duplicate and segments.original_of(listed):
        return  # A copy of the database is getting its own copy of the segment.
    segments.refuse_a_copy([path])
    if path == listed:
        segments.claim()
        if not (segment.is_leaving or segments.inherited(segment.number)):
            raise UsageError(f"{path} is already a segment")
    elif not segments.absence(segment.number):
        raise UsageError(f"{path} is a copy of the segment {segment.directory}")


def _make_room(store: Store, layout: SegmentMap, path: Path) -> None:
    marker = store.segments.marker_in(path)
    if _listed_at(layout, path):
        hint = "if its disk has been replaced, remove the segment first"
        raise UsageError(f"{path} is already a segment, and is absent", hint)
    if path.exists():
        if not path.is_dir():
            raise UsageError(f"{path} is not a directory")
        names = set(store.files.names(path)) - {"lost+found"}
        if marker is None or marker.path == str(store.path.resolve()):
            # An earlier attempt may have left these.
            names = {name for name in names if not name.startswith(MARKER)}
        if names:
            hint = f"it was a segment of {marker.path}" if marker else "a segment starts empty"
            raise UsageError(f"{path} is not empty", hint)
    made = [directory for directory in (path, *path.parents) if not directory.exists()]
    with writing_errors(store.path, path):
        path.mkdir(parents=True, exist_ok=True)
        for directory in made:
            store.files.sync(directory.parent)


def remove_segment(
    store: Store, workers: Workers, directory: str | os.PathLike[str], discard: bool
) -> list[Rebalancing]:
    """It is marked as leaving and drained. A sweep takes it off the list once nothing needs it."""
    path, segments, snapshot = _resolved(directory), store.segments, store.snapshot()
    layout = snapshot.state.segments
    if path == _resolved(store.parts_directory):
        raise UsageError("the database's own segment cannot be removed")
    if (segment := _listed_at(layout, path)) is None:
        raise UsageError(f"{path} is not a segment of this database", "steed segments lists them")
    number = segment.number
    tables = [table for name in snapshot.names() if (table := snapshot.table(name))]
    if not discard:
        refuse_to_lose(segments, tables, number)
    is_working = number in segments.claim()
    for table in tables:
        if table.placement.fallback and is_working and layout.staying == [HOME, number]:
            message = f'table "{table.name}" has fallback, which needs a second segment'
            raise UsageError(message, "add another first")

    def leave(state: State) -> SegmentMap:
        if not (now := _listed_at(state.segments, path)):
            raise StorageError(f"the segment {path} was removed meanwhile")
        return state.segments.with_changed(now._replace(is_leaving=True))

    store.catalog.change_segments(leave)
    if discard:
        _discard(store)
    return rebalance(store, workers, only=number)


def _discard(store: Store) -> None:
    """Take out of their tables the parts that have no copy left, as a segment is leaving."""
    with ExitStack() as stack:
        changes = {}
        for table in held_tables(store, stack):
            layout = store.segments.map
            gone = lost_parts(table, store.segments.present(layout.numbers))
            lost = [Swap([part], []) for part in gone if set(part.segments) - set(layout.staying)]
            if lost:
                changes[table.name] = swapping(table, lost, blank=Tree.emptied)
        if changes:
            stack.enter_context(Transaction(store)).commit(changes)
