"""Input from URLs. Every request goes to a server that the test starts on loopback."""

import gzip
import io
import os
import socket
import sys
import traceback
from random import Random

import fsspec.config
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import steed
from steed.model.urls import mask_secrets, public_name
from steed.storage.catalog import View
from tests.support.oracle import dump_lines
from tests.support.routes import WHOLE_AND_CUT, assert_holds
from tests.support.web import serving

ROWS = [{"n": i, "pad": Random(i).randbytes(2000).hex()} for i in range(100)]
LINES = dump_lines(ROWS, True)
PASSWORD, TOKEN = "hunter2", "sesame"


def as_parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


FILES = {"/a.jsonl": LINES, "/a b.gz": gzip.compress(LINES), "/a.parquet": as_parquet(ROWS)}


@pytest.fixture
def server(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("AWS_"):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "NETRC"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with serving() as running:
        running.files |= FILES
        s3 = {"endpoint_url": f"http://{running.address}", "key": "dummy", "secret": "dummy"}
        monkeypatch.setitem(fsspec.config.conf, "s3", s3)
        yield running


def secret_url(address, path):
    return f"http://ada:{PASSWORD}@{address}{path}?key=a%2F{TOKEN}/b"


def assert_fails(cause, action, *args, **options):
    with pytest.raises(steed.Error, match=cause) as caught:
        action(*args, **options)
    shown = "".join(traceback.format_exception(caught.value))
    assert PASSWORD not in shown and TOKEN not in shown


@WHOLE_AND_CUT
@pytest.mark.parametrize("path", FILES)
def test_an_import_makes_one_request_as_written(db, server, path):
    db.import_json("t", secret_url(server.address, path))
    assert_holds(db, ROWS)
    ((asked, headers),) = server.requests
    assert asked.endswith(f"?key=a%2F{TOKEN}/b") and headers["Authorization"].startswith("Basic")


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("path", FILES)
def test_queries(db, server, path, has_ranges):
    server.has_ranges, url = has_ranges, secret_url(server.address, path)
    assert db.sql(f"SELECT sum(n) FROM '{url}'").fetchall() == [(4950,)]
    if has_ranges and "parquet" in path:
        assert 0 < server.ranged_bytes < len(FILES[path]) / 4
    assert list(db.sql(f"FROM '{url}' LIMIT 2")) == ROWS[:2]


def test_s3_files_globs_and_directories(db, server):
    server.files = {
        "/bucket/logs/1.jsonl": LINES,
        "/bucket/logs/old/2.gz": FILES["/a b.gz"],
        "/bucket/logs/_SUCCESS": b"done",
        "/bucket/day=3/x.parquet": FILES["/a.parquet"],
    }
    for path, copies in [("logs/1.jsonl", 1), ("logs", 2), ("logs/**/*.gz", 1)]:
        db.import_json("t", f"s3://bucket/{path}", replace=True)
        assert_holds(db, ROWS * copies)
    query = "SELECT day, sum(n) FROM 's3://bucket/*/*.parquet' GROUP BY day"
    assert db.sql(query).fetchall() == [(3, 4950)]
    assert_fails("no such file", db.import_json, "t", "s3://bucket/none")
    assert_fails("no file matches", db.import_json, "t", "s3://bucket/*.none")


def test_other_filesystems(db, write):
    assert list(db.sql(f"FROM 'file://{write(LINES).parent}/*.json'")) == ROWS
    assert_fails("not known", db.import_json, "t", f"nonesuch://a:{PASSWORD}@b/c")


@pytest.mark.parametrize("route", ["default", "tiny"])
@pytest.mark.parametrize("path", FILES)
def test_a_body_that_is_cut_short_is_no_bad_record(db, server, path):
    server.cuts_short = True
    url = secret_url(server.address, path)
    assert_fails("download was cut short", db.import_json, "t", url, skip_bad=True)
    assert db.tables() == []


def test_failures_store_nothing(db, server):
    server.files["/private"] = 403
    good = secret_url(server.address, "/a.jsonl")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for url, cause in [
            (secret_url(server.address, "/none"), f"http://{server.address}/none: .*404"),
            (secret_url(server.address, "/private"), "403"),
            (secret_url(f"127.0.0.1:{unheard.getsockname()[1]}", "/a"), "refused"),
            (secret_url("127.0.0.1:port", "/a"), "malformed"),
        ]:
            assert_fails(cause, db.import_json, "t", [good, url])
    assert db.tables() == []


def test_a_missing_extra(db, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert_fails(r"steed-db\[remote\]", db.import_json, "t", secret_url(server.address, "/a"))


def test_secrets_stay_out_of_faults(db, server):
    server.files["/bad"] = b'{"a": 1}\nnonsense\n'
    bad, good = (secret_url(server.address, path) for path in ("/bad", "/a.jsonl"))
    assert_fails("line 2", db.import_json, "t", bad)
    assert_fails("no field", db.sql, f"SELECT m FROM '{good}'")
    assert_fails("line 1", db.sql, f"FROM '{good}' WHERE WHERE")
    assert_fails("no table", db.sql, f'FROM "{good}"')
    assert_fails("not supported", db.sql, f"FROM '{good}' AS t(a)")
    db.import_json("t", bad, skip_bad=True)
    assert db.sql("SELECT file FROM steed_rejects").fetchall() == [
        (f"http://{server.address}/bad",)
    ]


def test_a_view_fetches_nothing(db, server):
    url = secret_url(server.address, "/a.jsonl")
    for query in (f"FROM '{url}'", f"WITH c AS (FROM read_json('{url}')) FROM c"):
        assert_fails("a view cannot read a URL", db.sql, f"CREATE VIEW v AS {query}")
        db._store.catalog.put_view("planted", View(query), True)
        assert_fails("a view cannot read a URL", db.sql, "FROM planted")
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("https://u:p/a?s@h/x?t#f", "https://h/x"),
        ("https://token@h:80/a@b", "https://h:80/a@b"),
        ("https://h:80/a@b?c@d", "https://h:80/a@b"),
        ("zip://a::ftp://u:p@ss@h/x", "zip://a::ftp://h/x"),
        ("logs/a?.json", "logs/a?.json"),
    ],
)
def test_public_names(name, shown):
    assert public_name(name) == shown
    assert mask_secrets(name).replace("*", "") == shown


@pytest.mark.parametrize("status", [206, 300, 302, 304])
def test_an_answer_that_is_not_the_file_replaces_nothing(db, server, status):
    db.insert("t", ROWS)
    server.files["/a"] = status
    url = secret_url(server.address, "/a")
    assert_fails(f"status {status}", db.import_json, "t", url, replace=True)
    assert_holds(db, ROWS)


@pytest.mark.parametrize("path", FILES)
def test_a_body_in_gzip_encoding_must_be_whole(db, server, path):
    server.encoding, url = "gzip", secret_url(server.address, path)
    server.files[path] = gzip.compress(FILES[path])
    db.import_json("t", url)
    server.files[path] = server.files[path][:-2000]
    assert_fails("cut short", db.import_json, "t", url, skip_bad=True)
    assert_holds(db, ROWS)


def test_a_silent_server_does_not_hold_off_a_timeout(db, server):
    server.is_awake.clear()
    url = secret_url(server.address, "/a.jsonl")
    assert_fails("passed its timeout", db.sql, f"FROM '{url}'", timeout=0.2)
