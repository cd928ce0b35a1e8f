"""Statements that write rows keep to a low memory limit."""

import pyarrow as pa
import pytest

import steed
from steed_ext.memory import bytes_in_use, take_peak


@pytest.mark.parametrize("edit", ["DELETE FROM t USING", "UPDATE t SET s = u.s || u.s FROM"])
def test_many_matches_for_one_document_do_not_pile_up(edit, monkeypatch):
    monkeypatch.setattr("steed.execution.memory.LEAST_ROOM", 0)
    monkeypatch.setattr("steed.execution.memory.LEAST_PIECE", 1 << 20)
    with steed.connect(threads=2, memory_limit="4MB") as db:
        db.insert("t", ({"id": i, "k": i % 2, "s": f"text {i % 2}"} for i in range(3000)))
        before, _ = bytes_in_use(), take_peak()
        assert db.sql(f"{edit} t AS u WHERE t.k = u.k AND u.k = 1").changed == 1500
        assert take_peak() - before < 24 << 20
        left = db.sql("SELECT s, count(*) FROM t GROUP BY ALL ORDER BY s").fetchall()
        assert left == [("text 0", 1500)] + [("text 1text 1", 1500)] * ("SET" in edit)


def test_a_low_limit_makes_smaller_parts_of_a_query(tmp_path):
    with steed.connect(tmp_path) as db:
        db.insert("t", pa.table({"s": [f"{i:05}" * 200 for i in range(20_000)]}))
        assert len(db.table("t").inspect().parts) == 1
    with steed.connect(tmp_path, threads=2, memory_limit="40MB") as db:
        db.sql("CREATE TABLE u AS FROM t")
        assert len(db.table("u").inspect().parts) > 2
        assert db.sql("FROM u").fetchall() == db.sql("FROM t").fetchall()
