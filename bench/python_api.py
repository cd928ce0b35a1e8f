"""The Python section: documents in and out as dicts, a DataFrame, and the start of a process."""

import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import duckdb
import orjson
import pyarrow as pa

import steed
from bench.engines.base import quoted
from bench.figures import Setup

INSERTED_DOCUMENTS = 50_000
PROCESS_RUNS = 11

# Numbers and strings, with nulls in both, as a user would take them to pandas.
_FRAME_SQL = """SELECT id, retweet_count, in_reply_to_status_id, lang, text,
    t.user.screen_name, t.user.followers_count, t.user.verified FROM t"""
_CHECK_SQL = "SELECT count(*), max(id), sum(t.user.followers_count), max(text) FROM t"
_COUNT_SQL = "SELECT count(*) FROM t"

_Documents = Callable[[], Iterable[object]]


@dataclass
class Race:
    """One job, done by Steed and by a peer."""

    label: str
    peer: str
    agree: bool
    seconds: list[float] = field(default_factory=list)
    peer_seconds: list[float] = field(default_factory=list)

    @property
    def ratio(self) -> float:
        return median(self.peer_seconds) / median(self.seconds)

    def run(self, runs: int, ours: Callable[[], object], theirs: Callable[[], object]) -> "Race":
        """The two take turns, so that a busy moment hurts both alike."""
        for _ in range(runs):
            for action, seconds in ((ours, self.seconds), (theirs, self.peer_seconds)):
                start = perf_counter()
                result = action()
                seconds.append(perf_counter() - start)
                del result
        return self


def measure(setup: Setup, directory: Path) -> Iterator[Race]:
    directory.mkdir()
    ours, theirs = directory / "bench.steed", directory / "bench.duckdb"
    with _steed(setup, ours) as db, _duckdb(setup, theirs) as peer:
        db.import_json("t", setup.file)
        source = f"read_ndjson({quoted(setup.file)}, sample_size = -1)"
        peer.execute(f"CREATE TABLE t AS FROM {source}")
        peer.execute("CHECKPOINT")
        yield _frames(setup, db, peer)
    yield from _reading(setup, ours)
    yield from _inserts(setup, directory)
    yield from _processes(ours, theirs)


def _steed(setup: Setup, path: Path) -> steed.Database:
    return steed.connect(path, threads=setup.threads, memory_limit=2 * setup.cache_bytes)


def _duckdb(setup: Setup, path: Path) -> Any:
    connection = duckdb.connect(path, config={"threads": setup.threads})
    connection.execute("SET enable_progress_bar = false")
    return connection


def _drain(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


def same_items(items: Iterable[object], others: Iterable[object]) -> bool:
    return all(a == b for a, b in zip_longest(items, others, fillvalue=object()))


def _frames(setup: Setup, db: steed.Database, peer: Any) -> Race:
    def ours() -> Any:
        return db.sql(_FRAME_SQL).to_pandas()

    def theirs() -> Any:
        return peer.sql(_FRAME_SQL).df()

    race = Race("to_pandas", "DuckDB's df()", ours().equals(theirs()))
    return race.run(setup.imports, ours, theirs)


def _reading(setup: Setup, path: Path) -> Iterator[Race]:
    def from_file() -> Iterator[object]:
        with setup.file.open("rb", buffering=1 << 20) as file:
            yield from map(orjson.loads, file)

    def newly_opened() -> Iterator[object]:
        with _steed(setup, path) as db:
            yield from db.sql("SELECT * FROM t")

    def race(label: str, ours: _Documents, peer: str, theirs: _Documents) -> Race:
        made = Race(label, f"orjson.loads, {peer}", same_items(ours(), theirs()))
        return made.run(setup.imports, lambda: _drain(ours()), lambda: _drain(theirs()))

    yield race("SELECT * as dicts, first run", newly_opened, "from the file", from_file)
    with _steed(setup, path) as db, setup.file.open("rb") as file:
        yield race("table.documents()", db.table("t").documents, "from the file", from_file)
        lines = file.readlines()
        yield race(
            "SELECT * as dicts, warm",
            lambda: db.sql("SELECT * FROM t"),
            "from memory",
            lambda: map(orjson.loads, lines),
        )


def _inserts(setup: Setup, directory: Path) -> Iterator[Race]:
    """DuckDB takes no dicts. These are its two quick ways to a stored table of them."""
    with setup.file.open("rb") as file:
        documents = list(map(orjson.loads, islice(file, INSERTED_DOCUMENTS)))
    text = directory / "documents.jsonl"

    def through_arrow(peer: Any) -> None:
        # Unlike `from_pylist`, this keeps the keys that the first document lacks.
        peer.from_arrow(pa.Table.from_struct_array(pa.array(documents))).create("t")

    def through_text(peer: Any) -> None:
        with text.open("wb") as file:
            file.writelines(orjson.dumps(d, option=orjson.OPT_APPEND_NEWLINE) for d in documents)
        peer.execute(f"CREATE TABLE t AS FROM read_ndjson({quoted(text)}, sample_size = -1)")

    def race(route: str, load: Callable[[Any], None]) -> Race:
        paths = (directory / f"{load.__name__}-{n}" for n in range(2 * setup.imports + 2))

        def ours(check: bool = False) -> object:
            with _steed(setup, next(paths)) as db:
                db.insert("t", documents)
                return check and db.sql(_CHECK_SQL).fetchall()

        def theirs(check: bool = False) -> object:
            with _duckdb(setup, next(paths)) as peer:
                load(peer)
                return check and peer.sql(_CHECK_SQL).fetchall()

        label, agree = f"insert {len(documents):,} dicts", ours(True) == theirs(True)
        return Race(label, f"DuckDB, through {route}", agree).run(setup.imports, ours, theirs)

    yield race("Arrow", through_arrow)
    yield race("orjson and a file", through_text)


def _processes(ours: Path, theirs: Path) -> Iterator[Race]:
    def output(*arguments: str) -> bytes:
        return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout

    def query() -> bytes:
        return output("-m", "steed", "query", str(ours), _COUNT_SQL)

    def usage() -> bytes:
        return output("-m", "steed", "--help")

    def peer() -> bytes:
        opened = f"duckdb.connect({str(theirs)!r}, read_only=True)"
        return output("-c", f"import duckdb; print({opened}.execute({_COUNT_SQL!r}).fetchone()[0])")

    name = "a process that queries DuckDB"
    agree = list(orjson.loads(query()).values()) == [int(peer())]
    yield Race("steed query", name, agree).run(PROCESS_RUNS, query, peer)
    yield Race("steed --help", name, b"query" in usage()).run(PROCESS_RUNS, usage, peer)
