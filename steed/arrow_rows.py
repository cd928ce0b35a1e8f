"""A query's rows as Arrow batches of one schema. Importing this module imports pyarrow."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from typing import TypeVar

import pyarrow as pa

from steed.model.arrow import Findings, Place, open_places, survey, to_array, to_batch
from steed.model.errors import DataError, user_errors
from steed.rows import RowSource
from steed_ext.gather import concat
from steed_ext.memory import row_range
from steed_ext.vector import Vector

T = TypeVar("T")

_LOT_BYTES = 16 << 20
_FIRST_LOT_ROWS = 1024
_LEAST_CHUNK_ROWS = 1 << 13  # Smaller batches are joined, as each costs a little for every path.


class ArrowRows:
    """One rare value, such as a huge integer among floats, can change a column's type. Where the
    shapes allow that, a first pass looks at those paths, so that all batches agree."""

    def __init__(self, rows: RowSource) -> None:
        self.rows = rows
        self._places = [list(open_places(column.shape)) for column in rows.columns]
        self._findings: list[Findings] | None = None

    def _survey(self, vectors: list[Vector]) -> list[tuple[int, Place, int]]:
        return [
            (i, place, found)
            for i, values in enumerate(vectors)
            for place, found in survey(values, self._places[i])
        ]

    def _settle(self, surveys: Iterable[list[tuple[int, Place, int]]]) -> list[Findings]:
        if self._findings is None:
            findings: list[dict[Place, int]] = [{} for _ in self._places]
            for entries in surveys if any(self._places) else ():
                for i, place, found in entries:
                    findings[i][place] = findings[i].get(place, 0) | found
            self._findings = list(findings)
        return self._findings

    @property
    def findings(self) -> list[Findings]:
        if self._findings is not None:
            return self._findings
        surveys = self.rows.execution.stream(lambda *batch: self._survey(self.rows.split(*batch)))
        with closing(surveys):
            return self._settle(surveys)

    @cached_property
    def schema(self) -> pa.Schema:
        columns = range(len(self._places))
        return to_batch(self.rows.names, [self._array(i, concat([])) for i in columns]).schema

    def _array(self, column: int, values: Vector) -> pa.Array:
        return to_array(values, self.rows.columns[column].shape, self.findings[column])

    def convert(self, vectors: list[Vector], columns: Sequence[int]) -> list[pa.RecordBatch]:
        """Those columns as one batch; or as several, if 32-bit offsets are too few for one."""
        arrays = [self._array(i, vectors[i]) for i in columns]
        fields = [self.schema.field(i) for i in columns]
        misfits = [f for f, array in zip(fields, arrays, strict=True) if f.type != array.type]
        if not misfits:
            return [pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))]
        del arrays
        size = vectors[0].size
        if size <= 1:
            raise DataError(f"a value of {misfits[0].name} does not fit Arrow's {misfits[0].type}")
        halves = (row_range(0, size // 2), row_range(size // 2, size))
        return [
            b for half in halves for b in self.convert([v.take(half) for v in vectors], columns)
        ]

    def chunks(self) -> list[list[Vector]]:
        """Every row, unassembled, as a vector for each column of each chunk. Reads them once."""
        batches = self.rows.execution.collect(lambda *batch: batch)
        groups: list[list[list[Vector]]] = []
        rows = _LEAST_CHUNK_ROWS
        for outputs, size in batches:
            if rows >= _LEAST_CHUNK_ROWS:
                groups.append([])
                rows = 0
            groups[-1].append(outputs)
            rows += size
        joined = [[concat(list(parts)) for parts in zip(*g, strict=True)] for g in groups]
        chunks = self._each(self.rows.split, joined)
        self._settle(map(self._survey, chunks))
        return chunks

    def _each(self, work: Callable[[list[Vector]], T], chunks: list[list[Vector]]) -> list[T]:
        if len(chunks) <= 1:
            return list(map(work, chunks))
        return list(self.rows.execution.workers.map(work, chunks))

    def table(self, chunks: list[list[Vector]], columns: Sequence[int]) -> pa.Table:
        schema = pa.schema([self.schema.field(i) for i in columns])
        converted = self._each(lambda vectors: self.convert(vectors, columns), chunks)
        return pa.Table.from_batches(chain.from_iterable(converted), schema)

    def batches(self, most_rows: int = 1 << 17) -> Generator[pa.RecordBatch, None, None]:
        """The rows, streamed in batches of about `_LOT_BYTES`, or less under a low limit."""
        rows, lot_rows = self.rows, _FIRST_LOT_ROWS
        workers = rows.execution.workers
        lot_bytes = min(_LOT_BYTES, workers.memory.piece(workers.threads) // 2)

        def convert(lot: list[Vector]) -> list[pa.RecordBatch]:
            nonlocal lot_rows
            batches = self.convert(lot, columns)
            size = sum(batch.get_total_buffer_size() for batch in batches)
            lot_rows = max(lot_bytes * lot[0].size // max(size, 1), 1)
            return batches

        with user_errors():
            columns = range(len(self.schema))  # The first pass runs here, not on a worker.
            with (
                closing(rows.lots(rows.split, lambda: min(lot_rows, most_rows))) as lots,
                closing(workers.map(convert, lots)) as converted,
            ):
                for batches in converted:
                    yield from batches
