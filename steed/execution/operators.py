"""The streaming operators. Each thread has its own chain of them, and pulls batches through it."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from steed.execution.batch import ERRORS, Batch
from steed.execution.evaluator import Evaluator
from steed.model.vectors import has_kind
from steed_ext import kinds as k
from steed_ext.gather import choose
from steed_ext.logic import retag, select
from steed_ext.memory import Rows, row_range
from steed_ext.nested import elements, ordinals
from steed_ext.pairing import integer_rows, pad_unmatched, pair_up
from steed_ext.vector import Vector, integer_vector

# A join or an unnest hands on about this many rows at a time, however many it makes.
EXPANSION_ROWS = 1 << 16

_SURVIVES = 1 << k.TRUE | k.FAILURES


class Operator:
    """`open` starts on a morsel; `next` gives its batches, none empty, and then None."""

    cancel: threading.Event  # Once it is set, `next` may end early.

    def open(self, morsel: Any) -> None:
        raise NotImplementedError

    def next(self) -> Batch | None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class Source(Operator):
    """Reads a morsel: a part of a table, or a batch that a blocking operator made."""

    def __init__(self, read: Callable[[Any], Batch | None], cancel: threading.Event) -> None:
        self.cancel = cancel
        self._read = read
        self._batch: Batch | None = None

    def open(self, morsel: Any) -> None:
        self._batch = self._read(morsel)

    def next(self) -> Batch | None:
        batch, self._batch = self._batch, None
        return batch if batch is not None and batch.size else None

    def close(self) -> None:
        self._batch = None


class Stage(Operator):
    def __init__(self, child: Operator) -> None:
        self.child = child
        self.cancel = child.cancel

    def open(self, morsel: Any) -> None:
        self.child.open(morsel)

    def close(self) -> None:
        self.child.close()


def with_errors(batch: Batch, marks: Vector) -> Batch:
    """The batch with the errors among `marks` added to those that its rows carry."""
    errors = retag(marks, k.VALUES, k.NIL)
    if ERRORS in batch.columns:
        errors = choose(has_kind(batch.columns[ERRORS], 0), errors, errors)
    return Batch(batch.size, batch.columns | {ERRORS: errors})


def apply_terms(batch: Batch, terms: Sequence[Evaluator], keep: set[int] | None = None) -> Batch:
    """The rows on which no term is false or null. Each term sees only what the last one left."""
    for term in terms:
        truths = term(batch).repeated(batch.size)
        if truths.kinds & k.FAILURES:
            batch = with_errors(batch, truths)
        rows = select(truths, _SURVIVES)
        if rows.size < batch.size:
            batch = batch.take(rows, keep if term is terms[-1] else None)
            if not rows.size:
                break
    return batch


class Filter(Stage):
    def __init__(self, terms: Sequence[Evaluator], keep: set[int], child: Operator) -> None:
        super().__init__(child)
        self._terms = terms
        self._keep = keep

    def next(self) -> Batch | None:
        while (batch := self.child.next()) is not None:
            batch = apply_terms(batch, self._terms, self._keep)
            if batch.size:
                return batch
        return None


class Project(Stage):
    def __init__(self, values: dict[int, Evaluator], keep: set[int], child: Operator) -> None:
        super().__init__(child)
        self._values = values
        self._keep = keep | {ERRORS}

    def next(self) -> Batch | None:
        batch = self.child.next()
        if batch is None:
            return None
        columns = {column: v for column, v in batch.columns.items() if column in self._keep}
        for column, evaluate in self._values.items():
            columns[column] = evaluate(batch).repeated(batch.size)
        return Batch(batch.size, columns)


class Matches(NamedTuple):
    """The partners of a batch's rows: row i has run `ids[i]` of `offsets`, or none for -1."""

    ids: Rows
    offsets: Rows
    order: Rows | None  # From a place in a run to a row of `partners`; None if they are the same.
    partners: Batch
    pads: bool = True  # Whether an outer join keeps the rows that have no partner here.


# Usually gives the batch itself, once. Rows whose keys have failed are matched apart.
Matcher = Callable[[Batch], list[tuple[Batch, Matches]]]


class Expand(Stage):
    """Pairs rows with their partners: the probe side of a join, and `unnest`."""

    _PAIR = -(1 << 20)  # The column that numbers the pairs while terms are applied.

    def __init__(
        self,
        match: Matcher,
        terms: Sequence[Evaluator],
        outer: bool,
        keep: set[int],
        child: Operator,
    ) -> None:
        super().__init__(child)
        self._match = match
        self._terms = terms
        self._outer = outer
        self._keep = keep
        self._pending: list[tuple[Batch, Matches]] = []
        self._row = 0

    def close(self) -> None:
        self._pending, self._row = [], 0
        super().close()

    def next(self) -> Batch | None:
        while True:
            if not self._pending:
                batch = self.child.next()
                if batch is None:
                    return None
                self._pending = self._match(batch)
            batch, matches = self._pending[0]
            start = self._row
            left, right, stop = pair_up(matches.ids, matches.offsets, start, EXPANSION_ROWS)
            self._row = stop
            if stop == batch.size:
                self._pending, self._row = self._pending[1:], 0
            if matches.order is not None:
                right = matches.order.take(right)
            padded = (start, stop) if self._outer and matches.pads else None
            pairs = self._pairs(batch, matches.partners, left, right, padded)
            if pairs.size:
                return pairs
            if self.cancel.is_set():
                return None

    def _pairs(
        self, batch: Batch, partners: Batch, left: Rows, right: Rows, padded: tuple[int, int] | None
    ) -> Batch:
        """The pairs that pass the terms; and in the range `padded`, the rows that are in none."""
        errors = None
        if self._terms and left.size:
            pairs = _side_by_side(batch, left, partners, right, self._keep)
            pairs.columns[self._PAIR] = integer_vector(row_range(0, left.size))
            pairs = apply_terms(pairs, self._terms)
            if padded is None:
                del pairs.columns[self._PAIR]
                return pairs
            kept = integer_rows(pairs.columns[self._PAIR])
            left, right, errors = left.take(kept), right.take(kept), pairs.columns.get(ERRORS)
        if padded is not None:
            left, places = pad_unmatched(left, *padded)
            right, errors = right.take(places), errors and errors.take(places)
        pairs = _side_by_side(batch, left, partners, right, self._keep)
        return pairs if errors is None else with_errors(pairs, errors)


def _side_by_side(a: Batch, a_rows: Rows, b: Batch, b_rows: Rows, keep: set[int]) -> Batch:
    pairs, theirs = a.take(a_rows, keep), b.take(b_rows, keep).columns
    errors = theirs.pop(ERRORS, None)
    pairs.columns.update(theirs)
    return pairs if errors is None else with_errors(pairs, errors)


def unnest_matcher(source: Evaluator, element: int, ordinal: int | None) -> Matcher:
    def match(batch: Batch) -> list[tuple[Batch, Matches]]:
        arrays = source(batch).repeated(batch.size)
        offsets, items = elements(arrays, k.VALUES | k.FAILURES)
        if arrays.kinds & k.FAILURES:
            batch = with_errors(batch, arrays)
        columns = {element: items}
        if ordinal is not None:
            columns[ordinal] = ordinals(offsets)
        return [
            (batch, Matches(row_range(0, batch.size), offsets, None, Batch(items.size, columns)))
        ]

    return match
