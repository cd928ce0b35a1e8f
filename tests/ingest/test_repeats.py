"""steed_imports, --skip-imported and --commit-every file."""

import gzip
import io
import os
import re
import shutil
import subprocess
import time
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import steed
from steed.ingest import repeats, shredder
from steed.storage.transaction import Transaction
from tests.support.processes import ENVIRONMENT, STEED, run
from tests.support.routes import WHOLE_AND_CUT
from tests.support.web import serving

PROTO = 'syntax = "proto3"; message Entity { int32 n = 1; }'


def lines(start, stop):
    return b"".join(b'{"n": %d}\n' % n for n in range(start, stop))


def messages(start, stop):
    return b"".join(bytes([2, 8, n]) for n in range(start, stop))


def numbers(db, table="t"):
    return [document["n"] for document in db.table(table).documents()]


def again(db, source, **options):
    return db.import_json("t", source, skip_imported=True, **options)


@WHOLE_AND_CUT
def test_a_record_for_each_file_whatever_the_cuts(db, write):
    texts = [lines(0, 700), lines(700, 703), lines(703, 900)]
    files = [write(texts[0], "a"), write(texts[1], "b"), write(gzip.compress(texts[2]), "c")]
    db.import_json("t", files)
    query = 'SELECT "table", file, size, documents, right(fingerprint, 8) FROM steed_imports'
    assert db.sql(query).fetchall() == [
        ("t", str(file.resolve()), len(text), text.count(b"\n"), f"{zlib.crc32(text):08x}")
        for file, text in zip(files, texts, strict=True)
    ]
    assert (db.tables(), db.sql("SHOW TABLES").fetchall()) == (["t"], [("t",)])
    assert again(db, files).skipped == tuple(map(str, files))
    assert numbers(db) == list(range(900))


def test_only_named_files_are_recorded(db, write):
    db.insert("t", {"n": 1})
    db.import_json("t", io.BytesIO(lines(0, 2)))
    db.sql(f"CREATE TABLE u AS FROM '{write(lines(0, 2))}'")
    with pytest.raises(steed.QueryError, match="no table"):
        db.table("steed_imports")
    with pytest.raises(steed.UsageError, match="can be read twice"):
        again(db, io.BytesIO(b"{}"))


def test_a_file_is_known_by_its_text(db, write, tmp_path, monkeypatch):
    file = write(lines(0, 5), "a")
    db.import_json("t", file)
    monkeypatch.chdir(tmp_path)
    os.utime(file, (1, 1))
    assert "1 file skipped" in str(again(db, ["a", "./a"]))
    assert f"b was imported as {file.resolve()}" in str(again(db, shutil.move(file, "b")))
    assert again(db, write(gzip.compress(lines(0, 5)), "b.gz")).documents == 0
    assert "b was imported before as" in str(db.import_json("t", "b"))
    assert "before" not in str(db.import_json("other", "b"))
    assert numbers(db) == [*range(5), *range(5)]


