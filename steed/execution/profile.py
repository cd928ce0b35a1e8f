"""What EXPLAIN ANALYZE measures. A thread's processor time goes to the operator that it is in."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import thread_time
from typing import Any, TypeVar

from steed.execution.batch import Batch
from steed.execution.operators import Operator, Stage
from steed.execution.spool import Spool

T = TypeVar("T")


class Profile:
    """Its figures go by the identity of a plan's node."""

    def __init__(self) -> None:
        self.seconds: defaultdict[int | None, float] = defaultdict(float)
        self.rows: Counter[int] = Counter()
        self.parts_pruned: Counter[int] = Counter()
        self.spools: dict[int, Spool] = {}
        self.remarks: dict[int, str] = {}  # On how an operator was run.
        self.started: set[int] = set()
        self._lock = threading.Lock()
        self._thread = threading.local()

    def _switch(self, node: int | None) -> int | None:
        now, state = thread_time(), self._thread.__dict__
        before: int | None = state.get("node")
        with self._lock:
            self.seconds[before] += now - state.get("since", now)
        state.update(node=node, since=now)
        return before

    @contextmanager
    def within(self, node: int | None) -> Iterator[None]:
        before = self._switch(node)
        try:
            yield
        finally:
            self._switch(before)

    def charging(self, work: Callable[[Any], T]) -> Callable[[Any], T]:
        """`work`, for other threads to do on behalf of the operator that this one is in."""
        return self.within_each(getattr(self._thread, "node", None), work)

    def within_each(self, node: int | None, work: Callable[..., T]) -> Callable[..., T]:
        def charged(*args: Any) -> T:
            with self.within(node):
                return work(*args)

        return charged

    def count(self, counter: Counter[int], node: int, amount: int) -> None:
        with self._lock:
            counter[node] += amount


class Meter(Stage):
    """Stands just after an operator, and takes its rows and its time."""

    def __init__(self, profile: Profile, node: int, child: Operator) -> None:
        super().__init__(child)
        self._profile = profile
        self._node = node

    def open(self, morsel: Any) -> None:
        with self._profile.within(self._node):
            self.child.open(morsel)

    def next(self) -> Batch | None:
        with self._profile.within(self._node):
            batch = self.child.next()
        self._profile.count(self._profile.rows, self._node, batch.size if batch else 0)
        return batch
