"""One thread's share of an import: pieces of text in, parts and faults out."""

import io
import pickle
import re
import tempfile
from array import array
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, NamedTuple, Protocol

from steed.execution.jobs import advance, checkpoint
from steed.ingest import faults, pieces, records
from steed.ingest.faults import AnyFault, Fault, Spot
from steed.ingest.options import JsonOptions
from steed.ingest.pieces import Piece
from steed.ingest.streams import BrokenStreamError
from steed.ingest.tally import Digest, Tally
from steed.model.placement import Place
from steed.storage.part_file import PartRecord
from steed.storage.transaction import Transaction
from steed_ext.builder import Builder
from steed_ext.columns import Columns
from steed_ext.errors import ParseError
from steed_ext.json_stream import BETWEEN_VALUES, START, JsonStream, find_value_end, measure_text
from steed_ext.memory import Buffer
from steed_ext.tree import Tree

PART_DOCUMENTS = 1 << 17
# Long arrays of numbers take several times their text in memory. One more block's values still
# leave a column within 16 MiB.
PART_COLUMN_VALUES = 1_800_000
MAX_DOCUMENT_BYTES = 1 << 30
FAULT_BYTES = 8 << 20
BLOCK_BYTES = (512 - 8) << 10  # Small enough to be in the cache still when it is parsed.

_SAMPLE_BYTES = 1 << 20
_LINE_END = re.compile(rb"\n")


def make_room(builder: Builder, times: float) -> None:
    """For that many times its documents, or as many as a part takes."""
    if builder.documents:
        most = min(PART_DOCUMENTS / builder.documents, PART_COLUMN_VALUES / builder.longest)
        builder.expect(min(times, most))


class PartSink(Protocol):
    def write(
        self, builder: Builder, layout: str, place: Place = ...
    ) -> tuple[PartRecord, Tree]: ...


class Unplaced(NamedTuple):
    """A part whose documents are yet to be sorted into their places."""

    documents: int
    decoded: int
    open: Callable[[], Columns]
    partition: str = ""  # If it is known.


@dataclass
class Report:
    """What came of one piece. Without --skip-bad, the first fault ends the task."""

    name: str
    first: bool
    extent: Spot = Spot()  # noqa: RUF009 (a tuple)
    size: int = 0
    stopped: bool = False  # By its last fault.
    faults: list[AnyFault] = field(default_factory=list)
    shelved: int = 0  # Lists of earlier faults, which are on the outcome's shelf.
    place: tuple[int, int, int] = START  # At its end.
    last: bool = False  # Of its input.
    documents: int = 0
    tally: Tally | None = None  # Its input's.
    text: Digest | None = None  # If the tally is yet to have it.
    # Where each document starts, in these units, as runs: a base, and the distances from it.
    unit: str = "line"
    origins: list[tuple[int, Sequence[int]]] = field(default_factory=list)


@dataclass
class Outcome:
    parts: list[tuple[PartRecord, Tree]] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    repeated_keys: int = 0
    unknown_fields: int = 0
    # For a placed table: the rest of the documents, and the tree of each part as it was read.
    unplaced: list[Unplaced] = field(default_factory=list)
    outlines: list[Tree] = field(default_factory=list)
    # Faults wait for the lines before them to be counted, and may be too many for memory.
    _shelf: IO[bytes] | None = None
    _weight: int = 0
    _waiting: int = 0  # The first report with faults that are not shelved.

    @property
    def is_stopped(self) -> bool:
        return bool(self.reports) and self.reports[-1].stopped

    def note(self, fault: AnyFault) -> None:
        """Add a fault to the last report."""
        if self._weight > FAULT_BYTES:
            self._shelf = self._shelf or tempfile.TemporaryFile()  # noqa: SIM115
            for report in self.reports[self._waiting :]:
                pickle.dump(report.faults, self._shelf)
                report.faults, report.shelved = [], report.shelved + 1
            self._weight, self._waiting = 0, len(self.reports) - 1
        self.reports[-1].faults.append(fault)
        self._weight += len(fault.raw) + 1000

    def __getstate__(self) -> dict[str, object]:
        if self._shelf is None:
            return vars(self)
        self._shelf.seek(0)
        return vars(self) | {"_shelf": io.BytesIO(self._shelf.read())}

    def faults(self) -> Iterator[tuple[Report, Iterator[AnyFault]]]:
        """Each report with all of its faults, which must be read before the next."""
        with self._shelf or io.BytesIO() as shelf:
            shelf.seek(0)
            for report in self.reports:
                shelved = chain.from_iterable(pickle.load(shelf) for _ in range(report.shelved))
                yield report, chain(shelved, report.faults)


