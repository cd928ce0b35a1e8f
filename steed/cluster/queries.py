"""Cuts a plan into stages of Dask tasks, wherever rows must move between workers.

Each stage is finished, and measured, before the next is planned. So the choice between a broadcast
and a shuffle rests on sizes, not on estimates.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple
from uuid import uuid4

from steed.cluster.connection import Cluster
from steed.cluster.sharing import Mark
from steed.cluster.tasks import Fragment, measure, received, run_fragment, some_parcels
from steed.execution.batch import Batch
from steed.execution.jobs import advance
from steed.execution.phases import Merge, Partial
from steed.execution.pipeline import Pipeline, Run
from steed.execution.planner import Given, Planner
from steed.execution.room import Room
from steed.execution.spool import Layout
from steed.model.kinds import plural
from steed.model.shapes import ANYTHING
from steed.plan import nodes
from steed.plan.colocation import Parts, by_range, is_colocated
from steed.plan.expressions import Call, Column, Expr, Field, columns_in, next_free_id, walk
from steed.plan.functions.user import Use
from steed.plan.nodes import Plan, Query, columns_by_id, expressions_of, nodes_in, scans_in
from steed.plan.usage import Usage
from steed.storage.store import CATALOG, Store

Readers = tuple[Plan | Expr, ...]
Future = Any  # Of a list of parcels.

# Up to this many bytes of rows go whole to each task of a join, or to one task of anything else.
SMALL_BYTES = 16 << 20
_TASK_BYTES = 512 << 20  # Of parts, if all of them were decoded.
_MOST_TASKS = 4096
_RECEIVER_BYTES = 256 << 20  # Of a shuffle, once it has more than a few receivers.
FEW_RECEIVERS = 16
_AT_ONCE = 1  # The priority of a task that is too slight to be worth moving its input for.
_BLOCKING = (nodes.Aggregate, nodes.Join, nodes.Window, nodes.Sort)


class _Task(NamedTuple):
    parts: Parts
    inputs: dict[int, list[Future]]  # By the key of a Read.


class _Flow(NamedTuple):
    """Rows that are yet to be made: those of a plan, from each task in turn."""

    plan: Plan
    tasks: list[_Task]
    is_for_client: bool = False  # One task, of few rows or of the result's own.


@dataclass
class _Stage:
    """Rows that workers hold."""

    cluster: Cluster
    read: nodes.Read
    futures: list[Future]
    parcels: int  # Of each future.
    size: int
    has_failed_key: bool

    @property
    def is_small(self) -> bool:
        return self.size <= SMALL_BYTES

    @property
    def whole(self) -> dict[int, list[Future]]:
        return {self.read.key: self.futures}

    def shares(self, count: int) -> Iterator[dict[int, list[Future]]]:
        """For each of `count` runs of numbers, those parcels. Only they will cross the network."""
        client, token = self.cluster.client, uuid4().hex
        for start, stop in pairwise(self.parcels * i // count for i in range(count + 1)):
            keys = [f"parcel-{token}-{start}-{i}" for i in range(len(self.futures))]
            pick = some_parcels(start, stop)
            yield {self.read.key: client.map(pick, self.futures, key=keys, priority=_AT_ONCE)}


def suits_cluster(query: Query) -> bool:
    """Whether workers can run it, and would do more than pass the stored rows on.

    A task may be repeated, so it can call nothing that might give another answer.
    """
    plans, scans = list(nodes_in(query.plan)), scans_in(query.plan)
    exprs = [e for plan in plans for e in expressions_of(plan)]
    calls = (part for part in walk(*exprs) if isinstance(part, Call))
    return (
        not query.volatile
        and any(isinstance(plan, (*_BLOCKING, nodes.Filter)) for plan in plans)
        and not _is_first_rows(query.plan)
        and bool(scans)
        and not any(scan.row_id for scan in scans)
        and not any(isinstance(option, Use) for call in calls for option in call.options)
    )


def _is_first_rows(plan: Plan) -> bool:
    """Whether it is a LIMIT that stops a scan, which one reader does soonest."""
    while isinstance(plan, nodes.Project):
        plan = plan.child
    return isinstance(plan, nodes.Limit) and not any(
        isinstance(p, _BLOCKING) for p in nodes_in(plan)
    )


def start(cluster: Cluster, store: Store, run: Run, query: Query) -> Pipeline:
    """The query's rows. They are fetched at once, so that they outlast the cluster."""
    cluster.check(store)
    # A copy of the database is good for reading, and fallback may do without a segment.
    with cluster.group("query", store, Mark(store.path, store.path / CATALOG)) as submit:
        return _rows(_Stages(cluster, submit, run), query)


