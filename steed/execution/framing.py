"""Aggregates over the frames of a window."""

import threading
from collections.abc import Callable
from functools import partial

from steed.execution.grouping import aggregate_rows
from steed.model.errors import Error
from steed.model.vectors import has_kind
from steed.model.windows import without_nulls
from steed.plan.windows import WindowOptions
from steed_ext import kinds as k
from steed_ext.frames import Frames
from steed_ext.gather import choose, concat
from steed_ext.hashing import KeyTable
from steed_ext.nested import owners
from steed_ext.pairing import integer_rows
from steed_ext.sliding import best_rows, sums
from steed_ext.tallies import count_distinct
from steed_ext.vector import Vector

# Without a kernel of its own, an aggregate reads about this many rows of frames at a time.
FRAME_ROWS = 1 << 16


def _count(frames: Frames, values: Vector) -> Vector:
    return without_nulls(frames, values)[0].sizes()


def _count_distinct(frames: Frames, values: Vector) -> Vector:
    frames, values = without_nulls(frames, values)
    return count_distinct(frames, KeyTable().assign([values], values.size)[0])


def _sum(frames: Frames, values: Vector) -> Vector | None:
    return None if values.kinds & k.VALUES & ~k.WORD_NUMBERS else sums(frames, values)


def _extreme(sign: int, frames: Frames, values: Vector) -> Vector:
    rows = best_rows(frames, values, sign)
    best = values.take(integer_rows(rows))
    return choose(has_kind(rows, 0), best, best) if rows.kinds & k.FAILURES else best


# By name and DISTINCT. None means that the kernel does not take these values.
_KERNELS: dict[tuple[str, bool], Callable[..., Vector | None]] = {
    ("count", False): _count,
    ("count", True): _count_distinct,
    ("sum", False): _sum,
    **{("min", distinct): partial(_extreme, -1) for distinct in (False, True)},
    **{("max", distinct): partial(_extreme, 1) for distinct in (False, True)},
}


def aggregate_frames(
    name: str, options: WindowOptions, frames: Frames, args: list[Vector], cancel: threading.Event
) -> Vector:
    kernel = _KERNELS.get((name, options.distinct))
    result = kernel(frames, *args) if kernel else None
    return _frame_by_frame(name, options, frames, args, cancel) if result is None else result


def _frame_by_frame(
    name: str, options: WindowOptions, frames: Frames, args: list[Vector], cancel: threading.Event
) -> Vector:
    runs = frames.changes()
    firsts = runs.slice(0, runs.size - 1)
    frames = Frames([(starts.take(firsts), stops.take(firsts)) for starts, stops in frames.bounds])
    results, done = [], 0
    while done < frames.size:
        offsets, rows = frames.members(done, FRAME_ROWS)
        size, members = offsets.size - 1, [arg.take(rows) for arg in args]
        results.append(
            aggregate_rows(
                name, options.distinct, options.aggregate or (), owners(offsets), size, members
            )
        )
        done += size
        if cancel.is_set():
            raise Error("the query was interrupted")
    return concat(results).take(owners(runs))
