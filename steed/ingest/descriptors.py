"""Schemas from .proto files, descriptor sets and generated classes. It imports protobuf."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FeatureSet, FileDescriptorSet
from google.protobuf.message import DecodeError

from steed.model.errors import InputError, UsageError, printable
from steed.model.kinds import join_words
from steed.model.messages import FieldType, MessageSchema, MessageType
from steed.model.paths import closest
from steed_ext import wire
from steed_ext.numbers import widened

StrPath = str | os.PathLike[str]

_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_ROLES = {
    "google.protobuf.Timestamp": wire.TIME,
    "google.protobuf.Struct": wire.STRUCT,
    "google.protobuf.ListValue": wire.LIST_VALUE,
    "google.protobuf.Value": wire.ANY_VALUE,
    **{f"google.protobuf.{name}Value": wire.WRAPPER for name in _WRAPPED},
}
_compiling = threading.Lock()
_FIELD_COUNTS = {wire.TIME: 2, wire.ANY_VALUE: 6}


def compile_proto(path: StrPath, include_paths: Iterable[StrPath] = ()) -> FileDescriptorSet:
    """The file with all that it imports, itself last."""
    from grpc_tools import protoc

    source = Path(path).resolve()
    folders = [Path(folder).resolve() for folder in include_paths]
    folders += [source.parent, Path.cwd(), Path(protoc.__file__).parent / "_proto"]
    with tempfile.TemporaryDirectory(prefix="steed-") as scratch:
        output, log = Path(scratch) / "descriptors", Path(scratch) / "log"
        command = ["protoc", *(f"--proto_path={folder}" for folder in folders)]
        command += ["--include_imports", f"--descriptor_set_out={output}", str(source)]
        with _standard_error_in(log):
            failed = protoc.main(command)
        if failed:
            report = log.read_text(errors="replace")
            hint = "-I DIR says where imports are" if "not found" in report else ""
            context = "\n".join(f"  {printable(line)}" for line in report.splitlines()[:10])
            raise InputError(f"cannot compile {path}", hint, context)
        return FileDescriptorSet.FromString(output.read_bytes())


@contextmanager
def _standard_error_in(path: Path) -> Iterator[None]:
    """The compiler reports only by writing to the process's standard error."""
    with _compiling, open(path, "wb") as log:
        saved = os.dup(2)
        try:
            os.dup2(log.fileno(), 2)
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def _read_descriptors(path: StrPath, include_paths: Iterable[StrPath]) -> FileDescriptorSet:
    # As for protoc, the path may be relative to an include directory.
    places = [Path(path), *(Path(folder, path) for folder in include_paths)]
    path = next(filter(Path.is_file, places), path)
    if not os.path.isfile(path):
        raise InputError(f"there is no file {path}")
    if os.fspath(path).lower().endswith(".proto"):
        return compile_proto(path, include_paths)
    try:
        descriptors = FileDescriptorSet.FromString(Path(path).read_bytes())
    except DecodeError:
        descriptors = FileDescriptorSet()
    if not descriptors.file:
        raise InputError(f"{path} is no descriptor set, and its name does not end in .proto")
    return descriptors


def _pool_of(descriptors: FileDescriptorSet) -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    by_name = {file.name: file for file in descriptors.file}
    added = set()

    def add(name: str) -> None:
        if name in added:
            return
        added.add(name)
        if name not in by_name:
            hint = "make the descriptor set with protoc --include_imports"
            raise InputError(f"the descriptor set lacks {name}", hint)
        for dependency in by_name[name].dependency:
            add(dependency)
        pool.Add(by_name[name])

    try:
        for name in by_name:
            add(name)
    except TypeError as error:
        raise InputError(f"the descriptor set is not valid: {error}") from error
    return pool


def _all_messages(holder: Any) -> Iterator[Any]:
    inner = getattr(holder, "message_types_by_name", None) or getattr(
        holder, "nested_types_by_name", {}
    )
    for message in inner.values():
        if not message.GetOptions().map_entry:
            yield message
            yield from _all_messages(message)


def _held_type(field: Any) -> Any:
    held = field.message_type
    return held.fields[1].message_type if held and held.GetOptions().map_entry else held


def _choose_message(descriptors: FileDescriptorSet, wanted: str | None) -> Any:
    """By its full name or the end of it. With none, the one type that no other one holds."""
    pool = _pool_of(descriptors)
    found = [pool.FindFileByName(file.name) for file in descriptors.file]
    everything = [message for file in found for message in _all_messages(file)]
    if wanted is None:
        imported = {name for file in descriptors.file for name in file.dependency}
        own = [m for m in everything if m.file.name not in imported and not m.containing_type]
        held = {_held_type(f) for m in everything for f in m.fields if _held_type(f) is not m}
        candidates = [message for message in own if message not in held] or own
    else:
        name = wanted.removeprefix(".")
        candidates = [m for m in everything if m.full_name == name] or [
            m for m in everything if m.full_name.endswith(f".{name}")
        ]
    if len(candidates) == 1:
        return candidates[0]
    names = [m.full_name for m in candidates or everything if m.file.package != "google.protobuf"]
    listed = join_words(names[:30] + [f"{len(names) - 30} more"] * (len(names) > 30), "or")
    if candidates:
        raise InputError("the schema has several message types", f"choose with --message: {listed}")
    near = wanted and closest(wanted, names)
    hint = f'did you mean "{near}"?' if near else listed and f"it has {listed}"
    raise InputError(f"the schema has no message type{f' {wanted!r}' if wanted else ''}", hint)


