"""The ways through the engine that large or deep input takes, forced on small input."""

import io
from contextlib import contextmanager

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

# Threads and settings.
ROUTES = {
    "default": (2, []),
    "general": (1, GENERAL),
    "tiny": (1, TINY),
    "tiny-threads": (3, TINY),
    "tiny-threads-general": (3, TINY + GENERAL),
}
EVERY_ROUTE = pytest.mark.parametrize("route", ROUTES)
BOTH_LEVEL_FORMS = pytest.mark.parametrize("route", ["default", "general"])
WHOLE_AND_CUT = pytest.mark.parametrize("route", ["default", "tiny", "tiny-threads"])


@contextmanager
def connect(route, path=None):
    threads, settings = ROUTES[route]
    with pytest.MonkeyPatch.context() as patch:
        for setting in settings:
            patch.setattr(*setting)
        with steed.connect(path, threads=threads) as database:
            yield database


def exported(table, paths=None):
    file = io.BytesIO()
    table.export(file, paths)
    return load_lines(file.getvalue())


def assert_holds(database, expected, name="t"):
    """Every way of reading whole documents gives these."""
    table = database.table(name)
    assert len(table) == len(expected)
    assert_same(table.documents(), expected)
    assert_same(exported(table), expected)
    assert_same(database.sql(f"SELECT * FROM {name}"), expected)


def part_files(path):
    return sorted((path / "parts").iterdir())
