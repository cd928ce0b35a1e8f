"""The part file: compressed, checksummed pages and a footer. docs/format.md has the bytes."""

import re
import struct
import threading
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import lt
from pathlib import Path
from typing import NamedTuple, TypeVar

import zstandard
from xxhash import xxh3_64_intdigest as checksum

from steed.model.errors import CHECK_HINT, CorruptionError, StorageError, is_out_of_memory
from steed.model.placement import BUCKETS, Place
from steed.storage.filesystem import FileSystem
from steed.storage.segment_map import HOME
from steed_ext.builder import Builder
from steed_ext.chunk import COLUMNS, ROWS
from steed_ext.columns import Columns
from steed_ext.encoder import encode_part
from steed_ext.errors import CorruptDataError
from steed_ext.packing import PAGE_SIZE
from steed_ext.refill import filled_bytes
from steed_ext.tree import Tree

T = TypeVar("T")

FORMAT_VERSION = 1
NAME_DIGITS = 32
NO_COPY = -1

# A path with at most this many arrays is simple. Tests set -1, to give every path full levels.
SIMPLE_ARRAYS = 1

LAYOUTS = {"column": COLUMNS, "row": ROWS, "both": COLUMNS | ROWS}

_MAGIC = b"STEEDPRT"
_TRAILER = struct.Struct("<QQ8s")  # The footer's size and checksum, and the magic.
# The version and the layout; the sizes of the tree, the directory and the page table.
_FOOTER = struct.Struct("<IIQQQ")
_WRITE_SIZE = 1 << 20
_ZSTD_LEVEL = 1
_ZSTD_BEST_RATIO = 1 << 15
_BYTES_PER_VALUE = 9  # A tag and a word.


class PartRecord(NamedTuple):
    """What the catalog knows of a part."""

    file: str
    documents: int
    size: int
    checksum: bytes  # Of the footer, which holds those of the pages.
    decoded: int  # About how much memory all of it takes.
    partition: str = ""  # These three are its `place`.
    low: int = 0
    high: int = BUCKETS
    segment: int = HOME
    fallback: int = NO_COPY  # The segment that has a second file of the same name and bytes.

    @property
    def segments(self) -> tuple[int, ...]:
        return (self.segment,) if self.fallback == NO_COPY else (self.segment, self.fallback)

    @property
    def place(self) -> Place:
        return Place(self.partition, self.low, self.high)