class _Window:
    """The text that has been read and not yet parsed: `buffer[start:stop]`."""

    def __init__(self, buffer: Buffer, stream: io.RawIOBase, digest: Digest | None) -> None:
        self.buffer = buffer
        self.start = self.stop = 0
        self.spot = Spot()  # Of `start`.
        self.passed = 0
        self.ended = False
        self.failure: BrokenStreamError | None = None  # What ended the stream early.
        self._stream = stream
        self._digest = digest

    @property
    def text(self) -> memoryview:
        return memoryview(self.buffer)[: self.stop]

    def spot_at(self, offset: int) -> Spot:
        start = self.start
        if self.passed == 0 and bytes(self.text[:3]) == BOM_UTF8:  # It takes no column.
            start = min(len(BOM_UTF8), offset)
        return self.spot.then(measure_text(self.buffer, start, offset))

    def advance(self, offset: int) -> None:
        self.spot = self.spot_at(offset)
        self.passed += offset - self.start
        if self._digest:
            self._digest.add(self.text[self.start : offset])
        self.start = offset

    def refill(self) -> bool:
        """Read on. False if what is held, which is one document, is past the limit already."""
        held = self.text[self.start :]
        if len(held) > MAX_DOCUMENT_BYTES:
            return False
        if 2 * len(held) > len(self.buffer):
            # A long document is parsed again after each refill; growing so keeps that linear.
            self.buffer = Buffer(min(4 * len(self.buffer), MAX_DOCUMENT_BYTES + BLOCK_BYTES))
        view = memoryview(self.buffer)
        view[: len(held)] = held
        self.start, self.stop = 0, len(held)
        try:
            while self.stop < len(view) and not self.ended:
                count = self._stream.readinto(view[self.stop :]) or 0
                self.stop += count
                self.ended = count == 0
        except BrokenStreamError as error:
            self.failure, self.ended = error, True
        return True


