"""Verifies a whole database, and takes damaged parts out of their tables."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from steed.execution.jobs import advance, checkpoint, expect
from steed.execution.threads import Workers
from steed.ingest.rewriting import Swap, swapping, turn_at
from steed.model.errors import CorruptionError, StorageError, user_errors
from steed.model.kinds import plural
from steed.storage.part_file import NO_COPY, PartRecord
from steed.storage.store import Store, TableVersion
from steed.storage.sweeping import sweep
from steed.storage.transaction import Transaction
from steed.storage.verification import verify_part
from steed_ext import kinds as k
from steed_ext.tree import Tree

_DAMAGED = "damaged"


@dataclass(frozen=True)
class Problem:
    message: str
    table: str | None = None
    file: str | None = None  # The part's name, if it is a part's problem.
    documents: range = range(0)  # Those that the part held: places in the table, from 0.
    can_set_aside: bool = False  # Not if it only could not be read, which may pass.
    is_set_aside: bool = False
    is_covered: bool = False  # By fallback: nothing is lost, and a rebalance mends it.


@dataclass
class CheckReport:
    """How much was checked, and what was wrong."""

    tables: int = 0
    parts: int = 0
    documents: int = 0
    bytes: int = 0
    problems: list[Problem] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def check(store: Store, workers: Workers, set_aside: bool) -> CheckReport:
    report = CheckReport()
    try:
        store.catalog.verify()
    except CorruptionError as error:
        report.problems.append(Problem(error.message))
        set_aside = False  # A write could spread the damage.
    try:
        entries = store.catalog.state().entries
    except CorruptionError as error:
        report.problems = report.problems or [Problem(error.message)]
        return report
    expect("byte", sum(p.size for e in entries.values() if e.is_sound for p in e.parts))
    for name in sorted(entries):
        try:
            with user_errors():
                table = store.table(name)
        except CorruptionError as error:
            report.problems.append(Problem(error.message, name))
            continue
        if table is not None:
            problems = _check_table(store, workers, table)
            losses = [problem for problem in problems if not problem.is_covered]
            if set_aside and losses and all(problem.can_set_aside for problem in losses):
                _set_aside(store, name, {problem.file for problem in losses})
                problems = [replace(p, is_set_aside=not p.is_covered) for p in problems]
            report.tables += 1
            report.parts += len(table.parts)
            report.documents += table.documents
            report.bytes += sum(part.size for part in table.parts)
            report.problems += problems
            del table  # Its lease would keep what was set aside.
    if set_aside:
        sweep(store)
    return report


def _check_table(store: Store, workers: Workers, table: TableVersion) -> list[Problem]:
    absent = {
        number: error
        for number in {number for part in table.parts for number in part.segments}
        if (error := store.segments.absence(number))
    }
    problems, counted, start = list(_absences(table, absent)), Tree(), 0
    with closing(workers.map(partial(_examine, store, absent), table.parts)) as examined:
        for part, (tree, found) in zip(table.parts, examined, strict=True):
            held = range(start, start := start + part.documents)
            if tree is not None:
                counted.merge(tree)
            lost = held if tree is None else range(0)
            problems += [replace(problem, table=table.name, documents=lost) for problem in found]
    if all(problem.is_covered for problem in problems) and not _same_counts(table.tree, counted):
        message = f'the counts in the tree of table "{table.name}" are not those of its parts'
        problems.append(Problem(message, table.name, can_set_aside=True))
    if table.placement.fallback and (single := sum(p.fallback == NO_COPY for p in table.parts)):
        message = f'table "{table.name}" has no fallback copy of {plural(single, "part")}'
        problems.append(Problem(message, table.name, is_covered=True))
    return problems


def _absences(table: TableVersion, absent: Mapping[int, StorageError]) -> Iterator[Problem]:
    """Nothing is set aside for these, as the disk may come back."""
    for number, error in sorted(absent.items()):
        parts = [part for part in table.parts if number in part.segments]
        is_covered = all(set(part.segments) - absent.keys() for part in parts)
        message = f'{error.message}; it has {plural(len(parts), "part")} of table "{table.name}"'
        yield Problem(message, table.name, is_covered=is_covered)


def _examine(
    store: Store, absent: Container[int], part: PartRecord
) -> tuple[Tree | None, list[Problem]]:
    """The tree, if the documents can be read; and what is wrong with each copy."""
    paths = [store.segments.directory(n) / part.file for n in part.segments if n not in absent]
    outcomes = [_verified(store, part, [path]) for path in paths]
    problems = [found for found in outcomes if isinstance(found, Problem)]
    if len(problems) > 1:  # Between them, the copies may still have every page.
        outcomes.append(_verified(store, part, paths))
    tree = next((found for found in outcomes if isinstance(found, Tree)), None)
    advance("byte", part.size, part.size)
    if tree is not None or len(paths) < len(part.segments):
        problems = [replace(p, can_set_aside=False, is_covered=tree is not None) for p in problems]
    return tree, problems


def _verified(store: Store, part: PartRecord, paths: list[Path]) -> Tree | Problem:
    try:
        with user_errors():
            return verify_part(part, paths, store.files, checkpoint)
    except StorageError as error:
        is_damaged = isinstance(error, CorruptionError)
        message = error.message if is_damaged else f"a part could not be read: {error.message}"
        return Problem(message, file=part.file, can_set_aside=is_damaged)


def _same_counts(*trees: Tree) -> bool:
    """Which keys are in overflow depends on the order of merges, so there only kinds must agree."""
    by_name = not any(tree.node(n)[1] == k.OVERFLOW for tree in trees for n in range(len(tree)))
    places: dict[tuple[int, str, int], int] = {}
    first, second = (_counts(tree, places, by_name) for tree in trees)
    return first == second


def _counts(tree: Tree, places: dict[tuple[int, str, int], int], by_name: bool) -> Counter[int]:
    counts: Counter[int] = Counter()
    pending = [(0, -1)]
    while pending:
        node, place = pending.pop()
        name, kind, count, *_ = tree.node(node)
        if kind not in (k.OVERFLOW, k.KEY):
            place = places.setdefault((place, name if by_name else "", kind), len(places))
            counts[place] += count
        pending += [(child, place) for child in tree.children(node)]
    return counts


def _set_aside(store: Store, name: str, files: set[str | None]) -> None:
    """Each file is safe in the folder before its table lets go of it, and a sweep removes it."""
    folder = store.path / _DAMAGED
    if folder.is_symlink():
        raise StorageError(f"{folder} is a link")
    with turn_at(store, name) as table, Transaction(store) as transaction:
        parts = [part for part in table.parts if part.file in files]
        for part in parts:
            if path := next(filter(Path.exists, store.segments.paths_of(part)), None):
                folder.mkdir(exist_ok=True)
                store.files.link(path, folder / part.file)
                for made in (folder / part.file, folder, store.path):
                    store.files.sync(made)
        swaps = [Swap([part], []) for part in parts]
        transaction.commit({name: swapping(table, swaps, blank=Tree.emptied)})
