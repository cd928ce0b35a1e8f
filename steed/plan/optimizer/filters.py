"""Rules that move terms down, toward the scans."""

from dataclasses import replace

from steed.model.kinds import DOMAINS, domains_of
from steed.model.shapes import union
from steed.plan.calls import call, connect
from steed.plan.expressions import Call, Column, Expr, Field, columns_in, substitute, walk
from steed.plan.functions import COMPARISONS
from steed.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    Plan,
    Project,
    Sort,
    Union,
    Unnest,
    Window,
    With,
    columns_of,
    filtered,
    map_inputs,
)
from steed.plan.optimizer.conditions import branches_of, simplify_terms
from steed.plan.terms import Terms, is_volatile, over, split
from steed_ext import kinds as k

# Pushing a term through a projection copies what it refers to; past this size it stays above.
_LARGEST_PUSHED_TERM = 200
_SINGLE_KINDS = (k.BOOLEANS, 1 << k.INTEGER, k.STRINGS)


def push_filter(plan: Plan) -> Plan:
    """Move each term below the next operator, where that gives the same rows."""
    if not isinstance(plan, Filter):
        return plan
    child = plan.child
    match child:
        case Join():
            return _into_join(child, plan.terms)
        case Union():
            return map_inputs(child, lambda branch: Filter(branch, plan.terms))
        case With():
            return replace(child, body=Filter(child.body, plan.terms))
        case Unnest(child=Join(kind="inner", nearest=None) as join) if not child.terms and (
            moved := _unnest_before_join(child, join, plan.terms)
        ):
            return _into_join(moved, plan.terms)
        case Unnest() | Sort(limit=None):
            below, above = split(plan.terms, over(columns_of(child.child)))
        case Project():
            below, above = _rewrite_below(plan.terms, child.values, columns_of(child))
        case Aggregate(keys=keys) if keys:
            # An error raised on the way into a group could not wait for HAVING to drop it.
            safe, risky = split(plan.terms, _is_plain_comparison)
            plain = tuple(key for key in keys if _is_of_one_kind(key[1]))
            below, above = _rewrite_below(safe, plain, {column.id for column, _ in plain})
            above += risky
        case Window():
            shared = set(filter(_is_of_one_kind, child.calls[0][1].partition))
            below, above = split(
                plan.terms, lambda t: _is_plain_comparison(t) and _reads_only(t, shared)
            )
        case _:
            return plan
    return filtered(replace(child, child=filtered(child.child, below)), above) if below else plan


def _is_of_one_kind(key: Expr) -> bool:
    """1 and 1.0 are one group, which a term such as `x // 2 = 0` could split."""
    return key.shape.kinds in _SINGLE_KINDS


def _reads_only(expr: Expr, values: set[Expr]) -> bool:
    if expr in values or not columns_in(expr):
        return True
    return isinstance(expr, Call) and all(_reads_only(arg, values) for arg in expr.args)


def _is_plain_comparison(term: Expr) -> bool:
    """Whether a term only compares values of one domain, and so treats null and missing alike."""
    if not isinstance(term, Call):
        return True
    kinds = domains_of(union(arg.shape for arg in term.args).kinds)
    plain = term.name in (*COMPARISONS, "in", "and", "or", "not")
    return plain and kinds in DOMAINS and all(map(_is_plain_comparison, term.args))


def _rewrite_below(
    terms: Terms, values: tuple[tuple[Column, Expr], ...], columns: set[int]
) -> tuple[Terms, Terms]:
    definitions = {column.id: expr for column, expr in values}

    def fits(term: Expr) -> bool:
        moved = substitute(term, definitions)
        is_small = sum(1 for _ in walk(moved)) <= _LARGEST_PUSHED_TERM
        return columns_in(term) <= columns and is_small and not is_volatile(moved)

    below, above = split(terms, fits)
    return tuple(substitute(term, definitions) for term in below), above


def _unnest_before_join(unnest: Unnest, join: Join, terms: Terms) -> Join | None:
    """Where a term ties an element to the other side of the join below, the join must come last."""
    for name, side, other in (("left", join.left, join.right), ("right", join.right, join.left)):
        theirs = columns_of(other)
        ties = any(unnest.element.id in (ids := columns_in(t)) and ids & theirs for t in terms)
        if ties and over(columns_of(side))(unnest.source):
            moved = replace(unnest, child=side)
            return replace(join, left=moved) if name == "left" else replace(join, right=moved)
    return None


def _into_join(join: Join, terms: Terms) -> Plan:
    if join.kind == "full":
        return Filter(join, terms)
    if join.kind == "mark" and join.mark is not None:
        if join.mark in terms or (lacking := call("not", join.mark)) in terms:
            wanted = join.mark if join.mark in terms else lacking
            join = replace(join, kind="semi" if wanted is join.mark else "anti")
            terms = tuple(term for term in terms if term != wanted)
    elif join.kind == "left" and any(_rejects_nulls(t, columns_of(join.right)) for t in terms):
        join = replace(join, kind="inner")
    if join.kind == "inner" and join.nearest is None:
        above, within = split(terms, is_volatile)
        return filtered(replace(join, terms=join.terms + within), above)
    below, above = split(terms, over(columns_of(join.left)))
    return filtered(replace(join, left=filtered(join.left, below)), above)


def _rejects_nulls(term: Expr, columns: set[int]) -> bool:
    """Whether the term drops every row in which these columns are null."""

    def is_null(expr: Expr) -> bool:
        base = expr.base if isinstance(expr, Field) else expr
        return isinstance(base, Column) and base.id in columns

    match term:
        case Call(name="or"):
            return all(_rejects_nulls(arg, columns) for arg in term.args)
        case Call(name="not", args=(Call(name="is", options=(k.ABSENT,)) as test,)):
            return is_null(test.args[0])
        case Call(name=name) if name in (*COMPARISONS, "like"):
            return any(map(is_null, term.args))
        case Call(name="in"):
            return is_null(term.args[0])
    return False


def push_join_terms(plan: Plan) -> Plan:
    """Filter an input by the join's terms on it alone, unless the join keeps all of its rows."""
    if not isinstance(plan, Join) or not plan.terms or plan.kind == "full":
        return plan
    right_columns, left_columns = columns_of(plan.right), columns_of(plan.left)
    on_right, rest = split(simplify_terms(plan.terms), over(right_columns))
    on_right += _implied(rest, right_columns)
    on_left: Terms = ()
    if plan.kind in ("inner", "semi"):
        on_left, rest = split(rest, over(left_columns))
        on_left += _implied(rest, left_columns)
    left, right = filtered(plan.left, on_left), filtered(plan.right, on_right)
    return replace(plan, left=left, right=right, terms=rest)


def _implied(terms: Terms, columns: set[int]) -> Terms:
    """What each OR says of some columns alone: `(a AND x) OR (b AND y)` implies `a OR b`."""
    implied = []
    for branches in map(branches_of, terms):
        own = [
            split(branch, lambda t: columns_in(t) and over(columns)(t))[0] for branch in branches
        ]
        if len(own) > 1 and all(own) and own != branches:
            implied.append(connect("or", [connect("and", branch) for branch in own]))
    return tuple(implied)
