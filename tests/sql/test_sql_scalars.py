"""Scalar functions on seeded random rows, against DuckDB and against plain Python."""

import decimal
import hashlib
import json
import math
import random
import re
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import steed
from steed.model import regex_syntax
from steed.model.regexes import Regex
from steed.model.vectors import over_entries
from steed_ext.characters import upper
from steed_ext.gather import concat
from steed_ext.memory import Rows
from steed_ext.objects import from_objects, to_objects

from .modes import EVERY_MODE, SPILLED, connect, load
from .rows import SEED, assert_none_failed, order_key, parse_json, scaled

LINES = (Path(__file__).parent / "scalar_calls.txt").read_text(encoding="utf-8").splitlines()
CALLS = [call for line in LINES if not line.startswith("#") for call in line.split(" ; ")]
LETTERS = [*"aaabbbAB,, 1%(\néÉßİǆ中\u3000😀", "e\u0301", "👍🏽", "🇳🇱"]
COLUMNS = """{id: 'BIGINT', s: 'VARCHAR', p: 'VARCHAR', w: 'VARCHAR', n: 'INT', m: 'INT',
    b: 'BIGINT', x: 'DOUBLE', y: 'DOUBLE', a: 'INT[]', c: 'INT[]', l: 'VARCHAR[]', j: 'VARCHAR'}"""


def random_row(chance, number):
    def text(most):
        return "".join(chance.choices(LETTERS[: chance.choice([6, 99])], k=chance.randint(0, most)))

    def small():
        return chance.randint(-3, 5)

    def real():
        return chance.choice(
            [chance.randint(-9000, 9000) / 1000, small() / 2, chance.gauss(0, 1e4)]
        )

    def listed(make):
        return [make() if chance.random() < 0.85 else None for _ in range(chance.randint(0, 5))]

    nested = {"u": small(), "v": listed(small), "o": {"k": text(3)}}
    row = {
        "s": text(chance.choice([4, 40])),
        "p": text(2),
        "w": chance.choice(["", "ab", "bab", "Abb", "a,b"]),
        "n": small(),
        "m": small(),
        "b": chance.randint(-(10**18), 10**18) // 10 ** chance.randint(0, 17),
        "x": real(),
        "y": real(),
        "a": listed(small),
        "c": listed(small),
        "l": listed(lambda: text(1)),
        "j": json.dumps(chance.choice([nested, nested, listed(small), text(2), 1.5])),
    }
    kept = {key: value if chance.random() < 0.93 else None for key, value in row.items()}
    return {"id": number} | {key: v for key, v in kept.items() if chance.random() < 0.97}


def agree(ours, theirs):
    if isinstance(ours, float) and isinstance(theirs, float | Decimal) and math.isfinite(ours):
        return math.isclose(ours, theirs, rel_tol=1e-15)
    return order_key(ours) == order_key(theirs)


def column(db, call, table="t"):
    return [row[0] for row in db.sql(f"SELECT {call} FROM {table} ORDER BY id").fetchall()]


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    chance = random.Random(SEED)
    rows = [random_row(chance, i) for i in range(scaled(400))]
    path = tmp_path_factory.mktemp("scalars") / "t.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    with steed.connect() as db, duckdb.connect(config={"threads": 1}) as duck:
        db.import_json("t", path)
        db.insert("nulls", [dict.fromkeys("spwnmbxyaclj") | {"id": 0}])
        duck.execute(f"CREATE TABLE t AS FROM read_json('{path}', columns = {COLUMNS})")
        duck.execute("CREATE TABLE nulls AS FROM t LIMIT 0; INSERT INTO nulls (id) VALUES (0)")
        yield db, duck, rows


@pytest.mark.parametrize("table", ["t", "nulls", "(SELECT * FROM t WHERE id % 7 = 9)"])
def test_calls_agree_with_duckdb(engines, table):
    db, duck, rows = engines
    failures = []
    for call in CALLS:
        try:
            answers = zip(column(db, call, table), column(duck, call, table), strict=True)
        except Exception as error:
            failures.append(f"{call}: {error!r}"[:300])
            continue
        wrong = [(i, *pair) for i, pair in enumerate(answers) if not agree(*pair)]
        for i, ours, theirs in wrong[:1]:
            given = {key: v for key, v in rows[i].items() if re.search(rf"\b{key}\b", call)}
            failures.append(f"{call} on {given}: {ours!r}, not {theirs!r} ({len(wrong)} rows)")
    assert_none_failed(failures)