@pytest.mark.parametrize("settled", [0, 100])
def test_another_middle_is_another_file(db, write, monkeypatch, settled):
    monkeypatch.setattr(repeats, "SETTLED_SECONDS", settled)
    file = write(text := lines(0, 3000))
    again(db, file)
    assert again(db, file).documents == 0
    status = file.stat()
    write(text.replace(b"1500", b"9999"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    summary = again(db, file)
    assert (summary.documents, "has changed since" in str(summary)) == (3000, True)


@pytest.mark.parametrize("every", [None, "file", "1h"])
def test_twins_both_count_and_only_once(db, write, every):
    a, b = write(lines(0, 2), "a"), write(lines(0, 2), "b")
    again(db, a, commit_every=every)
    assert "same contents" in str(again(db, [b, a], commit_every=every))
    assert again(db, [a.rename(f"{a}.1"), b.rename(f"{b}.1")], commit_every=every).documents == 0
    assert numbers(db) == [0, 1, 0, 1]


@WHOLE_AND_CUT
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_that_grows_and_is_rotated(db, write, pack):
    text = b""
    for start, stop in [(0, 0), (0, 1), (1, 30), (30, 30), (30, 600)]:
        log = write(text := text + pack(lines(start, stop)), "log")
        assert again(db, log).documents == stop - start
    old, log = write(text + pack(lines(600, 610)), "log.1"), write(lines(610, 620), "log")
    assert "only the rest of" in str(again(db, [old, log]))
    assert numbers(db) == list(range(620))
    with pytest.raises(steed.InputError, match="line 12, column 1"):
        again(db, write(lines(610, 621) + b"oops\n", "log"))


def test_a_half_written_line_waits(db, write):
    text = lines(0, 4)
    for _ in range(2):
        assert "unfinished last line" in str(again(db, write(text[:-4])))
        assert numbers(db) == [0, 1, 2]
    again(db, write(text))
    assert numbers(db) == [0, 1, 2, 3]


def test_growth_after_a_rejected_half_is_refused(db, write):
    db.import_json("t", write(lines(0, 4)[:-4]), skip_bad=True)
    with pytest.raises(steed.InputError, match="has grown since"):
        again(db, write(lines(0, 5)))


def test_another_root_gives_other_documents(db, write):
    file = write('{"a": [{"n": 1}], "b": [{"n": 2}]}')
    for root in "abab":
        again(db, file, root=root)
    assert numbers(db) == [1, 2]


@pytest.mark.parametrize(
    "statements",
    [
        ["DROP TABLE t"],
        ["DROP TABLE t", "CREATE TABLE t AS SELECT 9 AS n"],
        ["CREATE OR REPLACE TABLE t AS SELECT 9 AS n"],
        ["TRUNCATE t"],
        ["DELETE FROM steed_imports"],
        ["DROP TABLE steed_imports"],
        ["CREATE OR REPLACE TABLE steed_imports AS SELECT 't' AS \"table\", [1] AS file"],
    ],
)
def test_records_go_with_their_table(db, write, statements):
    file = write(lines(0, 3))
    db.import_json("t", file)
    for statement in statements:
        db.sql(statement)
    assert [again(db, file).documents for _ in range(2)] == [3, 0]


def test_replace_voids_one_tables_records_and_happens_once(db, write):
    a, b, c = (write(lines(n, n + 1), str(n)) for n in range(3))
    for table in "tu":
        db.import_json(table, [a, b])
    assert again(db, [b, c], replace=True, commit_every="file").commits == 2
    again(db, [a, b, c])
    assert numbers(db) == [1, 2, 0]
    assert db.import_json("u", [a, b], skip_imported=True).documents == 0
    db.sql("DROP TABLE t")
    assert db.sql('SELECT DISTINCT "table" FROM steed_imports').fetchall() == [("u",)]


def test_a_bad_file_leaves_those_before_it(db, write):
    files = [write(lines(0, 2), "a"), write(lines(2, 4) + b"oops\n", "b"), write(lines(4, 5), "c")]
    with pytest.raises(steed.InputError, match=r"(?s)b, line 3.*2 documents committed to t"):
        again(db, files, commit_every="file")
    write(lines(2, 4), "b")
    again(db, files, commit_every="file")
    assert numbers(db) == list(range(5))


@pytest.mark.parametrize("route", ["tiny", "tiny-threads"])
@pytest.mark.parametrize("form", ["lines", "array", "envelope"])
def test_a_half_imported_file_is_taken_up(db, write, form):
    text, root = lines(0, 400), "r.s" if form == "envelope" else None
    if form != "lines":
        text = b"[%s]" % text.strip().replace(b"\n", b",\n")
    if root:
        text = b'{"r": {"s": %s}, "z": 1}' % text
    with pytest.raises(steed.InputError, match="line 301"):
        again(db, write(text.replace(b"300", b"3x0")), commit_every=1e-9, root=root)
    assert 0 < len(db.table("t")) <= 300
    with pytest.raises(steed.InputError, match="line 351"):
        again(db, write(text.replace(b"350", b"3x0")), root=root)
    again(db, write(text), root=root)
    assert numbers(db) == list(range(400))


@pytest.mark.parametrize("every", [None, "file", "1h"])
def test_protobuf_and_parquet(db, write, tmp_path, every):
    options = {"commit_every": every, "skip_imported": True}
    proto = write(PROTO, "e.proto")
    for stop in (5, 5, 9):
        files = [write(messages(1, 3), "a"), write(messages(3, stop), "b")]
        db.import_protobuf("p", files, proto=proto, **options)
    assert numbers(db, "p") == list(range(1, 9))
    for n in range(3):
        pq.write_table(pa.table({"n": [n]}), tmp_path / f"{n}.parquet")
        summary = db.import_parquet("q", tmp_path / "*.parquet", **options)
        assert (summary.documents, len(summary.skipped), summary.bytes > 0) == (1, n, True)
    assert db.sql("SELECT sum(documents) FROM steed_imports").fetchall() == [(11,)]


@pytest.mark.parametrize("every", [None, "file", "1h"])
def test_a_rival_that_commits_first_is_not_doubled(tmp_path, write, monkeypatch, every):
    files = [write(lines(0, 2), "a"), write(lines(2, 4), "b")]
    with steed.connect(tmp_path / "db") as db, steed.connect(tmp_path / "db") as rival:

        def commit(transaction, changes):
            monkeypatch.undo()
            again(rival, files[0])
            transaction.commit(changes)

        monkeypatch.setattr(Transaction, "commit", commit)
        assert again(db, files, commit_every=every).documents == 2
        assert numbers(db) == [0, 1, 2, 3]


def test_processes_that_run_one_command(tmp_path, write):
    for n in range(30):
        write(lines(3 * n, 3 * n + 3), f"in/{n:02}")
    command = [*STEED, "import", tmp_path / "db", "t", tmp_path / "in"]
    command += ["--commit-every", "file", "--skip-imported"]
    running = [subprocess.Popen(command, env=ENVIRONMENT) for _ in range(3)]
    assert [process.wait(120) for process in running] == [0, 0, 0]
    with steed.connect(tmp_path / "db") as db:
        assert numbers(db) == list(range(90))


def test_a_killed_import_is_finished_by_the_next(tmp_path, write):
    for n in range(20):
        write(lines(3 * n, 3 * n + 3), f"in/{n:02}")
    command = [*STEED, "import", tmp_path / "db", "t", tmp_path / "in", "--commit-every", "file"]
    with steed.connect(tmp_path / "db") as db:
        with subprocess.Popen(command, env=ENVIRONMENT) as process:
            while process.poll() is None and not db.tables():
                time.sleep(0.005)
            process.kill()
        assert again(db, tmp_path / "in").skipped
        assert numbers(db) == list(range(60))


def test_urls_are_recorded_without_secrets(db, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as server:
        urls = [f"http://me:hunter2@{server.address}/a?token=sesame{n}" for n in range(2)]
        for stop in (2, 2, 5):
            server.files["/a"] = lines(0, stop)
            again(db, urls[stop % 2], commit_every="1s")
        assert again(db, urls).documents == 0
    assert numbers(db) == list(range(5))
    kept = str(list(db.table("steed_imports").documents()))
    assert f"http://{server.address}/a" in kept
    assert not re.search("hunter2|sesame", kept)


def test_a_missing_file_makes_no_database(tmp_path):
    done = run([*STEED, "import", tmp_path / "db", "t", tmp_path / "absent"])
    assert (done.returncode, os.listdir(tmp_path)) == (1, [])


def test_a_new_table_gains_no_kinds(db, write):
    assert db.import_json("t", write('{"a": 1} {"a": "x"}')).gained_kinds == ()


@pytest.mark.parametrize("size", b'{["1 \n')
def test_protobuf_read_as_json_gets_its_own_hint(db, write, size):
    with pytest.raises(steed.InputError, match="--proto"):
        db.import_json("t", write(bytes([size, 0x12, size - 2]) + b"a" * (size - 2)))


@WHOLE_AND_CUT
def test_rejects_that_outgrow_memory_keep_their_order(db, write, monkeypatch):
    monkeypatch.setattr(shredder, "FAULT_BYTES", 2500)
    files = [write(b"{}\noops\n" * size, str(size)) for size in (1, 2, 200, 3)]
    db.import_json("t", files, skip_bad=True)
    assert db.sql("SELECT file, line FROM steed_rejects").fetchall() == [
        (str(file), 2 * n + 2) for file in files for n in range(int(file.name))
    ]


def test_a_small_memory_limit_makes_small_parts(write):
    file = write(b'{"s": "%s"}\n' % (b"x" * 1000) * 30_000)
    for limit, parts in (("4GB", 1), ("10MB", 4)):
        with steed.connect(threads=1, memory_limit=limit) as db:
            db.import_json("t", file)
            assert len(db.table("t").inspect().parts) == parts


@pytest.mark.parametrize("route", ["tiny"])
def test_no_record_claims_the_start_of_a_file_whose_table_was_dropped(db, write, monkeypatch):
    file = write("".join(f'{{"n": {n}}}\n' for n in range(300)))
    commits = []

    def drop_once(store, name):
        commits.append(name)
        if len(commits) == 1:
            store.catalog.drop(["t"], views=False)

    monkeypatch.setattr("steed.ingest.pace.Pace.is_due", True)
    monkeypatch.setattr("steed.ingest.importer.merge_after_append", drop_once)
    db.import_json("t", file, commit_every="1s")
    assert 0 < len(db.table("t")) < 300
    assert db.sql("SELECT count(*) FROM steed_imports").fetchall() == [(0,)]
