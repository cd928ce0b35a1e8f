"""Vectors as Arrow arrays, typed by their shapes. Importing this module imports pyarrow."""

from collections.abc import Sequence

import pyarrow as pa

from steed.model.kinds import DOMAINS
from steed.model.shapes import ANYTHING, Shape
from steed_ext import kinds as k
from steed_ext.arrow import bitmap, fixed_width, variable_width
from steed_ext.casts import cast_time
from steed_ext.compare import EQUAL, compare
from steed_ext.json_writer import json_strings
from steed_ext.nested import elements, field
from steed_ext.sorting import integers_fit_floats
from steed_ext.vector import Vector

# Arrow's readers refuse types nested much deeper; what lies below this depth becomes JSON text.
MAX_TYPE_DEPTH = 60


def to_table(names: Sequence[str], vectors: Sequence[Vector], shapes: Sequence[Shape]) -> pa.Table:
    arrays = [to_array(vector, shape) for vector, shape in zip(vectors, shapes, strict=True)]
    return pa.Table.from_arrays(arrays, names=[_valid(name) for name in names])


def _valid(name: str) -> str:
    return name.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def to_array(values: Vector, shape: Shape, depth: int = 0) -> pa.Array:
    if shape is ANYTHING:  # Only the values can tell.
        shape = shape.only(values.exact_kinds())
    kinds = shape.kinds
    if not kinds or (shape.is_only_declared and kinds == k.OBJECTS):
        return pa.nulls(values.size)
    if sum(bool(kinds & domain) for domain in DOMAINS) > 1:
        return _as_json(values)
    if kinds & k.NUMBERS:
        return _numbers(values, shape)
    if kinds & k.STRINGS:
        return _strings(values)
    if kinds & k.BLOBS:
        return _strings(values, "binary")
    if kinds & k.BOOLEANS:
        return _build(pa.bool_(), values, [bitmap(values, 1 << k.TRUE)[0]])
    if kinds == 1 << k.DATE:
        return _build(pa.date32(), values, [fixed_width(values, k.DATE)])
    if kinds & k.INTERVALS:
        return _build(pa.duration("us"), values, [fixed_width(values, k.INTERVAL)])
    if kinds & k.TIMES:
        return _times(values, k.NANOTIME if kinds & 1 << k.NANOTIME else k.TIMESTAMP)

    fields, others, _ = shape.inside
    if depth >= MAX_TYPE_DEPTH or (kinds & k.OBJECTS and (others is not None or not fields)):
        return _as_json(values)
    if kinds & k.ARRAYS:
        offsets, items = elements(values, 0)
        child = to_array(items, shape.element, depth + 1)
        return _build(pa.list_(child.type), values, [offsets], [child])
    children = [to_array(field(values, (name,)), s, depth + 1) for name, s in fields.items()]
    members = [(_valid(name), child.type) for name, child in zip(fields, children, strict=True)]
    return _build(pa.struct(members), values, [], children)


def _build(
    kind: pa.DataType, values: Vector, buffers: list[object], children: list[pa.Array] | None = None
) -> pa.Array:
    valid, nulls = bitmap(values, k.VALUES) if values.kinds & k.ABSENT else (None, 0)
    wrapped = [pa.py_buffer(valid) if nulls else None, *map(pa.py_buffer, buffers)]
    return pa.Array.from_buffers(kind, values.size, wrapped, nulls, children=children)


def _times(values: Vector, unit: int) -> pa.Array:
    """Nanoseconds where the shape has them, unless a time lies beyond their reach."""
    converted = cast_time(values, unit)
    if converted.first_failure():
        unit, converted = k.TIMESTAMP, cast_time(values, k.TIMESTAMP)
        if compare(EQUAL, converted, values).has_tag(k.FALSE):
            return _as_json(values)
    kind = pa.timestamp("ns" if unit == k.NANOTIME else "us")
    return _build(kind, values, [fixed_width(converted, unit)])


def _strings(values: Vector, kind: str = "string") -> pa.Array:
    offsets, data = variable_width(values)
    is_large = len(offsets) > 4 * (values.size + 1)
    return _build(pa.type_for_alias("large_" * is_large + kind), values, [offsets, data])


def _as_json(values: Vector) -> pa.Array:
    text = _strings(json_strings(values))
    return pa.ExtensionArray.from_storage(pa.json_(text.type), text)


def _numbers(values: Vector, shape: Shape) -> pa.Array:
    if values.has_tag(k.DECIMAL):
        if (shape.is_unsigned or shape.counts is None) and not values.has_tag(k.FLOAT):
            # A large unsigned field, or a sum of integers that outgrew 64 bits.
            kind = pa.uint64() if shape.is_unsigned else pa.decimal128(38, 0)
            try:
                return _strings(json_strings(values)).cast(kind)
            except pa.ArrowInvalid:
                pass
        return _as_json(values)
    if shape.kinds & 1 << k.FLOAT and integers_fit_floats(values):
        return _build(pa.float64(), values, [fixed_width(values, k.FLOAT)])
    if values.has_tag(k.FLOAT):
        return _as_json(values)
    return _build(pa.int64(), values, [fixed_width(values, k.INTEGER)])
