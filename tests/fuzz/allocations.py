"""Fails each of the kernels' allocations in turn, through imports, exports and queries.

    python -m tests.fuzz.allocations [--turns MOST] [--queries MOST] [--seed SEED]

Each job must say that it is out of memory, or give the right answer. Nothing may leak or be
swallowed, and the same connection must then do the job.
"""

import argparse
import gc
import io
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import patch

import pyarrow

import steed
from steed_ext.memory import bytes_in_use, fail_allocation
from tests.fuzz import specimens
from tests.sql import modes
from tests.sql.test_sql_golden import FILES, read_blocks
from tests.support.routes import LAYOUTS, exported_text

_NEVER = 1 << 60


class Sweep:
    def __init__(self, directory, most_turns, seed=0):
        self.directory = directory
        self.most_turns = most_turns
        self.random = Random(seed)
        self.tally = Counter()

    def job(self, name, original, work, look=None, threads=1):
        """`work` gives an answer; or it changes the database, and `look` gives what that holds."""

        def connect():
            if look is None:
                return steed.connect(original, threads=threads)
            shutil.rmtree(copy := self.directory / "copy", ignore_errors=True)
            return steed.connect(shutil.copytree(original, copy), threads=threads)

        def outcome(db, turn):
            fail_allocation(turn)
            try:
                answer = repr(work(db))
            except steed.Error as error:
                assert "out of memory" in str(error), error
                answer = None
            finally:
                left = fail_allocation(0)
            return look(db) if look and answer else answer, turn - left

        def attempt(turn):
            with connect() as db:
                answer, _ = outcome(db, turn)
                if look and answer is None:
                    assert look(db) == before, "the table changed"
                again = answer if look and answer else outcome(db, 0)[0]
            assert answer in (None, right), "a wrong answer"
            assert again == right, "a wrong answer afterwards"
            return "refused" if answer is None else "unharmed"

        with connect() as db:
            before = look and look(db)
            right, count = outcome(db, _NEVER)
        del db
        gc.collect(1)
        turns = self.random.sample(range(1, count + 1), min(count, self.most_turns))
        for turn in sorted(turns):
            swallowed, held = [], bytes_in_use()
            try:
                with patch("sys.unraisablehook", swallowed.append):
                    self.tally[attempt(turn)] += 1
                assert not swallowed, f"swallowed in {swallowed[0].object}"
                for generation in (1, 2):  # A full collection is slow.
                    if bytes_in_use() > held:
                        gc.collect(generation)
                assert bytes_in_use() <= held, "a leak"
            except Exception:
                self.tally["failed"] += 1
                print(f"{name}, allocation {turn}:", traceback.format_exc(-3), flush=True)

    def specimen(self, source, layout):
        specimens.create(path := self.directory / f"{source}-{layout}", source, layout)
        other = LAYOUTS[LAYOUTS.index(layout) - 1]
        readings = specimens.readings(source) | {
            "arrow": lambda db: db.sql("FROM t").to_arrow().to_pydict().keys(),
            "csv": partial(_written, "csv"),
            "parquet": partial(_written, "parquet"),
            "summary": lambda db: db.sql("SUMMARIZE t").fetchall(),
            "inspect": lambda db: db.table("t").inspect(),
            "check": lambda db: str(db.check()).replace(str(path), ""),
            "schema": lambda db: db.table("t").schema,
        }
        changes = {
            "append": lambda db: specimens.append(db, source),
            "compact": lambda db: db.compact(),
            "convert": lambda db: db.table("t").convert(other),
        }
        if source == "json":
            with steed.connect(path) as db:
                text = exported_text(db.table("t")) + b'{"a": 1, "a": [2], "b": "\\u00e9"}\n'
            frame = pyarrow.table({"id": [1, None], "tags": [[{"name": "a"}], []], "text": [*"ab"]})
            changes |= {
                "json": lambda db: db.import_json("t", io.BytesIO(text)),
                "bad": lambda db: db.import_json("t", io.BytesIO(b'{"a":1}\n{\n'), skip_bad=True),
                "frame": lambda db: db.insert("t", frame),
                "select": lambda db: db.sql("INSERT INTO t SELECT id, tags FROM t WHERE id < 9"),
            }
        for name, work in readings.items():
            self.job(f"{path.name}: {name}", path, work)
        for name, work in changes.items():
            threads = self.random.choice((1, 2))
            self.job(f"{path.name}: {name}", path, work, _contents, threads)

    def goldens(self, most_queries):
        found = [(file, b) for file in FILES for b in read_blocks(file) if b.verb == "query"]
        for file, block in self.random.sample(found, min(len(found), most_queries)):
            if not (path := self.directory / file.stem).exists():
                with steed.connect(path) as db:
                    modes.prefer_layout(db, self.random.choice(LAYOUTS))
                    for load in (b for b in read_blocks(file) if b.verb == "load"):
                        modes.load(db, load.argument, load.body, parts=2)
            if work := _repeatable(path, block):
                self.job(block.place, path, work)


def _repeatable(path, block):
    """None if the query needs what earlier ones did, changes something, or is random."""

    def work(db):
        return db.sql(block.sql, block.parameters).fetchall()

    try:
        with steed.connect(path, threads=1, read_only=True) as db:
            return work if repr(work(db)) == repr(work(db)) else None
    except steed.Error:
        return None


def _written(format, db):
    db.sql("FROM t").write(file := io.BytesIO(), format)
    return file.getvalue()


def _contents(db):
    return exported_text(db.table("t"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--turns", type=int, default=200, help="of each job, chosen at random")
    parser.add_argument("--queries", type=int, default=500, help="from the golden files")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        sweep = Sweep(Path(directory), options.turns, options.seed)
        for form in specimens.FORMS:
            sweep.specimen(*form)
        sweep.goldens(options.queries)
    print(dict(sweep.tally))
    sys.exit(sweep.tally["failed"] > 0)


if __name__ == "__main__":
    main()
