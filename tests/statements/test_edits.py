"""DELETE, TRUNCATE and UPDATE, against DuckDB and against a list of dicts."""

import copy
import json
from collections import Counter
from random import Random

import duckdb
import pytest

import steed
from tests.protobuf.library import every_feature
from tests.protobuf.random_messages import random_message
from tests.protobuf.tables import assert_holds_messages
from tests.sql import modes
from tests.support.documents import random_document, random_value

MODES = [
    modes.PLAIN,
    modes.PARALLEL,
    modes.PARALLEL_ROWS,
    modes.BOTH,
    modes.Mode(optimized=False, parts=4, general=True),
]


def text_of(documents):
    """Unlike `==`, it tells 1 from 1.0 and from true, and takes NaN for itself."""
    return [json.dumps(document, sort_keys=True, default=repr) for document in documents]


def documents_in(db, table="t"):
    return list(db.sql(f"SELECT * FROM {table}"))


def count_of(db, text, parameters=None):
    return db.sql(text, parameters).fetchall()[0][0]


def counts(table):
    return {(node.path, node.kind): node.count for node in table.schema if node.count}


def files_in(path):
    return {file.name for file in (path / "parts").iterdir()}


FLAT = [
    "DELETE FROM t WHERE a % 7 = 0",
    "DELETE FROM t AS x WHERE x.b IS NULL AND x.a > 30",
    "DELETE FROM t WHERE a IN (SELECT k FROM u WHERE v > 80)",
    "DELETE FROM t WHERE NOT EXISTS (FROM t AS o WHERE o.b = t.b AND o.a <> t.a) AND a < 9",
    "DELETE FROM t USING u WHERE u.k = t.b AND u.k = 3",
    "DELETE FROM t USING u, u AS w WHERE u.k = t.a AND w.v = u.v + 10 AND w.k = 2",
    "DELETE FROM t USING u RIGHT JOIN (VALUES (20), (4)) w(k) ON u.k = w.k"
    " WHERE t.a = w.k AND u.k IS NULL",
    "WITH old AS (SELECT min(a) AS m FROM t) DELETE FROM t WHERE a = (SELECT m FROM old)",
    "DELETE FROM t WHERE NULL",
    "UPDATE t SET a = b, b = a WHERE a BETWEEN 10 AND 14",
    "UPDATE t SET s = upper(s) || a, b = NULL WHERE s LIKE '%1'",
    "UPDATE t SET (b, s) = (b + 1, 'both') WHERE a IS DISTINCT FROM 11 AND b = 2",
    "UPDATE t AS x SET b = u.v FROM u WHERE u.k = x.a",
    "UPDATE t SET b = (SELECT max(v) FROM u WHERE u.k < t.b)",
    "WITH m AS (SELECT count(*) AS n FROM t) UPDATE t SET b = n FROM m WHERE a > 35",
    "UPDATE t SET s = 'none' WHERE false",
    "TRUNCATE u",
    "DELETE FROM t WHERE a NOT IN (SELECT k FROM u) AND a > 37",
    "DELETE FROM t",
    "UPDATE t SET a = 1",
]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_flat_tables_change_as_duckdbs_do(mode):
    tables = {
        "t": [{"a": n, "b": n % 6 or None, "s": f"s{n}"} for n in range(40)],
        "u": [{"k": n, "v": 10 * n} for n in range(10)],
    }
    with modes.connect(mode) as db, duckdb.connect() as oracle:
        for name, rows in tables.items():
            modes.load(db, name, list(map(json.dumps, rows)), mode.parts)
            oracle.execute(f"CREATE TABLE {name} AS SELECT unnest(?, recursive := true)", [rows])
        for text in FLAT:
            assert db.sql(text).fetchall() == oracle.execute(text).fetchall(), text
            for query in ("FROM t", "SELECT count(*), sum(a), max(s) FROM t WHERE b > 1"):
                assert db.sql(query).fetchall() == oracle.execute(query).fetchall(), text


def with_path_set(document, path, value):
    """None if a step meets something that is no object."""
    document = inner = copy.deepcopy(document)
    for key in path[:-1]:
        if inner.get(key) is None:
            inner[key] = {}
        inner = inner[key]
        if not isinstance(inner, dict):
            return None
    inner[path[-1]] = value
    return document


def count_kinds(value, found):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            count_kinds(item, found)
    found[type(value) if isinstance(value, dict | list | str | bool | None) else "number"] += 1


