"""Equality, order, groups and join keys on values of every kind, against plain Python."""

import json
import operator
from collections import defaultdict
from itertools import product
from random import Random

import pytest

from .modes import PARALLEL, PARALLEL_ROWS, PLAIN, ROWS, Mode, connect, load
from .rows import SEED, assert_rows, order_key, parse_json, scaled

INTEGERS = "0 1 -1 2 255 9007199254740992 9007199254740993 9223372036854775807 -9223372036854775808"
FLOATS = "0.0 -0.0 1.0 0.5 0.1 -2.5 9007199254740992.0 9.223372036854776e18 1e22 1e308 5e-324"
DECIMALS = (
    "9223372036854775808 -9223372036854775809 10000000000000000000000 10000000000000000000001"
    " 0.10000000000000000001 0.100000000000000000010 1e400 10e399 -1e400 1e-400"
)
SPECIALS = "NaN Infinity -Infinity"
STRINGS = (
    r'"" "a" "A" "a\u0000" "é" "\uffff" "\ud83d\ude00" "\ud83d" "prefix-longer-a" "prefix-longer-b"'
)
NUMBERS = f"{INTEGERS} {FLOATS} {DECIMALS} {SPECIALS}"

# Each mix takes its own route through the kernels.
MIXES = {
    "integers": INTEGERS,
    "floats": f"{FLOATS} {SPECIALS}",
    "integers-floats": f"{INTEGERS} {FLOATS} {SPECIALS}",
    "numbers": NUMBERS,
    "strings": STRINGS,
    "scalars": f"{NUMBERS} {STRINGS} true false",
    "nested": f"{NUMBERS} {STRINGS} true false",
}
MODES = (PLAIN, PARALLEL, Mode(parts=30, general=True), PARALLEL_ROWS)
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, "=": operator.eq, "<>": operator.ne}


def _nested(random, depth):
    """From few parts, so that equal values come in different spellings."""
    if depth == 0 or random.random() < 0.3:
        return random.choice(("1", "1.0", "null", '"a"', "true", "NaN", "1e400"))
    if random.random() < 0.5:
        return f"[{','.join(_nested(random, depth - 1) for _ in range(random.randrange(3)))}]"
    keys = random.sample("ab", random.randrange(3))
    return "{" + ",".join(f'"{key}":{_nested(random, depth - 1)}' for key in keys) + "}"


def _lines(random, mix, count):
    choices = [*MIXES[mix].split(), "null"]
    for i in range(count):
        members = [f'"id":{i}', f'"g":{random.randrange(3)}']
        if mix == "nested" and random.random() < 0.75:
            members.append(f'"v":{_nested(random, random.choice((1, 1, 2)))}')
        elif random.random() < 0.95:
            members.append(f'"v":{random.choice(choices)}')
        yield "{" + ",".join(members) + "}"


@pytest.fixture(
    scope="module",
    params=product(MIXES, MODES, range(SEED, SEED + scaled(1))),
    ids=lambda param: "-".join(map(str, param)),
)
def table(request):
    mix, mode, seed = request.param
    lines = list(_lines(Random(f"{mix}{mode}{seed}"), mix, 120))
    with connect(mode) as db:
        load(db, "t", lines, mode.parts)
        yield db, [{"v": None} | parse_json(line) for line in lines], mix


def _grouped(documents, *names):
    groups = defaultdict(list)
    for document in documents:
        groups[order_key([document[name] for name in names])].append(document)
    return groups.values()


def test_groups(table):
    db, documents, _ = table
    for keys in (["v"], ["g", "v"]):
        rows = db.sql(f"SELECT v, min(id), count(*) FROM t GROUP BY {', '.join(keys)}").fetchall()
        assert_rows(rows, [(g[0]["v"], g[0]["id"], len(g)) for g in _grouped(documents, *keys)])
    distinct = [(group[0]["v"],) for group in _grouped(documents, "v")]
    assert_rows(db.sql("SELECT DISTINCT v FROM t").fetchall(), distinct)
    present = [document for document in documents if document["v"] is not None]
    assert_rows(
        db.sql("SELECT g, count(DISTINCT v) FROM t GROUP BY g").fetchall(),
        [(group[0]["g"], len(_grouped(group, "v"))) for group in _grouped(present, "g")],
    )


