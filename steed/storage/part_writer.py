"""Gives each new part its name and its segments, and writes it there."""

from __future__ import annotations

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager

from steed.model.errors import StorageError, UsageError
from steed.model.placement import ANYWHERE, BUCKETS, Place
from steed.storage.filesystem import writing_errors
from steed.storage.locks import WRITER_DIGITS
from steed.storage.part_file import NAME_DIGITS, PartRecord, copy_part, write_part
from steed.storage.segment_map import HOME
from steed.storage.segments import Segments
from steed_ext.builder import Builder
from steed_ext.tree import Tree


def too_few_segments() -> UsageError:
    return UsageError("fallback needs a second segment", "steed segments DB add DIR makes one")


class PartWriter:
    """It can be pickled, and used any number of times at once. It syncs what it writes."""

    def __init__(self, segments: Segments, name: str, fallback: bool) -> None:
        self._segments = segments
        self._name = name
        self._fallback = fallback

    def new_name(self) -> str:
        return self._name + os.urandom((NAME_DIGITS - WRITER_DIGITS) // 2).hex()

    def _turn(self) -> int:
        """Writers that cannot count together deal at random."""
        return random.SystemRandom().getrandbits(32)

    def _written(self, segment: int, name: str) -> None:
        directory = self._segments.directory(segment)
        self._segments.files.sync(directory / name)
        self._segments.files.sync(directory)

    def write(
        self, builder: Builder, layout: str, place: Place = ANYWHERE
    ) -> tuple[PartRecord, Tree]:
        """Store the builder's documents as a part, from any thread, and empty the builder."""
        record, tree = self._write(builder, layout, self._choices(place), self._fallback)
        return record._replace(**place._asdict()), tree

    def _choices(self, place: Place) -> list[int]:
        """The segments that the part and its copy may have, the best first."""
        segments = self._segments
        layout, turn = segments.map, self._turn()
        staying = layout.staying
        if not self._fallback:
            segments.require(staying)
        present = segments.present(staying)
        segments.refuse_a_copy(segments.directory(n) for n in present if n != HOME)
        first = present[turn % len(present)]
        if place.high - place.low < BUCKETS:
            owner = layout.owners_of(place.low, place.high)[0]
            first = owner if owner in present else first
        others = [number for number in present if number != first]
        start = (turn + turn // len(present)) % max(len(others), 1)
        return [first, *others[start:], *others[:start]]

    def _write(
        self, builder: Builder, layout: str, choices: list[int], fallback: bool
    ) -> tuple[PartRecord, Tree]:
        segments, files = self._segments, self._segments.files
        record: PartRecord | None = None
        for number in choices:
            with self._unless_lost(number, fallback):
                if record is None:
                    name = self.new_name()
                    made, tree = write_part(
                        builder, layout, segments.directory(number) / name, files
                    )
                    self._written(number, name)
                    record = made._replace(segment=number)
                    if not fallback:
                        break
                else:
                    with self._unless_lost(record.segment, fallback):
                        self.copy(record, number, record.file, verify=False)
                        record = record._replace(fallback=number)
                        break
                    return self._write(builder, layout, self._segments.present(choices), fallback)
        assert record is not None  # HOME is among the choices, and is never taken for lost.
        builder.clear()
        return record, tree

    def copy(self, record: PartRecord, segment: int, name: str, verify: bool) -> None:
        """What is read is always tested. With `verify`, so is what has been written."""
        segments = self._segments
        segments.require([segment])
        path = segments.directory(segment) / name
        copy_part(record, segments.open(record), path, segments.files, verify)
        self._written(segment, name)

    @contextmanager
    def _unless_lost(self, segment: int, is_covered: bool) -> Iterator[None]:
        """A failure is passed over if the segment has gone, and another can do instead."""
        segments = self._segments
        try:
            outer = None if segment == HOME else segments.directories.get(segment)
            with writing_errors(segments.database, outer):
                yield
        except StorageError:
            if not (absence := segments.absence(segment)):
                raise
            if not is_covered:
                raise absence from None
