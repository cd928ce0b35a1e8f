"""Turns a plan into pipelines. Blocking operators run at once; what streams is left to run."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

from steed.execution import blocking, ordering, phases
from steed.execution.batch import ERRORS, Batch
from steed.execution.evaluator import Evaluator, compile_checked, compile_expression, compile_term
from steed.execution.filtering import Filtering, Term
from steed.execution.hashed import KeyIndex
from steed.execution.jobs import Job, advance, current_job, expect
from steed.execution.operators import Change, Expand, project, unnest_matcher
from steed.execution.pipeline import Pipeline, Run
from steed.execution.profile import Meter, Profile
from steed.execution.recursion import recur
from steed.execution.room import Kept, Room, fetch
from steed.execution.sampling import sample
from steed.execution.stretches import deciding_paths
from steed.execution.threads import Workers
from steed.plan import nodes
from steed.plan.colocation import Parts, by_range, is_colocated
from steed.plan.dependent import flatten
from steed.plan.expressions import Column, Expr, Field, columns_in
from steed.plan.nodes import Plan, Query, expressions_of, nodes_in, scans_in
from steed.plan.terms import is_volatile
from steed.plan.usage import Usage
from steed.storage.part_file import PartRecord
from steed.storage.parts import Bound
from steed_ext.memory import row_range
from steed_ext.objects import from_objects
from steed_ext.selection import count_from
from steed_ext.vector import Vector, integer_vector

T = TypeVar("T")

# What to make of each batch of a result, from a vector for each output and the number of rows.
Consumer = Callable[[list[Vector], int], T]


class Given(NamedTuple):
    """What one task of a distributed query reads."""

    parts: Parts  # In place of the scans' own.
    reads: Mapping[int, Callable[[], Pipeline]]  # What each Read gets, by its key.
    task: int = 0


_NOTHING_GIVEN = Given({}, {})


class Execution:
    """A query that has started. It can be read any number of times, and gives the same rows."""

    def __init__(
        self,
        query: Query,
        workers: Workers,
        source: Pipeline | None = None,
        profile: Profile | None = None,
    ) -> None:
        self.workers = workers
        self.leases = query.leases  # They keep the files that it reads.
        self._run = Run(workers, profile)
        job = current_job()
        self._timeout = job.timeout if job else None
        if source is None and job is not None and job.title:
            expect("row", sum(p.documents for scan in scans_in(query.plan) for p in scan.parts))
        exprs = [output.expr for output in query.outputs]
        self._outputs = [compile_checked(expr, self._run.failures) for expr in exprs]
        workers.memory.claim()
        needed = columns_in(*exprs)
        if source is None and query.start is not None:
            source = query.start(self._run, query)
        self._pipeline = source or Planner(self._run, exprs).prepare(query.plan, needed)
        if query.volatile:
            self._pipeline = Room(self._run, [*exprs, query.plan]).keep_all(self._pipeline, needed)

    def _finish(self, consume: Consumer[T], batch: Batch) -> T:
        self._run.raise_errors(batch)
        return consume([output(batch) for output in self._outputs], batch.size)

    def collect(self, consume: Consumer[T]) -> list[T]:
        with self.reading("Query"):
            return self._run.collect(self._pipeline, partial(self._finish, consume))

    def stream(self, consume: Consumer[T]) -> Generator[T, None, None]:
        batches = self._run.stream(self._pipeline, partial(self._finish, consume))
        # The reader may be printing, so only a job that it has started itself shows progress.
        return (
            batches
            if self._is_in_job()
            else Job(self.workers.control, "", self._timeout).during(batches)
        )

    def _is_in_job(self) -> bool:
        job = current_job()
        return job is not None and job.control is self.workers.control

    def reading(self, title: str) -> AbstractContextManager[object]:
        """The job of one reading, which has the query's timeout to itself."""
        if self._is_in_job():
            return nullcontext()
        job, pipeline = Job(self.workers.control, title, self._timeout), self._pipeline
        job.total = len(pipeline.morsels) * pipeline.morsel_rows
        return job


