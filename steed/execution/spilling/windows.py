"""Window functions: the rows are split by a hash of the PARTITION BY keys.

A share that is still too large is sorted, and its long partitions are computed a chunk at a time.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from steed.execution import windowing
from steed.execution.batch import Batch
from steed.execution.evaluator import compile_checked
from steed.execution.operators import Change
from steed.execution.pipeline import Pipeline
from steed.execution.room import Room
from steed.execution.spilling import sorts
from steed.execution.spilling.chunks import Chunk, LongPartition, split_where_unlike
from steed.execution.spilling.long_windows import LongWindow
from steed.execution.spilling.shuffle import Share, Shuffle, spread
from steed.execution.spool import Layout, slices
from steed.execution.windowing import Windowing
from steed.model.vectors import constant
from steed.plan.expressions import Literal, SortKey, columns_in, new_column
from steed.plan.nodes import Window, columns_of, expressions_of
from steed.plan.terms import is_volatile
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, compare
from steed_ext.logic import select
from steed_ext.memory import Rows, row_range
from steed_ext.ranking import find_peers
from steed_ext.vector import Vector


def window(plan: Window, child: Pipeline, keep: set[int], room: Room) -> Pipeline:
    run = room.run
    columns = (keep | columns_in(*expressions_of(plan))) & columns_of(plan.child)
    partition = (key for key in plan.calls[0][1].partition if not is_volatile(key))
    readers = [compile_checked(key, run.failures) for key in partition]
    heavy = _Heavy(Windowing(plan, keep, run), room.layout(keep & columns), room)
    if not readers:
        return heavy.window(child)

    def keys(batch: Batch) -> list[Vector]:
        return [read(run.raise_errors(batch)) for read in readers]

    def compute(share: Share) -> Iterator[Batch]:
        return windowing.window(plan, share.pipeline(whole=True), keep, room.for_piece()).batches()

    shuffle = Shuffle(room, room.layout(columns, is_input=True), keys).fill(child)
    shares = [share for (share,) in spread(shuffle)]
    light = Pipeline([share for share in shares if not share.is_heavy], compute, heavy=True)
    only_firsts = all(call.options[0].first_only for _, call in plan.calls)
    is_steady = not is_volatile(*expressions_of(plan))
    route = heavy.find_firsts if only_firsts and is_steady else heavy.window
    return Pipeline.union([light, *(route(s.pipeline()) for s in shares if s.is_heavy)])


class _Heavy:
    """Computes more rows than fit a piece. `passing` is for the columns that pass through."""

    def __init__(self, windowing: Windowing, passing: Layout, room: Room) -> None:
        self._windowing = windowing
        self._passing = passing
        self._room = room
        # The keys and arguments go through the sort as columns, so each is evaluated just once.
        self._inputs = {
            expr: new_column(expr.shape, "")
            for expr in windowing.columns
            if expr in windowing.partition or not isinstance(expr, Literal)
        }

    def window(self, rows: Pipeline) -> Pipeline:
        windowing, room, inputs = self._windowing, self._room, self._inputs
        keys = [*(SortKey(key, False, False) for key in windowing.partition), *windowing.order]
        keys = [key._replace(expr=inputs[key.expr]) for key in keys if key.expr in inputs]
        rows = rows.then(partial(Change, self._evaluate))
        if keys:
            layout = Layout(self._passing.columns | dict.fromkeys(c.id for c in inputs.values()))
            rows = sorts.sort(keys, rows, layout, room)
        chunks = list(chain.from_iterable(room.run.collect(rows, self._write)))
        morsels: list[tuple[Chunk, LongWindow | None, int]] = []
        for run in split_where_unlike(chunks, windowing.partition):
            long = LongWindow(LongPartition(run, windowing, room)) if len(run) > 1 else None
            morsels += ((chunk, long, i) for i, chunk in enumerate(run))
        return Pipeline(morsels, self._compute, heavy=True)

    def find_firsts(self, rows: Pipeline) -> Pipeline:
        """For `row_number() = 1`: only a row that is first within its batch need be sorted."""
        windowing = self._windowing

        def keep(are_first: bool, batch: Batch) -> Batch:
            passing, inputs = windowing.evaluate(batch)
            results = windowing.compute(inputs, 1)
            is_first = compare(EQUAL, next(iter(results.columns.values())), constant(1))
            found = select(is_first, 1 << (k.TRUE if are_first else k.FALSE))
            return (batch if are_first else passing.beside(results)).take(found)

        firsts, others = (rows.then(partial(Change, partial(keep, b))) for b in (True, False))
        return Pipeline.union([self.window(firsts), others])

    def _evaluate(self, batch: Batch) -> Batch:
        passing, inputs = self._windowing.evaluate(batch)
        places = self._windowing.columns
        named = {column.id: inputs.columns[places[expr]] for expr, column in self._inputs.items()}
        return Batch(batch.size, passing.columns | named)

    def _write(self, batch: Batch) -> list[Chunk]:
        """A chunk holds whole partitions, or else rows of just one."""
        windowing, room = self._windowing, self._room
        inputs = {expr: batch.columns[column.id] for expr, column in self._inputs.items()}
        leaves = self._passing.leaves(batch)
        offsets = find_peers(Rows([0, batch.size]), [inputs[key] for key in windowing.partition])
        cuts = {0, offsets[1], offsets[offsets.size - 2], batch.size}
        if offsets.size == 2:
            cuts.update(r[0] for r in slices([*leaves, *inputs.values()], batch.size, room.piece))
        return [
            Chunk(room.spool, leaves, inputs, windowing, row_range(start, stop))
            for start, stop in pairwise(sorted(cuts))
        ]

    def _compute(self, morsel: tuple[Chunk, LongWindow | None, int]) -> Batch:
        (chunk, long, i), windowing = morsel, self._windowing
        if long:
            results = long.compute(i)
        else:
            inputs = {windowing.columns[expr]: chunk.read(expr) for expr in self._inputs}
            results = windowing.compute(Batch(chunk.size, inputs), 1)
        return self._passing.read(chunk.passing()).beside(results)
