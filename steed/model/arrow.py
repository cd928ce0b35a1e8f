"""Vectors as Arrow arrays, typed by their shapes. Importing this module imports pyarrow."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from steed.model.errors import DataError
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

# Some types depend on the values. *Findings* are what decides them, as bits that add up over
# any number of vectors: one for each tag that occurs, and these.
_NOT_FLOATS = 1 << 32  # An integer that no float equals.
_NOT_WIDE_INTEGERS = 1 << 33  # A decimal that the widest integer type cannot hold.
_NOT_NANOSECONDS = 1 << 34  # A time beyond their reach.
_NOT_MICROSECONDS = 1 << 35

Place = tuple[str | None, ...]  # The steps into a value: keys, and None for an array's elements.
Findings = Mapping[Place, int]


def to_batch(names: Sequence[str], arrays: Sequence[pa.Array]) -> pa.RecordBatch:
    valid = [_valid(name) for name in names]
    if len(set(valid)) < len(set(names)):
        message = "two columns' names differ only in lone surrogates, which Arrow cannot hold"
        raise DataError(message, "rename one with AS")
    return pa.RecordBatch.from_arrays(arrays, names=valid)


def _valid(name: str) -> str:
    return name.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_mixed(kinds: int) -> bool:
    return sum(bool(kinds & domain) for domain in DOMAINS) > 1


def _is_too_loose(shape: Shape, place: Place) -> bool:
    """Whether a nested value has no Arrow type but JSON text."""
    fields, others, _ = shape.inside
    is_map = bool(shape.kinds & k.OBJECTS) and (others is not None or not fields)
    return is_map or len(place) >= MAX_TYPE_DEPTH


def open_places(shape: Shape, place: Place = ()) -> Iterator[tuple[Place, Shape]]:
    """Where the shape alone does not settle the type."""
    kinds = shape.kinds
    if shape is ANYTHING:
        yield place, shape
    elif _is_mixed(kinds) or (shape.is_only_declared and kinds == k.OBJECTS):
        return
    elif kinds & (1 << k.DECIMAL | 1 << k.NANOTIME) or kinds == k.WORD_NUMBERS:
        yield place, shape
    elif kinds == k.ARRAYS and not _is_too_loose(shape, place):
        yield from open_places(shape.element, (*place, None))
    elif kinds == k.OBJECTS and not _is_too_loose(shape, place):
        for name, inner in shape.inside.fields.items():
            yield from open_places(inner, (*place, name))


def survey(values: Vector, places: Iterable[tuple[Place, Shape]]) -> Iterator[tuple[Place, int]]:
    """The findings at the open places of a vector."""
    for place, shape in places:
        inner = values
        for step in place:
            inner = elements(inner, 0)[1] if step is None else field(inner, (step,))
        while True:
            found = _findings(inner, shape)
            yield place, found
            if shape is not ANYTHING or not found & k.ARRAYS or len(place) >= MAX_TYPE_DEPTH:
                break
            place, inner = (*place, None), elements(inner, 0)[1]


def _findings(values: Vector, shape: Shape) -> int:
    found = values.exact_kinds() & k.VALUES
    if _is_mixed(found):
        return found
    if found & 1 << k.DECIMAL:
        try:
            _wide_integers(values, shape)
        except pa.ArrowInvalid:
            found |= _NOT_WIDE_INTEGERS
    elif found & 1 << k.INTEGER and not integers_fit_floats(values):
        found |= _NOT_FLOATS
    elif found & k.TIMES:
        if cast_time(values, k.NANOTIME).first_failure():
            found |= _NOT_NANOSECONDS
        if compare(EQUAL, cast_time(values, k.TIMESTAMP), values).has_tag(k.FALSE):
            found |= _NOT_MICROSECONDS
    return found


def to_array(
    values: Vector, shape: Shape, findings: Findings | None = None, place: Place = ()
) -> pa.Array:
    """Vectors that share their `findings` get one type. By default they are this one's own."""
    if findings is None:
        findings = dict(survey(values, open_places(shape)))
    found = findings.get(place, 0)
    if shape is ANYTHING:  # Only the values can tell.
        shape = shape.only(found & k.VALUES)
    kinds = shape.kinds
    if not kinds or (shape.is_only_declared and kinds == k.OBJECTS):
        return pa.nulls(values.size)
    if _is_mixed(kinds):
        return _as_json(values)
    if kinds & k.NUMBERS:
        return _numbers(values, shape, found)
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
        return _times(values, shape, found)

    if _is_too_loose(shape, place):
        return _as_json(values)
    if kinds & k.ARRAYS:
        offsets, items = elements(values, 0)
        child = to_array(items, shape.element, findings, (*place, None))
        return _build(pa.list_(child.type), values, [offsets], [child])
    fields = shape.inside.fields
    children = [
        to_array(field(values, (name,)), inner, findings, (*place, name))
        for name, inner in fields.items()
    ]
    members = [(_valid(name), child.type) for name, child in zip(fields, children, strict=True)]
    return _build(pa.struct(members), values, [], children)


def _build(
    kind: pa.DataType, values: Vector, buffers: list[object], children: list[pa.Array] | None = None
) -> pa.Array:
    valid, nulls = bitmap(values, k.VALUES) if values.kinds & k.ABSENT else (None, 0)
    wrapped = [pa.py_buffer(valid) if nulls else None, *map(pa.py_buffer, buffers)]
    return pa.Array.from_buffers(kind, values.size, wrapped, nulls, children=children)


def _times(values: Vector, shape: Shape, found: int) -> pa.Array:
    """Nanoseconds where the shape has them, unless a time lies beyond their reach."""
    if shape.kinds & 1 << k.NANOTIME and not found & _NOT_NANOSECONDS:
        unit, kind = k.NANOTIME, pa.timestamp("ns")
    elif found & _NOT_MICROSECONDS:
        return _as_json(values)
    else:
        unit, kind = k.TIMESTAMP, pa.timestamp("us")
    return _build(kind, values, [fixed_width(cast_time(values, unit), unit)])


def _strings(values: Vector, kind: str = "string") -> pa.Array:
    offsets, data = variable_width(values)
    is_large = len(offsets) > 4 * (values.size + 1)
    return _build(pa.type_for_alias("large_" * is_large + kind), values, [offsets, data])


def _as_json(values: Vector) -> pa.Array:
    text = _strings(json_strings(values))
    return pa.ExtensionArray.from_storage(pa.json_(text.type), text)


def _wide_integers(values: Vector, shape: Shape) -> pa.Array:
    """A large unsigned field, or a sum of integers that outgrew 64 bits."""
    kind = pa.uint64() if shape.is_unsigned else pa.decimal128(38, 0)
    return _strings(json_strings(values)).cast(kind)


def _numbers(values: Vector, shape: Shape, found: int) -> pa.Array:
    # A shape that was wrong must change the type, which is noticed, and not the values.
    if values.kinds & k.NUMBERS & ~shape.kinds:
        found |= _findings(values, shape)
    if found & 1 << k.DECIMAL:
        may_be_wide = shape.is_unsigned or shape.counts is None
        if may_be_wide and not found & (1 << k.FLOAT | _NOT_WIDE_INTEGERS):
            return _wide_integers(values, shape)
        return _as_json(values)
    if shape.kinds & 1 << k.FLOAT and not found & _NOT_FLOATS:
        return _build(pa.float64(), values, [fixed_width(values, k.FLOAT)])
    if found & 1 << k.FLOAT:
        return _as_json(values)
    return _build(pa.int64(), values, [fixed_width(values, k.INTEGER)])
