"""Draws two columns of a result, as bars or as a line."""

import json
import math
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any

import steed
from steed.cli import output
from steed.model.errors import printable
from steed.model.kinds import plural
from steed.model.widths import clipped, fitted, text_width

FORMS = ("bar", "line")
MOST_ROWS = 100_000
MOST_BARS = 50
_EPOCH = datetime(1970, 1, 1)
_LARGEST = 1e300  # Beyond this, the span of an axis would overflow.
_TICK_ROOM = 6
# In seconds, each with the length of its label.
_TIME_UNITS = ((86400, 10), (3600, 16), (60, 16), (1, 19), (0.001, 23))

Point = tuple[Any, Any]


def draw(result: steed.Result, form: str | None, x: str = "", y: str = "") -> None:
    names = result.columns
    for name in filter(None, (x, y)):
        if name not in names:
            hint = f"its columns are {', '.join(names)}"
            raise steed.UsageError(f'the last result has no column "{name}"', hint)
    if len(names) < 2:
        raise steed.UsageError("a chart needs two columns: labels or an axis, then numbers")
    x = x or names[0]
    columns = _read(result, [x, y] if y else [x, *names])
    y = y or _last_numeric(columns, x)
    if not _holds(columns[y], _is_number):
        raise steed.UsageError(f'"{y}" must hold numbers', "as_number(x) passes over other kinds")
    is_axis = _holds(columns[x], _is_number) or _holds(columns[x], _is_time)
    if form == "line" and not is_axis:
        hint = "cast it, or draw bars"
        raise steed.UsageError(f'a line needs numbers or times in "{x}"', hint)
    points = list(zip(columns[x], columns[y], strict=True))
    width = max(output.width_of(sys.stdout) or 80, 20)
    is_line = form == "line" or (form is None and is_axis and len(points) > 1)
    lines = list((_line if is_line else _bars)(points, width))
    output.print_lines([clipped(printable(f"{y} by {x}"), width), *lines], sys.stdout)
    if is_line and (unplaced := len(points) - len(_placed(points))):
        output.note(f"left out {plural(unplaced, 'row')} with NULL or an infinite value")
    if not is_line and len(points) > MOST_BARS:
        output.note(f"only the first {MOST_BARS} of {len(points):,} rows are drawn")


def _read(result: steed.Result, names: Sequence[str]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for row in islice(result, MOST_ROWS + 1):
        for name, column in columns.items():
            value = row.get(name)
            column.append(_label(value)[:200] if isinstance(value, dict | list) else value)
    if not (count := len(columns[names[0]])):
        raise steed.UsageError("the last result has no rows to draw")
    if count > MOST_ROWS:
        hint = "group it first, for example with date_trunc or round"
        raise steed.UsageError(f"a chart takes at most {MOST_ROWS:,} rows", hint)
    return columns


def _last_numeric(columns: dict[str, list[Any]], x: str) -> str:
    for name in reversed(columns):
        if name != x and _holds(columns[name], _is_number):
            return name
    hint = "select labels first and numbers after them, as in SELECT kind, count(*)"
    raise steed.UsageError(f'no column besides "{x}" holds only numbers', hint)


def _is_number(value: object) -> bool:
    return type(value) in (int, float, Decimal)


def _is_time(value: object) -> bool:
    return isinstance(value, date)


def _holds(column: Sequence[Any], test: Callable[[object], bool]) -> bool:
    values = [value for value in column if value is not None]
    return bool(values) and all(map(test, values))


def _position(value: Any) -> float:
    """Where a value lies on its axis; NaN if nowhere."""
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment - _EPOCH).total_seconds()
    number = math.nan if value is None else float(Decimal(value))
    return number if abs(number) < _LARGEST else math.nan


def _label(value: object) -> str:
    if isinstance(value, bool | dict | list):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return "NULL" if value is None else printable(str(value))


def _figure(value: Any) -> str:
    if value is None:
        return "NULL"
    if not abs(number := float(Decimal(value))) < 1e20:
        return f"{Decimal(value):.6g}"
    return f"{round(value):,}" if abs(number) >= 1e5 else f"{number:,.6g}"


def _bars(points: Sequence[Point], width: int) -> Iterator[str]:
    from rich.bar import Bar
    from rich.console import Console

    points = points[:MOST_BARS]
    labels, figures = [_label(x) for x, _ in points], [_figure(y) for _, y in points]
    sizes = [0 if math.isnan(size := _position(y)) else size for _, y in points]
    label_width = min(max(map(text_width, labels)), width // 3)
    figure_width = max(map(len, figures))
    low, high = min(0, *sizes), max(0, *sizes)
    console = Console(width=max(width - label_width - figure_width - 4, 1))
    for label, figure, size in zip(labels, figures, sizes, strict=True):
        bar = Bar(high - low, min(size, 0) - low, max(size, 0) - low)
        drawn = "".join(segment.text for segment in console.render(bar))
        yield f"{fitted(label, label_width)}  {figure:>{figure_width}}  {drawn}".rstrip()


def _placed(points: Sequence[Point]) -> list[tuple[float, float]]:
    pairs = ((_position(x), _position(y)) for x, y in points)
    return sorted(pair for pair in pairs if not math.isnan(sum(pair)))


def _line(points: Sequence[Point], width: int) -> Iterator[str]:
    """No user's text goes to plotext: only numbers, and the labels of ticks."""
    import plotext

    placed = _placed(points)
    if not placed:
        raise steed.UsageError("no row has both of its values, so there is no line to draw")
    xs, ys = map(list, zip(*_thinned(placed, 2 * width), strict=True))
    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, min(max(shutil.get_terminal_size().lines - 6, 8), 24))
    figure.draw(figure.signal(xs, ys, marker="braille").lines())
    if any(_is_time(x) for x, _ in points):
        figure.ruler("x").ticks(*_time_ticks(xs[0], xs[-1], width))
    return (line.rstrip() for line in figure.build().string(colorless=True).splitlines())


def _thinned(points: list[tuple[float, float]], slots: int) -> list[tuple[float, float]]:
    """The first, last, lowest and highest point in each slot, which draw the same line as all."""
    first, span = points[0][0], points[-1][0] - points[0][0] or 1
    groups: dict[int, list[tuple[float, float]]] = {}
    for point in points:
        groups.setdefault(int((point[0] - first) / span * slots), []).append(point)
    kept = set()
    for group in groups.values():
        by_height = sorted(group, key=lambda point: point[1])
        kept |= {group[0], group[-1], by_height[0], by_height[-1]}
    return sorted(kept)


def _time_ticks(first: float, last: float, width: int) -> tuple[list[float], list[str]]:
    """Evenly spaced whole days, minutes or smaller units, so that each label is exact."""
    unit, size = next((pair for pair in _TIME_UNITS if last - first >= 2 * pair[0]), (1e-6, 26))
    gaps = max(width // (size + _TICK_ROOM) - 1, 1)
    low, high = math.ceil(first / unit), math.floor(last / unit)
    steps = range(low, high + 1, max(math.ceil((high - low) / gaps), 1))
    places = [step * unit for step in steps] or [first]
    moments = (_EPOCH + min(timedelta(seconds=at), datetime.max - _EPOCH) for at in places)
    return places, [moment.isoformat(" ", "microseconds")[:size] for moment in moments]
