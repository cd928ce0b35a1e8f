"""What queries mean, in plain Python, on the expressions of `reference`. Each also has its SQL."""

from collections import Counter, defaultdict
from itertools import product
from typing import NamedTuple

from ..rows import order_key
from .reference import Expr, Failure, any_of, common_kind, compared, elements_of, node, passes

_DOUBTFUL = "?"  # In a row: it is only there, or only as it is, if a failed test went its way.


class Table(NamedTuple):
    name: str
    alias: str

    @property
    def sql(self):
        return f"{self.name} AS {self.alias}"

    def items(self, run, row):
        return run.tables[self.name]


class Derived(NamedTuple):
    query: "Select"
    alias: str
    is_lateral: bool = False

    @property
    def sql(self):
        return f"{'LATERAL ' * self.is_lateral}({self.query.sql}) AS {self.alias}"

    def items(self, run, row):
        return [{f"c{i}": v for i, v in enumerate(each)} for each in self.query.rows(run, row)]


class Elements(NamedTuple):
    array: Expr
    alias: str

    @property
    def sql(self):
        return f"unnest({self.array.sql}) AS {self.alias}"

    def items(self, run, row):
        return elements_of(self.array.on(run, row))


def _reads_left(item):
    return isinstance(item, Elements) or (isinstance(item, Derived) and item.is_lateral)


def _all_of(terms):
    return " AND ".join(term.sql for term in terms) or "true"


def _kept(run, rows, terms):
    """A row whose test fails stays, in doubt, for something later to leave out."""
    for row in rows:
        try:
            if passes(run, row, terms):
                yield row
        except Failure:
            yield row | {_DOUBTFUL: True}


class Join(NamedTuple):
    kind: str
    item: Table | Derived | Elements
    terms: list[Expr]

    @property
    def sql(self):
        return f"{self.kind} JOIN {self.item.sql} ON {_all_of(self.terms)}"

    def rows(self, run, outer, left):
        alias, partners = self.item.alias, defaultdict(list)
        fixed = None if _reads_left(self.item) else self.item.items(run, outer)
        for row in left:
            pairs = []
            for i, item in enumerate(self.item.items(run, row) if fixed is None else fixed):
                found = list(_kept(run, [row | {alias: item}], self.terms))
                pairs += found
                partners[i] += found
            doubt = {_DOUBTFUL: True} if any(_DOUBTFUL in pair for pair in pairs) else {}
            is_matched = any(_DOUBTFUL not in pair for pair in pairs)
            if self.kind not in ("SEMI", "ANTI"):
                yield from pairs
            if self.kind == "SEMI" and pairs:
                yield row | doubt
            if self.kind in ("LEFT", "FULL", "ANTI") and not is_matched:
                yield row | doubt
        for i, item in enumerate(fixed if self.kind in ("RIGHT", "FULL") else ()):
            if all(_DOUBTFUL in pair for pair in partners[i]):
                yield outer | {alias: item} | ({_DOUBTFUL: True} if partners[i] else {})


def _groups(run, rows, keys):
    groups = defaultdict(list)
    for row in rows:
        groups[order_key([key.on(run, row) for key in keys])].append(row)
    return list(groups.values())


def _sort_key(value, descending):
    """For a sort that is reversed if `descending`: NULL comes last either way."""
    return ((value is None) != descending, order_key(value))


class Window(NamedTuple):
    partition: list[Expr]
    order: Expr | None
    descending: bool

    @property
    def sql(self):
        text = "".join(f"PARTITION BY {key.sql} " for key in self.partition)
        order = f"ORDER BY {self.order.sql}{' DESC' * self.descending}" if self.order else ""
        return text + order + " "

    def rank(self, name):
        def on(run, row):
            return 1 + (sum(row["before"]) if name == "rank" else len(row["before"]))

        return Expr("number", f"{name}() OVER ({self.sql})", on)

    def rows(self, run, rows):
        """Each with its frame, and with the sizes of the groups of peers before it."""
        for partition in _groups(run, rows, self.partition):
            peers = _groups(run, partition, [self.order] if self.order else [])
            if self.order:
                peers.sort(
                    key=lambda group: _sort_key(self.order.on(run, group[0]), self.descending),
                    reverse=self.descending,
                )
            frame, before = [], []
            for group in peers:
                frame = frame + group
                yield from (row | {self.sql: frame, "before": before} for row in group)
                before = [*before, len(group)]


def _distinct(rows):
    return list({order_key(row): row for row in rows}.values())


