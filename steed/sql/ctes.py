"""Binds WITH. A CTE runs once however often it is read, unless it depends on an outer row."""

from collections.abc import Sequence
from itertools import count

from sqlglot import exp

from steed.model.paths import fold_case
from steed.model.shapes import ANYTHING, Shape, union
from steed.plan.expressions import Expr, columns_in, new_column, substitute
from steed.plan.nodes import (
    Output,
    Query,
    Read,
    Recursion,
    Values,
    columns_by_id,
    free_columns,
    new_key,
    nodes_in,
    substitute_in_plan,
    with_computed_outputs,
)
from steed.sql.context import Context
from steed.sql.dialect import Statement
from steed.sql.scope import Correlation, Surroundings
from steed.sql.set_operations import giving, line_up

# A recursive query's shapes are widened round by round; those that go on growing become open.
_WIDENINGS = 4
_DEPTH_COMPARED = 12


def with_ctes(context: Context, node: exp.With, around: Surroundings) -> Surroundings:
    context.statement.allow_only(node, frozenset(("expressions", "recursive")))
    names = set()
    for cte in node.expressions:
        context.statement.allow_only(cte, frozenset(("this", "alias", "materialized")))
        if cte.alias in names:
            raise context.statement.error(cte.args["alias"], f'WITH defines "{cte.alias}" twice')
        names.add(cte.alias)
        entry = _Cte(context, cte, around, bool(node.args.get("recursive")))
        around = around._replace(ctes=around.ctes | {cte.alias: entry})
    return around


def column_names(statement: Statement, alias: exp.Expr | None) -> list[str]:
    columns = (alias and alias.args.get("columns")) or []
    if any(isinstance(column, exp.ColumnDef) for column in columns):
        raise statement.unsupported(columns[0].parent, "a type in an alias")
    return [column.name for column in columns]


def named_columns(
    statement: Statement, outputs: Sequence[Output], alias: exp.Expr | None
) -> tuple[Output, ...]:
    """The outputs under the names that an alias such as `t(a, b)` gives them."""
    names = column_names(statement, alias)
    if any(output.star for output in outputs[: len(names)]):
        message = "the alias cannot count through *, as keys have no fixed order"
        raise statement.error(alias, message, "write * RENAME (key AS name), or list the paths")
    if len(names) > len(outputs):
        raise statement.error(alias, "the alias names columns that the subquery lacks")
    return tuple(o._replace(name=names[i]) if i < len(names) else o for i, o in enumerate(outputs))


def _read(key: int, query: Query) -> Query:
    """The rows that are kept under `key`, with columns of their own."""
    defined = columns_by_id(query.plan)
    used = sorted(columns_in(*(output.expr for output in query.outputs)))
    fresh = {id: new_column(defined[id].shape, defined[id].text) for id in used}
    outputs = tuple(o._replace(expr=substitute(o.expr, dict(fresh))) for o in query.outputs)
    return Query(Read(key, tuple((fresh[id], defined[id]) for id in used)), outputs)


class _LastRound:
    """What a recursive CTE's name means within it."""

    def __init__(self, key: int, query: Query) -> None:
        self._key = key
        self._query = query

    def read(self, around: Surroundings) -> Query:
        return _read(self._key, self._query)


