"""Moves parts to the segments where they belong, and restores the copies that fallback keeps."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

from steed.execution.jobs import advance, checkpoint, expect
from steed.execution.threads import Workers
from steed.ingest.placing import split_part
from steed.ingest.rewriting import Swap, swapping, within_memory
from steed.model.errors import CorruptionError, StorageError
from steed.model.kinds import plural
from steed.model.names import IMPORTS
from steed.model.placement import BUCKETS
from steed.storage.balance import Load, evened
from steed.storage.part_file import NO_COPY, PartRecord, verify_checksums
from steed.storage.part_writer import PartWriter
from steed.storage.segment_map import HOME, SegmentMap
from steed.storage.segments import Segments
from steed.storage.store import Store, TableVersion
from steed.storage.sweeping import sweep
from steed.storage.transaction import OWN_TABLES, Transaction


@dataclass
class Rebalancing:
    """What was done to a table. Fallback copies count as parts do, in what was moved."""

    table: str
    parts: int  # Before.
    bytes: int
    parts_moved: int = 0
    bytes_moved: int = 0
    parts_split: int = 0  # Those whose buckets had come to lie in several segments.
    copies_restored: int = 0


class _Held(NamedTuple):
    table: TableVersion
    part: PartRecord
    sound: list[int]  # The segments that have it, as far as is known.

    @property
    def wants_copy(self) -> bool:
        return self.table.placement.fallback or self.table.name in OWN_TABLES


def held_tables(store: Store, stack: ExitStack) -> list[TableVersion]:
    """Every table, with its turn. They are taken in order, so two who want all cannot deadlock."""
    tables = []
    for name in store.snapshot().names(views=False):
        stack.enter_context(store.locks.turn(name, checkpoint))
        if table := store.table(name):
            tables.append(table)
    return tables


def lost_parts(table: TableVersion, present: Sequence[int]) -> list[PartRecord]:
    return [part for part in table.parts if not any(n in present for n in part.segments)]


def refuse_to_lose(segments: Segments, tables: list[TableVersion], only: int | None) -> None:
    present, losses, first = segments.present(segments.map.numbers), [], None
    for table in tables:
        if lost := [p for p in lost_parts(table, present) if only in (None, *p.segments)]:
            documents = plural(sum(part.documents for part in lost), "document")
            losses.append(f'{documents} of table "{table.name}"')
            first = first or segments.absence(only or lost[0].segment)
    if first:
        raise StorageError(
            f"{first.message}; without it, these would be lost: {', '.join(losses)}",
            "bring it back, or give them up with steed segments remove --discard",
        )


def rebalance(store: Store, workers: Workers, only: int | None = None) -> list[Rebalancing]:
    """All tables change in one commit. With `only`, just the parts in that segment do."""
    done = _rebalance(store, workers, only)
    with suppress(OSError):  # The parts have moved, and a later sweep can do the rest.
        sweep(store, thorough=True)
    return done


def _rebalance(store: Store, workers: Workers, only: int | None) -> list[Rebalancing]:
    segments = store.segments
    with ExitStack() as stack:
        tables = held_tables(store, stack)
        transaction = stack.enter_context(Transaction(store))
        layout = segments.map
        refuse_to_lose(segments, tables, only)
        usable = [number for number in segments.claim() if number in layout.staying]
        if only is None:
            segments.refuse_a_copy(map(segments.directory, segments.present(layout.staying[1:])))
            if len(usable) == 1 and any(table.placement.fallback for table in tables):
                segments.require(layout.staying)  # There is nowhere else for the copies.
        present = segments.present(layout.numbers)
        held = [
            _Held(table, part, [n for n in part.segments if n in present])
            for table in tables
            for part in table.parts
        ]
        if only is None:
            with closing(workers.map(partial(_tested, segments), held)) as tested:
                held = list(tested)
        wanted = list(zip(held, _destinations(held, layout, usable, only), strict=True))
        # A split deals its parts as an import does, so every segment must be there.
        may_split = only is None and usable == layout.staying
        wide = [h for h in held if may_split and _is_astride(h, layout)]
        split = {each.part for each in wide}
        moves = [(h, to) for h, to in wanted if to is not None and h.part not in split]
        expect("byte", sum(h.part.size * len(set(to) - set(h.sound)) for h, to in moves))
        swaps: dict[TableVersion, list[Swap]] = {}
        with closing(workers.map(lambda move: _move(transaction, *move), moves)) as made:
            for (each, _), swap in zip(moves, made, strict=True):
                swaps.setdefault(each.table, []).append(swap)
        for table, own in groupby(wide, lambda each: each.table):
            work = partial(_split, transaction.writer(table.placement.fallback), layout)
            with within_memory(workers, table) as fitting, closing(fitting.map(work, own)) as made:
                swaps.setdefault(table, []).extend(made)
        if swaps:
            transaction.commit({t.name: swapping(t, own) for t, own in swaps.items()})
    return _report(tables, moves, wide)


def _is_astride(held: _Held, layout: SegmentMap) -> bool:
    owners = set(layout.owners_of(held.part.low, held.part.high))
    return held.table.placement.primary_index is not None and len(owners) > 1


def _split(writer: PartWriter, layout: SegmentMap, held: _Held) -> Swap:
    return Swap([held.part], split_part(writer, held.table, held.part, layout.ranges()))


def _tested(segments: Segments, held: _Held) -> _Held:
    """Where there is a second copy to mend it from, damage is worth looking for."""
    if held.part.fallback == NO_COPY:
        return held
    sound = []
    for number in held.sound:
        checkpoint()
        with suppress(CorruptionError, OSError):
            verify_checksums(held.part, segments.directory(number) / held.part.file, segments.files)
            sound.append(number)
    return held._replace(sound=sound)


def _destinations(
    held: list[_Held], layout: SegmentMap, usable: list[int], only: int | None
) -> Iterator[tuple[int, ...] | None]:
    """The segments that each part is to have, its own first; or None to leave it alone."""
    is_free = [only in (None, *each.part.segments) for each in held]

    def first_load(each: _Held, is_free: bool) -> Load:
        part = each.part
        if not is_free:
            return Load(part.size, part.segment, is_fixed=True)
        if part.high - part.low < BUCKETS:
            owner = layout.owners_of(part.low, part.high)[0]
            if owner in usable:
                return Load(part.size, owner, is_fixed=True)
        elif each.table.name in OWN_TABLES:
            return Load(part.size, HOME, is_fixed=True)
        now = next((n for n in part.segments if n in usable), None)
        return Load(part.size, now, is_fixed=only is not None or part.high - part.low < BUCKETS)

    def second_load(each: _Held, first: int, is_free: bool) -> Load:
        now = next((n for n in each.part.segments[::-1] if n in usable and n != first), None)
        is_fixed = only is not None or each.table.name in OWN_TABLES
        return Load(each.part.size, now if is_free else each.part.fallback, is_fixed, first)

    firsts = _by_table(held, dict(enumerate(map(first_load, held, is_free))), usable)
    doubled = [i for i, each in enumerate(held) if each.wants_copy and len(usable) > 1]
    loads = {i: second_load(held[i], firsts[i], is_free[i]) for i in doubled}
    seconds = _by_table(held, loads, usable)
    for i, each in enumerate(held):
        to = (firsts[i], seconds[i]) if i in seconds else (firsts[i],)
        is_right = to == each.part.segments == tuple(each.sound)
        yield None if is_right or not is_free[i] else to


def _by_table(held: list[_Held], loads: dict[int, Load], usable: list[int]) -> dict[int, int]:
    """Each table is evened, so that it is read in parallel. Those of few parts go together."""
    pools: dict[str | None, list[int]] = {}
    for i in loads:
        table = held[i].table
        is_alone = len(table.parts) >= len(usable) or table.name in OWN_TABLES
        pools.setdefault(table.name if is_alone else None, []).append(i)
    return {
        i: segment
        for pool in pools.values()
        for i, segment in zip(pool, evened([loads[i] for i in pool], usable), strict=True)
    }


def _move(transaction: Transaction, held: _Held, to: tuple[int, ...]) -> Swap:
    """The part takes a new name, so its old files are retired as any others are."""
    part, name = held.part, transaction.new_name()
    for segment in to:
        checkpoint()
        if segment in held.sound:
            transaction.link(part, segment, name)
        else:
            transaction.copy(part, segment, name, verify=True)
            advance("byte", part.size, part.size)
    return Swap([part], [part._replace(file=name, segment=to[0], fallback=(*to, NO_COPY)[1])])


def _report(
    tables: list[TableVersion], moves: list[tuple[_Held, tuple[int, ...]]], split: list[_Held]
) -> list[Rebalancing]:
    done = {t: Rebalancing(t.name, len(t.parts), sum(p.size for p in t.parts)) for t in tables}
    for held in split:
        done[held.table].parts_split += 1
    for held, to in moves:
        report, copied = done[held.table], len(set(to) - set(held.sound))
        restored = min(max(len(to) - len(held.sound), 0), copied)
        report.copies_restored += restored
        report.parts_moved += copied - restored
        report.bytes_moved += (copied - restored) * held.part.size
    return [report for report in done.values() if report.table != IMPORTS]
