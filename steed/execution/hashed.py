"""The hashed side of a join. A join with no keys has one bucket, which every row probes."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from steed.execution.batch import ERRORS, Batch, concat_batches
from steed.execution.evaluator import Evaluator
from steed.execution.operators import Matches
from steed.execution.ordering import rows_in_order
from steed.execution.pipeline import Pipeline, Run
from steed.execution.room import VALUE_BYTES, Room
from steed.execution.stretches import WORTHWHILE_RUN, starts_of
from steed.model.vectors import with_errors
from steed.plan.functions import COMPARISONS
from steed.storage.parts import Bound, are_limits
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, GREATER, LESS
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.logic import select
from steed_ext.matching import find_nearest, greatest_so_far, index_integers, is_found
from steed_ext.memory import Rows
from steed_ext.objects import to_objects
from steed_ext.pairing import bucket
from steed_ext.runs import find_runs, spread_runs
from steed_ext.vector import Vector, integer_vector, tag_vector

_MOST_LISTED_KEYS = 64
_INDEX_BYTES = 32  # For each row, beside its keys.
LONG_RUN = 16  # Past this many rows to a key, it pays not to try them all.


class Keyed(NamedTuple):
    batch: Batch
    keys: list[Vector]

    @staticmethod
    def of(batch: Batch, keys: Sequence[Evaluator]) -> "Keyed":
        return Keyed(batch, [key(batch).repeated(batch.size) for key in keys])

    def take(self, rows: Rows) -> "Keyed":
        if rows.size == self.batch.size:
            return self
        return Keyed(self.batch.take(rows), [key.take(rows) for key in self.keys])

    def matchable(self) -> "Keyed":
        """Without the rows that have a null key, which matches nothing."""
        rows = self
        for i, key in enumerate(self.keys):
            if key.kinds & k.ABSENT:
                rows = rows.take(select(rows.keys[i], k.VALUES | k.FAILURES))
        return rows

    def errors(self) -> Vector | None:
        """If any key has failed, a vector with an error in each such row."""
        failing = [key for key in self.keys if key.first_failure()]
        return with_errors(*failing) if failing else None


def collect_keyed(
    pipeline: Pipeline, prepare: Callable[[Batch], Keyed], keys: int, columns: set[int], room: Room
) -> Keyed:
    """All of a pipeline's rows. Even with none, they have these columns."""

    def hold(batch: Batch) -> Keyed:
        rows = prepare(batch)
        width = len(rows.batch.columns) + 2 * keys
        room.hold(rows.batch, rows.batch.size * (_INDEX_BYTES + VALUE_BYTES * width), rows.keys)
        return rows

    found = room.run.collect(pipeline, hold)
    nothing = Batch(0, {column: tag_vector(k.NIL, 0) for column in columns})
    batch = concat_batches([rows.batch for rows in found] or [nothing])
    return Keyed(batch, [concat([rows.keys[i] for rows in found]) for i in range(keys)])


def _by_run(number: Callable[[list[Vector], int], Rows], keys: list[Vector], size: int) -> Rows:
    """`number(keys, size)`, from the first row of each run if the keys come in long ones."""
    runs = find_runs(keys, size, WORTHWHILE_RUN)
    if runs is None:
        return number(keys, size)
    starts = starts_of(runs)
    return spread_runs(runs, number([key.take(starts) for key in keys], starts.size))


class KeyIndex:
    """Numbers the distinct keys of some rows."""

    def __init__(self, keys: list[Vector], size: int) -> None:
        self._keys = keys
        self._integers = index_integers(keys[0]) if len(keys) == 1 else None
        self.is_bitmap = self._integers is not None
        if self._integers is not None:
            self.size, self.ids = self._integers.size, self._integers.find(keys[0])
        else:
            self._table = KeyTable(size if keys else 0)
            self.ids = _by_run(lambda *rows: self._table.assign(*rows)[0], keys, size)
            self.size = self._table.size

    def find(self, keys: list[Vector], size: int) -> Rows:
        """The ID of each row, or -1."""
        if self._integers:
            return self._integers.find(keys[0])
        return _by_run(self._table.find, keys, size)

    def may_hold(self, values: Vector) -> Vector:
        """For an index of one key: whether each value is in it, or is an error."""
        if self._integers is not None:
            return self._integers.contains(values)
        return is_found(self._table.find([values], values.size), values)

    def bounds(self, names: tuple[str, ...]) -> tuple[Bound, ...]:
        """For an index of one key: what a path must meet to be in it."""
        if self.ids.size <= _MOST_LISTED_KEYS:
            values = tuple(to_objects(self._keys[0]))
            if are_limits(values):
                return (Bound(names, EQUAL, values),)
        if self._integers is None:
            return ()
        low, high = self._integers.low, self._integers.high
        return Bound(names, GREATER | EQUAL, (low,)), Bound(names, LESS | EQUAL, (high,))


