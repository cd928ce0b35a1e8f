"""Aggregates over the elements of one array: a list's own, or a lambda's of `unnest`."""

from dataclasses import dataclass, field
from typing import Any

from steed.model.aggregates import Columns
from steed.model.arrays import Mapper
from steed.model.shapes import INTEGER, Shape
from steed.model.vectors import constant, constant_tag, has_kind, with_errors
from steed.plan.aggregates import AGGREGATE_ALIASES, AGGREGATES, aggregate_rows
from steed.plan.expressions import Aggregation
from steed.plan.functions.function import ANY, Function, always
from steed_ext import kinds as k
from steed_ext.gather import choose, patch
from steed_ext.logic import retag, select
from steed_ext.memory import Rows
from steed_ext.nested import element_at, elements, owners
from steed_ext.summaries import count_true
from steed_ext.vector import Vector

_NO_SHORT_FORM = ("list", "first", "last", "percentile_cont", "percentile_disc")
# `list_sum(x)` is short for `list_aggregate(x, 'sum')`.
SHORT_FORMS = {
    f"list_{alias}": alias
    for alias, name in AGGREGATE_ALIASES.items()
    if AGGREGATES[name].operands == 1 and name not in _NO_SHORT_FORM
}
LONG_FORMS = ("list_aggregate", "list_aggr", "array_aggregate", "array_aggr", "aggregate")
_LISTED = ("count", "sum", "avg", "min", "max", "median", "stddev")  # For hints and the reference.


@dataclass(frozen=True)
class Reducer:
    """An Aggregation without its arguments. If there are several, the lambda gives an array."""

    shape: Shape = field(compare=False)
    name: str
    distinct: bool
    options: tuple[Any, ...]
    width: int

    @staticmethod
    def of(call: Aggregation) -> "Reducer":
        return Reducer(call.shape, call.name, call.distinct, call.options, len(call.args))


def _with_failures(result: Vector, offsets: Rows, items: Vector) -> Vector:
    """`result`, but a run that holds an error is that error."""
    if not items.first_failure():
        return result
    failed = select(items, k.FAILURES)
    return patch(result, owners(offsets).take(failed), items.take(failed))


def _reduce(reducer: Reducer, offsets: Rows, items: Vector) -> Vector:
    sound = retag(items, k.FAILURES, k.NIL)
    args: Columns = [sound]
    if reducer.width > 1:
        args = [element_at(sound, constant(i)) for i in range(reducer.width)]
    result = aggregate_rows(
        reducer.name, reducer.distinct, reducer.options, owners(offsets), offsets.size - 1, args
    )
    return _with_failures(result, offsets, items)


def _over_list(reducer: Reducer, arrays: Vector) -> Vector:
    offsets, items = elements(arrays, 0)
    refused = k.VALUES & ~AGGREGATES[reducer.name].accepts
    result = _reduce(reducer, offsets, retag(items, refused, k.WRONG_KIND))
    if arrays.kinds == k.ARRAYS:
        return result
    return choose(has_kind(arrays, k.ARRAYS), result, constant_tag(k.NIL))


def _unnested(values: Vector, mapper: Mapper) -> tuple[Rows, Vector]:
    offsets, items = elements(values, k.VALUES)
    return offsets, mapper(items, offsets)


def _keeping_errors(values: Vector, result: Vector) -> Vector:
    return with_errors(result, values)


def _over_unnest(reducer: Reducer, values: Vector, mapper: Mapper) -> Vector:
    return _keeping_errors(values, _reduce(reducer, *_unnested(values, mapper)))


def _count_passing(values: Vector, test: Mapper) -> Vector:
    offsets, truths = _unnested(values, test)
    return _keeping_errors(values, _with_failures(count_true(offsets, truths), offsets, truths))


def _shape_of(reducer: Reducer, *_: Shape) -> Shape:
    return reducer.shape


FUNCTIONS: dict[str, Function] = {
    "list_aggregate": Function(
        (k.ARRAYS,),
        _shape_of,
        _over_list,
        doc="The named aggregate of the elements. `list_sum(list)` is short for"
        " `list_aggregate(list, 'sum')`, and so for every aggregate of one value.",
        parameters="list, name[, constant]",
        aliases=(*LONG_FORMS[1:], *(f"list_{name}" for name in _LISTED)),
        takes_constants=False,
    ),
    "over unnest": Function(
        (ANY, ANY),
        _shape_of,
        _over_unnest,
        takes_constants=False,
        failures={
            k.WRONG_KIND: (
                "elements that it cannot order, being of unlike kinds",
                "use as_number or as_string, which give NULL for other kinds; or test typeof",
            )
        },
    ),
    "count passing": Function((ANY, ANY), always(INTEGER), _count_passing, takes_constants=False),
    # Each fails the rows that an aggregate would refuse.
    **{
        f"only {function.accepts}": Function((function.accepts,), lambda s: s, lambda v: v)
        for function in AGGREGATES.values()
    },
}
