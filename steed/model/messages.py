"""Protobuf schemas, in the plain form that a table keeps. Reading one needs no protobuf library."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from steed.model.errors import InputError
from steed_ext import wire
from steed_ext.wire import MessageTypes

FRAMINGS = {
    "varint": wire.VARINT_FRAMES,
    "u32be": wire.U32BE_FRAMES,
    "u32le": wire.U32LE_FRAMES,
    "tfrecord": wire.TFRECORD_FRAMES,
    "single": wire.NO_FRAMES,
}

# Changes of type under which every old value keeps its meaning.
_WIDENINGS = {
    (wire.T_INT32, wire.T_INT64),
    (wire.T_UINT32, wire.T_UINT64),
    (wire.T_SINT32, wire.T_SINT64),
}


class FieldType(NamedTuple):
    name: str
    number: int
    type: int  # As in descriptor.proto.
    target: str = ""  # The full name of its message or enum type.
    repeated: bool = False
    packed: bool = False
    required: bool = False
    is_map: bool = False
    oneof: str = ""
    has_presence: bool = False
    must_be_utf8: bool = True
    default: Any = None  # Declared, or else of a field without presence. Bytes are Latin-1 here.

    @property
    def is_message(self) -> bool:
        return self.type in (wire.T_MESSAGE, wire.T_GROUP)

    @property
    def default_value(self) -> Any:
        """What the field reads as when it is not on the wire; None if it is then missing."""
        if self.repeated:
            return {} if self.is_map else []
        if self.type == wire.T_BYTES and self.default is not None:
            return self.default.encode("latin-1")
        return self.default


class MessageType(NamedTuple):
    role: int  # Which well-known type it is, if it reads as a plain value.
    fields: tuple[FieldType, ...]  # By rising number.


@dataclass(frozen=True)
class MessageSchema:
    message: str  # The type of the table's documents.
    envelope: str  # The type that a root path was last followed from; else `message`.
    messages: dict[str, MessageType]
    enums: dict[str, dict[str, int]]
    descriptors: bytes  # The FileDescriptorSet that was last given.

    @cached_property
    def types(self) -> MessageTypes:
        return MessageTypes(self.messages, self.enums)

    def number_of(self, message: str) -> int:
        return list(self.messages).index(message)

    def to_bytes(self) -> bytes:
        plain = [self.message, self.envelope, self.messages, self.enums]
        return json.dumps(plain, separators=(",", ":")).encode() + b"\n" + self.descriptors

    @staticmethod
    def from_bytes(data: bytes) -> MessageSchema:
        text, _, descriptors = data.partition(b"\n")
        message, envelope, messages, enums = json.loads(text)
        types = {
            name: MessageType(role, tuple(map(FieldType._make, fields)))
            for name, (role, fields) in messages.items()
        }
        return MessageSchema(message, envelope, types, enums, descriptors)

    def merged_with(self, new: MessageSchema) -> MessageSchema:
        """A schema that reads the data of both. Fields and values that `new` has dropped stay."""
        if new.message != self.message:
            raise _incompatible(f"its messages are {self.message}, and these are {new.message}")
        enums = self.enums | new.enums
        for name in self.enums.keys() & new.enums.keys():
            enums[name] = _merge_values(name, self.enums[name], new.enums[name])
        messages = dict(self.messages)
        for name, message in new.messages.items():
            fields = tuple(_with_stored_name(field, enums) for field in message.fields)
            if name in messages:
                fields = _merge_fields(name, messages[name].fields, fields)
            messages[name] = message._replace(fields=fields)
        envelope = self.envelope if new.envelope == new.message else new.envelope
        return MessageSchema(self.message, envelope, messages, enums, new.descriptors)


def stored_name(values: dict[str, int], number: object) -> str | None:
    """Of an enum's names for one number, the first is the one that is stored."""
    return next((name for name, value in values.items() if value == number), None)


def _incompatible(cause: str) -> InputError:
    return InputError(
        f"the schema does not fit the table: {cause}", "import into a new table, or use --replace"
    )


def _with_stored_name(field: FieldType, enums: dict[str, dict[str, int]]) -> FieldType:
    if field.type != wire.T_ENUM or field.default is None:
        return field
    values = enums[field.target]
    return field._replace(default=stored_name(values, values[field.default]))


def _merge_fields(
    message: str, old: tuple[FieldType, ...], new: tuple[FieldType, ...]
) -> tuple[FieldType, ...]:
    by_number = {field.number: field._replace(required=False) for field in old}
    numbers = {field.name: field.number for field in old}
    old_by_number = {field.number: field for field in old}
    for field in new:
        was = old_by_number.get(field.number)
        if numbers.get(field.name, field.number) != field.number:
            change = f"had the number {numbers[field.name]}, and now has {field.number}"
        elif was is None:
            change = "is new and required" if field.required else ""
        else:
            change = _change_in(was, field)
        if change:
            raise _incompatible(f'field "{field.name}" of {message} {change}')
        if was is not None:
            kind = was.type if (field.type, was.type) in _WIDENINGS else field.type
            field = field._replace(type=kind, required=field.required and was.required)
        by_number[field.number] = field
    return tuple(field for _, field in sorted(by_number.items()))


def _change_in(old: FieldType, new: FieldType) -> str:
    if old.name != new.name:
        return f'has the number of "{old.name}"'
    types = (old.type, new.type)
    if old.target != new.target or not (types[0] == types[1] or {types, types[::-1]} & _WIDENINGS):
        return "has another type"
    if old.repeated != new.repeated:
        return "is now repeated" if new.repeated else "is no longer repeated"
    if old.has_presence != new.has_presence:
        return "has gained or lost presence, which changes what an absent value means"
    if repr(old.default) != repr(new.default):
        return "has another default"
    return "has moved into or out of a oneof" if old.oneof != new.oneof else ""


def _merge_values(enum: str, old: dict[str, int], new: dict[str, int]) -> dict[str, int]:
    for name, number in old.items():
        if new.get(name, number) != number:
            raise _incompatible(f'value "{name}" of {enum} has another number')
    return old | new  # A renamed value keeps its old name, which comes first.