class Runs:
    """Rows, by some of their keys."""

    def __init__(self, rows: Keyed, by: Sequence[int]) -> None:
        self._partners = rows.batch
        self._by = by
        self._rising: dict[str, Vector] = {}  # What a search by `>`, and one by `<`, goes through.
        self.index = KeyIndex([rows.keys[i] for i in by], rows.batch.size)

    @property
    def are_long(self) -> bool:
        return self._partners.size > LONG_RUN * self.index.size

    def sort(self, run: Run, values: Vector, ends: Vector | None = None) -> None:
        """Put each run in the order of `values`, of which none may be null or an error.

        With `ends`, rows are intervals. Those before the first that ends late enough are then
        passed over by a search in the latest end so far.
        """
        size, ids = values.size, self.index.ids
        by = [(integer_vector(ids), False, False), (values, False, False)]
        order = rows_in_order(by, size, size, run, run.workers.threads)
        self._buckets = bucket(ids, self.index.size)[0], order
        self._rising = dict.fromkeys("<>", values.take(order))
        if ends is not None:
            ends = ends.take(order)
            self._rising["<"] = ends.take(greatest_so_far(self._buckets[0], ends))

    def nearest(self, matches: Matches, sign: str, values: Vector) -> tuple[Rows, Vector]:
        """In sorted runs, the nearest place for which `value sign entry` holds; and any errors."""
        rising = self._rising[sign[0]]
        return find_nearest(matches.ids, matches.offsets, rising, values, COMPARISONS[sign])

    def within(self, matches: Matches, bounds: Iterable[tuple[str, Vector]]) -> Matches:
        """Just the partners that can meet the bounds. The join's terms still judge each."""
        if not self._rising:
            return matches
        ends: dict[str, Rows] = {}
        for sign, values in bounds:
            places, errors = self.nearest(matches, sign, values)
            if not errors.kinds & k.FAILURES:
                ends[sign[0]] = places
        return matches.narrowed(ends.get("<"), ends.get(">"), self._partners.size)

    @cached_property
    def _buckets(self) -> tuple[Rows, Rows]:
        return bucket(self.index.ids, self.index.size)

    def probe(self, rows: Keyed) -> Matches:
        ids = self.index.find([rows.keys[i] for i in self._by], rows.batch.size)
        is_unique = self.index.size == self._partners.size
        return Matches(ids, *self._buckets, self._partners, is_unique=is_unique)


class Hashed:
    """Rows that others can be matched with. Many threads may do so at once."""

    def __init__(self, rows: Keyed, band: Sequence[Evaluator], run: Run) -> None:
        """`band` gives the values that the other side's rows will set bounds on."""
        self._all = self._sound = rows.matchable()
        self._failed = None
        if (errors := self._all.errors()) is not None:
            self._sound = self._all.take(select(errors, k.VALUES | k.ABSENT))
            marked = self._all._replace(batch=self._all.batch.with_errors(errors))
            self._failed = marked.take(select(errors, k.FAILURES))
        self._runs = Runs(self._sound, range(len(rows.keys)))
        self.has_long_runs = self._runs.are_long
        if band and self.has_long_runs:
            bounded = Keyed.of(self._sound.batch, band)
            if bounded.errors() is None:
                batch, keys = Keyed(bounded.batch, self._sound.keys + bounded.keys).matchable()
                if batch is not bounded.batch:
                    self._sound = Keyed(batch, keys[: len(rows.keys)])
                    self._runs = Runs(self._sound, range(len(rows.keys)))
                self._runs.sort(run, *keys[len(rows.keys) :])

    @property
    def is_empty(self) -> bool:
        return not self._all.batch.size

    @property
    def index(self) -> KeyIndex | None:
        """The one index that decides every match, unless a key has failed or a row has an error."""
        is_plain = self._failed is None and ERRORS not in self._all.batch.columns
        return self._runs.index if is_plain else None

    @property
    def sound_rows(self) -> Batch:
        """Those that are in the index."""
        return self._sound.batch

    def index_of(self, key: int) -> KeyIndex | None:
        """The values of one key. None if a row has failed it, as that might match anything."""
        keys = self._sound.keys
        if self._failed is not None:
            return None
        return self._runs.index if len(keys) == 1 else KeyIndex([keys[key]], self._sound.batch.size)

    def match(
        self, rows: Keyed, bounds: Sequence[tuple[str, Evaluator]]
    ) -> list[tuple[Batch, Matches]]:
        """Usually the batch itself, once.

        A key that has failed might have matched anything. Its row pairs up by the other keys, and
        the pairs carry the error, which something further on may yet drop.
        """
        errors = rows.errors()
        sound = rows if errors is None else rows.take(select(errors, k.VALUES | k.ABSENT))
        values = ((sign, bound(sound.batch).repeated(sound.batch.size)) for sign, bound in bounds)
        matches = [(sound.batch, self._runs.within(self._runs.probe(sound), values))]
        if self._failed is not None:
            loose = _probe_loosely(sound, self._failed)
            matches.insert(0, (sound.batch, loose._replace(pads=False)))
        if errors is not None:
            places = select(errors, k.FAILURES)
            failed = rows.take(places)
            loose = _probe_loosely(failed, self._all)
            matches.append((failed.batch, loose._replace(errors=errors.take(places))))
        return matches


def _probe_loosely(rows: Keyed, partners: Keyed) -> Matches:
    pairs = list(zip(rows.keys, partners.keys, strict=True))
    by = [i for i, (a, b) in enumerate(pairs) if not (a.first_failure() or b.first_failure())]
    unhashed = tuple(pair for i, pair in enumerate(pairs) if i not in by)
    return Runs(partners, by).probe(rows)._replace(unhashed=unhashed)
