"""Each rule alone, on the plan that the binder gives; then what EXPLAIN shows of them together."""

from itertools import product

import pytest

from steed.plan import optimizer
from steed.plan.explain import explain
from steed.plan.expressions import columns_in, show
from steed.plan.nodes import Query, map_inputs
from tests.support.routes import EVERY_LAYOUT, LAYOUTS

from .modes import PLAIN, connect


@pytest.fixture(scope="module")
def db():
    with connect(PLAIN) as db:
        for start in range(0, 40, 10):
            db.insert(
                "t",
                [
                    {"a": i, "b": i % 3, "x": i / 2 if i % 2 else i, "s": f"k{i:02}", "l": [i]}
                    | {"o": {"p": i, "q": "unread"}}
                    | ({"rare": i} if i == 15 else {})
                    for i in range(start, start + 10)
                ],
            )
        for layout, start in product(LAYOUTS, range(0, 40, 10)):
            part = db.sql("SELECT * FROM t WHERE a BETWEEN ? AND ?", [start, start + 9])
            db.insert(f"t_{layout}", list(part), layout=layout)
        db.insert("u", [{"c": i, "d": i} for i in range(3)])
        yield db


@pytest.fixture
def bind(db, monkeypatch):
    def bind(text):
        bound = []
        monkeypatch.setattr("steed.queries.optimize", lambda query: bound.append(query) or query)
        db.sql(f"EXPLAIN {text}")
        return bound[0]

    return bind


def outline(query, plan):
    return [line[2:].partition(": ")[0] for line in explain(Query(plan, query.outputs))[1:]]


def after(rule, query):
    return outline(query, rule(query.plan))


@pytest.mark.parametrize(
    ("written", "folded"),
    [
        ("a > 1 AND 1 < 2", "(a > 1)"),
        ("a > 1 AND 2 < 1", "false"),
        ("a > 1 OR 1 IN (1, 2)", "true"),
        ("a > 1 OR NOT 'x' LIKE '_'", "(a > 1)"),
        ("a > 1 AND 1 = NULL", "((a > 1) AND NULL)"),
        ("a + CASE WHEN 1 < 2 THEN 3 END", "(a + 3)"),
        ("1 // 0", "(1 // 0)"),  # It must fail only if a row meets it.
    ],
)
def test_fold_constants(bind, written, folded):
    assert (
        show(optimizer.fold_constants(bind(f"SELECT {written} FROM t").outputs[0].expr)) == folded
    )


def test_simplify_filter_merges_and_drops(bind):
    query = bind("SELECT a FROM (SELECT * FROM t WHERE a > 1 AND 1 = 1) WHERE b = 2")
    assert after(optimizer.simplify_filter, query) == ["Filter (a > 1) AND (b = 2)", "  Scan t"]
    assert after(optimizer.simplify_filter, bind("SELECT a FROM t WHERE 1 < 2")) == ["Scan t"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "SELECT a FROM t, u WHERE a = c",
            ["Inner loop join on (t.a = u.c)", "  Scan t", "  Scan u"],
        ),
        (
            "SELECT a FROM t LEFT JOIN u ON a = c WHERE b = 1 AND d IS NULL",
            [
                "Filter (u.d IS NULL)",
                "  Left loop join on (t.a = u.c)",
                "    Filter (t.b = 1)",
                "      Scan t",
                "    Scan u",
            ],
        ),
        (
            "SELECT a FROM t, unnest(l) AS e WHERE e > 1 AND b = 1",
            ["Filter (e > 1)", "  Unnest l AS e", "    Filter (b = 1)", "      Scan t"],
        ),
        (
            "SELECT a FROM (SELECT a FROM t ORDER BY b) WHERE a > 1",
            ["Sort by b", "  Filter (a > 1)", "    Scan t"],
        ),
        (
            "SELECT y FROM (SELECT a + 1 AS y FROM t) WHERE y > 1",
            ["Project (a + 1)", "  Filter ((a + 1) > 1)", "    Scan t"],
        ),
        (
            "SELECT b FROM t GROUP BY b HAVING b = 1 AND count(*) > 2",
            ["Filter (count_star() > 2)", "  Group by b", "    Filter (b = 1)", "      Scan t"],
        ),
    ],
    ids=["inner join", "left join", "unnest", "sort", "projection", "group"],
)
def test_push_filter(bind, text, expected):
    assert after(optimizer.push_filter, bind(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "SELECT a FROM (SELECT a FROM t LIMIT 5) WHERE a > 1",
        "SELECT count(*) FROM t HAVING 1 = 2",
        "SELECT x FROM t GROUP BY x HAVING x // 2 = 0",
        "SELECT a FROM t LEFT JOIN unnest(l) AS e ON true WHERE e IS NULL",
    ],
    ids=["limit", "group without keys", "key of integers and floats", "left unnest"],
)
def test_push_filter_stays_where_rows_would_change(bind, text):
    plan = bind(text).plan
    assert optimizer.push_filter(plan) == plan


def test_push_filter_stays_above_a_top(bind):
    plan = bind("SELECT a FROM (SELECT a FROM t ORDER BY b LIMIT 5) WHERE a > 1").plan
    plan = map_inputs(plan, optimizer.sort_only_the_top)
    assert plan.child.limit == 5
    assert optimizer.push_filter(plan) == plan


def test_push_join_terms(bind):
    text = "SELECT a FROM t {} JOIN u ON a = c AND b = 1 AND d = 2"
    assert after(optimizer.push_join_terms, bind(text.format("INNER"))) == [
        "Inner loop join on (t.a = u.c)",
        "  Filter (t.b = 1)",
        "    Scan t",
        "  Filter (u.d = 2)",
        "    Scan u",
    ]
    assert after(optimizer.push_join_terms, bind(text.format("LEFT"))) == [
        "Left loop join on (t.a = u.c) AND (t.b = 1)",
        "  Scan t",
        "  Filter (u.d = 2)",
        "    Scan u",
    ]


