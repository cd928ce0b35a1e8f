"""Makes random FROM clauses that DuckDB can run too."""

from typing import NamedTuple

from .choices import part
from .expressions import SIGNS, ExpressionMaker, Scope, Value

_PATHS = {
    "int": ("@.id", "@.k", "@.n", "@.id", "@.k", "@.n", "@.o.n", "@.ns[«0¦1»]", "len(@.items)"),
    "wide": ("@.wide",),
    "float": ("@.x", "@.x", "@.o.p.x"),
    "text": ("@.s", "@.s", "@.s", "@.o.s", "@.items[-1].s"),
    "bool": ("@.b", "@.o.p.b"),
    "time": ("CAST(@.ts AS TIMESTAMP)",),
    "date": ("CAST(@.ts AS DATE)",),
    "ints": ("@.ns",),
    "items": ("@.items",),
}
_USED = {"id": "int", "k": "int", "n": "int", "s": "text", "wide": "wide", "x": "float"}
_ELEMENTS = 2  # About how many an array has.


class Source(NamedTuple):
    text: str
    values: tuple[Value, ...]
    identity: tuple[str, ...]
    rows: float  # About how many there are with no condition, as without the optimizer.
    table: str = ""  # The alias, if this is just one stored table.

    def beside(self, other, text):
        rows = max(self.rows, 1) * max(other.rows, 1)
        return Source(text, self.values + other.values, self.identity + other.identity, rows)

    def within(self, around):
        room = around.room / max(self.rows, 1)
        depth = around.depth if room >= 1 else 0
        return around._replace(
            own=self.values, shown=self.values, identity=self.identity, room=room, depth=depth
        )


class Select(NamedTuple):
    text: str
    outputs: tuple[Value, ...]
    rows: float
    is_ordered: bool = False
    is_correlated: bool = False

    def named(self, text, alias):
        values = tuple(Value(kind, f"{alias}.{name}") for kind, name in self.outputs)
        return Source(text, values, tuple(value.text for value in values), self.rows)


