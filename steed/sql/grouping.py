"""Rewrites the clauses above GROUP BY in terms of its keys and aggregates."""

from collections.abc import Callable

from sqlglot import exp

from steed.model.shapes import Shape
from steed.plan.expressions import Aggregation, Column, Expr, Field, map_children, show
from steed.plan.nodes import Aggregate, Plan
from steed.sql.dialect import Statement


class Grouping:
    def __init__(
        self, statement: Statement, keys: list[Expr], new_column: Callable[[Shape, str], Column]
    ) -> None:
        self._statement = statement
        self._new_column = new_column
        self.keys = {key: new_column(key.shape, show(key)) for key in keys}
        self._aggregations: dict[Aggregation, Column] = {}

    def rewrite(self, expr: Expr, node: exp.Expr | None) -> Expr:
        if isinstance(expr, Aggregation):
            if expr not in self._aggregations:
                self._aggregations[expr] = self._new_column(expr.shape, show(expr))
            return self._aggregations[expr]
        if (column := self.keys.get(expr)) is not None:
            return column
        if isinstance(expr, Field):
            for size in range(len(expr.names) - 1, 0, -1):
                column = self.keys.get(Field(expr.shape, expr.base, expr.names[:size]))
                if column is not None:
                    return Field(expr.shape, column, expr.names[size:])
        base = expr.base if isinstance(expr, Field) else expr
        if isinstance(base, Column) and base.id >= 0 and base not in self.keys:
            raise self._statement.error(
                node,
                f"{show(expr)} is neither in GROUP BY nor inside an aggregate",
                "add it to GROUP BY, or write GROUP BY ALL",
            )
        return map_children(expr, lambda child: self.rewrite(child, node))

    def plan(self, child: Plan) -> Aggregate:
        """Call it once every clause has been rewritten."""
        return Aggregate(
            child,
            tuple((column, key) for key, column in self.keys.items()),
            tuple((column, aggregation) for aggregation, column in self._aggregations.items()),
        )
