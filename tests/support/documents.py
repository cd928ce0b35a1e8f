"""Random documents that are ragged in every way the format must keep apart."""

import json
import math
from decimal import Decimal

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

# Few and short, so that one name meets several kinds.
COMMON_KEYS = ["a", "b", "c"]
ODD_KEYS = ["", "A", "a.b", "a ", '"', "\\", "*", "[*]", "\0", "\n", "é", "\ud83d", "k" * 50]
ODD_SCALARS = [
    *(None, True, False, 0, 1, -1, 0.0, -0.0, 1.0, 0.1, 1e16, 1e22, 5e-324, 1.7976931348623157e308),
    *(2**53 + 1, 2**63 - 1, -(2**63), 2**63, -(2**63) - 1, 10**40, math.nan, math.inf, -math.inf),
    *(Decimal("0.1234567890123456789"), Decimal("1E+400"), Decimal("-2.50E-400")),
    *("", "1", "true", "null", "2020-01-02", "\0", "\ud83d", "\ude00x", "😀", '"\\/', "}\n{"),
    *("\x7f\u2028\uffff", "x" * 15, "y" * 16, "é" * 33),
]


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


# JSON cannot tell two adjacent lone surrogates from a pair, so they are joined beforehand.
texts = st.text(st.characters(exclude_categories=()), max_size=40).map(
    lambda text: json.loads(json.dumps(text))
)
keys = st.sampled_from(COMMON_KEYS * 8 + ODD_KEYS)
scalars = st.sampled_from(ODD_SCALARS) | st.integers() | st.floats() | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)
documents = st.dictionaries(keys | texts, values, max_size=4)


def random_value(random, depth):
    pick = random.random()
    if depth == 0 or pick < 0.35:
        return random.choice(ODD_SCALARS)
    if pick < 0.7:
        return [random_value(random, depth - 1) for _ in range(random.randrange(4))]
    return random_document(random, depth - 1)


def random_document(random, depth=4):
    """Deeper than hypothesis tends to go, and far cheaper to draw."""
    names = random.choices(COMMON_KEYS * 20 + ODD_KEYS, k=random.randrange(4))
    return {name: random_value(random, depth) for name in names}


def numbered(count):
    """Documents that show their order, with text that could mislead a search for their ends."""
    notes = ["plain", "}\n{", 'a "quote" ]', "back\\", "é😀", "[{" * 9]
    return [
        {"n": n, "note": notes[n % 6], "in": [{"x": n}, {"y": []}][: n % 3]} for n in range(count)
    ]
