"""A cluster on this machine, under a process of its own, which ends when its input does.

So the workers never import the user's script, and they go even if the client is killed.
"""

import asyncio
import logging
import os
import subprocess
import sys
import tempfile
import weakref
from select import select

from steed.execution.jobs import checkpoint
from steed.model.errors import Error

_HOST = "127.0.0.1"
_POLL_SECONDS = 0.05
_LEAST_MEMORY = 512 << 20  # Python, Dask and Arrow take a third of it.
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask's watch on itself would take some percent of each core.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.worker.memory.monitor-interval": "500ms",
    "distributed.worker.memory.pause": False,  # Steed keeps its caches, so it would not resume.
}


class LocalProcesses:
    def __init__(self, workers: int, memory_each: int) -> None:
        """Each worker has one thread. It returns once all have joined."""
        memory_each = max(memory_each, _LEAST_MEMORY)
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(workers), str(memory_each)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the client alone.
            )
            self._end = weakref.finalize(self, _end, self._process, os.getpid())
            try:
                self.address = self._first_line()
                if not self.address:
                    log.seek(0)
                    last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise Error(f"the local cluster did not start: {last}")
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._end()

    def _first_line(self) -> str:
        assert self._process.stdout is not None
        while not select([self._process.stdout], [], [], _POLL_SECONDS)[0]:
            checkpoint()
        return str(self._process.stdout.readline().decode().strip())


def _end(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        process.communicate(b".")  # A forked child may be keeping the pipe open.


async def _serve(workers: int, memory_each: int) -> None:
    import dask
    from distributed import Nanny, Scheduler

    dask.config.set(_SETTINGS)
    logging.disable(logging.WARNING)
    answer = os.dup(1)
    os.dup2(2, 1)  # Nothing would read what tasks print.
    async with Scheduler(host=_HOST, dashboard=False, dashboard_address=f"{_HOST}:0") as scheduler:
        scheduler.http_server.stop()
        nannies = [
            Nanny(
                scheduler.address,
                host=_HOST,
                nthreads=1,
                memory_limit=memory_each,
                dashboard=False,
                dashboard_address=f"{_HOST}:0",
                silence_logs=logging.ERROR,
            )
            for _ in range(workers)
        ]
        await asyncio.gather(*nannies)
        os.write(answer, f"{scheduler.address}\n".encode())
        await asyncio.to_thread(sys.stdin.buffer.read, 1)
        await asyncio.gather(*(nanny.close(timeout=1) for nanny in nannies))


if __name__ == "__main__":
    asyncio.run(_serve(*map(int, sys.argv[1:])))
