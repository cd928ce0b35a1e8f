"""Random messages of any type, and the unusual ways in which a writer may lay them out."""

import math
import struct

from google.protobuf.descriptor import FieldDescriptor as F

from tests.protobuf.library import fields_of, is_map, value_field
from tests.protobuf.wire_format import (
    FIXED32,
    FIXED64,
    GROUP,
    LENGTH,
    VARINT,
    encode,
    fields_in,
    read_varint,
    varint,
)

FLOATS = [0.0, -0.0, 1.0, 0.1, -2.5, 1e-45, 3.4028234e38, 16777216.0, math.inf, -math.inf, math.nan]
DOUBLES = [*FLOATS, 5e-324, 1.7976931348623157e308, 2.0**63, 0.1 + 0.2]
STRINGS = ["", "a", "b", "1", "é😀", "\0", '"\\\n', "$unknown", "TROT", "a.b", "x" * 130]
BYTES = [b"", b"\0", b"a", b"ab", b"\xff\xfe", b"\xed\xa0\x80", bytes(range(256))]
SECONDS = [0, 1, -1, 1686298500, -1686298500, 9223372035, -9223372035]
FAR_SECONDS = [-62135596800, -62135596801, 253402300799, 253402300800, 2**63 - 1, -(2**63)]
NANOS = [0, 0, 1, 1000, 120_000_000, 123_456_789, 999_999_999]
UNKNOWN_FIELDS = [
    encode(900, VARINT, -1),
    encode(901, FIXED64, b"12345678"),
    encode(902, LENGTH, b"\xff no message"),
    encode(903, GROUP, encode(1, VARINT, 5) + encode(903, GROUP, b"")),
    encode(536870910, FIXED32, b"1234"),
]
_RANGES = {
    F.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    F.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    F.CPPTYPE_UINT32: (0, 2**32 - 1),
    F.CPPTYPE_UINT64: (0, 2**64 - 1),
}
_WIRES = {
    **dict.fromkeys((F.TYPE_DOUBLE, F.TYPE_FIXED64, F.TYPE_SFIXED64), FIXED64),
    **dict.fromkeys((F.TYPE_FLOAT, F.TYPE_FIXED32, F.TYPE_SFIXED32), FIXED32),
    **dict.fromkeys((F.TYPE_STRING, F.TYPE_BYTES, F.TYPE_MESSAGE), LENGTH),
    F.TYPE_GROUP: GROUP,
}
_NO_UNKNOWN_FIELDS = {f"google.protobuf.{name}" for name in ("Struct", "ListValue", "Value")}


def wire_of(field):
    return _WIRES.get(field.type, VARINT)


def random_scalar(random, field):
    if field.enum_type:
        numbers = [value.number for value in field.enum_type.values]
        is_fixed = field.enum_type.is_closed or field.enum_type.name == "NullValue"
        return random.choice(numbers if is_fixed else [*numbers, 6, -(2**31)])
    if field.cpp_type in _RANGES:
        low, high = _RANGES[field.cpp_type]
        middle = (high + 1) // 2
        usual = [0, 1, 2, 127, 128, max(low, -1), low, high, middle, middle - 1]
        return random.choice([*usual, random.randint(low, high)])
    if field.type == F.TYPE_FLOAT:
        return random.choice([*FLOATS, *struct.unpack("4f", random.randbytes(16))])
    if field.type == F.TYPE_DOUBLE:
        return random.choice([*DOUBLES, *struct.unpack("2d", random.randbytes(16))])
    return random.choice(
        {F.TYPE_STRING: STRINGS, F.TYPE_BYTES: BYTES}.get(field.type, [True, False])
    )


def _fill_field(random, message, field, depth):
    inner = value_field(field)
    held = message.Extensions[field] if field.is_extension else getattr(message, field.name)
    if not field.is_repeated and field.message_type:
        _fill(random, held, depth - 1)
    elif not field.is_repeated and field.is_extension:
        message.Extensions[field] = random_scalar(random, field)
    elif not field.is_repeated:
        setattr(message, field.name, random_scalar(random, field))
    for _ in range(random.randrange(4) if field.is_repeated else 0):
        if is_map(field):
            key = random_scalar(random, field.message_type.fields_by_name["key"])
            if inner.message_type:
                _fill(random, held[key], depth - 1)
            else:
                held[key] = random_scalar(random, inner)
        elif field.message_type:
            _fill(random, held.add(), depth - 1)
        else:
            held.append(random_scalar(random, field))


def _fill(random, message, depth):
    message.SetInParent()
    name = message.DESCRIPTOR.full_name
    if name == "google.protobuf.Timestamp":
        message.seconds = random.choice(SECONDS * 4 + FAR_SECONDS)
        message.nanos = random.choice([*NANOS * 4, -1, 10**9])
    else:
        share = random.choice([0.1, 0.4, 0.7])
        for field in fields_of(message.DESCRIPTOR).values():
            fits = depth > 0 or not value_field(field).message_type
            if field.is_required or (fits and random.random() < share):
                _fill_field(random, message, field, depth)
    if name not in _NO_UNKNOWN_FIELDS and random.random() < 0.06:
        message.MergeFromString(b"".join(random.choices(UNKNOWN_FIELDS, k=2)))


def random_message(random, kind, depth=3):
    message = kind()
    _fill(random, message, depth)
    return message


def _unpacked(data, wire):
    if wire != VARINT:
        size = 8 if wire == FIXED64 else 4
        return [data[at : at + size] for at in range(0, len(data), size)]
    values, at = [], 0
    while at < len(data):
        value, at = read_varint(data, at)
        values.append(value)
    return values


def scrambled(random, data, descriptor):
    """Valid bytes with the fields shuffled, repeated, split, repacked and padded.

    They may mean another message: the library says which.
    """
    pieces = []
    for number, wire, value, _ in fields_in(data):
        field = fields_of(descriptor).get(number)
        values = [value]
        if field and field.message_type:
            values = [scrambled(random, value, field.message_type)]
            if not field.is_repeated and random.random() < 0.3:
                inner = [encode(*found[:3]) for found in fields_in(values[0])]
                # A switch of a oneof drops a piece, and with it any required field.
                if not field.containing_oneof:
                    values = [b"".join(inner[::2]), b"".join(inner[1::2])]
        elif field and field.is_repeated and wire_of(field) != LENGTH and random.random() < 0.5:
            if wire == LENGTH:
                wire = wire_of(field)
                values = _unpacked(value, wire)
            else:
                wire, values = LENGTH, [varint(value, 1) if wire == VARINT else value, b""]
        elif field and wire == VARINT and not field.enum_type and random.random() < 0.2:
            values = [value, random.getrandbits(64)]  # Bits that a narrow type must drop.
        pieces += [encode(number, wire, item, random.choice([0, 0, 1, 2])) for item in values]
    if pieces and random.random() < 0.3:
        pieces.append(random.choice(pieces))
    random.shuffle(pieces)
    return b"".join(pieces)


def unusual_wire(random, kind, depth=3):
    """Several messages run together, so that scalars, oneofs and map keys meet rivals."""
    messages = [random_message(random, kind, depth) for _ in range(random.randint(1, 3))]
    data = b"".join(message.SerializeToString(deterministic=True) for message in messages)
    return scrambled(random, data, kind.DESCRIPTOR)
