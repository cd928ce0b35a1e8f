"""Binds UNION, INTERSECT, EXCEPT and VALUES."""

from collections.abc import Sequence

from sqlglot import exp

from steed.model.kinds import join_words, plural
from steed.model.paths import fold_case
from steed.model.shapes import BOOLEAN, INTEGER, union
from steed.plan.aggregates import aggregation
from steed.plan.calls import FALSE, NULL, TRUE, call
from steed.plan.expressions import Column, Expr, Literal, new_column
from steed.plan.nodes import (
    Aggregate,
    Filter,
    OneRow,
    Output,
    Plan,
    Project,
    Query,
    Union,
    Values,
    Window,
)
from steed.plan.windows import row_number
from steed.sql.comparisons import as_alternatives
from steed.sql.context import Context
from steed.sql.dialect import Statement
from steed.sql.expressions import ExpressionBinder
from steed.sql.scope import Scope, Surroundings
from steed.sql.stars import as_columns
from steed.sql.subqueries import Attachment

ENDINGS = ("with_", "order", "limit", "offset")
_PARTS = frozenset(("this", "expression", "distinct", "by_name", *ENDINGS))


def bind_values(context: Context, node: exp.Values, around: Surroundings) -> Query:
    statement, binder = context.statement, ExpressionBinder(context, Scope(around=around))
    statement.allow_only(node, frozenset(("expressions", "alias", *ENDINGS)))
    rows = []
    for row in node.expressions:
        items = row.expressions if isinstance(row, exp.Tuple) else [row]
        rows.append([context.without_aggregates(binder.bind(x), x, "VALUES") for x in items])
        if not items or len(items) != len(rows[0]):
            raise statement.error(row, "each row of VALUES must have the same number of values")
    values = [as_alternatives(statement, node, column) for column in zip(*rows, strict=True)]
    columns = tuple(
        new_column(union({value.shape: None for value in column}), f"col{i}")
        for i, column in enumerate(values)
    )
    outputs = tuple(Output(column.text, column) for column in columns)
    constants = [tuple(v.value for v in column if isinstance(v, Literal)) for column in values]
    if all(len(column) == len(rows) for column in constants):
        return Query(Values(columns, tuple(constants)), outputs)
    inputs = []
    for row in zip(*values, strict=True):
        attach = Attachment(binder, OneRow())
        row = tuple(map(attach, row))
        inputs.append(giving(attach.plan, columns, row))
    return Query(Union(tuple(inputs), columns), outputs)


def giving(plan: Plan, columns: Sequence[Column], values: Sequence[Expr]) -> Plan:
    return Project(plan, tuple(zip(columns, values, strict=True)))


def bind_set_operation(context: Context, node: exp.SetOperation, around: Surroundings) -> Query:
    statement = context.statement
    statement.allow_only(node, _PARTS)
    operands = [node.expression]
    first = node.this
    while isinstance(node, exp.Union) and _continues(first, node):  # Generated SQL has long chains.
        operands.append(first.expression)
        first = first.this
    operands = [first, *reversed(operands)]
    queries = [context.bind_query(context, operand, around) for operand in operands]
    outputs, values = line_up(statement, node, operands, [query.outputs for query in queries])
    columns = tuple(
        new_column(union(value.shape for value in column), output.name + "." * output.star)
        for output, column in zip(outputs, zip(*values, strict=True), strict=True)
    )
    inputs = [giving(query.plan, columns, row) for query, row in zip(queries, values, strict=True)]
    plan: Plan = Union(tuple(inputs), columns)
    if not isinstance(node, exp.Union):
        plan, columns = _compare_sides(node, inputs, columns)
    elif node.args.get("distinct"):
        plan, columns = _group(plan, columns)
    return Query(plan, tuple(o._replace(expr=c) for o, c in zip(outputs, columns, strict=True)))


def _continues(inner: exp.Expr, outer: exp.Union) -> bool:
    return (
        type(inner) is exp.Union
        and all(bool(inner.args.get(a)) == bool(outer.args.get(a)) for a in ("distinct", "by_name"))
        and not any(inner.args.get(part) for part in ENDINGS)
    )


def _group(plan: Plan, columns: tuple[Column, ...]) -> tuple[Aggregate, tuple[Column, ...]]:
    keys = tuple(new_column(column.shape, column.text) for column in columns)
    return Aggregate(plan, tuple(zip(keys, columns, strict=True)), ()), keys


