"""Cuts Protobuf inputs into blocks of whole messages, and tells a wrong framing from the bytes."""

import io
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from steed.ingest import pieces, shredder
from steed.ingest.faults import WireFault
from steed.ingest.inputs import Input
from steed.ingest.streams import BrokenStreamError, open_text
from steed.model.errors import InputError
from steed.model.messages import FRAMINGS, MessageSchema
from steed.model.paths import closest, format_path
from steed_ext.builder import Builder
from steed_ext.errors import ParseError
from steed_ext.memory import Buffer
from steed_ext.protobuf_decoder import ProtobufDecoder
from steed_ext.wire import find_frames

_PROBE_BYTES = 1 << 16


@dataclass(frozen=True)
class WireFormat:
    """What an input holds: framed messages of one type, with documents at a path in each."""

    schema: MessageSchema
    framing: str
    message: str  # Of the input.
    root: tuple[tuple[int, int], ...] = ()  # For each step: a message type and its field, by place.


def follow_root(schema: MessageSchema, message: str, names: tuple[str, ...]) -> tuple[Any, str]:
    """The steps of a root path, and the type that it leads to."""
    steps = []
    for name in names:
        fields = schema.messages[message].fields
        choices = {f.name: i for i, f in enumerate(fields) if f.is_message and not f.is_map}
        if name not in choices:
            near = closest(name, choices)
            raise InputError(
                f'{message} has no message field "{name}" for the root {format_path(names)}',
                f'did you mean "{near}"?' if near else f"it has: {', '.join(choices) or 'none'}",
            )
        steps.append((schema.number_of(message), choices[name]))
        message = fields[choices[name]].target
    return tuple(steps), message


@dataclass(frozen=True)
class Head:
    """The start of an input, for trying other framings on."""

    data: bytes
    is_whole: bool


@dataclass(frozen=True)
class Block:
    name: str
    head: Head
    data: Buffer
    offset: int  # Of `data` in the input.
    spans: Buffer  # The start and the stop of each document.
    first: int
    stop: int
    size: int  # The bytes of input that it accounts for.
    checksummed: bool = False
    fault: WireFault | None = None  # What comes after its documents.


def buffer_of(data: bytes | memoryview) -> Buffer:
    buffer = Buffer(len(data))
    memoryview(buffer)[:] = data
    return buffer


def _frames(data: Buffer, size: int, framing: str) -> tuple[Buffer, int, ParseError | None]:
    if framing in FRAMINGS and framing != "single":
        return find_frames(data, size, FRAMINGS[framing], shredder.MAX_DOCUMENT_BYTES)
    return buffer_of(bytes(8) + size.to_bytes(8, "little")), size, None


def _try_framing(form: WireFormat, head: Head, framing: str) -> tuple[int, int, int] | None:
    """(messages with content, empty ones, unknown fields); None if the head does not read so."""
    if framing == "single" and not head.is_whole:
        return None
    data = buffer_of(head.data)
    spans, end, error = _frames(data, len(data), framing)
    if error or (head.is_whole and end < len(data)):
        return None
    decoder = ProtobufDecoder(form.schema.types, Builder())
    count = len(spans) // 16
    try:
        decoder.decode(form.schema.number_of(form.message), data, spans, 0, count, False)
    except ParseError:
        return None
    return decoder.known_fields, count - decoder.known_fields, decoder.unknown_fields


def better_framing(form: WireFormat, head: Head) -> str | None:
    """Another framing under which the head reads cleanly, if it does not under the one given.

    A wrong framing can parse: a 4-byte length reads as varint frames, three of them empty.
    """
    given = _try_framing(form, head, form.framing)
    if given is None and form.framing == "single" and not head.is_whole:
        given = (1, 0, 1)  # Too long to try here.
    if given and given[0] > given[1] and not given[2]:
        return None
    tried = {name: _try_framing(form, head, name) for name in FRAMINGS if name != form.framing}
    oddities = {name: found[1] + found[2] for name, found in tried.items() if found and found[0]}
    best = min(oddities, key=oddities.__getitem__, default=None)
    return best if best and (not given or oddities[best] < given[1] + given[2]) else None


