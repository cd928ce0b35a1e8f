"""What the commands print. Users' text stays text: no control character reaches a terminal."""

import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import IO, Any

import steed
from steed.model.errors import printable

_SHOWN_ROWS = 1000
_SHOWN_CHARACTERS = 2000

# DEL and the C1 controls, which JSON lets through and terminals obey.
_TERMINAL_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def note(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


class _TerminalJson(io.RawIOBase):
    def write(self, data: Any) -> int:
        escaped = _TERMINAL_CONTROLS.sub(lambda found: b"\\u00%02x" % found[0][-1], data)
        return sys.stdout.buffer.write(escaped)


def binary_output() -> IO[bytes]:
    """Standard output, for JSON text."""
    return _TerminalJson() if sys.stdout.isatty() else sys.stdout.buffer  # type: ignore[return-value]


def json_lines(documents: Iterable[dict[str, Any]]) -> None:
    for document in documents:
        members = (
            f"{json.dumps(key)}:{value if isinstance(value, Decimal) else json.dumps(value)}"
            for key, value in document.items()
        )
        print("{" + ",".join(members) + "}")


def documents(flat: Iterable[dict[str, Any]], style: str) -> None:
    """Documents that all have the same keys."""
    if style == "jsonl":
        json_lines(flat)
    elif rows := list(flat):
        table(list(rows[0]), [list(row.values()) for row in rows])


def _cell(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool | float | list | dict):
        text = json.dumps(value, ensure_ascii=False, default=str)
    else:
        text = str(Decimal(value) if isinstance(value, int) else value)
    return printable(text[:_SHOWN_CHARACTERS]) + "..." * (len(text) > _SHOWN_CHARACTERS)


def table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    shown = rows[:_SHOWN_ROWS]
    for i, name in enumerate(names):
        numeric = all(type(row[i]) in (int, float, Decimal, type(None)) for row in shown)
        grid.add_column(
            Text(printable(name)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in shown:
        grid.add_row(*(Text(_cell(value), "dim" if value is None else "") for value in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as drawn:  # Left to write it, rich would treat a closed pipe as failure.
        console.print(grid)
    sys.stdout.write(drawn.get())
    if len(rows) > len(shown):
        note(f"{len(shown):,} of {len(rows):,} rows shown; --format jsonl gives them all")


def schema(nodes: Sequence[steed.SchemaNode]) -> None:
    """A line for each path, with the count of each of its kinds, and a mark if it is simple."""
    by_path: dict[str, list[steed.SchemaNode]] = {}
    for node in nodes:
        by_path.setdefault(node.path, []).append(node)
    width = min(max(map(len, by_path), default=0), 60)
    for path, group in by_path.items():
        kinds = ", ".join(f"{node.kind} {node.count:,}" for node in group)
        mark = "s" if all(node.simple for node in group) else " "
        print(f"{mark} {printable(path):<{width}}  {kinds}")
    if leaves := [node for node in nodes if node.leaf]:
        simple = sum(node.simple for node in leaves)
        print(
            f"\ns: simple, with at most one array. {simple:,} of {len(leaves):,} leaf paths"
            f" ({simple / len(leaves):.0%}) are."
        )
