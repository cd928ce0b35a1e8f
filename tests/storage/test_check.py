"""`check` finds all damage and nothing else, and what it sets aside leaves a sound table."""

import errno
import itertools
import sqlite3
from contextlib import closing, suppress
from random import Random

import pytest

import steed
from steed.storage.transaction import Transaction
from steed_ext.tree import MAX_KEYS
from tests.support.documents import numbered, random_document
from tests.support.failures import STEPS, PowerCuts, fail_once, restore
from tests.support.processes import STEED, run
from tests.support.routes import EVERY_LAYOUT, assert_holds, connect, part_files

DOCUMENTS = [{**d, "middle": 1} if 7 <= d["n"] < 14 else d for d in numbered(21)]
REST = DOCUMENTS[:7] + DOCUMENTS[14:]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "db"


@pytest.fixture
def db(path):
    with connect("tiny-threads", path) as database:
        database.insert("t", DOCUMENTS)
        database.sql("CREATE VIEW v AS SELECT n FROM t")
        yield database


@pytest.fixture
def middle(db, path):
    return path / "parts" / db.table("t").inspect().parts[1].file


def flip(file, at=5):
    data = bytearray(file.read_bytes())
    data[at] ^= 4
    file.write_bytes(data)


def change_catalog(path, statement):
    with closing(sqlite3.connect(path / "catalog.sqlite")) as catalog, catalog:
        catalog.execute(statement)


def test_a_sound_database(db, path):
    (path / "parts" / ("0" * 32)).write_bytes(b"what a dead writer left")
    size = sum(part.bytes for part in db.table("t").inspect().parts)
    assert db.check() == steed.CheckReport(1, 3, 21, size, [])
    assert steed.connect().check().ok


