"""Aggregate states. Each can be finished, or give a partial result that another merges."""

import decimal
from collections.abc import Callable
from decimal import Decimal
from typing import Protocol

from steed.model.numbers import EXACT, calculate
from steed.model.vectors import coalesce, constant, constant_tag
from steed_ext import accumulators, arithmetic
from steed_ext import kinds as k
from steed_ext.gather import concat, patch
from steed_ext.hashing import KeyTable
from steed_ext.logic import retag, select
from steed_ext.memory import Rows
from steed_ext.nested import elements, make_nested, owners
from steed_ext.objects import from_objects, to_objects
from steed_ext.pairing import bucket, integer_rows
from steed_ext.vector import Vector, integer_vector, tag_vector


class Accumulator(Protocol):
    """See `steed_ext.accumulators`."""

    def update(self, groups: Rows | None, size: int, values: Vector, rows: int) -> None: ...
    def merge(self, groups: Rows | None, size: int, values: Vector, rows: int) -> None: ...
    def finish(self, size: int) -> Vector: ...


class ExactSum:
    """The kernel's sum of integers and floats, plus the decimals that it passes over."""

    def __init__(self) -> None:
        self._words = accumulators.Sum()
        self._decimals: dict[int, Decimal] = {}
        self._overflowed: set[int] = set()

    def update(self, groups: Rows | None, size: int, values: Vector, rows: int) -> None:
        values = values.repeated(rows)
        self._words.update(groups, size, values, rows)
        if values.has_tag(k.DECIMAL):
            found = select(values, 1 << k.DECIMAL)
            owner = [0] * found.size if groups is None else groups.take(found)
            for group, value in zip(owner, to_objects(values.take(found)), strict=True):
                try:
                    self._decimals[group] = EXACT.add(self._decimals.get(group, 0), value)
                except decimal.DecimalException:
                    self._overflowed.add(group)

    merge = update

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


class Extreme:
    """min if `sign` is -1, max if it is 1."""

    def __init__(self, sign: int) -> None:
        self._state = accumulators.Extreme(sign)

    def update(self, groups: Rows | None, size: int, values: Vector, rows: int) -> None:
        self._state.update(groups, size, values.repeated(rows), rows)

    merge = update

    def finish(self, size: int) -> Vector:
        return self._state.finish(size)


class Distinct:
    """Collects each group's distinct values, and only then feeds them to another state."""

    def __init__(self, make: Callable[[], Accumulator]) -> None:
        self._make = make
        self._seen = KeyTable()
        self._groups = [tag_vector(k.NIL, 0)]
        self._values = [tag_vector(k.NIL, 0)]

    def update(self, groups: Rows | None, size: int, values: Vector, rows: int) -> None:
        values = values.repeated(rows)
        ids = constant(0).repeated(rows) if groups is None else integer_vector(groups)
        _, new = self._seen.assign([values] if groups is None else [ids, values], rows)
        self._groups.append(ids.take(new))
        self._values.append(values.take(new))

    def merge(self, groups: Rows | None, size: int, values: Vector, rows: int) -> None:
        offsets, values = elements(values, 0)
        self.update(
            None if groups is None else groups.take(owners(offsets)), size, values, values.size
        )

    def partial(self, size: int) -> Vector:
        """An array of values for each group."""
        offsets, order = bucket(integer_rows(concat(self._groups)), size)
        return make_nested(k.ARRAY, offsets, concat(self._values).take(order))

    def finish(self, size: int) -> Vector:
        return accumulate(
            self._make(), integer_rows(concat(self._groups)), size, concat(self._values)
        )


def accumulate(state: Accumulator, groups: Rows, size: int, values: Vector) -> Vector:
    state.update(groups, size, values, values.size)
    return state.finish(size)


def accumulate_checked(
    make: Callable[[], Accumulator], accepts: int, groups: Rows, size: int, values: Vector
) -> Vector:
    """Like `accumulate`, but a group that holds a kind outside `accepts` fails."""
    wrong = k.VALUES & ~accepts
    result = accumulate(make(), groups, size, retag(values, wrong, k.NIL))
    if not values.kinds & wrong:
        return result
    failed = groups.take(select(values, wrong))
    return patch(result, failed, constant_tag(k.WRONG_KIND)) if failed.size else result
