"""Writes Parquet a row group at a time. Importing this module imports pyarrow."""

import shutil
import tempfile
from contextlib import closing
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from steed.arrow_rows import ArrowRows
from steed.model.errors import DataError
from steed.rows import RowSource

_GROUP_ROWS = 1 << 17
_GROUP_BYTES = 64 << 20
_DICTIONARY_BYTES = 1 << 17  # Columns that seldom repeat soon give theirs up, which saves most.


def write_parquet(rows: RowSource, file: IO[bytes], codec: str) -> int:
    """The types are those of `to_arrow`. Returns the number of rows."""
    # A writer that fails still ends its file as if it were whole, so a pipe must not see that.
    with tempfile.TemporaryFile() as spool:
        try:
            count = _write_groups(ArrowRows(rows), spool, codec)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise DataError(f"Parquet cannot hold the result: {error}") from error
        spool.seek(0)
        shutil.copyfileobj(spool, file)
    return count


def _write_groups(rows: ArrowRows, file: IO[bytes], codec: str) -> int:
    group: list[pa.RecordBatch] = []
    count = group_rows = group_bytes = 0
    with (
        pq.ParquetWriter(
            file, rows.schema, compression=codec, dictionary_pagesize_limit=_DICTIONARY_BYTES
        ) as writer,
        closing(rows.batches()) as batches,
    ):
        for batch in batches:
            group.append(batch)
            count, group_rows = count + len(batch), group_rows + len(batch)
            group_bytes += batch.get_total_buffer_size()
            if group_rows >= _GROUP_ROWS or group_bytes >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, group_rows, group_bytes = [], 0, 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
    return count
