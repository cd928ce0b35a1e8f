"""The answer to a query, in each of its forms."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import IO, TYPE_CHECKING, Any

from steed.execution.planner import Execution
from steed.model.errors import user_errors
from steed.plan.nodes import Output
from steed.rows import RowSource
from steed.writers import Destination, WriteSummary, writer_for
from steed_ext.gather import concat
from steed_ext.object_writer import iter_objects, to_objects

if TYPE_CHECKING:
    import pyarrow


class Result:
    """Rows that can be read any number of times, in any form, and are the same each time.

    Groups, joins' hash tables and sorts are computed by `sql`; the rest as it is read.
    """

    written: WriteSummary | None = None  # If the statement was a COPY.

    def __init__(self, outputs: tuple[Output, ...], execution: Execution) -> None:
        self._rows = RowSource(outputs, execution)

    def __repr__(self) -> str:
        return f"<steed.Result with columns {self.columns}>"

    @property
    def columns(self) -> list[str]:
        """The names of the columns. Those of `*` are the table's top-level keys."""
        return self._rows.names

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each row as a dict, streamed."""
        rows = self._rows
        with user_errors(), closing(rows.execution.stream(rows.as_documents)) as batches:
            for documents in batches:
                yield from iter_objects(documents)

    def fetchall(self) -> list[tuple[Any, ...]]:
        """Every row as a tuple."""
        rows: list[tuple[Any, ...]] = []
        with user_errors():
            for vectors in self._rows.execution.collect(self._rows.split):
                rows += zip(*map(to_objects, vectors), strict=True)
        return rows

    def to_arrow(self) -> pyarrow.Table:
        """Every row, as a pyarrow Table."""
        from steed.model.arrow import to_table

        rows = self._rows
        with user_errors():
            batches = rows.execution.collect(lambda outputs, _: outputs)
            outputs = [concat([batch[i] for batch in batches]) for i in range(len(rows.outputs))]
            return to_table(rows.names, rows.split(outputs), [c.shape for c in rows.columns])

    def write(self, path: Destination, format: str | None = None, **options: Any) -> WriteSummary:
        """Stream the rows to a path or a binary file, as json (lines), csv, tsv or parquet.

        By default the path's extension gives the format. A path that ends in .gz, .bz2, .xz or
        .zst is compressed, and any path is replaced only on success.
        Options: `array` for JSON; `header`, `delimiter` and `escape_formulas` for CSV;
        `compression` for Parquet.
        """
        return writer_for(path, format, **options)(self._rows)

    def write_json_lines(self, file: IO[bytes]) -> None:
        """Stream each row to a binary file as a line of JSON."""
        self.write(file, "json")
