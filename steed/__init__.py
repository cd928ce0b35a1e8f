"""Steed: an embedded analytics database for tree-structured documents.

import steed

with steed.connect("social.steed") as db:
    db.import_json("tweets", "tweets-*.jsonl.gz")
    for row in db.sql("SELECT user.lang, count(*) AS n FROM tweets GROUP BY ALL"):
        print(row)
"""

from importlib import import_module as _import_module

# Python binds a subpackage to its parent when it is first imported. That must happen before the
# function of the same name is bound, not after.
_import_module("steed.sql")

from steed.database import Database, connect, sql
from steed.execution.jobs import Interrupted
from steed.ingest.importer import ImportSummary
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
from steed.result import Result
from steed.table import Table
from steed.writers import WriteSummary
from steed_ext.timestamp import Timestamp

__version__ = "0.1.0"

__all__ = [
    "CorruptionError",
    "DataError",
    "Database",
    "Error",
    "ImportSummary",
    "InputError",
    "Inspection",
    "Interrupted",
    "QueryError",
    "Result",
    "SchemaNode",
    "StorageError",
    "Table",
    "Timestamp",
    "UsageError",
    "WriteSummary",
    "connect",
    "sql",
]
