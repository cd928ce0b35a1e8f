"""Chooses how an aggregate is computed over the frames of a window."""

from collections.abc import Callable
from functools import partial

from steed.execution.jobs import checkpoint
from steed.model import framing
from steed.model.errors import DataError
from steed.model.windows import only_rows, without_repeats
from steed.plan.aggregates import AGGREGATES, aggregate_rows, settings_in
from steed.plan.expressions import WindowCall, show
from steed.plan.windows import WindowOptions
from steed_ext import kinds as k
from steed_ext import moments
from steed_ext.frames import Frames
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.logic import select
from steed_ext.memory import Rows
from steed_ext.nested import owners
from steed_ext.vector import Vector, integer_vector

# An aggregate that must read each frame anew reads so many rows at a time, and so many in all.
FRAME_ROWS = 1 << 16
MOST_FRAME_ROWS = 500_000_000

Kernel = Callable[..., Vector | None]

# These give the same with DISTINCT as without.
_IGNORE_REPEATS: dict[str, Kernel] = {
    **dict.fromkeys(("min", "bool_and"), partial(framing.extreme, -1)),
    **dict.fromkeys(("max", "bool_or"), partial(framing.extreme, 1)),
    "approx_count_distinct": framing.distinct_count,
}
_DISTINCT_KERNELS = _IGNORE_REPEATS | dict.fromkeys(("count", "count rows"), framing.distinct_count)
_KERNELS: dict[str, Kernel] = _IGNORE_REPEATS | {
    "count": framing.count,
    "count_if": framing.count_true,
    "sum": framing.total,
    "arg_min": partial(framing.at_extreme, -1),
    "arg_max": partial(framing.at_extreme, 1),
    "arg_min_null": partial(framing.extreme, -1),
    "arg_max_null": partial(framing.extreme, 1),
    "first": partial(framing.pick, False, False),
    "last": partial(framing.pick, True, False),
    "any_value": partial(framing.pick, False, True),
    "corr": partial(framing.spread, moments.CORRELATION, False),
    **{
        f"{name}_{kind}": partial(framing.spread, statistic, kind == "samp")
        for name, statistic in (
            ("var", moments.VARIANCE),
            ("stddev", moments.DEVIATION),
            ("covar", moments.COVARIANCE),
        )
        for kind in ("samp", "pop")
    },
    **dict.fromkeys(
        ("median", "quantile_cont", "percentile_cont"), partial(framing.quantiles, True)
    ),
    **dict.fromkeys(
        ("quantile_disc", "percentile_disc", "approx_quantile"), partial(framing.quantiles, False)
    ),
}
_MERGE_BY_BLOCKS = frozenset(("sum", "sum of intervals", "avg", "product"))


class FramedAggregate:
    """One call, for all the shares of its window."""

    def __init__(self, call: WindowCall) -> None:
        self._call = call
        self._options: WindowOptions = call.options[0]
        self._settings = settings_in(self._options.aggregate or ())
        self._rows_read: list[int] = []

    def compute(self, offsets: Rows, frames: Frames, args: list[Vector]) -> Vector:
        """From the sorted rows of the partitions that are the runs of `offsets`."""
        name, (constants, order, filtered) = self._call.name, self._settings
        frame, distinct, function = self._options.frame, self._options.distinct, AGGREGATES[name]
        kept, size = None, args[0].size
        if filtered:
            kept, args = select(args[-1], 1 << k.TRUE), args[:-1]
        elif distinct and name not in _DISTINCT_KERNELS and frame.grows:
            # A value counts from where it first occurs in its partition.
            keys = [integer_vector(owners(offsets)), *args]
            kept, distinct = KeyTable().assign(keys, size)[1], False
        if kept is not None:
            frames, args = only_rows(frames, kept, size), [arg.take(kept) for arg in args]

        kernel = (_DISTINCT_KERNELS if distinct else _KERNELS).get(name)
        is_plain = not order and (not constants or function.constant == "fractions")
        if kernel and is_plain and (result := kernel(frames, *args, *constants)) is not None:
            return result
        if name in _MERGE_BY_BLOCKS and not distinct:
            return framing.merge_blocks(function.state, frames, args)
        return self._frame_by_frame(frames, distinct, args)

    def _frame_by_frame(self, frames: Frames, distinct: bool, args: list[Vector]) -> Vector:
        frames, runs = without_repeats(frames)
        self._rows_read.append(frames.total())
        if sum(self._rows_read) > MOST_FRAME_ROWS:
            raise DataError(
                f"{show(self._call)} would read more than the limit of {MOST_FRAME_ROWS:,} rows,"
                " as it reads each row's frame anew",
                "use smaller partitions, or a narrower frame such as ROWS 100 PRECEDING",
            )
        options = self._settings._replace(filtered=False)
        results, done = [], 0
        while done < frames.size:
            checkpoint()
            offsets, rows = frames.members(done, FRAME_ROWS)
            size, members = offsets.size - 1, [arg.take(rows) for arg in args]
            results.append(
                aggregate_rows(self._call.name, distinct, options, owners(offsets), size, members)
            )
            done += size
        return concat(results).take(runs)
