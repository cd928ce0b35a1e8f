"""Binds GROUP BY, and rewrites the clauses above it in terms of its keys and aggregates."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, combinations, product

from sqlglot import exp

from steed.plan.calls import NULL, literal
from steed.plan.expressions import (
    Aggregation,
    Column,
    Expr,
    Field,
    columns_in,
    map_children,
    new_column,
    show,
)
from steed.plan.nodes import Aggregate, Plan, Union, projected
from steed.sql import limits
from steed.sql.context import Binder
from steed.sql.dialect import Statement
from steed.sql.subqueries import Attachment

MAX_GROUPING_SETS = 4096

# The keys of each grouping set. A plain GROUP BY has one.
Sets = list[list[Expr]]


def grouping_sets(statement: Statement, group: exp.Group, bind: Callable[[exp.Expr], Expr]) -> Sets:
    def keys_in(node: exp.Expr) -> list[Expr]:
        return [bind(n) for n in node.expressions] if isinstance(node, exp.Tuple) else [bind(node)]

    def check(size: int) -> None:
        if size > MAX_GROUPING_SETS:
            raise statement.error(
                group, f"there can be at most {MAX_GROUPING_SETS:,} grouping sets"
            )

    def sets_in(node: exp.Expr) -> Sets:
        if isinstance(node, exp.GroupingSets):
            return [keys for part in node.expressions for keys in sets_in(part)]
        if not isinstance(node, exp.Rollup | exp.Cube):
            return [keys_in(node)]
        if not node.expressions:
            raise statement.error(group, f"write GROUP BY {node.key.upper()} (keys)")
        parts = list(map(keys_in, node.expressions))
        sizes = range(len(parts), -1, -1)
        if isinstance(node, exp.Rollup):
            check(len(parts) + 1)
            return [list(chain(*parts[:size])) for size in sizes]
        check(2 ** len(parts))
        return [list(chain(*chosen)) for size in sizes for chosen in combinations(parts, size)]

    statement.allow_only(group, frozenset(("expressions",)))
    if group.args.get("all") is False:
        raise statement.unsupported(group, "GROUP BY DISTINCT")
    sets: Sets = [[]]
    for choices in map(sets_in, group.expressions):
        check(len(sets) * len(choices))
        sets = [a + b for a, b in product(sets, choices)]
    return sets


class Grouping:
    def __init__(self, binder: Binder, sets: Sets, later: set[Column]) -> None:
        """The `later` columns are added to the groups afterwards."""
        self._later = later
        self._binder = binder
        self._sets = sets
        self.keys: dict[Expr, Column] = {}
        for key in chain(*sets):
            if key not in self.keys:
                self.keys[key] = new_column(key.shape, show(key))
                cells = len(sets) * len(self.keys)
                limits.check(cells, limits.MAX_GROUPING_CELLS, "grouping sets times their keys")
        self._aggregations: dict[Aggregation, Column] = {}
        self._groupings: dict[Aggregation, Column] = {}  # The calls of GROUPING.

    def rewrite(self, expr: Expr, node: exp.Expr | None) -> Expr:
        statement, constants = self._binder.statement, self._binder.scope.around.constants
        if isinstance(expr, Aggregation):
            found = self._groupings if expr.name == "grouping" else self._aggregations
            if found is self._groupings and not all(arg in self.keys for arg in expr.args):
                raise statement.error(node, "GROUPING takes only the keys of GROUP BY")
            read = columns_in(*expr.args)
            if any(column.id in read for column in self._later):
                raise statement.error(node, "an aggregate cannot be inside another")
            is_known = not any(r.open_outputs() for r in self._binder.scope.relations)
            if is_known and set() < read <= {column.id for column in constants}:
                what = f"in a subquery, {show(expr)} over the rows of the query around it"
                raise statement.error(node, f"{what} is not supported")
            if expr not in found:
                found[expr] = new_column(expr.shape, show(expr))
            return found[expr]
        if (column := self.keys.get(expr)) is not None:
            return column
        if isinstance(expr, Field):
            for size in range(len(expr.names) - 1, 0, -1):
                column = self.keys.get(Field(expr.shape, expr.base, expr.names[:size]))
                if column is not None:
                    return Field(expr.shape, column, expr.names[size:])
        base = expr.base if isinstance(expr, Field) else expr
        if (
            isinstance(base, Column)
            and base.id >= 0
            and base not in (*self.keys, *constants, *self._later)
        ):
            raise statement.error(
                node,
                f"{show(expr)} is neither in GROUP BY nor inside an aggregate",
                "add it to GROUP BY, or write GROUP BY ALL",
            )
        return map_children(expr, lambda child: self.rewrite(child, node))

    def plan(self, child: Plan) -> Plan:
        """Call it once every clause has been rewritten."""
        attach = Attachment(self._binder, child)
        keys = {key: (column, attach(key)) for key, column in self.keys.items()}
        aggregations = tuple(
            (column, replace(a, args=tuple(map(attach, a.args))))
            for a, column in self._aggregations.items()
        )
        child = attach.plan if len(self._sets) == 1 else self._binder.context.reusable(attach.plan)
        branches = []
        for chosen in map(dict.fromkeys, self._sets):
            grouped = Aggregate(child, tuple(keys[key] for key in chosen), aggregations)
            others = [(column, NULL) for key, column in self.keys.items() if key not in chosen]
            for asked, column in self._groupings.items():
                bits = (2**i for i, key in enumerate(reversed(asked.args)) if key not in chosen)
                others.append((column, literal(sum(bits))))
            branches.append(projected(grouped, others))
        columns = (*self.keys.values(), *self._aggregations.values(), *self._groupings.values())
        return branches[0] if len(branches) == 1 else Union(tuple(branches), columns)
