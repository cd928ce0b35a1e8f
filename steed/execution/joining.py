"""The build side of a hash join. A join with no keys has one bucket, which every row probes."""

from collections.abc import Sequence
from typing import NamedTuple

from steed.execution.batch import Batch, concat_batches
from steed.execution.evaluator import Evaluator, compile_expression
from steed.execution.operators import Matcher, Matches, with_errors
from steed.execution.pipeline import Pipeline, Run
from steed.model.vectors import constant, constant_tag, has_kind
from steed.plan.nodes import Join
from steed_ext import kinds as k
from steed_ext.compare import GREATER, compare
from steed_ext.gather import choose, concat
from steed_ext.hashing import KeyTable
from steed_ext.logic import select
from steed_ext.memory import Rows
from steed_ext.pairing import bucket
from steed_ext.vector import Vector, integer_vector, tag_vector


class _Keyed(NamedTuple):
    batch: Batch
    keys: list[Vector]

    def take(self, rows: Rows) -> "_Keyed":
        return _Keyed(self.batch.take(rows), [key.take(rows) for key in self.keys])

    def split_by_errors(self) -> "tuple[_Keyed, tuple[_Keyed, Vector] | None]":
        """The rows whose keys are sound; and if there are others, those with their errors."""
        failing = [key for key in self.keys if key.first_failure()]
        if not failing:
            return self, None
        errors = failing[0]
        for key in failing[1:]:
            errors = choose(has_kind(key, 0), errors, errors)
        failed = select(errors, k.FAILURES)
        sound = select(errors, k.VALUES | k.ABSENT)
        return self.take(sound), (self.take(failed), errors.take(failed))


class _Index:
    """Rows, hashed by some of their keys."""

    def __init__(self, rows: _Keyed, by: Sequence[int]) -> None:
        self._partners = rows.batch
        self._by = by
        self._table = KeyTable(rows.batch.size)
        ids, _ = self._table.assign([rows.keys[i] for i in by], rows.batch.size)
        self._offsets, self._order = bucket(ids, self._table.size)

    def probe(self, rows: _Keyed) -> Matches:
        ids = self._table.find([rows.keys[i] for i in self._by], rows.batch.size)
        return Matches(ids, self._offsets, self._order, self._partners)


def build(plan: Join, right: Pipeline, columns: set[int], run: Run) -> Matcher:
    """Hash the right input, of which the join passes on `columns`."""
    left_keys = [compile_expression(key, run.failures) for key, _ in plan.keys]
    right_keys = [compile_expression(key, run.failures) for _, key in plan.keys]

    def matchable(batch: Batch) -> _Keyed:
        rows = _keyed(batch, right_keys)
        if rows.keys and rows.keys[0].kinds & k.ABSENT:  # A null key matches nothing.
            return rows.take(select(rows.keys[0], k.VALUES | k.FAILURES))
        return rows

    found = run.collect(right, matchable)
    nothing = Batch(0, {column: tag_vector(k.NIL, 0) for column in columns})
    built = _Keyed(
        concat_batches([rows.batch for rows in found] or [nothing]),
        [concat([rows.keys[i] for rows in found]) for i in range(len(right_keys))],
    )
    sound_partners, failed_partners = built.split_by_errors()
    index = _Index(sound_partners, range(len(right_keys)))

    def match(batch: Batch) -> list[tuple[Batch, Matches]]:
        sound, failed = _keyed(batch, left_keys).split_by_errors()
        matches = [(sound.batch, index.probe(sound))]
        # A key that has failed might have matched anything. Its row pairs up by the other keys,
        # and the pairs carry the error, which something further on may yet drop.
        if failed_partners is not None:
            rows, errors = failed_partners
            marked = rows._replace(batch=with_errors(rows.batch, errors))
            matches.append((sound.batch, _probe_loosely(sound, marked)._replace(pads=False)))
        if failed is not None:
            rows, errors = failed
            loose = _probe_loosely(rows, built)
            paired = compare(GREATER, integer_vector(loose.ids), constant(-1))
            errors = choose(paired, errors, constant_tag(k.NIL))
            matches.append((with_errors(rows.batch, errors), loose))
        return matches

    return match


def _keyed(batch: Batch, keys: list[Evaluator]) -> _Keyed:
    return _Keyed(batch, [key(batch).repeated(batch.size) for key in keys])


def _probe_loosely(rows: _Keyed, partners: _Keyed) -> Matches:
    pairs = enumerate(zip(rows.keys, partners.keys, strict=True))
    by = [i for i, (ours, theirs) in pairs if not (ours.first_failure() or theirs.first_failure())]
    return _Index(partners, by).probe(rows)
