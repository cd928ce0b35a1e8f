"""Columns shaped to take each encoding, and long enough to cross pages."""

from itertools import accumulate
from random import Random

import pytest

from tests.support.oracle import assert_same, strict
from tests.support.routes import EVERY_STORED_FORM, assert_holds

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
