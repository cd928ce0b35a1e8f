"""Each way to change a table, beside what it must do to a plain list of documents."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from steed.ingest import shredder
from steed.storage.segments import MARKER
from tests.support.oracle import dump_lines

# So that a few documents make several parts, and single ones are small enough to be merged.
SMALL_PARTS = (shredder, "PART_DOCUMENTS", 16)


class Step(NamedTuple):
    run: Callable
    states: list  # The documents of the table `t` after each commit; None if it is gone.


def fresh(documents, count):
    start = documents[-1]["n"] + 1 if documents else 0
    return [{"n": n, "v": 0, "in": [{"x": str(n)}][: n % 2]} for n in range(start, start + count)]


def _lines(documents):
    return io.BytesIO(dump_lines(documents))


def importing(old):
    new = fresh(old, 20)
    return Step(lambda db: db.import_json("t", _lines(new)), [old + new])


def inserting(old):
    new = fresh(old, 20)
    return Step(lambda db: db.insert("t", new), [old + new])


def merging(old):
    """One more small part, which is merged with those before it if there are enough."""
    new = fresh(old, 1)
    return Step(lambda db: db.insert("t", new), [old + new])


def committing_often(old):
    new = fresh(old, 12)
    halves = new[:6], new[6:]
    return Step(
        lambda db: db.import_json("t", list(map(_lines, halves)), commit_every="file"),
        [old + halves[0], old + new],
    )


def replacing(old):
    new = fresh(old, 20)
    return Step(lambda db: db.import_json("t", _lines(new), replace=True), [new])


def converting(old):
    following = {"column": "row", "row": "both", "both": "column"}
    return Step(lambda db: db.table("t").convert(following[db.table("t").layout]), [old])


def deleting(old):
    doomed = {document["n"] for document in old[14:33]}
    query = f"DELETE FROM t WHERE n IN ({', '.join(map(str, [-1, *doomed]))})"
    return Step(lambda db: db.sql(query), [[d for d in old if d["n"] not in doomed]])


def updating(old):
    new = [{**d, "v": d["v"] + (d["n"] % 20 == 0)} for d in old]
    return Step(lambda db: db.sql("UPDATE t SET v = v + 1 WHERE n % 20 = 0"), [new])


def compacting(old):
    return Step(lambda db: db.compact("t"), [old])


def dropping(_):
    return Step(lambda db: db.sql("DROP TABLE t"), [None])


def spare_segment(db):
    return db._store.path.with_name(f"{db._store.path.name}-spare")


def resizing(old):
    """Add a segment and give it its share; or, if it is there, remove it."""

    def run(db):
        spare = spare_segment(db)
        if any(segment.directory == str(spare) for segment in db.segments()):
            db.remove_segment(spare)
        else:
            db.add_segment(spare)
            db.rebalance()

    return Step(run, [old])


APPENDS = [importing, inserting, merging, committing_often]
OPERATIONS = [*APPENDS, replacing, converting, deleting, updating, compacting, dropping]


def state_of(db):
    if "t" not in db.tables():
        return None
    documents = list(db.table("t").documents())
    is_ordered = db._store.table("t").placement.primary_index is None
    return documents if is_ordered else sorted(documents, key=lambda document: document["n"])


def assert_sound(db, allowed):
    """It gives the state, which must be one of these."""
    problems = db.check().problems
    assert not problems, problems
    state = state_of(db)
    assert state in allowed, state
    return state


def assert_a_write_cleans_up(db, path):
    db.insert("other", {"n": 1})
    entries = db._store.catalog.state().entries.values()
    parts = [part for entry in entries for part in entry.parts]
    for segment in db.segments():
        listed = {part.file for part in parts if segment.number in part.segments}
        stored = Path(segment.directory).iterdir()
        assert {file.name for file in stored if file.stem != MARKER} == listed
    assert not list(path.glob("locks/write-*"))
    assert len(list(path.glob("locks/read-*"))) <= len(entries)
