"""The streaming operators. Each thread has its own chain of them, and pulls batches through it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from steed.execution.batch import ERRORS, Batch
from steed.execution.evaluator import Evaluator
from steed.execution.jobs import checkpoint
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, compare
from steed_ext.logic import select
from steed_ext.matching import found_pairs, mark_rows, narrow_runs
from steed_ext.memory import Rows, row_range
from steed_ext.nested import elements, ordinals, owners
from steed_ext.pairing import integer_rows, pad_unmatched, pair_up
from steed_ext.vector import Vector, integer_vector, tag_vector

# A join or an unnest hands on about this many rows at a time, however many it makes.
EXPANSION_ROWS = 1 << 16

_SURVIVES = 1 << k.TRUE | k.FAILURES


class Operator:
    """`open` starts on a morsel; `next` gives its batches, none empty, and then None."""

    def open(self, morsel: Any) -> None:
        raise NotImplementedError

    def next(self) -> Batch | None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


Read = Callable[[Any], Batch | Iterator[Batch] | None]


class Source(Operator):
    """Reads a morsel: a part of a table, or rows that a blocking operator made."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._batches: Iterator[Batch] = iter(())

    def open(self, morsel: Any) -> None:
        found = self._read(morsel)
        self._batches = iter([found]) if isinstance(found, Batch) else found or iter(())

    def next(self) -> Batch | None:
        for batch in self._batches:
            if batch.size:
                return batch
        return None

    def close(self) -> None:
        self._batches = iter(())


class Branches(Operator):
    """The source of a union. A morsel is the number of a chain, and one of that chain's morsels."""

    def __init__(self, make: Callable[[int], Operator]) -> None:
        self._make = cache(make)

    def open(self, morsel: tuple[int, Any]) -> None:
        self._chain = self._make(morsel[0])
        self._chain.open(morsel[1])

    def next(self) -> Batch | None:
        return self._chain.next()

    def close(self) -> None:
        self._chain.close()


class Stage(Operator):
    def __init__(self, child: Operator) -> None:
        self.child = child

    def open(self, morsel: Any) -> None:
        self.child.open(morsel)

    def close(self) -> None:
        self.child.close()


def apply_terms(batch: Batch, terms: Sequence[Evaluator], keep: set[int] | None = None) -> Batch:
    """The rows on which no term is false or null. Each term sees only what the last one left."""
    for term in terms:
        truths = term(batch).repeated(batch.size)
        if truths.kinds & k.FAILURES:
            batch = batch.with_errors(truths)
        rows = select(truths, _SURVIVES)
        if rows.size < batch.size:
            batch = batch.take(rows, keep if term is terms[-1] else None)
            if not rows.size:
                break
    return batch


class Change(Stage):
    """Makes each batch into another: a filter, a projection, or a join that adds no rows."""

    def __init__(self, change: Callable[[Batch], Batch], child: Operator) -> None:
        super().__init__(child)
        self._change = change

    def next(self) -> Batch | None:
        while (batch := self.child.next()) is not None:
            batch = self._change(batch)
            if batch.size:
                return batch
        return None


def project(values: dict[int, Evaluator], keep: set[int], batch: Batch) -> Batch:
    result = batch.only(keep)
    for column, evaluate in values.items():
        result.columns[column] = evaluate(batch).repeated(batch.size)
    return result


class Matches(NamedTuple):
    """The partners of a batch's rows: row i has run `ids[i]` of `offsets`, or none for -1."""

    ids: Rows
    offsets: Rows
    order: Rows | None  # From a place in a run to a row of `partners`; None if they are the same.
    partners: Batch
    pads: bool = True  # False if the same rows are matched again next, and padded then.
    is_unique: bool = False  # Each run is one place, the same as its ID.
    is_in_order: bool = False  # Row i has run i, and the runs are all of `partners`.
    errors: Vector | None = None  # For each row, one that its pairs carry.
    unhashed: tuple[tuple[Vector, Vector], ...] = ()  # Keys that have yet to be compared.

    def narrowed(self, firsts: Rows | None, lasts: Rows | None, most: int) -> "Matches":
        ids, offsets = narrow_runs(self.ids, self.offsets, firsts, lasts, most)
        return self._replace(ids=ids, offsets=offsets, is_unique=False)


# Usually gives the batch itself, once. Rows whose keys have failed are matched apart.
Matcher = Callable[[Batch], list[tuple[Batch, Matches]]]

_PAIR = -(1 << 20)  # The column that numbers the pairs while terms are applied.


class Pairs(NamedTuple):
    left: Rows
    right: Rows
    errors: Vector | None
    span: tuple[int, int]  # The left rows whose pairs these are all of.


