"""Timeouts, interrupts, progress, and one database on many threads."""

import gzip
import io
import itertools
import os
import pty
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

import steed
from steed import progress
from steed.execution import jobs
from tests.support.processes import SANITIZED

ENDLESS = "SELECT {} FROM range(1000000) AS a(x), range(1000000) AS b(y) WHERE x * y < 0"


@pytest.fixture(params=[1, 3], ids="threads{}".format)
def db(request):
    with steed.connect(threads=request.param) as db:
        for start in range(0, 400, 100):
            db.insert("t", [{"id": i} for i in range(start, start + 100)])
        yield db


@pytest.mark.parametrize(
    "text",
    [
        ENDLESS.format("count(*)"),
        ENDLESS.format("x") + " LIMIT 1",
        "CREATE TABLE u AS " + ENDLESS.format("x"),
        "SELECT max(levenshtein(repeat('a', 20000 + id), repeat('b', 20000))) FROM t",
        "SELECT count(*) FROM t AS a, t AS b, t AS c, t AS d, t AS e",
        "SELECT 1 FROM range(999999) a(x) WHERE EXISTS (FROM range(999999) b(y) WHERE x * y < 0)"
        " LIMIT 1",
    ],
)
def test_a_timeout_stops_a_statement(db, text):
    with pytest.raises(steed.Interrupted, match=r"timeout of 0\.05 s"):
        db.sql(text, timeout=0.05)
    assert db.tables() == ["t"]
    assert db.sql("SELECT count(*) FROM t").fetchall() == [(400,)]


@pytest.mark.parametrize(
    "read",
    [list, steed.Result.fetchall, steed.Result.to_arrow, lambda r: r.write(io.BytesIO(), "csv")],
)
def test_a_timeout_stops_a_reading(read):
    with steed.connect(timeout=2 if SANITIZED else 0.2) as db:
        result = db.sql(ENDLESS.format("x"))
        with pytest.raises(steed.Interrupted):
            read(result)


def test_a_slow_reader_is_not_timed(db, monkeypatch):
    now = [0]
    monkeypatch.setattr(jobs, "monotonic", lambda: now[0])
    ids = []
    for row in db.sql("SELECT id FROM t", timeout=1):
        now[0] += 10
        ids.append(row["id"])
    assert ids == list(range(400))


@pytest.mark.parametrize("timeout", [0, -1, "1", True])
def test_a_bad_timeout_is_refused(db, timeout):
    with pytest.raises(steed.UsageError):
        db.sql("SELECT 1", timeout=timeout)


def test_interrupt_stops_a_query_from_another_thread(db):
    started = threading.Event()
    db.create_function("started", lambda id: started.set() or id)
    text = "SELECT count(*) FROM (SELECT started(id) AS n FROM t), t a, t b, t c, t d WHERE n >= 0"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(db.sql, text)
        assert started.wait(30)
        db.interrupt()
        with pytest.raises(steed.Interrupted, match="interrupted"):
            running.result()
    assert len(db.table("t")) == 400


def test_an_interrupted_import_leaves_nothing(db):
    def documents():
        for i in itertools.count():
            if i == 1000:
                db.interrupt()
            yield {"id": i}

    with pytest.raises(steed.Interrupted):
        db.insert("t", documents())
    assert len(db.table("t")) == 400


def test_one_database_serves_many_threads(db):
    shared = db.sql("SELECT id FROM t WHERE id % 2 = 0")
    failing = db.sql("SELECT 1 // (id - 399) FROM t")

    def work(number):
        for step in range(1, 9):
            db.insert("log", [{"by": number, "step": step}])
            db.sql(f"CREATE OR REPLACE TABLE own{number} AS SELECT * FROM t WHERE id < {step}")
            assert len(db.table(f"own{number}")) == step
            assert db.sql('SELECT count(*) FROM log WHERE "by" = ?', [number]).fetchall() == [
                (step,)
            ]
            assert len(shared.fetchall()) == len(list(shared)) == 200
            with pytest.raises(steed.DataError, match="division"):
                failing.fetchall()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert len(db.table("log")) == 48


@pytest.mark.parametrize(
    ("unit", "amount", "done", "text"),
    [
        ("byte", 250_000_000, 25, "25%  250.0 MB  25.0 MB/s  00:30 left"),
        ("row", 900, 0, "900 rows  90 rows/s  00:10"),
        ("row", 2_000_000, 100, "2.0M rows  200.0k rows/s  00:10"),
    ],
)
def test_progress_gives_rate_and_time_left(unit, amount, done, text):
    job = jobs.Job(jobs.Control())
    job.unit, job.amount, job.done, job.total = unit, amount, done, 100
    assert progress._status(job, 10).text == text


IMPORT = """import steed, sys
steed.connect; import steed.execution.jobs as jobs
jobs.QUIET_SECONDS = jobs._REDRAW_SECONDS = 0
with steed.connect(threads=1, progress=sys.argv[2] == "on") as db:
    db.import_json("t", sys.argv[1])
"""


def _on_terminal(*args):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([sys.executable, "-c", IMPORT, *args], stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                shown += screen.read(4096)
    return shown.decode()


@pytest.mark.parametrize("compressed", [False, True])
def test_progress_shows_on_a_terminal_and_never_in_a_pipe(tmp_path, compressed):

    file = tmp_path / "big.jsonl"
    text = b"".join(b'{"id": "%s"}\n' % os.urandom(40).hex().encode() for _ in range(50_000))
    file.write_bytes(gzip.compress(text, 1) if compressed else text)
    shown = _on_terminal(str(file), "on")
    assert all(word in shown for word in ("Importing t", "%", "B/s", "left"))
    assert _on_terminal(str(file), "off") == ""
    piped = subprocess.run([sys.executable, "-c", IMPORT, file, "on"], capture_output=True)
    assert (piped.returncode, piped.stdout, piped.stderr) == (0, b"", b"")


def test_progress_in_a_notebook_escapes_names(monkeypatch):
    shown = []
    handle = types.SimpleNamespace(update=lambda data, raw: shown.append(data["text/html"]))
    shell = types.SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    display = types.SimpleNamespace(display=lambda *_, **__: handle)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setattr(jobs, "QUIET_SECONDS", 0)
    with steed.connect() as db:
        db.import_json("<b>", io.BytesIO(b"{}"))
    assert "Importing &lt;b&gt; <progress" in shown[0]
    assert shown[-1] == ""