def is_part_name(name: str) -> bool:
    return re.fullmatch(f"[0-9a-f]{{{NAME_DIGITS}}}", name) is not None


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=_ZSTD_LEVEL).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def write_part(
    builder: Builder, layout: str, path: Path, files: FileSystem
) -> tuple[PartRecord, Tree]:
    """Write the builder's documents as a new file, which is not yet synced."""
    starts, offsets, checksums = array("Q", [0]), array("Q", [0]), array("Q")
    pending: list[bytes] = []
    written = 0
    compress = _codecs.compress
    descriptor = files.create(path)

    def write_page(page: memoryview) -> None:
        nonlocal written
        packed = compress(page)
        pending.append(packed)
        starts.append(starts[-1] + len(page))
        offsets.append(offsets[-1] + len(packed))
        checksums.append(checksum(packed))
        if offsets[-1] - written >= _WRITE_SIZE:
            files.write(descriptor, b"".join(pending))
            pending.clear()
            written = offsets[-1]

    try:
        tree, directory = encode_part(builder, write_page, LAYOUTS[layout], SIMPLE_ARRAYS, compress)
        sections = (tree.to_bytes(), directory, (starts + offsets + checksums).tobytes())
        head = _FOOTER.pack(FORMAT_VERSION, LAYOUTS[layout], *map(len, sections))
        footer = compress(b"".join((head, *sections)))
        trailer = _TRAILER.pack(len(footer), checksum(footer), _MAGIC)
        files.write(descriptor, b"".join((*pending, footer, trailer)))
    finally:
        files.close(descriptor)
    size = offsets[-1] + len(footer) + len(trailer)
    # A string that repeats is stored once, but a rewrite holds every copy.
    decoded = max(starts[-1] + _BYTES_PER_VALUE * tree.instances(), filled_bytes(builder) // 2)
    return PartRecord(path.name, builder.documents, size, trailer[8:16], decoded), tree


class PartFile(NamedTuple):
    columns: Columns
    packed_size: Callable[[int, int], float]  # On disk, of a range of the stream.
    contents: Callable[[], Iterator[bytes]]  # The whole file, as its checksums vouch for it.


def copy_part(
    record: PartRecord, source: PartFile, path: Path, files: FileSystem, verify: bool
) -> None:
    """The new file is not yet synced."""
    descriptor = files.create(path)
    try:
        for run in source.contents():
            files.write(descriptor, run)
    finally:
        files.close(descriptor)
    if verify:
        verify_checksums(record, path, files)


def verify_checksums(record: PartRecord, path: Path, files: FileSystem) -> None:
    """It raises unless the file is, to the byte, what was written."""
    for _ in open_part(record, path, files).contents():
        pass
    if files.read(path, record.size, 1):
        raise CorruptionError(f"the part {path} is damaged: it has bytes after its end")


def open_part(
    record: PartRecord,
    path: Path,
    files: FileSystem,
    spares: Sequence[Path] = (),
    explain: Callable[[], None] = lambda: None,
) -> PartFile:
    """Read a part's footer; the rest is read when asked for.

    What `path` fails to give is sought in `spares`. If they fail too, `explain` may raise first.
    """
    reader = _PageReader([path, *spares], files, explain)
    footer, tail = reader.from_any(partial(reader.footer, record))
    footer_start = record.size - len(tail)

    version, layout, tree_size, directory_size, table_size = _FOOTER.unpack_from(footer)
    if version != FORMAT_VERSION:
        raise StorageError(f"{path} has format version {version}, which this Steed cannot read")
    directory_start = _FOOTER.size + tree_size
    table_start = directory_start + directory_size
    if layout not in LAYOUTS.values() or table_start + table_size != len(footer):
        raise reader.damaged("its footer is malformed")
    stream_size = reader.set_pages(footer[table_start:], footer_start)
    try:
        tree = Tree.from_bytes(footer[_FOOTER.size : directory_start])
        directory = footer[directory_start:table_start]
        if tree.node(0)[2] != record.documents:
            raise reader.damaged("it is not the part that the catalog lists")
        columns = Columns(tree, directory, layout, stream_size, reader.read, reader.damaged)
    except CorruptDataError as error:
        raise reader.damaged(str(error)) from error
    return PartFile(columns, reader.packed_size, partial(reader.contents, record))


def _rises_from_zero(places: "array[int]") -> bool:
    return places[0] == 0 and all(map(lt, places, places[1:]))


class _PageReader:
    def __init__(self, paths: list[Path], files: FileSystem, explain: Callable[[], None]) -> None:
        self._paths = paths
        self._explain = explain
        self._files = files
        self._last = (-1, b"")  # Neighbouring small columns share a page.

    def set_pages(self, data: bytes, packed_size: int) -> int:
        """It returns the size of the stream."""
        if len(data) % 24 != 16:
            raise self.damaged("its page table is malformed")
        table = array("Q", data)
        bounds = len(table) // 3 + 1
        self._starts = table[:bounds]
        self._offsets = table[bounds : 2 * bounds]
        self._checksums = table[2 * bounds :]
        if not (
            all(_rises_from_zero(places) for places in (self._starts, self._offsets))
            and self._starts[-1] < bounds * PAGE_SIZE
            and self._offsets[-1] == packed_size
        ):
            raise self.damaged("its page table is malformed")
        return self._starts[-1]

    def damaged(self, cause: str, path: Path | None = None) -> CorruptionError:
        return CorruptionError(f"the part {path or self._paths[0]} is damaged: {cause}", CHECK_HINT)

    def from_any(self, read: Callable[[Path], T]) -> T:
        """The failure that is raised is the first copy's."""
        try:
            return read(self._paths[0])
        except (CorruptionError, OSError):
            for spare in self._paths[1:]:
                with suppress(CorruptionError, OSError):
                    return read(spare)
            self._explain()
            raise

    def footer(self, record: PartRecord, path: Path) -> tuple[bytes, bytes]:
        """Unpacked; and as it is stored, with the trailer."""
        trailer = self._read_exactly(path, record.size - _TRAILER.size, _TRAILER.size)
        size, expected, magic = _TRAILER.unpack(trailer)
        start = record.size - _TRAILER.size - size
        if magic != _MAGIC or trailer[8:16] != record.checksum or start < 0:
            raise self.damaged("it is not the part that the catalog lists", path)
        packed = self._read_exactly(path, start, size)
        if checksum(packed) != expected:
            raise self.damaged("a checksum does not match", path)
        return self._unpack(packed, range(_FOOTER.size, size * _ZSTD_BEST_RATIO)), packed + trailer

    def _read_exactly(self, path: Path, offset: int, size: int) -> bytes:
        try:
            data = self._files.read(path, offset, size)
        except FileNotFoundError as error:
            raise CorruptionError(f"the part {path} is missing", CHECK_HINT) from error
        if len(data) != size:
            raise self.damaged("it is cut short", path)
        return data

    def _packed_in(self, first: int, stop: int, path: Path) -> list[memoryview]:
        offsets, base = self._offsets, self._offsets[first]
        data = memoryview(self._read_exactly(path, base, offsets[stop] - base))
        pages = [data[offsets[i] - base : offsets[i + 1] - base] for i in range(first, stop)]
        if array("Q", map(checksum, pages)) != self._checksums[first:stop]:
            raise self.damaged("a checksum does not match", path)
        return pages

    def _packed(self, first: int, stop: int) -> list[memoryview]:
        try:
            return self.from_any(partial(self._packed_in, first, stop))
        except (CorruptionError, OSError):
            if len(self._paths) == 1 or stop - first == 1:
                raise
        # The copies may be damaged in different pages.
        return [page for i in range(first, stop) for page in self._packed(i, i + 1)]

    def contents(self, record: PartRecord) -> Iterator[bytes]:
        pages, step = len(self._checksums), _WRITE_SIZE // PAGE_SIZE * 4
        for first in range(0, pages, step):
            yield b"".join(self._packed(first, min(first + step, pages)))
        yield self.from_any(partial(self.footer, record))[1]

    def _unpack(self, packed: bytes | memoryview, sizes: Container[int]) -> bytes:
        try:
            if zstandard.frame_content_size(packed) not in sizes:  # zstd would allocate that much.
                raise self.damaged("a page has the wrong size")
            return _codecs.decompress(packed)
        except zstandard.ZstdError as error:
            if is_out_of_memory(error):
                raise MemoryError from error
            raise self.damaged("a page cannot be unpacked") from error

    def _pages_of(self, start: int, size: int) -> tuple[int, int]:
        starts = self._starts
        if size and not 0 <= start < start + size <= starts[-1]:
            raise self.damaged("a column lies outside the file")
        return bisect_right(starts, start) - 1, bisect_left(starts, start + size) if size else -1

    def packed_size(self, start: int, size: int) -> float:
        starts, offsets = self._starts, self._offsets
        total = 0.0
        for i in range(*self._pages_of(start, size)):
            overlap = min(starts[i + 1], start + size) - max(starts[i], start)
            total += (offsets[i + 1] - offsets[i]) * overlap / (starts[i + 1] - starts[i])
        return total

    def read(self, start: int, size: int) -> bytes:
        """Bytes of the stream that the pages make up."""
        starts = self._starts
        if size == 0:
            return b""
        first, stop = self._pages_of(start, size)
        known, page = self._last
        pages = [page] if known == first else []
        if (unread := first + len(pages)) < stop:
            for i, packed in enumerate(self._packed(unread, stop), unread):
                pages.append(self._unpack(packed, (starts[i + 1] - starts[i],)))
            self._last = (stop - 1, pages[-1])
        skip = start - starts[first]
        return b"".join(pages)[skip : skip + size]