class Shredder:
    """Keeps its builder and buffer from task to task, as fresh memory is slow to touch."""

    def __init__(
        self, transaction: Transaction, options: JsonOptions, keeps_good: bool = False
    ) -> None:
        self._keeps_good = keeps_good  # The documents before a fault that stops it.
        self._transaction = transaction
        self._options = options
        self._builder = Builder(options.named)
        self._buffer = Buffer(BLOCK_BYTES)
        self._json = JsonStream(self._builder, options.root, options.wrap)
        self._outcome = Outcome()
        self._part_bytes = self._written = 0
        self._task_bytes = 0  # About how many are left, from the start of this part.
        self._wanted = options.limit

    @property
    def is_done(self) -> bool:
        return self._wanted is not None and self._builder.documents >= self._wanted

    @property
    def _is_part_full(self) -> bool:
        is_long = self._part_bytes > pieces.PART_BYTES * self._options.scale * 1.25
        return is_long or self._builder.longest > PART_COLUMN_VALUES

    @property
    def _documents(self) -> int:
        return self._written + self._builder.documents

    def run(self, task: list[Piece]) -> Outcome:
        outcome = self._outcome = Outcome()
        repeated_before = self._json.repeated_keys
        self._task_bytes = sum(piece.size for piece in task)
        for piece in task:
            tally = piece.source.tally
            report = Report(
                piece.source.name, piece.first, tally=tally, text=Digest() if tally else None
            )
            outcome.reports.append(report)
            before = self._documents
            with piece.open() as stream:
                window = _Window(self._buffer, stream, report.text)
                if not self._read(piece, window):
                    report.stopped = True
                    break
            report.extent, report.size = window.spot, window.passed
            report.documents = self._documents - before
            report.place, report.last = self._json.place, piece.last
            if self.is_done:
                break
        # With `notes_lines`, one of the documents before the fault may yet prove the first bad one.
        if outcome.is_stopped and not (self._keeps_good or self._options.notes_lines):
            self._builder.clear()
        self._write_part()
        outcome.repeated_keys = self._json.repeated_keys - repeated_before
        return outcome

    def _write_part(self) -> None:
        if self._builder.documents:
            self._written += self._builder.documents
            if self._wanted is not None:
                self._wanted -= self._builder.documents
            self._outcome.parts.append(self._transaction.write(self._builder, self._options.layout))
        self._task_bytes -= self._part_bytes
        self._part_bytes = 0

    def _read(self, piece: Piece, window: _Window) -> bool:
        """Parse a piece. False if the import cannot go on."""
        json = self._json
        json.place = piece.place
        starved = True
        while True:
            checkpoint()
            if starved and not window.ended and not window.refill():
                cause = f"the document is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes"
                hint = "if it only wraps the documents, name the way to them with --root"
                self._outcome.note(Fault(cause, window.spot, window.spot.lines, hint=hint))
                return False
            start = window.start
            limit = PART_DOCUMENTS if self._wanted is None else min(self._wanted, PART_DOCUMENTS)
            try:
                self._parse(window, limit)
            except ParseError as error:
                window.advance(json.offset)
                if self._leaves_a_line(piece, window):
                    return True
                fault = self._diagnose(error, piece, window)
                starved = fault is None
                if fault is not None:
                    self._note(fault, piece, window)
                    if not self._options.skip_bad:
                        return False
                continue
            window.advance(json.offset)
            if self.is_done:
                return True
            starved = self._builder.documents < limit
            self._part_bytes += window.start - start
            advance("byte", window.start - start, 0)
            if self._part_bytes - (window.start - start) < _SAMPLE_BYTES <= self._part_bytes:
                expected = min(self._task_bytes, pieces.PART_BYTES * self._options.scale)
                make_room(self._builder, expected / self._part_bytes)
            if not starved or self._is_part_full:
                self._write_part()
            if starved and window.ended:
                if window.failure or (piece.last and not json.at_top_level):
                    self._note(self._cut_short(window), piece, window)
                    return self._options.skip_bad
                return True

    def _parse(self, window: _Window, limit: int) -> None:
        lines = self._json.lines = Buffer(0) if self._options.notes_lines else None
        try:
            self._json.read(window.buffer, window.start, window.stop, window.ended, limit)
        finally:
            if lines:
                run = window.spot.lines, array("q", bytes(lines))
                self._outcome.reports[-1].origins.append(run)

    def _note(self, fault: Fault, piece: Piece, window: _Window) -> None:
        self._outcome.note(fault)
        if piece.source.tally and piece.last and window.ended:
            # A record that is cut off may have its other half in what is added to the file.
            piece.source.tally.can_go_on &= bool(_LINE_END.search(window.text, window.start))

    def _leaves_a_line(self, piece: Piece, window: _Window) -> bool:
        """Whether all that is left is a line that the file's writer is yet to finish."""
        tally = piece.source.tally
        if not (tally and tally.may_wait and piece.last and window.ended and not window.failure):
            return False
        tally.left_a_line = (
            self._json.at_top_level
            and bool(window.passed or tally.text.size or not piece.first)
            and bytes(window.text[window.start : window.start + 1]) == b"{"
            and not _LINE_END.search(window.text, window.start)
            and find_value_end(window.buffer, window.start, window.stop) is None
        )
        return tally.left_a_line

    def _cut_short(self, window: _Window) -> Fault:
        """The fault at the end of a stream, which takes in whatever is left of it."""
        failure = window.failure
        cause = failure.message if failure else "the input ends inside a JSON value"
        hint = (failure and failure.hint) or Fault.hint
        text, start = window.text, window.start
        stop = records.trim_end(text, start, window.stop)
        fault = Fault(
            cause,
            window.spot_at(stop),
            window.spot.lines,
            bytes(text[start:stop]),
            faults.excerpt_at(text, stop),
            hint,
        )
        window.advance(window.stop)
        window.failure = None
        self._json.place = BETWEEN_VALUES
        return fault

    def _diagnose(self, error: ParseError, piece: Piece, window: _Window) -> Fault | None:
        """Describe the fault and move past its bytes; None if that needs more of the input."""
        json, text, offset = self._json, window.text, error.offset
        cause, hint = faults.explain(error, text, self._options.encoding)
        is_first = piece.first and window.passed == window.start
        if json.in_array and json.failed_document > window.start:
            window.advance(json.failed_document)
            json.pass_element(with_comma=True)
        if window.failure and b"\n" not in bytes(text[offset:]):
            return self._cut_short(window)
        start, stop = window.start, None
        if json.at_top_level:
            stop = records.record_end(window.buffer, start, window.stop, window.ended)
            if stop is not None and offset >= stop:
                cause, offset = "the line ends inside a document", stop
        elif json.in_array and (found := records.element_end(window.buffer, start, window.stop)):
            stop = max(found[0], start + (json.failed_document < 0))
            json.pass_element(with_comma=found[1])
        elif window.ended:
            if offset >= window.stop:
                return self._cut_short(window)
            stop = window.stop
            json.place = BETWEEN_VALUES
        if stop is None:
            if self._options.skip_bad:
                return None
            stop = offset
        if is_first:
            cause, hint = faults.other_format(bytes(text[:1024])) or (cause, hint)
        fault = Fault(
            cause,
            window.spot_at(offset),
            window.spot.lines,
            bytes(text[start:stop]) if self._options.skip_bad else b"",
            faults.excerpt_at(text, offset),
            hint,
        )
        window.advance(stop)
        return fault
