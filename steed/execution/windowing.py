"""Window functions.

The keys and arguments are split by a hash of the PARTITION BY keys, into shares that threads
sort and compute apart. Other columns stay where they are, and the results go back to them. So
rows leave in the order that they came in, and rows that tie are taken in that order.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, TypeVar

from steed.execution.batch import Batch
from steed.execution.evaluator import Evaluator, compile_restricted
from steed.execution.failures import wrong_kind_in_aggregate
from steed.execution.framing import FramedAggregate
from steed.execution.grouping import failure_in, written_name
from steed.execution.ordering import sorted_rows
from steed.execution.pipeline import Pipeline, Run
from steed.execution.room import VALUE_BYTES, Room
from steed.execution.shares import Runs, deal, gather_run
from steed.model.errors import DataError
from steed.model.vectors import constant
from steed.model.windows import Frame, OrderKey, Partitions
from steed.plan.aggregates import AGGREGATES, aggregate_rows
from steed.plan.expressions import Expr, Literal, WindowCall, children, show
from steed.plan.nodes import Window
from steed.plan.windows import WINDOW_FUNCTIONS, WindowOptions
from steed_ext import kinds as k
from steed_ext.frames import Frames
from steed_ext.gather import patch
from steed_ext.hashing import KeyTable
from steed_ext.memory import Rows, row_range
from steed_ext.nested import owners
from steed_ext.pairing import bucket
from steed_ext.selection import best_rows
from steed_ext.shares import invert
from steed_ext.sorting import Sorter
from steed_ext.vector import Vector

T = TypeVar("T")

# So that a share is sorted within one core's cache. With no sort, more will fit.
SHARE_ROWS = 1 << 16
_MOST_SHARES = 64
_SHARE_BYTES = 64  # For each row of a share, which one key may make all of the rows.


class Windowing:
    """What the threads of one window operator share."""

    def __init__(self, plan: Window, keep: set[int], run: Run) -> None:
        self.run = run
        self._keep = keep
        self.calls = {column.id: call for column, call in plan.calls if column.id in keep}
        self.partition, self.order = plan.calls[0][1].partition, plan.calls[0][1].order
        self.aggregates = {
            call: FramedAggregate(call)
            for call in self.calls.values()
            if call.options[0].aggregate is not None
        }
        self._readers: dict[tuple[Expr, int], Evaluator] = {}  # By the kinds that they refuse.
        for call in self.calls.values():
            for expr, accepts in zip_longest(children(call), _accepted(call)):
                accepts = accepts or k.VALUES
                explain = partial(_wrong_input, call, expr, accepts)
                read = compile_restricted(expr, accepts, run.failures, explain)
                self._readers.setdefault((expr, expr.shape.kinds & ~accepts), read)
        self.columns = {expr: i for i, (expr, _) in enumerate(self._readers)}

    def evaluate(self, batch: Batch) -> tuple[Batch, Batch]:
        """The columns that pass through, and the keys and arguments."""
        self.run.raise_errors(batch)
        inputs = {}
        for (expr, _), read in self._readers.items():
            values = self.run.failures.check(read(batch))
            if expr in self.partition or not isinstance(expr, Literal):
                inputs[self.columns[expr]] = values.repeated(batch.size)
        kept = {column: v for column, v in batch.columns.items() if column in self._keep}
        return Batch(batch.size, kept), Batch(batch.size, inputs)

    def compute(self, inputs: Batch, threads: int) -> Batch:
        """The result of each call, for the rows of one share."""
        return self.results(inputs.size, Partitioned(self, inputs, threads).compute)

    def results(self, size: int, compute: Callable[[WindowCall], Vector]) -> Batch:
        columns = {column: self.label(call, compute(call)) for column, call in self.calls.items()}
        return Batch(size, columns)

    def label(self, call: WindowCall, values: Vector) -> Vector:
        if values.kinds & k.FAILURES:
            self.run.failures.label(values, call, partial(_failure_of, call))
        return values


class Partitioned:
    """Whole partitions, which are sorted only if a call needs it."""

    def __init__(self, windowing: Windowing, inputs: Batch, threads: int) -> None:
        self._windowing = windowing
        self._inputs = inputs
        self._size = inputs.size
        self._threads = threads
        self._in_order = not (windowing.partition or windowing.order)
        self._sorted: dict[Expr, Vector] = {}
        self._frames: dict[tuple[Frame, tuple[Expr, ...]], Frames] = {}

    def _read(self, expr: Expr) -> Vector:
        if isinstance(expr, Literal):
            return constant(expr.value)
        return self._inputs.columns[self._windowing.columns[expr]]

    def _read_sorted(self, expr: Expr) -> Vector:
        if self._in_order:
            return self._read(expr)
        if expr not in self._sorted:
            values = self._read(expr)
            self._sorted[expr] = values if values.constant else values.take(self._order[1])
        return self._sorted[expr]

    @cached_property
    def _keys(self) -> list[OrderKey]:
        return [
            (self._read(expr).repeated(self._size), descending, nulls_first)
            for expr, descending, nulls_first in self._windowing.order
        ]

    @cached_property
    def _groups(self) -> tuple[Rows, int]:
        """The number of each row's partition, and how many there are."""
        keys = [self._read(key).repeated(self._size) for key in self._windowing.partition]
        if not keys:
            return owners(Rows([0, self._size])), 1
        ids, firsts = KeyTable().assign(keys, self._size)
        return ids, firsts.size

    @cached_property
    def _order(self) -> tuple[Rows, Rows]:
        """The offsets of the partitions, and their rows."""
        if self._in_order:
            return Rows([0, self._size]), row_range(0, self._size)
        offsets, rows = bucket(*self._groups)
        if self._keys:
            sorter = Sorter(self._keys, self._size, self._size, (offsets, rows))
            rows = sorted_rows(sorter, self._size, self._windowing.run, self._threads)
        return offsets, rows

    @cached_property
    def _places(self) -> Rows:
        return invert(self._order[1])

    @cached_property
    def _partitions(self) -> Partitions:
        return Partitions(*self._order, self._keys)

    def compute(self, call: WindowCall) -> Vector:
        options: WindowOptions = call.options[0]
        if options.aggregate is not None and options.frame.is_whole(bool(call.order)):
            return self._aggregate_partitions(call, options)
        if not needs_sort(call):  # A row_number, of which only each 1 matters.
            firsts = best_rows(*self._groups, self._keys)
            return patch(constant(2).repeated(self._size), firsts, constant(1))
        count = len(call.args) - options.frame.targets
        args = list(map(self._read_sorted, call.args[:count]))
        if options.aggregate is not None:
            frames = self._framed(options.frame, call.args[count:])
            args = [arg.repeated(self._size) for arg in args]
            result = self._windowing.aggregates[call].compute(self._order[0], frames, args)
        else:
            function = WINDOW_FUNCTIONS[call.name]
            result = function.kernel(
                self._framed(options.frame, call.args[count:])
                if function.framed
                else self._partitions,
                *args,
                **({"ignore_nulls": options.ignore_nulls} if function.picks else {}),
            )
        result = result.repeated(self._size)
        return result if self._in_order else result.take(self._places)

    def _framed(self, frame: Frame, targets: tuple[Expr, ...]) -> Frames:
        if (frame, targets) not in self._frames:
            sought = [self._read_sorted(target).repeated(self._size) for target in targets]
            self._frames[frame, targets] = self._partitions.frames(frame, sought)
        return self._frames[frame, targets]

    def _aggregate_partitions(self, call: WindowCall, options: WindowOptions) -> Vector:
        ids, count = self._groups
        read, groups = self._read, ids
        if needs_sort(call):
            read, groups = self._read_sorted, owners(self._order[0])
        args = [read(arg).repeated(self._size) for arg in call.args]
        own = options.aggregate or ()
        return aggregate_rows(call.name, options.distinct, own, groups, count, args).take(ids)


