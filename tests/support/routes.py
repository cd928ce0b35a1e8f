"""The ways through the engine that large or deep input takes, forced on small input."""

import io
from contextlib import contextmanager
from functools import partial

import pytest

import steed
from steed.ingest import pieces, shredder
from steed.storage import part_file
from tests.support.oracle import assert_same, load_lines

GENERAL = [(part_file, "SIMPLE_ARRAYS", -1)]
TINY = [
    (shredder, "PART_DOCUMENTS", 7),
    (shredder, "BLOCK_BYTES", 64),
    (pieces, "PART_BYTES", 900),
    (pieces, "SMALLEST_SHARE", 200),
    (pieces, "STREAM_BLOCK", 700),
]

LAYOUTS = ("column", "row", "both")

# Threads, settings, and the layout of tables for which a test names none.
ROUTES = {
    "default": (2, [], None),
    "general": (1, GENERAL, None),
    "tiny": (1, TINY, None),
    "tiny-threads": (3, TINY, None),
    "tiny-threads-general": (3, TINY + GENERAL, None),
    "row": (2, [], "row"),
    "both": (2, [], "both"),
    "tiny-threads-row": (3, TINY, "row"),
}
EVERY_ROUTE = pytest.mark.parametrize("route", ROUTES)
EVERY_LAYOUT = pytest.mark.parametrize("layout", LAYOUTS)
EVERY_STORED_FORM = pytest.mark.parametrize("route", ["default", "general", "row", "both"])
WHOLE_AND_CUT = pytest.mark.parametrize("route", ["default", "tiny", "tiny-threads"])


def prefer_layout(database, layout):
    """Lets a test that knows nothing of layouts run on any of them."""
    database.insert = partial(database.insert, layout=layout)
    database.import_json = partial(database.import_json, layout=layout)


@contextmanager
def connect(route, path=None):
    threads, settings, layout = ROUTES[route]
    with pytest.MonkeyPatch.context() as patch:
        for setting in settings:
            patch.setattr(*setting)
        with steed.connect(path, threads=threads) as database:
            if layout:
                prefer_layout(database, layout)
            yield database


def exported_text(table, paths=None):
    file = io.BytesIO()
    table.export(file, paths)
    return file.getvalue()


def exported(table, paths=None):
    return load_lines(exported_text(table, paths))


def assert_holds(database, expected, name="t"):
    """Every way of reading whole documents gives these."""
    table = database.table(name)
    assert len(table) == len(expected)
    assert_same(table.documents(), expected)
    assert_same(exported(table), expected)
    assert_same(database.sql(f"SELECT * FROM {name}"), expected)
    if table.layout == "both":  # Only a query that may want few documents reads the rows.
        query = f"SELECT * FROM {name} WHERE {name} IS NOT NULL"
        assert "whole documents from rows" in explained(database, query)
        assert_same(database.sql(query), expected)


def explained(database, query):
    return "\n".join(row["plan"] for row in database.sql(f"EXPLAIN {query}"))


def part_layouts(table):
    return [part.layout for part in table.inspect().parts]


def part_files(path):
    return sorted((path / "parts").iterdir())
