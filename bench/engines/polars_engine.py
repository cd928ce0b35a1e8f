"""Polars, over a Parquet file that it wrote."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from bench.engines.base import Engine

if TYPE_CHECKING:
    import pyarrow as pa


class FullScan(Engine):
    """The schema comes from every document."""

    package = "polars"
    dialects = ("polars",)
    sample_size: ClassVar[int | None] = None

    def open(self) -> None:
        if pl.thread_pool_size() != self.threads:
            raise RuntimeError("POLARS_MAX_THREADS must be set before Polars is imported")
        self.parquet = self.directory / f"{self.table}.parquet"
        self.context = pl.SQLContext({self.table: pl.scan_parquet(self.parquet)})

    def load(self, file: Path) -> None:
        found = pl.scan_ndjson(file, infer_schema_length=self.sample_size).collect_schema()
        schema = _storable(pl.Struct(found)).to_schema()
        frame = pl.scan_ndjson(file, schema=schema, ignore_errors=self.sample_size is not None)
        frame.sink_parquet(self.parquet, sync_on_close="all")

    def query(self, sql: str) -> "pa.Table":
        frame = self.context.execute(sql).collect(engine="streaming")
        return frame.to_arrow(compat_level=pl.CompatLevel.newest())  # Strings are not copied.

    def export(self, file: Path) -> None:
        pl.scan_parquet(self.parquet).sink_ndjson(file)

    def file_source(self, file: Path) -> str:
        ignore_errors = self.sample_size is not None
        frame = pl.scan_ndjson(
            file, infer_schema_length=self.sample_size, ignore_errors=ignore_errors
        )
        self.context.register("raw_file", frame)
        return "raw_file"

    def close(self) -> None:
        self.context.unregister(self.table)

    def path(self, alias: str | None, path: str) -> str:
        # Unquoted, a first step such as `user` would be read as a keyword.
        return super().path(alias, ".".join(f'"{step}"' for step in path.split(".")))


class Sampled(FullScan):
    """The schema comes from as many documents as DuckDB samples; what does not fit is lost."""

    sample_size = 20_480


def _storable(dtype: Any) -> Any:
    """Drop the objects that never have a key, which Parquet cannot hold; None if all is dropped."""
    if isinstance(dtype, pl.Struct):
        fields = {field.name: _storable(field.dtype) for field in dtype.fields}
        kept = {name: inner for name, inner in fields.items() if inner is not None}
        return pl.Struct(kept) if kept else None
    if isinstance(dtype, pl.List):
        inner = _storable(dtype.inner)
        return None if inner is None else pl.List(inner)
    return dtype
