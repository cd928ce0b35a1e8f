"""Documents choose their keys without regard to SQL, and the parser knows hundreds of words."""

import pytest
from sqlglot.dialects import DuckDB

import steed

from .modes import PLAIN, connect
from .rows import assert_none_failed

KEYWORDS = sorted(word.lower() for word in DuckDB.tokenizer_class.KEYWORDS if word.isidentifier())
# DuckDB takes each of these for a column without quotes.
_COMMON = """
    user commit text type date time timestamp key value values index count comment language action
    update delete insert filter range first last next format name data json list map struct object
    year level source status version state set start temp view cache copy load file
    session schema database replace match merge uuid int number point nested
"""
COMMON_KEYS = _COMMON.split()


def refused(document, words, text, expected):
    """What went wrong, for each word with which the query does not give `expected`."""
    failures = []
    with connect(PLAIN) as db:
        db.insert("t", document)
        for word in words:
            try:
                rows = db.sql(f"{text.format(word)} FROM t").fetchall()
            except steed.Error as error:
                rows = error.message
            if rows != [(expected,)]:
                failures.append(f"{text.format(word)}: {rows}")
    return failures


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("SELECT a.{}", 1, 1),
        ("SELECT a.{}.b", {"b": 1}, 1),
        ("SELECT a.{}[1]", [5, 6], 6),
        ("SELECT a.{}['b']", {"b": 1}, 1),
        ("SELECT a.{} < 2", 1, True),
        ("SELECT a.{} - 2", 1, -1),
    ],
)
def test_keywords_after_a_dot(text, value, expected):
    assert_none_failed(refused({"a": dict.fromkeys(KEYWORDS, value)}, KEYWORDS, text, expected))


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("SELECT {}", 1, 1),
        ("SELECT {}.b", {"b": 1}, 1),
        ("SELECT {}[1]", [5, 6], 6),
        ("SELECT 2 > {0} AND {0} < 2", 1, True),
        ("SELECT max({})", 1, 1),
    ],
)
def test_common_keys_as_a_first_step(text, value, expected):
    assert_none_failed(refused(dict.fromkeys(COMMON_KEYS, value), COMMON_KEYS, text, expected))
