"""Each rule alone, on the plan that the binder gives; then what EXPLAIN shows of them together."""

from itertools import product

import pytest

from steed.execution.sampling import sample_values
from steed.plan.explain import explain
from steed.plan.expressions import columns_in, show
from steed.plan.nodes import Join, Query, map_inputs, scans_in
from steed.plan.optimizer import (
    conditions,
    decorrelation,
    distinct,
    filters,
    joins,
    pruning,
    scans,
    sharing,
    sieves,
)
from steed.plan.optimizer.estimates import Estimates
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
        monkeypatch.setattr(
            "steed.queries.optimize", lambda query, *_: bound.append(query) or query
        )
        db.sql(f"EXPLAIN {text}")
        return bound[0]

    return bind


def outline(query, plan):
    return [line[2:].partition(": ")[0] for line in explain(Query(plan, query.outputs))[1:]]


def estimates(query):
    return Estimates(query.plan, sample_values)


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
        show(conditions.fold_constants(bind(f"SELECT {written} FROM t").outputs[0].expr)) == folded
    )


def test_simplify_filter_merges_and_drops(bind):
    query = bind("SELECT a FROM (SELECT * FROM t WHERE a > 1 AND 1 = 1) WHERE b = 2")
    assert after(conditions.simplify_filter, query) == ["Filter (a > 1) AND (b = 2)", "  Scan t"]
    assert after(conditions.simplify_filter, bind("SELECT a FROM t WHERE 1 < 2")) == ["Scan t"]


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
        (
            "SELECT a FROM t LEFT JOIN u ON a = c WHERE d > 1",
            ["Inner loop join on (t.a = u.c) AND (u.d > 1)", "  Scan t", "  Scan u"],
        ),
        (
            "SELECT a FROM (SELECT 1 AS a UNION ALL SELECT 2) WHERE a > 1",
            [
                "Union all",
                "  Filter (a > 1)",
                "    Project 1",
                "      One row",
                "  Filter (a > 1)",
                "    Project 2",
                "      One row",
            ],
        ),
        (
            "SELECT a FROM t WHERE EXISTS (FROM u)",
            ["Semi loop join on true", "  Scan t", "  Scan u"],
        ),
        (
            "SELECT a FROM t WHERE NOT EXISTS (FROM u)",
            ["Anti loop join on true", "  Scan t", "  Scan u"],
        ),
        (
            "SELECT a FROM t QUALIFY b = 1 AND a > rank() OVER (PARTITION BY b)",
            [
                "Filter (a > rank() OVER (PARTITION BY b))",
                "  Window rank() OVER (PARTITION BY b)",
                "    Filter (b = 1)",
                "      Scan t",
            ],
        ),
        (
            "SELECT a FROM t, u, unnest(l) AS e WHERE e = c",
            ["Inner loop join on (e = u.c)", "  Unnest t.l AS e", "    Scan t", "  Scan u"],
        ),
    ],
    ids=[
        "inner join",
        "left join",
        "unnest",
        "sort",
        "projection",
        "group",
        "left join made inner",
        "union",
        "semi join",
        "anti join",
        "window",
        "unnest before a join",
    ],
)
def test_push_filter(bind, text, expected):
    assert after(filters.push_filter, bind(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "SELECT a FROM (SELECT a FROM t LIMIT 5) WHERE a > 1",
        "SELECT count(*) FROM t HAVING 1 = 2",
        "SELECT x FROM t GROUP BY x HAVING x // 2 = 0",
        "SELECT a FROM t LEFT JOIN unnest(l) AS e ON true WHERE e IS NULL",
        "SELECT a FROM t FULL JOIN u ON a = c WHERE b IS NULL",
        "SELECT a FROM t ASOF JOIN u ON a >= c WHERE d = 1",
        "SELECT a FROM (SELECT a, rank() OVER (PARTITION BY b) FROM t) WHERE a > 1",
        "SELECT a FROM (FROM t USING SAMPLE 3) WHERE a > 1",
    ],
    ids=[
        "limit",
        "group without keys",
        "key of integers and floats",
        "left unnest",
        "full join",
        "as-of join",
        "window",
        "sample",
    ],
)
def test_push_filter_stays_where_rows_would_change(bind, text):
    plan = bind(text).plan
    assert filters.push_filter(plan) == plan


def test_push_filter_stays_above_a_top(bind):
    plan = bind("SELECT a FROM (SELECT a FROM t ORDER BY b LIMIT 5) WHERE a > 1").plan
    plan = map_inputs(plan, scans.sort_only_the_top)
    assert plan.child.limit == 5
    assert filters.push_filter(plan) == plan


def test_push_join_terms(bind):
    text = "SELECT a FROM t {} JOIN u ON a = c AND b = 1 AND d = 2"
    assert after(filters.push_join_terms, bind(text.format("INNER"))) == [
        "Inner loop join on (t.a = u.c)",
        "  Filter (t.b = 1)",
        "    Scan t",
        "  Filter (u.d = 2)",
        "    Scan u",
    ]
    assert after(filters.push_join_terms, bind(text.format("LEFT"))) == [
        "Left loop join on (t.a = u.c) AND (t.b = 1)",
        "  Scan t",
        "  Filter (u.d = 2)",
        "    Scan u",
    ]


