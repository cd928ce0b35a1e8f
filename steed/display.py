"""Results as text for people: a table that fits its width, or a record for each row."""

from __future__ import annotations

import json
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

from steed.model.errors import printable, user_errors
from steed.model.kinds import plural
from steed.model.widths import fitted, text_width, wrapped
from steed.rows import FlatRows
from steed_ext.json_writer import json_lines
from steed_ext.memory import Buffer, row_range
from steed_ext.objects import from_objects
from steed_ext.vector import Vector

if TYPE_CHECKING:
    from steed.result import Result

BOLD, DIM = "1", "2"
DONE = "done"
_LONGEST_CELL = 2000
_NARROWEST_COLUMN = 16
_GAP = "  "
_TOKEN = re.compile(r'"([A-Za-z_]\w*)":|"(?:[^"\\]|\\.)*"?|([,:])')


class Cell(NamedTuple):
    """Its text is safe for a terminal."""

    text: str
    is_number: bool = False
    is_null: bool = False


class Excerpt(NamedTuple):
    """The first and the last rows of a result."""

    names: list[str]
    columns: list[list[Cell]]
    first: int  # How many of the rows come before those that are left out.
    total: int

    @property
    def shown(self) -> int:
        return len(self.columns[0]) if self.columns else self.total


def text_table(result: Result, width: int | None = 100, rows: int | None = 20) -> str:
    """At most `rows` rows, in lines of at most `width` columns. None is no limit."""
    return DONE if is_receipt(result) else "\n".join(table_lines(excerpt(result, rows), width))


def is_receipt(result: Result) -> bool:
    """Whether it comes from a statement, such as DROP, that has nothing to report."""
    columns = [(column.name, column.shape.kinds) for column in result._rows.columns]
    return columns == [("Count", 0)] and not result.fetchall()


