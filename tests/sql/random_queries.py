"""Random documents of one kind a path, and random queries on them that DuckDB can run too.

Floats are small multiples of a quarter, so that sums are exact in any order. Where the dialects
are meant to differ, a query holds both spellings, as `«Steed's¦DuckDB's»`.
"""

import re
from typing import NamedTuple

WORDS = (
    "",
    "a",
    "ab",
    "abc",
    "b",
    "B",
    "ba",
    "a%",
    "é",
    "日本",
    "a long string of words",
    "a long s",
)
PATTERNS = ("%", "", "a%", "%a", "%b%", "_", "a_", "_%_", "%a%s%", "ab", "%_本")

DUCKDB_COLUMNS = {
    "id": "BIGINT",
    "k": "BIGINT",
    "n": "BIGINT",
    "wide": "BIGINT",
    "x": "DOUBLE",
    "s": "VARCHAR",
    "b": "BOOLEAN",
    "o": "STRUCT(n BIGINT, s VARCHAR, p STRUCT(x DOUBLE, b BOOLEAN))",
    "ns": "BIGINT[]",
    "items": "STRUCT(n BIGINT, s VARCHAR, xs DOUBLE[])[]",
}
_PATHS = {
    "int": ("id", "k", "n", "o.n"),
    "wide": ("wide",),  # Too large to multiply.
    "float": ("x", "o.p.x"),
    "text": ("s", "o.s"),
    "bool": ("b", "o.p.b"),
}
_KINDS = ("int", "int", "float", "text", "text", "bool", "wide")
_SIGNS = ("=", "<>", "<", "<=", ">", ">=")


def make_documents(random, count):
    def sparse(**members):
        kept = [(key, value) for key, value in members.items() if random.random() > 0.12]
        random.shuffle(kept)
        return {key: value if random.random() > 0.1 else None for key, value in kept}

    def some(make):
        return [make() if random.random() > 0.1 else None for _ in range(random.randrange(4))]

    def small():
        return random.randint(-5, 12)

    def quarter():
        return random.randint(-20, 40) / 4

    def word():
        return random.choice(WORDS)

    return [
        {"id": i}
        | sparse(
            k=i // 9,  # Rises through the parts, so that their statistics differ.
            n=small(),
            wide=small() * 7 ** random.choice((3, 11, 20)),
            x=quarter(),
            s=word(),
            b=random.random() < 0.5,
            o=sparse(n=small(), s=word(), p=sparse(x=quarter(), b=random.random() < 0.5)),
            ns=some(small),
            items=some(lambda: sparse(n=small(), s=word(), xs=some(quarter))),
        )
        for i in range(count)
    ]


class Query(NamedTuple):
    steed: str
    duckdb: str
    ordered: bool


class Value(NamedTuple):
    kind: str
    text: str


