"""The first rows of a result as an HTML table."""

from contextlib import closing
from html import escape

from steed.display import Cell, cells
from steed.model.errors import printable, user_errors
from steed.model.kinds import plural
from steed.rows import RowSource

_ROWS = 20
_COLUMNS = 100
_LONGEST_CELL = 200


def html_table(rows: RowSource) -> str:
    """It reads no further than the row after the last one shown."""
    names = rows.names[:_COLUMNS]
    found: list[tuple[Cell, ...]] = []
    lots = rows.lots(lambda outputs, _: outputs, lambda: _ROWS + 1 - len(found))
    with user_errors(), closing(lots):
        for outputs in lots:
            columns = [cells(values, _LONGEST_CELL) for values in rows.split(outputs)[:_COLUMNS]]
            found += zip(*columns, strict=True)
            if len(found) > _ROWS:
                break
    note = f"the first {_ROWS} rows" if len(found) > _ROWS else plural(len(found), "row")
    if len(rows.names) > _COLUMNS:
        note += f", {_COLUMNS} of {len(rows.names):,} columns"
    head = "".join(f"<th>{escape(printable(name))}</th>" for name in names)
    body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in found[:_ROWS])
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">\n'
        f"<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table>\n"
        f"<small>{note}</small>\n</div>"
    )


def _cell(cell: Cell) -> str:
    style = f"text-align: {'right' if cell.is_number else 'left'}" + "; opacity: 0.5" * cell.is_null
    return f'<td style="{style}">{escape(cell.text)}</td>'
