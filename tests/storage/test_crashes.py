"""Every change, with a failure or a power cut at each of its steps."""

import errno
import itertools
import shutil
import sys

import pytest

import steed
from steed.storage.filesystem import FileSystem
from tests.storage.operations import (
    OPERATIONS,
    SMALL_PARTS,
    assert_a_write_cleans_up,
    assert_sound,
    dropping,
    fresh,
    inserting,
    merging,
    resizing,
    spare_segment,
    updating,
)
from tests.support.failures import STEPS, PowerCuts, fail_once, restore
from tests.support.oracle import dump_lines
from tests.support.processes import run
from tests.support.routes import part_files

OLD = fresh([], 37)
EACH_OPERATION = pytest.mark.parametrize("operation", OPERATIONS)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two full parts, and five small ones."""
    path = tmp_path_factory.mktemp("original") / "db"
    with pytest.MonkeyPatch.context() as patch, steed.connect(path, threads=1) as db:
        patch.setattr(*SMALL_PARTS)
        for documents in (OLD[:32], *OLD[32:]):
            db.insert("t", documents)
        assert len(part_files(path)) == 7
        yield path


@pytest.fixture
def copy(original, tmp_path):
    numbers = itertools.count()
    return lambda: shutil.copytree(original, tmp_path / str(next(numbers)))


@EACH_OPERATION
def test_each_step_fails_in_turn(operation, copy, unsynced):
    fail_each_step(operation(OLD), copy)


def fail_each_step(change, copy):
    outcomes = set()
    for step, after in [*((step, step == "close") for step in STEPS), ("commit", True)]:
        for turn in itertools.count():
            with steed.connect(path := copy(), threads=1) as db:
                allowed = change.states[-1:]
                with pytest.MonkeyPatch.context() as patch:
                    failed = fail_once(patch, step, turn, OSError(errno.EIO, "bad disk"), after)
                    try:
                        change.run(db)
                    except steed.StorageError as error:
                        assert "bad disk" in str(error)
                        outcomes.add(step)
                        is_committed = (step, after) == ("commit", True)
                        allowed = change.states if is_committed else [OLD, *change.states[:-1]]
                if not failed:
                    break
                assert_sound(db, allowed)
                assert_a_write_cleans_up(db, path)
    assert "commit" in outcomes
    assert change.states == [None] or outcomes >= {"create", "write", "sync", "lock"}


def cut_at_each_step(change, path, is_synced=lambda _: True):
    with steed.connect(path, threads=1) as db, pytest.MonkeyPatch.context() as patch:
        cuts = PowerCuts(patch, path, is_synced)
        change.run(db)
        final, seen = cuts.now(), []
    for number, image in enumerate(cuts.images | dict.fromkeys(final)):
        restore(image, place := path / f"cut{number}")
        with steed.connect(place, threads=1) as db:
            allowed = change.states[-1:] if image in final else [OLD, *change.states]
            seen.append(assert_sound(db, allowed))
            assert_a_write_cleans_up(db, place)
    assert all(state in seen for state in (OLD, *change.states))


@EACH_OPERATION
def test_a_power_cut_at_each_step(operation, copy, unsynced):
    cut_at_each_step(operation(OLD), copy())


class Spread:
    """A table with fallback on several segments, which must be put back in their own places."""

    def __init__(self, root, has_spare):
        self.path = root / "db"
        with pytest.MonkeyPatch.context() as patch, steed.connect(self.path, threads=1) as db:
            patch.setattr(*SMALL_PARTS)
            self.segments = [root / "second", spare_segment(db)]
            self.segments[1].mkdir()
            for segment in self.segments[: 1 + has_spare]:
                db.add_segment(segment)
            db.insert("t", OLD, fallback=True)
        self._image = [(f"../{f.relative_to(root)}", f.read_bytes()) for f in self._files()]

    def _files(self):
        return [file for file in self.path.parent.rglob("*") if file.is_file()]

    def restored(self, image=None):
        for file in self._files():
            file.unlink()
        restore(image or self._image, self.path)
        return self.path


SPREAD_OPERATIONS = pytest.mark.parametrize(
    ("operation", "has_spare"),
    [(resizing, False), (resizing, True), (inserting, True), (updating, True), (dropping, True)],
)


@SPREAD_OPERATIONS
def test_each_step_fails_in_turn_across_segments(operation, has_spare, tmp_path, unsynced):
    fail_each_step(operation(OLD), Spread(tmp_path, has_spare).restored)


@SPREAD_OPERATIONS
def test_a_power_cut_at_each_step_across_segments(operation, has_spare, tmp_path, unsynced):
    change, spread = operation(OLD), Spread(tmp_path, has_spare)
    with steed.connect(spread.path, threads=1) as db, pytest.MonkeyPatch.context() as patch:
        cuts = PowerCuts(patch, spread.path, segments=spread.segments)
        change.run(db)
        final = cuts.now()
    for image in cuts.images | dict.fromkeys(final):
        with steed.connect(spread.restored(image), threads=1) as db:
            assert_sound(db, change.states[-1:] if image in final else [OLD, *change.states])
            assert_a_write_cleans_up(db, spread.path)
            db.rebalance()
            assert {segment.state for segment in db.segments()} == {"ok"}


def test_an_import_that_is_repeated_after_a_cut_adds_each_file_once(copy, unsynced, write):
    new = fresh(OLD, 12)
    files = [write(dump_lines(new[at : at + 4]), f"{at}.jsonl") for at in (0, 4, 8)]
    options = {"commit_every": "file", "skip_imported": True}
    with steed.connect(path := copy(), threads=1) as db, pytest.MonkeyPatch.context() as patch:
        cuts = PowerCuts(patch, path)
        db.import_json("t", files, **options)
    for number, image in enumerate(list(cuts.images)[::3]):
        restore(image, place := path / f"cut{number}")
        with steed.connect(place, threads=1) as db:
            db.import_json("t", files, **options)
            assert_sound(db, [OLD + new])


@pytest.mark.parametrize(
    ("is_synced", "harm"), [(lambda p: p.is_dir(), "cut short"), (lambda p: p.is_file(), "missing")]
)
def test_a_sync_that_is_left_out_is_caught(copy, unsynced, is_synced, harm):
    with pytest.raises(AssertionError, match=harm):
        cut_at_each_step(inserting(OLD), copy(), is_synced)


def test_the_small_append_does_merge(copy):
    with steed.connect(path := copy()) as db:
        merging(OLD).run(db)
    assert len(part_files(path)) < 7


def test_no_part_goes_before_the_commit_that_retired_it_is_durable(copy, monkeypatch):
    events = []
    with steed.connect(path := copy()) as db:
        db._store.catalog.drop(["t"], views=False)  # As one that dies before its sweep.
    monkeypatch.setattr(FileSystem, "sync", lambda _, path: events.append(path))
    monkeypatch.setattr(FileSystem, "remove", lambda _, path: events.append("remove"))
    with steed.connect(path) as db:
        db.insert("u", {"n": 1})
    assert events[:2] == [path, "remove"]


def test_the_catalog_is_synced_in_full(copy):
    with steed.connect(copy()) as db:
        merging(OLD).run(db)
        writer = db._store.catalog._writer
        assert (writer.pragma("synchronous"), writer.pragma("fullfsync")) == (3, 1)


@pytest.mark.parametrize("arguments", [("--kills", 12), ("--seconds", 1)])
@pytest.mark.parametrize("spread", [(), ("--segments",)])
def test_a_little_torture(arguments, spread):
    done = run([sys.executable, "-m", "tests.storage.torture", *arguments, *spread])
    assert done.returncode == 0, done.stderr.decode()
