import gc
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from time import sleep

import psutil
import pytest
from distributed import Client, Event, LocalCluster, Status

import steed
from steed.cluster import connection, identity, sharing
from steed.cluster.worker import worker_memory
from steed.execution.jobs import Control, Job
from steed.model.errors import DataError
from steed_ext.memory import bytes_in_use

SCRIPT = """
import steed, sys
print("top", flush=True)
db = steed.connect(cluster="local", threads=1)
print(db.import_json("t", sys.argv[1]).documents, flush=True)
input()
"""


def test_tasks_run_in_other_processes(cluster, db):
    cluster.check(db._store)
    futures = [cluster.client.submit(os.getpid, workers=[w], pure=False) for w in cluster.slots()]
    assert len({os.getpid(), *map(cluster.result, futures)}) == 3


def test_a_task_keeps_within_its_workers_memory(cluster):
    limit = cluster.result(cluster.client.submit(lambda: worker_memory().limit))
    assert 1 << 30 < limit < 2 << 30


def test_a_paused_worker_gives_up_its_cache(cluster):
    """Dask resumes it only once its memory has fallen."""

    def set_status(status):
        cluster.client.run(lambda dask_worker: setattr(dask_worker, "status", status))

    def held():
        return sum(cluster.client.run(bytes_in_use).values())

    with steed.connect(cluster=cluster.client) as db, Job(Control(), timeout=30) as job:
        db.insert("t", [{"a": n} for n in range(100_000)])
        db.sql("SELECT sum(a) FROM t")
        before = held()
        set_status(Status.paused)
        try:
            while held() > before - 800_000:
                job.check()
                sleep(0.02)
        finally:
            set_status(Status.running)


def test_errors_arrive_whole(cluster):
    def fail():
        raise DataError("what", "try", "where")

    with pytest.raises(DataError, match="what\nwhere\nhint: try"):
        cluster.result(cluster.client.submit(fail))


def test_a_timeout_cancels_the_tasks_quietly(cluster, caplog):
    event = Event(client=cluster.client)
    future = cluster.client.submit(event.wait, pure=False)
    with pytest.raises(steed.Interrupted), Job(Control(), timeout=0.01):
        cluster.result(future)
    event.set()
    assert future.cancelled()
    cluster.slots()  # The client's loop has then dealt with it.
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_a_task_that_is_cancelled_elsewhere_is_an_error(cluster):
    future = cluster.client.submit(abs, 1, workers=["absent"], pure=False)
    future.cancel()
    with pytest.raises(steed.Error, match="cancelled"):
        cluster.result(future)


def test_a_client_is_left_open(cluster):
    with steed.connect(cluster=cluster.client) as db:
        assert len(db._cluster.slots()) == 2
    assert cluster.client.status == "running"


def test_local_workers_keep_to_loopback_and_go_with_a_killed_script(write):
    command = [sys.executable, write(SCRIPT, "script.py"), write("{}")]
    env = os.environ | {"PYTHONPATH": str(Path(steed.__file__).parent.parent)}
    with subprocess.Popen(command, stdin=-1, stdout=-1, env=env) as script:
        assert [script.stdout.readline() for _ in range(2)] == [b"top\n", b"1\n"]
        family = psutil.Process(script.pid).children(recursive=True)
        ports = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
        assert {port.laddr.ip for port in ports} == {"127.0.0.1"}
        script.kill()
        assert script.stdout.read() == b""
    while any(map(is_alive, family)):
        sleep(0.01)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_deadly_task_and_a_lost_scheduler(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    before = set(psutil.Process().children())
    with steed.connect(cluster="local", threads=1) as db:
        cluster, (head,) = db._cluster, set(psutil.Process().children()) - before
        with pytest.raises(steed.Error, match="every worker that ran one task died"):
            cluster.result(cluster.client.submit(signal.raise_signal, signal.SIGKILL))
        future = cluster.client.submit(abs, 1, workers=["absent"])
        head.kill()
        for call in (lambda: cluster.result(future), cluster.slots):
            with pytest.raises(steed.Error, match="scheduler is closed or lost"):
                call()


def test_no_workers(monkeypatch, write):
    monkeypatch.setattr(connection, "SECONDS_WITHOUT_WORKERS", 0)
    monkeypatch.setattr(connection, "_HEAD_COUNT_SECONDS", 0)
    options = {"host": "127.0.0.1", "scheduler_port": 0, "protocol": "tcp://"}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, **options) as empty,
        Client(empty, set_as_default=False) as client,
        steed.connect(cluster=client) as db,
    ):
        with pytest.raises(steed.Error, match="no workers"):
            db.import_json("t", write("{}"))
        with pytest.raises(steed.Error, match="no workers"):
            db._cluster.result(client.submit(abs, 1))


