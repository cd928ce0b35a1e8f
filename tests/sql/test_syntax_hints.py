"""A syntax error points at the likely mistake, and says what to try."""

import pytest

import steed


@pytest.mark.parametrize(
    ("before", "marked", "after", "hint"),
    [
        ("", "selec", " 1", "did you mean SELECT?"),
        ("", "SELCT", " a FROM t", "did you mean SELECT?"),
        ("SELECT a ", "form", " t", "did you mean FROM?"),
        ("SELECT a FROM t ", "wher", " a = 1", "did you mean WHERE?"),
        ("SELECT a FROM t ", "group", " a", "write GROUP BY"),
        ("SELECT count", "(", "a FROM t", "close this with )"),
        ("SELECT (", "[", "1, 2) FROM t", "close this with ]"),
        ("SELECT (1)", ")", " FROM t", "closes nothing"),
        ("SELECT 'a', /* ' */ ", "'", "b FROM t", "close it with '"),
        ("SELECT 1 ", "/*", " a", "close it with */"),
        ("SELECT a FROM t ", "WHERE", "", "ends too soon"),
        ("SELECT a + ", "FROM", " t", "missing before this"),
        ("SELECT a WHERE a > 1 ", "FROM", " t", "in the order"),
        ("SELECT a b ", "c", " FROM t", "missing comma"),
    ],
)
def test_place_and_hint(before, marked, after, hint):
    with pytest.raises(steed.QueryError, match="syntax error") as caught:
        steed.sql(before + marked + after)
    carets = caught.value.context.split("\n")[1]
    assert carets == " " * len(f"  line 1: {before}") + "^" * len(marked)
    assert hint in caught.value.hint
