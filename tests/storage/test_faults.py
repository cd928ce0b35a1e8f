"""A failed write changes nothing, and damage never passes for data."""

import errno
import itertools
import sqlite3
import sys
from contextlib import closing
from random import Random

import pytest

import steed
from steed.storage.catalog import Catalog
from steed.storage.filesystem import FileSystem
from tests.support.documents import numbered
from tests.support.failures import fail_once
from tests.support.oracle import dump_lines
from tests.support.processes import run
from tests.support.routes import EVERY_LAYOUT, assert_holds, connect, part_files

KEPT = [{"kept": 1}]


@pytest.mark.parametrize("route", ["tiny", "tiny-threads", "tiny-threads-row"])
@pytest.mark.parametrize("operation", ["create", "write", "sync"])
def test_each_failure_in_turn(route, operation, write, tmp_path):
    source, path = write(dump_lines(numbered(24)) + b"a reject\n"), tmp_path / "db"
    with connect(route, path) as db:
        db.insert("t", KEPT)
        files = part_files(path)
        for turn in itertools.count():
            with pytest.MonkeyPatch.context() as patch:
                failed = fail_once(patch, operation, turn, OSError(errno.ENOSPC, "disk full"))
                try:
                    db.import_json("t", source, skip_bad=True)
                    break
                except steed.StorageError as error:
                    assert "disk full" in str(error)
            assert part_files(path) == files
            with steed.connect(path, read_only=True) as other:
                assert other.tables() == ["t"]
                assert_holds(other, KEPT)
        assert turn >= 5
        assert not failed
        assert_holds(db, KEPT + numbered(24))


@pytest.mark.parametrize("route", ["tiny", "tiny-threads"])
def test_an_interrupt_leaves_nothing(route, write, tmp_path, monkeypatch):
    with connect(route, tmp_path / "db") as db:
        fail_once(monkeypatch, "write", 3, KeyboardInterrupt())
        with pytest.raises(KeyboardInterrupt):
            db.import_json("t", write(dump_lines(numbered(99))))
        assert (db.tables(), part_files(tmp_path / "db")) == ([], [])


def test_parts_are_synced_before_the_catalog_lists_them(tmp_path, monkeypatch):
    events, commit = [], Catalog.commit
    with connect("tiny", tmp_path / "db") as db:
        monkeypatch.setattr(FileSystem, "sync", lambda _, path: events.append(path))
        monkeypatch.setattr(
            Catalog, "commit", lambda *arguments: events.append("commit") or commit(*arguments)
        )
        db.insert("t", numbered(30))
    assert sorted(events[:-2]) == part_files(tmp_path / "db")
    assert events[-2:] == [tmp_path / "db" / "parts", "commit"]


def test_a_process_that_dies_mid_import_changes_nothing(tmp_path):
    script = """if True:
        import os, sys, steed
        def documents():
            yield from ({"n": n} for n in range(300_000))
            os._exit(9)
        steed.connect(sys.argv[1]).insert("t", documents())"""
    with steed.connect(tmp_path / "db") as db:
        db.insert("t", KEPT)
        assert run([sys.executable, "-c", script, tmp_path / "db"]).returncode == 9
        db.insert("t", KEPT)
        assert_holds(db, KEPT * 2)


@pytest.fixture
def layout():
    return "column"


@pytest.fixture
def stored(tmp_path, layout):
    """A database with one part of several pages, and its documents."""
    documents = [{**d, "id": Random(d["n"]).randbytes(40).hex()} for d in numbered(100)]
    with steed.connect(tmp_path / "db") as db:
        db.insert("t", documents, layout=layout)
    return tmp_path / "db", documents


def read_all(path):
    with steed.connect(path, read_only=True, threads=1) as db:
        return list(db.table("t").documents())


@pytest.mark.parametrize("layout", ["column", "row"])
def test_flipped_bits_in_a_part(stored):
    path, documents = stored
    (part,) = part_files(path)
    original, random = part.read_bytes(), Random(1)
    for at in [*range(0, len(original), 29), *range(len(original) - 60, len(original))]:
        damaged = bytearray(original)
        damaged[at] ^= 1 << random.randrange(8)
        part.write_bytes(damaged)
        # Every byte is under a checksum, and whole documents need every page.
        with pytest.raises(steed.CorruptionError, match=part.name):
            read_all(path)
    part.write_bytes(original)
    assert read_all(path) == documents


