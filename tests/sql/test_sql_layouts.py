"""Which layout a query reads, and that the choice changes no answer."""

import pytest

import steed
from tests.support.documents import numbered
from tests.support.oracle import assert_same
from tests.support.routes import EVERY_LAYOUT, LAYOUTS, explained

DOCUMENTS = numbered(60)


@pytest.fixture(scope="module")
def db():
    with steed.connect(threads=2) as db:
        for layout in LAYOUTS:
            for start in range(0, 60, 20):
                db.insert(f"t_{layout}", DOCUMENTS[start : start + 20], layout=layout)
        yield db


def layouts_read(db, query):
    scans = [line for line in explained(db, query).split("\n") if "Scan" in line]
    return [scan.partition("; from ")[2] for scan in scans]


FETCHED = "columns, whole documents from rows"


@pytest.mark.parametrize(
    ("query", "of_both"),
    [
        ("SELECT * FROM # WHERE n = 7", FETCHED),
        ("SELECT x FROM # AS x WHERE n = 7", FETCHED),
        ("SELECT * FROM # ORDER BY note, n LIMIT 3", FETCHED),
        ("SELECT * FROM # LIMIT 3", FETCHED),
        ("SELECT * FROM #", "columns"),
        ("SELECT * FROM # ORDER BY n DESC", "columns"),
        ("SELECT note FROM # WHERE n = 7", "columns"),
        ("SELECT count(*) FROM #", "columns"),
    ],
)
def test_explain_says_which_layout_is_read(db, query, of_both):
    expected = list(db.sql(query.replace("#", "t_column")))
    for table, read in (("t_row", "rows"), ("t_both", of_both)):
        assert layouts_read(db, query.replace("#", table)) == [read]
        assert_same(db.sql(query.replace("#", table)), expected)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a, b FROM # AS a JOIN @ AS b ON a.n = b.n + 25 WHERE a.n < 50 ORDER BY a.n",
        "SELECT a.n, b FROM # AS a LEFT JOIN @ AS b ON a.n = b.n + 30 WHERE a.n > 9 ORDER BY 1",
        "SELECT a.n, b FROM # AS a LEFT JOIN @ AS b ON a.n = b.n + 99 ORDER BY 1 LIMIT 2",
        "SELECT a FROM # AS a JOIN @ AS b ON a = b ORDER BY a.n DESC LIMIT 25",
        "SELECT DISTINCT a FROM # AS a, @ AS b WHERE a.note = b.note AND a.n = 8",
        "SELECT a.*, e FROM # AS a, unnest(a.in) AS e WHERE a.n % 7 = 1",
        "SELECT * FROM (SELECT * FROM # ORDER BY note, n LIMIT 25) WHERE n > 9",
        "SELECT * FROM # WHERE n < 0",
    ],
)
@pytest.mark.parametrize("tables", [("both", "both"), ("row", "both"), ("column", "row")], ids=str)
def test_whole_documents_through_every_operator(db, query, tables):
    def result(first, second):
        return db.sql(query.replace("#", f"t_{first}").replace("@", f"t_{second}"))

    found, expected = result(*tables), result("column", "column")
    assert repr(list(found)) == repr(list(expected))  # Keys in the same order, too.
    assert found.fetchall() == expected.fetchall()
    assert found.to_arrow() == expected.to_arrow()


@EVERY_LAYOUT
@pytest.mark.parametrize("first", ["column", "row"])
def test_twitter_dates_are_not_ordered_as_text(layout, first):
    with steed.connect() as db:
        db.insert("t", {"made": "Wed Oct 10 20:19:24 +0000 2018"}, layout=first)
        db.table("t").convert(layout)
        db.insert("t", {"made": "Thu Oct 11 20:19:24 +0000 2018"})
        with pytest.raises(steed.QueryError, match="AS TIMESTAMP"):
            db.sql("SELECT max(made) FROM t")
        db.insert("t", {"made": "yesterday"})
        assert db.sql("SELECT max(made) FROM t").fetchall() == [("yesterday",)]