class Select(NamedTuple):
    outputs: list[Expr]
    first: Table | Derived | Elements
    joins: list[Join]
    where: list[Expr]
    keys: list[Expr] | None = None  # None if it does not group.
    having: tuple[Expr, ...] = ()
    window: Window | None = None
    is_distinct: bool = False

    @property
    def sql(self):
        items = ", ".join(f"{output.sql} AS c{i}" for i, output in enumerate(self.outputs))
        text = f"SELECT {'DISTINCT ' * self.is_distinct}{items} FROM {self.first.sql}"
        text += "".join(f" {join.sql}" for join in self.joins)
        text += f" WHERE {_all_of(self.where)}" * bool(self.where)
        if self.keys:
            text += f" GROUP BY {', '.join(key.sql for key in self.keys)}"
        return text + f" HAVING {_all_of(self.having)}" * bool(self.having)

    def _try_subqueries(self, run, outer):
        """The contract does not say for which rows a subquery runs, so it may fail on any."""
        queries = [query for each in (*self.where, *self.outputs) for query in each.subqueries]
        rows, items = [outer], (self.first, *(join.item for join in self.joins))
        for item in items if queries or any(map(_reads_left, items[1:])) else ():
            rows = [r | {item.alias: v} for r in rows for v in (None, *item.items(run, r))]
        for query, row in product(queries, rows):
            query.rows(run, row)

    def rows(self, run, outer):
        if run.stand_ins is None:
            self._try_subqueries(run, outer)
        rows = [outer | {self.first.alias: item} for item in self.first.items(run, outer)]
        for join in self.joins:
            rows = list(join.rows(run, outer, rows))
        rows = list(_kept(run, rows, self.where))
        if any(_DOUBTFUL in row for row in rows):
            raise Failure
        if self.keys is not None:
            groups = _groups(run, rows, self.keys) if self.keys else [rows]
            rows = [(group[0] if group else outer) | {"": group} for group in groups]
            # Any aggregate may be computed before HAVING is.
            for row, each in product(rows, (*self.outputs, *self.having)):
                each.on(run, row)
            rows = [row for row in rows if passes(run, row, self.having)]
        if self.window:
            rows = self.window.rows(run, rows)
        rows = [tuple(output.on(run, row) for output in self.outputs) for row in rows]
        return _distinct(rows) if self.is_distinct else rows


class Combined(NamedTuple):
    operation: str
    left: Select
    right: Select

    @property
    def outputs(self):
        pairs = zip(self.left.outputs, self.right.outputs, strict=True)
        return [a._replace(kind=common_kind(a, b)) for a, b in pairs]

    @property
    def sql(self):
        return f"{self.left.sql} {self.operation} {self.right.sql}"

    def rows(self, run, outer):
        left, right = self.left.rows(run, outer), self.right.rows(run, outer)
        name, _, keeps_all = self.operation.partition(" ")
        if name == "UNION":
            return left + right if keeps_all else _distinct(left + right)
        rows, unused = [], Counter(map(order_key, right))
        for row in left if keeps_all else _distinct(left):
            if (unused[order_key(row)] > 0) == (name == "INTERSECT"):
                rows.append(row)
            unused[order_key(row)] -= 1
        return rows


class Ordered(NamedTuple):
    query: Select | Combined
    descending: list[bool]  # For each column.
    limit: int | None

    @property
    def outputs(self):
        return self.query.outputs

    @property
    def sql(self):
        keys = ", ".join(f"{i + 1}{' DESC' * down}" for i, down in enumerate(self.descending))
        return f"{self.query.sql} ORDER BY {keys}" + f" LIMIT {self.limit}" * bool(self.limit)

    def rows(self, run, outer):
        rows = self.query.rows(run, outer)
        for i, down in reversed(list(enumerate(self.descending))):
            rows = sorted(rows, key=lambda row: _sort_key(row[i], down), reverse=down)
        return rows[: self.limit]


def _subquery(kind, sql, query, on, *operands):
    expr = node(kind, sql, on, *operands, Expr("any", query.sql, None))
    return expr._replace(subqueries=(*expr.subqueries, query))


def exists(query):
    return _subquery("boolean", "EXISTS ({})", query, lambda run, row: bool(query.rows(run, row)))


def scalar(query):
    def on(run, row):
        rows = query.rows(run, row)
        return run.fail("number") if len(rows) > 1 else rows[0][0] if rows else None

    return _subquery(query.outputs[0].kind, "({})", query, on)


def quantified(a, sign, word, query):
    """`word` is ANY or ALL."""

    def on(run, row):
        x = a.on(run, row)
        results = [compared(run, sign, x, y) for (y,) in query.rows(run, row)]
        if word == "ANY":
            return any_of(results)
        return False if False in results else None if None in results else True

    test = "IN" if (sign, word) == ("=", "ANY") else f"{sign} {word}"
    return _subquery("boolean", f"({{}} {test} ({{}}))", query, on, a)
