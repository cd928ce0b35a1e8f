"""Fallback copies, and moving parts between segments."""

import shutil
from pathlib import Path
from random import Random

import pytest

import steed
from steed.ingest import shredder
from steed.storage.balance import Load, evened
from steed.storage.filesystem import FileSystem
from tests.storage.operations import (
    OPERATIONS,
    assert_a_write_cleans_up,
    assert_sound,
    fresh,
    state_of,
)
from tests.storage.spread import files_in, parts_of
from tests.support.oracle import dump_lines

OLD = fresh([], 192)
EACH_PLACEMENT = pytest.mark.parametrize("index", [None, "n"])


def paths_of(db, part):
    return db._store.segments.paths_of(part)


def assert_settled(db, documents, tmp_path):
    assert_sound(db, [documents])
    assert {(t.parts_moved, t.parts_split, t.copies_restored) for t in db.rebalance()} == {(0,) * 3}
    assert_a_write_cleans_up(db, tmp_path / "db")


def test_fallback_needs_two_segments(spread, tmp_path):
    spread.remove_segment(tmp_path / "a")
    spread.insert("t", OLD, fallback=True)
    with pytest.raises(steed.UsageError, match="needs a second segment"):
        spread.remove_segment(tmp_path / "b")
    with steed.connect(tmp_path / "single") as db:
        with pytest.raises(steed.UsageError, match="needs a second segment"):
            db.insert("t", OLD, fallback=True)
        assert db.tables() == []


@EACH_PLACEMENT
@pytest.mark.parametrize("lost", ["a", "b", "db/parts"])
def test_all_goes_on_when_a_segment_is_lost(lost, index, spread, tmp_path, write):
    spread.import_json("t", write(dump_lines(OLD)), fallback=True, primary_index=index)
    rows = iter(spread.sql("SELECT n FROM t"))
    seen = [next(rows)]
    shutil.rmtree(tmp_path / lost)
    assert sorted(row["n"] for row in [*seen, *rows]) == list(range(len(OLD)))
    problems = spread.check(set_aside=True).problems
    assert problems
    assert all(problem.is_covered and not problem.is_set_aside for problem in problems)
    new = fresh(OLD, 40)
    spread.import_json("t", write(dump_lines(new), "new.jsonl"), skip_imported=True)
    assert state_of(spread) == OLD + new
    assert spread.rebalance()[0].copies_restored
    assert_sound(spread, [OLD + new])
    if lost != "db/parts":
        spread.remove_segment(tmp_path / lost)
        assert len(spread.segments()) == 2
        assert not (tmp_path / lost).exists()
    del rows
    spread.rebalance()
    assert_settled(spread, OLD + new, tmp_path)


@pytest.mark.parametrize("operation", OPERATIONS[:-1])
def test_every_change_keeps_two_copies(operation, spread):
    spread.insert("t", OLD[:40], fallback=True)
    (step := operation(OLD[:40])).run(spread)
    assert_sound(spread, step.states[-1:])
    assert all(len(set(part.segments)) == 2 for part in parts_of(spread))


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize("turn", range(6))
def test_a_segment_is_lost_in_mid_import(turn, fallback, spread, tmp_path, monkeypatch):
    create, turns = FileSystem.create, iter(range(99))

    def losing(files, path):
        if next(turns) == turn:
            (tmp_path / "a").rename(tmp_path / "away")
        return create(files, path)

    monkeypatch.setattr(FileSystem, "create", losing)
    if fallback:
        spread.insert("t", OLD[:96], fallback=True)
        spread.rebalance()
    else:
        with pytest.raises(steed.StorageError, match="is absent"):
            spread.insert("t", OLD[:96])
    assert_sound(spread, [OLD[:96] if fallback else None])


def test_the_last_other_segment_is_lost_and_replaced(spread, tmp_path):
    spread.remove_segment(tmp_path / "b")
    spread.insert("t", OLD[:96], fallback=True)
    shutil.rmtree(tmp_path / "a")
    spread.insert("t", OLD[96:])
    with pytest.raises(steed.StorageError, match="is absent"):
        spread.rebalance()
    spread.remove_segment(tmp_path / "a")
    assert "no fallback copy of 12 parts" in spread.check().problems[0].message
    spread.add_segment(tmp_path / "a")
    assert spread.rebalance()[0].copies_restored == 12
    assert_settled(spread, OLD, tmp_path)


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("places", [(9, None), (None, 9), (-30, 9), (9, 90_000), (-3, None)])
def test_each_page_is_read_from_the_copy_that_has_it(places, spread, tmp_path, monkeypatch):
    monkeypatch.setattr(shredder, "PART_DOCUMENTS", 1000)
    documents = [{"n": n, "text": Random(n).randbytes(600).hex()} for n in range(200)]
    spread.insert("t", documents, fallback=True)
    (part,) = parts_of(spread)
    for path, at in zip(paths_of(spread, part), places, strict=True):
        if at:
            flip(path, at)
    assert state_of(spread) == documents
    damaged = 2 - places.count(None)
    assert [p.is_covered for p in spread.check(set_aside=True).problems] == [True] * damaged
    assert spread.rebalance()[0].copies_restored == damaged
    assert_settled(spread, documents, tmp_path)


