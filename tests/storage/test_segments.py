"""Parts in several directories: dealing, absence, copies of a database, and other processes."""

import json
import pickle
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import steed
from steed.storage.catalog import Contents
from steed.storage.segment_map import Segment, SegmentMap
from steed.storage.segments import MARKER
from steed.storage.transaction import Transaction
from steed_ext.tree import Tree
from tests.storage.operations import assert_a_write_cleans_up, assert_sound, fresh, state_of
from tests.storage.spread import files_in, parts_of
from tests.support.processes import run

OLD = fresh([], 96)


@pytest.fixture
def db(spread):
    spread.insert("t", OLD)
    return spread


def test_consecutive_parts_lie_in_different_segments(db, tmp_path):
    for _ in range(3):
        db.insert("u", OLD[:16])
    for table in ("t", "u"):
        assert all(a.segment != b.segment for a, b in pairwise(parts_of(db, table)))
    assert [(s.number, s.state, s.parts) for s in db.segments()] == [(n, "ok", 3) for n in range(3)]
    assert_sound(db, [OLD])
    for name in "tu":
        db.sql(f"DROP TABLE {name}")
    assert list(files_in(tmp_path / "a")) == [MARKER]


def test_directories_that_cannot_be_added(db, tmp_path):
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / "file").touch()
    (tmp_path / "link").symlink_to(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "twin")
    with steed.connect(tmp_path / "other") as other:
        other.add_segment(tmp_path / "theirs")
    for name, message in {
        "full": "not empty",
        "theirs": "not empty",
        "full/file": "not a directory",
        "db": "inside the database",
        "db/new": "inside the database",
        "other/parts": "inside the database",
        "a/new": "inside the segment",
        "a": "already a segment",
        "link": "already a segment",
        "twin": "a copy of the segment",
    }.items():
        with pytest.raises(steed.UsageError, match=message):
            db.add_segment(tmp_path / name)
    for wrong in ("", None, 3, "s3://bucket/a", "a\0"):
        with pytest.raises(steed.UsageError):
            db.add_segment(wrong)
    for name in ("db/parts", "full"):
        with pytest.raises(steed.UsageError):
            db.remove_segment(tmp_path / name)
    with steed.connect() as temporary, pytest.raises(steed.UsageError, match="temporary"):
        temporary.add_segment(tmp_path / "new")
    assert len(db.segments()) == 3


@pytest.mark.parametrize("instead", ["nothing", "empty", "swapped", "foreign"])
def test_an_absent_segment(instead, db, tmp_path):
    db.insert("elsewhere", {"n": 1})
    a, b = tmp_path / "a", tmp_path / "b"
    a.rename(tmp_path / "away")
    if instead == "empty":
        a.mkdir()
    elif instead == "swapped":
        shutil.copytree(b, a)
    elif instead == "foreign":
        with steed.connect(tmp_path / "other") as other:
            other.add_segment(a)
            other.insert("t", OLD)
    before = files_in(a)
    with steed.connect(tmp_path / "db") as again:
        for attempt in (
            lambda: state_of(again),
            lambda: again.sql("SELECT sum(n) FROM t").fetchall(),
            lambda: again.insert("t", OLD),
            again.rebalance,
        ):
            with pytest.raises(steed.StorageError, match=f"segment {a} is absent"):
                attempt()
        with pytest.raises(steed.StorageError, match='32 documents of table "t"'):
            again.remove_segment(a)
        assert again.sql("SELECT n FROM elsewhere").fetchall() == [(1,)]
        (problem,) = again.check(set_aside=True).problems
        assert str(a) in problem.message
        assert not problem.is_set_aside
        again.compact("elsewhere")
        assert files_in(a) == before
        again.add_segment(tmp_path / "away")
        assert_sound(again, [OLD])
    assert_sound(db, [OLD])


def test_what_was_dropped_during_an_absence_is_swept_afterwards(db, tmp_path):
    (tmp_path / "a").rename(tmp_path / "away")
    db.sql("DROP TABLE t")
    (tmp_path / "away").rename(tmp_path / "a")
    with steed.connect(tmp_path / "db") as again:
        assert_a_write_cleans_up(again, tmp_path / "db")


