"""The optimizer: small rules, each a pure function that returns its input if it does not apply.

Rules may move a filter wherever its columns are: a row on which a term fails travels on with its
error, which is raised only if nothing later drops the row.
"""

from collections.abc import Callable
from dataclasses import replace
from math import prod

from steed.model.kinds import DOMAINS, domains_of
from steed.model.shapes import union
from steed.plan.calls import FALSE, TRUE, call, connect, fold, literal
from steed.plan.expressions import (
    Call,
    Column,
    Expr,
    Field,
    Literal,
    columns_in,
    conjuncts,
    map_children,
    substitute,
    walk,
)
from steed.plan.functions import COMPARISONS
from steed.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Output,
    Plan,
    Project,
    Query,
    Scan,
    Sort,
    Step,
    Unnest,
    columns_of,
    expressions_of,
    inputs_of,
    map_inputs,
    scans_in,
)
from steed.storage.parts import Bound
from steed_ext import kinds as k
from steed_ext.compare import EQUAL

Terms = tuple[Expr, ...]

# Pushing a term through a projection copies what it refers to; past this size it stays above.
_LARGEST_PUSHED_TERM = 200
_PASSING = {"=": 0.1, "in": 0.2, "<>": 0.9, **dict.fromkeys(("<", "<=", ">", ">="), 0.6)}
_FEW_DOCUMENTS = 0.5
_SINGLE_KINDS = (k.BOOLEANS, 1 << k.INTEGER, k.STRINGS)


def filtered(plan: Plan, terms: Terms) -> Plan:
    return Filter(plan, terms) if terms else plan


def _split(terms: Terms, test: Callable[[Expr], bool]) -> tuple[Terms, Terms]:
    passed = tuple(term for term in terms if test(term))
    return passed, tuple(term for term in terms if term not in passed)


def _over(columns: set[int]) -> Callable[[Expr], bool]:
    return lambda term: columns_in(term) <= columns


def fold_constants(expr: Expr) -> Expr:
    """Compute calls on literals, and drop the literals that cannot affect an AND or an OR."""
    if not isinstance(expr, Call):
        return expr
    expr = map_children(expr, fold_constants)
    if isinstance(expr, Call) and expr.name in ("and", "or"):
        neutral = connect(expr.name, ())
        decisive = connect("and" if expr.name == "or" else "or", ())
        if decisive in expr.args:
            return decisive
        terms = [term for term in expr.args if term != neutral]
        if len(terms) > 1 or all(term.shape.kinds == TRUE.shape.kinds for term in terms):
            expr = connect(expr.name, terms)
    return fold(expr)


def simplify_filter(plan: Plan) -> Plan:
    """Merge stacked filters, fold their constants, and drop terms that always hold."""
    if not isinstance(plan, Filter):
        return plan
    child: Plan = plan.child
    terms = plan.terms
    while isinstance(child, Filter):
        terms = child.terms + terms
        child = child.child
    terms = tuple(
        part for term in terms for part in conjuncts(fold_constants(term)) if part != TRUE
    )
    return filtered(child, terms)


def push_filter(plan: Plan) -> Plan:
    """Move each term below the next operator, where that gives the same rows."""
    if not isinstance(plan, Filter):
        return plan
    child = plan.child
    match child:
        case Join(outer=False):
            return replace(child, terms=child.terms + plan.terms)
        case Join():
            below, above = _split(plan.terms, _over(columns_of(child.left)))
            return filtered(replace(child, left=filtered(child.left, below)), above)
        case Unnest() | Sort(limit=None):
            below, above = _split(plan.terms, _over(columns_of(child.child)))
        case Project():
            below, above = _rewrite_below(plan.terms, child.values, columns_of(child))
        case Aggregate(keys=keys) if keys:
            # 1 and 1.0 are one group, which a term such as `x // 2 = 0` could split.
            plain = tuple(key for key in keys if key[1].shape.kinds in _SINGLE_KINDS)
            # An error raised on the way into a group could not wait for HAVING to drop it.
            safe, risky = _split(plan.terms, _is_plain_comparison)
            below, above = _rewrite_below(safe, plain, {column.id for column, _ in plain})
            above += risky
        case _:
            return plan
    return filtered(replace(child, child=filtered(child.child, below)), above) if below else plan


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
        size = sum(1 for _ in walk(substitute(term, definitions)))
        return columns_in(term) <= columns and size <= _LARGEST_PUSHED_TERM

    below, above = _split(terms, fits)
    return tuple(substitute(term, definitions) for term in below), above


def push_join_terms(plan: Plan) -> Plan:
    """Filter an input by the join's terms on it alone. An outer join keeps every left row."""
    if not isinstance(plan, Join) or not plan.terms:
        return plan
    on_right, rest = _split(plan.terms, _over(columns_of(plan.right)))
    on_left, rest = ((), rest) if plan.outer else _split(rest, _over(columns_of(plan.left)))
    left, right = filtered(plan.left, on_left), filtered(plan.right, on_right)
    return Join(left, right, plan.outer, rest, plan.keys)


def find_join_keys(plan: Plan) -> Plan:
    """Turn each equality between the two inputs into a key of the hash table."""
    if not isinstance(plan, Join) or not plan.terms:
        return plan
    left, right = columns_of(plan.left), columns_of(plan.right)
    keys, rest = list(plan.keys), []
    for term in plan.terms:
        sides = term.args if isinstance(term, Call) and term.name == "=" else ()
        for a, b in (sides, sides[::-1]) if sides else ():
            if set() < columns_in(a) <= left and set() < columns_in(b) <= right:
                keys.append((a, b))
                break
        else:
            rest.append(term)
    return replace(plan, keys=tuple(keys), terms=tuple(rest))


