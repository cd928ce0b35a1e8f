"""Tells from steed_imports what a table already holds of each input, and makes the new records."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime

from steed.ingest.faults import Spot
from steed.ingest.inputs import Input
from steed.ingest.ledger import Ledger, Record, StaleError
from steed.ingest.streams import BrokenStreamError, digest_up_to, open_text
from steed.ingest.tally import HEAD_BYTES, Digest, Tally
from steed.model.errors import InputError, printable
from steed.model.paths import format_path

# A file's times are coarse, so those of a young file may not show its next change.
SETTLED_SECONDS = 2.0
_PLACE = re.compile("([0-5]) ([0-9]{1,3}) ([0-9]{1,3})")


class OvertakenError(Exception):
    """Another process has changed what the table holds of an input that is being read."""


@dataclass(eq=False)
class Entry:
    """An input that is a file or a URL, and what is known of it."""

    source: Input
    file: str
    stamp: str = ""
    tally: Tally = field(default_factory=Tally)
    base: Record | None = None  # What the table holds of it.
    is_held: bool = False  # Whole.
    is_committed: bool = False  # Whole, by this import.
    has_lost_start: bool = False  # The table was emptied midway, so no record would be true.
    remark: str = ""

    @property
    def has_news(self) -> bool:
        """Whether more of it has been read than is on record."""
        size = self.tally.text.size
        return size > self.base.size if self.base else bool(size or self.tally.is_finished)


def entry_for(source: Input) -> Entry:
    is_local = source.size is not None
    return Entry(source, os.path.realpath(source.name) if is_local else source.name)


def _stamp_of(source: Input) -> str:
    if source.remote:
        return ""
    status = os.stat(source.name)
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Repeats:
    """A record stands for one file of a command. So of two files with the same contents, both
    count, while a file that was moved, or a copy that is named alone, is known again."""

    def __init__(
        self, ledger: Ledger, root: tuple[str, ...], encoding: str | None, skips: bool
    ) -> None:
        self.ledger = ledger
        self._root = format_path(root) if root else ""
        self._depth = len(root)
        self._encoding = encoding
        self._skips = skips
        self._owners: dict[Record, str] = {}  # The file that each now stands for.
        self._known: set[Record] = set()  # As of some plan, or made here.
        self._planned: dict[Entry, frozenset[Record]] = {}

    def plan(self, entries: list[Entry]) -> None:
        """Set each entry to start after what the ledger has of it."""
        for entry in entries:
            entry.stamp, entry.tally = _stamp_of(entry.source), Tally(may_wait=self._skips)
            entry.base, entry.is_held, entry.remark = None, False, ""
        if not self._skips:
            return
        self._planned |= dict.fromkeys(entries, frozenset(self.ledger.records))
        found = {entry: self._matches(entry) for entry in entries}
        for entry, (matches, _) in found.items():
            self._owners |= {record: entry.file for record in matches if record.file == entry.file}
        # Files that match whole have the first claim.
        for entry in sorted(
            entries, key=lambda e: found[e][1] not in (r.size for r in found[e][0])
        ):
            self._claim(entry, *found[entry])

    def _matches(self, entry: Entry) -> tuple[dict[Record, Digest], int]:
        """The records of starts of its text; and its size, or any number above theirs."""
        for record in self.ledger.of_file(entry.file):
            if entry.stamp and (record.stamp, record.root) == (entry.stamp, self._root):
                return {record: Digest()}, record.size
        matches: dict[Record, Digest] = {}
        if not self.ledger.records:
            return matches, 0
        text = Digest()
        with open_text(entry.source, self._encoding) as stream:
            with suppress(BrokenStreamError):  # The import will say what is wrong.
                digest_up_to(stream, text, HEAD_BYTES)
            head = text.head
            for record in sorted(self.ledger.starting_like(text), key=lambda record: record.size):
                with suppress(BrokenStreamError):
                    digest_up_to(stream, text, record.size)
                start = copy(text)
                if record.size < len(head):
                    (start := Digest()).add(head[: record.size])
                if self._describes(record, start) and (record.size or not head):
                    matches[record] = start
            with suppress(BrokenStreamError):
                digest_up_to(stream, text, text.size + 1)
        return matches, text.size

    def _describes(self, record: Record, text: Digest) -> bool:
        is_same = (record.size, record.fingerprint) == (text.size, text.fingerprint)
        return is_same and record.root == self._root

    def _claim(self, entry: Entry, matches: dict[Record, Digest], size: int) -> None:
        free = [record for record in matches if self._owners.get(record, entry.file) == entry.file]
        if not free:
            return
        base = entry.base = max(free, key=lambda r: (r.size, r.file == entry.file, r.time))
        self._owners[base] = entry.file
        name = printable(entry.source.name)
        alias = "" if base.file == entry.file else f" as {printable(base.file)}"
        if base.size == size:
            entry.is_held, entry.remark = True, alias and f"{name} was imported{alias}"
            return
        place = self._place_of(base)
        if place is None:
            raise InputError(
                f"{name} has grown since it was imported{alias}, and the rest cannot be read alone",
                "it ended inside a record then, or is one whole; import again with --replace",
            )
        entry.tally.text, entry.tally.spot = matches[base], Spot(base.lines)
        entry.tally.place = place
        entry.remark = f"only the rest of {name} was read, as its start was imported{alias}"

    def _place_of(self, record: Record) -> tuple[int, int, int] | None:
        """Users can edit a record, and the parser trusts a place."""
        if not (found := _PLACE.fullmatch(record.place)):
            return None
        phase, depth, matched = map(int, found.groups())
        is_in_envelope = phase in (2, 3)
        return (phase, depth, matched) if is_in_envelope <= depth <= self._depth else None

    def check(self, entries: list[Entry]) -> None:
        """Raise if the ledger now has other records of them than their plans allowed for."""
        if self._skips and any(map(self._is_overtaken, entries)):
            raise OvertakenError

    def check_starts(self, entries: list[Entry]) -> None:
        """Raise if the table no longer holds what earlier commits took from some of them."""
        lost = [entry for entry in entries if entry.base and entry.base not in self.ledger.records]
        for entry in lost:
            entry.has_lost_start = True
        if lost:
            raise StaleError

    def _is_overtaken(self, entry: Entry) -> bool:
        if entry.base and entry.base not in self.ledger.records:
            return True
        alike = [*self.ledger.of_file(entry.file), *self.ledger.starting_like(entry.tally.text)]
        return any(r not in self._planned[entry] and r not in self._known for r in alike)

    def records_for(self, table: str, entries: list[Entry]) -> dict[Entry, Record]:
        """For what has been read since the last commit."""
        now = datetime.now(UTC).replace(tzinfo=None)
        return {
            entry: Record(
                table,
                entry.file,
                tally.text.size,
                tally.text.fingerprint,
                tally.documents,
                now,
                self._root,
                entry.stamp if tally.is_finished and not tally.left_a_line else "",
                tally.spot.lines,
                " ".join(map(str, tally.place)) if tally.can_go_on else "",
            )
            for entry in entries
            for tally in [entry.tally]
            if entry.has_news and not entry.has_lost_start
        }

    def committed(self, records: dict[Entry, Record]) -> None:
        """The ledger is as it was just before the commit."""
        for entry, record in records.items():
            entry.is_committed = entry.tally.is_finished
            if entry.is_committed:
                entry.remark = entry.remark or next(self._remarks(entry), "")
            entry.base, entry.tally.documents = record, 0
            self._owners[record] = entry.file
        self._known.update(records.values())

    def _remarks(self, entry: Entry) -> Iterator[str]:
        name, text = printable(entry.source.name), entry.tally.text
        for record in self.ledger.starting_like(text) if text.size else ():
            if self._describes(record, text) and record not in self._known:
                if self._skips:
                    yield f"{name} has the same contents as {printable(record.file)}; both are kept"
                alias = "" if record.file == entry.file else f" as {printable(record.file)}"
                yield f"{name} was imported before{alias}, which --skip-imported would heed"
        if any(record not in self._known for record in self.ledger.of_file(entry.file)):
            yield f"{name} was imported before and has changed since; all of it was added"
