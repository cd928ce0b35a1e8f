"""Steed: an embedded analytics database for tree-structured documents.

import steed

with steed.connect("social.steed") as db:
    db.import_json("tweets", "tweets-*.jsonl.gz")
    for row in db.sql("SELECT user.lang, count(*) AS n FROM tweets GROUP BY ALL"):
        print(row)
"""

from importlib import import_module as _import_module

TYPE_CHECKING = False  # As `typing` has it, which is slow to import.
if TYPE_CHECKING:
    from steed.checking import CheckReport
    from steed.database import Database, connect, sql
    from steed.execution.jobs import Interrupted
    from steed.ingest.importer import ImportSummary
    from steed.ingest.merging import Compaction
    from steed.inspection import Inspection
    from steed.model.errors import (
        CorruptionError,
        DataError,
        Error,
        InputError,
        QueryError,
        StorageError,
        UsageError,
    )
    from steed.model.schema import SchemaNode
    from steed.rebalancing import Rebalancing
    from steed.result import Result
    from steed.segments import SegmentInfo
    from steed.table import Table
    from steed.version import __version__ as __version__
    from steed.writers import WriteSummary
    from steed_ext.timestamp import Timestamp

__all__ = [
    "Compaction",
    "CheckReport",
    "CorruptionError",
    "DataError",
    "Database",
    "Error",
    "ImportSummary",
    "InputError",
    "Inspection",
    "Interrupted",
    "QueryError",
    "Rebalancing",
    "Result",
    "SchemaNode",
    "SegmentInfo",
    "StorageError",
    "Table",
    "Timestamp",
    "UsageError",
    "WriteSummary",
    "connect",
    "sql",
]

# Each name is imported on first use, so that `steed --help` and a query load only what they need.
_MODULES = {
    "steed.checking": ("CheckReport",),
    "steed.database": ("Database", "connect", "sql"),
    "steed.execution.jobs": ("Interrupted",),
    "steed.ingest.importer": ("ImportSummary",),
    "steed.ingest.merging": ("Compaction",),
    "steed.inspection": ("Inspection",),
    "steed.model.schema": ("SchemaNode",),
    "steed.rebalancing": ("Rebalancing",),
    "steed.result": ("Result",),
    "steed.segments": ("SegmentInfo",),
    "steed.table": ("Table",),
    "steed.writers": ("WriteSummary",),
    "steed_ext.timestamp": ("Timestamp",),
}

# Python binds a subpackage to its parent when it is first imported, which would hide the function.
_import_module("steed.sql")
del globals()["sql"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "dbapi":
            return _import_module("steed.dbapi")
        if name == "__version__":
            return _import_module("steed.version").__version__
        if name not in __all__:
            raise AttributeError(f"module 'steed' has no attribute {name!r}")
        module = next((m for m, names in _MODULES.items() if name in names), "steed.model.errors")
        globals()[name] = getattr(_import_module(module), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__", "dbapi"]
