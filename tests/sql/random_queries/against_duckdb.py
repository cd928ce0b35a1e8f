"""Tables of one kind a path, and DuckDB's answers on them."""

import json
import tempfile
from pathlib import Path

import duckdb

from .documents import DUCKDB_COLUMNS, make_documents
from .queries import QueryMaker
from .trials import Expected


class AgainstDuckDB:
    name = "duckdb"

    def __init__(self, random, is_small):
        sizes = {"t": random.choice((24, 40, 90)), "u": 16, "v": 8, "w": 4, "e": 0}
        if is_small:
            sizes |= {"t": 7, "u": 5, "v": 4, "w": 3}
        self.tables = {
            name: list(map(json.dumps, make_documents(random, size)))
            for name, size in sizes.items()
        }
        self.maker = QueryMaker(random, sizes, selects_times=True)
        self._duck = self._connect()

    def _connect(self):
        duck = duckdb.connect(config={"threads": 1})
        with tempfile.TemporaryDirectory() as directory:
            for name, lines in self.tables.items():
                file = Path(directory, f"{name}.jsonl")
                file.write_text("\n".join(lines))
                duck.execute(
                    f"CREATE TABLE {name} AS FROM read_json('{file}', columns={DUCKDB_COLUMNS})"
                )
        return duck

    def expected(self, query):
        """None if DuckDB refuses the query."""
        try:
            return Expected(self._duck.execute(query.duckdb).fetchall())
        except (duckdb.InternalException, duckdb.FatalException):
            self._duck = self._connect()
        except duckdb.Error:
            pass
        return None

    def second_opinion(self, query):
        """DuckDB's optimizer changes a few answers. The one that it has not touched counts too."""
        self._duck.execute("PRAGMA disable_optimizer")
        try:
            return self.expected(query)
        finally:
            self._duck.execute("PRAGMA enable_optimizer")
