"""Steed in each layout, through its public API, given only a thread count and a memory limit."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import steed
from bench.engines.base import Engine, quoted
from bench.workloads import Query
from datasets import tpch
from datasets.tweet_protobuf import MESSAGE, PROTO
from steed.storage import part_file

if TYPE_CHECKING:
    import pyarrow as pa


class Steed(Engine):
    dialect = "steed"
    fetches = True
    layout: ClassVar[str] = "column"

    def version(self) -> str:
        return steed.__version__

    def settings(self) -> str:
        return f"{self.cache_size()} (half of memory_limit)"

    def open(self) -> None:
        self.database = steed.connect(
            self.directory / "bench.steed", threads=self.threads, memory_limit=2 * self.cache_bytes
        )

    def load(self, file: Path) -> None:
        self.database.import_json(self.table, file, layout=self.layout)

    def query(self, sql: str) -> "pa.Table":
        return self.database.sql(sql).to_arrow()

    def is_asked(self, query: Query) -> bool:
        return self.layout == "column"

    def fetch(self, sql: str) -> Any:
        return list(self.database.sql(sql))

    def export(self) -> None:
        with open(os.devnull, "wb") as sink:
            self.database.table(self.table).export(sink)

    def file_source(self, file: Path) -> str:
        return quoted(file)

    def close(self) -> None:
        self.database.close()


class _Variant(Steed):
    reads_files = False  # A query on a file is the same whatever a table's layout.


class RowLayout(_Variant):
    layout = "row"


class BothLayouts(_Variant):
    layout = "both"


class Protobuf(_Variant):
    def load(self, file: Path) -> None:
        self.database.import_protobuf(
            self.table, file, proto=PROTO, message=MESSAGE, framing="varint", layout=self.layout
        )


class Tpch(_Variant):
    fetches = False

    def load(self, file: Path) -> None:
        for table, source in tpch.files(file).items():
            self.database.import_json(table, source)


class GeneralRoute(_Variant):
    """Columns, with no path treated as simple."""

    def load(self, file: Path) -> None:
        # Each part records this, so the process that queries needs no switch.
        part_file.SIMPLE_ARRAYS = -1
        super().load(file)
