"""Verifies a whole database, and takes damaged parts out of their tables."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from steed.execution.jobs import advance, checkpoint, expect
from steed.execution.threads import Workers
from steed.ingest.rewriting import Swap, swapping, turn_at
from steed.model.errors import CorruptionError, StorageError, user_errors
from steed.storage.part_file import PartRecord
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
            if set_aside and problems and all(problem.can_set_aside for problem in problems):
                _set_aside(store, name, {problem.file for problem in problems})
                problems = [replace(problem, is_set_aside=True) for problem in problems]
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
    problems, counted, start = [], Tree(), 0
    with closing(workers.map(partial(_examine, store), table.parts)) as examined:
        for part, found in zip(table.parts, examined, strict=True):
            held = range(start, start := start + part.documents)
            if isinstance(found, Tree):
                counted.merge(found)
            else:
                problems.append(replace(found, table=table.name, documents=held))
    if not problems and not _same_counts(table.tree, counted):
        message = f'the counts in the tree of table "{table.name}" are not those of its parts'
        problems.append(Problem(message, table.name, can_set_aside=True))
    return problems


def _examine(store: Store, part: PartRecord) -> Tree | Problem:
    try:
        with user_errors():
            return verify_part(part, store.parts_directory / part.file, store.files, checkpoint)
    except StorageError as error:
        is_damaged = isinstance(error, CorruptionError)
        message = error.message if is_damaged else f"a part could not be read: {error.message}"
        return Problem(message, file=part.file, can_set_aside=is_damaged)
    finally:
        advance("byte", part.size, part.size)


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
            if (path := store.parts_directory / part.file).exists():
                folder.mkdir(exist_ok=True)
                store.files.link(path, folder / part.file)
                for made in (folder / part.file, folder, store.path):
                    store.files.sync(made)
        swaps = [Swap([part], []) for part in parts]
        transaction.commit({name: swapping(table, swaps, blank=Tree.emptied)})