def test_damage_that_fallback_cannot_cover(spread, tmp_path):
    spread.insert("t", OLD, fallback=True)
    first, second, *_ = parts_of(spread)
    for path in (*paths_of(spread, first), paths_of(spread, second)[0]):
        flip(path, 9)
    for attempt in (lambda: state_of(spread), spread.rebalance):
        with pytest.raises(steed.CorruptionError, match=first.file):
            attempt()
    assert [p.is_set_aside for p in spread.check(set_aside=True).problems] == [True, True, False]
    spread.rebalance()
    assert_settled(spread, OLD[16:], tmp_path)


def test_a_copy_that_is_written_wrong_is_not_committed(spread, tmp_path, monkeypatch):
    spread.insert("t", OLD)
    spread.add_segment(tmp_path / "c")
    write = FileSystem.write
    with monkeypatch.context() as patch:
        patch.setattr(FileSystem, "write", lambda files, to, data: write(files, to, data[::-1]))
        with pytest.raises(steed.CorruptionError):
            spread.rebalance()
    assert_sound(spread, [OLD])
    assert len(files_in(tmp_path / "c")) == 1


@EACH_PLACEMENT
@pytest.mark.parametrize("fallback", [False, True])
def test_about_the_fair_share_moves(index, fallback, spread, tmp_path):
    spread.insert("t", documents := fresh([], 640), primary_index=index, fallback=fallback)
    before = {file.stat().st_ino for p in parts_of(spread) for file in paths_of(spread, p)}
    early = spread.sql("SELECT n FROM t")
    spread.add_segment(tmp_path / "c")
    (report,) = spread.rebalance()
    files = [file for part in parts_of(spread) for file in paths_of(spread, part)]
    moved = sum(file.stat().st_size for file in files if file.stat().st_ino not in before)
    total = report.bytes * (1 + fallback)
    assert 0.2 < moved / total < 0.33
    assert report.bytes_moved == moved
    assert all(0.19 < segment.bytes / total < 0.31 for segment in spread.segments())
    held = spread.segments()[1].bytes
    (report,) = spread.remove_segment(tmp_path / "a")
    assert held <= report.bytes_moved <= held * (1.5 if fallback and index else 1)
    assert spread.segments()[1].state == "leaving"
    assert len(early.fetchall()) == len(documents)
    del early
    spread.rebalance()
    assert [Path(segment.directory).name for segment in spread.segments()] == ["parts", "b", "c"]
    assert files_in(tmp_path / "a") == {}
    assert_settled(spread, documents, tmp_path)


def test_parts_are_split_once_the_ranges_have_doubled(spread, tmp_path):
    spread.insert("t", OLD, primary_index="n", fallback=True)
    for name in "cd":
        spread.add_segment(tmp_path / name)
    assert len(spread._store.bucket_ranges()) == 32
    assert 0 < spread.rebalance()[0].parts_split < 16
    layout = spread._store.segments.map
    assert all(set(layout.owners_of(p.low, p.high)) == {p.segment} for p in parts_of(spread))
    for n in range(0, len(OLD), 7):
        assert spread.sql("SELECT n FROM t WHERE n = ?", [n]).fetchall() == [(n,)]
    spread.rebalance()
    assert_settled(spread, OLD, tmp_path)


def test_an_import_outlasts_the_removal_of_a_segment(spread, tmp_path):
    def documents():
        yield from OLD[:96]
        with steed.connect(tmp_path / "db") as other:
            other.remove_segment(tmp_path / "a")
        yield from OLD[96:]

    spread.insert("t", documents())
    assert (spread.segments()[1].state, state_of(spread)) == ("leaving", OLD)
    spread.rebalance()
    assert len(spread.segments()) == 2
    assert_settled(spread, OLD, tmp_path)


def test_tables_of_one_part_are_spread_too(spread, tmp_path):
    for n in range(12):
        spread.insert(f"t{n}", {"n": 1})
    spread.add_segment(tmp_path / "c")
    spread.rebalance()
    assert [segment.parts for segment in spread.segments()] == [3] * 4


@pytest.mark.parametrize("seed", range(20))
def test_evening_moves_little_and_settles(seed):
    random, count = Random(seed), 2 + seed % 7
    loads = [Load(random.randrange(50, 100), n % (count - 1)) for n in range(200)]
    places = evened(loads, list(range(count)))
    pairs = list(zip(loads, places, strict=True))
    totals = [sum(load.size for load, to in pairs if to == n) for n in range(count)]
    assert max(totals) - min(totals) <= 150
    assert sum(load.size for load, to in pairs if to != load.segment) < 1.15 * totals[-1]
    assert evened([Load(load.size, to) for load, to in pairs], list(range(count))) == places
