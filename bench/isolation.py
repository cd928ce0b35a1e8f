"""Run a stage in a fresh process, which may be stopped for its time or its memory."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_MEMORY = 0.75 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
_POLL_SECONDS = 0.25


class OutOfTimeError(RuntimeError):
    """A pass ran beyond its limit."""


def timed(limit: float, action: Callable[..., T], *arguments: Any) -> tuple[float, T]:
    """Time an action. At the limit the process ends, as nothing else stops every engine."""
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        start = perf_counter()
        result = action(*arguments)
        return perf_counter() - start, result
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def isolated(task: Callable[..., Iterable[T]], *arguments: Any) -> Iterator[T]:
    """Yield what a task yields in a new process. It may raise RuntimeError, as does a crash."""
    context = get_context("spawn")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(writer, task, arguments))
    process.start()
    writer.close()
    try:
        while True:
            while not reader.poll(_POLL_SECONDS):
                if _resident_bytes(process.pid) > _MOST_MEMORY:
                    raise RuntimeError(f"stopped at {_MOST_MEMORY / 1e9:.0f} GB of memory")
            if isinstance(found := reader.recv(), RuntimeError):
                raise found
            yield found
    except EOFError:
        process.join()
    finally:
        process.kill()
        process.join()
        reader.close()
    if process.exitcode == -signal.SIGALRM:
        raise OutOfTimeError
    if process.exitcode:
        raise RuntimeError(f"the process ended with status {process.exitcode}")


def _serve(
    writer: Connection, task: Callable[..., Iterable[object]], arguments: tuple[Any, ...]
) -> None:
    try:
        for found in task(*arguments):
            writer.send(found)
    except RuntimeError as error:
        writer.send(error)


def _resident_bytes(pid: int | None) -> int:
    """Only Linux tells. Elsewhere, memory is not watched."""
    pages = Path(f"/proc/{pid}/statm")
    return int(pages.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") if pages.exists() else 0
