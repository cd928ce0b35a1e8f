"""Reads input as it arrives, and tells when what has arrived is due to be committed."""

import io
import os
import select
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import inf
from time import monotonic
from typing import Any, TypeVar

from steed.execution.jobs import cancellable, checkpoint
from steed.ingest.inputs import Input
from steed.ingest.streams import BrokenStreamError, open_text

T = TypeVar("T")

_POLL_SECONDS = 0.05
_PARTING_SECONDS = 0.5  # Of silence after a stop, from a stream that cannot be polled.
_CHUNK_BYTES = 256 << 10
_BACKLOG_BYTES = 16 << 20


class Pace:
    """A commit is due some seconds after the first bytes that are not committed."""

    def __init__(self, seconds: float, is_interrupted: Callable[[], bool]) -> None:
        self.deadline = inf
        self.is_stopped = False  # A stop was asked for, and all that had arrived is handed on.
        self._seconds = seconds
        self._is_interrupted = is_interrupted
        self._is_signalled = False

    def ask_to_stop(self) -> None:
        self._is_signalled = True

    @property
    def must_stop(self) -> bool:
        return self._is_signalled or self._is_interrupted()

    @property
    def is_due(self) -> bool:
        return monotonic() >= self.deadline

    def start(self) -> None:
        if self.deadline == inf:
            self.deadline = monotonic() + self._seconds

    def commit(self, task: list[T]) -> Iterator[list[T]]:
        """The last task of a commit, and the empty one that asks for it."""
        self.deadline = inf
        yield from [task, []] if task else [[]]

    def polled(self, source: Input, stack: ExitStack) -> Input:
        """A pipe that ends on a stop, so that no thread is left waiting on it."""
        file: Any = source.file
        if file is None:  # A named pipe does not open until it has a writer, unless so.
            descriptor = os.open(source.name, os.O_RDONLY | os.O_NONBLOCK)
            file = stack.enter_context(io.FileIO(descriptor))
        if not isinstance(getattr(file, "raw", file), io.FileIO):
            return source
        return replace(source, file=stack.enter_context(_Polled(file, self)))  # type: ignore[arg-type]

    @contextmanager
    def follow(self, source: Input, encoding: str | None) -> Iterator[io.RawIOBase]:
        """Like `open_text`, but a read gives None when a commit is due, or on a stop."""
        with _Feed(source, encoding, self) as feed:
            yield feed


class _Polled(io.RawIOBase):
    def __init__(self, file: Any, pace: Pace) -> None:
        self._pace = pace
        self._descriptor: int = file.fileno()
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLIN)
        self._buffered = b""
        if isinstance(file, io.BufferedReader):  # Polling does not see what it has read ahead.
            was_blocking = os.get_blocking(self._descriptor)
            os.set_blocking(self._descriptor, False)
            try:
                self._buffered = file.read1()
            finally:
                os.set_blocking(self._descriptor, was_blocking)

    def read(self, size: int = _CHUNK_BYTES) -> bytes:
        if self._buffered:
            data, self._buffered = self._buffered[:size], self._buffered[size:]
            return data
        while not self.closed:
            is_last_look = self._pace.must_stop
            if self._poll.poll(1000 * _POLL_SECONDS) and not self.closed:
                return os.read(self._descriptor, size)
            if is_last_look:
                break
        return b""


class _Feed(io.RawIOBase):
    """Another thread reads, as a decompressor or a download cannot be told when to give up."""

    def __init__(self, source: Input, encoding: str | None, pace: Pace) -> None:
        self._pace = pace
        self._chunks: deque[bytes | memoryview] = deque()
        self._put = self._taken = 0  # Bytes.
        self._ended = False
        self._failure: BaseException | None = None
        self._ready, self._room, self._cancel = (threading.Event() for _ in range(3))
        read = cancellable(self._cancel, self._read_all)
        threading.Thread(target=read, args=(source, encoding), daemon=True).start()

    def close(self) -> None:
        self._cancel.set()
        self._room.set()
        super().close()

    def _read_all(self, source: Input, encoding: str | None) -> None:
        view = memoryview(bytearray(_CHUNK_BYTES))
        # After a stop, what a pipe holds is still taken, as its writer counts it as delivered.
        parting = _BACKLOG_BYTES if source.is_stream else 1
        try:
            with open_text(source, encoding) as stream:
                while parting > 0 and (count := stream.readinto(view)):
                    self._chunks.append(bytes(view[:count]))
                    self._put += count
                    parting -= count * self._pace.must_stop
                    if self._put - self._taken > _BACKLOG_BYTES // 8:
                        self._ready.set()
                    while self._put - self._taken > _BACKLOG_BYTES and not self._cancel.is_set():
                        self._room.wait(_POLL_SECONDS)
                        self._room.clear()
                    checkpoint()
        except BaseException as failure:
            self._failure = failure
        self._ended = True
        self._ready.set()

    def readinto(self, buffer: Any) -> int | None:
        pace, last_look = self._pace, monotonic() + _PARTING_SECONDS
        while not self._chunks:
            checkpoint()
            if self._ended and not self._chunks:
                return self._end()
            if pace.is_due:
                return None
            if not pace.must_stop:
                last_look = monotonic() + _PARTING_SECONDS
            elif monotonic() > last_look:
                return self._end()
            self._room.set()
            self._ready.wait(min(_POLL_SECONDS, pace.deadline - monotonic()))
            self._ready.clear()
        pace.start()
        chunk = memoryview(self._chunks.popleft())
        size = min(len(chunk), len(buffer))
        buffer[:size] = chunk[:size]
        if size < len(chunk):
            self._chunks.appendleft(chunk[size:])
        self._taken += size
        if self._put - self._taken < _BACKLOG_BYTES // 2 and not self._room.is_set():
            self._room.set()
        return size

    def _end(self) -> int | None:
        pace = self._pace
        if pace.must_stop:  # Ctrl-C ends the writer too, perhaps in the middle of a record.
            pace.is_stopped = True
            return None
        if self._failure is None:
            return 0
        if isinstance(self._failure, BrokenStreamError) or pace.deadline == inf:
            raise self._failure
        pace.deadline = 0  # What came before the failure is committed first.
        return None