class QueryMaker:
    """Makes queries on the tables `t` and `u`. A scope is a list of the values that it offers."""

    def __init__(self, random):
        self._random = random
        self._names = 0

    def query(self):
        self._names = 0
        text, _, ordered = self._select(depth=2)
        return Query(*(re.sub("«(.*?)¦(.*?)»", side, text) for side in (r"\1", r"\2")), ordered)

    def _chance(self, probability):
        return self._random.random() < probability

    def _pick(self, *choices):
        return self._random.choice(choices)

    def _name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def _constant(self, kind):
        if kind == "text":
            return f"'{self._pick(*WORDS)}'"
        if kind == "bool":
            return self._pick("true", "false")
        number = self._random.randint(-5, 12)
        if kind == "float":
            return f"({number / 4}«¦::DOUBLE»)"
        return f"({number * 7 ** self._pick(3, 11, 20) if kind == 'wide' else number}«¦::BIGINT»)"

    def _leaf(self, scope, kind):
        paths = [value.text for value in scope if value.kind == kind]
        return self._pick(*paths) if paths and self._chance(0.85) else self._constant(kind)

    def _value(self, scope, kind, depth=2):
        if depth == 0 or self._chance(0.5):
            return self._leaf(scope, kind)
        if kind == "bool" and self._chance(0.8):
            return self._test(scope, depth - 1)
        a, b = (self._value(scope, kind, depth - 1) for _ in range(2))
        forms = [
            f"CASE WHEN {self._test(scope, depth - 1)} THEN {a} {self._pick(f'ELSE {b}', '')} END",
            f"coalesce({a}, {b})",
            f"nullif({a}, {b})",
        ]
        if kind in ("int", "float"):
            other = self._leaf(scope, self._pick(kind, "int"))
            forms += [f"({a} + {b})", f"({a} - {other})", f"({a} * {other})", f"(- {a})"]
            forms += [f"abs({a})"]
        if kind == "int":
            forms += [f"({a} {sign} nullif({b}, 0))" for sign in ("//", "%")]
            forms += [f"len({self._leaf(scope, 'text')})", f"CASE {a} WHEN {b} THEN 1 ELSE 2 END"]
        if kind == "float":
            forms += [f"({self._leaf(scope, 'int')} / 4)"]
        if kind == "text":
            start, length = self._leaf(scope, "int"), self._random.randint(0, 3)
            forms += [f"({a} || {b})", f"CAST({start} AS VARCHAR)"]
            forms += [f"substring({a}, abs({start})«¦::BIGINT», {length})"]
        return self._pick(*forms)

    def _test(self, scope, depth=2):
        if depth and self._chance(0.35):
            a, b = self._test(scope, depth - 1), self._test(scope, depth - 1)
            return self._pick(f"({a} AND {b})", f"({a} OR {b})", f"({a} OR {b})", f"(NOT {a})")
        kind = self._pick(*_KINDS)
        a, negated = self._value(scope, kind, min(depth, 1)), self._pick("", "", "NOT ")
        like_kind = self._pick("int", "float") if kind in ("int", "float") else kind
        b, constant = self._leaf(scope, like_kind), self._constant(like_kind)
        choices = [self._constant(kind) for _ in range(self._pick(1, 3, 12))]
        choices += self._pick([], [], [], ["NULL"], [b])
        forms = [
            f"{a} {self._pick(*_SIGNS)} {b}",
            f"{a} {self._pick(*_SIGNS)} {constant}",
            f"{constant} {self._pick(*_SIGNS)} {a}",
            f"{a} {negated}IN ({', '.join(choices)})",
            f"{a} {negated}BETWEEN {constant} AND {self._pick(b, choices[0])}",
            f"{a} IS {self._pick('', 'NOT ')}NULL",
            f"{a} IS {negated}DISTINCT FROM {b}",
        ]
        if kind == "text":
            forms += [f"{a} {negated}LIKE '{self._pick(*PATTERNS)}'"] * 3
        return f"({self._pick(*forms)})"

    def _tests(self, scope):
        return " AND ".join(self._test(scope) for _ in range(self._pick(1, 1, 1, 2)))

    def _relation(self, depth):
        alias = self._name("r")
        if depth and self._chance(0.3):
            text, outputs, _ = self._select(depth - 1)
            return f"({text}) AS {alias}", [Value(k, f"{alias}.{name}") for k, name in outputs]
        scope = [Value(kind, f"{alias}.{path}") for kind in _PATHS for path in _PATHS[kind]]
        scope += [
            Value("int", f"{alias}.ns[«0¦1»]"),
            Value("int", f"len({alias}.items)"),
            Value("text", f"{alias}.items[-1].s"),
            Value("int", f"list_sum(list_filter({alias}.ns, lambda e: e > {alias}.n))"),
            Value("ints", f"{alias}.ns"),
            Value("items", f"{alias}.items"),
        ]
        return f"{self._pick('t', 'u')} AS {alias}", scope

    def _unnest(self, scope, array):
        alias, name = self._name("e"), self._name("v")
        added = [Value(array.kind.removesuffix("s"), name)]
        if array.kind == "items":
            added = [Value("int", f"{name}.n"), Value("text", f"{name}.s")]
            added += [Value("floats", f"{name}.xs")]
        text = f"unnest({array.text}) AS «{name}¦{alias}({name})»"
        if self._chance(0.3):
            text = f"unnest({array.text}) WITH ORDINALITY AS {alias}({name}, {name}_at)"
            added += [Value("int", f"{name}_at")]
        scope = scope + added * 3
        return self._pick(f" CROSS JOIN {text}", f" LEFT JOIN {text} ON true"), scope

    def _join(self, scope, depth):
        text, right = self._relation(depth)
        kinds = self._random.choices(("int", "int", "text", "float", "wide"), k=self._pick(1, 1, 2))
        terms = [f"{self._value(scope, kind, 1)} = {self._leaf(right, kind)}" for kind in kinds]
        if self._chance(0.5):
            terms.append(self._test(self._pick(scope, right, scope + right), 1))
        return f" {self._pick('JOIN', 'LEFT JOIN')} {text} ON {' AND '.join(terms)}", scope + right

    def _from(self, depth):
        text, scope = self._relation(depth)
        joins = 0
        for _ in range(self._pick(0, 0, 1, 1, 2)):
            arrays = [value for value in scope if value.kind in ("ints", "floats", "items")]
            # One join a query block, and none between subqueries that join, keeps results small.
            if arrays and (joins or self._chance(0.5)):
                more, scope = self._unnest(scope, self._pick(*arrays))
            elif not joins and depth:
                more, scope = self._join(scope, depth - 1)
                joins += 1
            else:
                continue
            text += more
        return text, scope

    def _aggregate(self, scope):
        kind, distinct = self._pick(*_KINDS), self._pick("", "", "DISTINCT ")
        arg = self._value(scope, kind, 1)
        forms = [
            Value("int", "count(*)"),
            Value("int", f"count({distinct}{arg})"),
            Value(kind, f"{self._pick('min', 'max')}({arg})"),
        ]
        if kind in ("int", "float"):
            # A mean is not exact, so nothing is computed from it.
            forms += [Value(kind, f"sum({distinct}{arg})"), Value("mean", f"avg({distinct}{arg})")]
        kind, text = self._pick(*forms)
        return Value(kind, text + f" FILTER (WHERE {self._test(scope, 1)})" * self._chance(0.15))

    def _values(self, scope, count):
        kinds = self._random.choices(_KINDS, k=count)
        return [Value(kind, self._value(scope, kind)) for kind in kinds]

    def _select(self, depth):
        source, scope = self._from(depth)
        tail = f" WHERE {self._tests(scope)}" * self._chance(0.6)
        if self._chance(0.4):
            keys = self._values(scope, self._pick(0, 1, 1, 2))
            aggregates = [self._aggregate(scope) for _ in range(self._pick(1, 2, 3))]
            values = keys + aggregates
            if keys:
                tail += f" GROUP BY {', '.join(str(i + 1) for i in range(len(keys)))}"
            if self._chance(0.3):
                tail += f" HAVING {self._test([*aggregates, self._aggregate(scope)], 0)}"
        else:
            values = self._values(scope, self._pick(1, 2, 4))
        outputs = [Value(value.kind, self._name("c")) for value in values]
        items = ", ".join(f"{v.text} AS {o.text}" for v, o in zip(values, outputs, strict=True))
        if ordered := self._chance(0.5):
            # By every column, so that rows which tie are the same.
            keys = [
                name + self._pick("", " DESC") + self._pick("", "", " NULLS FIRST", " NULLS LAST")
                for _, name in self._random.sample(outputs, len(outputs))
            ]
            tail += f" ORDER BY {', '.join(keys)}"
            tail += f" LIMIT {self._pick(1, 3, 10, 40)}" * self._chance(0.5)
            tail += f" OFFSET {self._pick(1, 2, 7)}" * self._chance(0.2)
        return (
            f"SELECT {'DISTINCT ' * self._chance(0.15)}{items} FROM {source}{tail}",
            outputs,
            ordered,
        )
