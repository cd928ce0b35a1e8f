"""Deals the rows of many batches into shares by a hash of their keys, and brings results back."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from steed.execution.batch import Batch
from steed_ext.hashing import partition_ids
from steed_ext.memory import Rows
from steed_ext.pairing import bucket
from steed_ext.shares import invert, splice


class Runs(NamedTuple):
    """A batch whose rows lie in runs: one for each share, or one from each batch."""

    batch: Batch
    offsets: list[int]


def deal(batch: Batch, keys: list[int], count: int) -> tuple[Runs, Rows | None]:
    """The batch in order of share, and where each row went if any can have moved."""
    if count == 1:
        return Runs(batch, [0, batch.size]), None
    ids = partition_ids([batch.columns[key] for key in keys], batch.size, count)
    offsets, rows = bucket(ids, count)
    return Runs(batch.take(rows), list(offsets)), invert(rows)


def gather_run(parts: Sequence[Runs], run: int) -> Runs:
    """The same run of every part, end to end."""
    starts, stops = ([part.offsets[i] for part in parts] for i in (run, run + 1))
    offsets = [0, *accumulate(stop - start for start, stop in zip(starts, stops, strict=True))]
    if len(parts) == 1 and offsets[-1] == parts[0].batch.size:
        return Runs(parts[0].batch, offsets)
    columns = {
        column: splice([part.batch.columns[column] for part in parts], Rows(starts), Rows(stops))
        for column in parts[0].batch.columns
    }
    return Runs(Batch(offsets[-1], columns), offsets)
