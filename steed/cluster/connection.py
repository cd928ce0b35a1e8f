"""A connection to a Dask cluster: who its workers are, and how to wait for them."""

from __future__ import annotations

import asyncio
import logging
import operator
import pickle
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent import futures as concurrent
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from itertools import count
from math import inf
from pathlib import Path
from pkgutil import resolve_name
from time import monotonic
from typing import Any
from uuid import uuid4
from weakref import WeakSet

from distributed import Client, Future, KilledWorker

from steed.cluster.identity import IDENTITY, INSTALL_HINT, check_same
from steed.cluster.local import LocalProcesses
from steed.cluster.sharing import Mark, directories_of, marks_in
from steed.cluster.worker import examine, seal, stop_group
from steed.execution.jobs import checkpoint
from steed.model.errors import Error, StorageError, UsageError, printable, user_errors
from steed.storage.store import Store

CONNECT_SECONDS = 5.0
SECONDS_WITHOUT_WORKERS = 30.0  # Time for one that was killed to be started again.
_STOP_SECONDS = 10.0
_POLL_SECONDS = 0.05
_HEAD_COUNT_SECONDS = 1.0
# By name, so that a process which lacks Steed, or has another Python, can still answer.
_IDENTITY_NAME = "steed.cluster.identity:IDENTITY"
_SCHEDULER_HINT = "check that dask scheduler is running there; it prints its address"


