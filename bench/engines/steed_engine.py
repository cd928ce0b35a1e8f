"""Steed, through its public API and with no options but the thread count."""

from pathlib import Path
from typing import TYPE_CHECKING

import steed
from bench.engines.base import Engine, quoted

if TYPE_CHECKING:
    import pyarrow as pa


class Steed(Engine):
    package = "steed-db"
    dialect = "steed"

    def open(self) -> None:
        self.database = steed.connect(self.directory / "bench.steed", threads=self.threads)

    def load(self, file: Path) -> None:
        self.database.import_json(self.table, file)

    def query(self, sql: str) -> "pa.Table":
        return self.database.sql(sql).to_arrow()

    def file_source(self, file: Path) -> str:
        return quoted(file)

    def close(self) -> None:
        self.database.close()
