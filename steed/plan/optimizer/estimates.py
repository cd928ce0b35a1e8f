"""How many rows a plan gives: from the tables' counts, and from a sample of their documents."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import comb, prod

from steed.plan.calls import connect
from steed.plan.expressions import Call, Expr, Field, columns_in, substitute
from steed.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Plan,
    Project,
    Read,
    Recursion,
    Sample,
    Scan,
    Sort,
    Union,
    Unnest,
    Values,
    With,
    inputs_of,
    nodes_in,
)
from steed.plan.terms import Terms, is_volatile
from steed_ext import kinds as k
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable
from steed_ext.logic import select
from steed_ext.vector import Vector

# An expression's values on some of a scan's documents, always the same ones, part by part.
Sampler = Callable[[Scan, Expr], list[Vector]]
Keys = Sequence[tuple[Expr, Expr]]

# Guesses, for where there is no sample.
_PASSING = {"=": 0.1, "in": 0.2, "<>": 0.9, **dict.fromkeys(("<", "<=", ">", ">="), 0.5)}
_ELEMENTS = 3
_ROWS_TO_A_GROUP = 10
_DEFINITIONS_FOLLOWED = 6


class Estimates:
    """For the plans that are made of one plan's parts."""

    def __init__(self, whole: Plan, sample: Sampler | None) -> None:
        self._sample = sample
        self._scans: dict[int, Scan] = {}
        self._values: dict[int, Expr] = {}
        self._definitions: dict[int, Plan] = {}
        self._rows: dict[int, tuple[Plan, float]] = {}  # Holding a plan keeps its identity its own.
        self._shares: dict[Expr, float] = {}
        self._distinct: dict[Expr, float] = {}
        for plan in nodes_in(whole):
            match plan:
                case Scan():
                    self._scans[plan.column.id] = plan
                case Project(values=pairs) | Aggregate(keys=pairs) | Read(columns=pairs):
                    self._values.update(
                        (column.id, expr) for column, expr in pairs if expr != column
                    )
                case With():
                    self._definitions[plan.key] = plan.definition

    def _on_scan(self, expr: Expr) -> tuple[Scan, Expr] | None:
        """The expression in terms of the documents of one scan, if it can be put so."""
        for _ in range(_DEFINITIONS_FOLLOWED):
            columns = columns_in(expr)
            if not columns & self._values.keys():
                scan = self._scans.get(columns.pop()) if len(columns) == 1 else None
                return (scan, expr) if scan and not is_volatile(expr) else None
            expr = substitute(expr, self._values)
        return None

    def rows(self, plan: Plan) -> float:
        if id(plan) not in self._rows:
            self._rows[id(plan)] = plan, max(self._count(plan), 0.5)
        return self._rows[id(plan)][1]

    def _count(self, plan: Plan) -> float:
        match plan:
            case Scan() if self._sample:
                return sum(part.documents for part in plan.parts_to_read())
            case Scan():
                return sum(part.documents for part in plan.parts)
            case Values():
                return len(plan.values[0])
            case Filter():
                return self.rows(plan.child) * self.passing(plan.terms)
            case Unnest():
                return self.rows(plan.child) * _ELEMENTS
            case Aggregate():
                rows = self.rows(plan.child)
                groups = (self.distinct(key) or rows / _ROWS_TO_A_GROUP for _, key in plan.keys)
                return min(prod(groups), rows) if plan.keys else 1
            case Limit(count=int(count)) | Sort(limit=int(count)):
                return min(count, self.rows(plan.child))
            case Sample():
                rows = self.rows(plan.child)
                return rows * plan.size / 100 if plan.is_percentage else min(plan.size, rows)
            case Join():
                return self._joined(plan)
            case Union():
                return sum(map(self.rows, plan.inputs))
            case With():
                return self.rows(plan.body)
            case Read() if plan.key in self._definitions:
                return self.rows(self._definitions[plan.key])
            case Recursion():
                return self.rows(plan.base) * _ROWS_TO_A_GROUP
        return max(map(self.rows, inputs_of(plan)), default=1)

    def _joined(self, plan: Join) -> float:
        left, right = self.rows(plan.left), self.rows(plan.right)
        if plan.kind in ("mark", "single") or plan.nearest:
            return left
        pairs = self.pairs(left, right, plan.keys, plan.terms)
        match plan.kind:
            case "semi":
                return min(pairs, left)
            case "anti":
                return max(left - pairs, left / 4)
            case "left":
                return max(pairs, left)
        return pairs if plan.kind == "inner" else max(pairs, left, right)

    def pairs(self, left: float, right: float, keys: Keys, terms: Terms) -> float:
        """The rows of an inner join."""
        domains: dict[object, float] = {}  # By the two tables that keys tie together.
        for pair in keys:
            scans = [found[0] for found in map(self._on_scan, pair) if found]
            sizes = [scan.table.documents for scan in scans] if len(scans) == 2 else [left, right]
            values = max((n for n in map(self.distinct, pair) if n), default=min(sizes))
            between = frozenset(scan.column.id for scan in scans)
            # Several keys together are taken to be no more than the smaller table's one key.
            before = domains.get(between, 1)
            domains[between] = max(min(before * values, *sizes), before, values)
        present = prod(map(self.present, keys[0])) if keys else 1
        return left * right * present / prod(domains.values()) * self.passing(terms)

    def present(self, value: Expr) -> float:
        """The share of rows in which a path is there at all."""
        if isinstance(value, Field) and value.shape.counts and value.base.shape.counts:
            counts = value.shape.counts, value.base.shape.counts
            return min(sum(counts[0].values()) / max(sum(counts[1].values()), 1), 1)
        return 1

    def passing(self, terms: Terms) -> float:
        """The share of rows that pass. Terms on one table may be akin, so are tried as one."""
        share = 1.0
        tried: dict[int, list[Expr]] = {}
        for term in terms:
            if self._sample and (found := self._on_scan(term)):
                tried.setdefault(found[0].column.id, []).append(found[1])
            else:
                share *= _PASSING.get(term.name, 0.5) if isinstance(term, Call) else 0.5
        for column, own in tried.items():
            test = connect("and", own)
            if test not in self._shares and self._sample:
                truths = concat(self._sample(self._scans[column], test))
                self._shares[test] = (select(truths, 1 << k.TRUE).size + 0.3) / (truths.size + 0.3)
            share *= self._shares[test]
        return share

    def distinct(self, value: Expr) -> float | None:
        """About how many values there are, judged by how often two of the sample are the same."""
        found = self._on_scan(value) if self._sample else None
        if found is None or self._sample is None:
            return None
        scan, value = found
        if value not in self._distinct:
            samples = [found.take(select(found, k.VALUES)) for found in self._sample(scan, value)]
            pairs, alike = _pairs_alike(concat(samples))
            near_pairs, near_alike = map(sum, zip((0, 0), *map(_pairs_alike, samples), strict=True))
            # Documents of one part are often alike, and most pairs of documents are not of one.
            near = 1 / len(scan.parts) if pairs > near_pairs else 1
            chance = near * near_alike / max(near_pairs, 1)
            chance += (1 - near) * (alike - near_alike) / max(pairs - near_pairs, 1)
            self._distinct[value] = 1 / max(chance, 1 / max(scan.table.documents, 1))
        return self._distinct[value]


def _pairs_alike(values: Vector) -> tuple[int, int]:
    """How many pairs of rows there are, and how many of those are of equal values."""
    table = KeyTable(values.size)
    counts = Counter(table.assign([values], values.size)[0]).values()
    return comb(values.size, 2), sum(comb(count, 2) for count in counts if count > 1)
