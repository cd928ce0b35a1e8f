"""The protobuf library as the oracle: classes for schemas, and what it means to be equal."""

import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.unknown_fields import UnknownFieldSet
from grpc_tools import protoc

SCHEMAS = Path(__file__).with_name("schemas")
SYNTAXES = ("three", "two", "edition")


def descriptor_set(path):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "set"
        words = [f"-I{path.parent}", f"-I{files('grpc_tools') / '_proto'}", "--include_imports"]
        assert protoc.main(["protoc", *words, f"-o{output}", str(path)]) == 0
        return FileDescriptorSet.FromString(output.read_bytes())


def class_in(path, name):
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_set(path).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


@cache
def class_of(text, name="M"):
    """A class from the text of a schema, which is proto3 unless it says otherwise."""
    if not text.lstrip().startswith(("syntax", "edition")):
        text = f'syntax = "proto3"; {text}'
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "schema.proto"
        path.write_text(text, "utf-8")
        return class_in(path, name)


@cache
def every_feature(syntax):
    return class_in(SCHEMAS / f"{syntax}.proto", f"{syntax}.All")


@cache
def fields_of(descriptor):
    """By number, with the extensions."""
    fields = [*descriptor.fields, *descriptor.file.pool.FindAllExtensions(descriptor)]
    return {field.number: field for field in sorted(fields, key=lambda field: field.number)}


def is_map(field):
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def value_field(field):
    return field.message_type.fields_by_name["value"] if is_map(field) else field


def unknown_bytes(message):
    if not len(UnknownFieldSet(message)):
        return b""
    rest = type(message)()
    rest.CopyFrom(message)
    for field, _ in rest.ListFields():
        if field.is_extension:
            rest.ClearExtension(field)
        else:
            rest.ClearField(field.name)
    return rest.SerializePartialToString()


def contents(message):
    """All that the library holds. Unlike `==` it shows where two differ, and NaNs are alike."""
    if message.DESCRIPTOR.full_name == "google.protobuf.Value" and not message.ListFields():
        return {"null_value": "0"}  # Documented: it exports as null.
    found = {}
    for field, value in message.ListFields():
        show = contents if value_field(field).message_type else repr
        name = field.full_name if field.is_extension else field.name
        if is_map(field):
            found[name] = {key: show(value[key]) for key in value}
        else:
            found[name] = [show(item) for item in value] if field.is_repeated else show(value)
    if unknown := unknown_bytes(message):
        found["$unknown"] = unknown
    return found


def assert_equal_messages(wires, expected):
    for i, (wire, message) in enumerate(zip(wires, expected, strict=True)):
        assert contents(message.FromString(wire)) == contents(message), f"message {i}"
