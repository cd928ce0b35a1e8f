"""chDB (embedded ClickHouse), with one column of the JSON type, or typed columns from Protobuf."""

import resource
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
from chdb.session import Session

from bench.engines.base import Engine, Rows, Stage, quoted
from bench.engines.shards import cut_into_shards
from bench.workloads import Literals, Query, bluesky

_TYPES = {int: "Int64", float: "Float64", str: "String", bool: "Bool"}
# Inserts write compact parts: that is quick, and with a file for each path they would exceed the
# limit on open files. The merge in `settle` then writes a wide part, the best form for queries.
_ENGINE = (
    "ENGINE = MergeTree ORDER BY tuple({}) SETTINGS "
    "min_level_for_wide_part = 1, min_bytes_for_wide_part = 0, "
    "fsync_after_insert = 1, fsync_part_directory = 1"
)


class Chdb(Engine):
    package = "chdb"
    dialects: ClassVar[tuple[str, ...]] = ("clickhouse",)
    column = "doc JSON"
    typed = False  # Whether the paths of `doc` have types of their own.
    sort_by: tuple[str, ...] = ()
    export_form = "SELECT doc FROM {table} INTO OUTFILE {file} FORMAT TSVRaw"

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
        keys = ", ".join(f"doc.{path}" for path in self.sort_by)
        self._run(f"CREATE TABLE {self.table} ({self.column}) {_ENGINE.format(keys)}")
        self._run(f"INSERT INTO {self.table} SELECT * FROM file({quoted(file)}, JSONAsObject)")

    def settle(self) -> None:
        self._run(f"OPTIMIZE TABLE {self.table} FINAL")

    def disk_bytes(self) -> int:
        # The directory also holds merged-away parts, until they expire.
        sql = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'bench'"
        return int(self.query(sql)[0][0].as_py())

    def prepare(self) -> None:
        # By default the fourth run compiles its expressions, and that run would be timed.
        for what in ("expression", "aggregate_expression", "sort_description"):
            self._run(f"SET min_count_to_compile_{what} = 0")

    def query(self, sql: str) -> pa.Table:
        # Tables in chDB's own ArrowTable format proved unreadable when kept past later queries.
        return pa.ipc.open_stream(self.session.query(sql, "ArrowStream").bytes()).read_all()

    def rows(self, result: Any) -> Rows:
        # ClickHouse has no time without a zone, and the queries ask for UTC.
        return [
            tuple(v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in row)
            for row in super().rows(result)
        ]

    def export(self, file: Path) -> None:
        self._run(self.export_form.format(table=self.table, file=quoted(file)))

    def file_source(self, file: Path) -> str:
        # This takes half the time of any of ClickHouse's JSON formats, even with given types.
        types = {kind: f"Nullable({name})" for kind, name in _TYPES.items()}
        fields = quoted(self.file_fields(types, "Tuple({})"))
        return (
            f"(SELECT JSONExtract(line, {fields}) AS doc FROM file({quoted(file)}, LineAsString))"
        )

    def query_file(self, file: Path, literals: Literals) -> Any:
        self.typed = True
        return super().query_file(file, literals)

    def close(self) -> None:
        self.session.close()

    def path(self, alias: str | None, path: str) -> str:
        column = super().path(alias, f"doc.{path}")
        return column if self.typed else f"{column}.:{_TYPES[self.workload.kinds[path]]}"

    def _run(self, sql: str) -> None:
        self.session.query(sql)


class Tuned(Chdb):
    """As JSONBench sets it up for its five questions on Bluesky events."""

    dialects = ("clickhouse-tuned", "clickhouse")
    stages = frozenset({Stage.QUERIES})
    column = """doc JSON(kind LowCardinality(String), commit.operation LowCardinality(String),
        commit.collection LowCardinality(String), did String, time_us UInt64) CODEC(ZSTD(1))"""
    typed = True
    sort_by = bluesky.SORT_BY

    def settings(self) -> str:
        return f"type hints for five paths, sorted by {', '.join(self.sort_by)}, ZSTD(1)"

    def is_asked(self, query: Query) -> bool:
        return query in bluesky.FIVE


class Protobuf(Chdb):
    """A column for each field of the message, with the types that ClickHouse derives."""

    stages = Chdb.stages - {Stage.FILE, Stage.GZIP}
    export_form = "SELECT * FROM {table} INTO OUTFILE {file} FORMAT JSONEachRow"

    def settings(self) -> str:
        return (
            "typed MergeTree columns, fsync, a compact part for each shard, merges put off; "
            "the shards are cut, and the empty table made, before the timing"
        )

    def before_load(self, file: Path) -> None:
        # ClickHouse parses a Protobuf file on one thread, but reads several files at once.
        shards = self.directory / "shards"
        cut_into_shards(file, shards, self.threads)
        self.select = f"SELECT * FROM file({quoted(shards / '*')}, Protobuf)"
        assert self.workload.schema
        proto, message = self.workload.schema
        schema = f"{proto}:{message.rpartition('.')[2]}"  # It takes no package.
        self._run(f"SET format_schema = {quoted(schema)}")
        self._run(f"CREATE TABLE {self.table} {_ENGINE.format('')} EMPTY AS {self.select}")
        # Blocks gathered into a few large parts would leave a thread idle while the last is
        # written, and merges of the small ones would take time from the import.
        self._run("SET min_insert_block_size_rows = 0, min_insert_block_size_bytes = 0")
        self._run(f"SYSTEM STOP MERGES {self.table}")

    def load(self, file: Path) -> None:
        self._run(f"INSERT INTO {self.table} {self.select}")
