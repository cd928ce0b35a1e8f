"""Numbers and strings are read as Python reads them."""

import io
import re
import struct
from decimal import Decimal
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import steed
from steed_ext.json_stream import simd_matches_scalar
from tests.support.documents import seeded
from tests.support.oracle import load, load_lines
from tests.support.routes import assert_holds

EDGES = """0 -0 0.0 -0.0 0e0 -0E-0 0e999 1e0 1E+2 1e-2 1e22 1e23 1e0000000000002 0.1 0.3
9007199254740992.0 9007199254740993.0 9007199254740993 999999999999999999 9223372036854775807
9223372036854775808 -9223372036854775808 -9223372036854775809 18446744073709551616
18446744073709551617 1.7976931348623157e308 1.7976931348623159e308 1e308 1e309 -1e309
2.2250738585072011e-308 2.2250738585072014e-308 5e-324 3e-324 2e-324 1e-400 1e999999999
0.12345678901234567 0.123456789012345678 1.000000000000000000000000 1.000000000000000000000001
0.000000000000000000000000001 100000000000000000000000.0 123456789012345678.0 NaN Infinity
-Infinity"""

MALFORMED = "01 -01 +1 1. .5 -.5 1e 1e+ 1.e1 - --1 0x10 1_0 1.2.3 nan inf -NaN +Infinity Infinit ١"


def check_values(db, tokens):
    text = b"".join(b'{"v":%s}\n' % token for token in tokens)
    db.import_json("t", io.BytesIO(text))
    assert_holds(db, load_lines(text))


def test_numbers_at_the_edges(db):
    check_values(db, EDGES.encode().split())


def test_random_spellings_of_numbers(db):
    random = Random(1)

    def digits():
        return "".join(random.choices("0001234567899", k=random.randint(1, random.choice([4, 22]))))

    def number():
        exponent = f"{random.choice(['e', 'E+', 'e-'])}{random.randrange(random.choice([25, 340]))}"
        fraction = random.choice(["", f".{digits()}"])
        return f"{random.choice(['', '-'])}{int(digits())}{fraction}{random.choice(['', exponent])}"

    check_values(db, [number().encode() for _ in range(10_000)])


def test_random_doubles_keep_every_bit(db):
    doubles = struct.unpack("10000d", Random(2).randbytes(80_000))
    expected = [{"v": value} for value in doubles]
    db.insert("t", expected)
    assert_holds(db, expected)


def test_long_numbers_keep_their_digits(db):
    text = b'{"v":%s}\n{"v":0.%s0}\n{"v":1.50E+400}\n' % (b"7" * 5000, b"3" * 5000)
    db.import_json("t", io.BytesIO(text))
    db.table("t").export(file := io.BytesIO())
    assert file.getvalue() == text
    assert next(db.table("t").documents())["v"] == Decimal("7" * 5000)


@pytest.mark.parametrize("token", MALFORMED.split())
def test_malformed_numbers_are_refused(db, token):
    with pytest.raises(steed.InputError, match="line 1"):
        db.import_json("t", io.BytesIO(f'{{"v":{token}}}'.encode()))


def test_numbers_that_a_query_skips_are_checked_alike(db, tmp_path):
    random = Random(1)
    spelled = ("".join(random.choices("-.e00119999", k=random.randint(1, 19))) for _ in range(400))
    for token in (*MALFORMED.split(), *EDGES.split(), *spelled):
        (file := tmp_path / "t.jsonl").write_text(f'{{"v":{token},"n":1}}', "utf-8")
        query = f"SELECT n FROM '{file}'"
        if re.fullmatch(
            r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?0*[0-9]{1,9})?|NaN|-?Infinity", token
        ):
            assert db.sql(query).fetchall() == [(1,)]
        else:
            with pytest.raises(steed.InputError, match="line 1"):
                db.sql(query).fetchall()


def test_each_special_character_at_each_place_in_a_vector(db):
    special = ["\\n", '\\"', "\\\\", "\\/", "\\b\\f\\r\\t", "\\u0000", "\\u00E9", "é", "€", "😀"]
    special += [
        "\\ud83d\\ude00",
        "\\ud83d",
        "\\ude00\\ud83d",
        "\\ud83d\\u0041",
        "\\ud83d\\n",
        "\x7f",
    ]
    special += ["\\ud83d\\ud83d\\ude00", "\\ud83d😀", "\ud7ff\ue000\U0010ffff"]
    check_values(
        db, [f'"{"a" * n}{s}{"b" * (n % 19)}"'.encode() for s in special for n in range(67)]
    )


def test_utf8_is_checked_as_python_checks_it(db):
    leads = [
        0x01,
        0x1F,
        0x80,
        0xBF,
        0xC0,
        0xC1,
        0xC2,
        0xDF,
        0xE0,
        0xE1,
        0xED,
        0xEF,
        0xF0,
        0xF4,
        0xF5,
    ]
    seconds = [0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    tails = [b"", b"\x80", b"\xbf\xbf", b"A\x80", b"\x80A", b"\x80\x80\x80"]
    strings = [bytes([lead, second]) + t for lead in leads for second in seconds for t in tails]
    lines = [b'{"v":"%s%s"}' % (b"a" * (i % 35), string) for i, string in enumerate(strings)]
    good, bad = [], []
    for number, line in enumerate(lines, 1):
        try:
            good.append(load(line))
        except ValueError:
            bad.append(number)
    db.import_json("t", io.BytesIO(b"\n".join(lines)), skip_bad=True)
    assert_holds(db, good)
    assert [reject["line"] for reject in db.table("steed_rejects").documents()] == bad


def test_arrow_replaces_lone_surrogates(db):
    db.insert("t", [{"v": "a\ud83d"}, {"v": "\0é"}])
    assert db.sql("SELECT v FROM t").to_arrow()["v"].to_pylist() == ["a\ufffd", "\0é"]


def test_simd_agrees_with_scalar_on_each_byte_in_each_lane():
    for lane in range(16):
        for byte in range(256):
            assert simd_matches_scalar(b"a" * lane + bytes([byte]) + b"a" * (15 - lane), b"a" * 16)


@seeded(100)
@given(st.binary(min_size=16, max_size=16), st.binary(min_size=16, max_size=16))
def test_simd_agrees_with_scalar_on_random_bytes(a, b):
    assert simd_matches_scalar(a, b)