@EVERY_LAYOUT
def test_odd_documents_and_overflow_keys_are_not_damage(layout):
    random = Random(1)
    with steed.connect() as db:
        for turn in range(4):
            keys = random.sample(range(3 * MAX_KEYS), MAX_KEYS // 2 * (2, 0, 3, 1)[turn])
            wide = [{"m": {f"k{key}": [{}, 1, [{"a": ""}]][key % 3]}} for key in keys]
            db.insert("t", [random_document(random) for _ in range(50)] + wide, layout=layout)
            assert db.check().problems == []


@EVERY_LAYOUT
def test_every_page_is_read(path, layout):
    random = Random(2)
    documents = [
        {**random_document(random, 3), "id": random.randbytes(8).hex(), "deep": [[None] * (n % 3)]}
        for n in range(1000)
    ]
    with steed.connect(path, threads=1) as db:
        db.insert("t", documents, layout=layout)
        list(db.sql("SELECT * FROM t"))  # The cache must not vouch for the file.
        (part,) = part_files(path)
        data = part.read_bytes()
        frames = [at for at in range(len(data)) if data.startswith(b"\x28\xb5\x2f\xfd", at)]
        assert len(frames) > 1
        for at in [*(at + 9 for at in frames), *range(-24, 0, 4)]:
            flip(part, at)
            assert [problem.file for problem in db.check().problems] == [part.name]
            flip(part, at)


HARMS = {
    "flipped": flip,
    "missing": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "lengthened": lambda file: file.write_bytes(file.read_bytes() + b"\0"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_part_is_named_and_set_aside(db, path, middle, harm):
    HARMS[harm](middle)
    kept = [file.read_bytes() for file in [middle] if file.exists()]
    (problem,) = db.check().problems
    assert (problem.table, problem.file, problem.documents) == ("t", middle.name, range(7, 14))
    assert middle.name in problem.message
    assert (len(db.table("t")), problem.is_set_aside) == (21, False)

    assert [problem.is_set_aside for problem in db.check(set_aside=True).problems] == [True]
    assert db.check().ok
    assert_holds(db, REST)
    db.insert("reference", REST)
    ours, theirs = (
        {(node.path, node.kind): node.count for node in db.table(name).schema if node.count}
        for name in ("t", "reference")
    )
    assert ours == theirs
    assert [file.read_bytes() for file in path.glob("damaged/*")] == kept
    assert not middle.exists()


def test_setting_aside_survives_failures_and_power_cuts(db, path, middle, tmp_path):
    flip(middle)
    with pytest.MonkeyPatch.context() as patch:
        cuts = PowerCuts(patch, path)
        start = cuts.now()[-1]
        db.check(set_aside=True)
    places = (tmp_path / str(number) for number in itertools.count())

    def assert_can_finish(place):
        with steed.connect(place, threads=1) as other:
            other.check(set_aside=True)
            assert list(other.table("t").documents()) == REST
        assert (place / "damaged" / middle.name).read_bytes() == dict(start)[
            middle.relative_to(path)
        ]

    for image in cuts.images:
        restore(image, place := next(places))
        assert_can_finish(place)
    for step in set(STEPS) - {"close"}:
        restore(start, place := next(places))
        with steed.connect(place) as other, pytest.MonkeyPatch.context() as patch:
            fail_once(patch, step, 0, OSError(errno.EIO, "bad disk"))
            with suppress(steed.StorageError):
                other.check(set_aside=True)
        assert_can_finish(place)


@pytest.mark.parametrize("code", [errno.EIO, errno.EACCES])
def test_a_failed_read_is_not_damage(db, monkeypatch, code):
    fail_once(monkeypatch, "read", 0, OSError(code, "not now"))
    (problem,) = db.check(set_aside=True).problems
    assert "not now" in problem.message
    assert (problem.can_set_aside, problem.is_set_aside) == (False, False)
    assert db.check().ok
    assert_holds(db, DOCUMENTS)


def test_wrong_counts_are_found_and_counted_again(db):
    with Transaction(db._store) as transaction:
        transaction.commit({"t": lambda now: now._replace(parts=[now.parts[0], now.parts[2]])})
    assert "counts" in db.check(set_aside=True).problems[0].message
    assert db.check().ok
    assert_holds(db, REST)


def test_a_table_with_a_damaged_entry_keeps_its_parts_until_it_is_dropped(db, path):
    files = part_files(path)
    change_catalog(path, "DELETE FROM parts WHERE position = 1")
    with steed.connect(path) as other:
        other.insert("u", {"n": 1})
        report = other.check(set_aside=True)
        assert (report.tables, [problem.table for problem in report.problems]) == (1, ["t"])
        assert set(files) < set(part_files(path))
        other.sql("DROP TABLE t")
        assert other.check().ok
    assert len(part_files(path)) == 1


def test_damage_to_a_page_of_the_catalog_that_no_query_reads(db, path):
    change_catalog(path, "INSERT INTO tables VALUES (9, 'x', '', 0, '', zeroblob(9000), '', '')")
    change_catalog(path, "DELETE FROM tables WHERE id = 9")
    flip(path / "catalog.sqlite", 39)  # The count of free pages.
    with steed.connect(path) as other:
        assert_holds(other, DOCUMENTS)
        assert "catalog" in other.check().problems[0].message


def test_setting_aside_needs_the_right_to_write(db, path):
    with steed.connect(path, read_only=True) as other, pytest.raises(steed.UsageError):
        other.check(set_aside=True)


def test_the_command(db, path, middle):
    def check(*options):
        done = run([*STEED, "check", path, *options])
        return done.returncode, done.stdout.decode()

    flip(middle)
    status, text = check()
    assert status == 1
    assert all(words in text for words in (middle.name, "documents 8 to 14", "--set-aside"))
    with pytest.raises(steed.CorruptionError, match="steed check"):
        list(db.table("t").documents())
    status, text = check("--set-aside")
    assert (status, "now set aside" in text) == (1, True)
    assert check() == (0, "checked 1 table, 2 parts, 14 documents: ok\n")