class SourceMaker(ExpressionMaker):
    def __init__(self, random, sizes):
        super().__init__(random)
        self._sizes = sizes

    def compound(self, around, kinds=None):
        raise NotImplementedError

    def total(self, around, kinds=None):
        raise NotImplementedError

    @part
    def table(self, room):
        filled = [name for name, size in self._sizes.items() if size]
        names = [n for n in filled if self._sizes[n] <= room] or [min(filled, key=self._sizes.get)]
        name = self.pick(*names, *names[:2]) if not self.chance(0.02) else self.pick(*self._sizes)
        alias = self.name("r")
        values = tuple(Value(k, path.replace("@", alias)) for k in _PATHS for path in _PATHS[k])
        return Source(f"{name} AS {alias}", values, (f"{alias}.id",), self._sizes[name], alias)

    @part
    def _item(self, around):
        form = self.weighted(
            table=10, top=1, query=3.5 * (around.depth > 0), cte=14 * bool(around.ctes), values=0.5
        )
        if form == "table":
            return self.table(around.room)
        alias = self.name("r")
        if form == "top":  # No filter, and no key of a join, may pass down through its limit.
            table = self.table(around.room * 4)
            keys = self.ordering([self.key(Scope(table.values)).text, *table.identity])
            text = f"(SELECT * FROM {table.text} ORDER BY {keys} LIMIT 5) AS {table.table}"
            return table._replace(text=text, rows=5, table="")
        if form == "cte":
            cte = self.pick(*around.ctes)
            return cte.named(f"{cte.text} AS {alias}", alias)
        if form == "query":
            query = self.compound(around._replace(depth=around.depth - 1))
            return query.named(f"({query.text}) AS {alias}", alias)
        outputs = Value("int", self.name("c")), Value("text", self.name("c"))
        rows = [
            f"({self.constant('int')}, {self.constant('text')})" for _ in range(self.pick(1, 4))
        ]
        rows += ["(NULL, NULL)"] * self.chance(0.3)
        text = f"(VALUES {', '.join(rows)}) AS {alias}({outputs[0].text}, {outputs[1].text})"
        return Select("", outputs, len(rows)).named(text, alias)

    @part
    def elements(self, values):
        """An `unnest` of one of these values."""
        arrays = [value for value in values if value.kind in ("ints", "floats", "items")]
        array = self.pick(*arrays or [Value("ints", "[2, 0, 2]")])
        alias, name = self.name("e"), self.name("v")
        found = (Value(array.kind.removesuffix("s"), name),)
        if array.kind == "items":
            found = Value("int", f"{name}.n"), Value("text", f"{name}.s")
            found += (Value("floats", f"{name}.xs"),)
        if self.chance(0.3):
            text = f"unnest({array.text}) WITH ORDINALITY AS {alias}({name}, {name}_at)"
            return Source(
                text, (*found, Value("int", f"{name}_at")) * 3, (f"{name}_at",), _ELEMENTS
            )
        text = f"unnest({array.text}) AS «{name}¦{alias}({name})»"
        return Source(text, found * 3, tuple(value.text for value in found), _ELEMENTS)

    @part
    def link(self, left, right, equal=0.8):
        """A term that ties two lists of values together."""
        kind = self.kind_in(left, right) if self.chance(0.6) else "int"
        other = "float" if kind == "int" and self.chance(0.05) else kind
        a, b = self.key(Scope(left), kind).text, self.key(Scope(right), other).text
        sign = "="
        if self.chance(1 - equal):
            sign = self.pick(*SIGNS[1:], "IS NOT DISTINCT FROM")
        return f"({b} {sign} {a})" if self.chance(0.5) else f"({a} {sign} {b})"

    @part
    def _condition(self, around, left, right, is_inner=True):
        both = left.beside(right, "").within(around)
        sides = [side.within(around)._replace(depth=both.depth) for side in (left, right)]
        sides = [side._replace(room=both.room) for side in sides]
        link = self.link(left.values, right.values)
        match self.weighted(key=10, keys=1.5, side=4, both=2, either=1, branches=1.5, keyless=0.7):
            case "keys":
                return f"{link} AND {self.link(left.values, right.values, 0.6)}"
            case "side":
                return f"{link} AND {self.test(self.pick(*sides), 1)}"
            case "both":
                # Only in an inner join may a subquery in ON read both sides.
                return f"{link} AND {self.test(both if is_inner else both.plain(), 1)}"
            case "either":
                return f"({link} OR {self.link(left.values, right.values)})"
            case "branches":
                a, b, c, d = (self.test(side.plain(), 0) for side in sides * 2)
                if self.chance(0.5):
                    return f"{link} AND (({a} AND {b}) OR ({c} AND {d}))"
                return f"(({link} AND {a} AND {b}) OR ({c} AND {link}))"
            case "keyless":
                return self.test(self.pick(*sides).plain(), 0)
        return link

    def _using(self, around, left, side):
        right = self.table(around.room / max(left.rows, 1))
        keys = self.shuffled(_USED)[: self.pick(1, 1, 1, 2)]
        joined = left.beside(
            right, f"{left.text} {side}JOIN {right.text} USING ({', '.join(keys)})"
        )
        if around.outer or around.depth:  # A bare name would be taken for a subquery's own key.
            return joined
        return joined._replace(values=joined.values + tuple(Value(_USED[k], k) for k in keys) * 3)

    def _as_of(self, around, left):
        right = self.table(around.room / max(left.rows, 1))
        kind = self.kind_in(left.values)
        ours, theirs = self.key(Scope(left.values), kind), self.key(Scope(right.values), kind)
        if kind == "int" and self.chance(0.6):
            theirs = Value("int", f"{right.table}.id")
        else:  # Any of the rows that tie may be taken, so nothing else of it can be read.
            right = right._replace(values=(theirs,), identity=(theirs.text,))
        terms = [f"{ours.text} {self.pick(*SIGNS[2:])} {theirs.text}"]
        for _ in range(self.pick(0, 1, 1, 2)):
            kind = self.kind_in(left.values)
            name = self.pick(*[n for n in _USED if _USED[n] == kind] or [""])
            if name:
                terms.append(f"{self.column(left.values, kind)} = {right.table}.{name}")
        join = f"ASOF {self.pick('', 'LEFT ')}JOIN"
        return left.beside(right, f"{left.text} {join} {right.text} ON {' AND '.join(terms)}")

    @part
    def _join(self, around, left, kind):
        rest = around._replace(room=around.room / max(left.rows, 1))
        if kind == "unnest":
            right = self.elements(left.values)
            join = self.pick("CROSS JOIN {}", "LEFT JOIN {} ON true", "JOIN {} ON {}")
            on = self.link(left.values, right.values, 0.4)
            return left.beside(right, f"{left.text} {join.format(right.text, on)}")
        if kind == "lateral" and around.depth > 0:
            make = self.total if self.chance(0.3) else self.compound
            query, alias = make(left.within(around).inside()), self.name("r")
            right = query.named(f"LATERAL ({query.text}) AS {alias}", alias)
            joins = "CROSS JOIN {}", "LEFT JOIN {} ON true", "JOIN {} ON {}", "LEFT JOIN {} ON {}"
            join, on = self.pick(*joins), self.link(left.values, right.values, 0.3)
            return left.beside(right, f"{left.text} {join.format(right.text, on)}")
        if kind == "as_of" and any(value.kind == "int" for value in left.values):
            return self._as_of(around, left)
        side = f"{kind.upper()} " if kind in ("left", "right", "full", "semi", "anti") else ""
        is_nested = rest.room > 30 and self.chance(0.08)
        right = self._item(rest.closed() if is_nested else rest)
        if is_nested:
            right = self._join(rest.closed(), right, self.pick("inner", "left", "full"))
            right = right._replace(text=f"({right.text})")
        if kind == "cross":
            return left.beside(right, f"{left.text} CROSS JOIN {right.text}")
        on = self._condition(around, left, right, not side)
        text = f"{left.text} {side}JOIN {right.text} ON {on}"
        if kind in ("semi", "anti"):
            return left._replace(text=text, table="")
        return left.beside(right, text)

    def _commas(self, around):
        """Three to five items, and the terms of WHERE that tie them together."""
        count, room = self.pick(3, 3, 4, 5), around.room * 8
        joined, items, terms = None, [], []
        for i in range(count):
            share = room / (joined.rows if joined else 1) / 4 ** (count - i - 1)
            item = self._item(around._replace(room=share, depth=min(around.depth, 1)))
            if joined is not None:
                other = self.pick(*items)
                if not self.chance(0.05):
                    terms.append(self._condition(around.plain(), other, item))
                if self.chance(0.1):
                    terms.append(self.link(joined.values, item.values, 0.3))
            joined = joined.beside(item, "") if joined else item._replace(rows=max(item.rows, 1))
            items.append(item)
        text = ", ".join(item.text for item in self.shuffled(items))
        if self.chance(0.3):
            own, other = self.shuffled(items)[:2]
            elements = self.elements(own.values)
            joined, text = joined.beside(elements, ""), f"{text}, {elements.text}"
            terms.append(self.link(elements.values, other.values))
        return joined._replace(text=text), self.shuffled(terms)

    @part
    def source(self, around):
        """A FROM clause, and any terms that WHERE must have."""
        has_arrays = any(value.kind in ("ints", "items") for value in around.outer)
        form = self.weighted(
            joins=12, commas=1.5 * (around.room > 200), using=0.8, elements=2.5 * has_arrays
        )
        if form == "commas":
            return self._commas(around)
        if form == "using":
            left = self.table(around.room / 4)
            return self._using(around, left, self.pick("", "LEFT ", "RIGHT ", "FULL ")), []
        count = self.pick(0, 0, 1, 1, 1, 2, 3) if around.room > 200 else self.pick(0, 0, 0, 1)
        weights = {"inner": 5, "left": 4, "right": 1.5, "full": 1.5, "semi": 1, "anti": 1}
        weights |= {"cross": 0.4, "as_of": 1.3, "lateral": 2.5, "unnest": 3}
        kinds = [self.weighted(**weights) for _ in range(count)]
        if "full" in kinds:  # A documented limit: it may not depend on an outer query.
            around = around.closed()
        if form == "elements":
            joined = self.elements(around.outer)
        else:
            joined = self._item(around._replace(room=around.room / 4**count))
        for i, kind in enumerate(kinds):
            joined = self._join(
                around._replace(room=around.room / 4 ** (count - i - 1)), joined, kind
            )
        if kinds[-1:] == ["unnest"] and self.chance(0.4):
            return joined, [self.link(joined.values[-3:], joined.values[:-3])]
        if {"left", "full"} & set(kinds[-1:]) and self.chance(0.12):
            return joined, [f"({joined.identity[-1]} IS NULL)"]
        return joined, []
