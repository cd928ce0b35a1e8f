"""Turns any join whose right side depends on the left row into one that does not.

The left rows are numbered and kept. The right side then runs once for all of them, each of its
rows under the number and the parameters of the left row that it answers to.
"""

from dataclasses import replace

from steed.model.errors import QueryError
from steed.model.shapes import INTEGER
from steed.plan.aggregates import value_of_none
from steed.plan.calls import call, literal
from steed.plan.expressions import Column, Expr, WindowCall, new_column, substitute
from steed.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    Limit,
    OneRow,
    Plan,
    Project,
    Read,
    Recursion,
    Sample,
    Step,
    Union,
    Window,
    With,
    columns_by_id,
    free_columns,
    map_expressions,
    new_key,
    nodes_in,
    projected,
    read_all,
)
from steed.plan.windows import row_number

# The left row's number, then the parameters, as one part of the right side has them.
Carried = tuple[Column, ...]


def flatten(join: Join) -> Plan:
    number, key = new_column(INTEGER, "outer row"), new_key()
    left = Project(join.left, join.parameters)
    right, carried = _Flattener(key, (number, *(c for c, _ in join.parameters))).push(join.right)
    rows = read_all(key, (number, *columns_by_id(left).values()))
    keys = ((number, carried[0]),)
    return With(key, left, replace(join, left=rows, right=right, keys=keys, parameters=()), number)


def limit_each(limit: Limit, child: Plan, keys: tuple[Expr, ...]) -> Plan:
    """The limit, taken apart for each value of the keys."""
    place = new_column(INTEGER, "row_number")
    terms = [call(">", place, literal(limit.offset))] * (limit.offset > 0)
    if limit.count is not None:
        terms.append(call("<=", place, literal(min(limit.offset + limit.count, 2**62))))
    return Filter(Window(child, ((place, row_number(keys, ())),)), tuple(terms))


def join_totals(left: Plan, totals: Aggregate, terms: tuple[Expr, ...]) -> Plan:
    """Give each left row its group's aggregates; or where it has no group, those of no rows."""
    aggregations, filled = [], []
    for column, aggregation in totals.aggregations:
        if (empty := value_of_none(aggregation)) is not None:
            found = new_column(column.shape, column.text)
            filled.append((column, call("coalesce", found, literal(empty))))
            column = found
        aggregations.append((column, aggregation))
    right = replace(totals, aggregations=tuple(aggregations))
    return projected(Join(left, right, "left", terms), filled)


class _Flattener:
    def __init__(self, key: int, defined: Carried) -> None:
        self._key = key
        self._defined = defined
        self._parameters = {column.id for column in defined[1:]}
        self._recursions: dict[int, Carried] = {}  # Whose rows carry these columns too.

    def _fresh(self) -> Carried:
        return tuple(new_column(column.shape, column.text) for column in self._defined)

    def _outer_rows(self) -> tuple[Plan, Carried]:
        carried = self._fresh()
        return Read(self._key, tuple(zip(carried, self._defined, strict=True)), False), carried

    def _depends(self, plan: Plan) -> bool:
        reads = (node.key for node in nodes_in(plan) if isinstance(node, Read))
        return bool(free_columns(plan) & self._parameters or self._recursions.keys() & set(reads))

    def _restated(self, plan: Plan, carried: Carried) -> Plan:
        values: dict[int, Expr] = {a.id: b for a, b in zip(self._defined, carried, strict=True)}
        return map_expressions(plan, lambda expr: substitute(expr, values))

    def _pushed_as(self, plan: Plan, carried: Carried) -> Plan:
        plan, own = self.push(plan)
        return Project(plan, tuple(zip(carried, own, strict=True)))

    def push(self, plan: Plan) -> tuple[Plan, Carried]:
        """The plan's rows for every left row."""
        if not self._depends(plan):
            rows, carried = self._outer_rows()
            return rows if isinstance(plan, OneRow) else Join(rows, plan), carried
        if isinstance(plan, Step):
            return self._step(plan)
        if isinstance(plan, Join):
            return self._join(plan)
        carried = self._fresh()
        if isinstance(plan, Union):
            inputs = tuple(self._pushed_as(child, carried) for child in plan.inputs)
            return Union(inputs, plan.columns + carried), carried
        if isinstance(plan, Recursion):
            base = self._pushed_as(plan.base, carried)
            self._recursions[plan.key] = carried
            step = self._pushed_as(plan.step, carried)
            return replace(plan, base=base, step=step, columns=plan.columns + carried), carried
        assert isinstance(plan, Read)
        more = zip(carried, self._recursions[plan.key], strict=True)
        return replace(plan, columns=(*plan.columns, *more)), carried

    def _step(self, plan: Step) -> tuple[Plan, Carried]:
        child, carried = self.push(plan.child)
        number = carried[0]
        match step := self._restated(replace(plan, child=child), carried):
            case Aggregate():
                key = new_column(INTEGER, number.text)
                totals = replace(step, keys=(*step.keys, (key, number)))
                rows, carried = self._outer_rows()
                terms = (call("=", carried[0], key),)
                if step.keys:
                    return Join(rows, totals, "inner", keys=((carried[0], key),)), carried
                return join_totals(rows, totals, terms), carried
            case Window():
                calls = tuple((column, _within(each, number)) for column, each in step.calls)
                return Window(child, calls), carried
            case Limit():
                return limit_each(step, child, (number,)), carried
            case Sample():
                raise QueryError("a sample of rows that depend on an outer query is not supported")
        return step, carried

    def _join(self, plan: Join) -> tuple[Plan, Carried]:
        if plan.kind == "full":
            raise QueryError("a FULL JOIN that depends on an outer query is not supported")
        left, carried = self.push(plan.left)
        plan = replace(plan, left=left)
        if self._depends(plan.right):
            right, theirs = self.push(plan.right)
            plan = replace(plan, right=right, keys=(*plan.keys, (carried[0], theirs[0])))
        return self._restated(plan, carried), carried


def _within(window: WindowCall, key: Expr) -> WindowCall:
    return replace(window, partition=(key, *window.partition))
