"""Documents, and any subset of their paths, come back exactly as they went in."""

import io
from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.documents import documents, numbered, random_document, seeded
from tests.support.oracle import assert_same, dump_lines, path_text, paths_in, project
from tests.support.routes import EVERY_ROUTE, assert_holds, connect, exported, part_files


@EVERY_ROUTE
@seeded(30)
@given(st.lists(st.lists(documents, max_size=5), min_size=1, max_size=3), st.booleans())
def test_imports_and_inserts_append(route, batches, ascii_only):
    with connect(route) as db:
        for batch in batches:
            db.import_json("t", io.BytesIO(dump_lines(batch, ascii_only)))
            db.insert("t", batch)
        assert_holds(db, [document for batch in batches for document in batch * 2])


@EVERY_ROUTE
@pytest.mark.parametrize("seed", range(4))
def test_deep_ragged_documents(db, write, seed):
    random = Random(seed)
    expected = [random_document(random, 2 + seed) for _ in range(160)]
    db.import_json("t", write(dump_lines(expected[:100], ascii_only=seed % 2)))
    db.insert("t", expected[100:])
    assert_holds(db, expected)


@EVERY_ROUTE
@pytest.mark.parametrize("seed", range(3))
def test_subsets_of_paths(db, seed):
    random = Random(seed)
    stored = [random_document(random, 3 + seed) for _ in range(50)]
    db.insert("t", stored)
    known = sorted(paths_in(stored))
    for _ in range(12):
        paths = random.sample(known, random.randint(1, 4))
        expected = [project(document, paths) for document in stored]
        texts = list(map(path_text, paths))
        assert_same(db.table("t").documents(texts), expected)
        assert_same(exported(db.table("t"), ",".join(texts)), expected)


@EVERY_ROUTE
def test_containers_on_the_way_stay_and_scalars_go(db):
    db.insert("t", [{"a": [1, {"b": 2, "c": 3}, {"c": 4}, [None, {"b": []}]]}, {"a": 5}, {"a": {}}])
    expected = [{"a": [{"b": 2}, {}, [{"b": []}]]}, {}, {"a": {}}]
    assert_same(db.table("t").documents("a.b"), expected)


@EVERY_ROUTE
def test_null_missing_and_empty_all_differ(db):
    empty = [None, {}, [], [[]], [{}], [None], [[], []], [[], None, {}], {"a": None}, {"a": {}}]
    expected = [{}, *({"a": value} for value in empty), {}]
    db.insert("t", expected)
    assert_holds(db, expected)


def count_kinds(value, path, counts):
    names = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}
    counts[path, "null" if value is None else names[type(value)]] += 1
    if isinstance(value, dict):
        for key, item in value.items():
            count_kinds(item, f"{path}.{key}".lstrip("."), counts)
    elif isinstance(value, list):
        for item in value:
            count_kinds(item, f"{path}[*]", counts)


@EVERY_ROUTE
def test_schema_counts_each_kind_and_keeps_its_ids(db):
    first, second = numbered(40), [{"n": "x", "in": [[None, True], 1]}, {"new": {}}]
    db.insert("t", first)
    before = {(node.id, node.path, node.kind) for node in db.table("t").schema}
    db.insert("t", second)
    schema = db.table("t").schema
    counts = Counter()
    for document in first + second:
        count_kinds(document, "", counts)
    del counts["", "object"]
    assert {(node.path, node.kind): node.count for node in schema} == counts
    assert before < {(node.id, node.path, node.kind) for node in schema}
    general = {(node.path, node.kind) for node in schema if not node.simple}
    second_arrays = {("in[*]", "array"), ("in[*].y", "array")}
    assert general == second_arrays | {("in[*][*]", "null"), ("in[*][*]", "boolean")}


def test_the_routes_do_store_differently(tmp_path):
    sizes = {}
    for route in ("default", "general", "tiny", "row", "both"):
        with connect(route, tmp_path / route) as db:
            db.insert("t", numbered(70))
        sizes[route] = [file.stat().st_size for file in part_files(tmp_path / route)]
        with connect("default", tmp_path / route) as db:  # A part says how it was written.
            assert_holds(db, numbered(70))
    assert len(sizes["tiny"]) >= 10
    assert len({tuple(found) for found in sizes.values()}) == len(sizes)