def test_lost_segments_can_be_given_up(db, tmp_path):
    for name in "ab":
        shutil.rmtree(tmp_path / name)
    with pytest.raises(steed.StorageError, match="is absent"):
        db.remove_segment(tmp_path / "a", discard=True)
    db.remove_segment(tmp_path / "b", discard=True)
    assert_sound(db, [OLD[:16] + OLD[48:64]])
    assert len(db.segments()) == 1


def test_a_damaged_part_is_set_aside_from_any_segment(db, tmp_path):
    part = parts_of(db)[1]
    (tmp_path / "a" / part.file).write_bytes(b"damage")
    assert [problem.is_set_aside for problem in db.check(set_aside=True).problems] == [True]
    assert files_in(tmp_path / "db" / "damaged") == {part.file: b"damage"}
    assert_sound(db, [OLD[:16] + OLD[32:]])
    assert_a_write_cleans_up(db, tmp_path / "db")


@pytest.mark.parametrize("is_detached", [False, True])
def test_a_copy_changes_nothing_of_the_original(is_detached, db, tmp_path):
    path = shutil.copytree(tmp_path / "db", tmp_path / "copy")
    db.insert("later", OLD)  # The copy would take these for strays.
    before = [files_in(tmp_path / name) for name in "ab"]
    with steed.connect(path) as copy:
        assert [segment.state for segment in copy.segments()] == ["ok", "borrowed", "borrowed"]
        for attempt in (
            lambda: copy.insert("t", OLD),
            lambda: copy.add_segment(tmp_path / "a"),
            copy.rebalance,
        ):
            with pytest.raises(steed.StorageError, match="this is a copy"):
                attempt()
        if is_detached:
            for name in "ab":
                copy.remove_segment(tmp_path / name)
            assert len(copy.segments()) == 1
            assert_a_write_cleans_up(copy, path)
        assert_sound(copy, [OLD])
        copy.sql("DROP TABLE t")
        copy.compact()
    assert [files_in(tmp_path / name) for name in "ab"] == before


def test_a_backup_of_every_directory(db, tmp_path):
    for name in ("db", "a", "b"):
        shutil.copytree(tmp_path / name, tmp_path / "backup" / name)
    with steed.connect(path := tmp_path / "backup" / "db") as copy:
        for name in "ab":
            copy.add_segment(tmp_path / "backup" / name)
        db.table("t").convert("row")
        assert_sound(copy, [OLD])
        copy.sql("DROP TABLE t")
        assert_a_write_cleans_up(copy, path)
    assert_sound(db, [OLD])


def test_a_copy_cannot_take_a_segment_that_has_moved(db, tmp_path):
    shutil.copytree(tmp_path / "db", tmp_path / "copy")
    (tmp_path / "a").rename(tmp_path / "moved")
    with steed.connect(tmp_path / "copy") as copy, pytest.raises(steed.Error, match="is a copy"):
        copy.add_segment(tmp_path / "moved")


def test_a_lost_catalog_is_noticed_though_all_parts_are_elsewhere(spread, tmp_path):
    (tmp_path / "db" / "catalog.sqlite").unlink()
    with pytest.raises(steed.CorruptionError, match="missing"):
        steed.connect(tmp_path / "db")


def test_a_renamed_database_keeps_its_segments(db, tmp_path):
    with steed.connect(path := (tmp_path / "db").rename(tmp_path / "new")) as moved:
        moved.table("t").convert("row")
        assert_sound(moved, [OLD])
        assert_a_write_cleans_up(moved, path)
    with steed.connect(shutil.copytree(path, tmp_path / "db")) as copy:
        assert copy.segments()[1].state == "borrowed"


