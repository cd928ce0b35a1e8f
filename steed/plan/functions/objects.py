"""The functions of objects and of JSON text."""

from steed.model import arrays
from steed.model.shapes import BOOLEAN, STRING, Shape, array_of, object_of
from steed.model.vectors import strict
from steed.plan.functions.function import ANY, Function, always, named, row_by_row
from steed_ext import kinds as k
from steed_ext.json_values import parse_json
from steed_ext.json_writer import json_strings
from steed_ext.logic import retag
from steed_ext.vector import Vector


def _entry_shape(shape: Shape) -> Shape:
    return array_of(object_of({"key": STRING, "value": shape.any_field()}))


def _extended_shape(names: tuple[str, ...], _: bool, shape: Shape, *added: Shape) -> Shape:
    fields, others, _element = shape.inside
    return object_of(fields | dict(zip(names, added, strict=True)), others)


def _is_json(values: Vector) -> Vector:
    return strict(retag(parse_json(values), k.FAILURES, k.FALSE, k.TRUE), values)


FUNCTIONS: dict[str, Function] = {
    "with members": row_by_row(
        (k.OBJECTS, ANY), _extended_shape, arrays.with_members, variadic=True
    ),
    "keys": row_by_row(
        (k.OBJECTS,),
        always(array_of(STRING)),
        arrays.keys_of,
        parameters="object",
        aliases=("map_keys", "struct_keys"),
        doc="An object's keys, sorted.",
    ),
    "entries": row_by_row(
        (k.OBJECTS,),
        _entry_shape,
        arrays.entries_of,
        parameters="object",
        aliases=("map_entries",),
        doc="An object's members as `{key, value}` objects, sorted by key.",
    ),
    "map_from_entries": row_by_row(
        (k.ARRAYS,),
        lambda shape: object_of({}, shape.element.field("value")),
        arrays.from_entries,
        parameters="entries",
        doc="The object that has these `{key, value}` entries.",
    ),
    **named(
        "to_json(x)",
        (ANY,),
        always(STRING),
        lambda values: retag(json_strings(values), k.ABSENT, k.NIL),
        "The value as JSON text.",
        "row_to_json",
        "array_to_json",
    ),
    **named(
        "json_valid(text)",
        (k.STRINGS,),
        always(BOOLEAN),
        _is_json,
        "Whether a string holds JSON.",
    ),
}