def window(plan: Window, child: Pipeline, keep: set[int], room: Room) -> Pipeline:
    """The child's rows with the columns to `keep`, the calls' among them."""
    run = room.run
    windowing = Windowing(plan, keep, run)
    if not windowing.calls:
        return child

    def hold(batch: Batch) -> tuple[Batch, Batch]:
        passing, inputs = windowing.evaluate(batch)
        width = 2 * len(inputs.columns) + len(windowing.calls)
        reserve = batch.size * (VALUE_BYTES * width + _SHARE_BYTES)
        room.hold(passing, reserve, inputs.columns.values())
        return passing, inputs

    found = run.collect(child.hashed(), hold)
    if not found:
        return Pipeline.of([])
    kept = [batch for batch, _ in found]
    size = sum(batch.size for batch in kept)
    keys = [windowing.columns[key] for key in windowing.partition]
    share_rows = SHARE_ROWS * (1 if any(map(needs_sort, windowing.calls.values())) else 4)
    count = min(size // share_rows + 1, _MOST_SHARES) if keys else 1

    def each(items: Sequence[Any], work: Callable[[Any], T]) -> list[T]:
        return run.each(items, work) if count > 1 else list(map(work, items))

    dealt, places = zip(*each(found, lambda pair: deal(pair[1], keys, count)), strict=True)
    found.clear()
    shares = [i for i in range(count) if any(d.offsets[i] < d.offsets[i + 1] for d in dealt)]

    def compute(threads: int, share: int) -> Runs:
        inputs, offsets = gather_run(dealt, share)
        return Runs(windowing.compute(inputs, threads), offsets)

    if len(shares) > 1:
        results = run.each(shares, partial(compute, 1))
    else:
        results = [compute(run.workers.threads, shares[0])]

    def read(i: int) -> Batch:
        computed, rows = gather_run(results, i).batch, places[i]
        computed = computed if rows is None else computed.take(rows)
        return Batch(computed.size, kept[i].columns | computed.columns)

    return Pipeline(range(len(kept)), read, morsel_rows=size // len(kept))


def needs_sort(call: WindowCall) -> bool:
    options: WindowOptions = call.options[0]
    if options.aggregate is not None and options.frame.is_whole(bool(call.order)):
        return bool(call.order) and AGGREGATES[call.name].ordered
    return not (options.first_only and call.order)


def _accepted(call: WindowCall) -> tuple[int, ...]:
    if call.options[0].aggregate is None:
        return WINDOW_FUNCTIONS[call.name].accepts
    return AGGREGATES[call.name].accepted


def _wrong_input(call: WindowCall, arg: Expr, accepts: int) -> DataError:
    if call.options[0].aggregate is not None:
        return wrong_kind_in_aggregate(written_name(call), arg, accepts)
    return DataError(
        f"{written_name(call)} counts rows in integers, but {show(arg)} is not always one",
        f"write TRY_CAST({show(arg)} AS BIGINT)",
    )


def _failure_of(call: WindowCall, cause: int, row: int) -> DataError:
    if call.name == "ntile":
        return DataError(f"{show(call)} needs a count of at least 1")
    return failure_in(call, cause, row)
