"""MongoDB, which is asked the workload's aggregation pipelines in place of SQL."""

import subprocess
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import orjson
import pymongo

from bench.engines.base import Rows
from bench.engines.server import HOST, Server, Span, find_program, read_span, spans
from bench.workloads import Literals, Query

_WHOLE_ANSWER = 1 << 30  # As a batch size: no round trips for more.
_QUERY_ENGINE = "internalQueryFrameworkControl"
_SELF_TEST = "internalQuerySlotBasedExecutionHashAggIncreasedSpilling"
_PARAMETERS = {
    # The newer of its two query engines, wherever it can run.
    _QUERY_ENGINE: "trySbeEngine",
    # By default a group goes to disk at 100 MB, and in a debug build at once, as a self-test.
    "internalDocumentSourceGroupMaxMemoryBytes": 1 << 30,
    "internalQuerySlotBasedExecutionHashAggApproxMemoryUseInBytesBeforeSpill": 1 << 30,
    _SELF_TEST: "never",
}


class Mongodb(Server):
    dialects = ("mongodb",)

    def version(self) -> str:
        banner = subprocess.check_output([find_program("mongod"), "--version"], text=True)
        return banner.split()[2].removeprefix("v")

    def settings(self) -> str:
        warning = "; this mongod is a debug build" if self._is_debug() else ""
        return (
            f"{self.cache_size()} (WiredTiger), one thread a query as it has no parallel plans, "
            f"index on {self.workload.key}{warning}"
        )

    def _is_debug(self) -> bool:
        return bool(self.database.command("buildInfo")["debug"])

    def command(self) -> Sequence[str | Path]:
        return [
            find_program("mongod"),
            f"--dbpath={self.directory}",
            f"--bind_ip={HOST}",
            f"--port={self.port}",
            "--nounixsocket",
            f"--wiredTigerCacheSizeGB={self.cache_bytes / 2**30}",
            "--setParameter=diagnosticDataCollectionEnabled=false",
        ]

    def connect(self) -> bool:
        self.database = _database(self.port)
        try:
            with pymongo.timeout(1):
                self.database.command("ping")
        except pymongo.errors.ConnectionFailure:
            return False
        return True

    def load(self, file: Path) -> None:
        self.database.create_collection(self.table)
        # The client turns JSON into BSON, so it needs processes to use every core.
        with ProcessPoolExecutor(self.threads, get_context("spawn")) as pool:
            list(pool.map(partial(_insert, self.port, self.table, file), spans(file)))
        self._sync()

    def settle(self) -> None:
        self.database[self.table].create_index(self.workload.key)
        self._sync()

    def _sync(self) -> None:
        self.database.client.admin.command("fsync")

    def disk_bytes(self) -> int:
        # The directory also holds the journal.
        return int(self.database.command("dbStats")["totalSize"])

    def prepare(self) -> None:
        admin = self.database.client.admin
        known = admin.command("getParameter", "*")  # They differ between versions.
        wanted = {name: value for name, value in _PARAMETERS.items() if name in known}
        if self._is_debug() and _SELF_TEST not in known:
            wanted[_QUERY_ENGINE] = "forceClassicEngine"  # The only other way round the self-test.
        for name, value in wanted.items():
            admin.command({"setParameter": 1, name: value})

    def sql(self, query: Query, literals: Literals) -> str:
        assert self.workload.pipelines
        return orjson.dumps(self.workload.pipelines(literals)[query.name]).decode()

    def query(self, sql: str) -> Any:
        return list(self.database[self.table].aggregate(orjson.loads(sql), batchSize=_WHOLE_ANSWER))

    def rows(self, result: Any) -> Rows:
        # The round trip turns the client's own integer class into int.
        return [tuple(found["row"]) for found in orjson.loads(orjson.dumps(result))]


@cache
def _database(port: int) -> Any:
    return pymongo.MongoClient(HOST, port, directConnection=True).bench


def _insert(port: int, table: str, file: Path, span: Span) -> None:
    lines = filter(bytes.strip, read_span(file, span).split(b"\n"))
    if documents := list(map(orjson.loads, lines)):
        _database(port)[table].insert_many(documents, ordered=False)