def test_an_unreachable_address_makes_no_database(monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "odd://127.0.0.1"):
            with pytest.raises(steed.Error, match=f"cannot reach a Dask scheduler at {address}"):
                steed.connect(tmp_path / "db", cluster=address)
    assert not (tmp_path / "db").exists()


@pytest.mark.parametrize("given", ["", 8786, True])
def test_what_is_no_cluster(given):
    with pytest.raises(steed.UsageError, match="cluster must be"):
        steed.connect(cluster=given)


def test_the_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "steed.cluster.connection")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(steed.UsageError, match=r"steed-db\[cluster\]"):
        steed.connect(cluster="local")


def test_dask_is_not_imported_unasked(write):
    program = (
        "import steed, steed.cli.main, sys; db = steed.connect();"
        "db.import_json('t', sys.argv[1]); db.sql('FROM t').fetchall();"
        "sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, write("{}")], check=True)


@contextmanager
def on_workers(cluster, change):
    """`change` is given a MonkeyPatch in each worker."""

    def apply():
        change(patch := pytest.MonkeyPatch())
        steed.undo = patch.undo

    cluster.client.run(apply)
    try:
        yield
    finally:
        cluster.client.run(lambda: steed.undo())


def hide(path, other):
    """Makes a worker find `other` in the place of `path`, as on another machine."""

    def moved(function):
        return lambda name, *args: function(str(name).replace(str(path), str(other)), *args)

    def change(patch):
        patch.setattr(sharing, "open", moved(open), raising=False)
        for name in ("exists", "isdir"):
            patch.setattr(os.path, name, moved(getattr(os.path, name)))

    return change


@pytest.mark.parametrize("has_joined_late", [False, True])
@pytest.mark.parametrize("case", [*identity.IDENTITY, "no Steed", "absent", "other"])
@pytest.mark.parametrize("is_query", [False, True])
def test_an_unfit_worker(cluster, tmp_path, write, case, has_joined_late, is_query):
    path = tmp_path / "db"

    def work(db):
        return db.sql("SELECT sum(a) FROM old") if is_query else db.import_json("t", write("{}"))

    change, expected = {
        "no Steed": (
            lambda patch: [
                patch.setitem(sys.modules, f"steed.cluster.{name}", None)
                for name in ("identity", "worker")
            ],
            "worker .*cannot load",
        ),
        "absent": (hide(path, tmp_path / "absent"), f"worker .* cannot see {path}"),
        "other": (hide(path, tmp_path), f"worker .* has a different directory at {path}"),
    }.get(case) or (
        lambda patch: patch.setitem(identity.IDENTITY, case, "0"),
        f"worker .* has {case} 0, and this client has",
    )
    with steed.connect(path, cluster=cluster.client) as db:
        db.insert("old", [{"a": 1}])
        if has_joined_late:  # Then the tasks are the first to find out.
            db._cluster.check(db._store)
        with on_workers(cluster, change), pytest.raises(steed.Error, match=expected):
            work(db)
        assert db.tables() == ["old"]


def test_a_late_worker_with_another_database_is_named(cluster, tmp_path):
    steed.connect(other := tmp_path / "other").close()
    with steed.connect(path := tmp_path / "db") as db, on_workers(cluster, hide(path, other)):
        mark = sharing.Mark(path, path / "catalog.sqlite")
        with (
            pytest.raises(steed.Error, match=f"has a different directory at {path}"),
            cluster.group("query", db._store, mark),
        ):
            raise steed.CorruptionError("a part is missing")


def test_a_segment_that_is_added_is_checked(cluster, tmp_path):
    with steed.connect(tmp_path / "db", cluster=cluster.client) as db:
        db._cluster.check(db._store)
        db.add_segment(disk := tmp_path / "disk")
        change = hide(disk, tmp_path / "absent")
        with on_workers(cluster, change), pytest.raises(steed.Error, match=f"cannot see {disk}"):
            db._cluster.check(db._store)


@pytest.mark.parametrize(("other", "expected"), [("b", "a different file at"), ("c", "cannot see")])
def test_an_input_that_workers_lack(cluster, write, other, expected):
    path = write('{"a": 1}', "a")
    change = hide(path, write('{"a": 2}', "b").with_name(other))
    with (
        steed.connect(cluster=cluster.client) as db,
        on_workers(cluster, change),
        pytest.raises(steed.InputError, match=f"{expected} {path}"),
    ):
        db.import_json("t", path)


def test_a_scheduler_of_another_version(cluster, monkeypatch):
    monkeypatch.setitem(identity.IDENTITY, "Steed", "0")
    with pytest.raises(steed.Error, match="the scheduler has Steed"):
        steed.connect(cluster=cluster.client.scheduler.address)
