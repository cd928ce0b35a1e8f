"""Steed through its command. Each timing is of a whole process, which prints JSON lines."""

import subprocess
import sys
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import pyarrow.json

from bench.engines.base import Rows, Stage
from bench.engines.steed_engine import Steed


class CommandLine(Steed):
    embedded = False
    stages = Steed.stages - {Stage.FIRST_RUNS}  # Every run is one.
    fetches = False
    process_a_query = True
    warm_up_runs = 0
    most_passes = 1

    def open(self) -> None:
        return

    def load(self, file: Path) -> None:
        schema = self.workload.schema
        options = [f"--proto={schema.file}", f"--message={schema.message}"] if schema else []
        for table, source in self.sources(file).items():
            self._run("import", self.location, table, source, *options)

    def query(self, sql: str) -> Any:
        database = [self.location] if self.location.exists() else []
        return self._run("query", *database, sql)

    def rows(self, result: Any) -> Rows:
        return [tuple(orjson.loads(line).values()) for line in result.splitlines()]

    def arrow(self, result: Any) -> Any:
        return pyarrow.json.read_json(BytesIO(result))

    def export(self, file: Path) -> None:
        with file.open("wb") as sink:
            self._run("export", self.location, self.table, sink=sink)

    def close(self) -> None:
        return

    def _run(self, *arguments: str | Path, sink: BinaryIO | int = subprocess.PIPE) -> bytes:
        options = f"--threads={self.threads}", f"--memory-limit={self.memory_limit}B"
        command = [sys.executable, "-m", "steed", *arguments, *options]
        done = subprocess.run(command, stdout=sink, stderr=subprocess.PIPE)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        return done.stdout
