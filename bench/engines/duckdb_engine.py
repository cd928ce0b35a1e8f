"""DuckDB, with typed columns, with Parquet files, or with one VARIANT column."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from bench.engines.base import Engine, Stage, paths_in, quoted
from bench.workloads import Query

if TYPE_CHECKING:
    import pyarrow as pa

_TYPES = {int: "BIGINT", float: "DOUBLE", str: "VARCHAR", bool: "BOOLEAN"}


class Sampled(Engine):
    """Typed columns, whose schema comes from the default sample of the file."""

    package = "duckdb"
    dialects = ("duckdb",)
    fetches = True
    source = "FROM read_ndjson({file})"
    # This form imports quicker without the file's order. The others keep the default.
    keeps_order = False

    def open(self) -> None:
        self.connection = duckdb.connect(self.directory / "bench.duckdb")
        self.connection.execute(f"SET threads = {self.threads}")
        self.connection.execute("SET enable_progress_bar = false")
        self.connection.execute(f"SET preserve_insertion_order = {self.keeps_order}")

    def load(self, file: Path) -> None:
        for table, source in self.sources(file).items():
            self.connection.execute(f"CREATE TABLE {table} AS FROM {self.file_source(source)}")
        self.connection.execute("CHECKPOINT")

    def export(self, file: Path) -> None:
        self.connection.execute(f"COPY {self.table} TO {quoted(file)} (FORMAT json)")

    def file_source(self, file: Path) -> str:
        return f"({self.source.format(file=quoted(file))})"

    def query(self, sql: str) -> "pa.Table":
        return self.connection.sql(sql).to_arrow_table()

    def fetch(self, sql: str) -> Any:
        return self.connection.execute(sql).fetchall()

    def documents(self, result: Any) -> list[dict[str, Any]]:
        names = self.connection.table(self.table).columns
        return [dict(zip(names, row, strict=True)) for row in result]

    def index_key(self) -> bool:
        self.connection.execute(f"CREATE INDEX by_key ON {self.table} ({self.workload.key})")
        return True

    def close(self) -> None:
        self.connection.close()


class FullScan(Sampled):
    """Typed columns, whose schema comes from every document."""

    source = "FROM read_ndjson({file}, sample_size = -1)"
    keeps_order = True
    stages = Sampled.stages - {Stage.FILE}  # `Declared` reads the file once, and this twice.


class Declared(Sampled):
    """For the raw file alone: given the types of the query's paths, it infers nothing."""

    stages = frozenset({Stage.FILE})
    loads = False

    def file_source(self, file: Path) -> str:
        columns = quoted(self.file_fields(_TYPES, "STRUCT({})"))
        rows = f"read_ndjson({quoted(file)}, records = false, columns = {{doc: {columns}}})"
        return f"(SELECT doc.* FROM {rows})"


class Tpch(Sampled):
    """The types that JSON has: BIGINT, DOUBLE and VARCHAR."""

    # No string has these formats, so none is taken for a date.
    source = "FROM read_ndjson({file}, dateformat = 'none', timestampformat = 'none')"
    keeps_order = True  # The files are in key order, which lets a scan pass over row groups.
    fetches = False

    def settings(self) -> str:
        sql = "SELECT DISTINCT data_type FROM information_schema.columns ORDER BY ALL"
        return "columns of " + ", ".join(name for (name,) in self.connection.sql(sql).fetchall())


class Parquet(Sampled):
    """Views of Parquet files with zstd, which is DuckDB's smallest form."""

    keeps_order = True
    stages = FullScan.stages
    fetches = False

    def open(self) -> None:
        super().open()
        self.connection.execute("SET parquet_metadata_cache = true")

    def load(self, file: Path) -> None:
        for table, source in self.sources(file).items():
            parquet = self.directory / f"{table}.parquet"
            rows = self.file_source(source)
            self.connection.execute(f"COPY {rows} TO {quoted(parquet)} (COMPRESSION zstd)")
            with parquet.open("rb") as written:
                os.fsync(written.fileno())
            self.connection.execute(f"CREATE VIEW {table} AS FROM {quoted(parquet)}")

    def disk_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.directory.rglob("*.parquet"))


class FullScanParquet(Parquet):
    """For data that the sample does not describe."""

    source = FullScan.source


class Variant(Sampled):
    source = "SELECT json::VARIANT AS doc FROM read_ndjson_objects({file})"
    keeps_order = True
    stages = FullScan.stages - {Stage.EXPORT}  # Each document would be wrapped in another.

    def open(self) -> None:
        super().open()
        # By default a small row group is not shredded into columns, and is far slower to query.
        self.connection.execute("SET variant_minimum_shredding_size = 0")

    def documents(self, result: Any) -> list[dict[str, Any]]:
        return [document for (document,) in result]

    def index_key(self) -> bool:
        return False  # The key is no column of its own.

    def is_asked(self, query: Query) -> bool:
        """`path` can cast to scalars only."""
        paths = paths_in(self.template(query) or "")
        return bool(paths) and paths <= self.workload.kinds.keys()

    def path(self, alias: str | None, path: str) -> str:
        return f"{super().path(alias, f'doc.{path}')}::{_TYPES[self.workload.kinds[path]]}"
