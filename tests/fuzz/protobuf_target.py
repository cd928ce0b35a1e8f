"""One fuzzing step: decode messages into a part, read and export it, and ask the protobuf library.

The first byte of an input chooses the schema, and the second the settings. run.py starts this.
"""

import sys
from functools import cache

import atheris

from steed.ingest.descriptors import load_schema
from steed.ingest.framing import buffer_of
from steed.model.declared import default_rules
from steed.model.messages import FRAMINGS
from steed.storage import part_file
from steed.storage.parts import Part
from steed_ext import protobuf_decoder
from steed_ext.builder import Builder
from steed_ext.errors import ParseError
from steed_ext.json_writer import json_lines
from steed_ext.nested import field
from steed_ext.objects import to_objects
from steed_ext.protobuf_writer import framed_messages
from steed_ext.wire import find_frames
from tests.fuzz import protobuf_reference as reference
from tests.fuzz.memory_parts import stored
from tests.fuzz.protobuf_seeds import SEPARATOR, kind_for, mutate
from tests.protobuf.library import contents
from tests.protobuf.reading import read
from tests.protobuf.wire_format import STREAM_FRAMINGS, framed, unframed
from tests.support.oracle import assert_same, load_lines

ROWS, GENERAL = 4, 8  # The two bits below these choose the framing.


@cache
def prepared(kind):
    schema = load_schema(kind, None)
    return schema, schema.number_of(schema.message), default_rules(schema, None)


def frames_in(data, framing):
    buffer = buffer_of(data)
    spans, end, _ = find_frames(buffer, len(data), FRAMINGS[framing], 1 << 30)
    edges = [0, *memoryview(spans).cast("q"), end, len(data)]
    assert edges == sorted(edges), "a frame lies outside the input"
    return buffer, spans


def decode(kind, wires, framing, builder):
    """The library's reading of each message that Steed accepts; None where they may differ."""
    schema, root, _ = prepared(kind)
    data, spans = frames_in(framed(wires, framing), framing)
    decoder = protobuf_decoder.ProtobufDecoder(schema.types, builder)
    accepted = []
    for i, wire in enumerate(wires):
        message = reference.parsed(kind, wire)
        try:
            decoder.decode(root, data, spans, i, i + 1, framing == "tfrecord")
        except ParseError as error:
            assert 0 <= error.offset <= len(data)
            is_fair = message is None or reference.may_refuse(message, wire, error.cause)
            assert is_fair, f"valid input was refused: {error.cause}"
            continue
        assert message is not None or reference.may_accept(kind, wire), "bad input was accepted"
        is_comparable = message is not None and not reference.reads_differently(message)
        accepted.append(message if is_comparable else None)
    return accepted


def check_paths(rows, documents, path=()):
    """Defaults take another route for a path than for a whole document."""
    for key in sorted({key for document in documents for key in document})[:: 1 + 2 * len(path)]:
        values = [document.get(key) for document in documents]
        assert_same(to_objects(field(rows, (*path, key))), values)
        if not path and not any(isinstance(value, list) for value in values):
            check_paths(rows, [v if isinstance(v, dict) else {} for v in values], (key,))


def check(data):
    if len(data) < 2:
        return
    kind, flags = kind_for(data[0]), data[1]
    framing = STREAM_FRAMINGS[flags % 4]
    part_file.SIMPLE_ARRAYS = -1 if flags & GENERAL else 1
    frames_in(data[2:], framing)
    messages = decode(kind, data[2:].split(SEPARATOR), framing, builder := Builder())
    if not messages:
        return
    schema, root, rules = prepared(kind)
    _, tree, columns = stored(builder, "row" if flags & ROWS else "column")
    output = framed_messages(schema.types, root, FRAMINGS[framing], Part(columns, tree).documents)
    rows = Part(columns, tree, None, rules).documents
    documents = to_objects(rows)
    assert len(load_lines(bytes(json_lines(rows)))) == len(messages)
    check_paths(rows, documents)
    exports = unframed(bytes(output), framing)
    for message, export, document in zip(messages, exports, documents, strict=True):
        if message is not None:
            again = contents(kind.FromString(export))
            assert again == contents(message), f"exported {again}, and not {contents(message)}"
            assert_same([document], [read(message)])


def main():
    assert "build/fuzz" in protobuf_decoder.__file__, "the kernels are not the instrumented ones"
    sys.setrecursionlimit(10_000)
    atheris.Setup(sys.argv, check, custom_mutator=lambda *given: mutate(*given, atheris.Mutate))
    atheris.Fuzz()
