"""Joins: both sides are split by a hash of their keys, and joined a share at a time.

Where a common key, or the lack of any, makes a share too large, it is hashed a piece at a time,
and the other side streams past each piece.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from threading import Event

from steed.execution.as_of import AsOf
from steed.execution.batch import Batch, concat_batches
from steed.execution.evaluator import compile_expression
from steed.execution.hashed import Keyed
from steed.execution.joining import Joining, hash_side, numbered, padded
from steed.execution.pipeline import Pipeline
from steed.execution.room import Room
from steed.execution.spilling.shuffle import Share, Shuffle, spread
from steed.model.shapes import BOOLEAN
from steed.plan.expressions import columns_in, new_column
from steed.plan.nodes import Join, columns_of, expressions_of
from steed.plan.optimizer.joins import band_of
from steed.plan.terms import is_volatile
from steed_ext import kinds as k
from steed_ext.logic import select
from steed_ext.matching import mark_rows
from steed_ext.pairing import integer_rows
from steed_ext.vector import Vector, tag_vector

_COPIES = 3  # Of the hashed rows, while their table is built.
_CANDIDATE = -(1 << 23)  # The column that numbers the right rows of an as-of join.


class SpilledJoin:
    """Like `Joining`."""

    needs_no_partners = False

    def __init__(self, plan: Join, hashed: Pipeline, needed: set[int], room: Room) -> None:
        self._plan = plan
        self._needed = needed
        self._room = room
        self._has_failed_key = Event()
        self.hashed = self._shuffle(0 if plan.hashes_left else 1).fill(hashed)

    def index_of(self, key: int) -> None:
        return None

    def _shuffle(self, side: int) -> Shuffle:
        plan, room = self._plan, self._room
        read = self._needed | columns_in(*expressions_of(plan))
        layout = room.layout(read & columns_of((plan.left, plan.right)[side]), is_input=True)
        has_failed_key = self._has_failed_key  # With `self`, a cycle would keep the file open.
        pairs = (pair for pair in plan.keys if not is_volatile(*pair))
        readers = [compile_expression(pair[side], room.run.failures) for pair in pairs]

        def keys(batch: Batch) -> list[Vector]:
            rows = Keyed.of(batch, readers)
            if rows.errors() is not None:
                has_failed_key.set()
            return rows.keys

        return Shuffle(room, layout, keys)

    def stream(self, other: Pipeline) -> Pipeline:
        both = self.hashed, self._shuffle(1 if self._plan.hashes_left else 0).fill(other)
        # A key that has failed might have matched any, so its row cannot be put in one share.
        is_whole = self._has_failed_key.is_set()
        shares = [[side.share() for side in both]] if is_whole else spread(*both)
        return Pipeline(shares, self._join, heavy=True)

    def _join(self, shares: Sequence[Share]) -> Iterator[Batch]:
        plan, (hashed, other) = self._plan, shares
        if not hashed.is_heavy or plan.kind == "single":
            self._room.insist(_COPIES * hashed.weight, "the rows of a subquery that have one key")
            return self._pairs(plan, hashed.pipeline(whole=True), other.pipeline(), self._needed)
        if plan.nearest:
            return self._nearest(other, hashed)
        if plan.kind == "full":
            return self._full(other, hashed)
        if plan.hashes_left or (plan.kind == "inner" and hashed.weight <= other.weight):
            return self._by_pieces(plan, hashed, other)
        if plan.kind == "inner":
            mirrored = _mirrored(plan)
            return self._by_pieces(replace(mirrored, band=band_of(mirrored, False)), other, hashed)
        return self._by_pieces(_hashing_left(plan), other, hashed)

    def _pairs(
        self, plan: Join, hashed: Pipeline, other: Pipeline, needed: set[int]
    ) -> Iterator[Batch]:
        join = hash_side(plan, hashed, needed, self._room.for_piece())
        return join.stream(Pipeline.of([]) if join.needs_no_partners else other).batches()

    def _by_pieces(self, plan: Join, hashed: Share, other: Share) -> Iterator[Batch]:
        """What becomes of a hashed row must not depend on the other hashed rows."""
        for batch in hashed.batches():
            yield from self._pairs(plan, Pipeline.of([batch]), other.pipeline(), self._needed)

    def _full(self, left: Share, right: Share) -> Iterator[Batch]:
        plan = self._plan
        yield from self._by_pieces(_hashing_left(replace(plan, kind="left")), left, right)
        anti = replace(_mirrored(plan), kind="anti", mark=new_column(BOOLEAN, "partner"))
        absent = self._needed & columns_of(plan.left)
        yield from map(
            partial(padded, columns=absent), self._by_pieces(_hashing_left(anti), right, left)
        )

    def _nearest(self, left: Share, right: Share) -> Iterator[Batch]:
        """Of the right rows so far, only those that are nearest to some left row are kept."""
        for batch in left.batches():
            ours, best = Pipeline.of([batch.without_errors()]), list[Batch]()
            for more in right.batches():
                rows = concat_batches([*best, more])
                marks = tag_vector(k.FALSE, rows.size)
                candidates = Pipeline.of([numbered(rows, _CANDIDATE)])
                for pairs in self._pairs(self._plan, candidates, ours, {_CANDIDATE}):
                    self._room.run.raise_errors(pairs)  # The row at fault may not be kept.
                    mark_rows(marks, integer_rows(pairs.columns[_CANDIDATE]), None)
                best = [right.shuffle.layout.copy(rows.take(select(marks, 1 << k.TRUE)))[0]]
            yield from self._pairs(
                self._plan, Pipeline.of(best), Pipeline.of([batch]), self._needed
            )


def _mirrored(plan: Join) -> Join:
    keys = tuple((right, left) for left, right in plan.keys)
    return replace(plan, left=plan.right, right=plan.left, keys=keys)


def _hashing_left(plan: Join) -> Join:
    return replace(plan, hashes_left=True, band=band_of(plan, of_left=True))


def join(
    plan: Join, hashed: Pipeline, needed: set[int], room: Room
) -> SpilledJoin | Joining | AsOf:
    """Without the parts that they kept in memory, the hashed rows may fit after all."""
    spilled = SpilledJoin(plan, hashed, needed, room)
    rows = spilled.hashed.share()
    if rows.is_heavy and not room.run.memory.fits(2 * _COPIES * rows.weight + room.run.promised):
        return spilled
    return hash_side(plan, rows.pipeline(whole=True), needed, room.measured())
