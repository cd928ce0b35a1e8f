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

from steed.execution.batch import Batch
from steed.execution.evaluator import Evaluator, compile_checked, compile_restricted
from steed.execution.failures import unordered, wrong_kind_in_aggregate
from steed.execution.pipeline import Pipeline
from steed.execution.room import Room
from steed.execution.stretches import WORTHWHILE_RUN, deciding_paths, starts_of, stretches
from steed.model.aggregates import Count, ExactSum, State, accumulate
from steed.model.errors import DataError
from steed.model.numbering import Numbering
from steed.plan.aggregates import AGGREGATES, new_state
from steed.plan.expressions import Aggregation, Expr, WindowCall, show
from steed.plan.nodes import Aggregate
from steed_ext import kinds as k
from steed_ext.entries import count_entries
from steed_ext.memory import Rows, row_range
from steed_ext.runs import find_runs, run_lengths, spread_runs
from steed_ext.selection import count_from
from steed_ext.strings import MAX_TEXT
from steed_ext.vector import Vector

# A thread moves to the shared tables if it has more groups than this, and few rows to a group.
PARTITIONED_MERGE_GROUPS = 4096
_SAMPLE_ROWS = 6144
_MOST_EXPECTED_GROUPS = 1 << 21

# The column of the rows' places in the input; the arguments' columns count down from it.
_PLACES = -(1 << 22)
_MOST_ROW_BYTES = 64
_ROW_BITS = 38  # A place is a morsel's number, over a row's number within it.

Inputs = dict[int, list[int]]  # For each aggregate's column, the columns that its state takes.


class Places:
    """Numbers one thread's rows, so that those of all threads rise in the order of the input."""

    def __init__(self) -> None:
        self._next = 0

    def take(self, batch: Batch, morsel: int) -> int:
        """The place of the batch's first row."""
        first = max(self._next, morsel << _ROW_BITS)  # A thread's morsels rise.
        self._next = first + batch.size
        return first


class Groups:
    """A table of keys, and the aggregates' states. Partials in and out have the plan's columns."""

    def __init__(self, plan: Aggregate) -> None:
        self._keys = [column.id for column, _ in plan.keys]
        self.table = Numbering(len(self._keys))
        self._states = {
            column.id: new_state(a.name, a.distinct, a.options, len(a.args))
            for column, a in plan.aggregations
        }
        self.can_grow = bool(self._keys) or not all(
            isinstance(state, Count | ExactSum) for state in self._states.values()
        )

    @property
    def size(self) -> int:
        return self.table.size if self._keys else 1

    def add(self, batch: Batch, inputs: Inputs | None = None) -> None:
        """Take rows, if there are `inputs`; else partials."""
        groups, rows, columns = None, batch.size, batch.columns
        if keys := [columns[key] for key in self._keys]:
            if inputs is not None and (runs := find_runs(keys, rows, WORTHWHILE_RUN)):
                return self.add_runs(batch, inputs, runs)
            groups = self.table.assign(keys, rows)
        size = self.size
        sizes = None
        if inputs is None:
            for column, state in self._states.items():
                state.merge(groups, size, columns[column])
            return
        for column, own in inputs.items():
            state, args = self._states[column], [columns[i] for i in own]
            if _counts_rows(state, args) and groups is not None and 8 * size < rows:
                # Every average has a count, and without nulls they are all the same.
                sizes = sizes or accumulate(Count(), groups, size, args)
                state.merge(row_range(0, size), size, sizes)
            else:
                state.update(groups, size, args, rows)

    def add_runs(self, batch: Batch, inputs: Inputs, runs: Rows) -> None:
        """Take rows whose keys are alike within each run."""
        starts, groups = starts_of(runs), None
        ids = self.table.assign([batch.columns[i].take(starts) for i in self._keys], starts.size)
        for column, own in inputs.items():
            state, args = self._states[column], [batch.columns[i] for i in own]
            if _counts_rows(state, args):
                state.merge(ids, self.size, run_lengths(runs))
            else:
                groups = groups or spread_runs(runs, ids)
                state.update(groups, self.size, args, batch.size)

    def batch(self, final: bool) -> Batch:
        size = self.size
        columns = dict(zip(self._keys, self.table.keys(), strict=True))
        for column, state in self._states.items():
            columns[column] = state.finish(size) if final else state.partial(size)
        return Batch(size, columns)


