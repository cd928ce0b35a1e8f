"""Databases that an earlier Steed wrote still open, read and grow."""

import shutil

import steed
from steed_ext import kinds as k
from tests.fixtures.make import HERE, PLACED, TYPED, sample_class
from tests.protobuf.tables import assert_holds_messages
from tests.protobuf.wire_format import unframed
from tests.support.oracle import assert_same, load_lines
from tests.support.routes import EVERY_LAYOUT, assert_holds, part_layouts


@EVERY_LAYOUT
def test_a_stored_database(layout, tmp_path):
    documents = load_lines((HERE / "documents.jsonl").read_bytes())
    messages = list(map(sample_class().FromString, unframed((HERE / "messages.bin").read_bytes())))
    with steed.connect(shutil.copytree(HERE / f"{layout}.steed", tmp_path / "db")) as db:
        for name in ("documents", "messages"):
            assert part_layouts(db.table(name))[:2] == [layout] * 2
        trees = [db._store.table(name).tree for name in db.tables()]
        kinds = {tree.node(node)[1] for tree in trees for node in range(len(tree))}
        assert kinds == set(range(k.NIL, k.KEY + 1)) - {k.TRUE}
        for times in (1, 2):
            assert db.check().problems == []
            assert_holds(db, documents * times, "documents")
            assert_same(db.table("typed").documents(), TYPED * times)
            assert_holds_messages(db, messages * times, "messages")
            assert db.sql("SELECT sum(n) FROM numbers").fetchall() == [(780 * times,)]
            assert db.sql("SELECT count(*) FROM messages WHERE mood = 'CALM'").fetchall() == [
                (21 * times,)
            ]
            # A lookup finds these only if the hash, and the text of partitions, have not changed.
            for key in ("a", "é", 1, 2.5):
                found = db.sql("SELECT n FROM placed WHERE key = ? AND half = 1", [key]).fetchall()
                wanted = [(d["n"],) for d in PLACED if (d["key"], d["half"]) == (key, 1)]
                assert sorted(found) == sorted(wanted * times)
            db.insert("placed", PLACED)
            db.import_json("documents", HERE / "documents.jsonl")
            db.insert("typed", TYPED)
            db.import_protobuf("messages", HERE / "messages.bin")
