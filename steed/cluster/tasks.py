"""What a worker does for a query: one fragment of the plan, on some parts and some parcels.

A task is a pure function. It runs on one thread, so it gives the same rows in the same order
however often it is repeated.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from operator import itemgetter
from typing import Any, NamedTuple, SupportsIndex

import cloudpickle

from steed.cluster.worker import worker_memory
from steed.execution.batch import Batch
from steed.execution.evaluator import compile_expression
from steed.execution.hashed import Keyed
from steed.execution.pipeline import Pipeline, Run
from steed.execution.planner import Given, Planner
from steed.execution.spool import Layout, slices
from steed.execution.threads import Workers
from steed.model import shapes
from steed.plan.colocation import Parts
from steed.plan.expressions import Expr, columns_in, skip_ids
from steed.plan.nodes import Plan
from steed.storage.store import TableVersion
from steed_ext.blocks import pack, relabel, unpack
from steed_ext.hashing import partition_ids
from steed_ext.pairing import bucket

_BLOCK_BYTES = 16 << 20
_SALT = 1 << 16  # Apart from those that a worker splits its own rows by.
_SHARED_SHAPES = {id(s): name for name, s in vars(shapes).items() if isinstance(s, shapes.Shape)}


@dataclass
class Parcel:
    """Rows on their way to another task."""

    layout: Layout
    blocks: list[Any] = field(default_factory=list)
    rows: int = 0
    errors: dict[int, tuple[str, str]] = field(default_factory=dict)  # By the sender's labels.
    has_failed_key: bool = False  # Then some of the sender's rows may belong in any parcel.

    @property
    def size(self) -> int:
        return sum(memoryview(block).nbytes for block in self.blocks)

    def __sizeof__(self) -> int:
        """Dask goes by this to place tasks, and to spill."""
        return self.size

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """Between workers, Dask sends the buffers as they are, with no copy."""
        blocks = list(map(pickle.PickleBuffer if int(protocol) >= 5 else bytes, self.blocks))
        return Parcel, (self.layout, blocks, self.rows, self.errors, self.has_failed_key)


class Fragment(NamedTuple):
    """What the tasks of one stage have in common."""

    plan: Plan
    layout: Layout  # Of its rows.
    readers: Sequence[Expr]  # Every path of the layout.
    keys: Sequence[Expr]  # To split its rows by,
    parcels: int  # into so many.
    first_free_id: int

    def to_bytes(self) -> bytes:
        with BytesIO() as file:
            _Pickler(file).dump(self)
            return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Shapes are worked out late, by closures, which the plain pickler cannot take."""

    def reducer_override(self, value: Any) -> Any:
        if id(value) in _SHARED_SHAPES:
            return _shared_shape, (_SHARED_SHAPES[id(value)],)
        if isinstance(value, TableVersion) and value.parts:
            return _same, (value.without_parts(),)
        return super().reducer_override(value)


def _shared_shape(name: str) -> object:
    return getattr(shapes, name)


def _same(value: object) -> object:
    return value


def received(run: Run, parcels: Iterable[Parcel]) -> Pipeline:
    parcels = list(parcels)
    morsels = [(parcel, block) for parcel in parcels for block in parcel.blocks]

    def read(morsel: tuple[Parcel, bytes]) -> Batch:
        parcel, block = morsel
        size, leaves = unpack(memoryview(block), parcel.layout.width)
        if parcel.errors:
            labels = run.failures.adopt(parcel.errors)
            for leaf in leaves:
                relabel(leaf, labels)
        return parcel.layout.batch(size, leaves)

    rows = sum(parcel.rows for parcel in parcels) // max(len(morsels), 1)
    return Pipeline(morsels, read, morsel_rows=rows)


def run_fragment(
    pickled: bytes, number: int, parts: Parts, inputs: Mapping[int, list[list[Parcel]]]
) -> list[Parcel]:
    fragment: Fragment = pickle.loads(pickled)
    skip_ids(fragment.first_free_id)
    run = Run(Workers(1, memory=worker_memory()))
    run.memory.claim()
    reads = {key: _reader(run, lists) for key, lists in inputs.items()}
    planner = Planner(run, [*fragment.readers, *fragment.keys], Given(parts, reads, number))
    needed = columns_in(*fragment.readers, *fragment.keys)
    return _parcels(fragment, planner.prepare(fragment.plan, needed).batches(), run)


def _reader(run: Run, lists: list[list[Parcel]]) -> Callable[[], Pipeline]:
    return lambda: received(run, (parcel for parcels in lists for parcel in parcels))


def _parcels(fragment: Fragment, batches: Iterator[Batch], run: Run) -> list[Parcel]:
    layout, count = fragment.layout, fragment.parcels
    parcels = [Parcel(layout) for _ in range(count)]
    readers = [compile_expression(key, run.failures) for key in fragment.keys]
    for batch in batches:
        leaves, keyed = layout.leaves(batch), Keyed.of(batch, readers)
        parcels[0].has_failed_key |= keyed.errors() is not None
        ids = partition_ids(keyed.keys, batch.size, count, _SALT)
        for rows in slices(leaves, batch.size, _BLOCK_BYTES * count):
            offsets, dealt = bucket(ids.take(rows), count)
            data, places = pack(leaves, rows.take(dealt), offsets)
            for i, parcel in enumerate(parcels):
                if size := offsets[i + 1] - offsets[i]:
                    parcel.blocks.append(bytes(memoryview(data)[places[i] : places[i + 1]]))
                    parcel.rows += size
    for parcel in parcels:
        parcel.errors = run.failures.labelled()
    return parcels


def some_parcels(start: int, stop: int) -> Callable[[list[Parcel]], list[Parcel]]:
    """A task that needs nothing of Steed's, and so no check of its worker."""
    return itemgetter(slice(start, stop))


def measure(parcels: list[Parcel]) -> tuple[int, bool]:
    """Their bytes, and whether a key has failed."""
    return sum(parcel.size for parcel in parcels), parcels[0].has_failed_key
