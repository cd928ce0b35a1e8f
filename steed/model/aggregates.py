"""Aggregate states that take a fixed room for each group, and those that wrap another."""

import decimal
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Protocol

from steed.model.arrays import make_arrays
from steed.model.numbers import EXACT, calculate
from steed.model.vectors import coalesce, constant, constant_tag
from steed_ext import accumulators, arithmetic, moments, sketches
from steed_ext import kinds as k
from steed_ext.gather import patch
from steed_ext.hashing import hash_values
from steed_ext.logic import select
from steed_ext.memory import Rows
from steed_ext.nested import elements, even_offsets, make_nested, owners
from steed_ext.objects import from_objects, to_objects
from steed_ext.vector import Vector

Columns = Sequence[Vector]


class State(Protocol):
    """One aggregate's progress, for `size` groups so far. `groups` is None if all are group 0.

    `update` takes the arguments, which may be constants. A state whose result depends on the order
    of its rows takes one more column, their *places*: integers that rise in that order.
    `partial` and `finish` give a row for each group, and end the state's use. Another state can
    `merge` any of the rows of a partial result, in any order.
    """

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None: ...
    def merge(self, groups: Rows | None, size: int, partials: Vector) -> None: ...
    def partial(self, size: int) -> Vector: ...
    def finish(self, size: int) -> Vector: ...


def accumulate(state: State, groups: Rows, size: int, columns: Columns) -> Vector:
    state.update(groups, size, columns, groups.size)
    return state.finish(size)


def unpack(groups: Rows | None, arrays: Vector) -> tuple[Rows | None, Vector]:
    """The elements of arrays, each with its array's group. Any other value is one element."""
    offsets, items = elements(arrays, k.VALUES)
    return None if groups is None else groups.take(owners(offsets)), items


def as_floats(values: Vector) -> Vector:
    """Numbers that each fit in a word. A decimal beyond every float becomes infinite."""
    if not values.has_tag(k.DECIMAL):
        return values
    rows = select(values, 1 << k.DECIMAL)
    floats = from_objects([float(Decimal(value)) for value in to_objects(values.take(rows))])
    return patch(values, rows, floats)


class Count:
    def __init__(self) -> None:
        self._kernel = accumulators.Count()
        self.partial = self.finish = self._kernel.finish

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        self._kernel.update(groups, size, columns[0], rows)

    def merge(self, groups: Rows | None, size: int, partials: Vector) -> None:
        self._kernel.merge(groups, size, partials, partials.size)


class Running:
    """A kernel whose partial result is one more input for it."""

    def __init__(self, kernel: accumulators.Extreme | accumulators.Product) -> None:
        self._kernel = kernel
        self.partial = self.finish = kernel.finish

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        self._kernel.update(groups, size, columns[0].repeated(rows), rows)

    def merge(self, groups: Rows | None, size: int, partials: Vector) -> None:
        self.update(groups, size, [partials], partials.size)


def extreme(sign: int) -> State:
    """min if `sign` is -1, max if it is 1."""
    return Running(accumulators.Extreme(sign))


class Moments:
    """A kernel whose partial result is an array of words."""

    def __init__(self, kernel: moments.Spreads | moments.Spans) -> None:
        self._kernel = kernel
        self.finish = kernel.finish

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        self._kernel.update(groups, size, *(as_floats(c.repeated(rows)) for c in columns))

    def partial(self, size: int) -> Vector:
        words = self._kernel.partial(size)
        return make_nested(k.ARRAY, even_offsets(size, words.size // max(size, 1)), words)

    def merge(self, groups: Rows | None, size: int, partials: Vector) -> None:
        self._kernel.merge(groups, size, elements(partials, 0)[1])


class ExactSum:
    """The kernel's sum of integers and floats, plus the decimals that it passes over."""

    def __init__(self) -> None:
        self._words = accumulators.Sum()
        self._decimals: dict[int, Decimal] = {}
        self._overflowed: set[int] = set()

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        values = columns[0].repeated(rows)
        self._words.update(groups, size, values, rows)
        if values.has_tag(k.DECIMAL):
            found = select(values, 1 << k.DECIMAL)
            owner = [0] * found.size if groups is None else groups.take(found)
            for group, value in zip(owner, to_objects(values.take(found)), strict=True):
                try:
                    self._decimals[group] = EXACT.add(self._decimals.get(group, 0), value)
                except decimal.DecimalException:
                    self._overflowed.add(group)

    def partial(self, size: int) -> Vector:
        """The sum; or with floats, an array of it and of what was rounded off it."""
        remainders, sums = self._words.remainders(size), self.finish(size)
        return sums if remainders is None else make_arrays([sums, remainders], size)

    def merge(self, groups: Rows | None, size: int, partials: Vector) -> None:
        if partials.kinds & k.ARRAYS:
            groups, partials = unpack(groups, partials)
        self.update(groups, size, [partials], partials.size)

    def finish(self, size: int) -> Vector:
        sums = self._words.finish(size)
        if self._decimals:
            rows = Rows(list(self._decimals))
            rest = coalesce(sums.take(rows), constant(0))
            # An integer total must be free to grow past 64 bits here.
            exact = [
                EXACT.add(total, more) if isinstance(more, int) else None
                for total, more in zip(self._decimals.values(), to_objects(rest), strict=True)
            ]
            mixed = calculate(arithmetic.ADD, from_objects(self._decimals.values()), rest)
            sums = patch(sums, rows, coalesce(from_objects(exact), mixed))
        if self._overflowed:
            sums = patch(sums, Rows(list(self._overflowed)), constant_tag(k.OUT_OF_RANGE))
        return sums


class Sketch:
    """An estimate of how many values are distinct. A partial result is an array of codes."""

    def __init__(self) -> None:
        self._kernel = sketches.Sketches()

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        self._kernel.add(groups, size, sketches.codes_of(hash_values(columns[0].repeated(rows))))

    def partial(self, size: int) -> Vector:
        return make_nested(k.ARRAY, *self._kernel.codes(size))

    def merge(self, groups: Rows | None, size: int, partials: Vector) -> None:
        groups, codes = unpack(groups, partials)
        self._kernel.add(groups, size, codes)

    def finish(self, size: int) -> Vector:
        return sketches.estimate_distinct(*self._kernel.codes(size))


class Wrapper:
    """Changes only what a state is updated with."""

    def __init__(self, inner: State) -> None:
        self._inner = inner
        self.merge, self.partial, self.finish = inner.merge, inner.partial, inner.finish


class Mapped(Wrapper):
    """Feeds a state with what `change` makes of the one argument."""

    def __init__(self, inner: State, change: Callable[[Vector], Vector]) -> None:
        super().__init__(inner)
        self._change = change

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        self._inner.update(groups, size, [self._change(columns[0].repeated(rows))], rows)


class Filtered(Wrapper):
    """Feeds a state with the rows where one column is true, and without that column."""

    def __init__(self, inner: State, test: int) -> None:
        super().__init__(inner)
        self._test = test

    def update(self, groups: Rows | None, size: int, columns: Columns, rows: int) -> None:
        others = [column.repeated(rows) for column in columns]
        kept = select(others.pop(self._test), 1 << k.TRUE)
        groups = None if groups is None else groups.take(kept)
        self._inner.update(groups, size, [column.take(kept) for column in others], kept.size)