def test_find_join_keys(bind):
    query = bind("SELECT a FROM t JOIN u ON c = a AND b = d AND a < d AND a = b AND a + c = d")
    join = optimizer.find_join_keys(query.plan)
    assert [(show(left), show(right)) for left, right in join.keys] == [("a", "c"), ("b", "d")]
    assert list(map(show, join.terms)) == ["(a < d)", "(a = b)", "((a + c) = d)"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("u JOIN t ON c = a", ["Inner hash join on t.a = u.c", "  Scan t", "  Scan u"]),
        ("t JOIN u ON c = a", ["Inner hash join on t.a = u.c", "  Scan t", "  Scan u"]),
        ("u LEFT JOIN t ON c = a", ["Left hash join on u.c = t.a", "  Scan u", "  Scan t"]),
        # Only one document of t has the key.
        ("t JOIN u ON rare = c", ["Inner hash join on u.c = t.rare", "  Scan u", "  Scan t"]),
    ],
)
def test_build_on_smaller_side(bind, source, expected):
    query = bind(f"SELECT a FROM {source}")
    join = optimizer.build_on_smaller_side(optimizer.find_join_keys(query.plan))
    assert outline(query, join) == expected


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("ORDER BY b LIMIT 5", ["Top 5 by b", "  Scan t"]),
        ("ORDER BY b LIMIT 5 OFFSET 2", ["Limit 5 offset 2", "  Top 7 by b", "    Scan t"]),
        ("ORDER BY b OFFSET 2", ["Limit all offset 2", "  Sort by b", "    Scan t"]),
        ("LIMIT 5", ["Limit 5", "  Scan t"]),
    ],
)
def test_sort_only_the_top(bind, clauses, expected):
    assert after(optimizer.sort_only_the_top, bind(f"SELECT a FROM t {clauses}")) == expected


def test_bound_scan(bind):
    plan = bind(
        "SELECT a FROM t WHERE 5 < o.p AND s IN ('k01', 'z') AND a + 1 > 2 AND (a = 1 OR b = 1)"
    ).plan
    bounded = optimizer.bound_scan(plan)
    assert [(names, values) for names, _, values in bounded.child.bounds] == [
        (("o", "p"), (5,)),
        (("s",), ("k01", "z")),
    ]
    assert bounded.terms == plan.terms  # A part that passes may still hold rows that do not.


@pytest.mark.parametrize(
    ("text", "kept", "dropped"),
    [
        ("SELECT y FROM (SELECT a + 1 AS y, b + 1 AS z FROM t)", "Project (a + 1)", "b"),
        ("SELECT 1 FROM (SELECT a + 1 AS y FROM t)", "paths: none", "Project"),
        ("SELECT y FROM (SELECT sum(a) AS y, max(x) AS z FROM t GROUP BY b)", "paths: a, b", "max"),
        ("SELECT 1 FROM (SELECT a + 1 AS y, b + 1 AS z FROM t) ORDER BY z", "paths: b", "(a + 1)"),
    ],
)
def test_prune_columns(bind, text, kept, dropped):
    query = bind(text)
    plan = optimizer.prune_columns(query.plan, columns_in(query.outputs[0].expr))
    shown = "\n".join(explain(Query(plan, query.outputs)))
    assert dropped in "\n".join(explain(query))
    assert kept in shown
    assert dropped not in shown


def explained(db, text):
    return [row["plan"] for row in db.sql(f"EXPLAIN {text}")]


def test_explain_shows_every_rule_at_work(db):
    text = """SELECT s, count(*) AS n FROM u, (SELECT s, a, b, x * 2 AS unused FROM t) AS v
        WHERE c = b AND a >= 30 AND true GROUP BY s ORDER BY n DESC LIMIT 3"""
    assert explained(db, text) == [
        "Output s, count_star() AS n",
        "  Top 3 by count_star() DESC",
        "    Group by t.s: count_star()",
        "      Inner hash join on t.b = u.c",
        "        Filter (t.a >= 30)",
        "          Scan t: 1 of 4 parts; paths: a, b, s",
        "        Scan u: 1 part; paths: c",
    ]


@pytest.mark.parametrize(
    ("items", "paths"), [("count(*)", "none"), ("o.p, l[0]", "l, o.p"), ("o", "o"), ("*", "*")]
)
def test_explain_names_the_paths_that_are_read(db, items, paths):
    assert explained(db, f"SELECT {items} FROM t")[-1].endswith(f"4 parts; paths: {paths}")


@pytest.mark.parametrize(
    ("condition", "parts", "rows"),
    [
        ("a = 10", 1, 1),
        ("a < 10", 1, 10),
        ("a <= 10", 2, 11),
        ("a > 29", 1, 10),
        ("a >= 29", 2, 11),
        ("a > 28.5", 2, 11),
        ("a > 39", 0, 0),
        ("a <> 10", 4, 39),
        ("19 < o.p", 2, 20),
        ("a BETWEEN 12 AND 21", 2, 10),
        ("a IN (3, 33, 99)", 2, 2),
        ("s = 'k25'", 1, 1),
        ("x = 9.5", 1, 1),
        ("rare > 0", 1, 1),
    ],
)
@EVERY_LAYOUT
def test_statistics_prune_parts_and_never_rows(db, layout, condition, parts, rows):
    text = f"SELECT count(*) FROM t_{layout} WHERE {condition}"
    assert f"{parts} of 4 parts" in explained(db, text)[-1]
    assert db.sql(text).fetchall() == [(rows,)]