def pairs_of(
    batch: Batch, matches: Matches, terms: Sequence[Evaluator], read: set[int]
) -> Iterator[Pairs]:
    """The pairs that pass the terms, which `read` some columns, in lots of bounded size."""
    start = 0
    while start < batch.size:
        if matches.is_unique:
            (left, right), stop = found_pairs(matches.ids, matches.order), batch.size
        else:
            left, right, stop = pair_up(matches.ids, matches.offsets, start, EXPANSION_ROWS)
            right = right if matches.order is None else matches.order.take(right)
        for ours, theirs in matches.unhashed:
            kept = select(compare(EQUAL, ours.take(left), theirs.take(right)), _SURVIVES)
            left, right = left.take(kept), right.take(kept)
        pairs = batch.take(left, read).beside(matches.partners.take(right, read))
        if matches.errors is not None:
            pairs = pairs.with_errors(matches.errors.take(left))
        if terms and left.size:
            pairs.columns[_PAIR] = integer_vector(row_range(0, left.size))
            pairs = apply_terms(pairs, terms, {_PAIR})
            kept = integer_rows(pairs.columns[_PAIR])
            left, right = left.take(kept), right.take(kept)
        yield Pairs(left, right, pairs.columns.get(ERRORS), (start, stop))
        start = stop


class Expand(Stage):
    """Pairs rows with their partners: the probe side of a join, and `unnest`."""

    def __init__(
        self,
        match: Matcher,
        terms: Sequence[Evaluator],
        read: set[int],
        outer: bool,
        keep: set[int],
        child: Operator,
    ) -> None:
        super().__init__(child)
        # Apart, as a generator of its own would put a chain that is left unfinished in a cycle.
        self._expand = _Expansion(match, terms, read, outer, keep).expand
        self._pending: Iterator[Batch] = iter(())

    def close(self) -> None:
        self._pending = iter(())
        super().close()

    def next(self) -> Batch | None:
        while True:
            checkpoint()
            pairs = next(self._pending, None)
            if pairs is None:
                if (batch := self.child.next()) is None:
                    return None
                self._pending = self._expand(batch)
            elif pairs.size:
                return pairs


class _Expansion(NamedTuple):
    match: Matcher
    terms: Sequence[Evaluator]
    read: set[int]
    outer: bool
    keep: set[int]

    def expand(self, whole: Batch) -> Iterator[Batch]:
        marks = None  # Once a pair has failed: whether each row has a partner, or else an error.
        for batch, matches in self.match(whole):
            if matches.is_in_order and not self.terms and not self.outer:
                yield from self._in_order(batch.only(self.keep), matches)
                continue
            bare = batch.without_errors()
            for left, right, errors, span in pairs_of(bare, matches, self.terms, self.read):
                if self.outer and (marks or errors):
                    marks = marks or tag_vector(k.FALSE, batch.size)
                    mark_rows(marks, left, errors)
                    if matches.pads:
                        yield self._unmatched(batch, matches, marks, row_range(*span))
                elif self.outer and matches.pads:
                    left, places = pad_unmatched(left, *span)
                    right = right.take(places)
                is_all = matches.is_unique and left.size == batch.size
                ours = batch.only(self.keep) if is_all else batch.take(left, self.keep)
                pairs = ours.beside(matches.partners.take(right, self.keep))
                yield pairs if errors is None else pairs.with_errors(errors)
            marks = None if matches.pads else marks

    def _in_order(self, batch: Batch, matches: Matches) -> Iterator[Batch]:
        partners = matches.partners.only(self.keep)
        left = owners(matches.offsets) if batch.columns else None
        for start in range(0, partners.size, EXPANSION_ROWS):
            stop = min(start + EXPANSION_ROWS, partners.size)
            some = partners if stop - start == partners.size else partners.slice(start, stop)
            yield some if left is None else batch.take(left.slice(start, stop)).beside(some)

    def _unmatched(self, batch: Batch, matches: Matches, marks: Vector, rows: Rows) -> Batch:
        """A row whose only pairs have failed may have no partner. It is padded, with the error."""
        rows = rows.take(select(marks.take(rows), 1 << k.FALSE | k.FAILURES))
        nulls = matches.partners.take(integer_rows(tag_vector(k.NIL, rows.size)), self.keep)
        return batch.take(rows, self.keep).beside(nulls).with_errors(marks.take(rows))


def unnest_matcher(source: Evaluator, element: int, ordinal: int | None) -> Matcher:
    def match(batch: Batch) -> list[tuple[Batch, Matches]]:
        arrays = source(batch).repeated(batch.size)
        offsets, items = elements(arrays, k.VALUES | k.FAILURES)
        if arrays.kinds & k.FAILURES:
            batch = batch.with_errors(arrays)
        columns = {element: items}
        if ordinal is not None:
            columns[ordinal] = ordinals(offsets)
        ids, partners = row_range(0, batch.size), Batch(items.size, columns)
        return [(batch, Matches(ids, offsets, None, partners, is_in_order=True))]

    return match
