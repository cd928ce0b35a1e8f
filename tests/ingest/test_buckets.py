"""The hash of a primary index against its definition, and the stored text of partitions."""

import math
import random
import struct
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from steed.model.placement import partition_text, partition_values
from steed_ext.buckets import buckets_of
from steed_ext.objects import from_objects, to_objects
from steed_ext.timestamp import Timestamp

MASK = (1 << 64) - 1
MICROSECOND = timedelta(microseconds=1)


def fold(h, *words):
    for word in words:
        h = ((h ^ word) + 0x9E3779B97F4A7C15) & MASK
        h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9 & MASK
        h = (h ^ h >> 27) * 0x94D049BB133111EB & MASK
        h ^= h >> 31
    return h


def fold_bytes(start, data):
    words = (int.from_bytes(data[i : i + 8], "little") for i in range(0, len(data), 8))
    return fold(start, len(data), *words)


def defined_hash(value):
    match value:
        case None | bool():
            return fold({None: 1, False: 2, True: 3}[value], 0)
        case int() | float() | Decimal():
            if value != value:
                return fold(5, 0x7FF8 << 48)
            if -(2**63) <= value < 2**63 and value == int(value):
                return fold(4, int(value))
            if float(value) == value:
                return fold(5, *struct.unpack("<Q", struct.pack("<d", value)))
            digits = "".join(map(str, Decimal(value).as_tuple().digits))
            return fold_bytes(10, digits.strip("0").encode())
        case date():
            since = datetime(*value.timetuple()[:6]) - datetime(1970, 1, 1)
            micros = since // MICROSECOND + getattr(value, "microsecond", 0)
            return fold(6, micros, getattr(value, "nanosecond", 0))
        case timedelta():
            return fold(9, value // MICROSECOND)
        case str():
            return fold_bytes(11, value.encode("utf-8", "surrogatepass"))
        case bytes():
            return fold_bytes(12, value)
        case list():
            return fold(13, fold(0, *map(defined_hash, value)))
    return fold(14, sum(fold(defined_hash(k), defined_hash(v)) for k, v in value.items()))


def buckets(values):
    return list(buckets_of(from_objects(values)))


# Each list holds one value, in several forms.
SCALARS = [
    [None],
    [True],
    [False],
    [0, 0.0, -0.0],
    [1, 1.0],
    [-(2**63), -(2.0**63)],
    [2**63, 2.0**63, Decimal("9223372036854775808.00")],
    [2**63 - 1, Decimal("9223372036854775807.000")],
    [2**64 + 1, Decimal("184467440737095516170e-1")],
    [10**23],
    [1e23],
    [0.1, Decimal.from_float(0.1)],
    [Decimal("0.1234567890123456789"), Decimal("12345678901234567890e-20")],
    [Decimal("1e999"), Decimal("10e998")],
    [Decimal("-1e-999")],
    [math.nan, -math.nan],
    [math.inf],
    [-math.inf],
    [date(2024, 2, 29), datetime(2024, 2, 29), Timestamp(2024, 2, 29)],
    [date(1, 1, 1)],
    [datetime(1969, 12, 31, 23, 59, 59, 5)],
    [Timestamp.of(datetime(1969, 1, 1), 7)],
    [timedelta(days=-2, microseconds=1)],
    *([text] for text in ["", "1", "null", "a\nb", "é\u2028😀", "\ud800", '"', "12345678"]),
    [b""],
    [b"\x00\xff"],
]
NESTED = [[{"a": 1, "b": [2**63, None]}, {"b": [2.0**63, None], "a": 1.0}], [[]], [{}], [[[], {}]]]


@pytest.mark.parametrize("forms", SCALARS + NESTED, ids=ascii)
def test_equal_values_have_the_defined_bucket(forms):
    assert set(buckets(forms)) == {defined_hash(forms[0]) >> 48}


def test_random_values_have_the_defined_bucket():
    rng = random.Random(1)

    def value(depth):
        makers = [
            lambda: rng.getrandbits(rng.randrange(1, 90)) * rng.choice([1, -1]),
            lambda: rng.random() * 10 ** rng.randrange(-5, 25),
            lambda: rng.randbytes(rng.randrange(20)).decode("latin-1"),
            lambda: rng.choice(rng.choice(SCALARS)),
            lambda: [value(depth + 1) for _ in range(rng.randrange(4))],
            lambda: {key: value(depth + 1) for key in rng.sample("abcde", rng.randrange(4))},
        ]
        return rng.choice(makers[: 6 if depth < 3 else 4])()

    values = [value(0) for _ in range(2000)]
    assert buckets(values) == [defined_hash(value) >> 48 for value in values]


def test_buckets_never_change():
    values = [None, True, 1, 2.5, "steed", date(2024, 1, 1), [1], {"a": 1}]
    assert buckets(values) == [37130, 7435, 25347, 32539, 12715, 39821, 28201, 7773]


@pytest.mark.parametrize("make", [int, str, lambda n: (10**12 + n) << 22, lambda n: 10**20 + n])
def test_regular_ids_spread_evenly(make):
    ranges = Counter(bucket >> 12 for bucket in buckets(map(make, range(32_000))))
    assert len(ranges) == 16
    assert all(1800 < count < 2200 for count in ranges.values())


def test_each_value_has_one_partition_text_that_leads_back_to_it():
    texts = []
    for forms in SCALARS:
        [text] = {partition_text(value) for value in to_objects(from_objects(forms))}
        assert len(text.encode().decode().splitlines()) == 1
        texts.append(text)
    assert len(set(texts)) == len(SCALARS)
    values = to_objects(partition_values(texts))
    assert list(map(defined_hash, values)) == [defined_hash(forms[0]) for forms in SCALARS]
