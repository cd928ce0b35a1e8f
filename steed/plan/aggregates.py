"""The aggregate functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from steed.model.aggregates import Accumulator, ExactSum, Extreme
from steed.model.shapes import INTEGER, Shape
from steed_ext import kinds as k
from steed_ext.accumulators import Count

SCALARS = k.VALUES & ~(k.ARRAYS | k.OBJECTS)


@dataclass(frozen=True)
class AggregateFunction:
    accepts: int
    returns: Callable[[Shape], Shape]
    state: Callable[[], Accumulator]


def _sum_shape(shape: Shape) -> Shape:
    kinds = shape.kinds & k.NUMBERS
    return Shape(kinds | (k.NUMBERS & ~(1 << k.FLOAT) if kinds & ~(1 << k.FLOAT) else 0))


def _extreme(sign: int) -> AggregateFunction:
    state = partial(Extreme, sign)
    return AggregateFunction(SCALARS, lambda shape: shape.only(SCALARS), state)


# `avg` is a sum over a count, and shares both with the rest of the query.
AGGREGATES = {
    "count": AggregateFunction(k.VALUES, lambda _: INTEGER, Count),
    "sum": AggregateFunction(k.NUMBERS, _sum_shape, ExactSum),
    "min": _extreme(-1),
    "max": _extreme(1),
}
