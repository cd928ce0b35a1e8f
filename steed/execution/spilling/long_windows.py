"""Window functions on a partition that is too long to hold, a chunk at a time.

The ordinary kernels get the chunks in which the frames start or stop. The chunks between those, a
*gap*, are wholly in or out of each frame, so a few rows that have the same effect stand for them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

from steed.execution.batch import Batch
from steed.execution.spilling.chunks import Chunk, LongPartition, Stretch, distinct, search
from steed.execution.spool import pack_rows
from steed.execution.windowing import Partitioned
from steed.model import aggregates
from steed.model.aggregates import Columns, State, Wrapper
from steed.model.framing import merge_blocks
from steed.model.numbers import cast, negative
from steed.model.vectors import coalesce, constant, has_kind, keep_kinds, strict
from steed.model.windows import UNBOUNDED, Partitions, without_repeats
from steed.plan.aggregates import AGGREGATES, aggregate_rows, new_state, settings_in
from steed.plan.expressions import Literal, WindowCall, children, show
from steed.plan.windows import WINDOW_FUNCTIONS, WindowOptions
from steed_ext import kinds as k
from steed_ext.arithmetic import ADD, SUBTRACT, calculate
from steed_ext.blocks import unpack
from steed_ext.compare import GREATER, compare
from steed_ext.frames import Frames
from steed_ext.gather import concat
from steed_ext.logic import select
from steed_ext.memory import Rows, bytes_in_use, row_range
from steed_ext.nested import owners
from steed_ext.objects import to_objects
from steed_ext.pairing import integer_rows
from steed_ext.selection import count_from
from steed_ext.sliding import sums
from steed_ext.vector import Vector, integer_vector, tag_vector

# From a chunk's number, a call's result for its rows.
Compute = Callable[[int], Vector]

_ZERO = constant(0)
_STATE_COPIES = 3  # Of what a state holds, while it finishes.

# What stands for a chunk: its result, as one more value; its number of values, to be summed; the
# row that the result is from; or a partial result, to be merged.
_EXTREMES = frozenset(("min", "max", "bool_and", "bool_or"))
_COUNTS = frozenset(("count", "count_if"))
_PICKS_VALUE = frozenset(("any_value", "arg_min", "arg_max"))
_PICKS = _PICKS_VALUE | {"first", "last", "arg_min_null", "arg_max_null"}
_MERGES = frozenset(("sum of intervals", "avg", "product", "corr")) | {
    f"{name}_{kind}" for name in ("var", "stddev", "covar") for kind in ("samp", "pop")
}
_FIXED_SIZE = _EXTREMES | _COUNTS | _PICKS | _MERGES | {"sum", "approx_count_distinct"}


class LongWindow:
    """Making one reads the partition, for what its calls must know of all the chunks."""

    def __init__(self, partition: LongPartition) -> None:
        self._partition = partition
        self._calls = {c: _prepare(partition, c) for c in partition.windowing.calls.values()}

    def compute(self, i: int) -> Batch:
        size = self._partition.chunks[i].size
        return self._partition.windowing.results(size, lambda c: self._calls[c](i).repeated(size))


def _prepare(partition: LongPartition, call: WindowCall) -> Compute:
    options: WindowOptions = call.options[0]
    if options.aggregate is None:
        function = WINDOW_FUNCTIONS[call.name]
        if function.picks:
            picking = _Picking(partition, call)
            return picking.in_frame if function.framed else picking.neighbour
        return lambda i: function.kernel(
            Stretch(partition, i), *map(partition.chunks[i].read, call.args)
        )
    if options.frame.is_whole(bool(call.order)):
        return _aggregate_all(partition, call)
    aggregate = _Aggregating(partition, call)
    if aggregate.can_condense or UNBOUNDED not in (-(options.frame.start or 0), options.frame.end):
        return aggregate.compute
    return _compute_whole(partition, call)


def _aggregate_all(partition: LongPartition, call: WindowCall) -> Compute:
    options: WindowOptions = call.options[0]
    make = partial(new_state, call.name, options.distinct, options.aggregate or (), len(call.args))
    state, before = make(), bytes_in_use()

    def add(chunk: Chunk, start: int) -> None:
        args = list(map(chunk.read, call.args))
        if not AGGREGATES[call.name].ordered:
            return state.update(None, 1, args, chunk.size)
        own = make()  # The few rows that it keeps would keep their whole chunk.
        own.update(None, 1, [*args, count_from(start, chunk.size)], chunk.size)
        return state.merge(None, 1, *_copied([own.partial(1)], Rows([0])))

    for chunk, start in zip(partition.chunks, partition.starts, strict=False):
        add(chunk, start)
        if options.distinct or call.name not in _FIXED_SIZE:
            held = _STATE_COPIES * (bytes_in_use() - before)
            partition.room.insist(held, f"the values of {show(call)}")
    result = partition.windowing.label(call, state.finish(1))
    first = partition.chunks[0]
    first.add(call, result, Rows([0]))
    return lambda _: first.read(call).as_constant()


def _compute_whole(partition: LongPartition, call: WindowCall) -> Compute:
    """For an aggregate that needs each value of an unbounded frame. Other columns stay on disk."""
    chunks, windowing = partition.chunks, partition.windowing
    exprs = [e for e in children(call) if e in call.partition or not isinstance(e, Literal)]
    partition.insist(range(len(chunks)), exprs or call.args, f"the partition of {show(call)}")
    inputs = {windowing.columns[e]: concat([chunk.read(e) for chunk in chunks]) for e in exprs}
    share = Partitioned(windowing, Batch(partition.size, inputs), 1)
    result = windowing.label(call, share.compute(call))
    for chunk, (start, stop) in zip(chunks, pairwise(partition.starts), strict=True):
        chunk.add(call, result, row_range(start, stop))
    return lambda i: chunks[i].read(call)


class _Reach:
    """The chunks that one chunk's frames start or stop inside, and the gaps between."""

    def __init__(self, partition: LongPartition, i: int, call: WindowCall) -> None:
        frame = call.options[0].frame
        targets = call.args[len(call.args) - frame.targets :]
        frames = Stretch(partition, i).frames(frame, list(map(partition.chunks[i].read, targets)))
        starts = integer_vector(Rows(partition.starts))
        stops = integer_vector(Rows(partition.starts[1:]))
        self._edges: list[tuple[Rows, Vector]] = []  # Each one's chunk, and its row in that.
        cuts, self.entered = set[int](), set[int]()
        for rows in (integer_vector(rows) for span in frames.bounds for rows in span):
            chunks = search(stops, rows, True)
            within = calculate(SUBTRACT, rows, starts.take(chunks))
            self._edges.append((chunks, within))
            cuts |= distinct(chunks)
            inside = select(compare(GREATER, within, _ZERO), 1 << k.TRUE)
            self.entered |= distinct(chunks.take(inside))
        self._cuts = sorted(cuts | {chunk + 1 for chunk in self.entered})
        self.gaps = [range(a, b) for a, b in pairwise(self._cuts) if a not in self.entered]

    def gather(
        self, read: Callable[[int], Columns], condense: Callable[[range], Columns]
    ) -> tuple[Frames, list[Vector]]:
        """The frames, in the rows that are read and those that stand for the gaps."""
        pieces = [
            read(a) if a in self.entered else condense(range(a, b)) for a, b in pairwise(self._cuts)
        ] or [condense(range(0))]
        bases = [0] * (self._cuts[-1] + 1)
        sizes = accumulate((piece[0].size for piece in pieces), initial=0)
        for cut, base in zip(self._cuts, sizes, strict=False):
            bases[cut] = base
        starts = integer_vector(Rows(bases))
        edges = [integer_rows(calculate(ADD, starts.take(c), within)) for c, within in self._edges]
        return Frames(list(zip(edges[::2], edges[1::2], strict=True))), _joined(pieces)


