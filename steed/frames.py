"""A query's rows as NumPy arrays, or as a DataFrame. Importing this module imports NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from steed.arrow_rows import ArrowRows
from steed_ext.object_writer import to_objects
from steed_ext.vector import Vector

if TYPE_CHECKING:
    import pandas
    from numpy.typing import NDArray


def _is_plain(kind: pa.DataType) -> bool:
    """Whether NumPy has a type for it."""
    return bool(types.is_primitive(kind)) and not types.is_null(kind)


def _objects(vectors: list[Vector]) -> NDArray[Any]:
    out = np.empty(sum(vector.size for vector in vectors), object)
    start = 0
    for vector in vectors:
        # Assigning a list would open the lists within it.
        out[start : start + vector.size] = np.fromiter(to_objects(vector), object, vector.size)
        start += vector.size
    return out


def _columns(rows: ArrowRows, is_typed: Callable[[pa.DataType], bool]) -> dict[str, Any]:
    """Arrow arrays, or for the other types arrays of the objects that `fetchall` gives."""
    chunks = rows.chunks()
    typed = [i for i, kind in enumerate(rows.schema.types) if is_typed(kind)]
    arrays = dict(zip(typed, rows.table(chunks, typed).columns, strict=True))
    return {
        name: arrays[i] if i in arrays else _objects([chunk[i] for chunk in chunks])
        for i, name in enumerate(rows.schema.names)
    }


def _filled(column: pa.ChunkedArray) -> NDArray[Any]:
    """A new array, in which a null is NaN, NaT or zero."""
    kind = column.type
    if column.null_count and (types.is_integer(kind) or types.is_boolean(kind)):
        column = column.fill_null(pa.scalar(0).cast(kind))
    values: NDArray[Any] = column.to_numpy()
    return np.require(values, requirements="W")


def _nulls(column: pa.ChunkedArray) -> NDArray[Any]:
    return _filled(column.is_null())


def to_numpy(rows: ArrowRows) -> dict[str, NDArray[Any]]:
    def array(column: Any) -> NDArray[Any]:
        if isinstance(column, np.ndarray):
            values, mask = column, np.equal(column, np.array(None))
        else:
            values, mask = _filled(column), _nulls(column)
        return np.ma.MaskedArray(values, mask) if mask.any() else values

    return {name: array(column) for name, column in _columns(rows, _is_plain).items()}


def to_pandas(rows: ArrowRows) -> pandas.DataFrame:
    import pandas

    def series(column: Any) -> Any:
        if isinstance(column, np.ndarray):
            return pandas.Series(column, dtype=object, copy=False)
        kind = column.type
        if types.is_string(kind):
            return column.to_pandas()
        if column.null_count and types.is_integer(kind):
            return pandas.arrays.IntegerArray(_filled(column), _nulls(column))
        if column.null_count and types.is_boolean(kind):
            return pandas.arrays.BooleanArray(_filled(column), _nulls(column))
        return _filled(column.cast(pa.timestamp("us")) if types.is_date(kind) else column)

    columns = _columns(rows, lambda kind: _is_plain(kind) or types.is_string(kind))
    return pandas.DataFrame({name: series(c) for name, c in columns.items()}, copy=False)
