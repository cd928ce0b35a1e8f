"""Cuts JSON that is still arriving after its last whole document."""

import re
from collections.abc import Generator, Iterator

from steed.ingest import pieces, shredder
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.pace import Pace
from steed.ingest.pieces import Held, Piece, already_open
from steed.ingest.streams import BrokenStreamError
from steed_ext.errors import ParseError
from steed_ext.json_stream import BETWEEN_VALUES, JsonStream
from steed_ext.memory import Buffer

# Within a value, one of the excepted characters would come before the brace.
_NEXT_DOCUMENT = re.compile(rb"[^\s,:\[][ \t\r]*\n\s*(?=\{)")
_TAIL_BYTES = 1 << 16
_CONTENT = re.compile(rb"\S")
_OPENS_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*[{\[]")


def plan_live(
    inputs: list[Input], options: JsonOptions, pace: Pace
) -> Generator[list[Piece], None, None]:
    """Runs of pieces in input order. An empty run asks for a commit."""
    share = int(pieces.STREAM_BLOCK * options.scale)
    task: list[Piece] = []
    filled = 0
    for source in inputs:
        for piece in _arriving(source, options, pace, share):
            if piece:
                task.append(piece)
                filled += piece.size
            if pace.is_due:
                yield from pace.commit(task)
                task, filled = [], 0
            elif task and filled >= share // 2:
                yield task
                task, filled = [], 0
        if pace.is_stopped:
            break
    if task:
        yield task


def _arriving(
    source: Input, options: JsonOptions, pace: Pace, share: int
) -> Iterator[Piece | None]:
    """A piece for each full block, and for each pause; None if no document is whole yet."""
    scanner = JsonStream(None, options.root, options.wrap)
    scanner.place = place = pieces.place_of(source)
    carried, first = b"", True
    with pace.follow(source, options.encoding) as stream:
        while not pace.is_stopped:
            block = Buffer(max(share, 2 * len(carried)))
            view, filled = memoryview(block), len(carried)
            view[:filled] = carried
            failure = None
            try:
                while filled < len(view) and (count := stream.readinto(view[filled:])):
                    filled += count
            except BrokenStreamError as error:  # The parser meets it in its turn.
                failure, count = error, 0
            if 2 * filled < len(view):  # A task of many small files must not hold a block for each.
                view = memoryview(bytes(view[:filled]))
            if count == 0 or len(carried) > shredder.MAX_DOCUMENT_BYTES:
                yield Piece(
                    source, already_open(Held(view[:filled], failure)), filled, place, first
                )
                return
            cut = _last_whole(block, filled, scanner, options)
            carried = bytes(view[cut:filled])
            held = already_open(Held(view[:cut]))
            del block, view
            yield Piece(source, held, cut, place, first, last=False) if cut else None
            place, first = scanner.place, first and not cut


def _last_whole(block: Buffer, stop: int, scanner: JsonStream, options: JsonOptions) -> int:
    """The end of the last whole record, good or bad, where `scanner` then stands."""
    text, start = memoryview(block)[:stop], 0
    if scanner.at_top_level and not options.root and not _OPENS_ARRAY.match(text):
        # Lines tell more than brackets do, which a bad record may leave open.
        for reach in (_TAIL_BYTES, stop):
            if found := list(_NEXT_DOCUMENT.finditer(text, max(stop - reach, 0))):
                start, scanner.place = found[-1].end(), BETWEEN_VALUES
                break
    before = scanner.place
    try:
        scanner.read(block, start, stop, False, 1)
    except ParseError:  # The parser will say what is wrong, once it has the whole line.
        line_end = bytes(text[scanner.offset :]).rfind(b"\n") + 1
        if line_end:
            scanner.place = BETWEEN_VALUES
        return scanner.offset + line_end
    cut = scanner.offset
    # Words that are not JSON pass for values, and the rest of their line may be yet to come.
    line = bytes(text[start:cut]).rpartition(b"\n")[2] if scanner.at_top_level else b""
    if before == BETWEEN_VALUES and _CONTENT.search(line) and line.rstrip()[-1:] != b"}":
        return cut - len(line) if line.lstrip()[:1].isalpha() else cut
    return cut
