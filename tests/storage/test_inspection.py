"""`Table.inspect` accounts for a table's bytes, and names how each path is stored."""

from random import Random

import pytest

import steed
from tests.support.routes import EVERY_LAYOUT, EVERY_STORED_FORM, connect, part_files


def sample(count=4000):
    random = Random(1)
    return [
        {
            "id": n,
            "same": 7,
            "byte": random.randrange(256),
            "body": random.randbytes(60).hex(),
            "user": {"name": random.randbytes(12).hex(), "lang": random.choice(["en", "ja"])},
            "users": [random.getrandbits(16) for _ in range(n % 3)],
            "grid": [[random.getrandbits(8)] * (n % 2)],
        }
        | ({"half": None} if random.random() < 0.5 else {})
        | ({"rare": None} if n % 500 == 0 else {})
        for n in range(count)
    ]


SAMPLE = sample()


@EVERY_STORED_FORM
def test_the_bytes_add_up_and_the_largest_come_first(route, tmp_path):
    with connect(route, tmp_path / "db") as db:
        db.insert("t", SAMPLE[:3000])
        db.insert("t", SAMPLE[3000:])
        table = db.table("t")
        found, layout, schema = table.inspect(), table.layout, table.schema
    assert [(part.layout, part.documents) for part in found.parts] == [
        (layout, 3000),
        (layout, 1000),
    ]
    on_disk = {file.name: file.stat().st_size for file in part_files(tmp_path / "db")}
    assert {part.file: part.bytes for part in found.parts} == on_disk
    assert {(info.path, info.kind) for info in found.paths} == {(n.path, n.kind) for n in schema}
    assert len(found.paths) == len(schema) * (2 if layout == "both" else 1)
    sizes = [info.bytes for info in found.paths]
    assert sizes == sorted(sizes, reverse=True)
    assert found.paths[0].path == "body"
    # The rest is footers, and the records' sizes.
    assert 0.97 < sum(sizes) / sum(on_disk.values()) <= 1


def encodings(db):
    db.insert("t", SAMPLE)
    return {info.path: info.encoding for info in db.table("t").inspect().paths}


def test_encodings_of_columns(db):
    found = encodings(db)
    assert found["id"] == "always present, even steps"
    assert found["same"] == "always present, constant"
    assert found["byte"] == "always present, 8-bit offsets from the least"
    assert found["user.lang"] == "always present, dictionary"
    assert found["users"] == "always present, element starts"
    assert (found["half"], found["rare"]) == ("bitmap", "position list")
    assert [path for path in found if "Dremel" in found[path]] == ["grid[*][*]"]


@pytest.mark.parametrize("route", ["general"])
def test_the_general_route_gives_every_path_levels(db):
    assert all("levels" in encoding for encoding in encodings(db).values())


@pytest.mark.parametrize("route", ["row"])
def test_rows_have_one_encoding(db):
    assert set(encodings(db).values()) == {"records"}


@EVERY_LAYOUT
def test_a_path_selects_what_lies_under_it(db, layout):
    db.insert("t", SAMPLE[:200], layout=layout)
    table = db.table("t")
    for path, under in (
        ("user", {"user", "user.name", "user.lang"}),
        ("user.lang", {"user.lang"}),
        ("grid", {"grid", "grid[*]", "grid[*][*]"}),
    ):
        assert table.inspect(path).paths == [i for i in table.inspect().paths if i.path in under]
    with pytest.raises(steed.QueryError, match="no field"):
        table.inspect("user.nope")


@EVERY_LAYOUT
def test_overflow_keys_are_accounted_for(db, layout):
    random = Random(1)
    db.insert("t", [{"m": {random.randbytes(20).hex(): n}} for n in range(30_000)], layout=layout)
    found = db.table("t").inspect()
    assert (found.paths[0].path, found.paths[0].kind) == ("m.*", "key")
    assert 0.9 < sum(info.bytes for info in found.paths) / found.parts[0].bytes <= 1


@EVERY_LAYOUT
@pytest.mark.parametrize("documents", [[], [{}]], ids=["no documents", "no keys"])
def test_an_empty_table(db, layout, documents):
    db.insert("t", documents, layout=layout)
    found = db.table("t").inspect()
    assert (len(found.parts), found.paths) == (len(documents), [])
