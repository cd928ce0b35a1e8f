"""Columns shaped to take each encoding, and long enough to cross pages."""

from datetime import datetime, timedelta
from itertools import accumulate, product
from math import inf, nan
from random import Random

import pytest
from zstandard import compress

from steed.ingest import shredder
from tests.support.oracle import assert_same, dump_lines, strict
from tests.support.routes import EVERY_STORED_FORM, assert_holds, exported_text

PAGE = 64 << 10


def integer_columns(random, size):
    columns = {"constant": [7] * size, "ends": [(-(2**63), 2**63 - 1)[i % 2] for i in range(size)]}
    for bits in (1, 2, 3, 4, 5, 8, 9, 16, 17, 24, 32, 33, 40, 48, 56, 57, 64):
        columns[f"frame{bits}"] = [random.getrandbits(bits) - 2 ** (bits - 1) for _ in range(size)]
    for bits in (0, 1, 2, 4, 8, 16, 40):
        steps = [random.getrandbits(bits) + 3 for _ in range(size)]
        columns[f"rising{bits}"] = list(accumulate(steps))
        columns[f"falling{bits}"] = [2**63 - 1 - total for total in accumulate(steps)]
    columns["wrapping"] = [(i * 2**61 + 2**63) % 2**64 - 2**63 for i in range(size)]
    return columns


@pytest.mark.parametrize("route", ["default", "row"])
@pytest.mark.parametrize("size", [1, 2, 8, 9, 10, 63, 64, 65, 1001])
def test_integer_widths(db, size):
    columns = integer_columns(Random(size), size)
    expected = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    db.insert("t", expected)
    assert_holds(db, expected)


