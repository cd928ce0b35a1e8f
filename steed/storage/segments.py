"""The directories that hold parts, and the markers that say whose they are.

Checksums vouch for what is read, so a reader looks at a marker only to explain a failure. Nothing
is written or removed in a segment until its marker has been found to name this very database.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from steed.model.errors import CHECK_HINT, CorruptionError, StorageError
from steed.storage.filesystem import FileSystem
from steed.storage.part_file import PartFile, PartRecord, is_part_name, open_part
from steed.storage.segment_map import HOME, Segment, SegmentMap

PARTS = "parts"
MARKER = "steed-segment"
_MARKER_BYTES = 1 << 15  # Enough for its first line.
_ABSENT_HINT = "mount it; or give its new place to steed segments add; or remove it"


class AbsentSegmentError(StorageError):
    """Its disk may only be unmounted, so this is not damage."""


def _removed(number: int) -> AbsentSegmentError:
    return AbsentSegmentError(f"segment {number} was removed meanwhile")


class Marker(NamedTuple):
    database: str
    number: int
    directory: str  # Where the segment was when it was marked.
    # The database's directory, by which it is told from its copies.
    path: str
    inode: int


@lru_cache(maxsize=16)
def _directories(database: Path, outer: tuple[Segment, ...]) -> Mapping[int, Path]:
    return {HOME: database / PARTS} | {s.number: Path(s.directory) for s in outer}


class Segments:
    """It can be pickled. In a store, `map` is kept at the latest that the catalog has read."""

    def __init__(self, database: Path, files: FileSystem) -> None:
        self.database = database
        self.files = files
        self.map = SegmentMap()

    @property
    def directories(self) -> Mapping[int, Path]:
        return _directories(self.database, self.map.outer)

    def directory(self, number: int) -> Path:
        if (directory := self.directories.get(number)) is None:
            raise _removed(number)
        return directory

    def paths_of(self, record: PartRecord) -> list[Path]:
        directories = self.directories
        paths = [directories[n] / record.file for n in record.segments if n in directories]
        if not paths:
            message = f"the part {record.file} was in a segment that has been removed"
            raise CorruptionError(message, CHECK_HINT)
        return paths

    def open(self, record: PartRecord) -> PartFile:
        """Each page comes from whichever copy has it."""
        first, *spares = self.paths_of(record)
        return open_part(record, first, self.files, spares, partial(self.require, record.segments))

    def marker_in(self, directory: Path) -> Marker | None:
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError, RecursionError):
            line = self.files.read(directory / MARKER, 0, _MARKER_BYTES).partition(b"\n")[0]
            marker = Marker._make(json.loads(line))
            if tuple(map(type, marker)) == (str, int, str, str, int):
                return marker
        return None

    def absence(self, number: int) -> AbsentSegmentError | None:
        if number == HOME:
            return None
        if (directory := self.directories.get(number)) is None:
            return _removed(number)
        try:
            marker = self.marker_in(directory)
        except OSError as error:
            cause = f"it cannot be read ({error.strerror})"
        else:
            if marker is None:
                cause = f"it has no file {MARKER}" if directory.is_dir() else "it is not there"
            elif marker.database != self.map.database:
                cause = "the directory is another database's"
            elif marker.number != number:
                cause = f"the directory is segment {marker.number}"
            else:
                return None
        return AbsentSegmentError(f"the segment {directory} is absent: {cause}", _ABSENT_HINT)

    def require(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if error := self.absence(number):
                raise error

    def present(self, numbers: Iterable[int]) -> list[int]:
        return [number for number in numbers if not self.absence(number)]

    def original_of(self, directory: Path) -> str | None:
        """Where the database is that has this segment, if that is not this one."""
        if marker := self.marker_in(directory):
            try:
                found = os.stat(marker.path)
            except (FileNotFoundError, NotADirectoryError, ValueError):
                return None
            if found.st_ino == marker.inode and not os.path.samestat(found, self.database.stat()):
                return marker.path
        return None

    def refuse_a_copy(self, directories: Iterable[Path]) -> None:
        for directory in directories:
            if original := self.original_of(directory):
                raise StorageError(
                    f"the segment {directory} belongs to {original}, of which this is a copy",
                    "steed segments remove brings the copy's parts into its own directory",
                )

    def claim(self) -> dict[int, Path]:
        """The segments that may be changed. Their markers follow a database that has moved."""
        claimed = {}
        for number, directory in self.directories.items():
            if number == HOME:
                claimed[number] = directory
            elif not self.absence(number) and not self.original_of(directory):
                old, new = self.marker_in(directory), self._marker(directory, self.map, number)
                if old and old.inode != new.inode:
                    # It came from another disk, or is a copy whose original may be somewhere yet.
                    inherited = filter(is_part_name, self.files.names(directory))
                    self.mark(directory, self.map, number, inherited)
                elif old and old != new:
                    self.mark(directory, self.map, number, self.inherited(number))
                claimed[number] = directory
        return claimed

    def inherited(self, number: int) -> set[str]:
        """The files that were there when the database took the segment over. None is removed."""
        if number == HOME:
            return set()
        listed = self.files.read_whole(self.directory(number) / MARKER).partition(b"\n")[2]
        return set(listed.decode("ascii", "replace").split())

    def _marker(self, directory: Path, segments: SegmentMap, number: int) -> Marker:
        path = self.database.resolve()
        return Marker(segments.database, number, str(directory), str(path), path.stat().st_ino)

    def mark(
        self, directory: Path, segments: SegmentMap, number: int, inherited: Iterable[str] = ()
    ) -> None:
        text = "\n".join([json.dumps(self._marker(directory, segments, number)), *inherited, ""])
        self.files.replace(directory / MARKER, text.encode())

    def remove(self, names: set[str]) -> None:
        """Every copy of these parts. What an absent segment has is left for a later sweep."""
        if names := set(filter(is_part_name, names)):
            for number, directory in self.claim().items():
                for name in names - self.inherited(number):
                    self.files.remove(directory / name)

    def stored_names(self) -> set[str]:
        return {name for directory in self.claim().values() for name in self.files.names(directory)}
