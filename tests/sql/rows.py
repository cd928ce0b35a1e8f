"""Compares rows as SQL does, where Python would take `True` for 1 and NaN for no NaN."""

import json
import math
import os
from collections import Counter
from datetime import date
from decimal import Decimal
from fractions import Fraction

# STEED_TEST_SCALE=100 runs a hundred times as many random queries; STEED_TEST_SEED, other ones.
SCALE = float(os.environ.get("STEED_TEST_SCALE", "1"))
SEED = int(os.environ.get("STEED_TEST_SEED", "0"))


def scaled(count):
    return max(round(count * SCALE), 1)


def _fraction_or_float(text):
    digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    value = float(text)
    fits = len(digits) <= 17 and math.isfinite(value) and (value != 0 or not digits)
    return value if fits else Decimal(text)


def parse_json(text):
    """As `json.loads`, but a number that no float can hold keeps every digit."""
    return json.loads(text, parse_float=_fraction_or_float)


def order_key(value):
    """A key that is equal for equal values, and that sorts them in the order of the contract."""
    match value:
        case None:
            return (9,)
        case bool():
            return (0, value)
        case float() if not math.isfinite(value):
            return (1, 2 if math.isnan(value) else math.copysign(1, value), 0)
        case int() | float() | Decimal():
            return (1, 0, Fraction(value))
        case date():
            return (2, value.isoformat())
        case str():
            return (3, value)
        case list() | tuple():
            return (5, tuple(map(order_key, value)))
    return (6, tuple((key, order_key(value[key])) for key in sorted(value)))


def difference(actual, expected, ordered):
    """How two lists of rows differ, or None."""
    ours, theirs = list(map(order_key, actual)), list(map(order_key, expected))
    if ours == theirs or (not ordered and Counter(ours) == Counter(theirs)):
        return None
    if len(actual) + len(expected) <= 16:
        return f"expected {expected}\n     got {actual}"
    extra, lacking = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    if not extra and not lacking:
        i = next(i for i in range(len(ours)) if ours[i] != theirs[i])
        return f"out of order at row {i}: expected {expected[i]}, got {actual[i]}"
    unexpected = [row for row, key in zip(actual, ours, strict=True) if key in extra]
    absent = [row for row, key in zip(expected, theirs, strict=True) if key in lacking]
    return f"{len(actual)} rows for {len(expected)}; lacks {absent[:4]}; has {unexpected[:4]}"


def assert_rows(actual, expected, ordered=False):
    found = difference(list(actual), list(expected), ordered)
    assert found is None, found


def assert_none_failed(failures):
    assert not failures, f"{len(failures)} failed:\n\n" + "\n\n".join(failures[:40])
