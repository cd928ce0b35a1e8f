"""GROUP BY.

Each thread groups its rows in a table of its own, and the tables are merged at the end. When
there are many groups, that would do most of the work twice; so a thread whose keys seldom repeat
moves to tables that all threads share, one for each hash partition.

A table's state leaves it as an ordinary batch of keys and partial results, which can be
partitioned and pickled, and which any other table can merge.
"""

import itertools
import threading
from collections import deque
from functools import partial
from typing import Any

from steed.execution.batch import Batch
from steed.execution.evaluator import Evaluator, compile_checked, compile_restricted
from steed.execution.failures import unordered, wrong_kind_in_aggregate
from steed.execution.pipeline import Pipeline, Run
from steed.model.aggregates import Accumulator, Distinct, accumulate
from steed.model.errors import DataError
from steed.plan.aggregates import AGGREGATES
from steed.plan.expressions import Aggregation, Expr, show
from steed.plan.nodes import Aggregate
from steed_ext import kinds as k
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.logic import retag
from steed_ext.memory import Rows, row_range
from steed_ext.vector import Vector

# A thread moves to the shared tables if it has more groups than this, and few rows to a group.
PARTITIONED_MERGE_GROUPS = 4096
_SAMPLE_ROWS = 6144
_MOST_EXPECTED_GROUPS = 1 << 21


class Groups:
    """A hash table, and the aggregates' states. Batches in and out have the plan's columns."""

    def __init__(self, plan: Aggregate) -> None:
        self.table = KeyTable()
        self._keys: dict[int, list[Vector]] = {column.id: [] for column, _ in plan.keys}
        self._states = {column.id: _new_state(a) for column, a in plan.aggregations}

    @property
    def size(self) -> int:
        return self.table.size if self._keys else 1

    def add(self, batch: Batch, inputs: dict[int, int] | None = None) -> None:
        """Take rows, if `inputs` names the column of each aggregate's input; else partials."""
        groups, rows, columns = None, batch.size, batch.columns
        if self._keys:
            groups, new = self.table.assign([columns[key] for key in self._keys], rows)
            if new.size:
                for key, found in self._keys.items():
                    found.append(columns[key] if new.size == rows else columns[key].take(new))
        size = self.size
        for column, state in self._states.items():
            if inputs is None:
                state.merge(groups, size, columns[column], rows)
            else:
                state.update(groups, size, columns[inputs[column]], rows)

    def batch(self, final: bool) -> Batch:
        size = self.size
        # Null and missing are one group, which must not depend on which came first.
        columns = {key: retag(concat(v), 1 << k.MISSING, k.NIL) for key, v in self._keys.items()}
        for column, state in self._states.items():
            if isinstance(state, Distinct) and not final:
                columns[column] = state.partial(size)
            else:
                columns[column] = state.finish(size)
        return Batch(size, columns)


def _new_state(aggregation: Aggregation) -> Accumulator:
    make = AGGREGATES[aggregation.name].state
    return Distinct(make) if aggregation.distinct else make()


def aggregate_rows(
    name: str,
    distinct: bool,
    options: tuple[Any, ...],
    groups: Rows,
    size: int,
    args: list[Vector],
) -> Vector:
    """An aggregate for each of `size` groups, from rows that are in order and of accepted kinds.

    A group that fails has an error that is yet to be labelled.
    """
    make = AGGREGATES[name].state
    return accumulate(Distinct(make) if distinct else make(), groups, size, args[0])


class _Partition:
    def __init__(self, plan: Aggregate) -> None:
        self.groups = Groups(plan)
        self.queue: deque[tuple[Batch, dict[int, int] | None]] = deque()  # For `Groups.add`.
        self.lock = threading.Lock()


