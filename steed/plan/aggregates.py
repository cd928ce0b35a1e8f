"""The aggregate functions.

An Aggregation's `args` are its operands, then the keys of its ORDER BY, then the condition of its
FILTER if it has to be told that apart from a null. Its `options` are a `Settings`, or empty.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from steed.model import summaries
from steed.model.aggregates import (
    Columns,
    Count,
    ExactSum,
    Filtered,
    Mapped,
    Moments,
    Running,
    Sketch,
    State,
    accumulate,
    as_floats,
    extreme,
)
from steed.model.holding import Distinct
from steed.model.kinds import SCALARS
from steed.model.numbers import cast
from steed.model.shapes import BOOLEAN, FLOAT, INTEGER, STRING, Shape, array_of, object_of
from steed.model.summaries import Fractions
from steed.plan.expressions import Aggregation, Expr, SortKey
from steed_ext import kinds as k
from steed_ext import moments
from steed_ext.accumulators import Product
from steed_ext.memory import Rows
from steed_ext.objects import to_objects
from steed_ext.selection import count_from
from steed_ext.vector import Vector

_MEASURES = k.NUMBERS | k.TIMES | k.INTERVALS


class Settings(NamedTuple):
    constants: tuple[Any, ...] = ()
    order: tuple[tuple[bool, bool], ...] = ()  # (descending, nulls first) for each key.
    filtered: bool = False


@dataclass(frozen=True)
class AggregateFunction:
    accepts: int  # The kinds of each operand.
    returns: Callable[..., Shape]  # From the first operand's shape, then any constant.
    state: Callable[..., State]  # From the order, if it is `ordered`, then any constant.
    doc: str = ""  # Users can call by name just those that have one.
    parameters: str = "x"
    aliases: tuple[str, ...] = ()
    operands: int = 1
    constant: str = ""  # What may follow the operands: "fractions", "separator" or "count".
    ordered: bool = False  # The order of the rows can change the result.
    keeps_nulls: bool = False  # A row of nulls is not the same as no row.
    compares: int | None = None  # The operand whose values it puts in order.

    @property
    def accepted(self) -> tuple[int, ...]:
        """The kinds of the first arguments. The rest may have any."""
        return (self.accepts,) * self.operands


def _same(shape: Shape) -> Shape:
    return shape


def _sum_shape(shape: Shape) -> Shape:
    kinds = shape.kinds & k.NUMBERS
    return Shape(kinds | (k.NUMBERS & ~(1 << k.FLOAT) if kinds & ~(1 << k.FLOAT) else 0))


def _between(shape: Shape) -> Shape:
    """Of a value that lies between two others."""
    numbers, times = bool(shape.kinds & k.NUMBERS), bool(shape.kinds & k.TIMES)
    others = shape.kinds & SCALARS & ~(k.NUMBERS | k.TIMES)
    return Shape(numbers << k.FLOAT | times << k.TIMESTAMP | others)


def _extreme(sign: int, word: str) -> AggregateFunction:
    return AggregateFunction(
        SCALARS,
        lambda shape: shape.only(SCALARS),
        partial(extreme, sign),
        f"The {word} value, or a list of the `n` {word}.",
        "x[, n]",
        compares=0,
    )


def _truth(sign: int, doc: str) -> AggregateFunction:
    return AggregateFunction(k.BOOLEANS, lambda _: BOOLEAN, partial(extreme, sign), doc)


def _spread(statistic: int, of_sample: bool, doc: str, *aliases: str) -> AggregateFunction:
    paired = statistic in (moments.COVARIANCE, moments.CORRELATION)
    return AggregateFunction(
        k.NUMBERS,
        lambda _: FLOAT,
        lambda: Moments(moments.Spreads(statistic, of_sample)),
        doc,
        "y, x" if paired else "x",
        aliases,
        operands=1 + paired,
    )


def _quantile(continuous: bool, accepts: int, doc: str, *aliases: str) -> AggregateFunction:
    def returns(shape: Shape, fractions: Fractions) -> Shape:
        shape = _between(shape) if continuous else shape.only(accepts)
        return array_of(shape) if fractions.as_list else shape

    state = partial(summaries.quantiles, continuous)
    return AggregateFunction(
        accepts, returns, state, doc, "x, fractions", aliases, constant="fractions", compares=0
    )


def _percentile(name: str) -> AggregateFunction:
    doc = f"With `WITHIN GROUP (ORDER BY x)` after it, `{name}(x, fractions)`."
    return replace(AGGREGATES[name], doc=doc, parameters="fractions", aliases=())


def _in_order(
    returns: Callable[..., Shape], state: Callable[..., State], doc: str, **traits: Any
) -> AggregateFunction:
    return AggregateFunction(k.VALUES, returns, state, doc, ordered=True, **traits)


def _at_extreme(greatest: bool, nulls: bool, *aliases: str) -> AggregateFunction:
    word = "greatest" if greatest else "least"
    return _in_order(
        lambda shape, most=0: array_of(shape) if most else shape,
        partial(summaries.at_extreme, greatest, (1,) if nulls else (0, 1)),
        f"`x` in the row where `by` is {word}, or a list of it for the `n` {word}."
        + (" It may be null." if nulls else " Rows where `x` is null do not count."),
        parameters="x, by[, n]",
        aliases=aliases,
        operands=2,
        constant="count",
        compares=1,
    )


AGGREGATES = {
    "count": AggregateFunction(
        k.VALUES, lambda _: INTEGER, Count, "How many values are not null; with `*`, how many rows."
    ),
    # Of `count(DISTINCT (a, b))`: the arguments after the first are only there to be distinct.
    "count rows": AggregateFunction(k.VALUES, lambda _: INTEGER, Count),
    "count_if": AggregateFunction(
        k.BOOLEANS,
        lambda _: INTEGER,
        lambda: Mapped(ExactSum(), partial(cast, k.INTEGER, (0, 1), False)),
        "How many values are true.",
        aliases=("countif",),
    ),
    "approx_count_distinct": AggregateFunction(
        k.VALUES,
        lambda _: INTEGER,
        Sketch,
        "How many values are distinct, usually to within 2%, in little memory.",
    ),
    "sum": AggregateFunction(
        k.NUMBERS, _sum_shape, ExactSum, "The sum of numbers or of intervals."
    ),
    "sum of intervals": AggregateFunction(
        k.INTERVALS, lambda _: Shape(k.INTERVALS), lambda: Moments(moments.Spans(False))
    ),
    # Of numbers, it is bound as a sum over a count, and shares both with the rest of the query.
    "avg": AggregateFunction(
        k.TIMES | k.INTERVALS,
        lambda shape: _between(shape.only(k.TIMES | k.INTERVALS)),
        lambda: Moments(moments.Spans(True)),
        "The mean of numbers, of times or of intervals.",
        aliases=("mean",),
    ),
    "product": AggregateFunction(
        k.NUMBERS,
        lambda _: FLOAT,
        lambda: Mapped(Running(Product()), as_floats),
        "The product, as a float.",
    ),
    "min": _extreme(-1, "least"),
    "max": _extreme(1, "greatest"),
    "arg_min": _at_extreme(False, False, "argmin", "min_by"),
    "arg_max": _at_extreme(True, False, "argmax", "max_by"),
    "arg_min_null": _at_extreme(False, True),
    "arg_max_null": _at_extreme(True, True),
    "bool_and": _truth(-1, "Whether every value is true."),
    "bool_or": _truth(1, "Whether any value is true."),
    "var_samp": _spread(moments.VARIANCE, True, "The variance of a sample.", "variance"),
    "var_pop": _spread(moments.VARIANCE, False, "The variance of a population."),
    "stddev_samp": _spread(
        moments.DEVIATION, True, "The standard deviation of a sample.", "stddev"
    ),
    "stddev_pop": _spread(moments.DEVIATION, False, "The standard deviation of a population."),
    "covar_samp": _spread(moments.COVARIANCE, True, "The covariance of a sample."),
    "covar_pop": _spread(moments.COVARIANCE, False, "The covariance of a population."),
    "corr": _spread(moments.CORRELATION, False, "Pearson's correlation coefficient."),
    "median": AggregateFunction(
        SCALARS,
        _between,
        partial(summaries.quantiles, True, summaries.MEDIAN),
        "The middle value. Of two, their mean; or for strings and booleans, the lesser.",
        compares=0,
    ),
    "quantile_cont": _quantile(
        True,
        _MEASURES,
        "The point a fraction of the way through the sorted values; a list for a list of them.",
    ),
    "quantile_disc": _quantile(
        False,
        SCALARS,
        "The least value that a fraction of the values do not exceed; a list for a list of them.",
        "quantile",
    ),
    "approx_quantile": _quantile(False, _MEASURES, "As `quantile_disc`: it is exact."),
    "mode": _in_order(_same, summaries.commonest, "The commonest value; in a tie, the first."),
    "histogram": AggregateFunction(
        k.VALUES,
        lambda _: object_of({}, INTEGER),
        summaries.histogram,
        "An object with the count of each value, under the value's text.",
    ),
    "first": _in_order(
        _same,
        summaries.picked,
        "The first value, even if it is null.",
        aliases=("arbitrary",),
        keeps_nulls=True,
    ),
    "last": _in_order(
        _same,
        partial(summaries.picked, last=True),
        "The last value, even if it is null.",
        keeps_nulls=True,
    ),
    "any_value": _in_order(
        _same, partial(summaries.picked, needed=(0,)), "The first value that is not null."
    ),
    "list": _in_order(
        array_of,
        summaries.listed,
        "The values as an array, nulls too.",
        aliases=("array_agg",),
        keeps_nulls=True,
    ),
    "string_agg": _in_order(
        lambda *_: STRING,
        summaries.joined,
        "The values as text, with commas or a separator between them.",
        parameters="x[, separator]",
        aliases=("group_concat", "listagg"),
        constant="separator",
    ),
}
AGGREGATES["percentile_cont"] = _percentile("quantile_cont")
AGGREGATES["percentile_disc"] = _percentile("quantile_disc")

# Each name that users can call, and its entry in AGGREGATES.
AGGREGATE_ALIASES = {
    alias: name for name, f in AGGREGATES.items() if f.doc for alias in (name, *f.aliases)
}


def settings_in(options: tuple[Any, ...]) -> Settings:
    return Settings(*options)


def aggregation(
    name: str,
    *args: Expr,
    order: Sequence[SortKey] = (),
    distinct: bool = False,
    constants: tuple[Any, ...] = (),
) -> Aggregation:
    """A call of AGGREGATES[name]. An order that cannot change its result is left out."""
    function = AGGREGATES[name]
    order = order if function.ordered else ()
    ways = tuple((key.descending, key.nulls_first) for key in order)
    operands = ", ".join(f"{{{i}}}" for i in range(len(args)))
    return Aggregation(
        function.returns(args[0].shape, *constants),
        name,
        (*args, *(key.expr for key in order)),
        distinct,
        f"{name}({'DISTINCT ' * distinct}{operands}{order_template(order, len(args))})",
        Settings(constants, ways) if constants or ways else (),
    )


def order_template(order: Sequence[SortKey], first: int) -> str:
    keys = (
        f"{{{i}}}{' DESC' * key.descending}{' NULLS FIRST' * key.nulls_first}"
        for i, key in enumerate(order, first)
    )
    return f" ORDER BY {', '.join(keys)}" if order else ""


def new_state(name: str, distinct: bool, options: tuple[Any, ...], width: int) -> State:
    """The state of an Aggregation with `width` arguments. If `ordered`, it takes places too."""
    function, (constants, order, filtered) = AGGREGATES[name], settings_in(options)
    make = partial(function.state, *[order] * function.ordered, *constants)

    def reduce(groups: Rows, size: int, columns: Columns) -> Vector:
        return accumulate(make(), groups, size, columns)

    first_places = [extreme(-1)] if function.ordered else []
    state = Distinct(width - filtered, reduce, first_places) if distinct else make()
    return Filtered(state, width - 1) if filtered else state


def aggregate_rows(
    name: str, distinct: bool, options: tuple[Any, ...], groups: Rows, size: int, args: Columns
) -> Vector:
    """An aggregate for each of `size` groups, from rows that are in order and of accepted kinds.

    A group that fails has an error that is yet to be labelled.
    """
    places = [count_from(0, groups.size)] if AGGREGATES[name].ordered else []
    return accumulate(new_state(name, distinct, options, len(args)), groups, size, [*args, *places])


def value_of_none(call: Aggregation) -> object:
    """What the aggregate gives for no rows."""
    state = new_state(call.name, call.distinct, call.options, len(call.args))
    return to_objects(state.finish(1))[0]
