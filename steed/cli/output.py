"""What the commands print. Users' text stays text: no control character reaches a terminal."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from typing import IO, Any

import steed

STYLES = ("table", "expanded", "jsonl", "json", "csv", "markdown")
_SHOWN_ROWS = {"table": 40, "expanded": 10}
_SHOWN_DICTS = 1000
# Controls other than the newline, the separators of lines, and the marks that reorder text.
_CONTROLS = (
    rb"[\0-\t\v-\x1f\x7f]|\xc2[\x80-\x9f]|\xd8\x9c|\xe2\x80[\x8e\x8f\xa8-\xae]|\xe2\x81[\xa6-\xa9]"
)


def note(text: str) -> None:
    """Print on standard error."""
    from steed.model.errors import printable

    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


def discard_unread() -> None:
    """After a broken pipe, of which Python would complain again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Sink(io.RawIOBase):
    """Takes whole lines of UTF-8."""

    def __init__(self, take: Callable[[bytes], object], escape: bool) -> None:
        self._take = take
        self._escape = escape

    def write(self, data: Any) -> int:
        text = bytes(data)
        if self._escape:
            text = re.sub(_CONTROLS, lambda found: b"\\u%04x" % ord(found[0].decode()), text)
        self._take(text)
        return len(data)


def binary(file: IO[Any], escape: bool = True) -> Any:
    """A binary file that writes to this one, and escapes controls if that is a terminal."""
    file.flush()
    escape = escape and file.isatty()
    if isinstance(file, io.TextIOWrapper):
        file = file.buffer
    if isinstance(file, io.TextIOBase):
        return _Sink(lambda data: file.write(data.decode()), escape)
    return _Sink(file.write, escape) if escape else file


def width_of(file: IO[Any]) -> int | None:
    """COLUMNS, or else the window's. A file or a pipe has no limit."""
    if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns):
        return int(columns)
    return (os.get_terminal_size(file.fileno()).columns or 80) if file.isatty() else None


def has_colour(file: IO[Any]) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_lines(lines: Iterable[str], file: IO[Any]) -> None:
    out = binary(file, escape=False)
    for line in lines:
        out.write(f"{line}\n".encode())
    file.flush()


def _note_formulas(written: steed.WriteSummary | None, remedy: str) -> None:
    if written and written.escaped_formulas:
        note(
            f"{written.escaped_formulas:,} of the cells would run as formulas in a spreadsheet,"
            f" and got a leading '; {remedy} leaves them as they are"
        )


def note_copy(result: steed.Result) -> None:
    """If it was a COPY that escaped formulas, say so."""
    _note_formulas(result.written, "the option ESCAPE_FORMULAS false")


def _write(result: steed.Result, destination: Any, style: str, flatten: bool, raw_csv: bool) -> int:
    options = {"flatten": flatten}
    if style == "json":
        options["array"] = True
    if style in ("csv", "tsv"):
        options["escape_formulas"] = not raw_csv
    written = result.write(destination, style, **options)
    _note_formulas(written, "--raw-csv")
    return written.rows


def show(
    result: steed.Result,
    style: str,
    file: IO[Any] | None = None,
    *,
    flatten: bool = False,
    raw_csv: bool = False,
    all_rows: bool = False,
) -> None:
    """Print in one of `STYLES`, to a text or binary file; by default to standard output."""
    file = file or sys.stdout
    note_copy(result)
    from steed import display

    if display.is_receipt(result):
        print_lines([display.DONE] * (style in _SHOWN_ROWS), file)
    elif style not in _SHOWN_ROWS:
        _write(result, binary(file), style, flatten, raw_csv)
        file.flush()
    else:
        if all_rows:
            rows = display.excerpt(result, None, flatten, longest=sys.maxsize)
        else:
            rows = display.excerpt(result, _SHOWN_ROWS[style], flatten)
        width, colour = width_of(file), has_colour(file)
        if style == "table":
            lines = display.table_lines(rows, width, colour, " (the expanded format shows all)")
        else:
            lines = display.record_lines(rows, width, colour)
        print_lines(lines, file)


def save(
    result: steed.Result,
    path: str | os.PathLike[str],
    style: str | None = None,
    *,
    flatten: bool = False,
    raw_csv: bool = False,
) -> None:
    """Write a file, by default in the format of its extension, and say so on standard error."""
    from steed.display import is_receipt
    from steed.model.kinds import plural

    note_copy(result)
    if is_receipt(result):
        note(f"the statement gives no result, so {os.fspath(path)} was not written")
        return
    rows = _write(result, path, style or format_of(path), flatten, raw_csv)
    note(f"wrote {plural(rows, 'row')} to {os.fspath(path)}")


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that the extension names, or an error."""
    from steed.writers import suffix_of, writer_for

    writer_for(path)
    return suffix_of(path)[1:]


def listing(database: steed.Database) -> list[dict[str, Any]]:
    """A row for each table, and then for each view."""
    tables = map(database.table, database.tables())
    rows = [{"name": t.name, "documents": len(t), "layout": t.layout} for t in tables]
    return rows + [{"name": name, "documents": None, "layout": "view"} for name in database.views()]


def show_dicts(rows: Iterable[dict[str, Any]], style: str) -> None:
    """A report that is no query's result, as a table or as JSON lines."""
    from steed import display

    rows, out = iter(rows), sys.stdout
    while lot := list(islice(rows, _SHOWN_DICTS)):
        if style == "jsonl":
            binary(out).write(display.json_lines_of(lot))
            continue
        lines = display.table_lines(display.excerpt_of_dicts(lot), width_of(out), has_colour(out))
        print_lines(lines, out)
        if next(rows, None):
            note(f"only the first {_SHOWN_DICTS:,} rows are shown; --format jsonl gives them all")
        return