class Planner:
    def __init__(self, run: Run, outputs: list[Expr], given: Given = _NOTHING_GIVEN) -> None:
        self._run = run
        self._parts = given.parts
        self._task = given.task
        self._is_one_range = False
        # What may meet the rows of the node at hand, and last that node.
        self._readers: tuple[Plan | Expr, ...] = tuple(outputs)
        self._scanned = 0  # The bytes of the tables so far, if all of them were decoded.
        self._kept: dict[int, Callable[[], Pipeline]] = dict(given.reads)
        self._joins: dict[int, blocking.HashedSide] = {}  # By the numbers of their sieves.
        # While a recursion runs: the keys whose rows were settled before it began.
        self._settled: set[int] | None = None
        self._lasting: dict[int, blocking.HashedSide] = {}  # Their joins that no round changes.
        self._flattened: dict[int, Plan] = {}

    def prepare(self, plan: Plan, needed: set[int], bounds: tuple[Bound, ...] = ()) -> Pipeline:
        """The pipeline that gives the plan's rows, with at least the `needed` columns.

        If it is a scan, it passes over the parts that cannot meet `bounds`.
        """
        profile, above = self._run.profile, self._readers
        self._readers = (*above, plan)
        try:
            if profile is None:
                return self._prepare(plan, needed, bounds)
            profile.started.add(id(plan))
            with profile.within(id(plan)):
                return self._prepare(plan, needed, bounds).then(partial(Meter, profile, id(plan)))
        finally:
            self._readers = above

    def _room(self) -> Room:
        return Room(self._run, self._readers)

    def _prepare(self, plan: Plan, needed: set[int], bounds: tuple[Bound, ...]) -> Pipeline:
        if not self._is_one_range and self._settled is None and is_colocated(plan):
            return self._by_range(plan, needed)
        match plan:
            case phases.Merge():
                partials = self.prepare(plan.child, nodes.columns_of(plan))
                return phases.merged(plan, partials, self._room())
            case nodes.Scan():
                return self._scan(plan, bounds)
            case nodes.Filter():
                return self._filter(plan, needed)
            case nodes.Step():
                return self._step(plan, needed)
            case nodes.Join():
                return self._join(plan, needed)
            case nodes.Union():
                return Pipeline.union([self.prepare(child, needed) for child in plan.inputs])
            case nodes.With():
                self._kept[plan.key] = cache(partial(self._keep, plan, self._readers))
                try:
                    return self.prepare(plan.body, needed)
                finally:
                    del self._kept[plan.key]  # Its rows last only as long as a pipeline reads them.
            case nodes.Read():
                names = {ours.id: theirs.id for ours, theirs in plan.columns if ours.id in needed}
                rename = partial(_renamed, names, plan.with_errors)
                return self._kept[plan.key]().then(partial(Change, rename))
            case nodes.Recursion():
                return self._recursion(plan)
            case nodes.Values():
                columns = zip(plan.columns, plan.values, strict=True)
                return Pipeline.of(
                    [Batch(len(plan.values[0]), {c.id: from_objects(v) for c, v in columns})]
                )
        assert isinstance(plan, nodes.OneRow)
        return Pipeline.of([Batch(1, {})])

    def _parts_of(self, scan: nodes.Scan) -> Sequence[PartRecord]:
        return self._parts[scan.column.id] if self._parts else scan.parts

    def _by_range(self, plan: Plan, needed: set[int]) -> Pipeline:
        """Each range of the primary index is a morsel, and a small query of its own."""
        parts = {scan.column.id: self._parts_of(scan) for scan in scans_in(plan)}
        run, template = self._run.alone(), copy(self)
        template._run, template._is_one_range, template._kept = run, True, {}

        def read(own: Parts) -> Iterator[Batch]:
            planner = copy(template)
            planner._parts, planner._joins = own, dict(template._joins)
            planner._run = run.alone()
            return planner._prepare(plan, needed, ()).batches()

        rows = Pipeline(by_range(parts), read, heavy=True)
        if run.profile is not None:
            run.profile.remarks[id(plan)] = f"range by range, in {len(rows.morsels)}"
        is_blocking = not isinstance(plan, nodes.Join)
        return self._room().keep_all(rows, needed) if is_blocking else rows

    def _step(self, plan: nodes.Step, needed: set[int]) -> Pipeline:
        run, used = self._run, columns_in(*expressions_of(plan))
        child = self.prepare(
            plan.child, used if isinstance(plan, nodes.Aggregate) else needed | used
        )
        match plan:
            case nodes.Project():
                values = {c.id: compile_expression(e, run.failures) for c, e in plan.values}
                return child.then(partial(Change, partial(project, values, needed)))
            case nodes.Unnest():
                read = columns_in(*plan.terms)
                source = compile_expression(plan.source, run.failures)
                ordinal = plan.ordinal.id if plan.ordinal.id in needed | read else None
                match = unnest_matcher(source, plan.element.id, ordinal)
                terms = [compile_term(term, run.failures) for term in plan.terms]
                return child.then(partial(Expand, match, terms, read, plan.outer, needed))
            case phases.Partial():
                return phases.partials(plan, child, self._room(), self._task)
            case nodes.Aggregate():
                return blocking.group(plan, child.hashed() if plan.keys else child, self._room())
            case nodes.Window():
                return blocking.window(plan, child, needed, self._room())
            case nodes.Sort():
                return blocking.sort(plan, child, needed, self._room())
            case nodes.Sample():
                if any(is_volatile(*expressions_of(node)) for node in nodes_in(plan.child)):
                    child = self._room().keep_all(child, needed)
                return sample(plan, child, run)
        assert isinstance(plan, nodes.Limit)
        return ordering.limit(plan, child, needed, self._room())

    def _scan(self, plan: nodes.Scan, sieved: tuple[Bound, ...]) -> Pipeline:
        """A morsel is a part, and its column refers to the part's documents."""
        run, table, column = self._run, plan.table, plan.column.id
        profile = run.profile
        places = {record.file: i for i, record in enumerate(table.parts)} if plan.row_id else {}
        parts, bounds = plan.joining(self._parts_of(plan), sieved), plan.bounds + sieved
        self._scanned += sum(part.decoded for part in parts)
        is_large = self._scanned > run.memory.room // 4
        selection = Usage(self._readers).selection(column) if is_large else None

        if profile is not None and not self._parts:
            profile.count(profile.parts_pruned, id(plan), len(table.parts) - len(parts))

        def read(record: PartRecord) -> Batch | None:
            part = table.part(record)
            advance("row", record.documents, record.documents)
            if is_large:
                run.memory.fits()
            if not bounds or part.may_satisfy(bounds):
                if is_large:
                    size = part.bytes_for(record, selection)
                    # What has been decoded may be other paths, so it counts for half at most.
                    run.note_undecoded(size - min(part.columns.held, size // 2))
                columns = {column: part.documents}
                if plan.row_id:
                    first = places[record.file] * nodes.PART_IDS
                    columns[plan.row_id.id] = count_from(first, record.documents)
                return Batch(record.documents, columns)
            if profile is not None:
                profile.count(profile.parts_pruned, id(plan), 1)
            return None

        is_cold = len(parts) > 1 and parts[-1].file not in table.cache
        heavy = is_cold or table.layout == "row"
        rows, size = sum(part.documents for part in parts) // max(len(parts), 1), 0
        if is_large and parts:
            largest = max(parts, key=lambda record: record.decoded)
            size = table.part(largest).bytes_for(largest, selection)
        return Pipeline(parts, read, (), heavy, rows, size)

    def _filter(self, plan: nodes.Filter, needed: set[int]) -> Pipeline:
        failures = self._run.failures
        terms = []
        bounds: list[Bound] = []
        for join, key, value, is_next in plan.sieves:
            # In a cluster, the join may be a later task's.
            if join in self._joins and (index := self._joins[join].index_of(key)) is not None:
                if index.is_bitmap or not is_next:
                    sift = partial(_sift, index, compile_expression(value, failures))
                    terms.append(Term(sift, is_optional=True))
                # A Protobuf default is in no part's statistics.
                if isinstance(value, Field) and isinstance(value.base, Column):
                    bounds += index.bounds(value.names) * (value.shape.implicit_default is None)
        terms += [Term(compile_term(t, failures), paths=deciding_paths(t)) for t in plan.terms]
        in_any_order = (len(terms) > 1 or bool(plan.sieves)) and not is_volatile(*plan.terms)
        child = self.prepare(plan.child, needed | columns_in(*expressions_of(plan)), tuple(bounds))
        filtering = Filtering(terms, needed, in_any_order)
        return child.then(partial(Change, filtering)) if terms else child

    def _join(self, plan: nodes.Join, needed: set[int]) -> Pipeline:
        if plan.parameters:
            return self.prepare(self._flattened.setdefault(id(plan), flatten(plan)), needed)
        hashed, other = (plan.left, plan.right) if plan.hashes_left else (plan.right, plan.left)
        read = needed | columns_in(*expressions_of(plan))
        join = self._lasting.get(id(plan))
        if join is None:
            join = blocking.join(plan, self.prepare(hashed, read), needed, self._room())
            if self._settled is not None and _is_lasting(hashed, self._settled):
                self._lasting[id(plan)] = join
        if plan.sieve is not None:
            self._joins[plan.sieve] = join
        return join.stream(
            Pipeline.of([]) if join.needs_no_partners else self.prepare(other, read).hashed()
        )

    def _keep(self, plan: nodes.With, above: tuple[Plan | Expr, ...]) -> Pipeline:
        reads = (n for n in nodes_in(plan.body) if isinstance(n, nodes.Read) and n.key == plan.key)
        needed = {defined.id for read in reads for _, defined in read.columns}
        first_reader, self._readers = self._readers, (*above, *nodes_in(plan.body), plan)
        try:
            kept = self._room().keep_all(self.prepare(plan.definition, needed), needed)
        finally:
            self._readers = first_reader
        if plan.number is None:
            return kept
        starts = accumulate((rows.size for rows in kept.morsels), initial=0)
        morsels = list(zip(kept.morsels, starts, strict=False))
        return replace(kept, morsels=morsels, read=partial(_numbered, plan.number.id))

    def _recursion(self, plan: nodes.Recursion) -> Pipeline:
        needed = {column.id for column in plan.columns}

        def step(last: Pipeline) -> Pipeline:
            self._kept[plan.key] = lambda: last
            return self.prepare(plan.step, needed)

        base, outer = self.prepare(plan.base, needed), self._settled
        self._settled = set(self._kept) - {plan.key} if outer is None else outer
        try:
            return recur(plan, base, step, self._room())
        finally:
            self._settled = outer
            self._kept.pop(plan.key, None)


def _is_lasting(plan: Plan, settled: set[int]) -> bool:
    """Whether its rows are the same in every round of a recursion."""
    return all(
        node.key in settled
        if isinstance(node, nodes.Read)
        else not is_volatile(*expressions_of(node))
        for node in nodes_in(plan)
    )


def _renamed(names: dict[int, int], with_errors: bool, batch: Batch) -> Batch:
    columns = {ours: batch.columns[theirs] for ours, theirs in names.items()}
    if with_errors and ERRORS in batch.columns:
        columns[ERRORS] = batch.columns[ERRORS]
    return Batch(batch.size, columns)


def _numbered(column: int, morsel: tuple[Kept, int]) -> Batch:
    batch, start = fetch(morsel[0]), morsel[1]
    numbers = integer_vector(row_range(start, start + batch.size))
    return Batch(batch.size, batch.columns | {column: numbers})


def _sift(index: KeyIndex, value: Evaluator, batch: Batch) -> Vector:
    return index.may_hold(value(batch).repeated(batch.size))
