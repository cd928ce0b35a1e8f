"""ptars, which decodes Protobuf into Arrow, and PyArrow, which writes that as Parquet."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import duckdb
import ptars
import pyarrow as pa
import pyarrow.parquet as pq

from bench.engines.base import Engine, quoted
from bench.engines.shards import cut_into_shards
from datasets.tweet_protobuf import tweet_class


class Ptars(Engine):
    """Each shard becomes a Parquet file, in a pool of processes. DuckDB answers the queries."""

    package = "ptars"
    dialect = "duckdb"
    embedded = False
    reads_files = False

    def settings(self) -> str:
        return (
            f"Parquet with zstd, fsync, on {self.threads} processes; "
            "they start, and their shards are cut, before the timing"
        )

    def open(self) -> None:
        self.parquet = self.directory / "parquet"
        self.pool: ProcessPoolExecutor | None = None

    def before_load(self, file: Path) -> None:
        self.shards = cut_into_shards(file, self.directory / "shards", self.threads)
        self.parquet.mkdir()
        context = get_context("spawn")
        ready = context.Barrier(self.threads)
        self.pool = ProcessPoolExecutor(self.threads, context, _start_worker, (ready,))
        # Each task starts a process, and none ends until all have passed the barrier.
        for task in [self.pool.submit(os.getpid) for _ in range(self.threads)]:
            task.result()

    def load(self, file: Path) -> None:
        assert self.pool
        list(self.pool.map(partial(_write_parquet, self.parquet), self.shards))

    def disk_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.parquet.iterdir())

    def query(self, sql: str) -> pa.Table:
        with duckdb.connect() as connection:
            files = quoted(self.parquet / "*.parquet")
            connection.execute(f"CREATE VIEW {self.table} AS FROM {files}")
            return connection.sql(sql).to_arrow_table()

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown()


@cache
def _handler() -> Any:
    descriptor = tweet_class().DESCRIPTOR
    return ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)


def _start_worker(ready: Barrier) -> None:
    _handler()
    ready.wait()


def _write_parquet(directory: Path, shard: Path) -> None:
    table = pa.Table.from_batches([_handler().read_size_delimited_file(str(shard))])
    with pa.OSFile(str(directory / f"{shard.stem}.parquet"), "wb") as file:
        # Without dictionaries, these files are both quicker to write and smaller.
        pq.write_table(table, file, compression="zstd", use_dictionary=False)
        os.fsync(file.fileno())