def open_cluster(given: object, threads: int, memory_limit: int) -> Cluster:
    """From an address or a client. `threads` and `memory_limit` are shared out if it is "local"."""
    with ExitStack() as owned:
        if isinstance(given, Client):
            if given.asynchronous:
                raise UsageError("the cluster's Client must not be asynchronous")
            client = given
        elif isinstance(given, str) and given:
            if given == "local":
                with user_errors():
                    processes = LocalProcesses(threads, memory_limit // threads)
                owned.callback(processes.close)
                given = processes.address
            owned.enter_context(_quiet_client())
            client = _connected(given)
            owned.callback(client.close)
        else:
            raise UsageError(f'cluster must be an address, "local" or a Dask Client, not {given!r}')
        cluster = Cluster(client)
        cluster._check_scheduler()
        cluster._owned = owned.pop_all()
        return cluster


@contextmanager
def _quiet_client() -> Iterator[None]:
    """It would log a traceback for a lost scheduler, which is raised as an error anyway."""
    logger, nothing = logging.getLogger("distributed.client"), logging.Filter("nothing")
    logger.addFilter(nothing)
    try:
        yield
    finally:
        logger.removeFilter(nothing)


def _connected(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="steed")
    except Exception as error:  # A malformed address fails in many ways.
        cause = error.__cause__ or error
        reason = str(cause).rpartition(">: ")[2] or "it did not answer"
        message = f"cannot reach a Dask scheduler at {address}: {reason}"
        raise Error(printable(message), _SCHEDULER_HINT) from error


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.least_slot_memory = inf  # Bytes for each thread, of the workers that were checked.
        self._owned = ExitStack()
        self._checked: set[tuple[str, tuple[Path, ...]]] = set()

    def close(self) -> None:
        """A client that the user gave stays open."""
        self._owned.close()

    def slots(self) -> list[str]:
        """A worker's address for each of its threads, in a stable order."""
        threads = self._call(self.client.nthreads)
        if not threads:
            raise _no_workers()
        return [address for address in sorted(threads) for _ in range(threads[address])]

    def _check_scheduler(self) -> None:
        """It unpickles the tasks too."""

        async def ask() -> Any:
            try:
                return await self.client.run_on_scheduler(resolve_name, _IDENTITY_NAME)
            except (ImportError, AttributeError, SyntaxError) as error:
                return error

        _check_identity("the scheduler", self._call(ask))

    def check(self, store: Store) -> None:
        """That each worker has this Steed, and sees the database. None is asked twice."""
        directories = directories_of(store)
        new = [w for w in dict.fromkeys(self.slots()) if (w, directories) not in self._checked]
        if not new:
            return
        for worker, identity in self._ask(new, resolve_name, _IDENTITY_NAME).items():
            _check_identity(f"worker {worker}", identity)
        with user_errors(), marks_in(directories) as marks:
            for worker, answer in self._ask(new, examine, marks).items():
                if isinstance(answer, Exception):
                    raise _reworded(answer)
                self.least_slot_memory = min(self.least_slot_memory, answer)
                self._checked.add((worker, directories))

    def _ask(self, workers: list[str], question: Callable[..., Any], *args: Any) -> dict[str, Any]:
        """Each one's answer or error. One that has just died is left out."""
        answers = self._call(self.client.run, question, *args, workers=workers, on_error="return")
        return {w: answer for w, answer in answers.items() if not isinstance(answer, OSError)}

    @contextmanager
    def group(self, name: str, store: Store, mark: Mark) -> Iterator[Callable[..., Future]]:
        """Gives a `submit` for tasks that need this Steed, and see the mark. Earlier ones go first.

        If the block fails, they have all stopped by the time that it is left.
        """
        group, numbers = uuid4().hex, count()
        futures: WeakSet[Future] = WeakSet()

        def submit(
            work: Callable[..., Any], *args: Any, inputs: Iterable[Any] = (), **options: Any
        ) -> Future:
            """`inputs` follow the arguments, with results for the futures in them."""
            number = next(numbers)
            options = {"key": f"{name}-{group}-{number}", "priority": -number} | options
            # That is, pickle.load(sealed)(inputs), by functions that any worker has.
            steps = [pickle.load, seal(group, mark, work, *args), list(inputs)]
            self._check_open()
            futures.add(future := self.client.submit(reduce, operator.call, steps, **options))
            return future

        try:
            with self._cancelling(futures):
                yield submit
        except BaseException as error:
            with suppress(Exception):  # What a worker out of reach leaves is swept later.
                self._check_open()
                stop = self._start(self.client.run, stop_group, group, on_error="ignore")
                stop.result(_STOP_SECONDS)
            if isinstance(error, StorageError):
                self.check(store)  # The fault may be that of a worker which joined meanwhile.
            raise

    def result(self, future: Future) -> Any:
        async def gather() -> Any:
            # A stop leaves it to end with its future. Else asyncio would print a traceback.
            gathering = asyncio.create_task(self.client.gather(future))
            gathering.add_done_callback(lambda task: task.cancelled() or task.exception())
            return await asyncio.shield(gathering)

        with self._cancelling([future]):
            return self._call(gather)

    @contextmanager
    def _cancelling(self, futures: Iterable[Future]) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # Dask drops what nobody wants. Its `cancel` can fail on a task whose dependents have
            # been let go, and the scheduler then drops the connection.
            for future in list(futures):
                future.release()
            raise

    def _check_open(self) -> None:
        if self.client.status != "running":
            raise _lost()

    def _watch(self) -> Iterator[None]:
        """Each step raises if a wait is to end. Dask would wait for a new worker for ever."""
        staffed = asked = monotonic()
        answer: concurrent.Future[Any] | None = None
        while True:
            checkpoint()
            self._check_open()
            if answer is not None and answer.done():
                if not answer.exception() and answer.result():
                    staffed = monotonic()
                elif monotonic() - staffed > SECONDS_WITHOUT_WORKERS:
                    raise _no_workers()
                answer = None
            if answer is None and monotonic() - asked > _HEAD_COUNT_SECONDS:
                answer, asked = self._start(self.client.nthreads), monotonic()
            yield

    def _start(
        self, method: Callable[..., Awaitable[Any]], *args: Any, **options: Any
    ) -> concurrent.Future[Any]:
        """On the client's own thread, so that this one can be stopped while it waits."""

        async def call() -> Any:
            return await method(*args, **options)

        return asyncio.run_coroutine_threadsafe(call(), self.client.loop.asyncio_loop)

    def _call(self, method: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Any:
        next(watch := self._watch())
        answer = self._start(method, *args, **options)
        try:
            while not (answer.cancelled() or concurrent.wait([answer], _POLL_SECONDS).done):
                next(watch)
        finally:
            answer.cancel()
        try:
            return answer.result()
        except Error:
            raise
        except Exception as error:
            self._check_open()
            raise _reworded(error) from error


def _check_identity(who: str, answer: dict[str, str] | Exception) -> None:
    if isinstance(answer, Exception):
        raise Error(f"{who} cannot load Steed: {answer}", INSTALL_HINT)
    check_same(who, answer, IDENTITY)


def _no_workers() -> Error:
    return Error("the cluster has no workers", "start some with: dask worker ADDRESS")


def _lost() -> Error:
    return Error("the connection to the Dask scheduler is closed or lost", "connect again")


def _reworded(error: Exception) -> Error:
    if isinstance(error, Error):
        return error
    if isinstance(error, KilledWorker):
        return Error(
            f"every worker that ran one task died, the last being {error.last_worker.address}",
            "their logs say why; they may lack Steed, or need a higher --memory-limit",
        )
    if isinstance(error, ImportError):
        return Error(f"a worker cannot load what its task needs: {error}", INSTALL_HINT)
    if isinstance(error, concurrent.CancelledError):
        return Error(f"the cluster cancelled a task: {error}".removesuffix(": "))
    return Error(f"the cluster failed: {type(error).__name__}: {error}")
