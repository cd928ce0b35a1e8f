"""Where Steed may differ from the protobuf library. Any other difference is a finding.

Steed refuses, as docs/protobuf.md says: a known field with the wrong wire type; a missing required
field; an unknown field in a map entry, Struct, ListValue or Value; a map key that is not UTF-8.

Steed accepts: nesting past the library's 100 levels; tags and lengths padded past five bytes; and
a malformed value that a later one supersedes, since it never looks inside that.

They read differently: a number that a closed enum lacks is the field's value in Steed, and an
unknown field in the library; and a Value's null is null whatever its number.
"""

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tests.protobuf.library import fields_of, is_map, value_field
from tests.protobuf.random_messages import wire_of
from tests.protobuf.wire_format import GROUP, LENGTH, fields_in

LIBRARY_DEPTH = 100


def parsed(kind, wire):
    try:
        return kind.FromString(wire)
    except DecodeError:
        return None


def _oddities(wire, descriptor, depth=0):
    """What is unusual in the bytes, as far as they can be followed."""
    if depth >= LIBRARY_DEPTH:
        yield "deep"
    try:
        fields = fields_in(wire)
    except ValueError:
        return
    seen = set()
    for found in fields:
        field = fields_of(descriptor).get(found.number) if descriptor else None
        if found.is_padded:
            yield "padded"
        if field is None:
            if descriptor and descriptor.GetOptions().map_entry:
                yield "unknown field"
            if descriptor and descriptor.file.name == "google/protobuf/struct.proto":
                yield "unknown field"
            if found.wire == GROUP:
                yield from _oddities(found.value, None, depth + 1)
            continue
        if not field.is_repeated or is_map(field):
            slot = (field.containing_oneof or field).full_name
            if slot in seen:
                yield "superseded"
            seen.add(slot)
        is_packed = field.is_repeated and found.wire == LENGTH and not field.message_type
        if found.wire != wire_of(field) and not is_packed:
            yield "wrong wire type"
        elif field.message_type:
            yield from _oddities(found.value, field.message_type, depth + 1)
        elif field.name == "key" and found.wire == LENGTH and not _is_utf8(found.value):
            yield "the key of"


def _is_utf8(data):
    return data.decode("utf-8", "ignore").encode() == data


def may_accept(kind, wire):
    """Of bytes that the library refuses."""
    return bool({"deep", "padded", "superseded"} & set(_oddities(wire, kind.DESCRIPTOR)))


def may_refuse(message, wire, cause):
    """Of bytes that the library accepts. The cause must be true of them."""
    if "required field" in cause:
        return any(_lacks_required(inner) for inner in _messages_in(message))
    reasons = {"wrong wire type", "unknown field", "the key of"}
    return any(reason in cause for reason in reasons & set(_oddities(wire, message.DESCRIPTOR)))


def _lacks_required(message):
    # IsInitialized passes over a map entry that has no value.
    return any(f.is_required and not message.HasField(f.name) for f in message.DESCRIPTOR.fields)


def _messages_in(message):
    yield message
    for field, value in message.ListFields():
        if value_field(field).message_type:
            items = value.values() if is_map(field) else value if field.is_repeated else [value]
            for item in items:
                yield from _messages_in(item)


def reads_differently(message):
    for inner in _messages_in(message):
        known = fields_of(inner.DESCRIPTOR)
        for unknown in UnknownFieldSet(inner):
            if unknown.field_number in known and known[unknown.field_number].enum_type:
                return True
        if inner.DESCRIPTOR.full_name == "google.protobuf.Value" and inner.null_value:
            return True
    return False
