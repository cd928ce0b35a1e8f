"""Cuts Protobuf inputs into blocks of whole messages."""

import io
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

from isal.isal_zlib import crc32

from steed.ingest import pieces, shredder
from steed.ingest.faults import WireFault
from steed.ingest.framing import Head, buffer_of, check_framing, frames_in
from steed.ingest.inputs import Input
from steed.ingest.pace import Pace
from steed.ingest.streams import BrokenStreamError, changed_meanwhile, is_plain, open_text
from steed.ingest.tally import Tally
from steed.ingest.wire_format import RootStep, WireFormat
from steed.model.errors import InputError
from steed_ext.builder import Builder
from steed_ext.errors import ParseError
from steed_ext.memory import Buffer
from steed_ext.protobuf_decoder import ProtobufDecoder

_CUT_OFF = "the file may be cut off; --skip-bad keeps the whole messages"
NOTHING_KNOWN = WireFault("no message has a field that the schema knows", 0, is_fatal=True)


@dataclass(frozen=True)
class Block:
    name: str
    head: Head | None  # None for messages that came as objects.
    data: Buffer
    offset: int  # Of `data` in the input.
    spans: Buffer  # The start and the stop of each document.
    first: int
    stop: int
    size: int  # The bytes of input that it accounts for.
    checksummed: bool = False
    fault: WireFault | None = None  # What comes after its documents.
    tally: Tally | None = None  # Its input's.
    read_again: Callable[[], Buffer] | None = None  # Then `data` is empty until it is `filled`.

    def filled(self) -> "Block":
        return replace(self, data=self.read_again()) if self.read_again else self

    def fault_in(self, index: int, error: ParseError) -> WireFault:
        start, stop = memoryview(self.spans).cast("q")[2 * index : 2 * index + 2]
        raw = bytes(memoryview(self.data)[start:stop])
        return WireFault(error.cause, self.offset + error.offset, raw)


