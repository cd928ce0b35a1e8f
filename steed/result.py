"""The answer to a query, in each of its forms."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from importlib.util import find_spec
from typing import IO, TYPE_CHECKING, Any

from steed.execution.planner import Execution
from steed.model.errors import UsageError, user_errors
from steed.plan.nodes import Output
from steed.rows import RowSource
from steed.storage.store import Leases, OutdatedError
from steed.writers import Destination, WriteSummary, writer_for
from steed_ext.object_writer import iter_objects, to_objects

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    from numpy.typing import NDArray

    from steed.arrow_rows import ArrowRows

# What other libraries call things, and the way here.
_WAYS = {
    name: way
    for way, names in {
        "to_pandas()": "df fetchdf fetch_df to_df",
        "to_polars()": "pl",
        "to_arrow()": "arrow fetch_arrow_table to_arrow_table",
        "to_arrow_reader()": "fetch_record_batch fetch_arrow_reader record_batch fetch_df_chunk",
        "to_numpy()": "fetchnumpy",
        "next(iter(result)), or a cursor of steed.dbapi": "fetchone",
        "itertools.islice(result, n), or a cursor of steed.dbapi": "fetchmany",
        "columns, or a cursor of steed.dbapi": "description",
        "print(result)": "show",
        "LIMIT in the query": "head limit",
        "list(result)": "to_dicts to_pylist",
        "write(path)": "to_csv write_csv to_parquet write_parquet write_json write_ndjson",
    }.items()
    for name in names.split()
}


class Result:
    """Rows that can be read any number of times, in any form, and are the same each time.

    Groups, joins' hash tables and sorts are computed by `sql`; the rest as it is read.
    """

    written: WriteSummary | None = None  # If the statement was a COPY.
    changed: int | None = None  # If it was one that changes the database: the documents added.

    def __init__(self, outputs: tuple[Output, ...], execution: Execution) -> None:
        self._rows = RowSource(outputs, execution)

    def __repr__(self) -> str:
        return f"<steed.Result with columns {self.columns}>"

    def __str__(self) -> str:
        """A table of the first and last rows, as wide as the terminal."""
        from shutil import get_terminal_size

        from steed.display import text_table

        return text_table(self, get_terminal_size((100, 0)).columns)

    def _repr_html_(self) -> str:
        from steed.notebook import html_table

        return html_table(self._rows)

    if not TYPE_CHECKING:  # A checker would take it that every name exists.

        def __getattr__(self, name):
            way = f"; use {_WAYS[name]}" if name in _WAYS else ""
            raise AttributeError(f"a steed.Result has no attribute {name!r}{way}")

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

    @cached_property
    def _arrow(self) -> ArrowRows:
        from steed.arrow_rows import ArrowRows  # pyarrow is slow to import.

        return ArrowRows(self._rows)

    def to_arrow(self) -> pyarrow.Table:
        """Every row, as a pyarrow Table. Nested values are structs and lists."""
        with user_errors(), self._rows.execution.reading("Query"):
            return self._arrow.table(self._arrow.chunks(), range(len(self.columns)))

    def to_arrow_reader(self, batch_size: int = 1 << 17) -> pyarrow.RecordBatchReader:
        """The rows, streamed in batches of at most `batch_size`, with the schema of `to_arrow`."""
        import pyarrow

        if type(batch_size) is not int or batch_size < 1:
            raise UsageError(f"batch_size must be a whole number from 1 up, not {batch_size!r}")
        with user_errors():
            schema = self._arrow.schema
        return pyarrow.RecordBatchReader.from_batches(schema, self._arrow.batches(batch_size))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream of the rows, by which pyarrow, Polars and DuckDB read a result."""
        return self.to_arrow_reader().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> pandas.DataFrame:
        """Every row, as a pandas DataFrame.

        Integers and booleans beside nulls take pandas' nullable types, and so stay exact.
        Nested values, and columns of mixed kinds, are the Python objects that `fetchall` gives.
        """
        _require("pandas", "to_pandas")
        from steed.frames import to_pandas

        with user_errors(), self._rows.execution.reading("Query"):
            return to_pandas(self._arrow)

    def to_polars(self) -> polars.DataFrame:
        """Every row, as a Polars DataFrame with the types of `to_arrow`."""
        _require("polars", "to_polars")
        import polars

        return polars.DataFrame(self.to_arrow())

    def to_numpy(self) -> dict[str, NDArray[Any]]:
        """An array for each column, masked if it has nulls. Strings and the like are objects."""
        _require("numpy", "to_numpy")
        from steed.frames import to_numpy

        with user_errors(), self._rows.execution.reading("Query"):
            return to_numpy(self._arrow)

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


def let_go(result: Result) -> None:
    """Keep no replaced part on the disk for it. It must not be read before `take_again`."""
    if isinstance(leases := result._rows.execution.leases, Leases):
        leases.clear()


def take_again(result: Result) -> bool:
    """Whether it can still be read. It cannot if parts have left its tables since `let_go`."""
    try:
        if isinstance(leases := result._rows.execution.leases, Leases):
            leases.take_again()
    except OutdatedError:
        return False
    return True


def _require(library: str, method: str) -> None:
    if find_spec(library) is None:
        raise MissingLibraryError(f"{method} needs {library}", f"pip install {library}")


class MissingLibraryError(UsageError, ImportError):
    """An optional library that is not installed."""
