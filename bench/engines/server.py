"""What the peers that are servers share: a process on loopback, and a load in parallel."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.engines.base import Engine, NotInstalledError, Stage
from bench.workloads import Query

HOST = "127.0.0.1"
Span = tuple[int, int]  # An offset in a file, and a size.

_SPAN_BYTES = 8 << 20
_PATIENCE_SECONDS = 120
_PR_SET_PDEATHSIG = 1


class Server(Engine):
    """A server of its own runs from `open` to `close`."""

    embedded = False
    stages = frozenset({Stage.QUERIES})
    # A run takes about a second, and the first one fills the cache.
    most_passes = 1
    warm_up_runs = 1
    most_runs = 5

    @abstractmethod
    def command(self) -> Sequence[str | Path]:
        """Spell the command that serves the directory on `self.port`, in the foreground."""

    @abstractmethod
    def connect(self) -> bool:
        """Connect the client, or say that the server is not ready."""

    def is_asked(self, query: Query) -> bool:
        return query in self.workload.queries

    def process_options(self) -> dict[str, Any]:
        """Give the keywords for `subprocess` that every program of this server runs with."""
        return {"cwd": self.directory, "stdin": subprocess.DEVNULL}

    def open(self) -> None:
        self.port = _free_port()
        log = self.directory / "server.log"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                self.command(),
                stdout=output,
                stderr=output,
                preexec_fn=_stop_with_parent,
                **self.process_options(),
            )
        try:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not self.connect():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start: {log.read_text()[-250:]}")
                time.sleep(0.05)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        # Both servers take this as a clean shutdown that waits for no client.
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def find_program(name: str, other_places: Sequence[Path] = ()) -> Path:
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, other_places)]))
    if found is None:
        raise NotInstalledError(f"{name} is not on PATH")
    return Path(found).resolve()


def spans(file: Path) -> list[Span]:
    """Cut a file into runs of whole lines, for loaders to share."""
    found, start, size = [], 0, file.stat().st_size
    with file.open("rb") as stream:
        while start < size:
            stream.seek(start + _SPAN_BYTES)
            stream.readline()
            end = min(stream.tell(), size)
            found.append((start, end - start))
            start = end
    return found


def read_span(file: Path, span: Span) -> bytes:
    offset, size = span
    with file.open("rb") as stream:
        return os.pread(stream.fileno(), size, offset)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _stop_with_parent() -> None:
    """Have the kernel stop the server if the benchmark is killed before it can."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGINT)