def block_bytes(inputs: list[Input], threads: int, scale: float) -> int:
    largest = int(pieces.STREAM_BLOCK * scale)
    total = sum(source.size or largest * threads for source in inputs)
    rounds = -(-total // (largest * threads)) or 1
    return min(max(total // (rounds * threads) + 1024, pieces.SMALLEST_SHARE), largest)


def plan_blocks(
    inputs: list[Input], form: WireFormat, threads: int, scale: float, pace: Pace | None = None
) -> Generator[list[Block], None, None]:
    """Runs of blocks in input order, each about one part's worth. An empty one ends a commit."""
    # A live stream also holds a backlog, and starts its builders afresh for each commit.
    share = block_bytes(inputs, threads, scale * (2 / 3 if pace else 1))
    task: list[Block] = []
    filled = 0
    for source in inputs:
        is_file = not (pace or form.root or _is_one(form)) and _is_plain_file(source)
        step = ceil(share / ceil(share / pieces.SMALLEST_SHARE)) if is_file else share
        with pace.follow(source, "utf-8") if pace else open_text(source, "utf-8") as stream:
            for framed in read_blocks(source, stream, form, step):
                for block in documents_in(framed, form, share):
                    task.append(_emptied(block, source) if is_file else block)
                    filled += block.size
                    if filled >= share - step / 10:
                        yield task
                        task, filled = [], 0
                if pace and pace.is_due:
                    yield from pace.commit(task)
                    task, filled = [], 0
                if pace and pace.is_stopped:
                    break
        if pace and pace.is_stopped:
            break
    if task:
        yield task


def _is_one(form: WireFormat) -> bool:
    return form.framing in ("single", "text")


def _is_plain_file(source: Input) -> bool:
    head = pieces.head_of(source)
    return head is not None and is_plain(head, "utf-8")


def _emptied(block: Block, source: Input) -> Block:
    """Reading a small block twice is quicker than filling fresh memory with a task's worth."""
    if block.fault or block.size > pieces.SMALLEST_SHARE:
        return block
    offset, size, expected = block.offset, block.size, crc32(memoryview(block.data)[: block.size])

    def read_again() -> Buffer:
        data = Buffer(size)
        with open(source.path, "rb") as file:
            file.seek(offset)
            if file.readinto(data) != size or crc32(data) != expected:
                raise changed_meanwhile(source)
        return data

    return replace(block, data=Buffer(0), read_again=read_again)


def read_blocks(
    source: Input, stream: io.RawIOBase, form: WireFormat, share: int, head: Head | None = None
) -> Iterator[Block]:
    """`head` is the input's, if the stream starts later."""
    name, tally = source.name, source.tally
    carried, offset, ended = b"", tally.text.size if tally else 0, False
    is_one = _is_one(form)
    while not ended:
        data = Buffer(max(share, min(4 * len(carried), len(carried) + (1 << 28))))
        view = memoryview(data)
        filled, cause = len(carried), ""
        view[:filled] = carried
        try:
            while filled < len(view) and not ended:
                if (count := stream.readinto(view[filled:])) is None:  # A commit is due.
                    break
                filled, ended = filled + count, count == 0
        except BrokenStreamError as broken:
            cause, ended = broken.message, True
        if 4 * filled < len(data):  # A task of many small files must not hold a block for each.
            data = buffer_of(view[:filled])
        if head is None or (head.size == len(carried) and not head.is_whole):
            head = Head(data, filled, ended)
            check_framing(name, form, head)

        text = view[:filled]
        if form.framing == "text" and ended and not cause:
            from steed.ingest.descriptors import text_to_wire

            data = buffer_of(text_to_wire(form.schema, form.message, bytes(view[:filled]), name))
            filled = len(data)
        spans, end, error = frames_in(data, filled, form.framing)
        if is_one and (cause or not ended):
            spans, end = Buffer(0), 0
            if filled > 2 * shredder.MAX_DOCUMENT_BYTES:
                error = ParseError("the message is longer than Protobuf allows", 0)
        carried = bytes(memoryview(data)[end:filled])
        fault = None
        if error or cause or (ended and carried):
            cause = error.cause if error else cause or "the input ends inside a message"
            # Past a bad length no later message can be found, so going on would lose them.
            hint = "" if error else _CUT_OFF
            fault = WireFault(cause, offset + end, carried, error is not None, hint)
            ended = True
        size = filled if fault else end
        checksummed = form.framing == "tfrecord"
        if tally:
            tally.text.add(text if ended else text[:size])
            tally.is_finished, tally.can_go_on = ended, not (fault or is_one)
        del text, view
        stop = len(spans) // 16
        yield Block(name, head, data, offset, spans, 0, stop, size, checksummed, fault, tally)
        offset += end


def documents_in(framed: Block, form: WireFormat, share: int) -> Iterator[Block]:
    for whole in _under_root(framed, form, form.root):
        yield from _divide(whole, share)


def _under_root(block: Block, form: WireFormat, steps: tuple[RootStep, ...]) -> Iterator[Block]:
    """The documents in a block of envelopes, with a fault in place of each bad envelope."""
    if not steps:
        yield block
        return
    decoder = ProtobufDecoder(form.schema.types, Builder())
    under = partial(decoder.spans_under, *steps[0], block.data, block.spans)
    at, fault = 0, None
    while at <= block.stop:
        try:
            spans, at = under(at, block.stop, block.checksummed), block.stop + 1
            inner = block
        except ParseError as error:
            bad = decoder.reached
            fault = block.fault_in(bad, error)
            spans, at = under(at, bad, False), bad + 1
            inner = replace(block, size=0, fault=fault)
        if not (len(spans) or fault or block.offset):
            inner = replace(inner, fault=_wrong_envelope(decoder, block, steps[0]) or inner.fault)
        inner = replace(inner, spans=spans, stop=len(spans) // 16, checksummed=False)
        yield from _under_root(inner, form, steps[1:])


def _wrong_envelope(decoder: ProtobufDecoder, block: Block, step: RootStep) -> WireFault | None:
    """An input that starts with no documents may be of another type, which decoding shows."""
    try:
        decoder.decode(step.message, block.data, block.spans, 0, block.stop, False)
    except ParseError as error:
        return replace(block.fault_in(decoder.reached, error), is_fatal=True)
    return NOTHING_KNOWN if decoder.unknown_fields and not decoder.known_fields else None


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
        spans, _, _ = frames_in(data, size, "u32le")
        return [Block("the messages", None, data, 0, spans, 0, len(spans) // 16, size)]

    for number, message in enumerate(messages, 1):
        found = getattr(getattr(message, "DESCRIPTOR", None), "full_name", type(message).__name__)
        if isinstance(message, type):
            raise InputError(f"{message.__name__} is a class; insert its instances")
        if found != type_name:
            raise InputError(f"the messages must all be {type_name}, and one is a {found}")
        if not message.IsInitialized():
            lacking = message.FindInitializationErrors()[0]
            raise InputError(f'message {number} lacks the required field "{lacking}"')
        wire = message.SerializePartialToString()
        pending += (len(wire).to_bytes(4, "little"), wire)
        size += 4 + len(wire)
        if size >= pieces.STREAM_BLOCK:
            yield flush()
            pending, size = [], 0
    yield flush()