def load_schema(proto: Any, message: Any, include_paths: Iterable[StrPath] = ()) -> MessageSchema:
    """`proto` is a path, a generated module or class, or a descriptor; `message` may be a name."""
    for given in (message, proto):
        descriptor = getattr(given, "DESCRIPTOR", given)
        if hasattr(descriptor, "fields_by_number") and not isinstance(message, str):
            return schema_of(descriptor)
    if hasattr(descriptor, "fields_by_number") or hasattr(descriptor, "message_types_by_name"):
        files = _descriptor_set([getattr(descriptor, "file", descriptor)])
        return schema_of(_choose_message(FileDescriptorSet.FromString(files), message))
    if not isinstance(proto, str | os.PathLike) or not isinstance(message, str | None):
        raise UsageError("proto must be a path or a generated class, and message a name")
    return schema_of(_choose_message(_read_descriptors(proto, include_paths), message))


def schema_of(root: Any) -> MessageSchema:
    messages: dict[str, MessageType] = {}
    enums: dict[str, dict[str, int]] = {}
    sources: dict[str, Any] = {}
    pending = [root]
    while pending:
        message = pending.pop()
        if message.full_name in messages:
            continue
        extensions = (
            message.file.pool.FindAllExtensions(message) if message.extension_ranges else []
        )
        declared = sorted([*message.fields, *extensions], key=lambda field: field.number)
        names = [field.name for field in declared]
        role = _ROLES.get(message.full_name, wire.ORDINARY)
        messages[message.full_name] = MessageType(
            role if len(declared) == _FIELD_COUNTS.get(role, 1) else wire.ORDINARY,
            tuple(
                # Extensions from different scopes may share a name.
                _field_type(
                    f, f.full_name if f.is_extension and names.count(f.name) > 1 else f.name
                )
                for f in declared
            ),
        )
        for field in declared:
            sources[field.file.name] = field.file
            if field.message_type:
                pending.append(field.message_type)
            elif field.enum_type:
                enums[field.enum_type.full_name] = {
                    v.name: v.number for v in field.enum_type.values
                }
    descriptors = _descriptor_set([root.file, *sources.values()])
    return MessageSchema(root.full_name, root.full_name, messages, enums, descriptors)


def _descriptor_set(roots: list[Any]) -> bytes:
    found = FileDescriptorSet()
    seen = set()
    while roots:
        file = roots.pop()
        if file.name not in seen:
            seen.add(file.name)
            found.file.add().ParseFromString(file.serialized_pb)
            roots += file.dependencies
    return found.SerializeToString()


def _field_type(field: Any, name: str) -> FieldType:
    target = field.message_type or field.enum_type
    default = None
    if field.has_default_value or not (field.has_presence or field.is_repeated):
        default = field.default_value
        if field.enum_type:
            default = next(v.name for v in field.enum_type.values if v.number == default)
        elif field.type == wire.T_BYTES:
            default = default.decode("latin-1")
        elif field.type == wire.T_FLOAT:
            default = widened(default)
    oneof = field.containing_oneof
    if oneof and len(oneof.fields) == 1 and oneof.name.lstrip("X").startswith("_"):
        oneof = None  # The compiler makes up such a one for `optional` in proto3.
    return FieldType(
        name,
        field.number,
        field.type,
        target.full_name if target else "",
        field.is_repeated,
        field.is_packed,
        field.is_required,
        bool(field.message_type and field.message_type.GetOptions().map_entry),
        oneof.name if oneof else "",
        field.has_presence,
        field._GetFeatures().utf8_validation == FeatureSet.VERIFY,
        default,
    )


def text_to_wire(schema: MessageSchema, message: str, text: bytes, file: str) -> bytes:
    """One message in the text format, as the wire format."""
    pool = _pool_of(FileDescriptorSet.FromString(schema.descriptors))
    try:
        parsed = message_factory.GetMessageClass(pool.FindMessageTypeByName(message))()
    except KeyError:
        raise InputError(f"the schema last given lacks {message}", "give --proto again") from None
    try:
        text_format.Parse(text.decode("utf-8-sig"), parsed, descriptor_pool=pool)
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise InputError(f"{printable(file)}: {printable(str(error)[:300])}") from error
    except RecursionError:
        raise InputError(f"{printable(file)}: it is nested too deeply for text") from None
    return parsed.SerializePartialToString()
