"""Rows as a table that fits the terminal; or, if there are too many columns, as records."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

from steed.cli.render import as_text, note
from steed.model.errors import printable

SHOWN_ROWS = 1000
SHOWN_RECORDS = 20
_LONGEST_CELL = 2000
_NARROWEST_COLUMN = 12
_GAP = "   "


def show(rows: Iterable[dict[str, Any]], names: Sequence[str] = ()) -> None:
    """`names` heads the table if no row says otherwise."""
    from rich.cells import cell_len

    first = list(islice(rows, SHOWN_ROWS + 1))
    keys = dict.fromkeys(key for row in first for key in row)
    names = list(names if keys.keys() <= set(names) else keys)
    heads = [printable(name) for name in names]
    columns = [[row.get(name) for row in first[:SHOWN_ROWS]] for name in names]
    numeric = [all(type(v) in (int, float, Decimal, type(None)) for v in c) for c in columns]
    texts = [[head, *map(_cell, column)] for head, column in zip(heads, columns, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    widths = _fit([max(map(cell_len, column)) for column in texts], numeric, room)

    shown = SHOWN_ROWS
    if widths is None:
        shown = SHOWN_RECORDS
        _print_records(first[:shown], room)
    elif names:
        lines = [
            _GAP.join(map(_pad, cells, widths, numeric)).rstrip()
            for cells in zip(*texts, strict=True)
        ]
        rule = "─" * (sum(widths) + len(_GAP) * (len(widths) - 1))
        print(lines[0], rule, *lines[1:], sep="\n")
    if len(first) > shown:
        note(f"only the first {shown:,} rows are shown; --format jsonl gives them all")


def _cell(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool | float | list | dict):
        text = json.dumps(value, ensure_ascii=False, default=as_text)
    else:
        text = as_text(Decimal(value) if isinstance(value, int) else value)
    return printable(text[:_LONGEST_CELL]) + "…" * (len(text) > _LONGEST_CELL)


def _fit(natural: list[int], numeric: list[bool], room: int) -> list[int] | None:
    """Narrow the widest columns of text until all fit; None if they cannot. Numbers stay whole."""
    room -= len(_GAP) * (len(natural) - 1)
    for cap in range(max([*natural, _NARROWEST_COLUMN]), _NARROWEST_COLUMN - 1, -1):
        widths = [n if whole else min(n, cap) for n, whole in zip(natural, numeric, strict=True)]
        if sum(widths) <= room:
            return widths
    return None


def _pad(text: str, width: int, to_right: bool = False) -> str:
    from rich.cells import cell_len, set_cell_size

    spare = width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, width - 1) + "…"
    return " " * spare + text if to_right else text + " " * spare


def _print_records(rows: list[dict[str, Any]], room: int) -> None:
    width = min(max((len(key) for row in rows for key in row), default=0), room // 3)
    for number, row in enumerate(rows, 1):
        print(f"── {number} ".ljust(room, "─"))
        for key, value in row.items():
            text = _pad(_cell(value), max(room - width - len(_GAP), 2)).rstrip()
            print(_pad(printable(key), width), text, sep=_GAP)
