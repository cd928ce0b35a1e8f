"""A plan as text."""

from collections.abc import Iterator

from steed.model.kinds import plural
from steed.model.paths import format_path, quote
from steed.plan import nodes
from steed.plan.calls import call
from steed.plan.expressions import Aggregation, Column, Expr, Field, children, show
from steed.plan.nodes import Plan, Query, expressions_of, inputs_of


def explain(query: Query) -> list[str]:
    plans = list(_walk(query.plan, 1))
    exprs = [output.expr for output in query.outputs]
    exprs += [expr for _, plan in plans for expr in expressions_of(plan)]
    qualified = len(nodes.scans_in(query.plan)) > 1
    outputs = ", ".join(
        f"{show(o.expr)}.*" if o.star else _aliased(show(o.expr, qualified), o.name)
        for o in query.outputs
    )
    lines = ["  " * depth + _describe(plan, exprs, qualified) for depth, plan in plans]
    return [f"Output {outputs}", *lines]


def _aliased(text: str, name: str) -> str:
    return text if name in (text, text.rpartition(".")[2]) else f"{text} AS {quote(name)}"


def _walk(plan: Plan, depth: int) -> Iterator[tuple[int, Plan]]:
    yield depth, plan
    for child in inputs_of(plan):
        yield from _walk(child, depth + 1)


def _paths(expr: Expr, documents: Column) -> Iterator[str]:
    if isinstance(expr, Field) and expr.base == documents:
        yield format_path(expr.names)
    elif expr == documents:
        yield "*"
    else:
        for child in children(expr):
            yield from _paths(child, documents)


def _describe(plan: Plan, query_exprs: list[Expr], qualified: bool) -> str:
    def listed(exprs: Iterator[Expr] | tuple[Expr, ...], separator: str = ", ") -> str:
        return separator.join(show(expr, qualified) for expr in exprs)

    match plan:
        case nodes.Scan(table=table):
            paths = sorted({path for expr in query_exprs for path in _paths(expr, plan.column)})
            parts = plural(len(table.parts), "part")
            if plan.bounds:
                read = sum(table.part(part).may_satisfy(plan.bounds) for part in table.parts)
                parts = f"{read} of {parts}"
            name = _aliased(table.name, show(plan.column))
            text = f"Scan {name}: {parts}; paths: {', '.join(paths) or 'none'}"
            if table.layout == "both":
                fetched = call("from rows", plan.column) in query_exprs
                return f"{text}; from columns{', whole documents from rows' * fetched}"
            return text + "; from rows" * (table.layout == "row")
        case nodes.Filter():
            return f"Filter {listed(plan.terms, ' AND ')}"
        case nodes.Project():
            return f"Project {listed(expr for _, expr in plan.values)}"
        case nodes.Unnest():
            on = f" on {listed(plan.terms, ' AND ')}" if plan.terms else ""
            source = _aliased(show(plan.source, qualified), plan.element.text)
            return f"{'Left unnest' if plan.outer else 'Unnest'} {source}{on}"
        case nodes.Aggregate():
            by = f" by {listed(expr for _, expr in plan.keys)}" if plan.keys else ""
            parts_of = ", ".join(_as_computed(a, qualified) for _, a in plan.aggregations)
            return f"Group{by}: {parts_of}".removesuffix(": ")
        case nodes.Sort():
            keys = ", ".join(
                show(key.expr, qualified)
                + " DESC" * key.descending
                + " NULLS FIRST" * key.nulls_first
                for key in plan.keys
            )
            return f"Sort by {keys}" if plan.limit is None else f"Top {plan.limit} by {keys}"
        case nodes.Window():
            return f"Window {listed(expr for _, expr in plan.calls)}"
        case nodes.Limit():
            offset = f" offset {plan.offset}" if plan.offset else ""
            return f"Limit {'all' if plan.count is None else plan.count}{offset}"
        case nodes.Join():
            tests = [f"{show(a, qualified)} = {show(b, qualified)}" for a, b in plan.keys]
            tests += [show(term, qualified) for term in plan.terms]
            kind = f"{'Left' if plan.outer else 'Inner'} {'hash' if plan.keys else 'loop'} join"
            return f"{kind} on {' AND '.join(tests) or 'true'}"
    return "One row"


def _as_computed(aggregation: Aggregation, qualified: bool) -> str:
    return show(aggregation, qualified).replace("avg(", f"{aggregation.name}(", 1)