class _Cte:
    def __init__(
        self, context: Context, node: exp.CTE, around: Surroundings, may_recur: bool
    ) -> None:
        self._context = context
        self._node = node
        self._around = around
        body, name = node.this.unnest(), fold_case(node.alias)
        self._recurs = (
            may_recur
            and isinstance(body, exp.Union)
            and any(fold_case(t.name) == name for t in body.expression.find_all(exp.Table))
        )
        self._query = self._bind()
        self._key = context.share(self._query.plan)

    def read(self, around: Surroundings) -> Query:
        """Its rows, for a query with these surroundings."""
        if self._key is not None:
            return _read(self._key, self._query)
        return _handed_down(self._bind(), self._around.correlation, around.correlation)

    def _bind(self) -> Query:
        if self._recurs:
            return self._recursion()
        return with_computed_outputs(self._named(self._node.this, self._around))

    def _named(self, body: exp.Expr, around: Surroundings) -> Query:
        context, alias = self._context, self._node.args["alias"]
        query = context.bind_query(context, body, around)
        return query._replace(outputs=named_columns(context.statement, query.outputs, alias))

    def _recursion(self) -> Query:
        context, statement, name = self._context, self._context.statement, self._node.alias
        body, outside = self._node.this, self._around
        while isinstance(body, exp.Subquery):
            statement.allow_only(body, frozenset(("this",)))
            body = body.this
        statement.allow_only(body, frozenset(("this", "expression", "distinct", "with_")))
        if ctes := body.args.get("with_"):
            outside = with_ctes(context, ctes, outside)
        base = self._named(body.this, outside)
        key, outputs = new_key(), base.outputs
        found = [[output.expr.shape] for output in outputs]
        context.recursions.add(key)
        for widening in count():
            columns = tuple(
                new_column(union(shapes), output.name + "." * output.star)
                for output, shapes in zip(outputs, found, strict=True)
            )
            rows = tuple(o._replace(expr=c) for o, c in zip(outputs, columns, strict=True))
            last = _LastRound(key, Query(Values(columns, ()), rows))
            around = outside._replace(ctes=outside.ctes | {name: last})
            step = context.bind_query(context, body.expression, around)
            sides = base.outputs, step.outputs
            lined_up, values = line_up(statement, body, (body.this, body.expression), sides)
            if [o.star for o in lined_up] != [o.star for o in outputs]:  # `*` became its keys.
                if widening:
                    raise statement.error(body, f'the columns of "{name}" change with each round')
                outputs, found = tuple(lined_up), [[value.shape] for value in values[0]]
                continue
            grown = False
            for shapes, *given in zip(found, *values, strict=True):
                for shape in (value.shape for value in given):
                    if shapes[0] is not ANYTHING and not _is_among(shape, shapes, _DEPTH_COMPARED):
                        shapes[:] = [*shapes, shape] if widening < _WIDENINGS else [ANYTHING]
                        grown = True
            if not grown:
                break
        context.recursions.discard(key)
        if not any(isinstance(n, Read) and n.key == key for n in nodes_in(step.plan)):
            raise statement.error(body, f'the recursive part of "{name}" never reads it')
        first, rest = (
            giving(q.plan, columns, v) for q, v in zip((base, step), values, strict=True)
        )
        return Query(Recursion(key, first, rest, columns, bool(body.args["distinct"]), name), rows)


def _is_among(shape: Shape, shapes: list[Shape], depth: int) -> bool:
    """Whether every value of `shape` has one of `shapes` too."""
    if not shape.kinds or shape in shapes or ANYTHING in shapes:
        return True
    whole = union(shapes)
    if shape.kinds & ~whole.kinds or depth == 0:
        return False
    fields, others, element = shape.inside
    if not fields.keys() <= whole.inside.fields.keys():
        return False
    inner = [(field, [s.field(name) for s in shapes]) for name, field in fields.items()]
    inner += [(element, [s.element for s in shapes])] if element else []
    inner += [(others, [s.inside.others for s in shapes if s.inside.others])] if others else []
    return all(_is_among(*pair, depth - 1) for pair in inner)


def _handed_down(query: Query, home: Correlation | None, here: Correlation | None) -> Query:
    """A CTE that reads its query's parameters, for a subquery further in, which needs its own."""
    if here is home or here is None or home is None:
        return query
    query = _handed_down(query, home, here.scope.around.correlation)
    free = free_columns(query.plan)
    outer = (column for column in here.scope.around.constants if column.id in free)
    values: dict[int, Expr] = {column.id: here.capture(column) for column in outer}
    return query._replace(plan=substitute_in_plan(query.plan, values))
