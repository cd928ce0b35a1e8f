"""Conversion and replacement are atomic, and take nothing from a reader or from another writer."""

import errno
import gc
import io
import itertools
import subprocess
import sys

import pytest

import steed
from steed.storage.transaction import Transaction
from tests.support.documents import numbered
from tests.support.failures import fail_once
from tests.support.oracle import assert_same, dump_lines, load_lines
from tests.support.processes import ENVIRONMENT, run
from tests.support.routes import EVERY_LAYOUT, assert_holds, connect, part_files, part_layouts

OLD = numbered(30)
NEW = [{"new": n} for n in range(30)]


def replace(db, documents=NEW, **options):
    return db.import_json("t", io.BytesIO(dump_lines(documents)), replace=True, **options)


def convert_to_rows(db):
    db.table("t").convert("row")
    return OLD


def replace_with_rows(db):
    replace(db, layout="row")
    return NEW


EACH_REWRITE = pytest.mark.parametrize("rewrite", [convert_to_rows, replace_with_rows])


@pytest.fixture
def route():
    return "tiny"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "db"


@pytest.fixture
def db(route, path):
    """The table has several parts, so a reader that has begun has yet to open some."""
    with connect(route, path) as database:
        database.insert("t", OLD)
        gc.disable()  # Files must go when the last reader does, not at some later collection.
        yield database
        gc.enable()


def assert_no_spare_files(db, path):
    listed = [part.file for name in db.tables() for part in db.table(name).inspect().parts]
    assert [file.name for file in part_files(path)] == sorted(listed)


def assert_a_write_frees_the_old_files(db, path):
    db.insert("other", {"n": 1})
    assert_no_spare_files(db, path)


@EACH_REWRITE
@pytest.mark.parametrize("route", ["tiny", "tiny-threads"])
@pytest.mark.parametrize("operation", ["create", "write", "sync"])
def test_each_failure_in_turn(db, path, rewrite, operation):
    files = part_files(path)
    for turn in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            failed = fail_once(patch, operation, turn, OSError(errno.ENOSPC, "disk full"))
            try:
                expected = rewrite(db)
                break
            except steed.StorageError as error:
                assert "disk full" in str(error)
        assert part_files(path) == files
        with steed.connect(path, read_only=True) as other:
            assert other.table("t").layout == "column"
            assert_holds(other, OLD)
    assert turn >= 5
    assert not failed
    assert set(part_layouts(db.table("t"))) == {"row"}
    assert_holds(db, expected)