def test_a_database_from_elsewhere_spares_what_it_found(db, tmp_path):
    """It cannot tell a move to another disk from a copy whose original has been renamed."""
    path = shutil.copytree(tmp_path / "db", tmp_path / "copy")
    (tmp_path / "db").rename(tmp_path / "original")
    with steed.connect(path) as heir:
        heir.table("t").convert("row")
        heir.compact()
        assert_sound(heir, [OLD])
        with steed.connect(tmp_path / "original") as original:
            assert_sound(original, [OLD])
        for name in "ab":
            heir.add_segment(tmp_path / name)
        assert_a_write_cleans_up(heir, path)
        assert_sound(heir, [OLD])


def test_a_catalog_cannot_make_a_segment_of_any_directory(db, tmp_path):
    (private := tmp_path / "private").mkdir()
    (private / ("0" * 32)).write_bytes(b"looks like a stray")
    db._store.catalog.change_segments(lambda state: state.segments.with_new(str(private)))
    with pytest.raises(steed.StorageError, match="private is absent"):
        db.insert("t", OLD)
    db.rebalance()
    db.remove_segment(private)
    assert files_in(private) == {"0" * 32: b"looks like a stray"}
    db._store.catalog.change_segments(lambda state: state.segments._replace(added=9))
    with pytest.raises(steed.CorruptionError):
        db._store.catalog.change_segments(lambda state: state.segments._replace(owners=(7,)))


def test_the_map_hands_over_no_more_than_a_share():
    layout = SegmentMap()
    for count in range(2, 40):
        old, layout = layout, layout.with_new(f"/{count}")
        ranges = len(layout.owners)
        assert 4 * count <= ranges <= max(8 * count, 16)
        shares = [layout.owners.count(number) for number in layout.numbers]
        assert max(shares) - min(shares) <= 1
        before = [old.owners_of(*interval)[0] for interval in layout.ranges()]
        changed = [new for was, new in zip(before, layout.owners, strict=True) if was != new]
        assert changed.count(layout.added) == shares[-1] == ranges // count
        assert len(changed) == shares[-1] or ranges > len(old.owners)
    smaller = layout.with_changed(Segment(5, "/6", is_leaving=True))
    assert {a for a, b in zip(layout.owners, smaller.owners, strict=True) if a != b} == {5}


def test_other_processes_read_and_write_parts(db, tmp_path):
    script = """if True:
        import pickle, sys
        from steed.ingest.dicts import DictParts
        table, record, writer = pickle.load(open(sys.argv[1], "rb"))
        size = table.part(record).documents.size
        made = [writer.write(next(iter(DictParts(iter([{"n": size}])))), "row") for _ in range(9)]
        sys.stdout.buffer.write(pickle.dumps((made[0][0], made[0][1].to_bytes())))"""
    table = db._store.table("t")
    with Transaction(db._store, fallback=True) as transaction:
        sent = (table.without_parts(), table.parts[1], transaction.writer())
        (tmp_path / "task").write_bytes(pickle.dumps(sent))
        for _ in range(2):
            done = run([sys.executable, "-c", script, tmp_path / "task"])
            assert done.returncode == 0, done.stderr.decode()
        record, tree = pickle.loads(done.stdout)
        transaction.commit({"u": lambda _: Contents(Tree.from_bytes(tree), [record], "row")})
    assert len(record.segments) == 2
    assert db.sql("SELECT n FROM u").fetchall() == [(16,)]
    assert_a_write_cleans_up(db, tmp_path / "db")
    first, second = (pickle.loads(pickle.dumps(table)) for _ in range(2))
    assert first.part(table.parts[0]) is second.part(table.parts[0])


def test_the_commands(db, tmp_path):
    def lines(*arguments):
        done = run([sys.executable, "-m", "steed", *arguments])
        assert done.returncode == 0, done.stderr.decode()
        return list(map(json.loads, done.stdout.splitlines()))

    path, new = tmp_path / "db", tmp_path / "c"
    assert Path(lines("segments", path, "add", new)[3]["directory"]) == new
    assert [line["parts_moved"] for line in lines("rebalance", path)] == [1]
    assert [line["parts"] for line in lines("segments", path, "remove", new)] == [2, 2, 2]