def _compare_sides(
    node: exp.Expr, inputs: list[Plan], columns: tuple[Column, ...]
) -> tuple[Plan, tuple[Column, ...]]:
    """INTERSECT or EXCEPT: group the rows of both sides, and see which sides each group has."""
    keys = columns
    if not node.args.get("distinct"):  # The nth copy on one side answers to the nth on the other.
        copy = new_column(INTEGER, "copy")
        inputs = [Window(plan, ((copy, row_number(columns, ())),)) for plan in inputs]
        keys += (copy,)
    is_left = new_column(BOOLEAN, "is left")
    sides = tuple(map(Project, inputs, (((is_left, TRUE),), ((is_left, FALSE),))))
    grouped, keys = _group(Union(sides, (*keys, is_left)), keys)
    only_left, any_left = new_column(BOOLEAN, "only left"), new_column(BOOLEAN, "on the left")
    seen = ((only_left, aggregation("min", is_left)), (any_left, aggregation("max", is_left)))
    tests = (only_left,) if isinstance(node, exp.Except) else (any_left, call("not", only_left))
    return Filter(Aggregate(grouped.child, grouped.keys, seen), tests), keys[: len(columns)]


def line_up(
    statement: Statement,
    node: exp.Expr,
    operands: Sequence[exp.Expr],
    sides: Sequence[Sequence[Output]],
) -> tuple[Sequence[Output], list[list[Expr]]]:
    """The outputs of a set operation, and what each side has for them."""
    starred = list(map(_has_star, operands))
    layouts = {tuple(output.star for output in side) for side in sides}
    has_documents = any(True in layout for layout in layouts)
    if has_documents and len(layouts) == 1 and (len(sides[0]) == 1 or not node.args.get("by_name")):
        outputs = sides[0]  # Documents meet documents, and so their keys match by name.
    else:
        sides = [as_columns(statement, node, side) for side in sides]
        outputs = sides[0]
        if node.args.get("by_name") or any(starred):
            # A NULL that is filled in shows in a union, but would quietly fail a comparison.
            strict = not (node.args.get("by_name") or (all(starred) and node.key == "union"))
            outputs, sides = _by_name(statement, node, sides, strict)
    if sizes := [len(side) for side in sides if len(side) != len(outputs)]:
        message = (
            f"the sides of {node.key.upper()} have {len(outputs)} and {plural(sizes[0], 'column')}"
        )
        raise statement.error(node, message)
    columns = zip(*([output.expr for output in side] for side in sides), strict=True)
    alike = [as_alternatives(statement, node, column) for column in columns]
    return outputs, [[column[i] for column in alike] for i in range(len(sides))]


def _has_star(node: exp.Expr) -> bool:
    node = node.unnest()
    if isinstance(node, exp.SetOperation):
        return _has_star(node.expression)
    if not isinstance(node, exp.Select):
        return False
    if (source := node.args.get("from_")) and source.this.alias == "_values":
        return False  # sqlglot's own wrapping of a bare VALUES.
    return any(item.is_star for item in node.expressions if not isinstance(item, exp.Query))


def _by_name(
    statement: Statement, node: exp.Expr, sides: Sequence[Sequence[Output]], strict: bool
) -> tuple[list[Output], list[list[Output]]]:
    """A column that a side lacks is NULL there; if `strict`, it is likelier to be a mistake."""
    named = [{fold_case(output.name): output for output in side} for side in sides]
    if any(len(names) < len(side) for names, side in zip(named, sides, strict=True)):
        named = [{output.name: output for output in side} for side in sides]
    if any(len(names) < len(side) for names, side in zip(named, sides, strict=True)):
        raise statement.error(
            node, f"{node.key.upper()} matches by name here, and a name is repeated"
        )
    every: dict[str, Output] = {}
    for names in named:
        every = every | names | every
    odd = [f'"{o.name}"' for name, o in every.items() if not all(name in side for side in named)]
    if strict and odd:
        raise statement.error(
            node,
            f"* matches by name, and only one side of {node.key.upper()} has {join_words(odd[:6])}",
            "name the columns alike with AS, or list them in place of *; BY NAME fills in NULL",
        )
    lacking = Output("", NULL)
    return list(every.values()), [[side.get(name, lacking) for name in every] for side in named]
