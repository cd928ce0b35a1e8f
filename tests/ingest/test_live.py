"""--commit-every DURATION, on streams that stay open."""

import io
import json
import os
import random
import signal
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

import steed
from steed.ingest import pace
from tests.ingest.test_repeats import PROTO, lines, messages, numbers
from tests.support.processes import ENVIRONMENT, STEED
from tests.support.routes import WHOLE_AND_CUT


def wait_until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.005)


def wait_for(db, count):
    wait_until(lambda: "t" in db.tables() and len(db.table("t")) == count)


@contextmanager
def following(load, every="10ms", **options):
    ends = os.pipe()
    with (
        open(ends[0], "rb") as source,
        ThreadPoolExecutor() as pool,
        open(ends[1], "wb", 0) as sink,
    ):
        yield sink, pool.submit(load, "t", source, commit_every=every, **options)


def gzip_stream():
    packer = zlib.compressobj(wbits=31)
    return lambda data: (
        packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH if data else zlib.Z_FINISH)
    )


@pytest.mark.parametrize("form", ["plain", "gzip", "utf-16-le"])
def test_what_has_arrived_is_committed_in_silence(db, form):
    pack = {"plain": bytes, "gzip": gzip_stream()}.get(form, lambda b: b.decode().encode(form))
    db.insert("t", [{"n": -1}] * 9)
    with following(db.import_json, replace=True) as (sink, result):
        for count, data in enumerate([b"{}\n", b'{"n": 1}\n{"n"', b": 2}", b'\n{\n"n": 3\n}\n'], 1):
            sink.write(pack(data))
            wait_for(db, count)
        sink.write(pack(b""))
    assert (result.result().documents, result.result().commits) == (4, 4)
    assert list(db.table("t").documents()) == [{}, {"n": 1}, {"n": 2}, {"n": 3}]


def test_protobuf_in_silence(db, write):
    data = messages(1, 4)
    with following(db.import_protobuf, proto=write(PROTO, "e.proto")) as (sink, result):
        for count, piece in enumerate([data[:3], data[3:7], data[7:]], 1):
            sink.write(piece)
            wait_for(db, count)
        sink.write(b"\x02\x08\x04\x02\x0f\x00")
    with pytest.raises(steed.InputError, match=r"(?s)byte 13.*4 documents committed"):
        result.result()
    assert numbers(db) == [1, 2, 3, 4]


def test_a_bad_record_keeps_all_before_it(db):
    with following(db.import_json) as (sink, result):
        sink.write(lines(0, 3))
        wait_for(db, 3)
        sink.write(lines(3, 5) + b"oops\n" + lines(5, 6))
        with pytest.raises(steed.InputError, match=r"(?s)line 6, column 1.*5 documents committed"):
            result.result(60)
    assert numbers(db) == list(range(5))


def test_an_open_bracket_holds_nothing_up(db):
    with following(db.import_json, skip_bad=True) as (sink, _):
        sink.write(b'{"n": "cut\n' + lines(0, 1))
        wait_for(db, 1)
    assert db.sql("SELECT line, raw FROM steed_rejects").fetchall() == [(1, '{"n": "cut')]


@WHOLE_AND_CUT
@pytest.mark.parametrize("form", ["lines", "indented", "array", "envelopes", "bad"])
def test_pauses_anywhere_change_nothing(db, monkeypatch, form):
    chance = random.Random(form)
    documents = [{"n": n, "s": "}\n{" * (n % 3), "a": [{"b": n}] * (n % 4)} for n in range(24)]
    texts = [json.dumps(d, indent=0 if form == "indented" else None) for d in documents]
    if form == "bad":
        texts[3::4] = ["retry in 5s", '{"n": "cut', "{oops}", "12", "}", '{"n": tru}']
    if form == "envelopes":
        texts = [
            f'{{"r": [{a},\n{b}], "z": 1}}' for a, b in zip(texts[::2], texts[1::2], strict=True)
        ]
    text = ("[" + ",\n".join(texts) + "]" if form == "array" else "\n".join(texts)).encode()
    options = {"skip_bad": True, "root": "r" if form == "envelopes" else None}
    read, turns = pace._Feed.readinto, iter(range(10**6))

    def halting(feed, buffer):
        return None if next(turns) % 2 else read(feed, buffer[: chance.randint(1, 40)])

    monkeypatch.setattr(pace._Feed, "readinto", halting)
    assert db.import_json("t", io.BytesIO(text), commit_every=1e-9, **options).commits > 5
    db.import_json("whole", io.BytesIO(text), **options)
    assert list(db.table("t").documents()) == list(db.table("whole").documents())
    if form == "bad":
        query = 'SELECT line, raw FROM steed_rejects WHERE "table" = ?'
        assert db.sql(query, ["t"]).fetchall() == db.sql(query, ["whole"]).fetchall()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_commits_what_has_arrived(tmp_path, number):
    os.mkfifo(pipe := tmp_path / "pipe")
    command = [*STEED, "import", tmp_path / "db", "t", pipe, "--commit-every", "1h"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, env=ENVIRONMENT)
    with process, open(pipe, "wb", 0) as sink:
        sink.write(lines(0, 20_000) + b'{"n"')
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert b"20,000 documents committed to t" in process.stderr.read()
    with steed.connect(tmp_path / "db") as db:
        assert numbers(db) == list(range(20_000))


def test_interrupt_commits_what_has_arrived(db):
    with following(db.import_json, "1h") as (sink, result):
        sink.write(lines(0, 20_000))  # More than a pipe holds, so the import has begun.
        db.interrupt()
        with pytest.raises(steed.Interrupted, match="20,000 documents committed"):
            result.result(60)
    assert len(db.table("t")) == 20_000


def test_a_failed_read_keeps_what_came_before(db):
    class Failing(io.BytesIO):
        def read1(self, size):
            if data := super().read1(size):
                return data
            raise ConnectionResetError(104, "Connection reset")

    with suppress(steed.StorageError):
        db.import_json("t", Failing(lines(0, 50)), commit_every="1h")
        pytest.fail("no error")
    assert numbers(db) == list(range(50))


@pytest.mark.parametrize("text", [b"", b"\n\n"])
def test_an_empty_stream_makes_the_table(db, text):
    db.import_json("t", io.BytesIO(text), commit_every="1s")
    assert len(db.table("t")) == 0


@pytest.mark.parametrize("every", ["soon", "0s", -1, True, float("nan"), [1]])
def test_a_wrong_duration(db, every):
    with pytest.raises(steed.UsageError, match="cannot commit every"):
        db.import_json("t", io.BytesIO(), commit_every=every)