def test_find_join_keys(bind):
    query = bind("SELECT a FROM t JOIN u ON c = a AND b = d AND a < d AND a = b AND a + c = d")
    join = joins.find_join_keys(query.plan)
    assert [(show(left), show(right)) for left, right in join.keys] == [("a", "c"), ("b", "d")]
    assert list(map(show, join.terms)) == ["(a < d)", "(a = b)", "((a + c) = d)"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("u JOIN t ON c = a", ["Inner hash join on t.a = u.c", "  Scan t", "  Scan u"]),
        ("t JOIN u ON c = a", ["Inner hash join on t.a = u.c", "  Scan t", "  Scan u"]),
        (
            "u LEFT JOIN t ON c = a",
            ["Left hash join on u.c = t.a, hashing the first input", "  Scan u", "  Scan t"],
        ),
        ("t LEFT JOIN u ON c = a", ["Left hash join on t.a = u.c", "  Scan t", "  Scan u"]),
        (
            "t JOIN u ON a BETWEEN c AND d",
            ["Inner band join on (t.a >= u.c) AND (t.a <= u.d)", "  Scan u", "  Scan t"],
        ),
        # Only one document of t has the key.
        ("t JOIN u ON rare = c", ["Inner hash join on u.c = t.rare", "  Scan u", "  Scan t"]),
    ],
)
def test_choose_hashed_sides(bind, source, expected):
    query = bind(f"SELECT a FROM {source}")
    join = joins.choose_hashed_sides(joins.find_join_keys(query.plan), estimates(query))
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
    assert after(scans.sort_only_the_top, bind(f"SELECT a FROM t {clauses}")) == expected


