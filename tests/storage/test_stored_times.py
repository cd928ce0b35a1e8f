"""Times and intervals, which no JSON input has, through the builder and back."""

from datetime import date, datetime, timedelta

import pytest

import steed
from steed.storage.catalog import Contents
from steed.storage.transaction import Transaction
from steed_ext.builder import Builder
from steed_ext.objects import from_objects
from steed_ext.refill import refill

VALUES = [
    date(1, 1, 1),
    datetime(1969, 12, 31, 23, 59, 59, 999_999),
    date(2024, 2, 29),
    datetime(9999, 12, 31, 1),
    timedelta(microseconds=-(2**63)),
    timedelta(),
    timedelta(hours=26),
    "last",
]


@pytest.mark.parametrize("layout", ["column", "row", "both"])
def test_times_and_intervals_are_stored_by_kind(layout):
    documents = [{"v": value, "in": [{"a": [value]}]} for value in reversed(VALUES)]
    builder = Builder()
    refill(builder, from_objects(documents))
    with steed.connect() as db:
        with Transaction(db._store) as transaction:
            part, tree = transaction.write(builder, layout)
            transaction.commit({"t": lambda _: Contents(tree, [part], layout)})
        assert list(db.sql("SELECT * FROM t")) == documents
        assert db.sql("SELECT v FROM t ORDER BY v").fetchall() == [(value,) for value in VALUES]
        assert db.sql("SELECT count(*) FROM t WHERE v = ?", [timedelta(hours=26)]).fetchall() == [
            (1,)
        ]
        kinds = {node.kind for node in db.table("t").schema if node.path == "v"}
        assert kinds == {"date", "timestamp", "interval", "string"}