def plan_blocks(inputs: list[Input], form: WireFormat, threads: int) -> Iterator[list[Block]]:
    """Runs of blocks in input order, each about one part's worth."""
    total = sum(source.size or pieces.STREAM_BLOCK * threads for source in inputs)
    rounds = -(-total // (pieces.STREAM_BLOCK * threads)) or 1
    share = min(max(total // (rounds * threads) + 1024, pieces.SMALLEST_SHARE), pieces.STREAM_BLOCK)
    task: list[Block] = []
    filled = 0
    for source in inputs:
        with open_text(source, "utf-8") as stream:
            for whole in _read_blocks(source.name, stream, form, share):
                for block in _divide(_under_root(whole, form), share):
                    task.append(block)
                    filled += block.size
                    if filled >= 0.9 * share:
                        yield task
                        task, filled = [], 0
    if task:
        yield task


def _read_blocks(name: str, stream: io.RawIOBase, form: WireFormat, share: int) -> Iterator[Block]:
    carried, offset, head, ended = b"", 0, None, False
    while not ended:
        data = Buffer(max(share, min(4 * len(carried), len(carried) + (1 << 28)), _PROBE_BYTES))
        view = memoryview(data)
        filled, cause = len(carried), ""
        view[:filled] = carried
        try:
            while filled < len(view) and not ended:
                count = stream.readinto(view[filled:]) or 0
                filled, ended = filled + count, count == 0
        except BrokenStreamError as broken:
            cause, ended = broken.message, True
        if 4 * filled < len(data):  # A task of many small files must not hold a block for each.
            data = buffer_of(view[:filled])
        if head is None:
            head = Head(bytes(view[: min(filled, _PROBE_BYTES)]), ended and filled <= _PROBE_BYTES)
            _check_framing(name, form, head)

        if form.framing == "text" and ended and not cause:
            from steed.ingest.descriptors import text_to_wire

            data = buffer_of(text_to_wire(form.schema, form.message, bytes(view[:filled]), name))
            filled = len(data)
        spans, end, error = _frames(data, filled, form.framing)
        if form.framing in ("single", "text") and (cause or not ended):
            spans, end = Buffer(0), 0
            if filled > 2 * shredder.MAX_DOCUMENT_BYTES:
                error = ParseError("the message is longer than Protobuf allows", 0)
        carried = bytes(memoryview(data)[end:filled])
        fault = None
        if error or cause or (ended and carried):
            cause = error.cause if error else cause or "the input ends inside a message"
            # Past a bad length no later message can be found, so going on would lose them.
            fault = WireFault(cause, offset + end, carried, is_fatal=error is not None)
            ended = True
        size = filled if fault else end
        checksummed = form.framing == "tfrecord"
        yield Block(name, head, data, offset, spans, 0, len(spans) // 16, size, checksummed, fault)
        offset += end


def _check_framing(name: str, form: WireFormat, head: Head) -> None:
    """Refuse an input that parses under the framing given, but plainly has another."""
    if form.framing != "text" and _try_framing(form, head, form.framing):
        better = better_framing(form, head)
        if better and (head.data[:1] == b"\0" or form.framing == "single"):
            cause = f"as {form.framing}, this is mostly empty messages or unknown fields"
            raise WireFault(cause, 0).error(name, f"it reads cleanly with --framing {better}")


def _under_root(block: Block, form: WireFormat) -> Block:
    decoder = ProtobufDecoder(form.schema.types, Builder()) if form.root else None
    for message, field in form.root:
        assert decoder is not None
        try:
            spans = decoder.spans_under(message, field, block.data, block.spans, block.checksummed)
        except ParseError as error:
            fault = WireFault(error.cause, block.offset + error.offset, is_fatal=True)
            return replace(block, stop=0, fault=fault)
        block = replace(block, spans=spans, stop=len(spans) // 16, checksummed=False)
    return block


def _divide(block: Block, share: int) -> Iterator[Block]:
    """One large envelope is shared among threads too."""
    starts = memoryview(block.spans).cast("q")[::2]
    while block.size > 1.5 * share and block.stop - block.first > 1:
        cut = bisect_left(starts, starts[block.first] + share, block.first + 1, block.stop - 1)
        size = starts[cut] - starts[block.first]
        yield replace(block, stop=cut, size=size, fault=None)
        block = replace(block, first=cut, size=block.size - size)
    yield block


def blocks_of_messages(messages: Iterable[Any], type_name: str) -> Iterator[list[Block]]:
    """Python message objects, serialized."""
    pending: list[bytes] = []
    size = 0

    def flush() -> list[Block]:
        data = buffer_of(b"".join(pending))
        spans, _, _ = _frames(data, size, "u32le")
        return [Block("the messages", Head(b"", False), data, 0, spans, 0, len(spans) // 16, size)]

    for message in messages:
        found = getattr(getattr(message, "DESCRIPTOR", None), "full_name", type(message).__name__)
        if found != type_name:
            raise InputError(f"the messages must all be {type_name}, and one is a {found}")
        wire = message.SerializePartialToString()
        pending += (len(wire).to_bytes(4, "little"), wire)
        size += 4 + len(wire)
        if size >= pieces.STREAM_BLOCK:
            yield flush()
            pending, size = [], 0
    yield flush()
