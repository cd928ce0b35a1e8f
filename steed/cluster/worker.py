"""What a task knows of the worker that runs it, and how it is stopped there."""

import asyncio
import copyreg
import gc
import pickle
from collections.abc import Callable
from ctypes import CDLL
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

from distributed import Status, Worker, get_worker

from steed.cluster.identity import IDENTITY, check_same
from steed.cluster.sharing import Mark
from steed.execution.jobs import CancelledError, Control, Job
from steed.execution.memory import Memory
from steed.model.errors import user_errors
from steed.model.messages import MessageSchema
from steed.model.sizes import default_memory_limit
from steed.storage.parts import shrink_caches
from steed_ext.memory import set_ceiling
from steed_ext.tree import Tree

# Dask pauses a worker at 80% of its limit, and the results that it holds count too.
_SHARE_OF_LIMIT = 0.6
_OWN_BYTES = 200 << 20  # Of Python, Dask and Arrow.
_PAUSE_SECONDS = 0.5
_POLL_SECONDS = 0.005

_running: list[str] = []  # The group of each task.
_stopped: set[str] = set()


def _tree_from(data: bytes) -> Tree:
    return Tree.from_bytes(data)


# The tasks of imports and of queries both carry these.
copyreg.pickle(Tree, lambda tree: (_tree_from, (tree.to_bytes(),)))
copyreg.pickle(MessageSchema, lambda schema: (MessageSchema.from_bytes, (schema.to_bytes(),)))


def worker_name(worker: Worker | None = None) -> str:
    return f"worker {(worker or get_worker()).address}"


def worker_memory(worker: Worker | None = None) -> Memory:
    """For all the tasks of this process together. They spill to the worker's own directory."""
    return _memory(worker or get_worker())


@cache
def _memory(worker: Worker) -> Memory:
    share = default_memory_limit()
    if limit := worker.memory_manager.memory_limit:
        share = int(max(limit - _OWN_BYTES, limit / 2) * _SHARE_OF_LIMIT)
    memory = Memory(share, Path(worker.local_directory))
    memory.claim()
    worker.loop.add_callback(_give_way, worker, memory)
    return memory


async def _give_way(worker: Worker, memory: Memory) -> None:
    """A paused worker starts no task, and only a task would make the caches shrink."""
    while worker.status in (Status.running, Status.paused):
        if worker.status == Status.paused and not _running:
            set_ceiling(0)
            shrink_caches(lambda: True)
            gc.collect()
            memory.claim()
            if trim := getattr(CDLL(None), "malloc_trim", None):  # Only glibc needs to be told.
                trim(0)
        await asyncio.sleep(_PAUSE_SECONDS)


def examine(marks: list[Mark], dask_worker: Worker) -> float:
    """The memory for each thread, if it sees the marks. `Client.run` passes the worker by name."""
    for mark in marks:
        mark.check(worker_name(dask_worker))
    return worker_memory(dask_worker).limit / int(dask_worker.state.nthreads)


def seal(group: str, mark: Mark, work: Callable[..., Any], *args: Any) -> BytesIO:
    """A pickled function of a task's inputs. So Dask handles mere bytes, and logs no argument, and
    a worker that lacks Steed fails the task, where it would otherwise die of reading it."""
    sealed = pickle.dumps((mark, work, args))
    return BytesIO(pickle.dumps(partial(_make_call, group, IDENTITY, sealed)))


def _make_call(group: str, clients: dict[str, str], sealed: bytes, inputs: list[Any]) -> Any:
    check_same(worker_name(), IDENTITY, clients)  # It may have only just joined.
    _running.append(group)
    try:
        with user_errors(), _GroupJob(group) as job:
            job.check()
            mark, work, args = pickle.loads(sealed)
            mark.check(worker_name())
            return work(*args, *inputs)
    finally:
        _running.remove(group)


class _GroupJob(Job):
    def __init__(self, group: str) -> None:
        super().__init__(Control())
        self._group = group

    def check(self) -> None:
        if self._group in _stopped:
            raise CancelledError


async def stop_group(group: str) -> None:
    """Dask cannot stop a task that has begun. These end at their next checkpoint."""
    _stopped.add(group)
    while group in _running:
        await asyncio.sleep(_POLL_SECONDS)