def test_equality_and_join_keys(table):
    db, documents, _ = table
    groups = [group for group in _grouped(documents, "v") if group[0]["v"] is not None]
    pairs = [(a, b) for group in groups for a, b in product(group, group)]
    join = "SELECT a.id, b.id FROM t AS a JOIN t AS b ON "
    for condition, keep in {
        "a.v = b.v": lambda a, b: True,
        "NOT (a.v <> b.v)": lambda a, b: True,  # No hash table can serve this one.
        "a.g = b.g AND a.v = b.v": lambda a, b: a["g"] == b["g"],
    }.items():
        expected = [(a["id"], b["id"]) for a, b in pairs if keep(a, b)]
        assert_rows(db.sql(join + condition).fetchall(), expected)


def test_order(table):
    db, documents, _ = table
    for descending, limit in product((False, True), (7, 1000, None)):
        present = [document for document in documents if document["v"] is not None]
        expected = sorted(
            present, key=lambda document: order_key(document["v"]), reverse=descending
        )
        expected += [document for document in documents if document["v"] is None]
        text = f"SELECT id FROM t ORDER BY v{' DESC' * descending}, id"
        rows = db.sql(text + f" LIMIT {limit}" * bool(limit)).fetchall()
        assert_rows(rows, [(document["id"],) for document in expected[:limit]], ordered=True)


def _in_one_domain(documents, mix):
    """An expression of one domain, and its values that are not null, by id."""
    function, domain = ("as_string", 3) if mix == "strings" else ("as_number", 1)
    values = {d["id"]: d["v"] for d in documents if order_key(d["v"])[0] == domain}
    return f"{function}(v)" if mix in ("scalars", "nested") else "v", values


def test_extremes(table):
    db, documents, mix = table
    path, values = _in_one_domain(documents, mix)
    expected = []
    for group in _grouped(documents, "g"):
        found = [values[document["id"]] for document in group if document["id"] in values]
        ends = [end(found, key=order_key, default=None) for end in (min, max)]
        expected.append((group[0]["g"], *ends))
    assert_rows(
        db.sql(f"SELECT g, min({path}), max({path}) FROM t GROUP BY g").fetchall(), expected
    )


def test_comparisons_with_constants(table):
    """Parts are pruned by statistics here, which must be as exact as the comparison."""
    db, documents, mix = table
    path, values = _in_one_domain(documents, mix)
    random = Random(len(values))
    spellings = (STRINGS if mix == "strings" else NUMBERS).split()
    for sign, test in SIGNS.items():
        for constant in map(parse_json, random.sample(spellings, 6)):
            rows = db.sql(f"SELECT id FROM t WHERE {path} {sign} ?", [constant]).fetchall()
            expected = [(i,) for i, v in values.items() if test(order_key(v), order_key(constant))]
            assert sorted(rows) == expected, f"{sign} {constant!r}"
    constants = list(map(parse_json, random.sample(spellings, 8)))
    rows = db.sql(f"SELECT id FROM t WHERE {path} = ANY(?)", [constants]).fetchall()
    wanted = set(map(order_key, constants))
    assert sorted(rows) == [(i,) for i, v in values.items() if order_key(v) in wanted], constants


@pytest.mark.parametrize("mode", [PLAIN, PARALLEL, ROWS], ids=str)
@pytest.mark.parametrize(
    ("left", "right"), list(product(list(MIXES)[:4], ["integers", "floats", "scalars"]))
)
def test_join_keys_between_tables_of_different_kinds(left, right, mode):
    with connect(mode) as db:
        keys = []
        for table, mix in (("a", left), ("b", right)):
            spellings = MIXES[mix].split()
            load(db, table, [f'{{"s":{json.dumps(s)},"v":{s}}}' for s in spellings], mode.parts)
            keys.append({s: order_key(parse_json(s)) for s in spellings})
        rows = db.sql("SELECT a.s, b.s FROM a JOIN b ON a.v = b.v").fetchall()
    assert_rows(rows, [(a, b) for a, b in product(*keys) if keys[0][a] == keys[1][b]])
