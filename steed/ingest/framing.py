"""Finds the frames in Protobuf input, and tells a wrong framing from the bytes."""

import re
from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from steed.ingest import shredder
from steed.ingest.faults import WireFault
from steed.ingest.wire_format import WireFormat
from steed.model.messages import FRAMINGS
from steed_ext.builder import Builder
from steed_ext.errors import ParseError
from steed_ext.memory import Buffer
from steed_ext.protobuf_decoder import ProtobufDecoder
from steed_ext.wire import find_frames

_PROBE_BYTES = 1 << 16  # A trial decodes the messages that start within these.
RUNS_PAST_END = "a field runs past the end of its message"


class Head(NamedTuple):
    """The first block of an input, for trying other framings on."""

    data: Buffer
    size: int
    is_whole: bool

    @property
    def start(self) -> bytes:
        return bytes(memoryview(self.data)[: min(self.size, 256)])


class _Trial(NamedTuple):
    known: int  # Messages with a known field.
    oddities: int  # Other messages, and unknown fields.
    is_clean: bool  # More known messages than others, and no unknown field.
    is_cut_off: bool


def buffer_of(data: bytes | memoryview) -> Buffer:
    buffer = Buffer(len(data))
    memoryview(buffer)[:] = data
    return buffer


def frames_in(data: Buffer, size: int, framing: str) -> tuple[Buffer, int, ParseError | None]:
    """The spans of the whole messages, where they end, and any fault in a length."""
    if framing in FRAMINGS and framing != "single":
        return find_frames(data, size, FRAMINGS[framing], shredder.MAX_DOCUMENT_BYTES)
    return buffer_of(bytes(8) + size.to_bytes(8, "little")), size, None


def _try(form: WireFormat, head: Head, framing: str) -> _Trial | None:
    """None if no message of the head reads so, or if one of the first does not."""
    spans, end, error = frames_in(head.data, head.size, framing)
    count = bisect_left(memoryview(spans).cast("q")[::2], _PROBE_BYTES)
    if not count or (error and end < _PROBE_BYTES) or (framing == "single" and not head.is_whole):
        return None
    decoder = ProtobufDecoder(form.schema.types, Builder())
    try:
        decoder.decode(form.schema.number_of(form.message), head.data, spans, 0, count, False)
    except ParseError:
        return None
    known, unknown = decoder.known_fields, decoder.unknown_fields
    is_clean = 2 * known > count and not unknown
    return _Trial(known, count - known + unknown, is_clean, head.is_whole and end < head.size)


def better_framing(form: WireFormat, head: Head) -> str | None:
    """Another framing under which the head reads cleanly, if it does not under the one given.

    A wrong framing can parse: a 4-byte length reads as varint frames, three of them empty.
    """
    given = _try(form, head, form.framing)
    if given and given.is_clean:
        return None
    tried = {name: _try(form, head, name) for name in FRAMINGS if name != form.framing}
    oddities = {name: t.oddities for name, t in tried.items() if t and t.known and not t.is_cut_off}
    best = min(oddities, key=oddities.__getitem__, default=None)
    if best and given and oddities[best] >= given.oddities + given.is_cut_off:
        return None
    return best


def looks_like_json(head: Head) -> bool:
    return bool(re.fullmatch(rb'\s*\[?\s*\{\s*"[^\x00-\x08\x0e-\x1f]*', head.start))


def check_framing(name: str, form: WireFormat, head: Head) -> None:
    """Refuse an input that parses under the options given, but plainly needs others."""
    if form.framing == "text":
        return
    is_small_single = form.framing == "single" and head.size <= _PROBE_BYTES
    suspect = is_small_single or head.start.startswith(b"\0")
    if suspect and _try(form, head, form.framing) and (better := better_framing(form, head)):
        cause = f"as {form.framing}, this is mostly empty messages or unknown fields"
        raise WireFault(cause, 0).error(name, f"it reads cleanly with --framing {better}")
    if form.may_lack_root:
        envelope = form.schema.envelope
        trial = _try(replace(form, message=envelope), head, form.framing)
        if trial and trial.is_clean:
            cause = f"this reads as {envelope}, which the table was imported from with a root"
            hint = f"give --root again, or --message {form.message} if these are bare documents"
            raise WireFault(cause, 0).error(name, hint)