def test_bound_scan(bind):
    plan = bind(
        "SELECT a FROM t WHERE 5 < o.p AND s IN ('k01', 'z') AND a + 1 > 2 AND (a = 1 OR b = 1)"
    ).plan
    bounded = scans.bound_scan(plan)
    assert [(names, values) for names, _, values, _ in bounded.child.bounds] == [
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
    plan = pruning.prune_columns(query.plan, columns_in(query.outputs[0].expr))
    shown = "\n".join(explain(Query(plan, query.outputs)))
    assert dropped in "\n".join(explain(query))
    assert kept in shown
    assert dropped not in shown


@pytest.mark.parametrize(
    ("written", "terms"),
    [
        ("(a = 1 AND b = 2) OR (x = 3 AND a = 1)", ["(a = 1)", "((b = 2) OR (x = 3))"]),
        ("a = 1 OR (a = 1 AND b = 2)", ["(a = 1)"]),
        ("a = 1 OR (b = 2 AND NULL)", ["(a = 1)"]),
        ("NOT (a = 1 OR (b = 2 AND NULL))", ["(NOT (a = 1))", "(NOT (b = 2))"]),
    ],
)
def test_simplify_terms(bind, written, terms):
    plan = bind(f"SELECT a FROM t WHERE {written}").plan
    assert list(map(show, conditions.simplify_terms(plan.terms))) == terms


def test_an_or_across_a_join_filters_each_side(bind):
    query = bind("SELECT a FROM t JOIN u ON (a = 1 AND c = 2) OR (a = 2 AND c = 1)")
    assert after(filters.push_join_terms, query)[1::2] == [
        "  Filter ((t.a = 1) OR (t.a = 2))",
        "  Filter ((u.c = 2) OR (u.c = 1))",
    ]


def test_peek_once(bind):
    assert after(joins.peek_once, bind("SELECT EXISTS (FROM u)"))[2] == "  Limit 1"


@pytest.mark.parametrize(
    ("subquery", "expected"),
    [
        (
            "EXISTS (FROM u WHERE c = a AND d > b AND d > 0)",
            [
                "Mark loop join on (u.c = t.a) AND (u.d > t.b)",
                "  Scan t",
                "  Filter (u.d > 0)",
                "    Scan u",
            ],
        ),
        (
            "(SELECT sum(d) FROM u WHERE c = a)",
            [
                "Keep the first input as #1, for the second",
                "  Scan t",
                "  Project true",
                "    Left loop join on (c = t.a)",
                "      Read #1",
                "      Group by u.c",
                "        Semi hash join on u.c = t.a",
                "          Scan u",
                "          Read #1",
            ],
        ),
    ],
    ids=["exists", "aggregate"],
)
def test_decorrelate(bind, subquery, expected):
    query = bind(f"SELECT {subquery} FROM t")
    assert "dependent join" in outline(query, query.plan)[0]
    assert after(decorrelation.decorrelate, query) == expected


def test_decorrelate_numbers_the_rows_where_terms_cannot_be_pulled_up(bind):
    lines = after(
        decorrelation.decorrelate, bind("SELECT (SELECT sum(d) FROM u WHERE c < a) FROM t")
    )
    assert "Single hash join on outer row = outer row" in map(str.strip, lines)
    assert not any("dependent" in line for line in lines)


@pytest.mark.parametrize(("uses", "kept"), [("v", False), ("v, v AS w", True)])
def test_inline_single_reads(bind, uses, kept):
    query = bind(f"WITH v AS (SELECT a FROM t) SELECT 1 FROM {uses}")
    lines = after(pruning.inline_single_reads, query)
    assert any("Read" in line for line in lines) == kept
    assert sum("Scan t" in line for line in lines) == 1


@pytest.mark.parametrize(("selective", "first"), [("p", "{p, q}"), ("r", "{q, r}")])
def test_order_joins_starts_where_the_sample_shows_few_rows(bind, selective, first):
    other = "pr".replace(selective, "")
    query = bind(
        f"""SELECT 1 FROM (FROM t AS {selective} WHERE s LIKE 'k01') AS {selective}
        CROSS JOIN (FROM t AS {other} WHERE s LIKE 'k%') AS {other}
        JOIN t AS q ON p.a = q.a AND r.x = q.x"""
    )
    plan = joins.order_joins(query.plan, estimates(query))
    inner = next(side for side in (plan.left, plan.right) if isinstance(side, Join))
    assert inner.keys and plan.keys
    assert {show(scan.column) for scan in scans_in(inner)} == set(first[1::3])


@pytest.mark.parametrize(("on", "sinks"), [("b = c", True), ("a = c", False)])
def test_sink_semi_join(bind, on, sinks):
    query = bind(f"SELECT 1 FROM t JOIN u ON {on} SEMI JOIN u AS v ON x = v.d")
    plan = map_inputs(query.plan, joins.find_join_keys)
    assert joins.sink_semi_join(plan, estimates(query)).kind == ("inner" if sinks else "semi")


def test_sieves_reach_scans_through_groups_and_joins(bind):
    query = bind(
        """SELECT 1 FROM (SELECT t.a FROM t JOIN t AS v ON t.a = v.b GROUP BY t.a) AS g
        JOIN u ON g.a = c"""
    )

    def keyed(plan):
        return map_inputs(joins.find_join_keys(plan), keyed)

    lines = outline(query, sieves.add_sieves(keyed(query.plan)))
    filtered = [line.strip() for line in lines if "Filter" in line]
    assert filtered == ["Filter t.a IN join keys AND t.a IN join keys", "Filter v.b IN join keys"]


def test_share_subexpressions(bind):
    query = bind("SELECT sum(a * 2), max(a * 2 + 1), min(a + 1), max(a + 1) FROM t")
    assert after(sharing.share_subexpressions, query)[1:] == ["  Project (a * 2)", "    Scan t"]
    query = sharing.share_in_outputs(bind("SELECT a * 2 + 1, a * 2 + 2 FROM t"))
    assert outline(query, query.plan) == ["Project (a * 2)", "  Scan t"]


def test_merge_kindred_terms(bind):
    plan = bind("SELECT 1 FROM t WHERE a * 2 > 1 AND b = 1 AND a * 2 < 9").plan
    terms = sharing.merge_kindred_terms(plan).terms
    assert list(map(show, terms)) == ["(((a * 2) > 1) AND ((a * 2) < 9))", "(b = 1)"]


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
        "        Filter t.b IN join keys AND (t.a >= 30)",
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


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMP_NS"])
def test_statistics_prune_stored_times(kind):
    with connect(PLAIN) as db:
        db.insert("t", [])
        for month in range(1, 5):
            db.sql(
                f"INSERT INTO t (day) VALUES ('2020-{month}-1'::{kind}), ('2020-{month}-9'::{kind})"
            )
        for condition, parts, rows in [
            ("day >= '2020-03-09'", 2, 3),
            ("day > '2020-03-09'", 1, 2),
            ("day = DATE '2020-02-01'", 1, 1),
            ("day < TIMESTAMP '2020-02-01 00:00:00.000001'", 2, 3),
        ]:
            text = f"SELECT count(*) FROM t WHERE {condition}"
            assert f"{parts} of 4 parts" in explained(db, text)[-1]
            assert db.sql(text).fetchall() == [(rows,)]


@pytest.mark.parametrize(
    ("text", "groupings"),
    [
        ("SELECT count(DISTINCT s) FROM t", 2),
        ("SELECT b, count(DISTINCT s), count(*) FROM t GROUP BY b", 2),
        ("SELECT count(DISTINCT s), count(*) FROM t", 1),
        ("SELECT count(DISTINCT s), count(DISTINCT b) FROM t", 1),
        ("SELECT b, count(DISTINCT s), sum(a) FROM t GROUP BY b", 1),
    ],
)
def test_group_distinct_values(bind, text, groupings):
    assert len(after(distinct.group_distinct_values, bind(text))) == groupings + 1
