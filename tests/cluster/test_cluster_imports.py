"""The oracle is a local import, which has its own tests."""

import gzip
import io
import json
import os
import signal
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import steed
from steed.cluster import imports
from steed.execution.jobs import checkpoint, current_job
from steed.ingest import pieces
from steed.storage.part_writer import PartWriter
from tests.protobuf.library import class_of
from tests.protobuf.wire_format import framed
from tests.support.routes import exported_text, part_files
from tests.support.web import serving

DOCUMENTS = [{"id": i, "day": i % 3, "text": "é" * (i % 50)} for i in range(600)]
LINES = "".join(json.dumps(document) + "\n" for document in DOCUMENTS).encode()
BAD_LINES = LINES.replace(b'{"id": 77,', b"{oops,").replace(b'{"id": 555,', b'{"id": ]')
ARRAY = json.dumps(DOCUMENTS, indent=1).encode()
SCHEMA = (
    "message M { int64 id = 1; int64 day = 2; string text = 3; } message E { repeated M m = 1; }"
)


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(pieces, "SMALLEST_SHARE", 200)
    monkeypatch.setattr(pieces, "PART_BYTES", len(LINES) // 4)
    monkeypatch.setattr(pieces, "STREAM_BLOCK", 12_000)
    monkeypatch.setattr("steed.cluster.stretches._SCAN_BYTES", 64)


@pytest.fixture
def remote(cluster, tmp_path):
    with steed.connect(tmp_path / "remote.steed", cluster=cluster.client) as database:
        yield database


def attempt(database, method, *args, **options):
    """All that an import shows."""
    try:
        said = replace(getattr(database, method)("t", *args, **options), seconds=0)
    except steed.Error as error:
        return type(error), str(error), database.tables()
    if Path(str(args[0])).suffix == ".parquet":  # Arrow's sizes depend on where it is cut.
        said.bytes = bool(said.bytes)
    lines = exported_text(database.table("t")).splitlines()
    if options.keys() & {"partition_by", "sort_by", "primary_index"}:
        lines.sort()
    own = database._snapshot().names()
    listed = database.sql("SELECT * EXCLUDE (time, stamp) FROM steed_imports").fetchall()
    rejects = list(database.table("steed_rejects").documents()) if "steed_rejects" in own else []
    return said, lines, listed, rejects


@pytest.fixture
def same(remote, monkeypatch):
    """Makes an import on the cluster and locally, and compares all that comes of them."""
    tasks = []
    outcomes = imports._Executor._outcomes
    monkeypatch.setattr(
        imports._Executor, "_outcomes", lambda *args: tasks.append(1) or outcomes(*args)
    )

    def compare(method, *args, least_tasks=2, **options):
        tasks.clear()
        found = attempt(remote, method, *args, **options)
        assert found == attempt(local, method, *args, **options)
        assert len(tasks) >= least_tasks
        assert_no_strays(remote)
        return found

    with steed.connect(threads=1) as local:
        yield compare


def assert_no_strays(database):
    entries = database._snapshot().state.entries.values()
    listed = sorted(part.file for entry in entries for part in entry.parts)
    assert [file.name for file in part_files(database._store.path)] == listed


def messages(framing="varint"):
    return framed([class_of(SCHEMA)(**document) for document in DOCUMENTS], framing)


def parquet(documents=DOCUMENTS):
    pq.write_table(pa.Table.from_pylist(documents), file := io.BytesIO(), row_group_size=50)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (LINES, {}),
        (LINES, {"layout": "both", "commit_every": "file"}),
        (b"\xef\xbb\xbf" + ARRAY, {}),
        (b'{"hits": ' + ARRAY + b"}", {"root": "hits"}),
        (gzip.compress(LINES), {}),
        (LINES.decode().encode("utf-16"), {}),
        (parquet(), {}),
        (LINES, {"partition_by": "day", "sort_by": "text"}),
        (parquet(), {"primary_index": "id"}),
    ],
    ids=[
        "lines",
        "both",
        "array",
        "root",
        "gzip",
        "utf-16",
        "parquet",
        "partitions",
        "parquet-index",
    ],
)
def test_files_import_as_they_do_locally(same, write, monkeypatch, data, options):
    monkeypatch.chdir(write(data, "a").parent)  # Which is not the workers' directory.
    summary, *_ = same("import_json", ["a", write(data, "b")], **options)
    assert summary.documents == 1200


def test_one_large_array_is_shared_out(same, write):
    assert same("import_json", write(ARRAY), least_tasks=4)[0].documents == 600


@pytest.mark.parametrize(
    "data", [b"", parquet()[:-9], gzip.compress(LINES)[:-99], ARRAY[:-99]], ids=range(4)
)
def test_empty_and_broken_files(same, write, data):
    same("import_json", write(data), least_tasks=1)


def test_bad_lines_have_their_numbers(same, write):
    path = write(LINES + BAD_LINES)
    assert "line 678, column 2" in same("import_json", path)[1]
    assert [bad["line"] for bad in same("import_json", path, skip_bad=True)[3]] == [678, 1156]


def test_faults_too_many_for_memory_arrive(same, write):
    path = write(gzip.compress(b"{}\n" + b"{oops}\n" * 9000))
    assert same("import_json", path, skip_bad=True, least_tasks=1)[0].rejected == 9000


