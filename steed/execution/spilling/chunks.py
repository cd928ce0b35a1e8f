"""A window's sorted rows in a temporary file, and the frames of a partition of many chunks."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from steed.execution.jobs import checkpoint
from steed.execution.room import Room
from steed.execution.spool import Span, Spool, pack_rows
from steed.execution.windowing import Windowing
from steed.model.errors import DataError
from steed.model.vectors import constant
from steed.model.windows import Outside, Partitions
from steed.plan.expressions import Expr, Literal
from steed_ext.arithmetic import ADD, calculate
from steed_ext.blocks import unpack
from steed_ext.frames import clamp, seek
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.memory import Buffer, Rows, row_range
from steed_ext.nested import owners
from steed_ext.pairing import integer_rows
from steed_ext.ranking import find_peers
from steed_ext.selection import count_from
from steed_ext.vector import Vector, integer_vector

MOST_ROWS = 2_000_000_000  # Kernels number a partition's rows in 32 bits.
_COPIES = 4  # Of rows, while they are computed.
_ROW_BYTES = 8
_FEW_CHUNKS = 6  # Even narrow frames can reach so many, which no limit is too low for.


class Chunk:
    """Neighbouring rows. Each key and argument has a block of its own, to be read alone."""

    def __init__(
        self,
        spool: Spool,
        passing: list[Vector | None],
        inputs: dict[Expr, Vector],
        windowing: Windowing,
        rows: Rows,
    ) -> None:
        self.size = rows.size
        self._spool = spool
        self._passing = self._write(passing, rows)
        self._spans = {expr: self._write([values], rows) for expr, values in inputs.items()}
        order = [key.expr for key in windowing.order if key.expr in inputs]
        ends = Rows([rows[0], rows[rows.size - 1]])
        # The keys of the first row and of the last, as a block each.
        self.ends = {
            key: bytes(pack_rows([inputs[key]], ends)) for key in (*windowing.partition, *order)
        }
        peers = find_peers(Rows([0, rows.size]), [inputs[key].take(rows) for key in order])
        self.runs = peers.size - 1
        self.first_run, self.last_run = peers[1], rows.size - peers[self.runs - 1]  # In rows.

    def _write(self, vectors: list[Vector | None], rows: Rows) -> Span:
        block = pack_rows(vectors, rows)
        start = self._spool.write(block)
        return start, start + len(block)

    def add(self, expr: Expr, values: Vector, rows: Rows) -> None:
        self._spans[expr] = self._write([values], rows)

    def passing(self) -> Buffer:
        return self._spool.read([self._passing])

    def read(self, expr: Expr) -> Vector:
        checkpoint()
        if isinstance(expr, Literal):
            return constant(expr.value).repeated(self.size)
        return unpack(self._spool.read([self._spans[expr]]), 1)[1][0]

    def weight(self, exprs: Iterable[Expr]) -> int:
        """The bytes that it takes to compute with these."""
        spans = (self._spans.get(expr, (0, 0)) for expr in exprs)
        return _COPIES * sum(stop - start + _ROW_BYTES * self.size for start, stop in spans)


def _ends(chunks: Sequence[Chunk], key: Expr) -> Vector:
    """The key in the first and the last row of each chunk, in turn."""
    if isinstance(key, Literal):
        return constant(key.value).repeated(2 * len(chunks))
    return unpack(b"".join(chunk.ends[key] for chunk in chunks), 1)[1][0]


def split_where_unlike(chunks: list[Chunk], keys: Iterable[Expr]) -> list[list[Chunk]]:
    """Runs of chunks, in which each starts with the keys that the one before ends with."""
    if not chunks:
        return []
    changes = find_peers(Rows([0, 2 * len(chunks)]), [_ends(chunks, key) for key in keys])
    return [chunks[a:b] for a, b in pairwise(row // 2 for row in changes if row % 2 == 0)]


def search(
    keys: Vector, targets: Vector, past_ties: bool, way: tuple[bool, bool] = (False, False)
) -> Rows:
    """For each target, how many of the sorted keys come before it."""
    size = max(keys.size, targets.size)  # The kernel takes as many of each, so the last repeats.

    def padded(values: Vector) -> Vector:
        return values.take(_held(row_range(0, size), 0, values.size - 1))

    found = seek(Rows([0, size]), padded(keys), padded(targets), *way, past_ties)
    return _held(found.slice(0, targets.size), 0, keys.size)


def _same(row: int, size: int) -> Rows:
    return integer_rows(constant(row).repeated(size))


def _held(rows: Rows, low: int, high: int) -> Rows:
    return clamp(rows, _same(low, rows.size), _same(high, rows.size))


def distinct(rows: Rows) -> set[int]:
    return set(rows.take(KeyTable().assign([integer_vector(rows)], rows.size)[1]))


class LongPartition:
    """One partition. Rows and runs of peers are numbered from its start, across the chunks."""

    def __init__(self, chunks: list[Chunk], windowing: Windowing, room: Room) -> None:
        self.chunks = chunks
        self.windowing = windowing
        self.room = room
        self.starts = list(accumulate((chunk.size for chunk in chunks), initial=0))
        self.size = self.starts[-1]
        if self.size > MOST_ROWS:
            raise DataError(
                f"a window's partition has more than the limit of {MOST_ROWS:,} rows",
                "add a key to PARTITION BY",
            )
        self.first_runs: list[int] = []  # The run of each chunk's first row.
        self.last_runs: list[int] = []
        run = 0
        for joined in split_where_unlike(chunks, (key.expr for key in windowing.order)):
            for chunk in joined:
                self.first_runs.append(run)
                run += chunk.runs - 1
                self.last_runs.append(run)
            run += 1
        self._run_starts: dict[int, int] = {}  # Of the runs at the ends of chunks.
        self._run_stops: dict[int, int] = {}
        for i, chunk in enumerate(chunks):
            first, last = self.first_runs[i], self.last_runs[i]
            self._run_starts.setdefault(first, self.starts[i])
            self._run_starts.setdefault(last, self.starts[i + 1] - chunk.last_run)
            self._run_stops[first] = self.starts[i] + chunk.first_run
            self._run_stops[last] = self.starts[i + 1]

    def outside(self, i: int) -> Outside:
        start, stop, first = self.starts[i], self.starts[i + 1], self.first_runs[i]
        ties = start - self._run_starts[first], self._run_stops[self.last_runs[i]] - stop
        return Outside(start, self.size - stop, *ties, first)

    def peers(self, i: int) -> Rows:
        chunk = self.chunks[i]
        keys = [chunk.read(key.expr) for key in self.windowing.order] if chunk.runs > 1 else []
        return find_peers(Rows([0, chunk.size]), keys)

    def insist(self, chunks: Collection[int], exprs: Sequence[Expr], what: str) -> None:
        if len(chunks) > _FEW_CHUNKS:
            self.room.insist(sum(self.chunks[i].weight(exprs) for i in chunks), what)

    def runs(self, i: int, shift: int = 0) -> Vector:
        """The run of each row of a chunk, or the one so many after it."""
        own = integer_vector(owners(self.peers(i)))
        return calculate(ADD, own, constant(self.first_runs[i] + shift))

    def seek(self, targets: Vector, by_run: bool, past_ties: bool) -> Rows:
        """The first row whose run, or else whose key, does not come before each target."""
        chunks, order, way = self.chunks, self.windowing.order[:1], (False, False)
        if by_run:
            lasts = integer_vector(Rows(self.last_runs))
        else:
            way = order[0].descending, order[0].nulls_first
            lasts = self._last_keys
        found = sorted(distinct(search(lasts, targets, past_ties, way)) - {len(chunks)})
        if not found:
            return _same(self.size, targets.size)
        self.insist(found, [key.expr for key in order], "the rows where a window's frames end")
        keys = concat([self.runs(i) if by_run else chunks[i].read(order[0].expr) for i in found])
        rows = concat([*(count_from(self.starts[i], chunks[i].size) for i in found), self._end])
        return integer_rows(rows.take(search(keys, targets, past_ties, way)))

    @cached_property
    def _end(self) -> Vector:
        return count_from(self.size, 1)

    @cached_property
    def _last_keys(self) -> Vector:
        ends = _ends(self.chunks, self.windowing.order[0].expr)
        return ends.take(Rows(range(1, ends.size, 2)))


class Stretch(Partitions):
    """One chunk of a long partition. Its frames are in rows of the whole partition."""

    def __init__(self, partition: LongPartition, i: int) -> None:
        self._partition = partition
        self._chunk = i
        self.offsets = Rows([0, partition.chunks[i].size])
        self.outside = partition.outside(i)

    @cached_property
    def peers(self) -> Rows:
        return self._partition.peers(self._chunk)

    def _edges(
        self, by_rows: bool, shift: int | None, is_stop: bool, target: Sequence[Vector] = ()
    ) -> Rows:
        partition, size = self._partition, self.offsets[1]
        if shift is None:
            return partition.seek(target[0], False, is_stop)
        if abs(shift) >= partition.size:
            return _same(partition.size * (shift > 0), size)
        if not by_rows:
            return partition.seek(partition.runs(self._chunk, shift), True, is_stop)
        first = min(max(self.outside.before + shift + is_stop, -size), partition.size)
        return _held(row_range(first, first + size), 0, partition.size)
