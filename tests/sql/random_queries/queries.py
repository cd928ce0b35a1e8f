"""Makes random queries that DuckDB can run too, each of which has just one right answer."""

import re
from functools import partial
from typing import NamedTuple

from .choices import part
from .expressions import KINDS, SIGNS, Scope, Value
from .sources import Select, SourceMaker

# About how many rows, or pairs of rows, a query goes through without the optimizer.
_ROOM = 2500
_SET_OPERATIONS = ("UNION ALL", "UNION ALL", "UNION", "UNION", "EXCEPT", "EXCEPT ALL")
_SET_OPERATIONS += ("INTERSECT", "INTERSECT ALL")


class Query(NamedTuple):
    steed: str
    duckdb: str
    ordered: bool


def _spellings(text):
    return [re.sub("«(.*?)¦(.*?)»", side, text) for side in (r"\1", r"\2")]


class QueryMaker(SourceMaker):
    def __init__(self, random, sizes=None, selects_times=False):
        """`sizes` has the number of documents in each table, the largest first."""
        super().__init__(random, sizes or {"t": 50, "u": 50})
        self._kinds = None if selects_times else ["int", "text", "float", "bool", "ints"]

    def query(self, replayed=None):
        self.start(replayed)
        around = Scope(depth=self.pick(1, 0, 1, 1, 1, 2, 2, 3), room=_ROOM)
        query = self.compound(around, self._kinds)
        return Query(*_spellings(query.text), query.is_ordered)

    def total(self, around, kinds=None):
        """A query that aggregates all of its rows."""
        return self._select(around, kinds, "total")

    @part
    def subquery_value(self, scope, kind):
        around = scope.inside()
        match self.weighted(
            total=5, first=2, lookup=1.5, array=9 * (kind == "ints"), count=kind == "int"
        ):
            case "count":  # Which rows a limit keeps is open, but not how many.
                return (
                    f"(SELECT count(*) FROM ({self._unordered(around, None).text}{self._limit()}))"
                )
            case "array":
                return f"list_sort(ARRAY({self.compound(around, ['int']).text}))"
            case "total":
                return f"({self.total(around, [kind]).text})"
            case "first":
                query = self._unordered(around, [kind])
                offset = " OFFSET 1" * self.chance(0.2)
                return f"({query.text} ORDER BY {self.ordering(['1'])} LIMIT 1{offset})"
        table = self.table(around.room)
        value, key = self.value(table.within(around), kind, 1), self.column(around.outer, "int")
        return f"(SELECT {value} FROM {table.text} WHERE {table.table}.id = {key})"

    @part
    def subquery_test(self, scope):
        around, negated = scope.inside(), self.pick("", "", "NOT ")
        form = self.weighted(exists=4, among=4, quantified=2, scalar=2, pair=0.7)
        if form == "exists":
            query = self.compound(around, ["int"])
            limit = self._limit(0.5) if not query.is_ordered and self.chance(0.3) else ""
            return f"({negated}EXISTS ({query.text}{limit}))"
        if form == "pair":
            return f"({negated}{self._pair_in(scope)})"
        kinds = [self.kind_in(scope.own)]
        ours = self.value(scope.plain(), kinds[0], 1)
        if form == "scalar":
            return f"({ours} {self.pick(*SIGNS)} {self.subquery_value(scope, kinds[0])})"
        theirs = self.compound(around, kinds).text
        if form == "quantified":
            return f"({ours} {self.pick(*SIGNS)} {self.pick('ANY', 'ALL')} ({theirs}))"
        return f"({ours} {negated}IN ({theirs}))"

    def _pair_in(self, scope):
        """DuckDB cannot run this if it is correlated, so it is given the definition."""
        kinds = [self.kind_in(scope.shown) for _ in range(2)]
        a, b = (self.column(scope.shown, kind) for kind in kinds)
        query, alias = self.compound(scope.inside().plain(), kinds).text, self.name("p")
        rows = f"FROM ({query}) AS {alias}(a, b) WHERE ({alias}.a = {a} AND {alias}.b = {b})"
        defined = f"(EXISTS ({rows}) OR (EXISTS ({rows} IS NULL) AND NULL))"
        return f"«{_spellings(f'({a}, {b}) IN ({query})')[0]}¦{_spellings(defined)[1]}»"

    @part
    def compound(self, around, kinds=None):
        """Any query. With `kinds`, it selects values of those."""
        is_top = around.room == _ROOM
        query = self._unordered(around, kinds)
        if not self.chance(0.4 if is_top else 0.2):
            return query
        # By every column, so that rows which tie are the same.
        text = f"{query.text} ORDER BY {self.ordering(self.shuffled(n for _, n in query.outputs))}"
        if self.chance(0.5 if is_top else 0.75):
            text += self._limit()
        return query._replace(text=text, is_ordered=True)

    def _limit(self, offsets=0.2):
        offset = f" OFFSET {self.pick(1, 1, 2)}" * self.chance(offsets)
        if offset and self.chance(0.3):
            return offset
        return f" LIMIT {self.pick(1, 1, 2, 3, 3, 10, 10, 10, 40, 0)}{offset}"

    @part
    def _unordered(self, around, kinds):
        if around.depth > 0 and self.chance(0.17):
            ctes, recurs = [], self.chance(0.3)
            for _ in range(self.pick(1, 1, 2)):
                text, cte = self._cte(around, recurs and not ctes)
                ctes.append(text)
                around = around._replace(ctes=(*around.ctes, cte))
            query = self._combined(around, kinds)
            return query._replace(
                text=f"WITH {'RECURSIVE ' * recurs}{', '.join(ctes)} {query.text}"
            )
        return self._combined(around, kinds)

    def _combined(self, around, kinds):
        if not self.chance(0.12):
            return self._select(around, kinds)
        kinds = kinds or [self.pick(*KINDS) for _ in range(self.pick(1, 2, 2, 3))]
        around = around._replace(room=around.room / 2, depth=min(around.depth, 1))
        first = self._select(around, kinds)
        text, rows = first.text, first.rows
        for _ in range(self.pick(1, 1, 1, 2)):
            is_nested = self.chance(0.2)
            other = (
                self.compound(around.plain(), kinds) if is_nested else self._select(around, kinds)
            )
            text += f" {self.pick(*_SET_OPERATIONS)} "
            text += f"({other.text})" if is_nested else other.text
            rows += other.rows
        return first._replace(text=text, rows=rows)

    @part
    def _cte(self, around, recurs):
        name = self.name("w")
        inner = around._replace(depth=around.depth - 1, room=min(around.room, 60))
        inner = inner if self.chance(0.3) else inner.closed()
        if recurs:
            query = self._recursive(inner, name)
            text = f"{name} AS ({query.text})"
        else:
            query = self.compound(inner)
            hint = self.pick("", "", "", "MATERIALIZED ", "NOT MATERIALIZED ")
            text = f"{name} AS {hint}({query.text})"
        return text, query._replace(text=name, is_correlated=inner != inner.closed())

    def _recursive(self, around, name):
        """It ends by a count of rounds, or because there are only so many distinct rows."""
        outputs = Value("int", self.name("c")), Value("int", self.name("c"))
        first, alias = self.table(8), self.name("r")
        scope = first.within(around).plain()
        base = f"SELECT {self.value(scope, 'int', 1)}«¦::BIGINT» AS {outputs[0].text}, "
        base += f"0 AS {outputs[1].text} FROM {first.text}"
        base += f" WHERE {self.test(scope, 0)}" if self.chance(0.4) else ""
        source = Select("", outputs, 8).named(f"{name} AS {alias}", alias)
        if self.chance(0.7):
            other = self.table(8)
            join = self.pick("{0} JOIN {1}", "{1} JOIN {0}", "{0} LEFT JOIN {1}")
            on = self.link(source.values[:1], other.values, 0.95)
            source = source.beside(other, f"{join.format(source.text, other.text)} ON {on}")
        scope, rounds = source.within(around._replace(room=500)), f"{alias}.{outputs[1].text}"
        value, test = self.value(scope, "int", 1), "true"
        test = self.test(scope, 0) if self.chance(0.3) else test
        if self.chance(0.4):
            step = f"UNION SELECT ({value} + 1) % 7, {rounds} FROM {source.text} WHERE {test}"
        else:
            step = f"UNION {self.pick('ALL ', '')}SELECT {value}, {rounds} + 1 FROM {source.text}"
            step += f" WHERE {rounds} < 2 AND {test}"
        return Select(f"{base} {step}", outputs, 25)

    @part
    def _where(self, scope, terms, is_tied):
        terms = list(terms)
        if scope.outer and not is_tied and self.chance(0.75):
            terms += [
                self.link(scope.own, scope.outer, 0.75) for _ in range(self.pick(1, 1, 1, 1, 2))
            ]
            if self.chance(0.1):
                terms.append(self.test(Scope(scope.outer), 0))
        count = self.pick(0, 0, 0, 1) if terms else self.pick(0, 0, 1, 1, 1, 1, 2)
        terms += [self.test(scope, 1) for _ in range(count)]
        return f" WHERE {' AND '.join(terms)}" * bool(terms)

    @part
    def _grouped(self, rows, is_total):
        """The clauses that group these rows, and what can be read afterwards."""
        count = 0 if is_total else self.pick(1, 1, 2, 2, 3)
        keys = tuple(dict.fromkeys(self.key(rows.closed().plain()) for _ in range(count)))
        texts = [key.text for key in keys]
        listed, own, identity = ", ".join(texts), keys, tuple(texts)
        if keys and self.chance(0.25):
            sets = f"GROUPING SETS (({listed}), ({texts[-1]}), {self.pick('()', f'({texts[0]})')})"
            identity += (f"GROUPING({listed})",)
            own += (Value("int", identity[-1]),)
            listed = self.pick(f"ROLLUP ({listed})", f"CUBE ({listed})", sets)
        # In a subquery, DuckDB can only read a key that is a whole column.
        shown = tuple(key for key in keys if re.fullmatch(r"r\d+\.\w+", key.text))
        operands = rows._replace(depth=min(rows.depth, self.pick(0, 0, 1)))
        scope = rows._replace(
            own=own, shown=shown, identity=identity, computed=partial(self.aggregate, operands)
        )
        text = f" GROUP BY {listed}" * bool(keys)
        if self.chance(0.3 if keys else 0.2):
            over_keys = keys and self.chance(0.4)
            text += f" HAVING {self.test(scope._replace(computed=None) if over_keys else scope, 1)}"
        return text, scope

    @part
    def _windowed(self, rows):
        """Any QUALIFY clause, and a scope that has windows."""
        plain = rows.plain()
        total = self.total_order(plain)
        scope = rows._replace(computed=lambda kind: self.window(plain, kind, total))
        match self.weighted(none=5, first=2, test=1.5):
            case "first":
                bound = self.pick("= 1", "<= 1", "< 2", "<= 2", "> 1")
                return f" QUALIFY row_number() OVER ({total}) {bound}", scope
            case "test":
                test = f"{scope.computed('int')} {self.pick(*SIGNS)} {self.value(rows, 'int', 0)}"
                return f" QUALIFY {test}", scope
        return "", scope

    @part
    def _select(self, around, kinds, form=None):
        source, terms = self.source(around)
        scope, rows = source.within(around), source.rows
        tail = self._where(scope, terms, source.text.startswith("unnest"))
        form = form or self.weighted(plain=10, groups=4, total=1.5)
        if form != "plain":
            clauses, scope = self._grouped(scope, form == "total")
            tail, rows = tail + clauses, 1 if form == "total" else min(rows, 12)
        if form != "total" and self.chance(0.16):
            clauses, scope = self._windowed(scope)
            tail += clauses
        if kinds is None:
            offered = KINDS if scope.computed else [v.kind for v in scope.own if v.kind in KINDS]
            count = self.pick(0, 1, 1, 2, 3)
            kinds = ["int", *(self.pick(*offered, *offered, "ints") for _ in range(count))]
        values = [self.value(scope, kind) for kind in kinds]
        if form == "total":
            values[0] = self._with_aggregate(scope, kinds[0], values[0])
        outputs = tuple(Value(kind, self.name("c")) for kind in kinds)
        items = ", ".join(f"{v} AS {o.text}" for v, o in zip(values, outputs, strict=True))
        rest = f"{items} FROM {source.text}{tail}"
        has_many, names = form != "total", [name for _, name in outputs]
        match self.weighted(all=20, distinct=2.5, first=has_many, top=1.5 * has_many):
            case "top" if scope.identity:
                keys = self.ordering([self.key(scope).text, *scope.identity])
                inner = f"SELECT {rest} ORDER BY {keys} LIMIT {self.pick(1, 2, 5)}"
                return Select(f"SELECT {', '.join(names)} FROM ({inner})", outputs, min(rows, 5))
            case "distinct":
                return Select(f"SELECT DISTINCT {rest}", outputs, rows)
            case "first":
                inner = f"SELECT DISTINCT ON ({names[0]}) {rest}"
                inner += f" ORDER BY {self.ordering(self.shuffled(names))}"
                return Select(f"SELECT {', '.join(names)} FROM ({inner})", outputs, rows)
        return Select(f"SELECT {rest}", outputs, rows)

    def _with_aggregate(self, scope, kind, other):
        """Without one, the query would give a row for each row."""
        total = scope.computed(kind)
        return f"coalesce({total}, {other})" if self.chance(0.15) else total
