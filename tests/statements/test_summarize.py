"""SUMMARIZE, against a plain walk of the documents."""

import json
import random
from collections import Counter, defaultdict

import pytest

import steed
from tests.support.routes import EVERY_ROUTE

KINDS = {bool: "boolean", int: "integer", float: "float", str: "string"}
KINDS |= {list: "array", dict: "object", type(None): "null"}


def random_value(rng, depth):
    choice = rng.randrange(7 if depth else 5)
    if choice == 5:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if choice == 6:
        return {key: random_value(rng, depth - 1) for key in rng.sample("abc", rng.randrange(3))}
    number = rng.randrange(-9, 9)
    return [None, number > 0, number, number + 0.5, "xy"[number % 2] * number][choice]


def expected_summary(documents):
    found, within = defaultdict(list), {}

    def visit(path, value, array):
        found[path].append(value)
        within[path] = array
        for item in value if isinstance(value, list) else ():
            visit(f"{path}[*]", item, f"{path}[*]")
        for key, item in value.items() if isinstance(value, dict) else ():
            visit(f"{path}.{key}" if path else key, item, array)

    for document in documents:
        visit("", document, "")
    summary = {}
    for path, values in found.items():
        ranks = {bool: 0, int: 1, float: 1, str: 2}
        uses = Counter((ranks[type(v)], v) for v in values if type(v) in ranks)
        count = sum(value is not None for value in values)
        top = sorted(uses, key=lambda key, uses=uses: (-uses[key], key))[:3]
        summary[path] = {
            "kinds": dict(Counter(KINDS[type(value)] for value in values)),
            "present": len(values) / len(found[within[path]]),
            "count": count,
            "distinct": len(uses) if uses or not count else None,
            "min": min(uses)[1] if uses else None,
            "max": max(uses)[1] if uses else None,
            "commonest": [{"value": key[1], "count": uses[key]} for key in top],
        }
    del summary[""]
    return summary


def summary_of(db, what):
    return {row.pop("path"): row for row in db.sql(f"SUMMARIZE {what}")}


def random_documents():
    rng = random.Random(5)
    return [{key: random_value(rng, 3) for key in rng.sample("pqr", 2)} for _ in range(120)]


@EVERY_ROUTE
def test_random_documents(db):
    db.insert("t", documents := random_documents())
    assert summary_of(db, "t") == expected_summary(documents)


def test_a_file_and_a_table_that_does_not_fit_the_cache(write):
    documents = random_documents()
    path = write("\n".join(map(json.dumps, documents)))
    with steed.connect(memory_limit=8000) as db:
        db.insert("t", documents)
        assert summary_of(db, "t") == summary_of(db, f"'{path}'") == expected_summary(documents)
        assert list(summary_of(db, "t")) == [
            row[0] for row in steed.sql(f"SUMMARIZE '{path}'").fetchall()
        ]


@pytest.mark.parametrize("lead", ["", "m."])
def test_keys_that_are_data_count_under_one_star(db, lead):
    objects = [{"total": i, f"k{i}": {"n": i % 2}} for i in range(1500)]
    db.insert("t", [{"m": o} for o in objects] if lead else objects)
    summary = summary_of(db, "t")
    assert list(summary) == list(dict.fromkeys(node.path for node in db.table("t").schema))
    assert summary[f"{lead}*.n"]["commonest"] == [{"value": v, "count": 750} for v in (0, 1)]
    assert summary[f"{lead}total"]["distinct"] == 1500


def test_twitter_dates_go_by_time(db):
    first, last = "Wed Oct 10 20:19:24 +0000 2018", "Fri Oct 12 20:19:24 +0000 2018"
    db.insert("t", [{"at": last}, {"at": first}])
    assert [summary_of(db, "t")["at"][end] for end in ("min", "max")] == [first, last]
