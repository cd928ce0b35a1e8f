"""What docs/protobuf.md says a message reads as, from the library's view of it."""

import base64
import math
import struct
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import ROUND_HALF_EVEN, ROUND_UP, Context
from functools import cache

from google.protobuf.descriptor import FieldDescriptor

import steed
from tests.protobuf.library import fields_of, is_map, unknown_bytes, value_field

EPOCH = datetime(1970, 1, 1)


def shortest(narrow):
    """The double with the fewest digits that name this 32-bit float."""
    for digits in range(1, 10 if math.isfinite(narrow) else 0):
        # Above a power of two the gap is wider, so the nearest digits may miss where others hit.
        for rounding in (ROUND_HALF_EVEN, ROUND_UP):
            wide = float(Context(digits, rounding).create_decimal_from_float(narrow))
            with suppress(OverflowError):
                if struct.pack("<f", wide) == struct.pack("<f", narrow):
                    return wide
    return narrow


@cache
def keys_of(descriptor):
    fields = fields_of(descriptor).values()
    names = [field.name for field in fields]
    return {
        f.full_name if f.is_extension and names.count(f.name) > 1 else f.name: f for f in fields
    }


def read_value(field, value):
    if field.message_type:
        return read(value)
    if field.enum_type:
        return next((v.name for v in field.enum_type.values if v.number == value), value)
    return shortest(value) if field.type == FieldDescriptor.TYPE_FLOAT else value


def _read_field(field, value):
    if is_map(field):
        inner = value_field(field)
        return {
            str(key).lower() if isinstance(key, int) else key: read_value(inner, value[key])
            for key in value
        }
    if field.is_repeated:
        return [read_value(field, item) for item in value]
    return read_value(field, value)


def _time(seconds, nanos):
    if not (0 <= nanos < 10**9 and -62135596800 <= seconds < 253402300800):
        return None
    moment = EPOCH + timedelta(seconds=seconds, microseconds=nanos // 1000)
    if nanos % 1000 == 0:
        return moment
    fits = -(2**63 // 1000 * 1000) <= seconds * 10**9 + nanos < 2**63
    return steed.Timestamp.of(moment, nanos % 1000) if fits else None


def is_plain(descriptor):
    """Whether it is a well-known type that reads as a plain value where it can."""
    is_known = descriptor.file.package == "google.protobuf"
    return is_known and descriptor.name.endswith(("Timestamp", "Struct", "Value"))


def read(message):
    descriptor = message.DESCRIPTOR
    unknown = unknown_bytes(message)
    if is_plain(descriptor) and not unknown:
        if descriptor.name == "Timestamp" and (time := _time(message.seconds, message.nanos)):
            return time
        if descriptor.name == "Value":
            field, value = next(iter(message.ListFields()), (None, None))
            return None if field is None or field.enum_type else read_value(field, value)
        if descriptor.name != "Timestamp":
            (field,) = descriptor.fields
            return _read_field(field, getattr(message, field.name))
    document = {"$unknown": unknown} if unknown else {}
    present = {field.number: value for field, value in message.ListFields()}
    for key, field in keys_of(descriptor).items():
        if field.number in present:
            document[key] = _read_field(field, present[field.number])
        elif field.is_repeated:
            document[key] = {} if is_map(field) else []
        elif not field.has_presence:
            document[key] = read_value(field, field.default_value)
    return document


def as_json(value):
    """A reading as its JSON would load."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return _rfc_3339(value) if isinstance(value, datetime) else value


def _rfc_3339(time):
    """As Protobuf's JSON has it: with no, three, six or nine digits after the second."""
    digits = f"{time.microsecond:06d}{getattr(time, 'nanosecond', 0):03d}"
    while digits.endswith("000"):
        digits = digits[:-3]
    return f"{time.isoformat(timespec='seconds')}{'.' * bool(digits)}{digits}Z"