def painted(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and text else text


def _spaced(token: re.Match[str]) -> str:
    return f"{token[1]}: " if token[1] else f"{token[2]} " if token[2] else token[0]


def _cell(text: str, longest: int) -> Cell:
    """From a value's JSON text."""
    if text == "null":
        return Cell("NULL", is_null=True)
    start = text[0]
    if start == '"' and text != '"NULL"':
        text = json.loads(text)
    text, more = text[:longest], "…" * (len(text) > longest)
    if start in "[{":
        text = _TOKEN.sub(_spaced, text)
    return Cell(printable(text) + more, is_number=start not in '"[{tf')


def cells(values: Vector, longest: int = _LONGEST_CELL) -> list[Cell]:
    lines = str(memoryview(json_lines(values)), "utf-8").split("\n")[:-1]
    return [_cell(line, longest) for line in lines]


def cells_of(values: Iterable[Any], longest: int = _LONGEST_CELL) -> list[Cell]:
    return cells(from_objects(values), longest)


def json_lines_of(values: Iterable[Any]) -> Buffer:
    return json_lines(from_objects(values))


def excerpt(
    result: Result, rows: int | None, flatten: bool = False, longest: int = _LONGEST_CELL
) -> Excerpt:
    """The rows that are left out are counted, and never assembled."""
    source = FlatRows(result._rows) if flatten else result._rows
    wanted_last = 0 if rows is None else rows // 2
    wanted_first = sys.maxsize if rows is None else rows - wanted_last
    columns: list[list[Cell]] = [[] for _ in source.columns]

    def add(outputs: list[Vector], start: int, stop: int) -> None:
        if start < stop:
            taken = [vector.take(row_range(start, stop)) for vector in outputs]
            for column, values in zip(columns, source.split(taken), strict=True):
                column += cells(values, longest)

    latest: deque[tuple[list[Vector], int]] = deque()
    total = held = 0
    with user_errors(), closing(source.execution.stream(lambda *batch: batch)) as batches:
        for outputs, size in batches:
            add(outputs, 0, min(size, wanted_first - total))
            total, held = total + size, held + size
            latest.append((outputs, size))
            while latest and held - latest[0][1] >= wanted_last:
                held -= latest.popleft()[1]
        first = min(total, wanted_first)
        surplus = held - min(wanted_last, total - first)
        for outputs, size in latest:
            add(outputs, max(surplus, 0), size)
            surplus -= size
    return Excerpt(list(map(printable, source.names)), columns, first, total)


def excerpt_of_dicts(rows: Sequence[dict[str, Any]]) -> Excerpt:
    names = dict.fromkeys(key for row in rows for key in row)
    columns = [cells_of([row.get(name) for row in rows]) for name in names]
    return Excerpt(list(map(printable, names)), columns, len(rows), len(rows))


def _widths(natural: list[int], numeric: list[bool], room: int) -> list[int]:
    """For as many columns as fit, from the left. The widest give way, but numbers stay whole."""

    def capped(cap: int) -> list[int]:
        return [n if whole else min(n, cap) for n, whole in zip(natural, numeric, strict=False)]

    used = -len(_GAP)
    for count, width in enumerate(capped(_NARROWEST_COLUMN)):
        used += len(_GAP) + width
        if used > room:
            if not count:
                return [room]
            natural = natural[:count]
            break
    room -= len(_GAP) * (len(natural) - 1)
    cap = min(max(natural), room)
    while sum(capped(cap)) > room:
        cap -= 1
    return capped(cap)


def _count(rows: Excerpt) -> str:
    return plural(rows.total, "row") + f" ({rows.shown:,} shown)" * (rows.shown < rows.total)


def table_lines(
    rows: Excerpt, width: int | None, colour: bool = False, advice: str = ""
) -> Iterator[str]:
    """The `advice` is given if columns are left out."""
    room = max(width or sys.maxsize, 2)
    bold, dim = (BOLD, DIM) if colour else ("", "")
    widths: list[int] = []
    if rows.names:
        numeric = [
            any(c.is_number for c in column) and all(c.is_number or c.is_null for c in column)
            for column in rows.columns
        ]
        natural = [
            max(1, text_width(name), *(text_width(cell.text) for cell in column))
            for name, column in zip(rows.names, rows.columns, strict=True)
        ]
        widths = _widths(natural, numeric, room)

        def line(row: Iterable[Cell], style: str = "") -> str:
            texts = [
                (fitted(cell.text, size, to_right), dim if cell.is_null else style)
                for cell, size, to_right in zip(row, widths, numeric, strict=False)
            ]
            texts[-1] = texts[-1][0].rstrip(" "), texts[-1][1]
            return _GAP.join(painted(*text) for text in texts)

        yield line(map(Cell, rows.names), bold)
        yield line((Cell("─" * size) for size in widths), dim)
        for number, row in enumerate(zip(*rows.columns[: len(widths)], strict=True), 1):
            yield line(row)
            if number == rows.first and rows.shown < rows.total:
                yield line((Cell("⋮") for _ in widths), dim)
    footer = _count(rows)
    if left_out := rows.names[len(widths) :]:
        footer += f"; {plural(len(left_out), 'column')} left out{advice}: {', '.join(left_out)}"
    for text in wrapped(footer, room, most_lines=3):
        yield painted(text, dim)


def record_lines(rows: Excerpt, width: int | None, colour: bool = False) -> Iterator[str]:
    """A line for each column of each row, or several if its value is long."""
    room = max(width or sys.maxsize, 8)
    bold, dim = (BOLD, DIM) if colour else ("", "")
    indent = min(max(map(text_width, rows.names), default=0), room // 2)
    labels = [painted(fitted(name, indent), bold) for name in rows.names]
    for i, row in enumerate(zip(*rows.columns, strict=True)):
        if i == rows.first and rows.shown < rows.total:
            yield painted("⋮", dim)
        number = i + 1 if i < rows.first else i + 1 + rows.total - rows.shown
        yield painted(f"── {number:,} ".ljust(width or 40, "─"), dim)
        for label, cell in zip(labels, row, strict=True):
            for n, text in enumerate(wrapped(cell.text, room - indent - len(_GAP))):
                yield (" " * indent if n else label) + _GAP + painted(text, dim * cell.is_null)
    yield painted(_count(rows), dim)
