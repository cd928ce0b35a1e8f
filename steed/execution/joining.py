"""Joins. One side is collected and hashed, and the other streams past it."""

import threading
from collections.abc import Callable
from functools import partial, reduce

from steed.execution.as_of import AsOf
from steed.execution.batch import ERRORS, Batch
from steed.execution.evaluator import compile_expression, compile_term
from steed.execution.hashed import Hashed, Keyed, KeyIndex, collect_keyed
from steed.execution.jobs import checkpoint
from steed.execution.operators import Change, Expand, Matches, apply_terms, pairs_of
from steed.execution.pipeline import Pipeline
from steed.execution.room import Kept, Room, pipeline_of
from steed.model.errors import DataError, printable
from steed.plan.expressions import columns_in
from steed.plan.nodes import MARKING, Join, columns_of
from steed_ext import kinds as k
from steed_ext.gather import patch
from steed_ext.logic import combine, negate, select
from steed_ext.matching import is_found, mark_rows, pair_singly
from steed_ext.memory import Rows, row_range
from steed_ext.pairing import integer_rows
from steed_ext.vector import Vector, integer_vector, tag_vector

# Columns that number the rows of each side, where a join must find its way back to them.
_LEFT_ROW, _RIGHT_ROW = -(1 << 22), -(1 << 22) - 1


def numbered(batch: Batch, column: int) -> Batch:
    return Batch(batch.size, batch.columns | {column: integer_vector(row_range(0, batch.size))})


def padded(batch: Batch, columns: set[int]) -> Batch:
    return Batch(batch.size, batch.columns | dict.fromkeys(columns, tag_vector(k.NIL, batch.size)))


