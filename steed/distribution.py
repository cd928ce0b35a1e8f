"""How a table's documents lie over its partitions, ranges of buckets and segments."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from steed.model.paths import format_path
from steed.model.placement import BUCKETS, partition_values
from steed.storage.part_file import PartRecord
from steed.storage.store import TableVersion
from steed_ext.objects import to_objects
from steed_ext.sorting import order_by

K = TypeVar("K")


@dataclass(frozen=True)
class PlacementInfo:
    """A skew is the most documents in a range, or in a segment, over the mean: 1 if it is even."""

    partition_by: str | None
    sort_by: list[str]
    primary_index: str | None
    fallback: bool
    range_skew: float | None
    segment_skew: float | None


@dataclass(frozen=True)
class PartitionInfo:
    partition: Any
    parts: int
    documents: int
    bytes: int


@dataclass(frozen=True)
class RangeInfo:
    low: int  # The buckets from this one up to `high`.
    high: int
    parts: int
    documents: int
    bytes: int


@dataclass(frozen=True)
class SegmentShare:
    """Second copies do not count."""

    segment: str
    parts: int
    documents: int
    bytes: int


def _totals(
    keys: Iterable[K], parts: Sequence[PartRecord], always: Iterable[K] = ()
) -> dict[K, tuple[int, int, int]]:
    totals = dict.fromkeys(always, (0, 0, 0))
    for key, part in zip(keys, parts, strict=True):
        count, documents, size = totals.get(key, (0, 0, 0))
        totals[key] = count + 1, documents + part.documents, size + part.size
    return totals


def partitions_of(table: TableVersion) -> list[PartitionInfo]:
    """In the order of their values."""
    if not table.placement.partition_by:
        return []
    totals = _totals((part.partition for part in table.parts), table.parts)
    values = partition_values(list(totals))
    found = [PartitionInfo(v, *t) for v, t in zip(to_objects(values), totals.values(), strict=True)]
    return [found[row] for row in order_by([(values, False, False)])]


def ranges_of(table: TableVersion) -> list[RangeInfo]:
    """Empty ones too. They are as wide as the widest part, since the catalog knows no more."""
    if not (table.placement.primary_index and table.parts):
        return []
    width = max(part.high - part.low for part in table.parts)
    lows = (part.low - part.low % width for part in table.parts)
    totals = _totals(lows, table.parts, range(0, BUCKETS, width))
    return [RangeInfo(low, low + width, *total) for low, total in totals.items()]


def segments_of(table: TableVersion) -> list[SegmentShare]:
    """None in a database that has only its own directory."""
    directories = table.segments.directories
    if len(directories) == 1:
        return []
    totals = _totals((part.segment for part in table.parts), table.parts, directories)
    return [SegmentShare(str(directories.get(n, n)), *total) for n, total in totals.items()]


def _skew(shares: Sequence[RangeInfo | SegmentShare]) -> float | None:
    counts = [share.documents for share in shares]
    return round(max(counts) * len(counts) / sum(counts), 2) if any(counts) else None


def placement_of(table: TableVersion) -> PlacementInfo:
    partition_by, sort_by, index, fallback = table.placement
    return PlacementInfo(
        partition_by,
        list(map(format_path, sort_by)),
        format_path(index) if index else None,
        fallback,
        _skew(ranges_of(table)),
        _skew(segments_of(table)),
    )
