"""A connection to a Dask cluster: who its workers are, and how to wait for them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent import futures as concurrent
from contextlib import contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from steed.cluster.identity import IDENTITY, INSTALL_HINT, check_same
from steed.cluster.sharing import check_marks, directories_of, marks_in
from steed.execution.jobs import checkpoint
from steed.model.errors import Error, user_errors
from steed.storage.store import Store

_POLL_SECONDS = 0.05
# By name, so that a process which lacks Steed, or has another Python, can still answer.
_IDENTITY_NAME = "steed.cluster.identity:IDENTITY"


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._checked: set[tuple[str, tuple[Path, ...]]] = set()

    def close(self) -> None:
        pass

    def slots(self) -> list[str]:
        """A worker's address for each of its threads, in a stable order."""
        threads = self._call(self.client.nthreads)
        if not threads:
            raise Error("the cluster has no workers", "start some with: dask worker ADDRESS")
        return [address for address in sorted(threads) for _ in range(threads[address])]

    def check(self, store: Store) -> None:
        """That each worker has this Steed, and sees the database. None is asked twice."""
        directories = directories_of(store)
        new = [w for w in dict.fromkeys(self.slots()) if (w, directories) not in self._checked]
        if not new:
            return
        run = self.client.run
        found = self._call(run, resolve_name, _IDENTITY_NAME, workers=new, on_error="return")
        for worker, identity in found.items():
            if isinstance(identity, Exception):
                raise Error(f"worker {worker} cannot load Steed: {identity}", INSTALL_HINT)
            check_same(f"worker {worker}", identity, IDENTITY)
        with user_errors(), marks_in(directories) as marks:
            for worker in new:
                self._call(run, check_marks, f"worker {worker}", marks, workers=[worker])
                self._checked.add((worker, directories))

    def wait(self, futures: Iterable[Future]) -> None:
        """Until all are done. A failure, or a stop, cancels the rest."""
        futures = list(futures)
        done: SimpleQueue[Future] = SimpleQueue()
        with self._cancelling(futures):
            for future in futures:
                future.add_done_callback(done.put)
            left = len(futures)
            while left:
                checkpoint()
                with suppress(Empty):
                    if (future := done.get(timeout=_POLL_SECONDS)).status in ("error", "cancelled"):
                        self.result(future)
                    left -= 1

    def result(self, future: Future) -> Any:
        with self._cancelling([future]):
            return self._call(self.client.gather, future)

    @contextmanager
    def _cancelling(self, futures: list[Future]) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(Exception):
                self.client.cancel(futures)
            raise

    def _call(self, method: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Any:
        """A method of the client, on the client's thread, so that this one can be stopped."""

        async def call() -> Any:
            return await method(*args, **options)

        answer = asyncio.run_coroutine_threadsafe(call(), self.client.loop.asyncio_loop)
        try:
            while not concurrent.wait([answer], _POLL_SECONDS).done:
                checkpoint()
        finally:
            answer.cancel()
        try:
            return answer.result()
        except Error:
            raise
        except KilledWorker as error:
            raise Error("a task killed every worker that ran it") from error
        except Exception as error:
            raise Error(f"the cluster failed: {error!r}") from error
