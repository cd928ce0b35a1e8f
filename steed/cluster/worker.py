"""What a task knows of the worker that runs it."""

from functools import cache
from pathlib import Path

from distributed import get_worker

from steed.execution.memory import Memory
from steed.model.sizes import default_memory_limit

# Dask pauses a worker at 80% of its limit, and Python and the results that it holds count too.
_SHARE_OF_LIMIT = 0.6


def worker_memory() -> Memory:
    """For all the tasks of this process together. They spill to the worker's own directory."""
    worker = get_worker()
    return _memory(worker.memory_manager.memory_limit, worker.local_directory)


@cache
def _memory(limit: int | None, directory: str) -> Memory:
    share = int(limit * _SHARE_OF_LIMIT) if limit else default_memory_limit()
    memory = Memory(share, Path(directory))
    memory.claim()
    return memory
