"""What a task knows of the worker that runs it, and how it is stopped there."""

import asyncio
import pickle
from collections.abc import Callable
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

from distributed import Worker, get_worker

from steed.cluster.identity import IDENTITY, check_same
from steed.cluster.sharing import Mark
from steed.execution.jobs import CancelledError, Control, Job
from steed.execution.memory import Memory
from steed.model.errors import user_errors
from steed.model.sizes import default_memory_limit

# Dask pauses a worker at 80% of its limit, and Python and the results that it holds count too.
_SHARE_OF_LIMIT = 0.6
_POLL_SECONDS = 0.005

_running: list[str] = []  # The group of each task.
_stopped: set[str] = set()


def worker_name(worker: Worker | None = None) -> str:
    return f"worker {(worker or get_worker()).address}"


def worker_memory(worker: Worker | None = None) -> Memory:
    """For all the tasks of this process together. They spill to the worker's own directory."""
    worker = worker or get_worker()
    return _memory(worker.memory_manager.memory_limit, worker.local_directory)


@cache
def _memory(limit: int | None, directory: str) -> Memory:
    share = int(limit * _SHARE_OF_LIMIT) if limit else default_memory_limit()
    memory = Memory(share, Path(directory))
    memory.claim()
    return memory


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
