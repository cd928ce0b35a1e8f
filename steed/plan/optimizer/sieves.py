"""The rule that hands a join's hashed keys down to the scans on its other side."""

from dataclasses import replace

from steed.plan.expressions import Column, Expr, columns_in, is_path, substitute
from steed.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    Plan,
    Project,
    Recursion,
    Scan,
    Sieve,
    Sort,
    Union,
    Unnest,
    With,
    columns_of,
    map_inputs,
    new_key,
)


def add_sieves(plan: Plan) -> Plan:
    if isinstance(plan, Recursion):  # Its hash tables last from one round to the next.
        return replace(plan, base=add_sieves(plan.base))
    if isinstance(plan, Join) and (plan.hashes_left or plan.kind in ("inner", "semi")):
        plan = _sieved(plan)
    return map_inputs(plan, lambda child: add_sieves(child))


def _sieved(join: Join) -> Join:
    probing = join.right if join.hashes_left else join.left
    number, sieved = new_key(), probing
    for i, pair in enumerate(join.keys):
        if columns_in(value := pair[join.hashes_left]):
            sieved = _sink(sieved, Sieve(number, i, value, isinstance(probing, Scan)))
    if sieved is probing:
        return join
    join = replace(join, sieve=number)
    return replace(join, right=sieved) if join.hashes_left else replace(join, left=sieved)


def _sink(plan: Plan, sieve: Sieve) -> Plan:
    """The plan with the sieve on each scan that it can reach."""
    value, read = sieve.value, columns_in(sieve.value)
    match plan:
        case Scan():
            return Filter(plan, (), (sieve,))
        case Filter(child=Scan()):
            return replace(plan, sieves=(*plan.sieves, sieve))
        case Union():
            return map_inputs(plan, lambda branch: _sink(branch, sieve))
        case With():
            return replace(plan, body=_sink(plan.body, sieve))
        case Join() if plan.kind != "full":
            return _through_join(plan, sieve)
        case Filter() | Sort(limit=None) | Unnest() if read <= columns_of(plan.child):
            pass
        case Project():
            values = {column.id: expr for column, expr in plan.values if column.id in read}
            if not all(map(is_path, values.values())):
                return plan
            value = substitute(value, values)
        case Aggregate() if isinstance(value, Column) and value in dict(plan.keys):
            value = dict(plan.keys)[value]
            if not is_path(value):
                return plan
        case _:
            return plan
    child = _sink(plan.child, sieve._replace(value=value))
    return plan if child is plan.child else replace(plan, child=child)


def _through_join(join: Join, sieve: Sieve) -> Join:
    """What holds for a key on one side holds for its partner on the other."""
    read, is_plain = columns_in(sieve.value), join.kind == "inner" and join.nearest is None
    values: tuple[Expr | None, Expr | None]
    if read <= columns_of(join.left):
        values = sieve.value, dict(join.keys).get(sieve.value)
    elif read <= columns_of(join.right) and is_plain:
        values = {b: a for a, b in join.keys}.get(sieve.value), sieve.value
    else:
        return join
    left, right = (
        _sink(side, sieve._replace(value=value)) if value and columns_in(value) else side
        for side, value in zip((join.left, join.right), values, strict=True)
    )
    return replace(join, left=left, right=right)