def estimate_rows(plan: Plan) -> float:
    match plan:
        case Scan():
            return plan.table.documents
        case Filter():
            shares = (_PASSING.get(t.name, 0.5) for t in plan.terms if isinstance(t, Call))
            return estimate_rows(plan.child) * max(prod(shares), 0.01)
        case Aggregate():
            return estimate_rows(plan.child) / 10 if plan.keys else 1
        case Limit(count=int(count)) | Sort(limit=int(count)):
            return min(count, estimate_rows(plan.child))
    return max(map(estimate_rows, inputs_of(plan)), default=1)


def _estimate_keys(plan: Plan, key: Expr | None) -> float:
    """The rows that can match at all: those whose key is not null."""
    rows = estimate_rows(plan)
    if isinstance(key, Field) and key.shape.counts and key.base.shape.counts:
        return rows * sum(key.shape.counts.values()) / max(sum(key.base.shape.counts.values()), 1)
    return rows


def build_on_smaller_side(plan: Plan) -> Plan:
    if not isinstance(plan, Join) or plan.outer:
        return plan
    left_key, right_key = plan.keys[0] if plan.keys else (None, None)
    if _estimate_keys(plan.right, right_key) <= _estimate_keys(plan.left, left_key):
        return plan
    return Join(plan.right, plan.left, False, plan.terms, tuple((b, a) for a, b in plan.keys))


def sort_only_the_top(plan: Plan) -> Plan:
    match plan:
        case Limit(child=Sort(limit=None) as sort, count=int(count)):
            top = replace(sort, limit=count + plan.offset)
            return replace(plan, child=top) if plan.offset else top
    return plan


def bound_scan(plan: Plan) -> Plan:
    """Tell a scan which comparisons of paths with constants its rows must pass."""
    match plan:
        case Filter(child=Scan() as scan):
            bounds = tuple(filter(None, map(_bound_of, plan.terms)))
            return Filter(Scan(scan.table, scan.column, bounds), plan.terms)
    return plan


def _bound_of(term: Expr) -> Bound | None:
    match term:
        case Call(name="in", args=(Field(base=Column()) as path,)):
            outcomes, constants = EQUAL, term.options[0]
        case Call(args=(Field(base=Column()) as path, Literal() as value)) if (
            term.name in COMPARISONS
        ):
            outcomes, constants = COMPARISONS[term.name], (value,)
        case _:
            return None
    values = tuple(constant.value for constant in constants)
    if len(values) > 64 or not all(type(value) in (int, float, str) for value in values):
        return None
    # A Protobuf default is in no part's statistics, so only a term that it fails can prune.
    default = path.shape.implicit_default
    if (
        default is not None
        and fold(replace(term, args=(literal(default), *term.args[1:]))) != FALSE
    ):
        return None
    return Bound(path.names, outcomes, values)


def prune_columns(plan: Plan, needed: set[int]) -> Plan:
    """Drop computed columns that nothing reads, and with them the paths that only they name."""
    if isinstance(plan, Project):
        values = tuple(value for value in plan.values if value[0].id in needed)
        if not values:
            return prune_columns(plan.child, needed)
        plan = Project(plan.child, values)
    elif isinstance(plan, Aggregate):
        kept = tuple(pair for pair in plan.aggregations if pair[0].id in needed)
        plan = Aggregate(plan.child, plan.keys, kept)
    if isinstance(plan, Step) and isinstance(plan.child, Scan):
        return plan
    needed = needed | columns_in(*expressions_of(plan))
    return map_inputs(plan, lambda child: prune_columns(child, needed))


# From the root down, so that a filter is pushed again from wherever it lands.
RULES: dict[type[Plan], tuple[Callable[[Plan], Plan], ...]] = {
    Filter: (simplify_filter, push_filter, bound_scan),
    Join: (push_join_terms, find_join_keys, build_on_smaller_side),
    Limit: (sort_only_the_top,),
}


def _rewrite(plan: Plan) -> Plan:
    kind = type(plan)
    for rule in RULES.get(kind, ()):
        plan = rule(plan)
        if type(plan) is not kind:
            return _rewrite(plan)
    return map_inputs(plan, _rewrite)


def fetch_from_rows(query: Query) -> Query:
    """Take whole documents from the row layout of a table that has both, if few are wanted.

    Assembly from columns must first decode every column of a part, which only many documents repay.
    """
    scans = {s.column: s.table for s in scans_in(query.plan) if s.table.layout == "both"}
    if not scans:
        return query
    rows = estimate_rows(query.plan)

    def fetch(output: Output) -> Output:
        table = scans.get(output.expr) if isinstance(output.expr, Column) else None
        if table is None or rows > table.documents * _FEW_DOCUMENTS:
            return output
        return output._replace(expr=call("from rows", output.expr))

    return query._replace(outputs=tuple(map(fetch, query.outputs)))


def optimize(query: Query) -> Query:
    needed = columns_in(*[output.expr for output in query.outputs])
    return fetch_from_rows(query._replace(plan=prune_columns(_rewrite(query.plan), needed)))
