"""What a Protobuf schema adds to a table's tree: the shapes of its fields, and their defaults."""

from __future__ import annotations

from steed.model.messages import FieldType, MessageSchema, MessageType
from steed.model.paths import Selection
from steed.model.shapes import NOTHING, Inside, Shape
from steed_ext import kinds as k
from steed_ext import wire
from steed_ext.defaults import Rules

_KINDS = {
    wire.T_DOUBLE: 1 << k.FLOAT,
    wire.T_FLOAT: 1 << k.FLOAT,
    wire.T_BOOL: k.BOOLEANS,
    wire.T_STRING: k.STRINGS,
    wire.T_ENUM: k.STRINGS,
    wire.T_BYTES: k.BLOBS,
}
_NO_RULE = -1
_WITH_FIELDS = (wire.ORDINARY, wire.TIME, wire.WRAPPER)  # The last two, if they stay objects.


def declared_shape(schema: MessageSchema, stored: Shape) -> Shape:
    """The table's shape, with each declared field whether or not it has occurred."""
    return _message(schema, schema.messages[schema.message], stored)


def _with(stored: Shape, kinds: int, inside: Inside | None = None) -> Shape:
    fill = (lambda: inside) if inside else (lambda: stored.inside)
    return Shape(stored.kinds | kinds, fill, stored.counts, stored.twitter_dates)


def _message(schema: MessageSchema, message: MessageType, stored: Shape) -> Shape:
    def inside() -> Inside:
        fields = {f.name: _field(schema, f, stored.field(f.name)) for f in message.fields}
        return Inside(fields | {n: s for n, s in stored.inside.fields.items() if n not in fields})

    shape = Shape(k.OBJECTS, inside, stored.counts)
    shape.is_only_declared = not stored.kinds
    return shape


def _field(schema: MessageSchema, field: FieldType, stored: Shape) -> Shape:
    if field.is_map:
        key, value = schema.messages[field.target].fields
        fields, others, _ = stored.inside
        fields = {name: _value(schema, value, shape) for name, shape in fields.items()}
        shape = _with(stored, k.OBJECTS, Inside(fields, _value(schema, value, others or NOTHING)))
        shape.has_integer_keys = key.type not in _KINDS
    elif field.repeated:
        shape = _with(stored, k.ARRAYS, Inside({}, element=_value(schema, field, stored.element)))
    else:
        shape = _value(schema, field, stored)
        if field.has_presence:
            shape.declared_default = field.default_value
        else:
            shape.implicit_default = field.default_value
    return shape


def _value(schema: MessageSchema, field: FieldType, stored: Shape) -> Shape:
    """Always a new shape."""
    if not field.is_message:
        shape = _with(stored, _KINDS.get(field.type, 1 << k.INTEGER))
        shape.enum = schema.enums.get(field.target)
        shape.is_unsigned = field.type in (wire.T_UINT64, wire.T_FIXED64)
        return shape
    message = schema.messages[field.target]
    if message.role == wire.ORDINARY:
        return _message(schema, message, stored)
    if message.role == wire.WRAPPER:
        return _value(schema, message.fields[0], stored)
    kinds = {wire.TIME: 1 << k.NANOTIME, wire.STRUCT: k.OBJECTS, wire.LIST_VALUE: k.ARRAYS}
    return _with(stored, kinds.get(message.role, 0))


def default_rules(schema: MessageSchema, selection: Selection | None) -> Rules:
    """Rule 0 is for the documents. With a selection, only the selected keys get defaults."""
    rules: list[tuple[dict[str, tuple[object, int]], int]] = []
    known: dict[tuple[str, bool], int] = {}
    pending: list[tuple[int, str, bool, Selection | None]] = []

    def rule_for(name: str, is_map: bool, wanted: Selection | None) -> int:
        if wanted is None and (name, is_map) in known:
            return known[name, is_map]
        if wanted is None:
            known[name, is_map] = len(rules)
        pending.append((len(rules), name, is_map, wanted))
        rules.append(({}, _NO_RULE))
        return len(rules) - 1

    def rule_under(field: FieldType, wanted: Selection | None) -> int:
        if not field.is_message or schema.messages[field.target].role not in _WITH_FIELDS:
            return _NO_RULE
        return rule_for(field.target, field.is_map, wanted)

    rule_for(schema.message, False, selection)
    while pending:  # Not by recursion: types may refer to each other in long chains.
        number, name, is_map, wanted = pending.pop()
        fields = schema.messages[name].fields
        keys: dict[str, tuple[object, int]] = {}
        if is_map:
            keys = {
                key: (None, rule_under(fields[1], below)) for key, below in (wanted or {}).items()
            }
            rules[number] = keys, rule_under(fields[1], None) if wanted is None else _NO_RULE
            continue
        for field in fields:
            if wanted is None or field.name in wanted:
                default = None if field.has_presence else field.default_value
                keys[field.name] = default, rule_under(field, wanted and wanted[field.name])
        rules[number] = keys, _NO_RULE
    return Rules(rules)


def level_counts(schema: MessageSchema, steps: list[tuple[str, int]]) -> list[int]:
    """For each stored definition level of a path, the level that the Dremel paper gives it.

    There a required field adds none, and a repeated field with its element adds one.
    """
    counts = [0]
    message: MessageType | None = schema.messages[schema.message]
    is_element = False
    for name, kind in steps:
        field = next((f for f in message.fields if f.name == name), None) if message else None
        if is_element:
            counts += [counts[-1] + 1] * 2
        else:
            is_free = field is not None and (
                field.required or (field.repeated and not field.is_map)
            )
            counts.append(counts[-1] + (not is_free))
            message = schema.messages[field.target] if field and field.is_message else None
            if message and field and (message.role != wire.ORDINARY or field.is_map):
                message = None
        is_element = kind == k.ARRAY
    return counts
