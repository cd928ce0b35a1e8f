"""Writes Parquet a row group at a time. Importing this module imports pyarrow."""

import shutil
import tempfile
from bisect import bisect_left
from contextlib import closing
from threading import Event
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from steed.model.arrow import to_array, to_table
from steed.model.errors import DataError
from steed.rows import RowSource
from steed_ext.detached import detach
from steed_ext.gather import concat
from steed_ext.memory import Rows, row_range
from steed_ext.vector import Vector

_GROUP_ROWS = 1 << 17
_GROUP_BYTES = 64 << 20
_LOT_BYTES = 16 << 20
_FIRST_LOT_ROWS = 1024
_DICTIONARY_BYTES = 1 << 17  # Columns that seldom repeat soon give theirs up, which saves most.


def write_parquet(rows: RowSource, file: IO[bytes], codec: str) -> int:
    """The types are those of `to_arrow`. Returns the number of rows."""
    writer = _Writer(rows)
    # The destination may be a pipe, and an attempt may have to be taken back.
    with tempfile.TemporaryFile() as spool:
        try:
            while (count := writer.attempt(spool, codec)) is None:
                spool.seek(0)
                spool.truncate()
                writer.find_witnesses()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise DataError(f"Parquet cannot hold the result: {error}") from error
        spool.seek(0)
        shutil.copyfileobj(spool, file)
    return count


class _Writer:
    """A file has one schema, yet a rare value, such as a huge integer among floats, changes its
    column's type. Such *witnesses* are converted along with every lot, so that all lots agree."""

    def __init__(self, rows: RowSource) -> None:
        self._rows = rows
        self._shapes = [column.shape for column in rows.columns]
        self._witnesses = [concat([]) for _ in self._shapes]
        self._lot_rows = _FIRST_LOT_ROWS

    def _convert(self, lot: list[Vector]) -> pa.Table:
        pairs = list(zip(self._witnesses, lot, strict=True))
        vectors = [concat([values, seen]) if seen.size else values for seen, values in pairs]
        size, longest = lot[0].size, max(vector.size for vector in vectors)
        padded = [
            v if v.size == longest else concat([v, v.take(Rows([-1] * (longest - v.size)))])
            for v in vectors
        ]
        table = to_table(self._rows.names, padded, self._shapes).slice(0, size)
        if size:
            self._lot_rows = max(_LOT_BYTES * size // max(table.get_total_buffer_size(), 1), 1)
        return table

    def attempt(self, file: IO[bytes], codec: str) -> int | None:
        """None if some lot needs other types."""
        rows = self._rows
        schema = self._convert([concat([]) for _ in self._shapes]).schema
        group: list[pa.Table] = []
        count = group_rows = group_bytes = 0
        with (
            pq.ParquetWriter(
                file, schema, compression=codec, dictionary_pagesize_limit=_DICTIONARY_BYTES
            ) as writer,
            closing(rows.lots(rows.split, lambda: self._lot_rows)) as lots,
            closing(rows.execution.workers.map(self._convert, lots, Event())) as tables,
        ):
            for table in tables:
                if table.schema != schema:
                    return None
                group.append(table)
                count, group_rows = count + len(table), group_rows + len(table)
                group_bytes += table.get_total_buffer_size()
                if group_rows >= _GROUP_ROWS or group_bytes >= _GROUP_BYTES:
                    writer.write_table(pa.concat_tables(group))
                    group, group_rows, group_bytes = [], 0, 0
            if group:
                writer.write_table(pa.concat_tables(group))
        return count

    def find_witnesses(self) -> None:
        for lot in self._rows.lots(self._rows.split, lambda: self._lot_rows):
            for i, values in enumerate(lot):
                while self._add_witness(i, values):
                    pass

    def _add_witness(self, column: int, values: Vector) -> bool:
        seen, shape = self._witnesses[column], self._shapes[column]
        known = to_array(seen, shape).type

        def changes(start: int, stop: int) -> bool:
            more = concat([seen, values.take(row_range(start, stop))])
            return bool(to_array(more, shape).type != known)

        if not changes(0, values.size):
            return False
        row = bisect_left(range(values.size), True, key=lambda last: changes(0, last + 1))
        if not changes(row, row + 1):
            raise DataError(f"the values of {self._rows.names[column]} are too large for Parquet")
        self._witnesses[column] = detach(concat([seen, values.take(Rows([row]))]))
        return True
