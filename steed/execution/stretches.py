"""Stretches of a part over which some paths do not change, so that one row can stand for each."""

from collections.abc import Iterable
from typing import NamedTuple

from steed.execution.batch import Batch
from steed.plan.expressions import Call, Column, Expr, Field, Literal
from steed.plan.functions import FUNCTIONS
from steed_ext.memory import Rows
from steed_ext.stored import Stored

WORTHWHILE_RUN = 16  # Of rows with one key, on average: it then pays to look each run up once.
_FEWEST_ROWS = 2048  # With fewer, it is as quick to look at each.


class Path(NamedTuple):
    column: int
    names: tuple[str, ...]


def deciding_paths(*exprs: Expr) -> frozenset[Path]:
    """The paths whose values decide those of the expressions; none if anything else has a say."""
    paths, pending = set(), list(exprs)
    for expr in pending:
        if isinstance(expr, Field) and isinstance(expr.base, Column):
            paths.add(Path(expr.base.id, expr.names))
        elif isinstance(expr, Call) and not FUNCTIONS[expr.name].volatile:
            pending += expr.args
        elif not isinstance(expr, Literal):
            return frozenset()
    return frozenset(paths)


def _part_in(batch: Batch, column: int) -> Stored | None:
    documents = batch.columns[column]
    source = documents.sources[0] if documents.whole and batch.size >= _FEWEST_ROWS else None
    return source if isinstance(source, Stored) else None


def stretches(batch: Batch, paths: Iterable[Path]) -> Rows | None:
    """Their offsets, if the batch is a whole part that knows them to be few."""
    found = []
    for column, names in paths:
        if not (part := _part_in(batch, column)) or (offsets := part.runs(names)) is None:
            return None
        found.append(offsets)
    return finest(found) if found else None


def sole_texts(batch: Batch, paths: Iterable[Path]) -> tuple[bytes, ...]:
    """The one string that each path has throughout a part; none unless all of them have one."""
    found = []
    for column, names in paths:
        if not (part := _part_in(batch, column)) or (text := part.sole_text(names)) is None:
            return ()
        found.append(text)
    return tuple(found)


def finest(offsets: list[Rows]) -> Rows:
    """Offsets that cut wherever any of these do."""
    cutting = [each for each in offsets if each.size > 2] or offsets[:1]
    return cutting[0] if len(cutting) == 1 else Rows(sorted(set().union(*cutting)))


def starts_of(offsets: Rows) -> Rows:
    return offsets.slice(0, offsets.size - 1)
