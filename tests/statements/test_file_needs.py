"""Reading only some keys or documents of a file changes no answer."""

import json

import pytest

import steed
from steed.sql.dialect import parse
from steed.sql.file_needs import documents_needed, keys_needed

DOCUMENTS = [
    {"id": i, "g": i % 2, "user": {"name": f"n{i % 3}", "age": i}, "rest": [i]} for i in range(8)
]
VIEWS = {
    "whole": "SELECT * FROM {t}",
    "odd": "SELECT user AS who FROM whole WHERE g = 1",
    "both_": "SELECT * FROM whole UNION SELECT * FROM whole",
}
QUERIES = [
    "SELECT who.age FROM odd LIMIT 2",
    "SELECT * FROM whole",
    "SELECT whole FROM whole",
    "SELECT count(*) FROM both_",
    "SELECT a.id, b.who FROM {t} AS a, odd AS b",
    "SELECT count(*) FROM {t} AS a JOIN {t} AS b USING (g)",
    "SELECT count(*) FROM {t} AS a NATURAL JOIN {t} AS b",
    "SELECT user.* FROM {t}",
    "SELECT * EXCLUDE (g) FROM {t}",
    "SELECT * REPLACE (g + 1 AS g) FROM {t}",
    "WITH c AS (SELECT * FROM {t}) SELECT c FROM c",
    "WITH c AS (SELECT * FROM {t}) SELECT id, [d] FROM c AS d",
    "SELECT s FROM (SELECT * FROM {t}) AS s",
    "SELECT s.* FROM (SELECT * FROM {t}) AS s",
    "SELECT count(*) FROM (SELECT DISTINCT * FROM {t})",
    "SELECT count(*) FROM (FROM {t} INTERSECT FROM {t})",
    "SELECT count(*) OVER () FROM {t} LIMIT 1",
    "SELECT (SELECT max(id) FROM {t}) AS m FROM {t} LIMIT 1",
    "SELECT median(id) FROM {t} LIMIT 1",
    "SELECT id FROM {t} USING SAMPLE 3 (reservoir, 7) LIMIT 2",
    "DESCRIBE {t}",
    "DESCRIBE whole",
    "SUMMARIZE whole",
]


@pytest.mark.parametrize("query", QUERIES)
def test_a_file_answers_as_a_table_does(write, query):
    path = write("\n".join(map(json.dumps, DOCUMENTS)), "t.jsonl")
    answers = []
    for source in ("t", f"'{path}'"):
        with steed.connect(threads=1) as db:
            db.insert("t", DOCUMENTS)
            for name, text in VIEWS.items():
                db.sql(f"CREATE VIEW {name} AS {text.format(t=source)}")
            answers.append(list(db.sql(query.format(t=source))))
    assert answers[0] == answers[1] != []


def test_a_star_that_only_passes_documents_on_costs_nothing():
    inner = "SELECT * FROM 'f.json' WHERE g = 1"
    for text, views in [
        ("SELECT id FROM v", [parse(inner)]),
        (f"SELECT id FROM ({inner})", []),
        (f"WITH v AS ({inner}) SELECT id FROM v", []),
    ]:
        assert set(keys_needed(parse(text), views)) == {"id", "g"}
    assert documents_needed(parse("SELECT id FROM 'f.json' LIMIT 2 OFFSET 1")) == 3


def test_views_that_double_are_refused_before_they_explode(db):
    db.sql("CREATE VIEW v0 AS SELECT 1 AS a")
    with pytest.raises(steed.QueryError, match="more than 1,000 times"):
        for i in range(6):
            db.sql(f"CREATE VIEW v{i + 1} AS {' UNION ALL '.join([f'FROM v{i}'] * 11)}")
