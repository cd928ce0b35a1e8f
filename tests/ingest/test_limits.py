"""Input at and past the limits. Each case runs in a capped process, where a crash is a failure."""

import io
import sys

import pytest

import steed
from steed.ingest import shredder
from tests.support.processes import run_capped
from tests.support.routes import connect

DEPTH = 512


def nested(levels, shape):
    """A document of that many levels, itself included."""
    steps = [(b'{"a":', b"}") if step == "o" else (b"[", b"]") for step in shape]
    steps = [(b'{"a":', b"}"), *(steps * levels)[: levels - 1]]
    return b"".join(s[0] for s in steps) + b"1" + b"".join(s[1] for s in reversed(steps)) + b"\n"


def text_of(write):
    write(file := io.BytesIO())
    return file.getvalue()


def deepest_documents(route):
    sys.setrecursionlimit(1000)  # Python's default, whatever the test runner has made of it.
    with connect(route) as db:
        for shape in ("o", "a", "oa"):
            text = nested(DEPTH, shape)
            db.import_json(shape, io.BytesIO(text))
            db.insert(shape, db.table(shape).documents())
            assert text_of(db.table(shape).export) == text * 2
            assert len(db.table(shape).schema) == DEPTH
            assert text_of(db.sql(f"SELECT * FROM {shape}").write_json_lines) == text * 2
            assert text_of(db.sql(f"SELECT DISTINCT x.a FROM {shape} x").write_json_lines) == text
            assert len(db.sql(f"SELECT x.a FROM {shape} x ORDER BY 1").fetchall()) == 2
            assert db.sql(f"SELECT x.a FROM {shape} x").to_arrow().num_rows == 2


def deepest_conversions():
    with steed.connect() as db:
        text = b"".join(nested(DEPTH, shape) for shape in ("o", "a", "oa"))
        db.import_json("t", io.BytesIO(text))
        for layout in ("row", "both", "column"):
            db.table("t").convert(layout)
            assert text_of(db.table("t").export) == text
            assert db.table("t").inspect().paths
        # The key, then each array and its element.
        assert max(entry["d"] for entry in db.table("t").levels("a")) == 2 * DEPTH - 1


def deepest_path(route):
    with connect(route) as db:
        db.import_json("t", io.BytesIO(nested(DEPTH, "o")))
        path = ".".join("a" * DEPTH)
        assert text_of(lambda file: db.table("t").export(file, path)) == nested(DEPTH, "o")
        assert db.sql(f"SELECT sum({path}) FROM t").fetchall() == [(1,)]


def too_deep(levels):
    with steed.connect(threads=2) as db:
        for shape in ("o", "a", "oa"):
            text = nested(levels, shape)
            with pytest.raises(steed.InputError, match="more than 512 levels"):
                db.import_json("t", io.BytesIO(text))
            with pytest.raises(steed.InputError, match="more than 512 levels"):
                db.import_json("t", io.BytesIO(b'{"x":[%s],"r":[]}' % text), root="r")
            summary = db.import_json("t", io.BytesIO(b"{}\n" + text + b"{}\n"), skip_bad=True)
            assert (summary.documents, summary.rejected) == (2, 1)
        cycle = {}
        cycle["a"] = [cycle]
        with pytest.raises(steed.InputError, match="more than 512 levels"):
            db.insert("t", cycle)


class Endless(io.RawIOBase):
    """A document whose string never ends."""

    start = b'{"n":1}\n{"text":"'

    def read(self, size):
        data, self.start = self.start or b"x" * size, b""
        return data


def too_large(threads):
    limit = shredder.MAX_DOCUMENT_BYTES = 2 << 20
    with steed.connect(threads=threads) as db:
        db.import_json("t", io.BytesIO(b'{"text":"%s"}' % (b"x" * (limit - 11))))
        # The limit is on a document, and not on the array that holds them.
        db.import_json("t", io.BytesIO(b"[%s{}]" % (b'{"text":"%s"},' % (b"x" * 999) * 9000)))
        for source in (io.BytesIO(b'{"n":1}\n{"text":"%s"}' % (b"x" * 2 * limit)), Endless()):
            with pytest.raises(steed.InputError, match=r"line 2, .*larger than the limit"):
                db.import_json("t", source)
        assert len(db.table("t")) == 9002


def distinct_keys(line, path, route):
    text = b"".join(line % (i, i) for i in range(300_000))
    with connect(route) as db:
        db.import_json("t", io.BytesIO(text))
        assert text_of(db.table("t").export) == text
        assert len(db.table("t").schema) < 5000
        assert db.sql(f"SELECT sum({path}) FROM t").fetchall() == [(299_999,)]


def one_wide_object(route):
    text = b"{%s}\n" % b",".join(b'"u%d":%d' % (i, i) for i in range(300_000))
    with connect(route) as db:
        db.import_json("t", io.BytesIO(text[:-2] + b"," + text[1:]))
        assert list(db.table("t").documents()) == [{f"u{i}": i for i in range(300_000)}]


def huge_record(route):
    text = b'{"body":"a"}\n{"body":"%s"}\n{"body":"b"}\n' % (b"z" * (40 << 20))
    with connect(route) as db:
        db.import_json("t", io.BytesIO(text))
        assert text_of(db.table("t").export) == text
        assert db.sql("SELECT max(length(body)) FROM t").fetchall() == [(40 << 20,)]


def many_unclosed_lines():
    with steed.connect(threads=2) as db:
        summary = db.import_json("t", io.BytesIO(b'{"a":[\n' * 3000 + b"{}\n"), skip_bad=True)
        assert (summary.documents, summary.rejected) == (1, 3000)


CASES = [
    (deepest_documents, "default"),
    (deepest_documents, "general"),
    (deepest_documents, "row"),
    (deepest_conversions,),
    (deepest_path, "default"),
    (deepest_path, "row"),
    (too_deep, DEPTH + 1),
    (too_deep, 1_000_000),
    (too_large, 1),
    (too_large, 2),
    (distinct_keys, b'{"u%d":%d}\n', "u299999", "default"),
    (distinct_keys, b'{"bets":{"u%d":{"stake":%d}}}\n', "bets.u299999.stake", "default"),
    (distinct_keys, b'{"bets":{"u%d":{"stake":%d}}}\n', "bets.u299999.stake", "row"),
    (one_wide_object, "default"),
    (one_wide_object, "row"),
    (huge_record, "default"),
    (huge_record, "row"),
    (many_unclosed_lines,),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0].__name__}{list(case[1:][-2:])}")
def test_under_caps(case):
    run_capped(*case)