class Joining:
    """A join whose hashed side has been read. `stream` gives its rows from those of the other."""

    def __init__(self, plan: Join, hashed: Pipeline, needed: set[int], room: Room) -> None:
        self._plan = plan
        self._room = room
        self._run = run = room.run
        self._needed = needed
        self._read = columns_in(*plan.terms)
        self._keep = needed | self._read
        self._terms = [compile_term(term, run.failures) for term in plan.terms]
        left, right = ([compile_expression(p[i], run.failures) for p in plan.keys] for i in (0, 1))
        keys, self._probe_keys = (left, right) if plan.hashes_left else (right, left)
        sides = (plan.left, plan.right) if plan.hashes_left else (plan.right, plan.left)
        self._own_columns, self._other_columns = (self._keep & columns_of(s) for s in sides)
        self._keeps_hashed = plan.hashes_left or plan.kind == "full"

        def prepare(batch: Batch) -> Keyed:
            rows = Keyed.of(batch, keys)
            rows = rows._replace(batch=batch.only(self._keep))
            return rows if self._keeps_hashed else rows.matchable()

        rows = collect_keyed(hashed, prepare, len(keys), self._own_columns, room)
        self._rows = rows.batch
        if self._keeps_hashed:
            # A row's own error must not pass for that of a pair, which a mark would take on.
            batch = rows.batch.without_errors() if plan.hashes_left else rows.batch
            rows = rows._replace(batch=numbered(batch, _RIGHT_ROW))
        self._bounds = [(sign, compile_expression(v, run.failures)) for sign, v, _ in plan.band]
        band = [compile_expression(v, run.failures) for v in {b.right: None for b in plan.band}]
        self.hashed = Hashed(rows, band, run)

    def index_of(self, key: int) -> KeyIndex | None:
        return self.hashed.index_of(key)

    @property
    def needs_no_partners(self) -> bool:
        """Whether the other side cannot change the result, and so need not be read."""
        return self.hashed.is_empty and (
            self._plan.hashes_left or self._plan.kind in ("inner", "semi")
        )

    def stream(self, other: Pipeline) -> Pipeline:
        kind = self._plan.kind
        if self._plan.hashes_left and kind in MARKING:
            return self._mark_hashed(other)
        if kind in MARKING or kind == "single":
            return other.then(partial(Change, self._single if kind == "single" else self._mark))
        pads = kind == "full" or (kind == "left" and not self._plan.hashes_left)
        keep = self._needed | {_RIGHT_ROW}
        pairs = other.then(partial(Expand, self._match, self._terms, self._read, pads, keep))
        return self._with_unmatched(pairs) if self._keeps_hashed else pairs

    def _match(self, batch: Batch) -> list[tuple[Batch, Matches]]:
        return self.hashed.match(Keyed.of(batch, self._probe_keys), self._bounds)

    def _with_unmatched(self, pairs: Pipeline) -> Pipeline:
        marks, lock = tag_vector(k.FALSE, self._rows.size), threading.Lock()

        def keep(batch: Batch) -> list[Kept]:
            rows = integer_rows(batch.columns.pop(_RIGHT_ROW))
            with lock:
                mark_rows(marks, rows, batch.columns.get(ERRORS))
            if self._plan.hashes_left and ERRORS in self._rows.columns:
                batch = batch.with_errors(self._rows.columns[ERRORS].take(rows))
            return self._room.keep(batch)

        kept = self._run.collect(pairs, keep)
        # A row whose only pairs have failed may have no partner. It is padded, with the error.
        rows = select(marks, 1 << k.FALSE | k.FAILURES)
        rest = self._rows.take(rows)
        rest = rest.with_errors(marks.take(rows)) if marks.kinds & k.FAILURES else rest
        return pipeline_of([*kept, [padded(rest, self._other_columns)]])

    def _each_pairs(
        self,
        rows: Keyed,
        visit: Callable[[Rows, Rows, Vector | None], None],
        own_errors: bool,
        most: int = 0,
    ) -> None:
        """Visit the pairs that pass, as rows of the batch, rows of the hashed side, and errors.

        With `most`, only so many of each row's partners are tried.
        """
        batch = rows.batch if own_errors else rows.batch.without_errors()
        if rows.errors() is not None:
            batch = numbered(batch, _LEFT_ROW)
        for some, matches in self.hashed.match(rows._replace(batch=batch), self._bounds):
            matches = matches.narrowed(None, None, most) if most else matches
            for left, right, errors, _ in pairs_of(some, matches, self._terms, self._read):
                checkpoint()
                if _LEFT_ROW in some.columns:
                    left = integer_rows(some.columns[_LEFT_ROW].take(left))
                if _RIGHT_ROW in matches.partners.columns:
                    right = integer_rows(matches.partners.columns[_RIGHT_ROW].take(right))
                visit(left, right, errors)

    def _deciding_index(self, rows: Keyed) -> KeyIndex | None:
        """The index, if having a key in it is all that a match takes."""
        return None if self._terms or rows.errors() is not None else self.hashed.index

    def _mark(self, batch: Batch) -> Batch:
        rows = Keyed.of(batch, self._probe_keys)
        if (index := self._deciding_index(rows)) is None:
            marks = self._try_partners(rows, 1 if self.hashed.has_long_runs else 0)
        elif len(rows.keys) == 1:
            marks = index.may_hold(rows.keys[0])
        else:
            marks = is_found(index.find(rows.keys, batch.size), tag_vector(k.NIL, batch.size))
        return self._marked(batch, marks)

    def _try_partners(self, rows: Keyed, most: int) -> Vector:
        """Most rows that have a partner among many find one among the first few."""
        marks = tag_vector(k.FALSE, rows.batch.size)
        self._each_pairs(rows, lambda left, _, errors: mark_rows(marks, left, errors), False, most)
        if not most or not (undecided := select(marks, 1 << k.FALSE | k.FAILURES)).size:
            return marks
        more = 32 * most if 32 * most < self.hashed.sound_rows.size else 0
        return patch(marks, undecided, self._try_partners(rows.take(undecided), more))

    def _marked(self, batch: Batch, marks: Vector) -> Batch:
        kind, mark = self._plan.kind, self._plan.mark
        assert mark is not None
        batch = Batch(batch.size, batch.columns | {mark.id: marks}).only(self._needed)
        if kind == "mark":
            return batch
        return apply_terms(batch, [lambda _: marks if kind == "semi" else negate(marks)])

    def _mark_hashed(self, other: Pipeline) -> Pipeline:
        sinks = self._run.fill(other, lambda: _Marks(self))
        marks = reduce(partial(combine, k.TRUE), (sink.finish() for sink in sinks))
        return Pipeline.split(self._marked(self._rows, marks))

    def _single(self, batch: Batch) -> Batch:
        marks, chosen = tag_vector(k.FALSE, batch.size), integer_rows(tag_vector(k.NIL, batch.size))
        rows = Keyed.of(batch, self._probe_keys)
        self._each_pairs(rows, partial(pair_singly, marks, chosen), False)
        mark = self._plan.mark
        assert mark is not None
        if marks.kinds & k.FAILURES:
            message = f"the subquery {printable(mark.text[:80])} gave more than one row"
            hint = "use an aggregate such as max or list, or ORDER BY with LIMIT 1"
            self._run.failures.label(marks, mark, lambda *_: DataError(message, hint))
        partners = self.hashed.sound_rows.without_errors().take(chosen, self._needed)
        return Batch(
            batch.size, batch.only(self._needed).columns | partners.columns | {mark.id: marks}
        )


def hash_side(plan: Join, hashed: Pipeline, needed: set[int], room: Room) -> Joining | AsOf:
    if plan.nearest:
        return AsOf(plan, plan.nearest, hashed, needed, room)
    return Joining(plan, hashed, needed, room)


class _Marks:
    """Which of the hashed rows one thread has found a partner for."""

    def __init__(self, joining: Joining) -> None:
        self._joining = joining
        self._of_rows = tag_vector(k.FALSE, joining._rows.size)
        index = joining.hashed.index
        self._of_keys = tag_vector(k.FALSE, index.size if index else 0)

    def consume(self, batch: Batch, morsel: int) -> None:
        joining, marks = self._joining, self._of_rows
        rows = Keyed.of(batch, joining._probe_keys)
        if (index := joining._deciding_index(rows)) is not None:
            mark_rows(self._of_keys, index.find(rows.keys, batch.size), batch.columns.get(ERRORS))
        else:
            joining._each_pairs(
                rows, lambda _, right, errors: mark_rows(marks, right, errors), True
            )

    def finish(self) -> Vector:
        hashed = self._joining.hashed
        if hashed.index is not None and self._of_keys.kinds != 1 << k.FALSE:
            marks = self._of_keys.take(hashed.index.ids)
            found = select(marks, 1 << k.TRUE | k.FAILURES)
            rows = integer_rows(hashed.sound_rows.columns[_RIGHT_ROW].take(found))
            mark_rows(self._of_rows, rows, marks.take(found))
        return self._of_rows
