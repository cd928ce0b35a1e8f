"""The answer to a query, in each of its forms."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from itertools import chain
from threading import Event
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from steed.execution.planner import Execution
from steed.model.arrays import make_objects
from steed.model.errors import UsageError, user_errors
from steed.model.shapes import Shape
from steed.plan.nodes import Output
from steed_ext import kinds as k
from steed_ext.gather import concat
from steed_ext.json_writer import json_lines
from steed_ext.logic import retag
from steed_ext.memory import Buffer, row_range
from steed_ext.nested import field
from steed_ext.objects import to_objects
from steed_ext.vector import Vector

if TYPE_CHECKING:
    import pyarrow

# Rows are assembled in small lots, so that each reuses the last one's memory.
_OBJECT_ROWS = 256
_TEXT_BYTES = 1_500_000


class _Column(NamedTuple):
    name: str
    output: int
    key: str | None  # Within the output, if that is a star.
    shape: Shape


class Result:
    """Rows that can be read any number of times, in any form, and are the same each time.

    Groups, joins' hash tables and sorts are computed by `sql`; the rest as it is read.
    """

    def __init__(self, outputs: tuple[Output, ...], execution: Execution) -> None:
        self._outputs = outputs
        self._execution = execution

    def __repr__(self) -> str:
        return f"<steed.Result with columns {self.columns}>"

    @cached_property
    def _columns(self) -> list[_Column]:
        columns = []
        for i, (name, expr, star) in enumerate(self._outputs):
            fields, others, _ = expr.shape.inside if star else ({}, None, None)
            if fields and others is None:
                columns += [_Column(key, i, key, shape) for key, shape in fields.items()]
            else:
                columns.append(_Column(name, i, None, expr.shape))
        taken = {column.name for column in columns}
        if len(taken) < len(columns):
            seen = set()
            for i, column in enumerate(columns):
                if column.name in seen:
                    suffixed = (f"{column.name}_{n}" for n in range(1, len(columns) + 1))
                    name = next(name for name in suffixed if name not in taken)
                    taken.add(name)
                    columns[i] = column._replace(name=name)
                seen.add(column.name)
        return columns

    @property
    def columns(self) -> list[str]:
        """The names of the columns. Those of `*` are the table's top-level keys."""
        return [column.name for column in self._columns]

    def _split(self, outputs: list[Vector], size: int = 0) -> list[Vector]:
        return [
            outputs[c.output] if c.key is None else field(outputs[c.output], (c.key,))
            for c in self._columns
        ]

    def _as_documents(self, outputs: list[Vector], size: int) -> Vector:
        if len(outputs) == 1 and self._outputs[0].star:
            return outputs[0]
        # A key of `*` that a document lacks stays out; any other missing value is null.
        vectors = [
            vector if column.key is not None else retag(vector, 1 << k.MISSING, k.NIL)
            for column, vector in zip(self._columns, self._split(outputs), strict=True)
        ]
        return make_objects(self.columns, vectors, size)

    def _lots(self, lot_rows: Callable[[], int]) -> Iterator[Vector]:
        """The rows as unassembled objects, a few at a time."""
        for rows in self._execution.stream(self._as_documents):
            start = 0
            while start < rows.size:
                stop = min(start + lot_rows(), rows.size)
                yield rows.take(row_range(start, stop))
                start = stop

    def _lots_of_dicts(self) -> Iterator[list[dict[str, Any]]]:
        with user_errors():
            yield from map(to_objects, self._lots(lambda: _OBJECT_ROWS))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each row as a dict, streamed."""
        return chain.from_iterable(self._lots_of_dicts())

    def fetchall(self) -> list[tuple[Any, ...]]:
        """Every row as a tuple."""
        rows: list[tuple[Any, ...]] = []
        with user_errors():
            for vectors in self._execution.collect(self._split):
                rows += zip(*map(to_objects, vectors), strict=True)
        return rows

    def to_arrow(self) -> pyarrow.Table:
        """Every row, as a pyarrow Table."""
        from steed.model.arrow import to_table

        with user_errors():
            batches = self._execution.collect(lambda outputs, _: outputs)
            outputs = [concat([batch[i] for batch in batches]) for i in range(len(self._outputs))]
            return to_table(self.columns, self._split(outputs), [c.shape for c in self._columns])

    def write_json_lines(self, file: IO[bytes]) -> None:
        """Stream each row to a binary file as a line of JSON."""
        write_rendered(self, file, json_lines)


def write_rendered(result: Result, file: IO[bytes], kernel: Callable[[Vector], Buffer]) -> None:
    """Stream a result through a kernel that turns rows into bytes, on all threads."""
    if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
        raise UsageError("expected a binary file", hint='open it with "wb"')
    lot_rows = _OBJECT_ROWS

    def render(rows: Vector) -> Buffer:
        nonlocal lot_rows
        data = kernel(rows)
        lot_rows = max(_TEXT_BYTES * rows.size // max(len(data), 1), 1)
        return data

    lots = result._lots(lambda: lot_rows)
    with user_errors(), closing(result._execution.workers.map(render, lots, Event())) as rendered:
        for data in rendered:
            file.write(data)
