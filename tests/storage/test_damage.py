"""Damage to stored files, and behind their checksums. `make damage` tries far more."""

import struct

import pytest

import steed
from tests.fuzz import damage
from tests.fuzz.forgery import OpenedPart, put_part
from tests.support.routes import part_files


@pytest.mark.parametrize(("trials", "is_forged"), [(240, False), (90, True)])
def test_random_damage(tmp_path, trials, is_forged):
    tally = damage.run(tmp_path, range(trials), is_forged)
    assert tally["failed"] == 0
    assert tally["noticed"] > trials // 2


_ONE_EXCEPTION = {"a": [1.5] * 8 + [-0.0]}


def _set_entry(node, field, value):
    return lambda part: struct.pack_into("<q", part.directory, 96 * node + 8 * field, value)


def _set_byte(place, value):
    return lambda part: part.pages[0].__setitem__(place, value)


def _deepen(part):
    for parent in range(len(part.nodes()) - 1, 20_000):
        part.tree += struct.pack("<qiIBB", 1, parent, 0, 14, 0)
        part.directory += bytes(96)


@pytest.mark.parametrize(
    ("layout", "document", "change", "cause"),
    [
        ("column", {"a": [None]}, _set_entry(1, 4, 2**31 - 2), "counts do not add up"),
        ("column", {"a": "x"}, _set_entry(1, 3, 2**40), "outside the file"),
        ("column", {"a": 1}, _set_byte(0, 3), "unknown integer width"),
        ("column", {"a": 1}, _set_byte(1, 2), "reach too far back"),
        ("column", {"a": 1.5}, _set_byte(0, 23), "unknown scale"),
        ("column", _ONE_EXCEPTION, _set_byte(-28, 10), "too many exceptions"),
        ("column", _ONE_EXCEPTION, _set_byte(-18, 9), "exception outside"),
        ("column", {"a": {}}, _deepen, "nested too deeply"),
        ("row", {"a": 1}, _set_byte(4, 200), "record is cut short"),
    ],
)
def test_a_forged_part_is_named(tmp_path, layout, document, change, cause):
    with steed.connect(tmp_path) as db:
        db.insert("t", [document], layout=layout)
    (file,) = part_files(tmp_path)
    change(part := OpenedPart(file.read_bytes()))
    put_part(tmp_path, "t", file.name, part.to_bytes())
    with steed.connect(tmp_path) as db, pytest.raises(steed.CorruptionError, match=cause) as caught:
        db.sql("FROM t").fetchall()
    assert str(file) in str(caught.value)
