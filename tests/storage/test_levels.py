"""`Table.levels` against Dremel's striping, written out in plain Python."""

from decimal import Decimal
from random import Random

import pytest

import steed
from tests.support.documents import random_document
from tests.support.oracle import assert_same, path_text, strict
from tests.support.routes import EVERY_ROUTE, EVERY_STORED_FORM

KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "float",
    Decimal: "decimal",
    str: "string",
    dict: "object",
    list: "array",
}


def kind_of(value):
    too_long = type(value) is int and not -(2**63) <= value < 2**63
    return "decimal" if too_long else KINDS[type(value)]


def nodes_in(value, chain=()):
    """A node is the chain of (key, kind) that leads to it. An element's key is None."""
    members = value.items() if isinstance(value, dict) else []
    for key, item in [(None, item) for item in value] if isinstance(value, list) else members:
        node = (*chain, (key, kind_of(item)))
        yield node
        yield from nodes_in(item, node)


def stripe(value, chain, r=0, d=0, arrays=0):
    """The column's entries for a value that has been reached at the levels r and d."""
    if not chain:
        yield {"value": value, "r": r, "d": d}
        return
    (key, kind), rest = chain[0], chain[1:]
    if key is None and value:
        arrays, d = arrays + 1, d + 1
        slots = [(arrays if i else r, item) for i, item in enumerate(value)]
    elif key is not None and key in value:
        slots = [(r, value[key])]
    else:
        slots = []
        yield {"value": None, "r": r, "d": d}
    for level, item in slots:
        if kind_of(item) == kind:
            yield from stripe(item, rest, level, d + 1, arrays)
        else:
            yield {"value": None, "r": level, "d": d}


def keys_of(chain):
    return tuple(key for key, _ in chain if key is not None)


def label(chain):
    """Path and kind, for keys that need no quotes."""
    return "".join("[*]" if key is None else f".{key}" for key, _ in chain)[1:], chain[-1][1]


def with_plain_keys(value):
    if isinstance(value, dict):
        return {k: with_plain_keys(item) for k, item in value.items() if k in ("a", "b", "c")}
    return list(map(with_plain_keys, value)) if isinstance(value, list) else value


@EVERY_ROUTE
@pytest.mark.parametrize("seed", range(2))
def test_random_documents(db, seed):
    random = Random(seed)
    stored = [with_plain_keys(random_document(random, 3 + seed)) for _ in range(30)]
    db.insert("t", stored[:20])
    db.insert("t", stored[20:])
    nodes = {node for document in stored for node in nodes_in(document)}
    leaves = nodes - {node[:-1] for node in nodes}
    paths = sorted({keys_of(leaf) for leaf in leaves})
    for path in [("a",), *random.sample(paths, 5)]:
        under = [leaf for leaf in leaves if keys_of(leaf)[: len(path)] == path]
        expected = {
            label(leaf): [entry for document in stored for entry in stripe(document, leaf)]
            for leaf in under
        }
        found = {}
        for entry in db.table("t").levels(path_text(path)):
            column = (entry.pop("path"), entry.pop("kind")) if under[1:] else label(under[0])
            found.setdefault(column, []).append(entry)
        assert strict(found) == strict(expected)


@EVERY_STORED_FORM
def test_the_example_of_the_dremel_paper(db):
    """The repetition levels are the paper's. Here an array takes three definition levels."""
    english = [{"Code": "en-us", "Country": "us"}, {"Code": "en"}]
    names = [{"Language": english}, {"Url": "B"}, {"Language": [{"Country": "gb"}]}]
    db.insert("t", [{"Name": names}, {"Name": [{"Url": "C"}]}, {"Name": []}, {}])
    found = [tuple(entry.values()) for entry in db.table("t").levels("Name.Language.Country")]
    first = [("us", 0, 7), (None, 2, 6), (None, 1, 3), ("gb", 1, 7)]
    assert found == [*first, (None, 0, 3), (None, 0, 1), (None, 0, 0)]


@EVERY_STORED_FORM
def test_a_column_that_overflows_in_one_part(db):
    stored = [{"m": {"k": [1]}}, {"m": {f"u{i}": i for i in range(1100)} | {"k": [2, 3]}}]
    for document in stored:
        db.insert("t", document)
    chain = (("m", "object"), ("k", "array"), (None, "integer"))
    assert_same(db.table("t").levels("m.k"), [e for d in stored for e in stripe(d, chain)])


@pytest.mark.parametrize("key", ["a.b", "", '"', "x[*]", "*", "é\n"], ids=repr)
def test_odd_keys(db, key):
    db.insert("t", {key: 1, "a": {"b": 2}, "x": [3]})
    assert list(db.table("t").levels(path_text([key]))) == [{"value": 1, "r": 0, "d": 1}]


def test_mistakes_are_reported_at_the_call(db):
    db.insert("t", {"name": 1, "b": 2})
    with pytest.raises(steed.QueryError, match='did you mean "name"'):
        db.table("t").levels("nmae")
    with pytest.raises(steed.UsageError, match="one path"):
        db.table("t").levels("name,b")
