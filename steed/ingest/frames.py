"""DataFrames and Arrow data as lots of documents. Importing this module imports pyarrow."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from numbers import Integral
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from steed.execution.jobs import advance
from steed.ingest import shredder
from steed.ingest.filling import STEP_ROWS, Lot, Origin, rows_per_part, store_lots
from steed.ingest.importer import ImportSummary, Target
from steed.ingest.loading import is_frame, is_instance
from steed.ingest.tally import Tally
from steed.model.arrays import make_objects
from steed.model.errors import InputError, printable
from steed.model.from_arrow import slice_to_vector
from steed_ext.errors import KernelError
from steed_ext.objects import from_objects
from steed_ext.vector import Vector

_GATHERED_BYTES = 4 << 20
_OBJECT_BYTES = 64  # A guess at a cell of Python objects.


class Column(NamedTuple):
    name: str
    read: Callable[[int, int], Vector]  # From a start to a stop.
    size: int = 0  # In bytes.


class Frame(NamedTuple):
    columns: list[Column]
    rows: int
    origin: str = ""  # The file, for messages.
    start: int = 0  # The number of its first row there.
    tally: Tally | None = None

    def documents(self, start: int, stop: int) -> Vector:
        vectors = []
        for column in self.columns:
            try:
                vectors.append(column.read(start, stop))
            except KernelError as error:
                raise _refused(column.name, error, self.origin) from error
        return make_objects([column.name for column in self.columns], vectors, stop - start)


def _refused(name: str, error: Exception, origin: str = "") -> InputError:
    message = f'{origin and origin + ", "}column "{name}": {error}'
    return InputError(printable(message), "convert that column, or leave it out")


def as_lot(frame: Frame) -> Lot:
    size = sum(column.size for column in frame.columns)
    advance("document", frame.rows, frame.rows)
    origin = Origin(frame.origin, frame.start, frame.tally) if frame.origin else None
    return Lot(frame.documents, range(frame.rows), rows_per_part(frame.rows, size), size, origin)


def store_frames(target: Target, frames: Iterable[Frame]) -> ImportSummary:
    return store_lots(target, map(as_lot, frames))


def frames_of(sources: Iterable[Any]) -> Iterator[Frame]:
    for is_pandas, run in groupby(sources, lambda s: is_instance(s, "pandas", "DataFrame")):
        if is_pandas:
            yield from chain.from_iterable(map(_of_pandas, run))
        else:
            yield from map(arrow_frame, gathered(chain.from_iterable(map(_batches, run))))


def check_names(names: Sequence[str], origin: str = "") -> None:
    for name, count in Counter(names).items():
        if count > 1:
            message = f'{origin and origin + ": "}{count} columns are named "{name}"'
            raise InputError(printable(message), "a document has each key once, so rename them")


def arrow_frame(table: pa.Table, origin: str = "") -> Frame:
    check_names(table.column_names, origin)
    return Frame(list(map(_arrow_column, table.column_names, table.columns)), len(table), origin)


def _arrow_column(name: str, values: pa.ChunkedArray) -> Column:
    if pa.types.is_dictionary(values.type) and values.type.value_type == pa.string_view():
        # Polars' categoricals, which pyarrow cannot decode.
        values = values.cast(pa.dictionary(values.type.index_type, pa.large_string()))
    return Column(name, partial(slice_to_vector, values), values.nbytes)


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Joins small batches, as each column of each table costs some calls."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        if held and batch.schema != held[0].schema:
            yield pa.Table.from_batches(held)
            held, rows, size = [], 0, 0
        held.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= STEP_ROWS or size >= _GATHERED_BYTES:
            yield pa.Table.from_batches(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)


def _batches(source: Any) -> Iterator[pa.RecordBatch]:
    if isinstance(source, pa.RecordBatch):
        yield source
    elif isinstance(source, pa.Table):
        yield from source.to_batches()
    elif is_instance(source, "polars", "DataFrame"):
        for name, kind in source.schema.items():
            if kind.is_object():  # Arrow would be given the objects' addresses.
                raise _refused(name, TypeError("Polars' type Object has no Arrow form"))
        # Slice by slice, as its stream would first copy the whole into one chunk.
        for rows in source.iter_slices(shredder.PART_DOCUMENTS):
            yield from _streamed(rows.to_arrow)
    elif is_frame(source):
        yield from _streamed(lambda: source)
    else:
        raise InputError(f"a {type(source).__name__} cannot be inserted among DataFrames")


def _streamed(open_source: Callable[[], Any]) -> Iterator[pa.RecordBatch]:
    try:
        source = open_source()
        if isinstance(source, pa.RecordBatchReader):  # Its errors then stay what they are.
            yield from source
        elif hasattr(source, "__arrow_c_stream__"):
            with pa.RecordBatchReader.from_stream(source) as reader:
                yield from reader
        else:
            yield pa.record_batch(source)
    except pa.ArrowException as error:
        raise InputError(f"the Arrow data cannot be read as rows: {error}") from error


def _of_pandas(frame: Any) -> Iterator[Frame]:
    named = [(_key_for(label), values.array) for label, values in frame.items()]
    named = _index_columns(frame) + named
    check_names([name for name, _ in named])
    for start in range(0, len(frame), shredder.PART_DOCUMENTS):
        stop = min(start + shredder.PART_DOCUMENTS, len(frame))
        yield Frame(
            [_pandas_column(name, cells[start:stop]) for name, cells in named], stop - start
        )


def _key_for(label: object) -> str:
    if not isinstance(label, str | Integral):
        message = f"a column's name must be a string or an integer, and {label!r} is not"
        raise InputError(message, "rename the columns, as with df.columns = df.columns.map(str)")
    return str.__str__(label) if isinstance(label, str) else str(label)


def _index_columns(frame: Any) -> list[tuple[str, Any]]:
    """Integers without a name only number the rows. Any other index holds data."""
    import pandas as pd

    columns = []
    levels = frame.index.set_names([None] * frame.index.nlevels)  # A name may be a number too.
    for i, label in enumerate(frame.index.names):
        level = levels.get_level_values(i)
        if label is None and level.dtype.kind in "iu":
            continue
        if label is None:
            label = "index" if frame.index.nlevels == 1 else f"level_{i}"
        elif list(frame.columns).count(label) == 1 and level.array.equals(frame[label].array):
            continue
        cells = level.array
        if isinstance(levels, pd.MultiIndex) and level.dtype.kind == "f":
            # Integers beside a gap have become floats, but the level has them exactly.
            cells = pd.Categorical.from_codes(levels.codes[i], levels.levels[i])
        columns.append((_key_for(label), cells))
    return columns


def _pandas_column(name: str, cells: Any) -> Column:
    import numpy as np
    import pandas as pd

    if isinstance(cells, pd.arrays.NumpyExtensionArray | pd.arrays.SparseArray) or (
        isinstance(cells, pd.Categorical) and cells.categories.dtype == object
    ):
        cells = np.asarray(cells)
    if cells.dtype == object:
        objects = np.where(pd.isna(cells), np.array(None), cells)
        return Column(name, lambda a, b: from_objects(objects[a:b]), _OBJECT_BYTES * len(objects))
    try:
        values = pa.array(pd.Series(cells, copy=False), from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise _refused(name, TypeError(f"the dtype {cells.dtype} is not supported")) from error
    if not isinstance(cells, np.ndarray) and values.type in (pa.float32(), pa.float64()):
        values = pc.if_else(pc.is_nan(values), None, values)  # These dtypes hold NaN beside NA.
    return _arrow_column(name, pa.chunked_array(values if hasattr(values, "chunks") else [values]))
