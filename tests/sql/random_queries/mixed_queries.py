"""Makes random trees of `reference` and `reference_queries`, for documents of mixed kinds."""

from typing import NamedTuple

from . import reference as r
from . import reference_queries as q
from .choices import Chooser, part

_SIGNS = ("<", "<=", ">", ">=")
_CONSTANTS = {
    "number": (1, 2, 0, 2.5, 1.0, 3, 9007199254740993),
    "string": ("a", "b", "ab", "1", ""),
    "boolean": (True, False),
}
_TYPES = ("number", "string", "missing", "null", "array", "object", "boolean")
_JOINS = ("INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
_SET_OPERATIONS = ("UNION ALL", "UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL")


class Query(NamedTuple):
    steed: str
    tree: q.Select | q.Combined | q.Ordered
    ordered: bool


class Scope(NamedTuple):
    own: list[r.Expr]
    outer: list[r.Expr]
    depth: int

    @property
    def stored(self):
        """Paths of tables. In any other column, a 1 may stand for a 1.0 of the same group."""
        return [value for value in self.own if value.raw]


class MixedQueryMaker(Chooser):
    """Two operands are of one kind, or one of them is mixed: the others are refused unseen."""

    def query(self, replayed=None):
        self.start(replayed)
        tree = self._compound([], self.pick(1, 0, 1, 2))
        return Query(tree.sql, tree, isinstance(tree, q.Ordered))

    def _column(self, values, *kinds):
        fitting = [value for value in values if not kinds or value.kind in kinds]
        return self.pick(*fitting) if fitting else None

    def _constant(self, kind):
        kind = self.pick("number", "number", "string", "boolean") if kind == "any" else kind
        return r.constant(self.pick(*_CONSTANTS[kind]))

    @part
    def _operand(self, values, kind):
        """For an operation on one kind: a column that is sure to have it, or one that may not."""
        column = self._column(values, "any", kind)
        if column and column.kind == "any" and not self.chance(0.3):
            return r.only(kind, column)
        return column

    @part
    def _value(self, scope, size=1):
        column = self._column(scope.own)
        form = self.weighted(
            column=10, only=1, sum=2, string=1, type=0.7, case=1.5, coalesce=1, test=0.7, query=1.5
        )
        mixed = self._column(scope.stored, "any")
        if form == "query" and scope.depth:
            return self._scalar(scope)
        if not size:
            return column
        if form == "test":
            return self._test(scope, 0)
        if form == "case":
            return r.case(
                self._test(scope, 0), self._value(scope), self._column(scope.own, "any") or column
            )
        if form == "coalesce" and mixed:
            return r.coalesce(mixed, self.pick(self._constant("any"), column))
        if form == "only" and mixed:
            return r.only(self.pick("number", "string", "boolean"), mixed)
        if form == "sum" and mixed:
            a, b = (self._operand(scope.stored, "number") for _ in range(2))
            return r.arithmetic(self.pick("+", "-", "*"), a, self.pick(r.constant(1), b))
        if form == "string" and mixed:
            return r.of_string(self.pick("upper", "strlen"), self._operand([mixed], "string"))
        if form == "type" and mixed:  # A bare typeof may only be compared with its own words.
            return r.of_string("upper", r.type_of(mixed))
        return column

    def _beside(self, a, values):
        """A column that can be compared with `a`, or else a constant."""
        kinds = () if a.kind == "any" else ("any", a.kind)
        return self._column(values, *kinds) or self._constant(a.kind)

    @part
    def _guarded(self, scope):
        """A test that fails on some rows, and another that is true only of the rest."""
        column, kind = self._column(scope.stored, "any"), self.pick("number", "number", "string")
        guard = r.comparison("=", r.type_of(column), r.constant(kind))
        return r.comparison(self.pick(*_SIGNS), column, self._constant(kind)), guard

    @part
    def _test(self, scope, size=1):
        has_stored = any(value.kind == "any" for value in scope.stored)
        form = self.weighted(
            null=1.5,
            equal=3,
            order=3,
            among=1,
            distinct=1,
            stored=3 * has_stored,
            guarded=1.5 * has_stored,
            logic=5 * size,
            query=6 * bool(scope.depth),
        )
        if form == "logic":
            a = self._test(scope, size - 1)
            connect = self.pick(None, r.either, r.either, r.both)
            return connect(a, self._test(scope, size - 1)) if connect else r.negation(a)
        if form == "query":
            return self._subquery_test(scope)
        if form == "guarded":
            risky, guard = self._guarded(scope)
            return self.pick(r.both(risky, guard), r.either(risky, r.negation(guard)))
        if form == "stored":
            return self._stored_test(scope)
        if form == "order":
            kind = self.pick("number", "number", "string")
            if a := self._operand(scope.own, kind):
                b = self._operand(scope.own + scope.outer, kind)
                return r.comparison(self.pick(*_SIGNS), a, self.pick(self._constant(kind), b))
        a = self._value(scope._replace(depth=0), size)
        b = self._beside(a, scope.own + scope.outer)
        if form == "equal":
            return r.comparison(self.pick("=", "<>"), a, self.pick(b, self._constant(a.kind)))
        if form == "among":
            kind = self.pick("number", "string") if a.kind == "any" else a.kind
            return r.among(a, [self._constant(kind) for _ in range(self.pick(2, 3))])
        if form == "distinct" and not b.is_constant:
            return r.is_distinct(a, b)
        return r.is_null(a) if self.chance(0.4) else r.negation(r.is_null(a))

    def _stored_test(self, scope):
        column = self._column(scope.stored, "any")
        match self.pick("missing", "type", "like", "element"):
            case "missing":
                return self.pick(r.is_missing(column), r.negation(r.is_missing(column)))
            case "type":
                word = r.constant(self.pick(*_TYPES))
                return r.comparison(self.pick("=", "<>"), r.type_of(column), word)
            case "like":
                return r.of_string("like", self._operand([column], "string"))
        return r.in_array(self.pick(r.constant(2), self._column(scope.stored, "any")), column)

    @part
    def _scalar(self, scope):
        if self.chance(0.3):
            query = self._select(scope.own, scope.depth - 1, 1)
            return q.scalar(query if self.chance(0.3) else q.Ordered(query, [self.chance(0.5)], 1))
        return q.scalar(self._select(scope.own, scope.depth - 1, 1, "total"))

    @part
    def _subquery_test(self, scope):
        query = self._compound(scope.own, scope.depth - 1, 1)
        a = self._beside(query.outputs[0], scope.own)
        test = q.exists(query)
        if self.chance(0.6) and not a.is_constant:
            sign = self.pick("=", "=", "=", "=", "<>", "<", ">=")
            test = q.quantified(a, sign, self.pick("ANY", "ANY", "ANY", "ALL"), query)
        return r.negation(test) if self.chance(0.35) else test

    @part
    def _aggregate(self, scope, over=""):
        scope = Scope(scope.own, [], 0)
        name = self.pick("count", "distinct", "sum", "min", "max")
        a = self._value(scope)
        terms = self._where(scope, True) if self.chance(0.3) else []
        # Only `n` and `id` have sums that are exact in any order.
        summable = [value for value in scope.stored if value.sql.endswith((".n", ".id"))]
        if name in ("sum", "min", "max"):
            values = summable if name == "sum" else scope.own
            operand = self._operand(
                values, "number" if name == "sum" else self.pick("number", "string")
            )
            name, a = (name, operand) if operand else ("count", a)
        return r.aggregate(name, a, terms, over)

    @part
    def _item(self, depth, left=()):
        alias = self.name("r")
        if left or (depth and self.chance(0.25)):
            query = self._compound(list(left), 0 if left else depth - 1)
            kinds = enumerate(output.kind for output in query.outputs)
            return q.Derived(query, alias, bool(left)), [
                r.path(kind, alias, f"c{i}", is_stored=False) for i, kind in kinds
            ]
        paths = [
            r.path("any", alias, *keys.split(".")) for keys in ("a", "a", "b", "n", "n", "o.x")
        ]
        paths += [r.path("number", alias, "id"), r.path("number", alias, "g")]
        return q.Table(self.pick("t", "u"), alias), paths

    def _elements(self, values):
        alias = self.name("e")
        array = self._column(
            [value for value in values if value.raw and value.sql[-2:] in (".a", ".b")]
        )
        return (
            (q.Elements(array, alias), [r.path("any", alias, is_stored=False)] * 3)
            if array
            else None
        )

    @part
    def _link(self, left, right):
        a = self._value(Scope(left, [], 0), int(self.chance(0.4)))
        if self.chance(0.1) and (stored := Scope(left, [], 0).stored):
            a = r.arithmetic("+", self._column(stored), r.constant(1))  # A key that can fail.
        elif self.chance(0.15):
            a, b = (self._operand(side, "number") for side in (left, right))
            if a and b:
                return r.comparison(self.pick(*_SIGNS), a, b)
            a = self._column(left)
        return r.comparison("=", a, self._beside(a, right))

    @part
    def _join(self, values, depth):
        if self.chance(0.2) and (found := self._elements(values)):
            return q.Join(self.pick("INNER", "LEFT"), found[0], []), values + found[1]
        if depth and self.chance(0.12):
            item, theirs = self._item(depth, values)
            return q.Join(self.pick("INNER", "LEFT"), item, []), values + theirs
        kind, (item, theirs) = self.pick(*_JOINS), self._item(depth)
        terms = [self._link(*self.shuffled([values, theirs])) for _ in range(self.pick(1, 1, 1, 2))]
        if self.chance(0.3):
            terms.append(self._test(Scope(self.pick(values, theirs, values + theirs), [], 0)))
        return q.Join(kind, item, terms), values if kind in ("SEMI", "ANTI") else values + theirs

    @part
    def _where(self, scope, is_tied):
        terms = [self._test(scope) for _ in range(self.pick(0, 0, 1, 1, 1, 2))]
        if scope.outer and not is_tied and self.chance(0.8):
            terms = [*terms[:1], self._link(*self.shuffled([scope.own, scope.outer]))]
        if self.chance(0.08):  # After an outer join, this asks for rows without a partner.
            terms.append(r.is_null(self._column(scope.own[-2:] + scope.own[:1])))
        if self.chance(0.15) and any(value.kind == "any" for value in scope.stored):
            terms += self._guarded(scope)
        return self.shuffled(terms)

    @part
    def _select(self, outer, depth, width=None, form=None):
        found = self._elements(outer) if self.chance(0.2) else None
        (first, values), joins = found or self._item(depth), []
        for _ in range(
            0 if found else self.pick(0, 0, 0, 1) if outer else self.pick(0, 0, 1, 1, 1, 2)
        ):
            join, values = self._join(values, depth)
            joins.append(join)
        # The reference tries each subquery on every combination of rows.
        scope = Scope(values, outer, min(depth, 2 - len(joins) - bool(outer and joins)))
        select = q.Select([], first, joins, self._where(scope, bool(found)))
        width = width or self.pick(1, 2, 2, 3)
        form = form or self.weighted(plain=10, groups=4, total=1.5, window=2)
        plain = Scope(values, [], 0)
        if form == "plain":
            outputs = [self._value(scope) for _ in range(width)]
        elif form == "window":
            order = self._value(plain) if self.chance(0.7) else None
            keys = [self._value(plain) for _ in range(self.pick(0, 1, 1))]
            window = q.Window(keys, order, self.chance(0.4))
            name = self.pick("rank", "dense_rank", None, None)
            outputs = [window.rank(name) if name else self._aggregate(plain, window.sql)]
            outputs += [self._value(plain) for _ in range(width - 1)]
            select = select._replace(window=window)
        else:
            keys = [self._value(plain) for _ in range(0 if form == "total" else self.pick(1, 1, 2))]
            outputs = keys[: width - self.chance(0.7)]
            outputs += [self._aggregate(plain) for _ in range(width - len(outputs))]
            select = select._replace(keys=keys)
            if self.chance(0.2):
                tested = [key._replace(raw=None) for key in keys]
                test = self._test(Scope([*tested, self._aggregate(plain)], [], 0), 0)
                select = select._replace(having=(test,))
        return select._replace(outputs=outputs, is_distinct=self.chance(0.15))

    @part
    def _compound(self, outer, depth, width=None):
        query = self._select(outer, depth, width)
        if self.chance(0.15):
            other = self._select(outer, 0, len(query.outputs))
            query = q.Combined(self.pick(*_SET_OPERATIONS), query, other)
        if self.chance(0.25):
            descending = [self.chance(0.4) for _ in query.outputs]
            query = q.Ordered(query, descending, self.pick(None, 1, 3, 6))
        return query
