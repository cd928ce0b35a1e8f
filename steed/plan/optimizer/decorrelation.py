"""The rule that turns a subquery which depends on the outer row into an ordinary join.

The terms that read the outer row are pulled up out of the subquery, to become the join's. Where
they cannot be, `dependent.flatten` serves, at more cost.
"""

from dataclasses import replace

from steed.model.shapes import BOOLEAN
from steed.plan.calls import call, connect, is_true
from steed.plan.dependent import flatten, join_totals, limit_each
from steed.plan.expressions import Expr, columns_in, conjuncts, new_column, show, substitute
from steed.plan.nodes import (
    MARKING,
    Aggregate,
    Filter,
    Join,
    Limit,
    Plan,
    Project,
    Read,
    Sort,
    Unnest,
    With,
    columns_by_id,
    columns_of,
    expressions_of,
    filtered,
    free_columns,
    map_expressions,
    new_key,
    read_all,
)
from steed.plan.terms import Terms, is_volatile, split, split_keys


class _StaysDependentError(Exception):
    pass


def decorrelate(plan: Plan) -> Plan:
    if not isinstance(plan, Join) or not plan.parameters:
        return plan
    try:
        return _Puller(plan).joined()
    except _StaysDependentError:
        return flatten(plan)


class _Puller:
    def __init__(self, join: Join) -> None:
        self._join = join
        self._values = {column.id: value for column, value in join.parameters}
        self._key = new_key()  # Of the left rows, if the subquery is to look at them first.
        self._is_kept = False
        if is_volatile(*self._values.values()):
            raise _StaysDependentError

    def _outside(self, expr: Expr) -> Expr:
        return substitute(expr, self._values)

    def _reads_outer(self, *exprs: Expr) -> bool:
        return bool(columns_in(*exprs) & self._values.keys())

    def _depends(self, plan: Plan) -> bool:
        return bool(free_columns(plan) & self._values.keys())

    def joined(self) -> Plan:
        join = self._join
        plan = self._totals() or self._rows()
        return With(self._key, join.left, plan) if self._is_kept else plan

    def _left(self) -> Plan:
        left = self._join.left
        return read_all(self._key, columns_by_id(left).values()) if self._is_kept else left

    def _rows(self) -> Plan:
        join, right = self._join, self._join.right
        if join.kind == "inner" and isinstance(right, Project) and not join.terms:
            inner = decorrelate(replace(join, right=right.child))
            return map_expressions(Project(inner, right.values), self._outside)
        if join.kind in MARKING and isinstance(right, Limit) and right.count and not right.offset:
            right = right if join.terms else right.child
        right, terms = self._pull(right)
        terms = tuple(map(self._outside, terms + join.terms))
        return replace(join, left=self._left(), right=right, terms=terms, parameters=())

    def _totals(self) -> Plan | None:
        """For a subquery that aggregates all its rows, and so gives one even from none."""
        join, totals = self._join, self._join.right
        tests, projections = join.terms, []
        while isinstance(totals, Filter | Project):
            if isinstance(totals, Filter):
                tests += totals.terms
            else:
                projections.append(totals.values)
            totals = totals.child
        if not isinstance(totals, Aggregate) or totals.keys or not self._depends(totals):
            return None
        if join.kind in ("semi", "anti") or (join.kind == "left" and tests):
            return None
        totals, terms = self._grouped(totals)
        plan = join_totals(self._left(), totals, tuple(map(self._outside, terms)))
        for values in reversed(projections):
            plan = map_expressions(Project(plan, values), self._outside)
        tests = tuple(map(self._outside, tests))
        if join.mark is None:
            return filtered(plan, tests)
        passes = list(map(is_true, tests))
        return Project(plan, ((join.mark, connect("and", passes)),))

    def _pull(self, plan: Plan) -> tuple[Plan, Terms]:
        """A plan that reads no parameter, and the terms that pick one outer row's rows from it."""
        if not self._depends(plan):
            return plan, ()
        if isinstance(plan, Filter):
            child, pulled = self._pull(plan.child)
            outer, own = split((p for t in plan.terms for p in conjuncts(t)), self._reads_outer)
            return filtered(child, own), pulled + outer
        if (
            isinstance(plan, Join)
            and plan.kind == "inner"
            and not (plan.parameters or plan.nearest)
        ):
            (left, ours), (right, theirs) = self._pull(plan.left), self._pull(plan.right)
            outer, own = split(plan.terms, self._reads_outer)
            return replace(plan, left=left, right=right, terms=own), ours + theirs + outer
        if self._reads_outer(*expressions_of(plan)):
            raise _StaysDependentError
        match plan:
            case Project() | Unnest():
                child, terms = self._pull(plan.child)
                return replace(plan, child=child), terms
            case Sort():  # It raises its rows' errors, so it must not see those that none asks for.
                child, pairs, terms = self._keyed(plan.child)
                return replace(plan, child=child), terms + tuple(call("=", *p) for p in pairs)
            case Join() if plan.kind != "full" and not self._depends(plan.right):
                left, terms = self._pull(plan.left)
                return replace(plan, left=left), terms
            case Aggregate(keys=keys) if keys:
                return self._grouped(plan)
            case Limit(child=Sort() as sort) if not self._reads_outer(*expressions_of(sort)):
                child, pairs, terms = self._keyed(sort.child)
                plan = limit_each(plan, replace(sort, child=child), tuple(a for a, _ in pairs))
                return plan, terms + tuple(call("=", *pair) for pair in pairs)
            case Limit():
                child, pairs, terms = self._keyed(plan.child)
                plan = limit_each(plan, child, tuple(a for a, _ in pairs))
                return plan, terms + tuple(call("=", *pair) for pair in pairs)
        raise _StaysDependentError

    def _keyed(self, plan: Plan) -> tuple[Plan, tuple[tuple[Expr, Expr], ...], Terms]:
        """For a plan that depends on the outer row by equalities alone: its rows that some outer
        row asks for, the sides of those equalities, and the terms on parameters alone."""
        plan, terms = self._pull(plan)
        pairs, rest = split_keys(terms, columns_of(plan), set(self._values))
        if not columns_in(*rest) <= self._values.keys():
            raise _StaysDependentError
        # Besides saving work, this keeps the rows that nothing asks for from raising errors.
        defined = columns_by_id(self._join.left)
        outer = [self._outside(theirs) for _, theirs in pairs]
        tests = tuple(map(self._outside, rest))
        if not columns_in(*outer, *tests) <= defined.keys():
            raise _StaysDependentError
        fresh = {
            i: new_column(defined[i].shape, defined[i].text) for i in columns_in(*outer, *tests)
        }
        values: dict[int, Expr] = dict(fresh)
        asking = Read(self._key, tuple((c, defined[i]) for i, c in fresh.items()), False)
        asking_terms = tuple(substitute(test, values) for test in tests)
        keys = tuple((a, substitute(b, values)) for (a, _), b in zip(pairs, outer, strict=True))
        self._is_kept = True
        mark = new_column(BOOLEAN, "is asked for")
        return Join(plan, filtered(asking, asking_terms), "semi", (), keys, mark), pairs, rest

    def _grouped(self, plan: Aggregate) -> tuple[Aggregate, Terms]:
        if self._reads_outer(*expressions_of(plan)):
            raise _StaysDependentError
        child, pairs, terms = self._keyed(plan.child)
        keys = list(plan.keys)
        for ours, theirs in pairs:
            keys.append((new_column(ours.shape, show(ours)), ours))
            terms += (call("=", keys[-1][0], theirs),)
        return Aggregate(child, tuple(keys), plan.aggregations), terms
