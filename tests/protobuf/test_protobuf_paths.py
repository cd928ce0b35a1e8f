"""Random paths into random messages, in SQL and as subsets, against the documented reading."""

from random import Random

import pytest

from tests.protobuf.library import SYNTAXES, every_feature, is_map, value_field
from tests.protobuf.random_messages import random_message
from tests.protobuf.reading import as_json, is_plain, keys_of, read, read_value
from tests.protobuf.tables import column, exported_wires, load
from tests.support.oracle import assert_same, path_text, paths_in, project
from tests.support.routes import EVERY_LAYOUT, exported

MISSING = object()

pytestmark = [pytest.mark.parametrize("syntax", SYNTAXES), EVERY_LAYOUT]


@pytest.fixture
def random(syntax, layout):
    return Random(f"{syntax} {layout}")


@pytest.fixture
def documents(db, syntax, layout, random):
    kind = every_feature(syntax)
    messages = [random_message(random, kind) for _ in range(30)]
    for start in (0, 3):  # The first part lacks most paths.
        load(db, kind, messages[start : 3 if start == 0 else None], layout=layout)
    return [read(message) for message in messages]


def declared_path(random, descriptor):
    """The keys, and what the last reads as if it is unset. It may never have occurred."""
    keys = keys_of(descriptor)
    holders = [key for key, field in keys.items() if field.message_type]
    key = random.choice(holders if holders and random.random() < 0.5 else list(keys))
    field, steps = keys[key], (key,)
    inner = value_field(field).message_type
    if is_map(field) and random.random() < 0.7:
        steps += (random.choice(["0", "1", "a", "-1", "true"]),)
    elif is_map(field):
        inner = None
    if inner and inner.fields and not is_plain(inner) and random.random() < 0.9:
        rest, default = declared_path(random, inner)
        return steps + rest, default
    return steps, read_value(field, field.default_value) if field.has_default_value else MISSING


def flat(value):
    if isinstance(value, list):
        return [inner for item in value for inner in flat(item)]
    return [] if value is MISSING else [value]


def follow(value, path, default):
    if not path:
        return value
    if isinstance(value, list):
        return flat([follow(item, path, default) for item in value])
    if not isinstance(value, dict):
        return MISSING
    return follow(value.get(path[0], default if len(path) == 1 else MISSING), path[1:], default)


def test_paths_in_sql(db, syntax, random, documents):
    for _ in range(40):
        path, default = declared_path(random, every_feature(syntax).DESCRIPTOR)
        text = path_text(path)
        values = [follow(document, path, default) for document in documents]
        expected = [
            {text: [None if value is MISSING else value, follow(d, path, MISSING) is MISSING]}
            for value, d in zip(values, documents, strict=True)
        ]
        rows = db.sql(f"SELECT {text} AS a, {text} IS MISSING AS b FROM t").fetchall()
        assert_same([{text: list(row)} for row in rows], expected)

        # An equality is what statistics prune by, and a default is in no statistics.
        plain = [value for value in values if value is not MISSING]
        if plain and {type(value) for value in plain} in ({int}, {str}, {bool}, {bytes}):
            wanted = random.choice(plain)
            query = f"SELECT count(*) FROM t WHERE {text} = ?"
            assert column(db, query, [wanted]) == [plain.count(wanted)], (text, wanted)


def test_subsets_of_paths(db, syntax, random, documents):
    known = sorted(set().union(*map(paths_in, documents)))
    table = db.table("t")
    for _ in range(8):
        paths = random.sample(known, random.randint(1, 4))
        paths = [path[: random.randint(1, 5)] for path in paths]
        texts = [path_text(path) for path in paths]
        expected = [project(document, paths) for document in documents]
        assert_same(table.documents(texts), expected)
        assert_same(exported(table, texts), as_json(expected))


def test_a_subset_of_fields_as_protobuf(db, syntax, random, documents):
    kind = every_feature(syntax)
    keys = random.sample(list(keys_of(kind.DESCRIPTOR)), 6)
    wires = exported_wires(db.table("t"), paths=[path_text([key]) for key in keys])
    blank = read(kind())
    expected = [blank | project(document, [(key,) for key in keys]) for document in documents]
    assert_same([read(kind.FromString(wire)) for wire in wires], expected)


def test_whole_documents_as_arrow(db, documents):
    table = db.sql("SELECT * FROM t").to_arrow()
    table.validate(full=True)
    assert table["id"].to_pylist() == [document.get("id") for document in documents]