def _counts_rows(state: State, args: list[Vector]) -> bool:
    return isinstance(state, Count) and not args[0].kinds & k.ABSENT


class _Partition:
    def __init__(self, plan: Aggregate) -> None:
        self.groups = Groups(plan)
        self.queue: deque[tuple[Batch, Inputs | None]] = deque()  # For `Groups.add`.
        self.lock = threading.Lock()


class Grouping:
    """What the threads of one GROUP BY share."""

    def __init__(self, plan: Aggregate, room: Room, child: Pipeline) -> None:
        self.plan = plan
        self.room = room
        self.run = run = room.run
        self.morsels = len(child.morsels)
        self.rows = 0 if child.stages else self.morsels * child.morsel_rows  # Where it is known.
        self.sink_numbers = itertools.count()
        self.partitions: list[_Partition] = []
        self._lock = threading.Lock()
        self._keys = {column.id: compile_checked(e, run.failures) for column, e in plan.keys}
        self.paths = deciding_paths(*(expr for _, expr in plan.keys))
        self._values: dict[int, Evaluator] = {}
        self.inputs: Inputs = {}
        # Each value is read once for each set of kinds that is refused.
        readers: dict[tuple[Expr, int], int] = {}
        for column, aggregation in plan.aggregations:
            function, name = AGGREGATES[aggregation.name], written_name(aggregation)
            inputs = self.inputs[column.id] = []
            for i, arg in enumerate(aggregation.args):
                accepts = function.accepts if i < function.operands else k.VALUES
                read = arg, arg.shape.kinds & ~accepts
                inputs.append(readers.setdefault(read, _PLACES - 1 - len(readers)))
                if inputs[-1] not in self._values:
                    explain = partial(wrong_kind_in_aggregate, name, arg, accepts)
                    self._values[inputs[-1]] = compile_restricted(
                        arg, accepts, run.failures, explain
                    )
            inputs += [_PLACES] * function.ordered
        self._needs_places = any(_PLACES in inputs for inputs in self.inputs.values())

    def evaluate(self, batch: Batch, first_place: int) -> Batch:
        self.run.raise_errors(batch)
        check = self.run.failures.check
        columns = {column: check(read(batch)) for column, read in self._values.items()}
        for column, key in self._keys.items():
            columns[column] = key(batch)
        if self._needs_places:
            columns[_PLACES] = count_from(first_place, batch.size)
        return Batch(batch.size, columns)

    def share(self, batch: Batch, inputs: Inputs | None) -> None:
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
            groups = partition.groups
            groups.table.rows_ahead = sum(piece.size for piece, _ in partition.queue.copy())
            while partition.queue:
                groups.add(*partition.queue.popleft())
                self.make_room(groups, len(self.partitions))
        return groups

    def finish(self, groups: Groups, final: bool) -> Batch:
        batch = groups.batch(final)
        for column, aggregation in self.plan.aggregations:
            values = batch.columns[column.id]
            if values.kinds & k.FAILURES:
                self.run.failures.label(values, aggregation, partial(failure_in, aggregation))
                self.run.failures.check(values)
        return batch


