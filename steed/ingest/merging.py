"""Merges small parts: all of them on demand, and a few as appends pile up."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, groupby

from steed.execution.jobs import advance, expect
from steed.execution.threads import Workers
from steed.ingest import shredder
from steed.ingest.rewriting import Swap, as_stored, full_part_bytes, rewrite, turn_at, write_copy
from steed.model.errors import Error, user_errors
from steed.model.placement import Place
from steed.storage.part_file import PartRecord
from steed.storage.store import Store, TableVersion
from steed.storage.sweeping import sweep
from steed.storage.transaction import Transaction

# An append leaves at most this many small parts side by side. Tests raise it, to keep their parts.
MOST_SMALL_PARTS: float = 5

# As shares of a full part: those below are merged by `compact`, and by appends.
_LOOSE, _SMALL = 1 / 2, 1 / 4
_OLDER_PARTS = 2  # Of a run of small ones. A merge takes these only once that repays the copying:
_GROWTH = 10  # when they are less than this many times the size of what it takes anyway.


@dataclass(frozen=True)
class Compaction:
    """What `compact` did to a table. Bytes are those of its parts on disk."""

    table: str
    parts_before: int
    parts_after: int
    bytes_before: int
    bytes_after: int


def choose_merges(
    parts: Sequence[PartRecord], full: int, thorough: bool, in_order: bool = True
) -> list[list[PartRecord]]:
    """Groups of neighbours, each to become one part of at most `full` decoded bytes.

    Unless `thorough`, it is one group at most, so that no append waits long. Small parts then fall
    into three tiers, and a document is copied a few dozen times at worst before its part is left
    in peace. If the parts need not stay `in_order`, large ones do not keep small ones apart.
    """

    def share(part: PartRecord) -> float:
        return max(part.documents / shredder.PART_DOCUMENTS, part.decoded / full)

    limit = _LOOSE if thorough else _SMALL
    parts = parts if in_order else [part for part in parts if share(part) < limit]
    runs = [list(run) for small, run in groupby(parts, lambda p: share(p) < limit) if small]
    if thorough:
        return [group for run in runs for group in _packed(run, share) if len(group) > 1]
    for run in reversed(runs):
        if len(run) > MOST_SMALL_PARTS:
            start = _OLDER_PARTS
            while start and share(run[start - 1]) < _GROWTH * sum(map(share, run[start:])):
                start -= 1
            return _packed(run[start:], share)[:1]
    return []


def _packed(run: list[PartRecord], share: Callable[[PartRecord], float]) -> list[list[PartRecord]]:
    groups: list[list[PartRecord]] = []
    room = 0.0
    for part in run:
        if not groups or share(part) > room:
            groups.append([])
            room = 1.0
        groups[-1].append(part)
        room -= share(part)
    return groups


def _chosen(store: Store, table: TableVersion, thorough: bool) -> list[list[PartRecord]]:
    full = full_part_bytes(store)
    if not table.placement.moves_documents:
        return choose_merges(table.parts, full, thorough)
    by_place: dict[Place, list[PartRecord]] = defaultdict(list)
    for part in table.parts:
        by_place[part.place].append(part)
    crowded = (p for p in by_place.values() if len(p) > (1 if thorough else MOST_SMALL_PARTS))
    if thorough and table.placement.sort_by:
        return [group for parts in crowded for group in _in_one_order(table, parts, full)]
    groups = [g for parts in crowded for g in choose_merges(parts, full, thorough, in_order=False)]
    if thorough:
        return groups
    # An append may add to every place, so it tidies many; the most crowded go first.
    groups.sort(key=len, reverse=True)
    before = accumulate((sum(part.decoded for part in group) for group in groups), initial=0)
    return [group for group, size in zip(groups, before, strict=False) if size < full]


def _in_one_order(
    table: TableVersion, parts: list[PartRecord], full: int
) -> list[list[PartRecord]]:
    """The groups that leave one place's parts with no overlap."""
    from steed.ingest.placing import overlap  # It brings in the sort.

    return [parts] if overlap(table, parts) else choose_merges(parts, full, thorough=True)


def _merge(
    store: Store, workers: Workers, table: TableVersion, groups: list[list[PartRecord]]
) -> list[Swap]:
    def join(transaction: Transaction, group: list[PartRecord]) -> Swap:
        if table.placement.sort_by:
            from steed.ingest.placing import Rule, place_again  # It brings in the sort.

            rule = Rule.of(store, table.placement, table.schema, table.layout)
            rule = rule._replace(ranges=((group[0].low, group[0].high),))
            swap = place_again(table, group, rule, transaction, workers.memory)
        else:
            runs = (as_stored(table, record)[0] for record in group)
            swap = Swap(group, [write_copy(transaction, runs, table.layout, group[0].place)])
        documents = sum(part.documents for part in group)
        advance("document", documents, documents)
        return swap

    largest = max((sum(part.decoded for part in group) for group in groups), default=0)
    largest = min(largest, full_part_bytes(store))  # A longer group spills.
    return rewrite(store, workers, table, groups, join, task_bytes=largest)


def compact(store: Store, workers: Workers, names: list[str]) -> list[Compaction]:
    """Each table has a commit of its own."""
    done = [_compact(store, workers, name) for name in names]
    sweep(store, thorough=True)
    return done


def _compact(store: Store, workers: Workers, name: str) -> Compaction:
    with turn_at(store, name) as table:
        groups = _chosen(store, table, thorough=True)
        expect("document", sum(part.documents for group in groups for part in group))
        swaps = _merge(store, workers, table, groups)
    size = sum(part.size for part in table.parts)
    freed = sum(sum(p.size for p in old) - sum(p.size for p in new) for old, new in swaps)
    fewer = sum(len(old) - len(new) for old, new in swaps)
    return Compaction(name, len(table.parts), len(table.parts) - fewer, size, size - freed)


def merge_after_append(store: Store, name: str) -> None:
    """The append is committed, so a merge that fails, or must wait, is left for the next one."""
    with suppress(Error), user_errors():
        table = store.snapshot().table(name)
        if table and _chosen(store, table, thorough=False):
            _merge_unless_busy(store, name)
            sweep(store)  # The command may go on for days.


def _merge_unless_busy(store: Store, name: str) -> None:
    with store.locks.turn(name, None) as is_ours:
        if is_ours and (table := store.table(name)):
            _merge(store, Workers(1), table, _chosen(store, table, thorough=False))
