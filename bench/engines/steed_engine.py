"""Steed in each layout, through its public API, given only a thread count and a memory limit."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import steed
from bench.engines.base import Engine, Stage, quoted
from bench.workloads import Query
from steed.storage import part_file

if TYPE_CHECKING:
    import pyarrow as pa


class Steed(Engine):
    dialects = ("steed",)
    fetches = True
    layout: ClassVar[str] = "column"

    def version(self) -> str:
        return steed.__version__

    def settings(self) -> str:
        return f"{self.cache_size()} (half of memory_limit)"

    @property
    def location(self) -> Path:
        return self.directory / "bench.steed"

    @property
    def memory_limit(self) -> int:
        return 2 * self.cache_bytes

    def open(self) -> None:
        self.database = steed.connect(
            self.location, threads=self.threads, memory_limit=self.memory_limit
        )

    def load(self, file: Path) -> None:
        for table, source in self.sources(file).items():
            if schema := self.workload.schema:
                self.database.import_protobuf(
                    table, source, proto=schema.file, message=schema.message, layout=self.layout
                )
            else:
                self.database.import_json(table, source, layout=self.layout)

    def query(self, sql: str) -> "pa.Table":
        return self.database.sql(sql).to_arrow()

    def is_asked(self, query: Query) -> bool:
        return self.layout == "column" or query in self.workload.queries

    def fetch(self, sql: str) -> Any:
        return list(self.database.sql(sql))

    def export(self, file: Path) -> None:
        with file.open("wb") as sink:
            self.database.table(self.table).export(sink)

    def file_source(self, file: Path) -> str:
        return quoted(file)

    def close(self) -> None:
        self.database.close()


class Scaled(Steed):
    """For the same work on one thread, or on a tenth of the data."""

    stages = Steed.stages - {Stage.FIRST_RUNS}
    fetches = False


class _Variant(Steed):
    stages = Steed.stages - {Stage.FILE, Stage.GZIP}  # Reading is the same whatever the layout.


class RowLayout(_Variant):
    layout = "row"


class BothLayouts(_Variant):
    layout = "both"


class GeneralRoute(_Variant):
    """Columns, with no path treated as simple."""

    def load(self, file: Path) -> None:
        # Each part records this, so the process that queries needs no switch.
        part_file.SIMPLE_ARRAYS = -1
        super().load(file)