def test_a_query_gives_the_right_answer_or_reports_damage(stored):
    path, documents = stored
    (part,) = part_files(path)
    original, outcomes = part.read_bytes(), set()
    for at in range(0, len(original), 199):
        part.write_bytes(original[:at] + bytes([original[at] ^ 255]) + original[at + 1 :])
        with steed.connect(path) as db:
            try:
                outcomes.add(db.sql("SELECT sum(n) FROM t").fetchall()[0][0])
            except steed.CorruptionError:
                outcomes.add("damaged")
    assert outcomes == {sum(document["n"] for document in documents), "damaged"}


@pytest.mark.parametrize("layout", ["both"])
def test_damage_to_one_layout_of_two(stored):
    path, documents = stored
    (part,) = part_files(path)
    original, outcomes = part.read_bytes(), set()
    queries = (
        "SELECT * FROM t",
        "SELECT * FROM t WHERE n IS NOT NULL",
    )  # From columns, and from rows.
    for at in range(0, len(original), 97):
        part.write_bytes(original[:at] + bytes([original[at] ^ 16]) + original[at + 1 :])
        damaged = []
        for query in queries:
            with steed.connect(path, threads=1) as db:
                try:
                    assert list(db.sql(query)) == documents
                except steed.CorruptionError:
                    damaged.append(query)
        outcomes.add(tuple(damaged))
    assert outcomes == {queries[:1], queries[1:], queries}


@EVERY_LAYOUT
def test_a_conversion_does_not_copy_damage(stored, layout):
    path, documents = stored
    (part,) = part_files(path)
    original = part.read_bytes()
    at = len(original) * 3 // 4  # Among the columns, where there are any.
    part.write_bytes(original[:at] + bytes([original[at] ^ 1]) + original[at + 1 :])
    with steed.connect(path) as db, pytest.raises(steed.CorruptionError):
        db.table("t").convert("column" if layout == "row" else "row")
    assert part_files(path) == [part]
    part.write_bytes(original)
    assert read_all(path) == documents


@pytest.mark.parametrize("harm", ["emptied", "shortened", "removed", "swapped"])
def test_a_part_that_is_not_the_one_written(stored, harm):
    path, _ = stored
    (part,) = part_files(path)
    if harm == "removed":
        part.unlink()
    elif harm == "swapped":
        with steed.connect(path) as db:
            db.insert("other", numbered(5000))
        next(file for file in part_files(path) if file != part).replace(part)
    else:
        part.write_bytes(part.read_bytes()[: -1 if harm == "shortened" else 0])
    with pytest.raises(steed.CorruptionError):
        read_all(path)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ("DELETE FROM parts", steed.CorruptionError),
        ("UPDATE parts SET documents = 99", steed.CorruptionError),
        ("UPDATE parts SET checksum = 7", steed.CorruptionError),
        ("UPDATE tables SET tree = x'00'", steed.CorruptionError),
        ("UPDATE tables SET layout = 'row'", steed.CorruptionError),
        ("PRAGMA user_version = 99", steed.StorageError),
        ("PRAGMA application_id = 1", steed.StorageError),
    ],
)
def test_a_changed_catalog(stored, change, error):
    path, _ = stored
    with closing(sqlite3.connect(path / "catalog.sqlite")) as catalog, catalog:
        catalog.execute(change)
    with pytest.raises(error):
        read_all(path)


@EVERY_LAYOUT
def test_a_failed_read_is_not_remembered(stored):
    path, documents = stored
    for turn in range(3):
        with steed.connect(path) as db, pytest.MonkeyPatch.context() as patch:
            fail_once(patch, "read", turn, OSError(errno.EIO, "bad sector"))
            with pytest.raises(steed.StorageError, match="bad sector"):
                list(db.sql("SELECT * FROM t"))
            assert_holds(db, documents)
