"""Cuts inputs into pieces that threads parse on their own, and packs those into tasks."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from steed.execution.jobs import advance
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.records import BOUNDARY
from steed.ingest.streams import HEAD_SIZE, BrokenStreamError, is_plain, open_text
from steed_ext.errors import ParseError
from steed_ext.json_stream import BETWEEN_VALUES, START, JsonStream
from steed_ext.memory import Buffer

PART_BYTES = 128 << 20  # Of input.
SMALLEST_SHARE = 4 << 20  # Less is not worth a part of its own, even to keep a thread busy.
STREAM_BLOCK = (48 << 20) - (8 << 10)  # A stream's pieces wait in memory, so they are smaller.
ASSUMED_COMPRESSION = 8

STARTS_WITH_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_SEARCH = 4 << 20


@dataclass
class Piece:
    """A run of whole documents. `place` is where its first byte stands among their brackets."""

    source: Input
    open: Callable[[], AbstractContextManager[io.RawIOBase]]
    size: int  # Bytes of text; an estimate for a compressed file.
    place: tuple[int, int, int] = START
    first: bool = True  # Of its input.
    last: bool = True


def already_open(stream: io.RawIOBase) -> Callable[[], AbstractContextManager[io.RawIOBase]]:
    return lambda: nullcontext(stream)


def share_of(total: int, threads: int, largest: int) -> int:
    """A whole number of tasks for each thread, so that all finish together."""
    rounds = -(-total // (largest * threads)) or 1
    return max(total // (rounds * threads) + 1, SMALLEST_SHARE)


def plan_tasks(
    inputs: list[Input],
    options: JsonOptions,
    threads: int,
    stack: ExitStack,
    portable: bool = False,
) -> Iterator[list[Piece]]:
    """Runs of pieces in input order, each about one part's worth. `stack` closes the streams.

    A `portable` piece holds no text, so that another process can read it.
    """
    heads = [head_of(source) for source in inputs]
    plain = [head is not None and is_plain(head, options.encoding) for head in heads]
    part_bytes, stream_block = (int(size * options.scale) for size in (PART_BYTES, STREAM_BLOCK))
    sizes = [
        max((source.size or 0) * (1 if direct else ASSUMED_COMPRESSION) - source.held, 0)
        for source, direct in zip(inputs, plain, strict=True)
    ]
    total = sum(sizes)
    share = share_of(total, threads, part_bytes)

    task: list[Piece] = []
    filled = 0
    for source, head, direct, size in zip(inputs, heads, plain, sizes, strict=True):
        pieces: Iterator[Piece]
        is_whole = threads == 1 or (portable and not direct)
        is_lines = direct and head and STARTS_WITH_OBJECT.match(head) and not options.root
        if is_lines and not source.held:
            pieces = _cut_file(source, size, share)
        elif is_whole or (head is not None and (size <= share or size * threads <= total)):
            whole = partial(open_text, source, options.encoding)
            pieces = iter(
                [Piece(source, whole, size if head is not None else share, place_of(source))]
            )
        else:
            block = min(share, stream_block) if source.size else stream_block
            pieces = _cut_stream(source, options, block, stack)
            pieces = _as_ranges(pieces, source.held) if portable else pieces
        for piece in pieces:
            task.append(piece)
            filled += piece.size
            if filled >= share * 0.9 or not piece.last:
                yield task
                task, filled = [], 0
    if task:
        yield task


def place_of(source: Input) -> tuple[int, int, int]:
    return source.tally.place if source.tally else START


def head_of(source: Input) -> bytes | None:
    if source.size is None:
        return None
    with open(source.name, "rb") as file:
        return file.read(HEAD_SIZE)


def _cut_file(source: Input, size: int, share: int) -> Iterator[Piece]:
    count = max(round(size / share), 1)
    cuts = [0]
    with open(source.name, "rb") as file:
        for target in range(size // count, size - size // count // 2, size // count):
            for reach in (1 << 16, _SEARCH):
                if found := BOUNDARY.search(os.pread(file.fileno(), reach, target)):
                    cuts.append(max(target + found.end(), cuts[-1]))
                    break
    for start, stop in zip(cuts, [*cuts[1:], None], strict=True):
        yield Piece(
            source,
            partial(open_range, source.path, start, stop),
            (size if stop is None else stop) - start,
            BETWEEN_VALUES if start else START,
            first=start == 0,
            last=stop is None,
        )


def _as_ranges(pieces: Iterator[Piece], start: int) -> Iterator[Piece]:
    for piece in pieces:
        stop = None if piece.last else start + piece.size
        yield replace(piece, open=partial(open_range, piece.source.path, start, stop))
        start += piece.size


class _Limited(io.RawIOBase):
    def __init__(self, file: io.RawIOBase, size: int) -> None:
        self._file = file
        self._left = size

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer[: self._left]) or 0
        self._left -= size
        advance("byte", 0, size)
        return size


@contextmanager
def open_range(path: str, start: int, stop: int | None) -> Iterator[io.RawIOBase]:
    with open(path, "rb", buffering=0) as file:
        file.seek(start)
        yield _Limited(file, sys.maxsize if stop is None else stop - start)


class Held(io.RawIOBase):
    """Bytes in memory, then whatever is left of a stream, or the error that ended it."""

    def __init__(self, held: memoryview, rest: io.RawIOBase | Exception | None = None) -> None:
        self._held = held
        self._rest = rest

    def readinto(self, buffer: Any) -> int:
        if not self._held:
            self._held = memoryview(b"")  # Frees the block.
            if isinstance(self._rest, Exception):
                raise self._rest
            return (self._rest.readinto(buffer) or 0) if self._rest else 0
        size = min(len(buffer), len(self._held))
        buffer[:size] = self._held[:size]
        self._held = self._held[size:]
        return size


def _cut_stream(
    source: Input, options: JsonOptions, size: int, stack: ExitStack
) -> Iterator[Piece]:
    """Read blocks on this thread, and cut each after its last whole document."""
    scanner = JsonStream(None, options.root, options.wrap)
    closer = stack.enter_context(ExitStack())
    stream: io.RawIOBase | None = None
    carried = memoryview(b"")
    place, first = place_of(source), True
    scanner.place = place
    while True:
        block = Buffer(size)
        view = memoryview(block)
        filled = len(carried)
        view[:filled] = carried
        rest: io.RawIOBase | Exception | None = None
        try:
            stream = stream or closer.enter_context(open_text(source, options.encoding))
            while filled < size and (count := stream.readinto(view[filled:])):
                filled += count
        except BrokenStreamError as error:  # The parser meets it in its turn, and knows the line.
            rest = error
        cut = last_cut(block, scanner, options) if filled == size else 0
        if not cut:
            # The end; or a huge document or bad text, which one thread must take from here on.
            held = Held(view[:filled], rest or (stream if filled == size else None))
            if filled < size:
                closer.close()
            yield Piece(source, already_open(held), filled, place, first)
            return
        yield Piece(source, already_open(Held(view[:cut])), cut, place, first, last=False)
        carried = memoryview(bytes(view[cut:]))
        place, first = scanner.place, False


def last_cut(block: Buffer, scanner: JsonStream, options: JsonOptions) -> int:
    """The end of the last whole document in a full block, where `scanner` then stands; or 0."""
    view = memoryview(block)
    if not options.root and (
        scanner.place == BETWEEN_VALUES or (scanner.at_top_level and STARTS_WITH_OBJECT.match(view))
    ):
        for reach in (1 << 16, _SEARCH):
            if found := BOUNDARY.search(view, max(len(view) - reach, 0)):
                scanner.place = BETWEEN_VALUES
                return found.end()
    try:
        scanner.read(block, 0, len(view), False, 1)
    except ParseError:
        return 0
    return scanner.offset