@pytest.mark.parametrize("mode", [*EVERY_MODE[1:16:7], SPILLED], ids=str)
def test_answers_do_not_depend_on_the_mode(engines, mode):
    db, _, rows = engines
    # A sort gathers rows from every part, and so from many dictionaries, into one batch.
    table = "(SELECT * FROM t ORDER BY m, id LIMIT 999999)"
    with connect(mode) as other:
        load(other, "t", list(map(json.dumps, rows)), mode.parts)
        for call in CALLS:
            assert all(map(agree, column(other, call, table), column(db, call))), call


def test_functions_run_once_for_each_entry_of_several_dictionaries():
    sizes = []

    def kernel(values):
        sizes.append(values.size)
        return upper(values)

    parts = [from_objects(words).take(Rows([0, 1, -1] * 200)) for words in ("abz", "cd")]
    result = over_entries(kernel, concat(parts))
    assert to_objects(result) == ["A", "B", None] * 200 + ["C", "D", None] * 200
    assert sizes == [5]  # With null, and without the entry that no row uses.


def test_arrow_results_have_what_rows_have(engines):
    """Arrow's types come from the shapes that functions declare, so this checks those."""
    db, _, _ = engines
    for call in CALLS:
        result = db.sql(f"SELECT {call} FROM t WHERE id < 40")
        found = result.to_arrow().column(0)
        read = parse_json if "json" in str(found.type) else lambda value: value
        for value, (expected,) in zip(found.to_pylist(), result.fetchall(), strict=True):
            assert agree(value and read(value), expected), call


def test_constants_give_what_rows_give(engines):
    db, _, rows = engines
    row = next(row for row in rows if len(row) == 13 and all(row.values()))
    for call in CALLS:
        fixed = re.sub(
            r"'[^']*'|(?<![\w.$\\])\b([spwnmbxyaclj])\b(?! :=)",
            lambda found: f"(${found[1]})" if found[1] else found[0],
            call.replace("struct_pack(n, m)", "n"),
        )
        varying = call.replace("struct_pack(n, m)", "n")
        [(ours, expected)] = db.sql(
            f"SELECT {fixed}, {varying} FROM t WHERE id = $id", row
        ).fetchall()
        assert agree(ours, expected), fixed


def test_decimals_round_by_their_digits():
    chance = random.Random(SEED)
    numbers = [
        "".join(chance.choices("0599", k=chance.randint(1, 30))).lstrip("0")
        + f"1234567890123456789{chance.choice(['5', '95', '49'])}e{chance.randint(-60, 3)}"
        for _ in range(scaled(300))
    ]
    numbers += ["0.99999999999999999999", "0.50000000000000000000000001", "2500000000000000000000"]
    numbers = [Decimal(chance.choice("+-") + number) for number in numbers]
    modes = {
        "round": decimal.ROUND_HALF_UP,
        "round_even": decimal.ROUND_HALF_EVEN,
        "trunc": decimal.ROUND_DOWN,
        "floor": decimal.ROUND_FLOOR,
        "ceil": decimal.ROUND_CEILING,
    }
    with steed.connect() as db:
        db.insert("t", [{"id": i, "x": x} for i, x in enumerate(numbers)])
        for name, mode in modes.items():
            for places in (-21, -2, 0, 1, 9, 25):
                context, unit = decimal.Context(200, mode), Decimal(1).scaleb(-places)
                expected = [parse_json(f"{context.quantize(x, unit):f}") for x in numbers]
                assert column(db, f"{name}(x, {places})") == expected, (name, places)


def random_pattern(chance, depth):
    atoms = [
        "a",
        "b",
        "c",
        "é",
        r"\.",
        ".",
        "[ab]",
        "[]a]",
        "[^a]",
        r"\w",
        r"\W",
        r"\s",
        r"\x61",
        "ab",
    ]
    if depth:
        atoms += [f"({kind}{random_pattern(chance, depth - 1)})" for kind in ("", "", "", "?:")]
    repeats = [""] * 12 + ["*", "+", "+", "+", "?", "{0,2}", "{2}", "{2,}", "+?", "|"]
    count = chance.randint(1, 3)
    return "".join(chance.choice(atoms) + chance.choice(repeats) for _ in range(count))


