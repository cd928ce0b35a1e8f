"""One call's work, on however many threads: whether it must stop, and how far it has come.

Long loops call `checkpoint`, which raises if the work is to stop. So nothing needs a timer, and
no loop can take a stop for the end of its input.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from contextvars import ContextVar
from math import inf
from time import monotonic
from typing import Any, Protocol, TypeVar

from steed.model.errors import Error
from steed_ext.pacing import set_checkpoint

T = TypeVar("T")

QUIET_SECONDS = 1.0  # Before progress is first shown.
_REDRAW_SECONDS = 0.1


class Interrupted(Error):
    """Work that `Database.interrupt` stopped, or that passed its timeout."""


class CancelledError(Exception):
    """Ends one thread's share of some work, as another's has failed, or nothing will read it."""


class Display(Protocol):
    def draw(self, job: Job, seconds: float) -> None: ...
    def clear(self) -> None: ...


class Control:
    """What the jobs of one database have in common."""

    def __init__(
        self, timeout: float | None = None, display: Callable[[], Display | None] | None = None
    ) -> None:
        self.timeout = timeout  # The default for statements.
        self.display = display
        self.interrupts = 0


class Job:
    """Its work is done inside `with`. It can be entered again, and only that time counts."""

    def __init__(self, control: Control, title: str = "", timeout: float | None = None) -> None:
        """Without a title it shows no progress."""
        self.control = control
        self.title = title
        self.timeout = timeout
        self.unit = "row"
        self.amount = 0  # Of `unit`, so far.
        self.done = 0  # Toward `total`, which may be in another unit.
        self.total: int | None = None
        self._interrupts = control.interrupts
        self._spent = 0.0
        self._display: Display | None = None
        self._next_draw = QUIET_SECONDS if title and control.display else inf
        self._lock = threading.Lock()

    def __enter__(self) -> Job:
        self._started = monotonic() - self._spent
        self._outer = _CURRENT.get()[0]
        self._token = _CURRENT.set((self, ()))
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._token)
        self._spent = monotonic() - self._started
        if self._display is not None:
            self._display.clear()
            self._display = None

    def check(self) -> None:
        seconds = monotonic() - self._started
        if self._interrupts != self.control.interrupts:
            raise Interrupted("the work was interrupted")
        if self.timeout is not None and seconds > self.timeout:
            raise Interrupted(f"the work passed its timeout of {self.timeout:g} s")
        if self._outer is not None:
            self._outer.check()
        elif seconds > self._next_draw:
            self._draw(seconds)

    def _draw(self, seconds: float) -> None:
        with self._lock:
            if seconds > self._next_draw and self.control.display is not None:
                self._display = self._display or self.control.display()
                self._next_draw = seconds + _REDRAW_SECONDS if self._display else inf
                if self._display is not None:
                    self._display.draw(self, seconds)

    def advance(self, amount: int, done: int) -> None:
        with self._lock:
            self.amount += amount
            self.done += done

    def during(self, items: Generator[T, None, None]) -> Generator[T, None, None]:
        """The items, each made as part of this job. The reader's own time does not count."""
        end: Any = object()
        with closing(items):
            while True:
                with self:
                    item = next(items, end)
                if item is end:
                    return
                yield item


# The job, and the flags that cancel this thread's share of it.
_CURRENT: ContextVar[tuple[Job | None, tuple[threading.Event, ...]]] = ContextVar(
    "job", default=(None, ())
)


def current_job() -> Job | None:
    return _CURRENT.get()[0]


def checkpoint() -> None:
    job, flags = _CURRENT.get()
    if job is not None:
        job.check()
    for flag in flags:
        if flag.is_set():
            raise CancelledError


set_checkpoint(checkpoint)


def cancellable(cancel: threading.Event, work: Callable[..., T]) -> Callable[..., T]:
    """`work`, for any thread to do as part of the present job, until `cancel` is set."""
    job, flags = _CURRENT.get()
    state = job, (*flags, cancel)

    def run(*args: Any) -> T:
        token = _CURRENT.set(state)
        try:
            return work(*args)
        finally:
            _CURRENT.reset(token)

    return run


def expect(unit: str, total: int | None) -> None:
    """Start to measure progress."""
    if (job := current_job()) is not None:
        job.unit, job.total, job.done = unit, total, 0


def advance(unit: str, amount: int, done: int) -> None:
    if (job := current_job()) is not None and job.unit == unit:
        job.advance(amount, done)