class _Grouping:
    """What the threads of one GROUP BY share."""

    def __init__(self, plan: Aggregate, run: Run, child: Pipeline) -> None:
        self.plan = plan
        self.run = run
        self.morsels = len(child.morsels)
        self.rows = 0 if child.stages else self.morsels * child.morsel_rows  # Where it is known.
        self.sink_numbers = itertools.count()
        self.partitions: list[_Partition] = []
        self._lock = threading.Lock()
        self._keys = {column.id: compile_checked(e, run.failures) for column, e in plan.keys}
        # Aggregates of one value read it once, under the strictest of their demands.
        readers: dict[Expr, tuple[int, Aggregation]] = {}
        for column, aggregation in plan.aggregations:
            _, known = readers.setdefault(aggregation.args[0], (column.id, aggregation))
            if AGGREGATES[known.name].accepts & ~AGGREGATES[aggregation.name].accepts:
                readers[aggregation.args[0]] = column.id, aggregation
        self._values = {column: _compile_input(a, run) for column, a in readers.values()}
        self.inputs = {column.id: readers[a.args[0]][0] for column, a in plan.aggregations}

    def evaluate(self, batch: Batch) -> Batch:
        self.run.raise_errors(batch)
        check = self.run.failures.check
        columns = {column: check(read(batch)) for column, read in self._values.items()}
        for column, key in self._keys.items():
            columns[column] = key(batch)
        return Batch(batch.size, columns)

    def share(self, batch: Batch, inputs: dict[int, int] | None) -> None:
        """Queue rows or partials for the shared tables."""
        with self._lock:
            count = self.run.workers.threads
            self.partitions = self.partitions or [_Partition(self.plan) for _ in range(count)]
        pieces = batch.partition([batch.columns[key] for key in self._keys], count)
        for partition, piece in zip(self.partitions, pieces, strict=True):
            if piece.size:
                partition.queue.append((piece, inputs))

    def make_room(self, groups: Groups, tables: int) -> None:
        """Size one of some tables for keys that are mostly distinct."""
        groups.table.expect(min(self.rows * 3 // 4, _MOST_EXPECTED_GROUPS) // tables)

    def drain(self, partition: _Partition) -> Groups:
        with partition.lock:
            if partition.groups.size == 0:
                self.make_room(partition.groups, len(self.partitions))
            while partition.queue:
                partition.groups.add(*partition.queue.popleft())
        return partition.groups

    def finish(self, groups: Groups, final: bool) -> Batch:
        batch = groups.batch(final)
        for column, aggregation in self.plan.aggregations:
            values = batch.columns[column.id]
            if values.kinds & k.FAILURES:
                self.run.failures.label(values, aggregation, partial(_failure_of, aggregation))
                self.run.failures.check(values)
        return batch


class _Sink:
    def __init__(self, grouping: _Grouping) -> None:
        self._grouping = grouping
        self._number = next(grouping.sink_numbers)
        self._rows = 0
        self.groups: Groups | None = Groups(grouping.plan)  # None once it has moved to the shared.

    def consume(self, batch: Batch, morsel: int) -> None:
        batch = self._grouping.evaluate(batch)
        if self._rows == 0 and self._grouping.plan.keys and batch.size > 2 * _SAMPLE_ROWS:
            # A first look, before the table is grown for nothing.
            self._add(batch.take(row_range(0, _SAMPLE_ROWS)))
            batch = batch.take(row_range(_SAMPLE_ROWS, batch.size))
        self._add(batch)

    def _add(self, batch: Batch) -> None:
        grouping, groups = self._grouping, self.groups
        if groups is None:
            grouping.share(batch, grouping.inputs)
            for number, partition in enumerate(grouping.partitions):
                # A table stays in one core's cache, unless its thread falls far behind.
                if number == self._number or len(partition.queue) > 4 * len(grouping.partitions):
                    grouping.drain(partition)
            return
        groups.add(batch, grouping.inputs)
        self._rows += batch.size
        if groups.size > PARTITIONED_MERGE_GROUPS and 3 * groups.size > 2 * self._rows:
            if grouping.run.workers.threads > 1 and grouping.morsels > 1:
                self.groups = None
                grouping.share(grouping.finish(groups, final=False), None)
            else:
                grouping.make_room(groups, 1)


def group(plan: Aggregate, child: Pipeline, run: Run) -> Pipeline:
    grouping = _Grouping(plan, run, child)
    sinks = run.fill(child, lambda: _Sink(grouping))
    own = [sink.groups for sink in sinks if sink.groups is not None and sink.groups.size]
    many = len(own) > 1 and sum(groups.size for groups in own) > 4 * PARTITIONED_MERGE_GROUPS
    if plan.keys and (grouping.partitions or many):
        run.each(own, lambda groups: grouping.share(grouping.finish(groups, final=False), None))
        own = run.each(grouping.partitions, grouping.drain)
    else:
        while len(own) > 1:
            own[0].add(grouping.finish(own.pop(), final=False))
    finish = partial(grouping.finish, final=True)
    return Pipeline.of(run.each(own, finish) if len(own) > 1 else list(map(finish, own)))


def _failure_of(aggregation: Aggregation, cause: int, row: int) -> DataError:
    if cause == k.OUT_OF_RANGE:
        return DataError(f"{show(aggregation)} overflows")
    return unordered(show(aggregation).partition("(")[0], [aggregation.args[0]])


def _compile_input(aggregation: Aggregation, run: Run) -> Evaluator:
    accepts = AGGREGATES[aggregation.name].accepts
    explain = partial(
        wrong_kind_in_aggregate, show(aggregation).partition("(")[0], aggregation.args[0], accepts
    )
    return compile_restricted(aggregation.args[0], accepts, run.failures, explain)