@EVERY_STORED_FORM
@pytest.mark.parametrize("size", [31, 32, 33, 64, 65, 2049])
def test_positions_from_one_to_all(db, size):
    random = Random(size)
    expected = [{"all": 1} for _ in range(size)]
    expected[0]["first"] = expected[-1]["last"] = 1
    # A list of positions gives way to a bitmap at one in 32.
    for count in {1, size // 32, size // 32 + 1, size // 2, size - 1}:
        for i in random.sample(range(size), count):
            expected[i][f"in{count}"] = {"x": i} if i % 3 else {}
        for i in random.sample(range(size), count):
            expected[i][f"list{count}"] = [[i] * (i % 3)] * random.choice([0, 1, 2, 40])
    db.insert("t", expected)
    assert_holds(db, expected)


@EVERY_STORED_FORM
@pytest.mark.parametrize("size", [4095, 4096, PAGE - 1, PAGE, PAGE + 1, 2 * PAGE + 1])
def test_runs_that_end_around_a_page(db, size):
    random = Random(size)
    text = random.randbytes(size).hex()[:size]
    expected = [{"text": text, "bytes": list(random.randbytes(size))}, {"bytes": [], "after": 1}]
    db.insert("t", expected)
    assert_same(db.table("t").documents(), expected)


@EVERY_STORED_FORM
def test_long_columns_whole_and_by_the_row(db):
    random = Random(1)
    expected = [
        {
            "n": n,
            "unique": random.randbytes(random.randrange(20)).hex(),
            "few": random.choice(["", "é", "bay", "roan"]),
            "many": f"user{random.randrange(3000)}",
            "float": random.random(),
            "flag": random.random() < 0.5,
            "big": 10**25 + random.randrange(50),
            "grid": [[n] * random.randrange(3) for _ in range(random.randrange(3))],
        }
        for n in range(12_000)
    ]
    db.insert("t", expected)
    # First, while nothing is decoded: a few rows read only some pages.
    for n in (0, 11_999, *random.sample(range(12_000), 5)):
        rows = db.sql("SELECT * FROM t WHERE n = ?", [n])
        assert strict(list(rows)) == strict([expected[n]])
    assert_same(db.table("t").documents(), expected)


@pytest.mark.parametrize("route", ["default", "row"])
def test_more_documents_than_one_part_takes(db):
    expected = [{"n": n, "s": str(n % 70_000)} for n in range((1 << 17) + 2)]
    db.insert("t", expected)
    assert list(db.table("t").documents()) == expected


def test_a_long_column_ends_its_part(db, tmp_path, monkeypatch):
    monkeypatch.setattr(shredder, "PART_COLUMN_VALUES", 100_000)
    expected = [{"points": [n] * 1000} for n in range(400)]
    (tmp_path / "t.jsonl").write_bytes(dump_lines(expected))
    db.import_json("t", tmp_path / "t.jsonl")
    assert len(db.table("t").inspect().parts) > 1
    assert list(db.table("t").documents()) == expected


def bytes_by_path(db):
    return {info.path: info.bytes for info in db.table("t").inspect().paths}


@pytest.mark.parametrize("members", [1, 2, 3, 4, 5])
def test_flat_lists_of_points_with_jumps(db, members):
    random = Random(members)
    expected = []
    for _ in range(40):
        point = [random.getrandbits(64) - 2**63 for _ in range(members)]
        steps = (random.randrange(100) for _ in range(250 * members))
        expected.append(
            {"line": [max(point[i % members] - s, -(2**63)) for i, s in enumerate(steps)]}
        )
    db.insert("t", expected)
    assert_holds(db, expected)
    assert members > 4 or bytes_by_path(db)["line[*]"] < 2 * 10_000 * members


ODD_FLOATS = [-0.0, nan, inf, -inf, 5e-324, 1.7976931348623157e308, 0.1 + 0.2, 2.0**51, -(2.0**52)]


@pytest.mark.parametrize("size", [7, 8, 33, 700])
def test_floats_of_any_places_keep_every_bit(db, size):
    random = Random(size)
    columns = {}
    for places, digits, odd_share in product(range(25), (1, 6, 15, 16), (0, 0.05, 0.5)):
        wholes = (random.randrange(-(10**digits), 10**digits) for _ in range(size))
        columns[f"f{len(columns)}"] = [
            random.choice(ODD_FLOATS) if random.random() < odd_share else float(f"{n}e-{places}")
            for n in wholes
        ]
    db.insert("t", [columns])
    assert_holds(db, [columns])


def test_floats_with_few_places_take_few_bytes(db):
    random = Random(1)
    prices = [random.randrange(60_000) / 100 for _ in range(20_000)]
    db.insert("t", [{"prices": [*ODD_FLOATS, *prices]}])
    assert bytes_by_path(db)["prices[*]"] < 2.1 * len(prices)


def test_numbers_are_written_with_their_shortest_digits(db):
    random = Random(1)
    wholes = [random.randrange(-(10**n), 10**n) for n in range(19) for _ in range(40)]
    wholes += [sign * 10**n + step for n in range(19) for sign in (1, -1) for step in (-1, 0, 1)]
    floats = [float(f"{n}e-{places}") for n in wholes for places in range(12)]
    # Python chooses otherwise between an exponent and zeros.
    floats = [x for x in floats if 0.001 <= abs(x) < 1e15 and x % 10_000]
    db.insert("t", [{"a": [*wholes, -(2**63), *floats]}])
    written = exported_text(db.table("t")).decode()[len('{"a":[') : -len("]}\n")]
    assert written.split(",") == list(map(repr, [*wholes, -(2**63), *floats]))


@pytest.mark.parametrize("width", [7, 8, 9, 16, 23, 64, 255, 256])
@pytest.mark.parametrize("past", [0, 1, 100, 5000])
def test_text_of_one_width_whole_and_by_the_row(db, width, past):
    random = Random(width + past)
    texts = [f"{n * 7:0{width - 2}}{random.getrandbits(8):02x}" for n in range(2 * PAGE // width)]
    texts.insert(len(texts) // 4, "é")
    texts.append("x" * (2 * PAGE + past - len("".join(texts).encode()) + PAGE * (past < 2)))
    expected = [{"n": n, "text": text} for n, text in enumerate(texts)]
    db.insert("t", expected)
    for n in random.sample(range(len(texts)), 2):
        assert db.sql("SELECT text FROM t WHERE n = ?", [n]).fetchall() == [(texts[n],)]
    assert list(db.table("t").documents()) == expected


def test_text_takes_planes_only_where_they_are_smaller(db):
    random = Random(1)
    words = [random.randbytes(random.randrange(2, 6)).hex() for _ in range(30)]
    start = datetime(2024, 1, 1)
    rows = [
        {
            "time": (start + timedelta(seconds=n)).isoformat(),
            "padded": " ".join(random.choices(words, k=12))[:60].ljust(60),
        }
        for n in range(10_000)
    ]
    db.insert("t", rows)
    plain = {key: len(compress("".join(r[key] for r in rows).encode(), 1)) for key in rows[0]}
    assert bytes_by_path(db)["time"] < plain["time"] / 3
    assert bytes_by_path(db)["padded"] < plain["padded"] * 1.1
