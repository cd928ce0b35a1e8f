"""Arrow arrays of any type as vectors. Importing this module imports pyarrow."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from steed.model.arrays import from_entries, make_objects
from steed.model.arrow import MAX_TYPE_DEPTH
from steed.model.vectors import constant_tag
from steed_ext import kinds as k
from steed_ext.arrow_reader import offsets_for, read_bits, read_texts, read_words
from steed_ext.casts import parse_numbers
from steed_ext.errors import KindError, LimitError
from steed_ext.gather import choose
from steed_ext.json_values import parse_json
from steed_ext.nested import make_nested
from steed_ext.pairing import integer_rows
from steed_ext.vector import Vector, tag_vector

_DAY = 86_400_000_000
_FLOAT_DIGITS = 15
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def to_vector(values: object) -> Vector:
    """From an Arrow array, or from what pyarrow can make one of, such as a NumPy array."""
    try:
        if isinstance(values, str | bytes | dict | pa.Scalar):
            raise TypeError(f"expected an array, not {type(values).__name__}")
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        array.validate(full=True)  # The kernels trust offsets, and that text is UTF-8.
        return _read(array, 0)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise KindError(str(error)) from error


def slice_to_vector(values: pa.ChunkedArray, start: int, stop: int) -> Vector:
    """From some rows of a column, at a cost that does not depend on the others."""
    chunks = values.slice(start, stop - start).chunks
    try:
        if types.is_dictionary(values.type) and (
            len(chunks) > 1 or len(chunks[0].dictionary) > stop - start
        ):
            chunks = [chunk.dictionary_decode() for chunk in chunks]
        # A slice of a nested array has all of the children, which a copy leaves behind.
        is_ready = len(chunks) == 1 and not values.type.num_fields
        return to_vector(chunks[0] if is_ready else pa.concat_arrays(chunks))
    except pa.ArrowException as error:
        raise KindError(str(error)) from error


def _read(array: pa.Array, depth: int) -> Vector:
    if depth > 2 * MAX_TYPE_DEPTH:
        raise LimitError(f"an Arrow type is nested more than {2 * MAX_TYPE_DEPTH} levels deep")
    if array.null_count == len(array):
        return tag_vector(k.NIL, len(array))
    if isinstance(array, pa.ExtensionArray):
        return _read_extension(array, depth)
    values = _read_values(array, depth)
    if not array.null_count:
        return values
    return choose(_read_values(array.is_valid(), depth), values, constant_tag(k.NIL))


def _read_extension(array: pa.Array, depth: int) -> Vector:
    """JSON text, which is how mixed kinds go to Arrow, comes back as the values that it spells."""
    if isinstance(array.type, pa.UuidType):
        return _read(_uuid_texts(array.storage), depth)
    if not isinstance(array.type, pa.JsonType):
        raise KindError(f"the Arrow type {array.type} is not supported")
    values = parse_json(_read(array.storage, depth))
    if values.first_failure():
        raise KindError("an array of JSON holds text that is not JSON")
    return values


def _uuid_texts(array: pa.Array) -> pa.Array:
    digits = _bytes(array, 1)[: 16 * (array.offset + len(array))][16 * array.offset :].hex()
    plain = pa.Array.from_buffers(pa.binary(32), len(array), [None, pa.py_buffer(digits.encode())])
    groups = r"(.{8})(.{4})(.{4})(.{4})(.{12})", r"\1-\2-\3-\4-\5"
    texts = pc.replace_substring_regex(plain.cast(pa.string()), *groups)
    return pc.if_else(array.is_valid(), texts, None)


def _as_durations(array: pa.Array) -> pa.Array:
    """From months, days and nanoseconds, which take 4, 4 and 8 bytes of each entry."""
    entries = _bytes(array, 1)[16 * array.offset : 16 * (array.offset + len(array))]

    def part(kind: pa.DataType, values: memoryview) -> pa.Array:
        numbers = pa.Array.from_buffers(kind, len(array), [None, pa.py_buffer(values.tobytes())])
        return pc.if_else(array.is_valid(), numbers, None)

    months, days = (part(pa.int32(), entries.cast("i")[i::4]) for i in (0, 1))
    if pc.any(pc.not_equal(months, 0)).as_py():
        raise KindError("an interval of months is not supported, as it has no fixed length")
    whole_days = pc.multiply_checked(days.cast(pa.int64()), _DAY).cast(pa.duration("us"))
    rest = part(pa.duration("ns"), entries.cast("q")[1::2]).cast(pa.duration("us"))
    return pc.add_checked(whole_days, rest)


def _bytes(array: pa.Array, buffer: int) -> memoryview:
    return memoryview(array.buffers()[buffer] or b"").cast("B")


def _words(array: pa.Array, extra: int = 0) -> memoryview:
    return _bytes(array, 1)[8 * array.offset : 8 * (array.offset + len(array) + extra)].cast("q")


def _read_decimals(array: pa.Array, depth: int) -> Vector:
    """A float where that keeps every digit."""
    texts = array.cast(pa.string())
    strings = _read_values(texts, depth)
    if array.type.precision <= _FLOAT_DIGITS:
        return parse_numbers(strings)
    digits = pc.binary_length(pc.ascii_trim(pc.replace_substring(texts, ".", ""), "-0"))
    is_long = _read_values(pc.greater(digits, _FLOAT_DIGITS).fill_null(False), depth)
    return choose(is_long, parse_numbers(strings, True), parse_numbers(strings))


def _read_values(array: pa.Array, depth: int) -> Vector:
    """What a null row gets is of no account."""
    kind = array.type
    if types.is_boolean(kind):
        return read_bits(_bytes(array, 1), array.offset, len(array))
    if types.is_decimal(kind):
        return _read_decimals(array, depth)
    if kind == pa.uint64() and pc.max(array).as_py() >= 2**63:
        return parse_numbers(_read_values(array.cast(pa.string()), depth))
    if types.is_integer(kind):
        return read_words(_words(array.cast(pa.int64())), k.INTEGER)
    if types.is_floating(kind):
        return read_words(_words(array.cast(pa.float64())), k.FLOAT)
    if types.is_timestamp(kind) and kind.unit == "ns":
        return read_words(_words(array), k.NANOTIME)
    if types.is_timestamp(kind) or types.is_date(kind):
        micros = array.cast(pa.timestamp("us", getattr(kind, "tz", None))).cast(pa.int64())
        return read_words(
            _words(micros.fill_null(0)), k.DATE if types.is_date(kind) else k.TIMESTAMP
        )
    if types.is_duration(kind):
        return read_words(_words(array.cast(pa.duration("us"))), k.INTERVAL)
    if types.is_time(kind):  # There is no kind for a time of day.
        return _read_values(array.cast(pa.string()), depth)
    if types.is_interval(kind):
        return _read_values(_as_durations(array), depth)
    if types.is_run_end_encoded(kind):
        return _read(pc.run_end_decode(array), depth + 1)
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    is_bytes = kind in (pa.binary(), pa.large_binary(), pa.binary_view())
    if is_text or is_bytes or types.is_fixed_size_binary(kind):
        large = array.cast(pa.large_string() if is_text else pa.large_binary())
        return read_texts(_words(large, 1), _bytes(large, 2), k.STRING if is_text else k.BYTES)
    if types.is_dictionary(kind):
        return _read(array.dictionary, depth + 1).take(integer_rows(_read(array.indices, depth)))
    if types.is_map(kind):
        entry = pa.struct([pa.field("key", pa.string(), False), ("value", kind.item_type)])
        objects = from_entries(_read(array.cast(pa.list_(entry)), depth))
        if objects.first_failure():
            raise KindError("a map has the same key twice")
        return objects
    if isinstance(kind, _LISTS):
        lengths = pc.list_value_length(array).cast(pa.int64()).fill_null(0)
        return make_nested(k.ARRAY, offsets_for(_words(lengths)), _read(array.flatten(), depth + 1))
    if types.is_struct(kind):
        names = [member.name for member in kind]
        if len(set(names)) < len(names):
            raise KindError("a struct has the same name twice")
        return make_objects(names, [_read(a, depth + 1) for a in array.flatten()], len(array))
    raise KindError(f"the Arrow type {kind} is not supported")