@pytest.mark.parametrize("is_wide", [False, True], ids=["narrow", "overflow"])
@pytest.mark.parametrize("layout", ["column", "row", "both"])
def test_random_changes(layout, is_wide):
    random, model, serial = Random(f"{layout}{is_wide}"), [], iter(range(10**6))

    def new_document():
        document = random_document(random, 3) | {"n": next(serial)}
        if is_wide and random.random() < 0.4:
            document["wide"] = {f"k{n}": n for n in random.sample(range(3000), 400)}
        return document

    with steed.connect(threads=2) as db:
        for step in range(30):
            action = random.choice(["insert"] * 5 + ["delete", "update", "update", "compact"])
            modulus = random.randrange(1, 6) + (action == "delete")
            where = f"WHERE n % {modulus} = {step % modulus}"
            chosen = [d for d in model if d["n"] % modulus == step % modulus]
            if action == "insert" or not step:
                model += (new := [new_document() for _ in range(random.randrange(1, 6))])
                db.insert("t", new, layout=layout)
            elif action == "compact":
                db.compact()
            elif action == "delete":
                assert count_of(db, f"DELETE FROM t {where}") == len(chosen)
                model = [d for d in model if not any(d is gone for gone in chosen)]
            else:
                path = random.choices("abc", k=random.randrange(1, 4))
                if is_wide and random.random() < 0.4:
                    path = ["wide", f"k{random.randrange(3000)}"]
                value = random_value(random, 2)
                db.sql("DROP TABLE IF EXISTS new")
                db.insert("new", {"v": value})
                quoted = ".".join(f'"{key}"' for key in path)
                text = f"UPDATE t SET {quoted} = new.v, old.copy = t['a'] FROM new {where}"
                changed = {d["n"]: with_path_set(d, path, value) for d in chosen}
                if None in changed.values():
                    with pytest.raises(steed.DataError, match="cannot be set"):
                        db.sql(text)
                else:
                    assert count_of(db, text) == len(chosen)
                    for d in chosen:
                        changed[d["n"]]["old"] = {"copy": d.get("a")}
                    model = [changed.get(d["n"], d) for d in model]
            assert text_of(documents_in(db)) == text_of(model), (step, action)
            # Arrow goes by the shapes, so it fails if these miss a kind.
            assert db.sql("SELECT t['a'] AS a, n FROM t").to_arrow().num_rows == len(model)
            listed = Counter({dict: len(model)})
            kinds = {"object": dict, "array": list, "string": str, "boolean": bool}
            for node in db.table("t").schema:
                listed[(kinds | {"null": type(None)}).get(node.kind, "number")] += node.count
            expected = Counter()
            for document in model:
                count_kinds(document, expected)
            assert listed == expected, (step, action)
        if not is_wide:
            db.insert("afresh", model)
            assert counts(db.table("t")) == counts(db.table("afresh"))


def test_only_the_parts_affected_are_rewritten_and_their_space_returns(tmp_path):
    with steed.connect(tmp_path / "db") as db:
        for start in (0, 10, 20, 30):
            db.insert("t", [{"n": n} for n in range(start, start + 10)])
        for text, gone, new in [
            ("DELETE FROM t WHERE n = 99", 0, 0),
            ("DELETE FROM t WHERE n = 15", 1, 1),
            ("UPDATE t SET m = 1 WHERE n IN (SELECT 5 UNION SELECT 35)", 2, 2),
            ("DELETE FROM t WHERE n >= 30", 1, 0),
            ("TRUNCATE t", 3, 0),
        ]:
            before = files_in(tmp_path / "db")
            db.sql(text)
            after = files_in(tmp_path / "db")
            assert (len(before - after), len(after - before)) == (gone, new), text


def test_a_reader_keeps_its_snapshot(db):
    db.insert("t", [{"n": 1}, {"n": 2}])
    held = db.sql("SELECT n FROM t")
    db.sql("DELETE FROM t WHERE n = ?", [1])
    db.sql("UPDATE t SET n = n + $more", {"more": 5})
    assert (held.fetchall(), documents_in(db)) == ([(1,), (2,)], [{"n": 7}])


