"""Compaction, and the merging of appends."""

import errno
import io
import json
import math
import threading
from itertools import count
from random import Random

import pytest

import steed
from steed.ingest import merging
from steed.storage.part_file import PartRecord
from tests.support.documents import numbered

FULL = 64 << 20


@pytest.fixture
def path(tmp_path):
    return tmp_path / "db"


def parts_of(db, table="t"):
    return len(db.table(table).inspect().parts)


def append_singly(db, documents, table="t", **options):
    for document in documents:
        db.insert(table, document, **options)


def simulated(sizes):
    """The most parts that there ever were beyond those at rest, and how often a byte was copied."""
    names, parts, copied, most = map(str, count()), [], 0, 0
    for size in sizes:
        parts.append(PartRecord(next(names), 1, size, b"", size))
        for group in merging.choose_merges(parts, FULL, thorough=False):
            start, total = parts.index(group[0]), sum(part.size for part in group)
            assert parts[start : start + len(group)] == group
            assert len(group) > 1
            assert total <= FULL
            parts[start : start + len(group)] = [PartRecord(next(names), 1, total, b"", total)]
            copied += total
        most = max(most, sum(part.size < FULL / 4 for part in parts))
    return most, copied / sum(sizes)


@pytest.mark.parametrize(("size", "appends"), [(500, 33_000), (20_000, 3000), (10**6, 300)])
def test_few_parts_are_left_for_little_copying(size, appends):
    most, copies = simulated([size] * appends)
    assert most <= 5 + 2 * (size * appends // (FULL // 4))
    assert copies < 60


def test_appends_of_any_size():
    random = Random(1)
    assert simulated([int(10 ** random.uniform(2, 7.7)) for _ in range(400)])[1] < 10


@pytest.mark.parametrize("layout", ["column", "row", "both"])
def test_appends_merge_in_order(layout):
    with steed.connect() as db:
        for n, document in enumerate(numbered(40)):
            db.insert("t", document, layout=layout)
            assert parts_of(db) <= 5
            assert list(db.table("t").documents()) == numbered(n + 1)
        db.insert("at_once", numbered(40))
        assert db.table("t").schema == db.table("at_once").schema
        assert {part.layout for part in db.table("t").inspect().parts} == {layout}


def test_rejects_merge_too_and_merged_files_go(path):
    with steed.connect(path) as db:
        for n in range(8):
            db.import_json("t", io.BytesIO(b'{"n":%d}\n{oops}\n' % n), skip_bad=True)
        assert len(db.table("steed_rejects")) == 8
        assert parts_of(db, "steed_rejects") <= 5
        assert len(list((path / "parts").iterdir())) == sum(parts_of(db, t) for t in db.tables())


def test_a_merge_that_fails_or_must_wait_leaves_the_append(path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with steed.connect(path) as db:
        with db._store.locks.turn("t", None):
            append_singly(db, numbered(7))
        with monkeypatch.context() as patch:
            patch.setattr(merging, "write_copy", fail)
            db.insert("t", numbered(8)[7])
        assert parts_of(db) == 8
        db.insert("t", numbered(9)[8])
        assert (parts_of(db), list(db.table("t").documents())) == (1, numbered(9))


def test_compact(path, monkeypatch):
    monkeypatch.setattr(merging, "MOST_SMALL_PARTS", math.inf)
    monkeypatch.setattr("steed.ingest.shredder.PART_DOCUMENTS", 8)
    documents = numbered(19)
    with steed.connect(path) as db:
        append_singly(db, documents[:10])
        db.insert("t", documents[10:17])
        append_singly(db, documents[17:])
        append_singly(db, documents[:2], "u")
        db.sql("CREATE VIEW v AS FROM t")
        (path / "parts" / ("0" * 32)).write_bytes(b"a stray")
        before = sum(part.bytes for part in db.table("t").inspect().parts)
        [done] = db.compact("t")
        parts = db.table("t").inspect().parts
        assert [part.documents for part in parts] == [8, 2, 7, 2]
        assert done == merging.Compaction("t", 13, 4, before, sum(part.bytes for part in parts))
        assert list(db.table("t").documents()) == documents
        assert len(list((path / "parts").iterdir())) == 4 + 2
        assert [(c.table, c.parts_after) for c in db.compact()] == [("t", 4), ("u", 1)]
        for name, message in [("v", "is a view"), ("nope", "no table"), (5, "must be a str")]:
            with pytest.raises(steed.Error, match=message):
                db.compact(name)
    with steed.connect(path, read_only=True) as db, pytest.raises(steed.UsageError):
        db.compact()


def test_the_command(path):
    from click.testing import CliRunner

    from steed.cli.main import cli

    with steed.connect(path) as db:
        append_singly(db, numbered(3))
    report = json.loads(CliRunner().invoke(cli, ["compact", str(path), "--format", "jsonl"]).output)
    assert (report["table"], report["parts_before"], report["parts_after"]) == ("t", 3, 1)
    assert report["bytes_after"] < report["bytes_before"]


def test_rewriters_wait_their_turn(path):
    with steed.connect(path) as db:
        db.insert("t", {"n": 0})
    failures = []

    def repeat(action):
        try:
            with steed.connect(path) as db:
                for n in range(8):
                    action(db, n)
        except steed.Error as error:
            failures.append(error)

    actions = [
        lambda db, _: db.sql("UPDATE t SET n = n + 1 WHERE n >= 0"),
        lambda db, _: db.sql("UPDATE t SET n = n + 100 WHERE n >= 0"),
        lambda db, n: db.insert("t", [{"kept": n}, {"n": -1}]),
        lambda db, _: db.sql("DELETE FROM t WHERE n < 0"),
        lambda db, n: db.table("t").convert(["row", "column"][n % 2]),
        lambda db, _: db.compact(),
    ]
    threads = [threading.Thread(target=repeat, args=(action,)) for action in actions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures
    with steed.connect(path) as db:
        db.sql("DELETE FROM t WHERE n < 0")
        assert list(db.table("t").documents()) == [{"n": 808}, *({"kept": n} for n in range(8))]
