"""Turns a plan into pipelines. Blocking operators run at once; what streams is left to run."""

from collections.abc import Callable, Generator
from functools import partial
from typing import TypeVar

from steed.execution import grouping, joining, operators, ordering, windowing
from steed.execution.batch import Batch
from steed.execution.evaluator import compile_checked, compile_expression, compile_term
from steed.execution.pipeline import Pipeline, Run
from steed.execution.threads import Workers
from steed.plan import nodes
from steed.plan.expressions import columns_in
from steed.plan.nodes import Plan, Query, columns_of, expressions_of
from steed.storage.part_file import PartRecord
from steed_ext.vector import Vector

T = TypeVar("T")

# What to make of each batch of a result, from a vector for each output and the number of rows.
Consumer = Callable[[list[Vector], int], T]


class Execution:
    """A query that has started. It can be read any number of times, and gives the same rows."""

    def __init__(self, query: Query, workers: Workers, source: Pipeline | None = None) -> None:
        self.workers = workers
        self._run = Run(workers)
        exprs = [output.expr for output in query.outputs]
        self._outputs = [compile_checked(expr, self._run.failures) for expr in exprs]
        self._pipeline = source or _prepare(query.plan, columns_in(*exprs), self._run)

    def _finish(self, consume: Consumer[T], batch: Batch) -> T:
        self._run.raise_errors(batch)
        return consume([output(batch) for output in self._outputs], batch.size)

    def collect(self, consume: Consumer[T]) -> list[T]:
        return self._run.collect(self._pipeline, partial(self._finish, consume))

    def stream(self, consume: Consumer[T]) -> Generator[T, None, None]:
        return self._run.stream(self._pipeline, partial(self._finish, consume))


def _prepare(plan: Plan, needed: set[int], run: Run) -> Pipeline:
    """The pipeline that gives the plan's rows, with at least the `needed` columns."""
    if isinstance(plan, nodes.Scan):
        return _scan(plan)
    if isinstance(plan, nodes.OneRow):
        return Pipeline.of([Batch(1, {})])
    used = columns_in(*expressions_of(plan))
    if isinstance(plan, nodes.Join):
        keep = needed | columns_in(*plan.terms)
        right = _prepare(plan.right, needed | used, run)
        match = joining.build(plan, right, keep & columns_of(plan.right), run)
        return _expand(plan, _prepare(plan.left, needed | used, run).hashed(), match, keep, run)

    assert isinstance(plan, nodes.Step)
    child = _prepare(plan.child, used if isinstance(plan, nodes.Aggregate) else needed | used, run)
    match plan:
        case nodes.Filter():
            terms = [compile_term(term, run.failures) for term in plan.terms]
            return child.then(partial(operators.Filter, terms, needed))
        case nodes.Project():
            values = {column.id: compile_expression(e, run.failures) for column, e in plan.values}
            return child.then(partial(operators.Project, values, needed))
        case nodes.Unnest():
            keep = needed | columns_in(*plan.terms)
            source = compile_expression(plan.source, run.failures)
            ordinal = plan.ordinal.id if plan.ordinal.id in keep else None
            match = operators.unnest_matcher(source, plan.element.id, ordinal)
            return _expand(plan, child, match, keep, run)
        case nodes.Aggregate():
            return grouping.group(plan, child.hashed() if plan.keys else child, run)
        case nodes.Window():
            return windowing.window(plan, child, needed, run)
        case nodes.Sort():
            return ordering.sort(plan, child, needed, run)
    assert isinstance(plan, nodes.Limit)
    return ordering.limit(plan, child, run)


def _scan(plan: nodes.Scan) -> Pipeline:
    """A morsel is a part, and its one column refers to the part's documents."""
    table, column, bounds = plan.table, plan.column.id, plan.bounds

    def read(record: PartRecord) -> Batch | None:
        part = table.part(record)
        if bounds and not part.may_satisfy(bounds):
            return None
        return Batch(record.documents, {column: part.documents})

    is_cold = len(table.parts) > 1 and table.parts[-1].file not in table.cache
    heavy = is_cold or table.layout == "row"
    return Pipeline(table.parts, read, (), heavy, table.documents // max(len(table.parts), 1))


def _expand(
    plan: nodes.Join | nodes.Unnest,
    child: Pipeline,
    match: operators.Matcher,
    keep: set[int],
    run: Run,
) -> Pipeline:
    terms = [compile_term(term, run.failures) for term in plan.terms]
    return child.then(partial(operators.Expand, match, terms, plan.outer, keep))
