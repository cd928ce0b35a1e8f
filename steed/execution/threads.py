"""The threads of one database. Kernels release the GIL, so plain threads run side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from time import perf_counter
from typing import TypeVar

from steed.execution.jobs import CancelledError, Control, cancellable, checkpoint
from steed.execution.memory import Memory

T = TypeVar("T")
R = TypeVar("R")

# Waking a thread and passing the GIL back and forth costs more than a shorter task saves.
SHORTEST_SHARED_TASK = 150e-6
_LEAST_SHARED_WORK = 3e-3  # Seconds that the remaining tasks would take alone.


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    def __init__(
        self, threads: int, control: Control | None = None, memory: Memory | None = None
    ) -> None:
        self.memory = memory or Memory()
        self.threads = self.memory.threads_for(threads)
        self.control = control or Control()
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            if self._pool is not None:
                self._pool.shutdown(wait=False)
                self._pool = None

    def fitting(self, each: int) -> "Workers":
        """These; or fewer, if tasks that take `each` bytes would pass the memory limit."""
        threads = self.memory.threads_for(self.threads, each)
        return self if threads == self.threads else Workers(threads, self.control, self.memory)

    def _submit(self, work: Callable[[T], R], argument: T) -> Future[R]:
        with self._lock:
            if self._pool is None or self._process != os.getpid():  # Threads do not survive a fork.
                self._pool = ThreadPoolExecutor(self.threads, "steed")
                self._process = os.getpid()
            return self._pool.submit(work, argument)

    def share(self, tasks: int, work: Callable[[Iterator[int]], R], heavy: bool) -> list[R]:
        """Call `work` once on each thread that joins in, with the task numbers that it claims.

        The caller works too. Unless the tasks are known to be `heavy`, it starts alone, and calls
        for help once a task has taken long enough. One thread's failure stops the others.
        """
        queue, cancel = iter(range(tasks)), threading.Event()
        helpers: list[Future[R]] = []
        failures: list[BaseException] = []

        def claims() -> Iterator[int]:
            for task in queue:
                checkpoint()
                yield task

        @partial(cancellable, cancel)
        def guarded(claimed: Iterator[int]) -> R:
            try:
                return work(claimed)
            except BaseException as failure:
                failures.append(failure)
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
            results += map(Future.result, [helper for helper in helpers if not helper.cancel()])
            return results
        except CancelledError:
            raise failures[0] from failures[0].__cause__
        finally:
            if helpers:
                cancel.set()
                wait([helper for helper in helpers if not helper.cancel()])
            # Or a failure's traceback would be a cycle, which keeps the query's leases.
            helpers.clear()
            failures.clear()

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
        """The results in order, with only about one item for each thread under way.

        If the reader stops early, what is under way is cancelled, and waited for.
        """
        cancel = threading.Event()
        running: deque[Future[R]] = deque()
        try:
            for item in items:
                checkpoint()
                if self.threads == 1:
                    yield work(item)
                    continue
                running.append(self._submit(cancellable(cancel, work), item))
                del item  # It may be large, and making the next may take long.
                if len(running) > self.threads:
                    yield _first_result(running)
            while running:
                yield _first_result(running)
        finally:
            if running:
                cancel.set()
            wait([future for future in running if not future.cancel()])
            running.clear()  # As in `share`.


def _first_result(running: deque[Future[R]]) -> R:
    """It stays in the queue until it is done, so that an interrupted wait still cancels it."""
    result = running[0].result()
    running.popleft()
    return result
