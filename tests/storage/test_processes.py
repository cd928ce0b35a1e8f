"""Sharing a database: waits, forks, read-only and full disks, and what dead processes leave."""

import gc
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from random import Random

import pytest

import steed
from steed.cli.shell.commands import COMMANDS
from steed.cli.shell.session import Session
from steed.storage import connection
from steed.storage.transaction import Transaction
from tests.support.documents import numbered
from tests.support.oracle import load_lines
from tests.support.processes import ENVIRONMENT, run
from tests.support.routes import assert_holds, part_files

OLD = numbered(5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "db"


@pytest.fixture
def db(path):
    with steed.connect(path, threads=2) as database:
        database.insert("t", OLD)
        yield database


def python(script, *arguments):
    done = run([sys.executable, "-c", f"import os, sys, steed\nif True:{script}", *arguments])
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def replace(path):
    with steed.connect(path) as other:
        other.sql("CREATE OR REPLACE TABLE t AS SELECT 9 AS n")


@contextmanager
def catalog_locked(path, mode):
    with closing(sqlite3.connect(path / "catalog.sqlite", isolation_level=None)) as other:
        other.execute(f"BEGIN {mode}")
        other.execute("SELECT * FROM state").fetchall()
        yield


@pytest.fixture
def is_waiting(db, monkeypatch):
    event, locks = threading.Event(), db._store.locks
    waiting = locks.waiting
    monkeypatch.setattr(locks, "waiting", lambda: event.set() or waiting())
    return event


@pytest.mark.parametrize("mode", ["DEFERRED", "IMMEDIATE", "EXCLUSIVE"])
def test_a_timeout_ends_a_wait(db, path, mode):
    with catalog_locked(path, mode), pytest.raises(steed.Interrupted, match="timeout"):
        db.sql("INSERT INTO t (n) VALUES (7)", timeout=0.1)
    assert_holds(db, OLD)
    assert len(part_files(path)) == 1


def test_ctrl_c_ends_a_wait(db, path, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    monkeypatch.setattr(db._store.locks, "waiting", lambda: signal.raise_signal(signal.SIGINT))
    with catalog_locked(path, "IMMEDIATE"), pytest.raises(KeyboardInterrupt):
        db.insert("t", OLD)
    db.insert("t", OLD)
    assert_holds(db, OLD * 2)


def test_a_wait_does_not_last_for_ever(db, path, monkeypatch):
    monkeypatch.setattr(connection, "WAIT_SECONDS", 0.01)
    with catalog_locked(path, "IMMEDIATE"), pytest.raises(steed.StorageError, match="locked for"):
        db.insert("t", OLD)


def test_a_waiting_writer_does_not_stall_readers(db, path, is_waiting):
    with ThreadPoolExecutor(1) as pool, catalog_locked(path, "IMMEDIATE"):
        writer = pool.submit(db.insert, "t", OLD)
        assert is_waiting.wait(60)
        assert_holds(db, OLD)
        assert not writer.done()
    assert writer.result().documents == 5
    assert_holds(db, OLD * 2)


def test_a_writer_that_comes_back_lets_a_waiting_one_go_first(db, monkeypatch):
    locks, waiting, order = db._store.locks, threading.Event(), []

    def wait_for_turn():
        with locks.turn("t", waiting.set):
            order.append("waiter")

    with ThreadPoolExecutor(1) as pool:
        with locks.turn("t", None):
            waiter = pool.submit(wait_for_turn)
            assert waiting.wait(60)
            # The newcomer's pause lasts for as long as the waiter needs.
            this = threading.get_ident()
            monkeypatch.setattr(
                "steed.storage.locks.sleep",
                lambda _: threading.get_ident() == this and waiter.result(),
            )
        with locks.turn("t", lambda: None):
            order.append("again")
    assert order == ["waiter", "again"]


IDLERS = [
    "SELECT * FROM t",
    "SELECT note, count(*) FROM t GROUP BY ALL ORDER BY 1",
    "SELECT * FROM t a JOIN t b USING (n) WHERE n IN (SELECT n FROM t) LIMIT 1",
    "WITH c AS (FROM t) SELECT n, rank() OVER (ORDER BY n) FROM c UNION SELECT n, 1 FROM c",
    "WITH RECURSIVE r AS (SELECT n FROM t UNION SELECT n + 1 FROM r WHERE n < 9) FROM r",
    "EXPLAIN ANALYZE SELECT n FROM t",
    "SUMMARIZE t",
    "DESCRIBE t",
    "CREATE TABLE u AS SELECT * FROM t",
    "CREATE VIEW v AS SELECT * FROM t",
    "DELETE FROM t WHERE n = 1",
    "UPDATE t SET n = 1",
    "SELECT nothing FROM t",
    "SELECT note::INTEGER FROM t",
    "SELECT sum(note::INTEGER) FROM t",
]


@pytest.fixture
def no_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("query", IDLERS)
def test_an_idle_connection_keeps_no_files(db, path, query, no_collection, monkeypatch):
    monkeypatch.setattr("steed.execution.threads.SHORTEST_SHARED_TASK", 0)
    db.insert("t", OLD)
    old = set(part_files(path))
    for read in (list, steed.Result.to_arrow, str):
        with suppress(steed.QueryError, steed.DataError):
            read(db.sql(query))
        for _ in range(1000):  # A thread of the pool may still be dropping its task.
            time.sleep(0.005 * bool(db._store.locks.leases))
        assert not db._store.locks.leases
    replace(path)
    assert not old.intersection(part_files(path))


def test_an_idle_shell_keeps_no_files(db, path, tmp_path, capsys):
    session, save = Session(db, COMMANDS), [f".save {tmp_path}/out.jsonl".encode()]
    session.run_script([b"SELECT * FROM t;"])
    db.insert("t", OLD)
    session.run_script(save)
    assert load_lines((tmp_path / "out.jsonl").read_bytes()) == OLD
    replace(path)
    assert len(part_files(path)) == 1
    session.run_script(save)
    assert load_lines((tmp_path / "out.jsonl").read_bytes()) == [{"n": 9}]
    assert "run again" in capsys.readouterr().err
    with pytest.raises(steed.UsageError, match="rewritten"):
        session.run_script([b"CREATE OR REPLACE TABLE t AS SELECT 1 AS n;\n", *save])


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_read_only_directory(db, path, has_locks):
    if not has_locks:
        shutil.rmtree(path / "locks")
    script = """
        import steed.checking
        with steed.connect() as warm:  # Another user may be unable to read the modules.
            warm.insert("t", {"n": 1})
            warm.sql("SELECT sum(n) FROM t").fetchall()
            warm.compact()
            warm.sql("DROP TABLE t")
        if os.getuid() == 0:
            os.chroot(sys.argv[1])
            os.setuid(65534)
            sys.argv[1] = "/"
        for read_only in (True, False):
            db = steed.connect(sys.argv[1], read_only=read_only, threads=1)
            assert db.sql("SELECT sum(n) FROM t").fetchall() == [(10,)]
            assert db.check().ok
        for write in (lambda: db.insert("t", {"n": 1}), lambda: db.sql("DROP TABLE t"), db.compact):
            try:
                write()
            except steed.StorageError as error:
                print(error.message)"""
    files = [path, *path.rglob("*")]
    for file in files:
        file.chmod(0o555)
    try:
        messages = python(script, path).splitlines()
    finally:
        for file in files:
            file.chmod(0o755)
    assert [m.startswith("cannot write to the database") for m in messages] == [True] * 3, messages
    assert all("read-only" in message for message in messages), messages


def test_more_parts_than_descriptors(path):
    script = """
        import resource
        from steed.ingest import shredder
        from steed.storage.filesystem import FileSystem
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        shredder.PART_DOCUMENTS, FileSystem.sync = 1, lambda *_: None
        db = steed.connect(sys.argv[1], threads=2)
        db.insert("t", ({"n": n} for n in range(2000)))
        results = [db.sql("SELECT n FROM t") for _ in range(100)]
        db.table("t").convert("row")
        assert db.check().parts == 2000
        assert len(results[0].fetchall()) == 2000"""
    python(script, path)


def test_a_forked_child_neither_keeps_nor_ends_its_parents_locks(db, path):
    script = """
        from steed.ingest.dicts import DictParts
        from steed.storage.transaction import Transaction
        store = steed.connect(sys.argv[1])._store
        with store.locks.turn("t", None), Transaction(store) as transaction:
            transaction.write(next(iter(DictParts(iter([{"n": 1}])))), "row")
            if not (child := os.fork()):
                sys.exit()
            os.waitpid(child, 0)
            assert len(os.listdir(store.parts_directory)) == 2
            with store.locks.turn("t", None) as is_free:
                assert not is_free
            if not os.fork():
                print(flush=True)
                sys.stdin.read()
            os._exit(0)"""
    command = [sys.executable, "-c", f"import os, sys, steed\nif True:{script}", path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=ENVIRONMENT, **pipes) as parent:
        assert (parent.stdout.readline(), parent.wait()) == (b"\n", 0)
        with db._store.locks.turn("t", None) as is_free:
            assert is_free
        db.insert("t", OLD)
        assert len(part_files(path)) == 2


def test_forks_while_another_thread_commits(db, path):
    script = """
        import signal, threading
        from steed.storage.transaction import Transaction
        db, stop = steed.connect(sys.argv[1]), threading.Event()
        db.insert("u", {"n": 1})
        def commit():
            while not stop.is_set():
                db._store.catalog.commit({"t": lambda table: table})
        (thread := threading.Thread(target=commit)).start()
        statuses = []
        for _ in range(6):
            if not (child := os.fork()):
                signal.alarm(20)
                db.insert("u", {"n": 1})
                steed.connect(sys.argv[1]).insert("u", {"n": 1})
                os._exit(0)
            statuses.append(os.waitpid(child, 0)[1])
        stop.set()
        assert not any(statuses)"""
    python(script, path)
    assert len(db.table("u")) == 13


def test_processes_that_create_one_database_at_once(tmp_path):
    script = """
        import multiprocessing
        steed.connect().insert("t", {})
        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(4)
        def create():
            for turn in range(8):
                barrier.wait(30)
                steed.connect(f"{sys.argv[1]}/{turn}/db").insert("t", {"n": 1})
        children = [context.Process(target=create) for _ in range(4)]
        for child in children:
            child.start()
        for child in children:
            child.join()
            assert child.exitcode == 0"""
    python(script, tmp_path)
    assert [len(steed.connect(path).table("t")) for path in tmp_path.glob("*/db")] == [4] * 8


def test_temporary_stores_go_once_their_process_is_dead(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setitem(ENVIRONMENT, "TMPDIR", str(tmp_path))
    steed.connect(tmp_path / "steed-of-my-own").close()
    with steed.connect() as live:
        live.insert("t", OLD)
        kept = set(tmp_path.iterdir())
        python(' db = steed.connect(); db.insert("t", {"n": 1}); os._exit(0)')
        assert len(list(tmp_path.iterdir())) == 3
        python(" steed.connect()")
        assert set(tmp_path.iterdir()) == kept
        assert_holds(live, OLD)


def test_a_live_writers_parts_are_not_swept(db, path, monkeypatch):
    commit = Transaction.commit

    def commit_after_a_sweep(transaction, changes):
        python(' steed.connect(sys.argv[1]).insert("u", {"n": 1})', path)
        commit(transaction, changes)

    monkeypatch.setattr(Transaction, "commit", commit_after_a_sweep)
    db.insert("t", OLD)
    assert_holds(db, OLD * 2)


@pytest.mark.parametrize("harm", [os.remove, lambda file: os.truncate(file, 0)])
def test_without_its_catalog_no_part_is_swept(db, path, harm):
    files = part_files(path)
    (path / "locks" / f"write-{files[0].name[:24]}").touch()
    harm(path / "catalog.sqlite")
    for database in (lambda: db, lambda: steed.connect(path)):
        with pytest.raises(steed.StorageError, match="catalog"):
            database().insert("t", OLD)
    assert part_files(path) == files


def test_a_connection_leaves_a_new_database_in_its_place_alone(db, path):
    shutil.rmtree(path)
    with steed.connect(path) as new:
        new.insert("t", OLD)
        with pytest.raises(steed.StorageError, match="connect again"):
            db.insert("t", OLD)
        assert_holds(new, OLD)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("PRAGMA user_version = 2; CREATE TABLE newer (a)", "format version 2"),
        ("CREATE TRIGGER x AFTER UPDATE ON state BEGIN DELETE FROM parts; END", "damaged"),
        ("ALTER TABLE parts RENAME TO p; CREATE VIEW parts AS SELECT * FROM p", "damaged"),
    ],
)
def test_a_catalog_of_another_form_is_refused(db, path, script, message):
    with closing(sqlite3.connect(path / "catalog.sqlite")) as catalog:
        catalog.executescript(script)
    for database in (lambda: db, lambda: steed.connect(path)):
        with pytest.raises(steed.StorageError, match=message):
            database().tables()


def test_names_do_not_reach_outside(db, path, tmp_path):
    (outside := tmp_path / ("a" * 32)).write_bytes(part_files(path)[0].read_bytes())
    (path / "locks" / "read-0-0").write_text(f"../../{outside.name} {outside}")

    def redirect(table):
        return table._replace(parts=[table.parts[0]._replace(file=f"../../{outside.name}")])

    db._store.catalog.commit({"t": redirect})
    with pytest.raises(steed.CorruptionError):
        list(db.sql("SELECT * FROM t"))
    db.sql("DROP TABLE t")
    assert outside.exists()
    shutil.rmtree(path / "parts")
    (path / "parts").symlink_to(tmp_path)
    with pytest.raises(steed.StorageError, match="is a link"):
        steed.connect(path)


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]
    if sys.platform != "linux" or run(command).returncode:
        pytest.skip("this user cannot mount a small disk")
    yield tmp_path
    run(["umount", "--lazy", tmp_path])


def noise(count):
    random = Random(count)
    return [{"n": n, "text": random.randbytes(500).hex()} for n in range(count)]


def test_a_full_disk(small_disk):
    with steed.connect(small_disk / "db") as db:
        db.insert("t", OLD)
        db.insert("large", noise(600))
        changes = [lambda: db.insert("t", noise(3000))]
        for is_brimful in (False, True):
            for change in changes:
                with pytest.raises(steed.StorageError, match="free some space"):
                    change()
                with steed.connect(small_disk / "db") as other:
                    assert_holds(other, OLD)
                    assert other.check().ok
            if not is_brimful:
                with pytest.raises(OSError, match="No space"):
                    (small_disk / "filler").write_bytes(bytes(1 << 20))
                changes += [
                    lambda: db.table("t").convert("row"),
                    lambda: db.sql("DELETE FROM t WHERE n = 1"),
                    lambda: db.sql("CREATE VIEW v AS SELECT 1"),
                ]
        db.sql("DROP TABLE large")
        db.insert("t", noise(300))
        assert_holds(db, OLD + noise(300))
