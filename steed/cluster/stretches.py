"""Cuts Protobuf and Parquet files into stretches, and reads those as a local import's tasks."""

import io
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from steed.execution.jobs import checkpoint, expect
from steed.ingest import pieces
from steed.ingest.blocks import Block, documents_in, read_blocks
from steed.ingest.filling import Lot, tasks_of
from steed.ingest.framing import Head, buffer_of, frames_in
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.streams import HEAD_SIZE, digest_up_to, is_plain, open_text
from steed.ingest.tally import Tally
from steed.ingest.wire_format import WireFormat
from steed_ext.memory import Buffer

_SCAN_BYTES = 1 << 20  # Small enough to stay in the cache.
_HEAD_BYTES = 1 << 20


@dataclass
class Stretch:
    source: Input
    size: int  # What it weighs in a task.
    span: tuple[int, int | None] | None = None  # Of bytes; None for all that is yet to be read.
    groups: range | None = None  # Parquet's.
    tally: Tally = field(default_factory=Tally)  # Of this stretch alone.
    decoded: int = 0  # Bytes of Parquet's rows, once they are read.

    @property
    def last(self) -> bool:
        return self.span is None or self.span[1] is None

    def open(self) -> AbstractContextManager[io.RawIOBase]:
        if self.span is None:
            return open_text(self.source, "utf-8")
        return pieces.open_range(self.source.path, *self.span)


def _packed(stretches: Iterable[Stretch], share: int) -> Generator[list[Stretch], None, None]:
    task: list[Stretch] = []
    filled = 0
    for stretch in stretches:
        task.append(stretch)
        filled += stretch.size
        if filled >= 0.9 * share or not stretch.last:
            yield task
            task, filled = [], 0
    if task:
        yield task


def plan_protobuf(
    inputs: list[Input], form: WireFormat, slots: int, largest: int
) -> Generator[list[Stretch], None, None]:
    share = pieces.share_of(sum(s.size - s.held for s in inputs if s.size), slots, largest)
    return _packed((s for source in inputs for s in _frame_runs(source, form, share)), share)


def _frame_runs(source: Input, form: WireFormat, share: int) -> Iterator[Stretch]:
    if source.size is None:
        yield Stretch(source, share)
        return
    start = at = source.held
    size = source.size - start
    if not is_plain(_head(source, HEAD_SIZE).start, "utf-8"):
        yield Stretch(source, source.size * pieces.ASSUMED_COMPRESSION)
        return
    if (count := round(size / share)) < 2 or form.framing in ("single", "text"):
        yield Stretch(source, size)
        return
    with open_text(source, "utf-8"):  # It checks what an earlier import took.
        targets = [start + size * i // count for i in range(1, count)]
    block = Buffer(_SCAN_BYTES)
    with open(source.path, "rb") as file:
        while targets:
            checkpoint()
            file.seek(at)
            filled = file.readinto(block)
            _, end, error = frames_in(block, filled, form.framing)
            if error or filled < len(block):  # The last stretch's reader will say what is wrong.
                break
            at += end
            if not end:
                block = Buffer(4 * len(block))
            elif at >= targets[0]:
                yield Stretch(source, at - start, (start, at))
                start, targets = at, [target for target in targets if target > at]
    yield Stretch(source, source.size - start, (start, None))


def _head(source: Input, size: int) -> Head:
    with open(source.path, "rb") as file:
        data = file.read(size)
    return Head(buffer_of(data), len(data), len(data) < size)


def read_protobuf(form: WireFormat, share: int, task: list[Stretch]) -> Iterator[list[Block]]:
    blocks: list[Block] = []
    for stretch in task:
        source, tally = stretch.source, stretch.tally
        start = tally.text.size = stretch.span[0] if stretch.span else source.held
        head = _head(source, _HEAD_BYTES) if start > source.held and source.size else None
        with stretch.open() as stream:
            for framed in read_blocks(replace(source, tally=tally), stream, form, share, head):
                for block in documents_in(framed, form, share):
                    blocks.append(block)
                    if sum(block.size for block in blocks) >= 0.9 * share:
                        yield blocks
                        blocks = []
        tally.text.size -= start
    if blocks:
        yield blocks


def plan_parquet(
    inputs: list[Input], slots: int, largest: int
) -> Generator[list[Stretch], None, None]:
    groups = list(map(_row_groups, inputs))
    rows = [rows for found in groups for rows, _ in found]
    expect("document", sum(rows) if all(groups) else None)
    share = pieces.share_of(sum(size for found in groups for _, size in found), slots, largest)
    sizes = ([size for _, size in found] for found in groups)
    runs = (_group_runs(*pair, share) for pair in zip(inputs, sizes, strict=True))
    return _packed((stretch for run in runs for stretch in run), share)


def _row_groups(source: Input) -> list[tuple[int, int]]:
    """The rows and the bytes of each."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    checkpoint()
    if source.size is not None:
        with suppress(pa.ArrowException, OSError, UnicodeError):  # The reader will say why.
            metadata = pq.read_metadata(source.path)
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            return [(group.num_rows, group.total_byte_size) for group in groups]
    return []


def _group_runs(source: Input, sizes: list[int], share: int) -> Iterator[Stretch]:
    if not (sizes and source.size):
        yield Stretch(source, share)
        return
    starts = list(accumulate(sizes, initial=0))
    total = max(starts[-1], 1)
    count = max(round(total / share), 1)
    # A group goes to the stretch in which its middle lies.
    owners = [(start + stop) * count // (2 * total + 1) for start, stop in pairwise(starts)]
    cuts = [i for i, owner in enumerate(owners) if i == 0 or owner != owners[i - 1]]
    for first, stop in pairwise([*cuts, len(sizes)]):
        # Each takes the fingerprint of a like share of the file's bytes.
        low, high = (source.size * i // len(sizes) for i in (first, stop))
        span = low, high if stop < len(sizes) else None
        yield Stretch(source, starts[stop] - starts[first], span, range(first, stop))


def read_parquet(options: JsonOptions, task: list[Stretch]) -> Iterator[deque[Lot]]:
    from steed.ingest.frames import Frame, as_lot  # pyarrow is slow to import.
    from steed.ingest.parquet_files import read_frames

    def frames(stretch: Stretch) -> Iterator[Frame]:
        source, tally = stretch.source, stretch.tally
        if stretch.groups is None:
            yield from read_frames(replace(source, tally=tally), options, False)
            return
        for frame in read_frames(replace(source, tally=None), options, False, stretch.groups):
            tally.documents += frame.rows
            yield frame._replace(tally=tally)
        tally.can_go_on = False
        with stretch.open() as stream:
            digest_up_to(stream, tally.text, source.size or 0)

    def lots(stretch: Stretch) -> Iterator[Lot]:
        for lot in map(as_lot, frames(stretch)):
            stretch.decoded += lot.size
            yield lot

    return tasks_of(lot for stretch in task for lot in lots(stretch))
