"""Kills writers at random, and runs many writers and readers at once. `make torture` runs it."""

import argparse
import io
import multiprocessing
import os
import signal
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

import steed
from tests.storage import operations
from tests.support.oracle import dump_lines

WRITERS = READERS = 4


def _steps(seed, state, is_spread):
    """An endless series of changes, each with its name. Small appends get time to pile up."""
    random = Random(seed)
    while True:
        choices = [*operations.OPERATIONS, operations.merging] if state else operations.APPENDS
        operation = random.choice([*choices, *[operations.resizing] * 3 * is_spread * bool(state)])
        if is_spread and operation is operations.dropping:  # The next table would have no fallback.
            continue
        for _ in range(random.choice([1, 6]) if operation is operations.merging else 1):
            step = operation(state or [])
            yield operation.__name__, step
            state = step.states[-1]


def _change_until_killed(path, seed, state, is_spread, reports):
    try:
        with steed.connect(path, threads=2) as db:
            for _, step in _steps(seed, state, is_spread):
                os.write(reports, b".")
                step.run(db)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _spread(path, documents):
    """Make the table, with fallback, on two segments."""
    with steed.connect(path, threads=1) as db:
        db.add_segment(path.with_name(f"{path.name}-second"))
        db.insert("t", documents, fallback=True)


def kill_runs(path, runs, random, is_spread):
    state, hit, seconds = None, Counter(), time.monotonic()
    with steed.connect(path, threads=1) as db:  # So that no child has anything left to import.
        for operation in operations.OPERATIONS:
            step = operation(state or [])
            step.run(db)
            state = step.states[-1]
            seconds, started = time.monotonic(), seconds
    longest = max(10 * (seconds - started), 0.1)
    if is_spread:
        _spread(path, state := operations.fresh([], 40))
    for _ in range(runs):
        seed, (reading, writing) = random.random(), os.pipe()
        if not (child := os.fork()):
            _change_until_killed(path, seed, state, is_spread, writing)
        os.close(writing)
        with open(reading, "rb") as reports:
            begun = len(reports.read(1))
            time.sleep(random.uniform(0, longest))
            os.kill(child, signal.SIGKILL)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
            begun += len(reports.read())
        steps = _steps(seed, state, is_spread)
        for _ in range(begun - 1):  # These returned, so they must have lasted.
            state = next(steps)[1].states[-1]
        name, step = next(steps)
        hit[name] += 1
        hit["with a journal left"] += (path / "catalog.sqlite-journal").exists()
        with steed.connect(path, threads=1) as db:
            state = operations.assert_sound(db, [state, *step.states])
            if random.random() < 0.5:  # Or else the next child has that to do.
                operations.assert_a_write_cleans_up(db, path)
    print(f"{runs} kills left the old or the new state: {dict(hit)}")


def _batch(writer, number):
    """A document that stays, and a pair that is updated and deleted together."""
    return [{"w": writer, "n": number, "sign": sign, "v": 0} for sign in (0, 1, -1)]


def _append(db, documents):
    """With one bad line, so that the same commit adds a row to another table."""
    db.import_json("t", io.BytesIO(dump_lines(documents) + b"bad\n"), skip_bad=True)


def _write(path, writer, deadline, resizes):
    random, own, done, longest = Random(writer), [], Counter(), 0.0
    with steed.connect(path, threads=2) as db:
        while (started := time.time()) < deadline or not own:
            action = random.choice(
                ["append"] * 8 + ["delete", "update", "compact"] + ["resize"] * resizes
            )
            if action == "append":
                own += (batch := _batch(writer, done[action]))
                _append(db, batch)
            elif action == "resize":
                operations.resizing([]).run(db)
            elif action == "compact":
                db.compact("t")
            else:
                start = done["append"] - random.randrange(1, 9)
                terms = f"w = {writer} AND sign <> 0 AND n >= {start}"
                hit = [d for d in own if d["sign"] and d["n"] >= start]
                if action == "delete":
                    result = db.sql(f"DELETE FROM t WHERE {terms}")
                    own = [document for document in own if document not in hit]
                else:
                    result = db.sql(f"UPDATE t SET v = v + sign WHERE {terms}")
                    for document in hit:
                        document["v"] += document["sign"]
                assert result.changed == len(hit)
            done[action] += 1
            longest = max(longest, time.time() - started)
    return own, done, longest


_TALLY = """
    SELECT w, count(*) FILTER (sign = 0), max(n) + 1, sum(sign), sum(v),
           (SELECT count(*) FROM steed_rejects)
    FROM t GROUP BY w"""


def _read(path, deadline):
    seen, queries, longest = {}, 0, 0.0
    with steed.connect(path, threads=2, read_only=True, memory_limit=1) as db:
        while time.time() < deadline or not queries:
            early = db.sql("SELECT * FROM t")
            first = list(early)
            for number in range(5):  # A new text is bound afresh, and a known one has a plan.
                started = time.time()
                rows = db.sql(_TALLY + f" LIMIT {queries + 9}" * (number % 2)).fetchall()
                queries, longest = queries + 1, max(longest, time.time() - started)
                assert sum(row[1] for row in rows) == rows[0][-1], "the tables disagree"
                for writer, batches, numbered, signs, values, _ in rows:
                    assert (batches, signs, values) == (numbered, 0, 0), rows
                    assert batches >= seen.get(writer, 0), "time went back"
                    seen[writer] = batches
            assert list(early) == first, "a result changed"
    return queries, longest


def stress(path, seconds, is_spread):
    if is_spread:
        _spread(path, [])
    with steed.connect(path, threads=1) as db:
        _append(db, _batch(-1, 0))
        db.sql(_TALLY).fetchall()
    deadline = time.time() + seconds
    with ProcessPoolExecutor(WRITERS + READERS, multiprocessing.get_context("fork")) as pool:
        writing = [
            pool.submit(_write, path, w, deadline, is_spread and w == 0) for w in range(WRITERS)
        ]
        reading = [pool.submit(_read, path, deadline) for _ in range(READERS)]
        written, read = ([job.result() for job in jobs] for jobs in (writing, reading))
    with steed.connect(path) as db:
        assert db.check().problems == []
        stored = operations.state_of(db)
        for writer, (own, done, longest) in enumerate(written):
            assert [document for document in stored if document["w"] == writer] == own
            print(f"writer {writer}: {dict(done)}, the longest in {longest:.2f} s")
        operations.assert_a_write_cleans_up(db, path)
    for reader, (queries, longest) in enumerate(read):
        print(f"reader {reader}: {queries} queries, the longest in {longest:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--segments", action="store_true", help="with fallback and rebalancing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as made:
        place = Path(made).resolve()
        if options.seconds:
            stress(Path(place, "stress"), options.seconds, options.segments)
        if options.kills:
            setattr(*operations.SMALL_PARTS)
            kill_runs(Path(place, "kills"), options.kills, Random(options.seed), options.segments)


if __name__ == "__main__":
    main()
