"""Rules that choose how joins run: their keys, their order, and the side that each hashes."""

from dataclasses import replace
from itertools import chain, combinations, product
from typing import NamedTuple

from steed.plan.calls import TRUE, call, connect
from steed.plan.expressions import Call, Expr, columns_in, is_path
from steed.plan.nodes import (
    MARKING,
    Inequality,
    Join,
    Limit,
    Plan,
    Read,
    Recursion,
    columns_of,
    expressions_of,
    filtered,
    map_inputs,
    nodes_in,
)
from steed.plan.optimizer.estimates import Estimates
from steed.plan.terms import Terms, inequality_of, is_volatile, over, split, split_keys

# Hashing the side that a join keeps makes it wait for the end of the other, so it must be smaller
# by this much.
_KEPT_SIDE_COST = 2
_MOST_ORDERED_TABLES = 24


def find_join_keys(plan: Plan) -> Plan:
    """Turn each equality between the two inputs into a key of the hash table."""
    if not isinstance(plan, Join) or not plan.terms:
        return plan
    left = columns_of(plan.left)
    keys, terms = split_keys(plan.terms, left, columns_of(plan.right))
    if not (keys or plan.keys) and plan.kind != "inner":
        # A left row that fails these then meets no partner, and not each in turn.
        own, terms = split(terms, over(left))
        keys = ((connect("and", own), TRUE),) if own else ()
    return replace(plan, keys=plan.keys + keys, terms=terms)


def peek_once(plan: Plan) -> Plan:
    """One row answers an EXISTS that asks the same of every left row."""
    match plan:
        case Join(keys=(), terms=()) if plan.kind in MARKING and not isinstance(plan.right, Limit):
            return replace(plan, right=Limit(plan.right, 1))
    return plan


def _is_movable(plan: Plan) -> bool:
    return (
        isinstance(plan, Join)
        and plan.kind == "inner"
        and plan.nearest is None
        and not is_volatile(*plan.terms)
    )


class _Part(NamedTuple):
    plan: Plan
    columns: set[int]


def _equal_paths(terms: Terms, parts: list[_Part]) -> tuple[list[list[Expr]], Terms]:
    """Lists of paths that are all equal, so that any two can key a join; and the other terms."""
    equals: list[list[Expr]] = []
    others = []
    for term in terms:
        sides = term.args if isinstance(term, Call) and term.name == "=" else ()
        joined = [paths for paths in equals if any(side in paths for side in sides)]
        merged = list(dict.fromkeys(chain(*joined, sides)))
        # A join makes paths of different parts equal. Nothing would do so for two of one part.
        apart = all(sum(map(over(part.columns), merged)) <= 1 for part in parts)
        if len(set(sides)) == 2 and apart and all(map(is_path, sides)):
            equals = [*(paths for paths in equals if paths not in joined), merged]
        else:
            others.append(term)
    return equals, tuple(others)


def order_joins(plan: Plan, estimates: Estimates) -> Plan:
    """Of each run of inner joins, make first the one that gives the fewest rows, and so on."""
    inputs: list[Plan] = []
    terms: Terms = ()
    pending = [plan]
    while pending:
        node = pending.pop()
        if isinstance(node, Join) and _is_movable(node):
            pending += (node.right, node.left)
            terms += (*(call("=", *pair) for pair in node.keys), *node.terms)
        else:
            inputs.append(node)
    if not 2 < len(inputs) <= _MOST_ORDERED_TABLES:
        return sink_semi_join(map_inputs(plan, lambda p: order_joins(p, estimates)), estimates)

    parts = [_Part(p, columns_of(p)) for p in (order_joins(p, estimates) for p in inputs)]
    equals, terms = _equal_paths(terms, parts)

    def joined(a: _Part, b: _Part) -> Join:
        keys, rest = split_keys(split(terms, over(a.columns | b.columns))[0], a.columns, b.columns)
        for paths in equals:
            ours, theirs = (next(filter(over(part.columns), paths), None) for part in (a, b))
            keys += ((ours, theirs),) if ours and theirs else ()
        return Join(a.plan, b.plan, "inner", rest, keys)

    while len(parts) > 1:
        choices = ((joined(a, b), a, b) for a, b in combinations(parts, 2))
        best, a, b = min(choices, key=lambda c: (not c[0].keys, estimates.rows(c[0])))
        merged = _Part(best, a.columns | b.columns)
        terms = split(terms, over(merged.columns))[1]
        parts = [merged if part is a else part for part in parts if part is not b]
    return filtered(parts[0].plan, terms)


def sink_semi_join(plan: Plan, estimates: Estimates) -> Plan:
    """Ask a subquery before an inner join, where that input has no more rows than the join."""
    if not (isinstance(plan, Join) and plan.kind in ("semi", "anti")):
        return plan
    join = plan.left
    if not (isinstance(join, Join) and _is_movable(join)) or is_volatile(*plan.terms):
        return plan
    read = columns_in(*expressions_of(plan)) - columns_of(plan.right)
    for side in (join.left, join.right):
        if read <= columns_of(side) and estimates.rows(side) <= 1.5 * estimates.rows(join):
            sunk = sink_semi_join(replace(plan, left=side), estimates)
            return replace(join, left=sunk) if side is join.left else replace(join, right=sunk)
    return plan


def choose_hashed_sides(plan: Plan, estimates: Estimates, rounds: tuple[int, ...] = ()) -> Plan:
    """Hash the smaller input; or in a recursive query, the one that is the same in every round."""
    rounds += (plan.key,) if isinstance(plan, Recursion) else ()
    done = map_inputs(plan, lambda child: choose_hashed_sides(child, estimates, rounds))
    if not (isinstance(plan, Join) and isinstance(done, Join)):
        return done
    if plan.nearest:
        return done

    def cost(side: Plan, key: Expr | None) -> float:
        if rounds and any(isinstance(n, Read) and n.key in rounds for n in nodes_in(side)):
            return float("inf")
        return estimates.rows(side) * (estimates.present(key) if key else 1)

    left, right = map(cost, (plan.left, plan.right), plan.keys[0] if plan.keys else (None, None))
    is_symmetric = plan.kind in ("inner", "full")
    swaps = left < right if is_symmetric else bool(plan.keys) and left * _KEPT_SIDE_COST < right
    bands = band_of(plan, of_left=False), band_of(plan, of_left=True)
    gain = _tightness(bands[1]) - _tightness(bands[0])
    if gain and not plan.keys and max(left, right) < float("inf"):
        swaps = gain > 0  # A value between two bounds has few partners.
    if not swaps or plan.kind == "single":
        return replace(done, band=bands[0])
    if not is_symmetric:
        return replace(done, hashes_left=True, band=bands[1])
    done = replace(done, left=done.right, right=done.left, keys=tuple((b, a) for a, b in plan.keys))
    return replace(done, band=band_of(done, of_left=False))


def band_of(join: Join, of_left: bool) -> tuple[Inequality, ...]:
    """A bound from above and one from below on one side's values, and on one value if it can be.

    Each is put with the other side's value first.
    """
    other, own = (join.right, join.left) if of_left else (join.left, join.right)
    found = [inequality_of(term, columns_of(other), columns_of(own)) for term in join.terms]
    above, below = ([b for b in found if b and b.sign[0] == sign] for sign in "><")
    return max(product(above, below), key=_tightness, default=tuple((above + below)[:1]))


def _tightness(band: tuple[Inequality, ...]) -> int:
    return len(band) + (len(band) == 2 and band[0].right == band[1].right)
