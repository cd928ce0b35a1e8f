"""Seeded random queries, checked against DuckDB and against plain Python.

`python -m tests.sql.random_queries --help` says how to run any number of them.
"""

from .documents import make_documents
from .queries import QueryMaker

__all__ = ["QueryMaker", "make_documents"]
