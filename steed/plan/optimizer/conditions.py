"""Rules that simplify the terms of a filter."""

from steed.plan.calls import FALSE, NULL, TRUE, call, connect, fold
from steed.plan.expressions import Call, Expr, conjuncts, map_children
from steed.plan.nodes import Filter, Plan, filtered
from steed.plan.terms import Terms, is_volatile

_OTHER = {"and": "or", "or": "and"}


def fold_constants(expr: Expr) -> Expr:
    """Compute calls on literals, and drop the literals that cannot affect an AND or an OR."""
    if not isinstance(expr, Call):
        return expr
    expr = map_children(expr, fold_constants)
    if isinstance(expr, Call) and expr.name in ("and", "or"):
        neutral = connect(expr.name, ())
        decisive = connect(_OTHER[expr.name], ())
        if decisive in expr.args:
            return decisive
        terms = [term for term in expr.args if term != neutral]
        if len(terms) > 1 or all(term.shape.kinds == TRUE.shape.kinds for term in terms):
            expr = connect(expr.name, terms)
    return fold(expr)


def _has_null(expr: Expr) -> bool:
    if isinstance(expr, Call) and expr.name in ("and", "or", "not", "condition"):
        return any(map(_has_null, expr.args))
    return expr == NULL


def drop_nulls(expr: Expr, negated: bool = False) -> Expr:
    """To a filter, NULL is false. IN over a subquery loses half of its work by this."""
    if not _has_null(expr):
        return call("not", expr) if negated else expr
    if not isinstance(expr, Call):
        return FALSE
    if expr.name in _OTHER:
        terms = [drop_nulls(arg, negated) for arg in expr.args]
        return connect(_OTHER[expr.name] if negated else expr.name, terms)
    if expr.args[0].shape.kinds & ~TRUE.shape.kinds:
        return call("not", expr) if negated else expr
    return drop_nulls(expr.args[0], negated != (expr.name == "not"))


def branches_of(expr: Expr) -> list[Terms]:
    """The terms of each branch of an OR."""
    if isinstance(expr, Call) and expr.name == "or":
        return [branch for arg in expr.args for branch in branches_of(arg)]
    return [conjuncts(expr)]


def factor_or(term: Expr) -> Terms:
    """`(a AND b) OR (a AND c)` as `a` and `b OR c`, so that `a` can move, or key a join."""
    first, *others = branches = branches_of(term)
    common = tuple(t for t in first if all(t in terms for terms in others) and not is_volatile(t))
    if not (others and common):
        return (term,)
    rest = [[t for t in terms if t not in common] for terms in branches]
    return (*common, connect("or", [connect("and", t) for t in rest])) if all(rest) else common


def simplify_terms(terms: Terms) -> Terms:
    parts = (part for term in terms for part in conjuncts(fold_constants(drop_nulls(term))))
    return tuple(term for part in parts if part != TRUE for term in factor_or(part))


def simplify_filter(plan: Plan) -> Plan:
    """Merge stacked filters, fold their constants, and drop terms that always hold."""
    if not isinstance(plan, Filter):
        return plan
    child: Plan = plan.child
    terms = plan.terms
    while isinstance(child, Filter):
        terms = child.terms + terms
        child = child.child
    return filtered(child, simplify_terms(terms))