def _joined(pieces: Sequence[Columns]) -> list[Vector]:
    return [concat(list(column)) for column in zip(*pieces, strict=True)]


def _copied(columns: Columns, rows: Rows) -> list[Vector]:
    """Rows that do not keep the rest of their chunk in memory."""
    return unpack(pack_rows([*columns], rows), len(columns))[1]


def _greatest(integers: Vector) -> int:
    state = aggregates.extreme(1)
    state.update(None, 1, [keep_kinds(integers, 1 << k.INTEGER)], integers.size)
    found = to_objects(state.finish(1))[0]
    return max(found, 0) if isinstance(found, int) else 0


class _Picking:
    """A function that gives the nth value from one end. Only n values of a gap can matter."""

    def __init__(self, partition: LongPartition, call: WindowCall) -> None:
        self._partition = partition
        self._call = call
        self._ignore_nulls = call.options[0].ignore_nulls
        self._args = call.args[: len(call.args) - call.options[0].frame.targets]
        self._kernel = partial(WINDOW_FUNCTIONS[call.name].kernel, ignore_nulls=self._ignore_nulls)
        self._what = f"the rows that {show(call)} reaches"
        self._counts = [chunk.size for chunk in partition.chunks]
        if self._ignore_nulls:
            self._counts = partition.room.run.each(
                partition.chunks, lambda chunk: select(chunk.read(call.args[0]), k.VALUES).size
            )

    def _end(self, count: int, is_last: bool, gap: range) -> Columns:
        """The first or the last `count` values."""
        wanted: dict[int, int] = {}
        for i in gap[::-1] if is_last else gap:
            if not count:
                break
            if self._counts[i]:
                wanted[i] = min(count, self._counts[i])
                count -= wanted[i]
        chunks, arg = self._partition.chunks, self._args[0]
        weights = (chunks[i].weight([arg]) * n // chunks[i].size for i, n in wanted.items())
        self._partition.room.insist(sum(weights), self._what)
        found = [tag_vector(k.NIL, 0)]
        for i in sorted(wanted):
            values = chunks[i].read(arg)
            rows = select(values, k.VALUES) if self._ignore_nulls else row_range(0, values.size)
            start = rows.size - wanted[i] if is_last else 0
            found += _copied([values], rows.slice(start, start + wanted[i]))
        return [concat(found)]

    def in_frame(self, i: int) -> Vector:
        partition, chunks = self._partition, self._partition.chunks
        place = list(map(chunks[i].read, self._args[1:]))
        reach = _Reach(partition, i, self._call)
        partition.insist(reach.entered, self._args[:1], self._what)
        end = partial(self._end, _greatest(*place) if place else 1, self._call.name == "last_value")
        frames, values = reach.gather(lambda j: [chunks[j].read(self._args[0])], end)
        return self._kernel(frames, *values, *place)

    def neighbour(self, i: int) -> Vector:
        chunks = self._partition.chunks
        values, distance, default = map(chunks[i].read, self._args)
        back, ahead = _greatest(distance), _greatest(negative(distance))
        if self._call.name == "lead":
            back, ahead = ahead, back
        (before,) = self._end(back, True, range(i))
        (after,) = self._end(ahead, False, range(i + 1, len(chunks)))

        def padded(arg: Vector) -> Vector:
            return concat([tag_vector(k.NIL, before.size), arg, tag_vector(k.NIL, after.size)])

        own = row_range(before.size, before.size + values.size)
        values = concat([before, values, after])
        around = Partitions(Rows([0, values.size]), row_range(0, values.size), [])
        found = self._kernel(around, values, padded(distance), padded(default))
        return found.repeated(values.size).take(own)


class _Merging(Wrapper):
    """Takes partial results for rows."""

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        self.merge(groups, size, columns[0])


class _Aggregating:
    """An aggregate over frames."""

    def __init__(self, partition: LongPartition, call: WindowCall) -> None:
        self._partition = partition
        self._call = call
        options: WindowOptions = call.options[0]
        self._args = call.args[: len(call.args) - options.frame.targets]
        self._settings = settings_in(options.aggregate or ())
        name, (constants, _, filtered) = call.name, self._settings
        self.can_condense = (
            not constants
            and (not options.distinct or name in _EXTREMES)
            and (
                name in _PICKS | _MERGES or (name in _EXTREMES | _COUNTS | {"sum"} and not filtered)
            )
        )
        if self.can_condense:
            digests = partition.room.run.each(partition.chunks, self._digest)
            # Only the rows themselves can tell which frames fail.
            self.can_condense = all(digests)
        if self.can_condense:
            self._offsets = list(accumulate((digest[0].size for digest in digests), initial=0))
            self._digests = _copied(_joined(digests), row_range(0, self._offsets[-1]))

    def _state(self) -> State:
        return new_state(self._call.name, False, self._settings, len(self._args))

    def _read(self, chunk: Chunk) -> Columns:
        args, name = list(map(chunk.read, self._args)), self._call.name
        if name not in _COUNTS or not self.can_condense:
            return args
        truths = has_kind(args[0], k.VALUES) if name == "count" else args[0]
        return [cast(k.INTEGER, (0, 1), False, truths)]

    def _digest(self, chunk: Chunk) -> Columns:
        """The row, if any, that stands for a chunk; or no columns if the aggregate fails on it."""
        name, args, one = self._call.name, self._read(chunk), owners(Rows([0, chunk.size]))
        if name in _PICKS:
            rows = count_from(0, chunk.size)
            rows = strict(rows, args[0]) if name in _PICKS_VALUE else rows
            found = aggregate_rows(name, False, self._settings, one, 1, [rows, *args[1:]])
        elif name in _MERGES:
            found = self._partials(one, 1, args)
        else:
            found = aggregate_rows("sum" if name in _COUNTS else name, False, (), one, 1, args)
        if found.exact_kinds() & k.FAILURES:
            return []
        if name in _PICKS:
            return _copied(args, integer_rows(found.take(select(found, k.VALUES))))
        return _copied([found], Rows([0]))

    def _partials(self, groups: Rows, size: int, args: Columns) -> Vector:
        state = self._state()
        state.update(groups, size, args, groups.size)
        return state.partial(size)

    def _condense(self, gap: range) -> Columns:
        if self.can_condense:
            rows = row_range(self._offsets[gap.start], self._offsets[gap.stop])
            return [column.take(rows) for column in self._digests]
        none = [tag_vector(k.NIL, 0)] * len(self._args)
        return _joined([none, *(self._read(self._partition.chunks[i]) for i in gap)])

    def compute(self, i: int) -> Vector:
        partition, call, chunks = self._partition, self._call, self._partition.chunks
        reach = _Reach(partition, i, call)
        held = reach.entered.union(*([] if self.can_condense else reach.gaps))
        partition.insist(held, self._args, f"the frames of {show(call)}")
        if self.can_condense and call.name in _MERGES and (reach.gaps or not held):
            return self._merge(reach)
        frames, args = reach.gather(lambda j: self._read(chunks[j]), self._condense)
        if self.can_condense and call.name in _COUNTS:
            totals = sums(frames, args[0])
            return coalesce(totals, _ZERO) if call.name == "count" else totals
        return partition.windowing.aggregates[call].compute(Rows([0, args[0].size]), frames, args)

    def _merge(self, reach: _Reach) -> Vector:
        def read(i: int) -> Columns:
            chunk = self._partition.chunks[i]
            return [self._partials(row_range(0, chunk.size), chunk.size, self._read(chunk))]

        frames, partials = reach.gather(read, self._condense)
        frames, runs = without_repeats(frames)
        return merge_blocks(lambda: _Merging(self._state()), frames, partials).take(runs)
