"""How a table's documents are dealt into parts."""

import json
import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from steed_ext.objects import from_objects
from steed_ext.timestamp import Timestamp
from steed_ext.vector import Vector

BUCKETS = 1 << 16

Names = tuple[str, ...]


class Placement(NamedTuple):
    """It is kept with the table, and holds for every part of it."""

    partition_by: str | None = None  # An expression, as SQL.
    sort_by: tuple[Names, ...] = ()
    primary_index: Names | None = None
    fallback: bool = False

    @property
    def moves_documents(self) -> bool:
        """Whether they may leave the order in which they came."""
        return bool(self.partition_by or self.sort_by or self.primary_index)

    def to_bytes(self) -> bytes:
        return b"" if self == UNPLACED else json.dumps(self, separators=(",", ":")).encode()

    @staticmethod
    def from_bytes(data: bytes) -> "Placement":
        if not data:
            return UNPLACED
        partition_by, sort_by, index, fallback = json.loads(data)
        return Placement(partition_by, tuple(map(tuple, sort_by)), index and tuple(index), fallback)


UNPLACED = Placement()


class Place(NamedTuple):
    """What all the documents of one part have in common."""

    partition: str = ""  # The value of `partition_by`, as text.
    low: int = 0  # The buckets of the primary index, from `low` up to `high`.
    high: int = BUCKETS


ANYWHERE = Place()

_WORDS = {"null": None, "true": True, "false": False}
_MICROSECOND = timedelta(microseconds=1)


def partition_text(value: object) -> str:
    """The stored form of a scalar, as `to_objects` gives it. Equal values have one text."""
    match value:
        case None | bool():
            return json.dumps(value)
        case str():
            text = json.dumps(value, ensure_ascii=False)
            return re.sub("[\ud800-\udfff\x7f-\x9f\u2028\u2029]", _escape, text)
        case bytes():
            return f"0x{value.hex()}"
        case timedelta():
            return f"{value // _MICROSECOND}us"
        case date():
            return value.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
        case int() | float() | Decimal():
            return _number_text(Decimal(value))
    raise TypeError(f"{value!r} is not a scalar")


def partition_values(texts: Iterable[str]) -> Vector:
    """A value for each text. It equals those of the partition, but may be of another kind: 1
    stands for 1.0 too, and a date for its midnight."""
    return from_objects(map(_partition_value, texts))


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _number_text(number: Decimal) -> str:
    """Text that JSON's rules read as an equal number."""
    if not number.is_finite():
        return str(number)
    if -(1 << 63) <= number < 1 << 63 and number == number.to_integral_value():
        return str(int(number))
    if Decimal(float(number)) == number:
        return repr(float(number))
    if number.adjusted() < 400 and number == number.to_integral_value():
        return str(int(number))
    sign, digits, exponent = number.as_tuple()
    kept = len(bytes(digits).rstrip(b"\0"))
    return str(Decimal((sign, digits[:kept], int(exponent) + len(digits) - kept)))


def _partition_value(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if text.startswith('"'):
        return json.loads(text)
    if text.startswith("0x"):
        return bytes.fromhex(text[2:])
    if text.endswith("us"):
        return int(text[:-2]) * _MICROSECOND
    if not re.match(r"\d{4}-", text):
        return Decimal(text)
    if "T" not in text:
        return date.fromisoformat(text)
    moment = datetime.fromisoformat(text[:26])
    return Timestamp.of(moment, int(text[26:])) if text[26:] else moment