@pytest.mark.parametrize("encode", [parquet, lambda d: "\n".join(map(json.dumps, d)).encode()])
def test_a_document_with_no_partition_is_a_bad_record(same, write, encode):
    documents = [d | {"day": "x" if d["id"] == 500 else "1"} for d in DOCUMENTS]
    path = write(encode(documents), f"input.{encode.__name__}")
    load = partial(same, "import_json", path, partition_by="day::INTEGER", least_tasks=1)
    assert "no partition" in load()[1]
    assert load(skip_bad=True)[0].rejected == 1


def test_a_mistyped_index_is_refused(same, write):
    assert 'did you mean "text"' in same("import_json", write(LINES), primary_index="txet")[1]


def test_only_the_rest_of_a_grown_file_is_read(same, write):
    load = partial(same, "import_json", write(LINES + b'{"id":'), skip_imported=True)
    assert "unfinished last line" in str(load()[0].remarks)
    write(LINES + b'{"id": -1}\n' + b'{"id": -2}\n' * 60)
    assert load()[0].documents == 61
    assert load(least_tasks=0)[0].skipped


@pytest.mark.parametrize("framing", ["varint", "u32be", "tfrecord"])
def test_protobuf(same, write, framing):
    data, proto = messages(framing), class_of(SCHEMA)
    paths = [write(data, "a"), write(gzip.compress(data), "b")]
    load = partial(same, "import_protobuf", paths, proto=proto, framing=framing, skip_imported=True)
    assert load(least_tasks=4)[0].documents == 1200
    write(data * 2, "a")
    assert load()[0].documents == 600


def test_protobuf_envelopes_and_placement(same, write):
    envelopes = [class_of(SCHEMA, "E")(m=DOCUMENTS[i : i + 20]) for i in range(0, 600, 20)]
    options = {"proto": class_of(SCHEMA, "E"), "root": "m", "partition_by": "day"}
    assert same("import_protobuf", write(framed(envelopes)), **options)[0].documents == 600


@pytest.mark.parametrize("skip_bad", [False, True])
@pytest.mark.parametrize("flaw", [b"\x02\x1a\x7f", b"\xff" * 11, b"\x7f"], ids=range(3))
def test_bad_protobuf(same, write, flaw, skip_bad):
    path = write(messages() + flaw + (b"" if flaw == b"\x7f" else messages()))
    found = same("import_protobuf", path, proto=class_of(SCHEMA), skip_bad=skip_bad)
    assert found[0] is steed.InputError or found[0].rejected == 1


def test_workers_fetch_urls(same):
    with serving() as server:
        server.files |= {"/a": LINES, "/b": gzip.compress(LINES), "/c": parquet()}
        a, b, c, absent = (f"http://{server.address}/{name}" for name in "abcd")
        assert same("import_json", [a, b], least_tasks=1)[0].documents == 1200
        assert same("import_json", c, least_tasks=1)[0].documents == 600
        assert "404" in same("import_json", [a, absent], least_tasks=1)[1]


def test_what_only_the_client_can_read_is_imported_there(remote):
    remote.import_json("t", io.BytesIO(LINES))
    remote.insert("t", DOCUMENTS)
    assert list(remote.table("t").documents()) == DOCUMENTS * 2


def test_progress_counts_each_byte_once(remote, write, monkeypatch):
    jobs = []
    monkeypatch.setattr(imports, "current_job", lambda: jobs.append(current_job()) or jobs[0])
    remote.import_json("t", write(ARRAY))
    assert (jobs[0].amount, jobs[0].done, jobs[0].total) == (len(ARRAY),) * 3


def after_first_write(cluster, flag, action):
    """Has one worker act once, just after it has written a part."""

    def install():
        written = PartWriter._written

        def then_act(*args):
            PartWriter._written = written
            written(*args)
            try:
                flag.touch(exist_ok=False)
            except FileExistsError:
                return
            action()

        PartWriter._written = then_act
        PartWriter.restore = lambda: setattr(PartWriter, "_written", written)

    cluster.client.run(install)
    return lambda: cluster.client.run(lambda: getattr(PartWriter, "restore", list)())


def test_a_killed_worker_loses_and_doubles_nothing(cluster, remote, write, tmp_path):
    before, flag = set(cluster.slots()), tmp_path / "killed"
    restore = after_first_write(cluster, flag, lambda: os.kill(os.getpid(), signal.SIGKILL))
    remote.import_json("t", write(LINES * 3))
    restore()
    assert flag.exists()
    assert not before <= set(cluster.slots())
    assert list(remote.table("t").documents()) == DOCUMENTS * 3
    assert_no_strays(remote)


def test_an_interrupt_stops_the_tasks_and_leaves_no_file(
    cluster, remote, write, tmp_path, monkeypatch
):
    def spin():
        while True:
            checkpoint()

    def interrupt_once_spinning():
        if flag.exists():
            remote.interrupt()
        checkpoint()

    restore = after_first_write(cluster, flag := tmp_path / "spinning", spin)
    with monkeypatch.context() as patch:
        patch.setattr("steed.cluster.connection.checkpoint", interrupt_once_spinning)
        with pytest.raises(steed.Interrupted):
            remote.import_json("t", write(LINES))
    restore()
    assert part_files(remote._store.path) == []
    for worker in cluster.slots():
        cluster.result(cluster.client.submit(abs, 1, workers=[worker], pure=False))


def test_workers_write_to_every_segment(remote, write, tmp_path):
    remote.add_segment(tmp_path / "disk")
    remote.import_json("t", write(LINES), fallback=True)
    (tmp_path / "disk").rename(tmp_path / "gone")
    assert Counter(d["day"] for d in remote.table("t").documents()) == {0: 200, 1: 200, 2: 200}