def test_random_patterns_agree_with_duckdb():
    """Chains, and patterns whose needed text is looked for first, must match as RE2 alone does."""
    chance = random.Random(SEED)
    texts = ["".join(chance.choices("aabbc. é😀\n", k=chance.randint(0, 12))) for _ in range(80)]
    calls = "regexp_matches(s, $p), regexp_full_match(s, $p), regexp_extract(s, $p), "
    calls += (
        r"regexp_extract(s, $p, 1), regexp_replace(s, $p, '<\0>'), regexp_replace(s, $p, '-', 'g')"
    )
    query = f"SELECT {calls} FROM t ORDER BY id"
    chains = narrowed = 0
    with steed.connect() as db, duckdb.connect(config={"threads": 1}) as duck:
        db.insert("t", [{"id": i, "s": text} for i, text in enumerate(texts)])
        duck.execute("CREATE TABLE t AS SELECT unnest(range(80)) AS id, unnest(?) AS s", [texts])
        for _ in range(scaled(300)):
            text = (
                "^" * (chance.random() < 0.1)
                + random_pattern(chance, 2)
                + "$" * (chance.random() < 0.1)
            )
            given = {"p": text}
            assert db.sql(query, given).fetchall() == duck.execute(query, given).fetchall(), text
            regex = Regex(text, "")
            chains += regex.chain is not None
            narrowed += not regex.chain and bool(regex_syntax.needed_texts(regex.tokens))
    assert chains > 30 and narrowed > 30


def test_json_reads_what_python_reads():
    chance = random.Random(SEED)
    whole = '{"a": [1, {"b": null, "b": [2.5, "\\u00e9"]}], "c": {}, "a": [[], true], "e": 1e999}'
    texts = [
        whole[: chance.randrange(len(whole))] + whole[chance.randrange(len(whole)) :]
        for _ in range(scaled(600))
    ]

    def read(text):
        try:
            return parse_json(text)
        except ValueError:
            return None

    with steed.connect() as db:
        db.insert("t", [{"id": i, "j": text} for i, text in enumerate(texts)])
        assert column(db, "TRY_CAST(j AS JSON)") == list(map(read, texts))
        assert len({text for text in texts if read(text)}) > 20


def test_lone_surrogates_survive():
    text = "a\ud83db \udc00"
    expected = {
        "upper(s)": text.upper(),
        "reverse(s)": text[::-1],
        "strip_accents(s)": text,
        "nfc_normalize(s)": text,
        "regexp_extract(s, 'a(.)', 1)": "\ud83d",
        "regexp_replace(s, 'b', '')": text.replace("b", ""),
        "regexp_extract_all(s, '[^ ]+')": text.split(),
        "regexp_matches(s, regexp_escape(s) || '$')": True,
        "string_split(s, '')": list(text),
        "json(to_json(s))": text,
    }
    with steed.connect() as db:
        db.insert("t", [{"id": 0, "s": text}])
        assert {call: column(db, call)[0] for call in expected} == expected


@pytest.mark.parametrize("name", ["md5", "sha1", "sha256"])
def test_digests_of_every_length_of_padding(name):
    texts = ["".join(random.Random(size).choices("ab\0", k=size)) for size in range(200)]
    with steed.connect() as db:
        db.insert("t", [{"id": i, "s": text} for i, text in enumerate(texts)])
        assert column(db, f"{name}(s)") == [
            hashlib.new(name, s.encode()).hexdigest() for s in texts
        ]


def test_float_functions_of_a_column_without_nulls():
    with steed.connect() as db:
        db.insert("t", [{"id": i, "x": x} for i, x in enumerate([1, 2.5, 800, 0])])
        assert column(db, "sqrt(x)") == [1, math.sqrt(2.5), math.sqrt(800), 0]
        assert column(db, "ln(x)") == [0, math.log(2.5), math.log(800), -math.inf]
        assert column(db, "try(exp(x))") == [math.e, math.exp(2.5), None, 1]


def test_numbers_print_as_in_python():
    chance = random.Random(SEED)
    reals = [chance.gauss(0, 1) * 10 ** chance.randint(-9, 20) for _ in range(50)]
    reals += [-0.0, 0.5, 2.675, 5e-324, -1.7e308]
    wholes = [0, -1, 999, 1000, -(2**63), 2**63 - 1]
    cases = [
        (reals, [".0f", ",.2f", "+015.3f", ".999f", "#.0f", "12.3e", "G", " .9g"]),
        (wholes, ["d", "+_d", "#x", "#012X", "o", "025", ",", "*^30,d", ".1f"]),
    ]
    for numbers, specs in cases:
        with steed.connect() as db:
            db.insert("t", [{"id": i, "x": x} for i, x in enumerate(numbers)])
            for spec in specs:
                assert column(db, f"format('{{:{spec}}}', x)") == [f"{x:{spec}}" for x in numbers]
