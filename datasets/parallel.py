"""Map a function over a stream of any length, on several processes."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], processes: int
) -> Generator[R, None, None]:
    """Yield the results in order. Unlike `Executor.map`, read only a few items ahead."""
    if processes == 1:
        yield from map(function, items)
        return
    # Forking is unsafe in a caller that has threads.
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * processes:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