def _rows(stages: "_Stages", query: Query) -> Pipeline:
    run, outputs = stages.run, tuple(output.expr for output in query.outputs)
    flow = stages.flow(query.plan, outputs)
    if not flow.is_for_client:
        flow = stages.gathered(flow, outputs)

    def fetch(future: Future) -> Iterator[Batch]:
        return received(run, stages.cluster.result(future)).batches()

    (task,) = flow.tasks
    reads = {key: partial(Pipeline, futures, fetch) for key, futures in task.inputs.items()}
    needed = columns_in(*outputs)
    rows = Planner(run.alone(), list(outputs), Given({}, reads)).prepare(flow.plan, needed)
    return Room(run.alone(), (*outputs, query.plan)).keep_all(rows, needed)


@dataclass
class _Stages:
    cluster: Cluster
    submit: Callable[..., Future]
    run: Run
    kept: dict[int, _Stage] = field(default_factory=dict)  # For the Reads of each CTE.

    @cached_property
    def _slots(self) -> list[str]:
        return self.cluster.slots()

    def flow(self, plan: Plan, above: Readers) -> _Flow:
        """`above` is all that may meet the plan's rows."""
        here = (*above, plan)
        if is_colocated(plan):
            ranges = by_range({scan.column.id: scan.parts for scan in scans_in(plan)})
            self._remark(plan, "range by range")
            return _Flow(plan, self._dealt(ranges, [scan.column.id for scan in scans_in(plan)]))
        match plan:
            case nodes.Scan(column=column):
                return _Flow(plan, self._dealt([{column.id: [p]} for p in plan.parts], [column.id]))
            case nodes.Filter() | nodes.Project() | nodes.Unnest():
                child = self.flow(plan.child, here)
                is_for_client = child.is_for_client and not isinstance(plan, nodes.Unnest)
                return _Flow(replace(plan, child=child.plan), child.tasks, is_for_client)
            case nodes.Aggregate():
                return self._group(plan, here)
            case nodes.Window():
                keys = plan.calls[0][1].partition
                stage = self._stage(self.flow(plan.child, here), here, keys)
                return self._shuffled(plan, replace(plan, child=stage.read), stage)
            case nodes.Sort() | nodes.Limit() if not _is_first_rows(plan):
                return self._in_order(plan, here)
            case nodes.Join(parameters=()):
                return self._join(plan, here)
            case nodes.Union():
                stages = [self._stage(self.flow(child, here), here) for child in plan.inputs]
                read = nodes.read_all(nodes.new_key(), plan.columns)
                return _Flow(read, [_Task({}, {read.key: [f]}) for s in stages for f in s.futures])
            case nodes.With(number=None):
                readers = (*above, *nodes_in(plan.body))
                self.kept[plan.key] = self._stage(self.flow(plan.definition, readers), readers)
                return self.flow(plan.body, here)
            case nodes.Read():
                return _Flow(
                    plan, [_Task({}, {plan.key: [f]}) for f in self.kept[plan.key].futures]
                )
        return self._alone(plan)

    def _alone(self, plan: Plan) -> _Flow:
        """One task does it all, as a local query would."""
        reads = {p.key for p in nodes_in(plan) if isinstance(p, nodes.Read)} & self.kept.keys()
        parts = {scan.column.id: scan.parts for scan in scans_in(plan)}
        self._remark(plan, "in one task")
        return _Flow(plan, [_Task(parts, {key: self.kept[key].futures for key in reads})])

    def _dealt(self, units: list[Parts], columns: list[int]) -> list[_Task]:
        """Runs of the units, of about equal size."""
        sizes = [sum(part.decoded for own in unit.values() for part in own) for unit in units]
        total = sum(sizes)
        # As many for each slot, and few: each task of a grouping sends every key that it has met.
        slots = len(self._slots)
        count = min(slots * max(total // (slots * _TASK_BYTES), 1), _MOST_TASKS)
        middles = (end - size // 2 - 1 for end, size in zip(accumulate(sizes), sizes, strict=True))
        numbered = zip((middle * count // total for middle in middles), units, strict=True)
        runs = [[unit for _, unit in run] for _, run in groupby(numbered, lambda pair: pair[0])]
        return [
            _Task({c: [p for unit in run for p in unit[c]] for c in columns}, {})
            for run in runs or [[]]
        ]

    def _group(self, plan: nodes.Aggregate, here: Readers) -> _Flow:
        child = self.flow(plan.child, here)
        if len(child.tasks) == 1:
            return child._replace(plan=replace(plan, child=child.plan))
        partial_plan = Partial(child.plan, plan.keys, plan.aggregations)
        columns = tuple(columns_by_id(plan).values())
        stage = self._stage(_Flow(partial_plan, child.tasks), columns, [c for c, _ in plan.keys])
        merge = Merge(stage.read, plan.keys, plan.aggregations)
        return self._shuffled(plan, merge, stage)._replace(is_for_client=stage.is_small)

    def _shuffled(self, original: Plan, plan: Plan, *stages: _Stage) -> _Flow:
        """A row whose key has failed might belong with any other, so then none are parted."""
        total = sum(stage.size for stage in stages)
        size = f"{total / 1e6:,.1f} MB"
        if all(s.is_small for s in stages) or any(
            s.has_failed_key or s.parcels == 1 for s in stages
        ):
            self._remark(original, f"{size} gathered")
            return _Flow(plan, [_Task({}, {k: f for s in stages for k, f in s.whole.items()})])
        # Each receiver costs the scheduler a task for each sender.
        count = min(stages[0].parcels, max(total // _RECEIVER_BYTES, FEW_RECEIVERS))
        self._remark(original, f"{size} shuffled into {plural(count, 'task')}")
        shares = zip(*(stage.shares(count) for stage in stages), strict=True)
        return _Flow(
            plan, [_Task({}, {k: f for one in own for k, f in one.items()}) for own in shares]
        )

    def _in_order(self, plan: nodes.Sort | nodes.Limit, here: Readers) -> _Flow:
        child = self.flow(plan.child, here)
        if isinstance(plan, nodes.Sort) and plan.limit is not None and len(child.tasks) > 1:
            child = child._replace(plan=replace(plan, child=child.plan))
        elif isinstance(plan, nodes.Limit) and plan.count is not None and not child.is_for_client:
            child = child._replace(plan=nodes.Limit(child.plan, plan.count + plan.offset))
        if not child.is_for_client:
            child = self.gathered(child, here)
        return child._replace(plan=replace(plan, child=child.plan))

    def gathered(self, flow: _Flow, readers: Readers) -> _Flow:
        stage = self._stage(flow, readers)
        return _Flow(stage.read, [_Task({}, stage.whole)], is_for_client=True)

    def _join(self, plan: nodes.Join, here: Readers) -> _Flow:
        sides, hashed = [plan.left, plan.right], 0 if plan.hashes_left else 1
        flows = [self.flow(side, here) for side in sides]
        count = max(len(flow.tasks) for flow in flows)
        stages: dict[int, _Stage] = {}

        def send(side: int) -> _Stage:
            stages[side] = self._stage(flows[side], here, [pair[side] for pair in plan.keys], count)
            return stages[side]

        # Where hashed rows are kept with or without a partner, no two tasks may have the same.
        is_copied = not (plan.hashes_left or plan.kind == "full")
        if (send(hashed).is_small or not plan.keys) and is_copied:
            self._remark(plan, f"{stages[1].size / 1e6:,.1f} MB broadcast")
            tasks = [task._replace(inputs=task.inputs | stages[1].whole) for task in flows[0].tasks]
            return _Flow(replace(plan, left=flows[0].plan, right=stages[1].read), tasks)
        send(1 - hashed)
        joined = replace(plan, left=stages[0].read, right=stages[1].read)
        return self._shuffled(plan, joined, stages[0], stages[1])

    def _stage(
        self, flow: _Flow, readers: Readers, keys: Sequence[Expr] = (), count: int = 0
    ) -> _Stage:
        """Run the tasks. Each splits its rows by `keys`, into `count` parcels or one a task."""
        usage, slots = Usage(readers), self._slots
        columns = [c for c in columns_by_id(flow.plan).values() if usage.reads(c.id)]
        layout = Layout({column.id: usage.selection(column.id) for column in columns})
        paths = [_path(Column(ANYTHING, column, ""), names) for column, names in layout.paths]
        count = max(count or len(flow.tasks), len(slots)) if keys else 1
        pickled = Fragment(flow.plan, layout, paths, keys, count, next_free_id()).to_bytes()
        futures = [
            self.submit(
                run_fragment,
                pickled,
                number,
                task.parts,
                inputs=[task.inputs],
                # The same parts go to the same worker each time, and are in its cache.
                workers=[slots[number % len(slots)]],
                allow_other_workers=True,
            )
            for number, task in enumerate(flow.tasks)
        ]
        measures = [self.submit(measure, inputs=[f], priority=_AT_ONCE) for f in futures]
        found = []
        for task, future in zip(flow.tasks, measures, strict=True):
            found.append(self.cluster.result(future))
            documents = sum(part.documents for own in task.parts.values() for part in own)
            advance("row", documents, documents)
        sizes, failures = zip(*found, strict=True)
        read = nodes.read_all(nodes.new_key(), columns)
        return _Stage(self.cluster, read, futures, count, sum(sizes), any(failures))

    def _remark(self, plan: Plan, text: str) -> None:
        if self.run.profile is not None:
            self.run.profile.remarks[id(plan)] = text


def _path(column: Column, names: tuple[str, ...]) -> Expr:
    return Field(ANYTHING, column, names) if names else column
