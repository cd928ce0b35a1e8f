"""ptars, which decodes Protobuf into Arrow, and PyArrow, which writes that as Parquet."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import ptars
import pyarrow as pa
import pyarrow.parquet as pq

from bench.engines.base import Stage, quoted
from bench.engines.duckdb_engine import Parquet
from bench.engines.shards import cut_into_shards
from datasets.schemas import Schema, message_class


class Ptars(Parquet):
    """Each shard becomes a Parquet file, in a pool of processes. DuckDB does the rest."""

    package = "ptars"
    embedded = False
    stages = Parquet.stages - {Stage.GZIP}

    def settings(self) -> str:
        return (
            f"Parquet with zstd, fsync, on {self.threads} processes; "
            "they start, and their shards are cut, before the timing; "
            "DuckDB is queried, on a table that is copied from the files, untimed"
        )

    def open(self) -> None:
        super().open()
        self.parquet = self.directory / "parquet"
        self.pool: ProcessPoolExecutor | None = None

    def before_load(self, file: Path) -> None:
        self.shards = cut_into_shards(file, self.directory / "shards", self.threads)
        self.parquet.mkdir()
        assert self.workload.schema
        context = get_context("spawn")
        ready = context.Barrier(self.threads)
        self.pool = ProcessPoolExecutor(
            self.threads, context, _start_worker, (self.workload.schema, ready)
        )
        # Each task starts a process, and none ends until all have passed the barrier.
        for task in [self.pool.submit(os.getpid) for _ in range(self.threads)]:
            task.result()

    def load(self, file: Path) -> None:
        assert self.pool and self.workload.schema
        list(
            self.pool.map(partial(_write_parquet, self.workload.schema, self.parquet), self.shards)
        )

    def settle(self) -> None:
        files = quoted(self.parquet / "*.parquet")
        self.connection.execute(f"CREATE TABLE {self.table} AS FROM {files}")

    def close(self) -> None:
        super().close()
        if self.pool:
            self.pool.shutdown()


@cache
def _handler(schema: Schema) -> Any:
    descriptor = message_class(schema).DESCRIPTOR
    return ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)


def _start_worker(schema: Schema, ready: Barrier) -> None:
    _handler(schema)
    ready.wait()


def _write_parquet(schema: Schema, directory: Path, shard: Path) -> None:
    table = pa.Table.from_batches([_handler(schema).read_size_delimited_file(str(shard))])
    with pa.OSFile(str(directory / f"{shard.stem}.parquet"), "wb") as file:
        # Without dictionaries, these files are both quicker to write and smaller.
        pq.write_table(table, file, compression="zstd", use_dictionary=False)
        os.fsync(file.fileno())
