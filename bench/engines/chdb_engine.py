"""chDB (embedded ClickHouse), with one column of the JSON type."""

import resource
from pathlib import Path
from typing import Any

import pyarrow as pa
from chdb.session import Session

from bench.engines.base import Engine, quoted

_TYPES = {int: "Int64", float: "Float64", str: "String", bool: "Bool"}
# Inserts write compact parts: that is quick, and with a file for each path they would exceed the
# limit on open files. The merge in `settle` then writes a wide part, the best form for queries.
_TABLE_SETTINGS = (
    "min_level_for_wide_part = 1, min_bytes_for_wide_part = 0, "
    "fsync_after_insert = 1, fsync_part_directory = 1"
)


class Chdb(Engine):
    package = "chdb"
    dialect = "clickhouse"

    def open(self) -> None:
        # A merge holds files open for every path, far more than the usual soft limit.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        connect: Any = Session  # chDB has no annotations.
        self.session = connect(str(self.directory))
        settings = {
            "max_threads": self.threads,
            "max_insert_threads": self.threads,
            "max_parsing_threads": self.threads,
            # No engine may remember answers, but each may keep its data in memory.
            "use_query_cache": 0,
            "use_query_condition_cache": 0,
            "use_uncompressed_cache": 1,
            "use_columns_cache": 1,
            "output_format_arrow_compression_method": "'none'",
        }
        self._run("SET " + ", ".join(f"{name} = {value}" for name, value in settings.items()))
        self._run("CREATE DATABASE IF NOT EXISTS bench")
        self._run("USE bench")

    def load(self, file: Path) -> None:
        self._run(
            f"CREATE TABLE {self.table} (doc JSON) ENGINE = MergeTree ORDER BY tuple() "
            f"SETTINGS {_TABLE_SETTINGS}"
        )
        self._run(f"INSERT INTO {self.table} SELECT * FROM file({quoted(file)}, JSONAsObject)")

    def settle(self) -> None:
        self._run(f"OPTIMIZE TABLE {self.table} FINAL")

    def disk_bytes(self) -> int:
        # The directory also holds merged-away parts, until they expire.
        sql = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'bench'"
        return int(self.query(sql)[0][0].as_py())

    def query(self, sql: str) -> pa.Table:
        # Tables in chDB's own ArrowTable format proved unreadable when kept past later queries.
        return pa.ipc.open_stream(self.session.query(sql, "ArrowStream").bytes()).read_all()

    def file_source(self, file: Path) -> str:
        return f"file({quoted(file)}, JSONAsString)"

    def close(self) -> None:
        self.session.close()

    def path(self, alias: str | None, path: str) -> str:
        return f"{super().path(alias, f'doc.{path}')}.:{_TYPES[self.workload.kinds[path]]}"

    def _run(self, sql: str) -> None:
        self.session.query(sql)
