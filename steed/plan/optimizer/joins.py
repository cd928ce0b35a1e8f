"""Rules that choose how joins run: their keys, their order, and the side that each hashes."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from steed.plan.calls import TRUE, call, connect
from steed.plan.expressions import Expr, columns_in
from steed.plan.nodes import (
    MARKING,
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
from steed.plan.terms import Terms, is_volatile, over, split, split_keys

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

    def joined(a: _Part, b: _Part) -> Join:
        keys, rest = split_keys(split(terms, over(a.columns | b.columns))[0], a.columns, b.columns)
        return Join(a.plan, b.plan, "inner", rest, keys)

    parts = [_Part(p, columns_of(p)) for p in (order_joins(p, estimates) for p in inputs)]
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
    if plan.nearest or plan.kind == "single":
        return done

    def cost(side: Plan, key: Expr | None) -> float:
        if rounds and any(isinstance(n, Read) and n.key in rounds for n in nodes_in(side)):
            return float("inf")
        return estimates.rows(side) * (estimates.present(key) if key else 1)

    left, right = map(cost, (plan.left, plan.right), plan.keys[0] if plan.keys else (None, None))
    if plan.kind not in ("inner", "full"):
        return replace(done, hashes_left=bool(plan.keys) and left * _KEPT_SIDE_COST < right)
    if right <= left:
        return done
    return replace(done, left=done.right, right=done.left, keys=tuple((b, a) for a, b in plan.keys))
