"""An import whose tasks run on workers. They write the parts, and the client commits them."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Future

from steed.cluster import stretches
from steed.cluster.connection import Cluster
from steed.cluster.sharing import Mark, Sample
from steed.cluster.stretches import Stretch
from steed.cluster.worker import worker_memory, worker_name
from steed.execution.jobs import Control, Job, advance, current_job
from steed.ingest import loading, pieces, protobuf
from steed.ingest.filling import Filler
from steed.ingest.importer import ImportSummary, Target, Worker, run_import
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.pace import Pace
from steed.ingest.pieces import Piece, plan_tasks
from steed.ingest.shredder import Outcome, Shredder
from steed.ingest.tally import Tally
from steed.ingest.upgrade import upgrading
from steed.ingest.wire_format import WireFormat
from steed.model.errors import InputError, user_errors
from steed.storage.part_writer import PartWriter
from steed.storage.store import Store
from steed.storage.transaction import Transaction

_AHEAD = 8  # Tasks for each slot, past the one that is waited for.
_SLOT_BYTES = 384 << 20  # What a slot needs for parts of the full size.
_LEAST_SCALE = 1 / 16
_PLACED_PARTS = 4  # A task is larger if it is to be split among places.

Task = Sequence[Piece | Stretch]
Reader = Callable[[Any], Iterable[Any]]  # Makes a task into those of a local import.


def import_files(
    cluster: Cluster, options: JsonOptions, target: Target, inputs: list[Input], pace: Pace | None
) -> ImportSummary:
    """JSON or Parquet, whichever the first input is."""
    if not _are_for_workers(inputs, pace):
        return loading.import_files(target, inputs, options, pace)
    with inputs[0].open() as file:
        is_parquet = file.read(len(loading.PARQUET_MAGIC)) == loading.PARQUET_MAGIC
    if is_parquet and (options.root or options.wrap or options.encoding):
        return loading.import_files(target, inputs, options, pace)  # It refuses.
    inputs, slots, scale = _prepared(cluster, target.store, inputs)
    if is_parquet:
        tasks = stretches.plan_parquet(inputs, slots, int(pieces.PART_BYTES * scale))
        executor = _Executor(cluster, target.store, partial(stretches.read_parquet, options))
        summary = run_import(
            target, tasks, partial(Filler, layout=target.layout), executor=executor
        )
        if target.progress:
            target.progress.total.bytes += executor.decoded
            target.progress.total.likely_root = None
        return summary
    lots = scale * (_PLACED_PARTS if target.placement.moves_documents else 1)
    with ExitStack() as streams:
        return run_import(
            target,
            plan_tasks(inputs, replace(options, scale=lots), slots, streams, portable=True),
            partial(Shredder, options=replace(options, scale=scale)),
            executor=_Executor(cluster, target.store, _as_it_is),
        )


def import_protobuf(
    cluster: Cluster, form: WireFormat, target: Target, inputs: list[Input], pace: Pace | None
) -> ImportSummary:
    if not _are_for_workers(inputs, pace):
        return protobuf.import_protobuf(form, target, inputs, pace)
    inputs, slots, scale = _prepared(cluster, target.store, inputs)
    block = int(pieces.STREAM_BLOCK * scale)
    target = target.for_next_commit()
    with upgrading(target, form.schema) as revise:
        return run_import(
            target,
            stretches.plan_protobuf(inputs, form, slots, int(0.9 * block)),
            partial(protobuf.Decoder, form=form, layout=target.layout, skip_bad=target.skip_bad),
            form.schema,
            revise,
            _Executor(cluster, target.store, partial(stretches.read_protobuf, form, block)),
        )


def _are_for_workers(inputs: list[Input], pace: Pace | None) -> bool:
    def is_shared(source: Input) -> bool:
        if source.remote:
            return not source.name.startswith("memory:")
        return not source.is_stream and os.path.isfile(os.path.realpath(source.name))

    return bool(inputs) and pace is None and all(map(is_shared, inputs))


def _prepared(
    cluster: Cluster, store: Store, inputs: list[Input]
) -> tuple[list[Input], int, float]:
    """The inputs as workers are to find them, the slots, and the scale that suits them all."""
    cluster.check(store)
    scale = min(cluster.least_slot_memory / _SLOT_BYTES, 1)
    found = [s if s.remote else replace(s, real_path=os.path.realpath(s.name)) for s in inputs]
    return found, len(cluster.slots()), max(scale, _LEAST_SCALE)


def _as_it_is(task: Task) -> list[Task]:
    return [task]


class _Done(NamedTuple):
    outcomes: list[Outcome]
    tallies: list[Tally | None]  # The worker's, one for each piece.
    progress: tuple[int, int]
    decoded: int


class _Executor:
    def __init__(self, cluster: Cluster, store: Store, read: Reader) -> None:
        self.decoded = 0  # Bytes of Parquet's rows.
        self._cluster = cluster
        self._store = store
        self._read = read

    def __call__(
        self, transaction: Transaction, new_worker: Callable[[Any], Worker], tasks: Any
    ) -> Generator[Outcome, None, None]:
        cluster, job = self._cluster, current_job()
        unit = job.unit if job else ""
        mark = Mark(self._store.path, Path(transaction._lock.path))
        work = partial(_run, self._read, new_worker, transaction.writer(), unit)
        ahead = _AHEAD * len(cluster.slots())
        running: deque[tuple[Task, Future]] = deque()
        # What is read in order to cut a file is no progress.
        with (
            cluster.group("import", self._store, mark) as submit,
            closing(Job(Control()).during(tasks)) as planned,
        ):
            for task in planned:
                sources = (piece.source for piece in task)
                samples = [Sample.of(s.path, s.size) for s in sources if s.size is not None]
                running.append((task, submit(work, samples, task)))
                while running and (len(running) > ahead or running[0][1].done()):
                    yield from self._outcomes(*running.popleft(), unit)
            while running:
                yield from self._outcomes(*running.popleft(), unit)
        cluster.check(self._store)  # Those that joined meanwhile may have written parts.

    def _outcomes(self, task: Task, future: Future, unit: str) -> Iterator[Outcome]:
        done: _Done = self._cluster.result(future)
        advance(unit, *done.progress)
        self.decoded += done.decoded
        originals = {}
        for piece, theirs in zip(task, done.tallies, strict=True):
            originals[theirs] = own = piece.source.tally
            if own and theirs:
                own.can_go_on &= theirs.can_go_on
                own.left_a_line |= theirs.left_a_line
                if isinstance(piece, Stretch):
                    own.text.join(theirs.text)
                    own.documents += theirs.documents
                    own.is_finished = piece.last
        for outcome in done.outcomes:
            for report in outcome.reports:
                report.tally = originals.get(report.tally)
            yield outcome


def _run(
    read: Reader,
    new_worker: Callable[[PartWriter], Worker],
    writer: PartWriter,
    unit: str,
    samples: list[Sample],
    task: Task,
) -> _Done:
    """On a worker. Each attempt writes parts of new names, so it may be made again."""
    for sample in samples:
        sample.check(worker_name())
    worker_memory()  # It fits the allocator's pool to the limit.
    job = current_job()
    assert job is not None
    job.unit = unit
    worker, outcomes = new_worker(writer), []
    with user_errors(InputError):
        for local in read(task):
            outcomes.append(worker.run(local))
            for report in outcomes[-1].reports:
                report.origins = []  # One for each document, and of no more use.
            if outcomes[-1].is_stopped:
                break
    tallies = [p.tally if isinstance(p, Stretch) else p.source.tally for p in task]
    decoded = sum(p.decoded for p in task if isinstance(p, Stretch))
    return _Done(outcomes, tallies, (job.amount, job.done), decoded)
