"""GROUP BY: each batch is grouped alone, and the partial results are merged by partition.

So a common key costs one row for each batch. The values of a DISTINCT aggregate are first spread
by their own hash, as one group may have them all.
"""

from dataclasses import replace
from functools import partial

from steed.execution.batch import Batch
from steed.execution.grouping import Grouping, Groups, Inputs, Places
from steed.execution.pipeline import Pipeline
from steed.execution.room import Room
from steed.execution.spilling.shuffle import Share, Shuffle, spread
from steed.execution.spool import Layout
from steed.model.numbering import Numbering
from steed.plan.aggregates import AGGREGATES
from steed.plan.nodes import Aggregate
from steed_ext.vector import Vector

_COPIES = 3  # Of a group's values, while they are merged and put in order.
_HOLDING = {"list", "string_agg", "histogram", "mode", "median"} | {
    name for name, function in AGGREGATES.items() if function.constant == "fractions"
}


def _values(columns: list[int], batch: Batch) -> list[Vector]:
    return [batch.columns[column].repeated(batch.size) for column in columns]


def _distinct_rows(columns: list[int], batches: list[Batch] | Share) -> Batch:
    seen = Numbering(len(columns))
    for batch in batches.batches() if isinstance(batches, Share) else batches:
        seen.assign(_values(columns, batch), batch.size)
    return Batch(seen.size, dict(zip(columns, seen.keys(), strict=True)))


def _shuffle(room: Room, columns: list[int], keys: list[int]) -> Shuffle:
    return Shuffle(room, Layout(dict.fromkeys(columns)), partial(_values, keys))


class Partials:
    """Partial results in a file, and their merge."""

    def __init__(self, plan: Aggregate, grouping: Grouping, room: Room) -> None:
        self._plan = plan
        self._grouping = grouping
        keys = [column.id for column, _ in plan.keys]
        self.shuffle = _shuffle(room, [*keys, *grouping.inputs], keys)

    def results(self) -> Pipeline:
        shares = [share for (share,) in spread(self.shuffle) if share.weight]
        if not (shares or self._plan.keys):  # Even no rows make one group.
            shares = [self.shuffle.share()]
        return Pipeline(shares, self._merge, heavy=True)

    def _merge(self, share: Share) -> Batch:
        groups = Groups(self._plan)
        if any(a.distinct or a.name in _HOLDING for _, a in self._plan.aggregations):
            self.shuffle.room.insist(_COPIES * share.weight, "the values of one group")
        for batch in share.batches():
            groups.add(batch)
        return self._grouping.finish(groups, final=True)


class _Spilling:
    def __init__(self, plan: Aggregate, child: Pipeline, room: Room) -> None:
        self._room = room
        self._keys = [column.id for column, _ in plan.keys]
        self.grouping = Grouping(plan, room, child)
        apart = {
            c.id for c, a in plan.aggregations if a.distinct and not AGGREGATES[a.name].ordered
        }
        calls = tuple(
            (c, replace(a, distinct=False) if c.id in apart else a) for c, a in plan.aggregations
        )
        self._plan = replace(plan, aggregations=calls)
        self._plain = {c: args for c, args in self.grouping.inputs.items() if c not in apart}
        self._partials = Partials(self._plan, self.grouping, room)
        # For each list of arguments: the aggregates that take its distinct rows, and those rows.
        self._distinct: dict[tuple[int, ...], tuple[Inputs, list[int], Shuffle]] = {}
        for column in apart:
            args = self.grouping.inputs[column]
            if tuple(args) not in self._distinct:
                columns = list(dict.fromkeys([*self._keys, *args]))
                self._distinct[tuple(args)] = {}, columns, _shuffle(room, columns, columns)
            self._distinct[tuple(args)][0][column] = args

    def add(self, batch: Batch, morsel: int) -> None:
        if self._plain or not self._distinct:
            self._add_partials(batch, self._plain, morsel)
        for _, columns, shuffle in self._distinct.values():
            shuffle.add(_distinct_rows(columns, [batch]), morsel)

    def _add_partials(self, batch: Batch, inputs: Inputs, order: int) -> None:
        if batch.size:
            groups = Groups(self._plan)
            groups.add(batch, inputs)
            self._partials.shuffle.add(self.grouping.finish(groups, final=False), order)

    def _add_distinct(
        self, inputs: Inputs, columns: list[int], numbered: tuple[int, Share]
    ) -> None:
        self._add_partials(_distinct_rows(columns, numbered[1]), inputs, -1 - numbered[0])

    def results(self) -> Pipeline:
        for inputs, columns, shuffle in self._distinct.values():
            numbered = list(enumerate(share for (share,) in spread(shuffle)))
            self._room.run.each(numbered, partial(self._add_distinct, inputs, columns))
        return self._partials.results()


class _Sink:
    def __init__(self, spilling: _Spilling) -> None:
        self._spilling = spilling
        self._places = Places()

    def consume(self, batch: Batch, morsel: int) -> None:
        first = self._places.take(batch, morsel)
        self._spilling.add(self._spilling.grouping.evaluate(batch, first), morsel)


def group(plan: Aggregate, child: Pipeline, room: Room) -> Pipeline:
    spilling = _Spilling(plan, child, room)
    room.run.fill(child, lambda: _Sink(spilling))
    return spilling.results()