class _Sink:
    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping
        self._number = next(grouping.sink_numbers)
        self._rows = self._reserved = 0
        self._places = Places()
        self.groups: Groups | None = Groups(grouping.plan)  # None once it has moved to the shared.

    def consume(self, batch: Batch, morsel: int) -> None:
        runs = stretches(batch, self._grouping.paths)
        batch = self._grouping.evaluate(batch, self._places.take(batch, morsel))
        if self.groups is None or self.groups.can_grow:
            self._hold(batch)
        is_first = self._rows == 0 and self._grouping.plan.keys and not runs
        if is_first and self.groups and batch.size > 2 * _SAMPLE_ROWS and self._may_be_many(batch):
            self.groups.table.rows_ahead = batch.size
            # A first look, before the table is grown for nothing.
            self._add(batch.take(row_range(0, _SAMPLE_ROWS)))
            batch = batch.take(row_range(_SAMPLE_ROWS, batch.size))
        self._add(batch, runs)

    def _hold(self, batch: Batch) -> None:
        """Growing, merging and finishing take about as much again as is held, which is not known
        apart from the cache."""
        room = self._grouping.room
        most = room.run.memory.room // (2 * room.run.workers.threads)
        more = min(_MOST_ROW_BYTES * batch.size, most - self._reserved)
        self._reserved += more
        room.hold(batch, more)

    def _may_be_many(self, batch: Batch) -> bool:
        keys = [batch.columns[column.id] for column, _ in self._grouping.plan.keys]
        return len(keys) > 1 or not 0 < count_entries(keys[0]) <= PARTITIONED_MERGE_GROUPS

    def _add(self, batch: Batch, runs: Rows | None = None) -> None:
        grouping, groups = self._grouping, self.groups
        if groups is None:
            grouping.share(batch, grouping.inputs)
            for number, partition in enumerate(grouping.partitions):
                # A table stays in one core's cache, unless its thread falls far behind.
                if number == self._number or len(partition.queue) > 4 * len(grouping.partitions):
                    grouping.drain(partition)
            return
        if runs:
            groups.add_runs(batch, grouping.inputs, runs)
        else:
            groups.add(batch, grouping.inputs)
        self._rows += batch.size
        seldom_repeat = groups.size > PARTITIONED_MERGE_GROUPS and 3 * groups.size > 2 * self._rows
        if seldom_repeat and groups.table.is_hashed:
            if grouping.run.workers.threads > 1 and grouping.morsels > 1:
                self.groups = None
                grouping.share(grouping.finish(groups, final=False), None)
            else:
                grouping.make_room(groups, 1)


def group(plan: Aggregate, child: Pipeline, room: Room) -> Pipeline:
    grouping, run = Grouping(plan, room, child), room.run
    sinks = run.fill(child, lambda: _Sink(grouping))
    own = [sink.groups for sink in sinks if sink.groups is not None and sink.groups.size]
    many = len(own) > 1 and sum(groups.size for groups in own) > 4 * PARTITIONED_MERGE_GROUPS
    # Sorted keys merge for less than it would cost to hash them into partitions.
    many = many and not all(groups.table.is_sorted for groups in own)
    if plan.keys and (grouping.partitions or many):
        run.each(own, lambda groups: grouping.share(grouping.finish(groups, final=False), None))
        own = run.each(grouping.partitions, grouping.drain)
    else:
        while len(own) > 1:
            own[0].add(grouping.finish(own.pop(), final=False))
    finish = partial(grouping.finish, final=True)
    return Pipeline.split(*(run.each(own, finish) if len(own) > 1 else map(finish, own)))


def written_name(call: Aggregation | WindowCall) -> str:
    return show(call).partition("(")[0]


def failure_in(call: Aggregation | WindowCall, cause: int, row: int) -> DataError:
    """Why an aggregate failed a group, for `Failures.label`."""
    if cause == k.OUT_OF_RANGE and call.name == "string_agg":
        return DataError(f"{show(call)} is past the limit of {MAX_TEXT:,} bytes")
    if cause == k.OUT_OF_RANGE:
        return DataError(f"{show(call)} overflows")
    if cause == k.REPEATED_KEY:
        message = f"{show(call)} met values of unlike kinds that have the same text"
        return DataError(message, "use as_number or as_string, or GROUP BY the value")
    return unordered(written_name(call), [call.args[AGGREGATES[call.name].compares or 0]])