def test_delete_notices(db):
    notices = [{"delete": {"status": {"id": n}}} for n in (2, 9)]
    db.insert("tweets", [{"id": 1}, {"id": 2}, *notices, {"id": 3}])
    text = "DELETE FROM tweets WHERE id IN (SELECT delete.status.id FROM tweets)"
    assert "Scan tweets" in str(db.sql(f"EXPLAIN {text}").fetchall())
    assert count_of(db, text) == 1
    assert count_of(db, "DELETE FROM tweets WHERE delete IS NOT MISSING") == 2
    assert documents_in(db, "tweets") == [{"id": 1}, {"id": 3}]
    assert db.sql("SELECT count(delete.status.id) FROM tweets").fetchall() == [(0,)]


def test_set_spells_and_orders_keys_as_the_table_does(db):
    db.insert("t", [{"z": 1, "User": {"b": 1, "a": None}, "t": 0}, {"User": None}, {}])
    db.sql("UPDATE t SET new = t['nope'], user.A.deep = 2, t.user['B'] = z, t.t = [1], z = 'x'")
    first = {"z": "x", "User": {"b": 1, "a": {"deep": 2}, "B": 1}, "t": [1], "new": None}
    rest = first | {"User": {"a": {"deep": 2}, "B": None}}
    assert json.dumps(documents_in(db)) == json.dumps([first, rest, rest])


def test_rows_of_from_may_repeat_if_they_agree(db):
    db.insert("t", [{"n": 1}, {"n": 2}])
    db.insert("u", [{"n": 1, "v": 5}, {"n": 1, "v": 6}])
    assert count_of(db, "UPDATE t SET seen = true FROM u WHERE u.n = t.n") == 1
    assert documents_in(db) == [{"n": 1, "seen": True}, {"n": 2}]


def test_an_update_that_swells_a_part_splits_it(db, monkeypatch):
    db.insert("t", [{"n": n} for n in range(100)])
    monkeypatch.setattr("steed.ingest.pieces.PART_BYTES", 30_000)
    db.sql("UPDATE t SET s = repeat('x', 1000 + n)")
    assert len(db.table("t").inspect().parts) > 2
    assert documents_in(db) == [{"n": n, "s": "x" * (1000 + n)} for n in range(100)]


def test_kinds_that_have_gone_stop_counting_and_paths_stay(db):
    db.insert("t", [{"fee": 1, "who": "x", "tags": ["a"]}])
    db.insert("t", [{"fee": "n/a", "who": {"n": 1}, "tags": [{"t": 1}], "only": {"here": 1}}])
    db.sql("DELETE FROM t WHERE typeof(fee) = 'string'")
    assert str(db.sql("SELECT fee FROM t").to_arrow().schema.types[0]) == "int64"
    assert db.sql("SELECT who.n, tags.t, t.only.here FROM t").fetchall() == [(None, [], None)]
    listed = [(node.kind, node.count) for node in db.table("t").schema if node.path == "fee"]
    assert listed == [("integer", 1)]
    db.sql("UPDATE t SET first = {'a': 1}")
    db.sql("UPDATE t SET first = 2")
    listed = [(node.path, node.kind, node.count) for node in db.table("t").schema]
    assert listed[-2:] == [("first", "integer", 1), ("first.a", "integer", 0)]
    assert db.insert("t", {"fee": "again"}).gained_kinds == ("fee",)


def test_an_emptied_table(db):
    db.insert("t", [{"n": 1, "a": {"b": ["x"]}}, {"n": "two"}])
    assert count_of(db, "TRUNCATE TABLE t") == 2
    assert db.sql("SELECT count(*), max(a.b[0]) FROM t").fetchall() == [(0, None)]
    assert db.sql("FROM t").columns == db.sql("FROM t").to_arrow().column_names == ["n", "a"]
    assert {row[0] for row in db.sql("SELECT count FROM (SUMMARIZE t)").fetchall()} == {0}
    assert [(n.path, n.count) for n in db.table("t").schema] == [
        (path, 0) for path in ("n", "a", "a.b", "a.b[*]")
    ]
    db.sql("INSERT INTO t VALUES (3, 4)")
    assert documents_in(db) == [{"n": 3, "a": 4}]


