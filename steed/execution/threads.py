"""The threads of one database. Kernels release the GIL, so plain threads run side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Waking a thread and passing the GIL back and forth costs more than a shorter task saves.
SHORTEST_SHARED_TASK = 150e-6
_LEAST_SHARED_WORK = 3e-3  # Seconds that the remaining tasks would take alone.


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=False)
            self._pool = None

    def _submit(self, work: Callable[[T], R], argument: T) -> Future[R]:
        if self._pool is None or self._process != os.getpid():  # Threads do not survive a fork.
            self._pool = ThreadPoolExecutor(self.threads, "steed")
            self._process = os.getpid()
        return self._pool.submit(work, argument)

    def share(
        self, tasks: int, work: Callable[[Iterator[int]], R], cancel: threading.Event, heavy: bool
    ) -> list[R]:
        """Call `work` once on each thread that joins in, with the task numbers that it claims.

        The caller works too. Unless the tasks are known to be `heavy`, it starts alone, and calls
        for help once a task has taken long enough. A failure sets `cancel`.
        """
        queue = iter(range(tasks))
        helpers: list[Future[R]] = []

        def claims() -> Iterator[int]:
            for task in queue:
                if cancel.is_set():
                    return
                yield task

        def guarded(claimed: Iterator[int]) -> R:
            try:
                return work(claimed)
            except BaseException:
                cancel.set()
                raise

        def own_claims() -> Iterator[int]:
            slow = heavy or SHORTEST_SHARED_TASK == 0
            for task in claims():
                if slow and not helpers:
                    wanted = min(self.threads, tasks - task) - 1
                    helpers.extend(self._submit(guarded, claims()) for _ in range(wanted))
                started = perf_counter()
                yield task
                taken = perf_counter() - started
                left = taken * (tasks - task - 1)
                slow = taken > SHORTEST_SHARED_TASK and left > _LEAST_SHARED_WORK

        try:
            results = [guarded(own_claims())]
        finally:
            helpers[:] = [helper for helper in helpers if not helper.cancel()]
            if helpers:
                wait(helpers)
        return results + [helper.result() for helper in helpers]

    def map(
        self, work: Callable[[T], R], items: Iterable[T], cancel: threading.Event
    ) -> Generator[R, None, None]:
        """The results in order, with only about one item for each thread under way.

        If the reader stops early, `cancel` is set, and what is under way is waited for.
        """
        if self.threads == 1:
            yield from map(work, items)
            return
        running: deque[Future[R]] = deque()
        try:
            for item in items:
                running.append(self._submit(work, item))
                del item  # It may be large, and making the next may take long.
                if len(running) > self.threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            if running:
                cancel.set()
            wait([future for future in running if not future.cancel()])
