"""GROUP BY: a hash table on each thread, then a merge by hash partition.

A thread's state leaves it as an ordinary batch of keys and partial results, which can be
partitioned and pickled, and the merge is this same operator over such batches.
"""

from collections.abc import Callable
from functools import partial

from steed.execution.batch import Batch, concat_batches
from steed.execution.evaluator import Evaluator, compile_checked, compile_restricted
from steed.execution.failures import unordered, wrong_kind_in_aggregate
from steed.execution.pipeline import Pipeline, Run
from steed.model.aggregates import Accumulator, Distinct
from steed.model.errors import DataError
from steed.plan.aggregates import AGGREGATES
from steed.plan.expressions import Aggregation, Expr, show
from steed.plan.nodes import Aggregate
from steed_ext import kinds as k
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.vector import Vector

# With fewer groups than this, one thread merges them all.
PARTITIONED_MERGE_GROUPS = 20_000


class Groups:
    """The groups that one thread has met. If `merging`, its input is other threads' partials."""

    def __init__(self, plan: Aggregate, run: Run, merging: bool = False) -> None:
        self._plan = plan
        self._run = run
        self._merging = merging
        self._table = KeyTable()
        self._keys: list[list[Vector]] = [[] for _ in plan.keys]
        self._states = [_new_state(aggregation, merging) for _, aggregation in plan.aggregations]

    @property
    def size(self) -> int:
        return self._table.size if self._keys else 1

    def add(self, keys: list[Vector], inputs: list[Vector], rows: int) -> None:
        groups = None
        if keys:
            groups, new = self._table.assign(keys, rows)
            if new.size:
                for found, vector in zip(self._keys, keys, strict=True):
                    found.append(vector if new.size == rows else vector.take(new))
        size = self.size
        for state, values in zip(self._states, inputs, strict=True):
            if self._merging and isinstance(state, Distinct):
                state.merge(groups, size, values, rows)
            else:
                state.update(groups, size, values, rows)

    def merge(self, partials: Batch) -> None:
        keys = [partials.columns[column.id] for column, _ in self._plan.keys]
        inputs = [partials.columns[column.id] for column, _ in self._plan.aggregations]
        self.add(keys, inputs, partials.size)

    def batch(self, final: bool) -> Batch:
        size = self.size
        pairs = zip(self._plan.keys, self._keys, strict=True)
        columns = {column.id: concat(found) for (column, _), found in pairs}
        for (column, aggregation), state in zip(self._plan.aggregations, self._states, strict=True):
            is_partial = isinstance(state, Distinct) and not final
            values = state.partial(size) if is_partial else state.finish(size)  # type: ignore[attr-defined]
            if values.kinds & k.FAILURES:
                self._run.failures.label(values, aggregation, partial(_failure_of, aggregation))
                self._run.failures.check(values)
            columns[column.id] = values
        return Batch(size, columns)


def _new_state(aggregation: Aggregation, merging: bool) -> Accumulator:
    function = AGGREGATES[aggregation.name]
    if aggregation.distinct:
        return Distinct(function.state)
    return function.merged_by() if merging else function.state()


def _failure_of(aggregation: Aggregation, cause: int, row: int) -> DataError:
    if cause == k.OUT_OF_RANGE:
        return DataError(f"{show(aggregation)} overflows")
    return unordered(aggregation.shown_as, [aggregation.arg])


class _Sink:
    def __init__(self, groups: Groups, evaluate: Callable[[Batch, Groups], None]) -> None:
        self.groups = groups
        self._evaluate = evaluate

    def consume(self, batch: Batch, morsel: int) -> None:
        self._evaluate(batch, self.groups)


def group(plan: Aggregate, child: Pipeline, run: Run) -> Pipeline:
    failures = run.failures
    keys = [compile_checked(key, failures) for _, key in plan.keys]
    # Aggregates of one value read it once, under the strictest of their demands.
    strictest: dict[Expr, Aggregation] = {}
    for _, aggregation in plan.aggregations:
        known = strictest.setdefault(aggregation.arg, aggregation)
        if AGGREGATES[known.name].accepts & ~AGGREGATES[aggregation.name].accepts:
            strictest[aggregation.arg] = aggregation
    inputs = [_compile_input(aggregation, run) for aggregation in strictest.values()]
    places = [list(strictest).index(aggregation.arg) for _, aggregation in plan.aggregations]

    def evaluate(batch: Batch, groups: Groups) -> None:
        run.raise_errors(batch)
        values = [failures.check(read(batch)) for read in inputs]
        groups.add([key(batch) for key in keys], [values[i] for i in places], batch.size)

    states = [sink.groups for sink in run.fill(child, lambda: _Sink(Groups(plan, run), evaluate))]
    states = [groups for groups in states if groups.size] or states[:1]
    if len(states) == 1:
        return Pipeline.of([states[0].batch(final=True)])

    def merge(partials: list[Batch]) -> Batch:
        groups = Groups(plan, run, merging=True)
        groups.merge(concat_batches(partials))
        return groups.batch(final=True)

    if sum(groups.size for groups in states) < PARTITIONED_MERGE_GROUPS or not keys:
        return Pipeline.of([merge([groups.batch(final=False) for groups in states])])

    def split(groups: Groups) -> list[Batch]:
        partials = groups.batch(final=False)
        by = [partials.columns[column.id] for column, _ in plan.keys]
        return partials.partition(by, run.workers.threads)

    partitions = [list(parts) for parts in zip(*run.each(states, split), strict=True)]
    return Pipeline.of(run.each(partitions, merge))


def _compile_input(aggregation: Aggregation, run: Run) -> Evaluator:
    accepts = AGGREGATES[aggregation.name].accepts
    explain = partial(wrong_kind_in_aggregate, aggregation.shown_as, aggregation.arg, accepts)
    return compile_restricted(aggregation.arg, accepts, run.failures, explain)
