"""An operator's claim on memory."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple

from steed.execution.batch import Batch
from steed.execution.pipeline import OutOfRoom, Pipeline, Run
from steed.execution.spool import Layout, Span, Spool, pack_slices
from steed.model.errors import Error
from steed.plan.expressions import Expr
from steed.plan.nodes import Plan
from steed.plan.usage import Usage
from steed_ext import kinds as k
from steed_ext.vector import Vector

VALUE_BYTES = 9  # A tag and a word.
_KEY_COPIES = 4  # Of an array or an object, once it is written out to be hashed or compared.


class Shelved(NamedTuple):
    """A batch in a temporary file."""

    size: int
    spool: Spool
    span: Span
    layout: Layout


Kept = Batch | Shelved


def fetch(kept: Kept) -> Batch:
    return kept if isinstance(kept, Batch) else kept.layout.read(kept.spool.read([kept.span]))


def pipeline_of(lists: Iterable[list[Kept]]) -> Pipeline:
    items = [item for kept in lists for item in kept]
    rows = sum(item.size for item in items) // max(len(items), 1)
    return Pipeline(items, fetch, morsel_rows=rows)


def _any_nested(vectors: Iterable[Vector]) -> bool:
    return any(vector.kinds & (k.OBJECTS | k.ARRAYS) for vector in vectors)


class Room:
    """`readers` are all that may meet the operator's rows later, and then the operator itself."""

    def __init__(self, run: Run, readers: Sequence[Plan | Expr]) -> None:
        self.run = run
        self.piece = run.memory.piece(run.workers.threads)
        self._readers = readers
        self._is_measured = self._is_full = False
        self._reserved = 0
        self._promised = 0
        self._lock = threading.Lock()
        self._spools: list[Spool] = []  # At most one, which copies share.
        self._layouts: dict[frozenset[int], Layout] = {}

    def hold(self, batch: Batch, reserve: int, keys: Iterable[Vector] = ()) -> None:
        """Note rows that are held, and will take `reserve` bytes more. It raises OutOfRoom."""
        if not self._is_measured and not self._fits(batch, reserve, keys):
            raise OutOfRoom

    def _fits(self, batch: Batch, reserve: int, keys: Iterable[Vector] = ()) -> bool:
        run = self.run
        # References keep their part, of which more is decoded once they are followed.
        undecoded = run.take_undecoded()
        if undecoded and _any_nested(keys):
            undecoded *= _KEY_COPIES
        elif undecoded and not _any_nested(batch.columns.values()):
            undecoded = 0
        if undecoded:
            with self._lock:
                self._promised += undecoded
                run.promised += undecoded
        self._reserved += reserve
        return run.memory.fits(self._reserved + run.promised)

    def vacate(self) -> Room:
        """The rows that were held have been let go."""
        with self._lock:
            self.run.promised -= self._promised
            self._promised = self._reserved = 0
        return self

    def measured(self) -> Room:
        """A room for rows that are known to fit."""
        twin = copy(self)
        twin._is_measured, twin._promised, twin._reserved = True, 0, 0
        return twin

    def for_piece(self) -> Room:
        """The room of one thread's work on a piece of spilled rows."""
        twin = self.measured()
        twin.run = self.run.alone()
        return twin

    def insist(self, size: int, what: str) -> None:
        """For what cannot be cut into pieces."""
        if size > max(self.run.memory.limit, self.run.memory.room):
            raise Error(
                f"out of memory: {what} must be held whole, and would pass the memory limit",
                "raise it with --memory-limit, or memory_limit=",
            )

    @property
    def spool(self) -> Spool:
        with self._lock:
            if not self._spools:
                self._spools.append(Spool(self.run.memory.directory))
                if self.run.profile is not None:
                    self.run.profile.spools[id(self._readers[-1])] = self._spools[0]
            return self._spools[0]

    def layout(self, columns: Iterable[int], is_input: bool = False) -> Layout:
        """For the operator's output; or for its input, which it has yet to read itself."""
        usage = Usage(self._readers if is_input else self._readers[:-1])
        return Layout({column: usage.selection(column) for column in sorted(columns)})

    def keep(self, batch: Batch) -> list[Kept]:
        """Rows of the output, in memory while there is room, and then in a file."""
        if not self._is_full and self._fits(batch, VALUE_BYTES * batch.size * len(batch.columns)):
            return [batch]
        self._is_full = True
        columns = frozenset(batch.without_errors().columns)
        layout = self._layouts.get(columns) or self._layouts.setdefault(
            columns, self.layout(columns)
        )
        kept: list[Kept] = []
        for block in pack_slices(layout.leaves(batch), batch.size, self.piece):
            start, stop = block.write(self.spool)
            kept.append(Shelved(block.rows, self.spool, (start, stop), layout))
        return kept

    def keep_all(self, pipeline: Pipeline, columns: set[int]) -> Pipeline:
        return pipeline_of(self.run.collect(pipeline, lambda batch: self.keep(batch.only(columns))))