@EACH_REWRITE
@pytest.mark.parametrize("route", ["tiny", "tiny-threads"])
def test_an_interrupt_leaves_nothing(db, path, rewrite, monkeypatch):
    files = part_files(path)
    fail_once(monkeypatch, "write", 3, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        rewrite(db)
    assert part_files(path) == files
    assert_holds(db, OLD)


@pytest.mark.parametrize("moment", ["sync", "remove"])
def test_a_process_that_dies_while_converting(db, path, moment):
    script = f"""if True:
        import os, sys, steed
        from steed.storage.filesystem import FileSystem
        FileSystem.{moment} = lambda *_: os._exit(9)
        steed.connect(sys.argv[1]).table("t").convert("row")"""
    assert run([sys.executable, "-c", script, path]).returncode == 9
    assert set(part_layouts(db.table("t"))) == {"row" if moment == "remove" else "column"}
    assert_holds(db, OLD)


@EACH_REWRITE
@pytest.mark.parametrize("turn", [0, 2])
def test_a_file_that_will_not_go_is_left_for_the_next_write(db, path, rewrite, turn, monkeypatch):
    failed = fail_once(monkeypatch, "remove", turn, OSError(errno.EIO, "bad sector"))
    assert_holds(db, rewrite(db))
    assert failed
    assert_a_write_frees_the_old_files(db, path)


@EACH_REWRITE
@pytest.mark.parametrize("route", ["tiny", "tiny-threads", "both"])
def test_with_no_reader_the_old_files_go_at_once(db, path, rewrite):
    table = db.table("t")
    assert_holds(db, OLD)
    assert db.sql("SELECT note, count(*) FROM t GROUP BY note ORDER BY note").fetchall()
    assert list(table.levels("n"))
    assert len(table) == len(rewrite(db))
    assert_no_spare_files(db, path)


READERS = {
    "result": lambda db: db.sql("SELECT * FROM t"),
    "sorted": lambda db: db.sql("SELECT * FROM t ORDER BY n"),
    "iterator": lambda db: iter(db.sql("SELECT * FROM t WHERE n >= 0")),
    "documents": lambda db: db.table("t").documents(),
}


@EACH_REWRITE
@pytest.mark.parametrize("route", ["tiny", "tiny-threads"])
@pytest.mark.parametrize("reader", READERS)
def test_a_reader_keeps_its_rows(db, path, rewrite, reader):
    old_files = set(part_files(path))
    rows = READERS[reader](db)
    begun = [] if isinstance(rows, steed.Result) else [next(rows)]
    expected = rewrite(db)
    db.insert("other", {"n": 1})
    assert old_files < set(part_files(path))
    assert_holds(db, expected)
    assert_same([*begun, *rows], OLD)
    del rows
    assert_a_write_frees_the_old_files(db, path)


def test_readers_of_several_versions(db, path):
    results = [(db.sql("SELECT * FROM t"), OLD)]
    db.insert("t", NEW)
    results.append((db.sql("SELECT * FROM t"), OLD + NEW))
    db.table("t").convert("both")
    results.append((db.sql("SELECT * FROM t WHERE t IS NOT NULL"), OLD + NEW))
    replace(db)
    results.append((db.sql("SELECT * FROM t"), NEW))
    replace(db, [])
    while results:  # The newest lets go first.
        db.insert("other", {"n": 1})
        assert_same(*results.pop())
    assert_a_write_frees_the_old_files(db, path)


@EACH_REWRITE
def test_a_result_outlives_its_connection_and_a_rewrite(db, path, rewrite):
    with steed.connect(path, read_only=True) as other:
        result = other.sql("SELECT * FROM t")
    rewrite(db)
    assert_same(result, OLD)
    del result
    assert_a_write_frees_the_old_files(db, path)


@EACH_REWRITE
def test_another_connection_sees_the_change_and_lets_go(db, path, rewrite):
    with steed.connect(path, read_only=True) as other:
        assert_holds(other, OLD)
        assert_holds(other, rewrite(db))
        assert_a_write_frees_the_old_files(db, path)


@EACH_REWRITE
def test_a_reader_in_another_process(db, path, rewrite):
    script = """if True:
        import sys, steed
        result = steed.connect(sys.argv[1], read_only=True).sql("SELECT * FROM t")
        print("ready", flush=True)
        sys.stdin.read()
        result.write_json_lines(sys.stdout.buffer)"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], env=ENVIRONMENT, **pipes) as reader:
        assert reader.stdout.readline() == b"ready\n"
        rewrite(db)
        db.insert("other", {"n": 1})
        out, _ = reader.communicate(timeout=60)
    assert_same(load_lines(out), OLD)
    assert_a_write_frees_the_old_files(db, path)


@pytest.fixture
def meanwhile(path, monkeypatch):
    """Has another connection act after the next write has made its parts, and before it commits."""
    commit = Transaction.commit

    def arrange(action):
        def commit_second(transaction, changes):
            monkeypatch.setattr(Transaction, "commit", commit)
            with steed.connect(path) as other:
                action(other)
            commit(transaction, changes)

        monkeypatch.setattr(Transaction, "commit", commit_second)

    return arrange


def test_an_append_during_a_conversion_is_kept(db, path, meanwhile):
    meanwhile(lambda other: other.insert("t", NEW))
    db.table("t").convert("row")
    assert db.table("t").layout == "row"
    assert_holds(db, OLD + NEW)
    assert db.sql("SELECT count(n), count(new) FROM t").fetchall() == [(30, 30)]
    assert_no_spare_files(db, path)


@pytest.mark.parametrize("layout", ["row", "column"])
def test_a_second_conversion_evens_out_mixed_parts(db, meanwhile, layout):
    meanwhile(lambda other: other.insert("t", NEW))
    db.table("t").convert("row")
    db.table("t").convert(layout)
    assert set(part_layouts(db.table("t"))) == {layout}
    assert_holds(db, OLD + NEW)


@pytest.mark.parametrize("route", ["tiny", "tiny-threads-row"])
def test_a_conversion_during_an_append(db, meanwhile):
    meanwhile(lambda other: other.table("t").convert("both"))
    db.insert("t", NEW)
    assert db.table("t").layout == "both"
    assert_holds(db, OLD + NEW)


def test_a_reader_keeps_parts_that_outlasted_one_conversion(db, path, meanwhile):
    results = []

    def append_and_read(other):
        other.insert("t", NEW)
        results.append(other.sql("SELECT * FROM t"))

    meanwhile(append_and_read)
    db.table("t").convert("row")
    replace(db, [{}])
    assert_same(results.pop(), OLD + NEW)
    assert_a_write_frees_the_old_files(db, path)


def test_a_conversion_does_not_undo_a_replacement(db, path, meanwhile):
    meanwhile(replace)
    with pytest.raises(steed.StorageError, match="meanwhile"):
        db.table("t").convert("row")
    assert_holds(db, NEW)
    assert set(part_layouts(db.table("t"))) == {"column"}


@EVERY_LAYOUT
def test_a_replacement_starts_the_table_afresh(db, layout):
    db.table("t").convert(layout)
    db.insert("other", OLD)
    summary = replace(db, [{"n": "text"}])
    assert (summary.documents, summary.gained_kinds) == (1, ())
    table = db.table("t")
    assert [(node.path, node.kind, node.count) for node in table.schema] == [("n", "string", 1)]
    assert (table.layout, part_layouts(table)) == (layout, [layout])
    assert_holds(db, OLD, "other")


def test_replacing_with_nothing_and_replacing_nothing(db, path):
    replace(db, [])
    assert (len(db.table("t")), db.table("t").schema, part_files(path)) == (0, [], [])
    replace(db)
    assert_holds(db, NEW)
    db.import_json("fresh", io.BytesIO(b"{}"), replace=True)
    assert_holds(db, [{}], "fresh")


def test_bad_input_replaces_nothing(db, path):
    source = dump_lines(NEW) + b"oops\n"
    with pytest.raises(steed.InputError):
        db.import_json("t", io.BytesIO(source), replace=True, layout="row")
    assert_holds(db, OLD)
    assert_no_spare_files(db, path)
    db.import_json("t", io.BytesIO(source), replace=True, skip_bad=True)
    assert_holds(db, NEW)
    assert len(db.table("steed_rejects")) == 1