@pytest.mark.parametrize("text", ["DELETE FROM t WHERE n = act()", "UPDATE t SET n = 7 * act()"])
def test_what_another_connection_does_meanwhile(tmp_path, text):
    with steed.connect(tmp_path / "db") as db, steed.connect(tmp_path / "db") as other:
        db.insert("t", {"n": 1})
        db.create_function("act", lambda: other.insert("t", {"late": 1}).documents)
        assert count_of(db, text) == 1
        kept = [{"n": 7}] * text.startswith("UPDATE")
        assert documents_in(db) == [*kept, {"late": 1}]
        assert counts(db.table("t")) == {(key, "integer"): 1 for d in documents_in(db) for key in d}

        other.sql("CREATE OR REPLACE TABLE t AS SELECT 1 AS n")
        replace = "CREATE OR REPLACE TABLE t AS SELECT 5 AS n"
        db.create_function("act", lambda: count_of(other, replace))
        with pytest.raises(steed.StorageError, match="dropped or replaced meanwhile"):
            db.sql(text)
        assert documents_in(db) == [{"n": 5}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DELETE FROM tt", 'did you mean "t"'),
        ("DELETE FROM v", "is a view"),
        ("EXPLAIN DELETE FROM v", "is a view"),
        ("DELETE FROM 'a.json'", "is a file"),
        ("DELETE t", "needs FROM"),
        ("DELETE FROM t JOIN v ON true", "not supported"),
        ("DELETE FROM t WHERE nope = 1", "no field"),
        ("DELETE FROM t WHERE count(*) > 1", "aggregate"),
        ("DELETE FROM t WHERE m + 1 > 0", "string"),
        ("DELETE FROM t LIMIT 1", "not supported"),
        ("WITH t AS (SELECT 1) DELETE FROM t", "hides"),
        ("TRUNCATE t, t", "one table"),
        ("TRUNCATE t CASCADE", "not supported"),
        ("UPDATE t WHERE n = 1", "needs a table, and SET"),
        ("UPDATE t SET n = 1 RETURNING n", "not supported"),
        ("UPDATE t SET n = 1 WHERE n = 1 WHERE n = 2", "WHERE twice"),
        ("UPDATE t SET n = 1 SET m = 2", "SET twice"),
        ("UPDATE t SET n = 1, N = 2", "n twice"),
        ("UPDATE t SET a.b = 1, a = 2", "both a.b and a"),
        ("UPDATE t SET a = 1, a.b = 2", "both a and a.b"),
        ("UPDATE t SET t = {'n': 1}", "whole documents"),
        ("UPDATE t SET n + 1 = 2", "SET takes"),
        ("UPDATE t SET (n, m) = (1, 2, 3)", "as many values"),
        ("UPDATE t SET n = DEFAULT", "DEFAULT"),
        ("UPDATE t SET n = *", "not supported"),
        ("UPDATE t SET n = sum(n)", "aggregate"),
        ("UPDATE t SET n = row_number() OVER ()", "window"),
        ("UPDATE t SET n = unnest(list)", "unnest"),
        ("UPDATE t SET list[0] = 1", "brackets"),
        ("UPDATE t SET list.x = 1", "list holds arrays"),
        ("UPDATE t SET m.x.y = 1 WHERE n = 2", "m.x.y cannot be set, as m holds strings"),
        ("UPDATE t SET n = m + 1", "string"),
        ("UPDATE t SET n = m + 1 FROM (SELECT 1)", "string"),
        ("UPDATE t SET m = v.n FROM v", "different values"),
        (f"UPDATE t SET {'a.' * 511}b = [[1]]", "nested"),
    ],
    ids=lambda text: text[:40],
)
def test_a_statement_that_fails_changes_nothing(db, text, message):
    documents = [{"n": 1, "m": 1}, {"n": 2, "m": "x", "list": [{}]}]
    for document in documents:
        db.insert("t", document)
    db.sql("CREATE VIEW v AS SELECT n FROM t GROUP BY n")
    with pytest.raises(steed.Error, match=message):
        db.sql(text)
    assert documents_in(db) == documents


@pytest.mark.parametrize("layout", ["column", "row", "both"])
def test_protobuf_messages_stay_as_they_were_stored(db, layout):
    random = Random(layout)
    messages = [random_message(random, every_feature("three")) for _ in range(14)]
    for n, message in enumerate(messages):
        message.id = n
    for start in range(0, 14, 2):
        db.insert("t", messages[start : start + 2], layout=layout)
    assert count_of(db, "DELETE FROM t WHERE id % 3 = 0") == 5  # The first is only a default.
    kept = [message for message in messages if message.id % 3]
    assert_holds_messages(db, kept)
    db.insert("afresh", kept)
    assert counts(db.table("t")) == counts(db.table("afresh"))
    with pytest.raises(steed.QueryError, match="holds Protobuf"):
        db.sql("UPDATE t SET id = 1")
