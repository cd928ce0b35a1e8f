"""The window functions that are not aggregates, and what is fixed about a window call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from steed.model import windows
from steed.model.shapes import FLOAT, INTEGER, Shape, union
from steed.model.windows import Frame
from steed.plan.expressions import Expr, SortKey, WindowCall, show, verbatim
from steed.plan.functions.function import ANY, always
from steed_ext import kinds as k
from steed_ext import ranking
from steed_ext.vector import Vector

_COUNT = 1 << k.INTEGER


class WindowOptions(NamedTuple):
    """The one option of a `WindowCall`.

    The call's last arguments are the key plus or minus each offset of a RANGE frame.
    """

    frame: Frame = windows.UP_TO_PEERS
    ignore_nulls: bool = False
    aggregate: tuple[Any, ...] | None = None  # An aggregate's own options; None if it is not one.
    distinct: bool = False
    first_only: bool = False  # Of row_number: any number above 1 will do for the other rows.


@dataclass(frozen=True)
class WindowFunction:
    doc: str
    returns: Callable[..., Shape]  # From the arguments' shapes.
    kernel: Callable[..., Vector]  # From the `Partitions`, then the arguments, in sorted order.
    parameters: str = ""
    accepts: tuple[int, ...] = ()
    defaults: tuple[Any, ...] = ()  # For the last arguments, if a call leaves them out.
    aliases: tuple[str, ...] = ()
    picks: bool = False  # It gives another row's value, and its kernel takes `ignore_nulls`.
    framed: bool = False  # Its kernel takes `Frames` in place of the `Partitions`.


def _rank(doc: str, shape: Shape, measure: int, *aliases: str) -> WindowFunction:
    return WindowFunction(doc, always(shape), partial(windows.rank, measure), aliases=aliases)


def _neighbour(where: str, sign: int) -> WindowFunction:
    return WindowFunction(
        f"The value `offset` rows {where} this one, or `default` if the partition has no such row.",
        lambda value, _, default: union([value, default]),
        partial(windows.neighbour, sign),
        "value[, offset[, default]]",
        (ANY, _COUNT, ANY),
        (1, None),
        picks=True,
    )


def _end_of_frame(end: str) -> WindowFunction:
    return WindowFunction(
        f"The value in the {end} row of the frame.",
        lambda value: value,
        partial(windows.nth, end == "last"),
        "value",
        (ANY,),
        aliases=(end,),
        picks=True,
        framed=True,
    )


WINDOW_FUNCTIONS = {
    "row_number": WindowFunction(
        "The row's place in its partition, from 1.", always(INTEGER), windows.row_number
    ),
    "rank": _rank("The row number of the first row that ties with it.", INTEGER, ranking.RANK),
    "dense_rank": _rank("The rank, with no gaps after ties.", INTEGER, ranking.DENSE, "rank_dense"),
    "percent_rank": _rank("(rank - 1) / (rows in the partition - 1).", FLOAT, ranking.PERCENT),
    "cume_dist": _rank(
        "The share of the partition that comes before the row or ties with it.",
        FLOAT,
        ranking.CUMULATIVE,
    ),
    "ntile": WindowFunction(
        "Which of `count` nearly equal runs of the partition the row is in, from 1.",
        always(INTEGER),
        windows.tile,
        "count",
        (_COUNT,),
    ),
    "lag": _neighbour("before", -1),
    "lead": _neighbour("after", 1),
    "first_value": _end_of_frame("first"),
    "last_value": _end_of_frame("last"),
    "nth_value": WindowFunction(
        "The value in row `n` of the frame, from 1.",
        lambda value, _: value,
        partial(windows.nth, False),
        "value, n",
        (ANY, _COUNT),
        picks=True,
        framed=True,
    ),
}


def show_window(partition: Sequence[Expr], order: Sequence[SortKey], frame: str = "") -> str:
    keys = [
        show(key.expr) + " DESC" * key.descending + " NULLS FIRST" * key.nulls_first
        for key in order
    ]
    clauses = (
        partition and f"PARTITION BY {', '.join(map(show, partition))}",
        order and f"ORDER BY {', '.join(keys)}",
        frame,
    )
    return f" OVER ({' '.join(str(clause) for clause in clauses if clause)})"


def row_number(partition: Sequence[Expr], order: Sequence[SortKey]) -> WindowCall:
    template = verbatim("row_number()" + show_window(partition, order))
    return WindowCall(
        INTEGER, "row_number", (), template, (WindowOptions(),), tuple(partition), tuple(order)
    )
