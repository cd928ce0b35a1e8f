"""A plan as text."""

from collections.abc import Callable, Iterator

from steed.model.kinds import plural
from steed.model.paths import format_path, quote
from steed.plan import nodes
from steed.plan.calls import call
from steed.plan.expressions import Aggregation, Column, Expr, Field, children, show
from steed.plan.nodes import Plan, Query, expressions_of, inputs_of
from steed.storage.part_file import PartRecord


def explain(query: Query, note: Callable[[Plan], str] | None = None) -> list[str]:
    """`note` gives what to add to an operator's line."""
    plans = list(_walk(query.plan, 1))
    exprs = [output.expr for output in query.outputs]
    exprs += [expr for _, plan in plans for expr in expressions_of(plan)]
    qualified = len(nodes.scans_in(query.plan)) > 1
    outputs = ", ".join(
        f"{show(o.expr)}.*" if o.star else _aliased(show(o.expr, qualified), o.name)
        for o in query.outputs
    )
    keys = (plan.key for _, plan in plans if isinstance(plan, nodes.With | nodes.Recursion))
    numbers = {key: i for i, key in enumerate(keys, 1)}
    lines = [
        "  " * depth
        + _describe(plan, exprs, qualified, numbers)
        + (f" [{note(plan)}]" if note else "")
        for depth, plan in plans
    ]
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


def _describe(plan: Plan, query_exprs: list[Expr], qualified: bool, numbers: dict[int, int]) -> str:
    def listed(exprs: Iterator[Expr] | tuple[Expr, ...], separator: str = ", ") -> str:
        return separator.join(show(expr, qualified) for expr in exprs)

    match plan:
        case nodes.Scan(table=table):
            paths = sorted({path for expr in query_exprs for path in _paths(expr, plan.column)})
            name = _aliased(table.name, show(plan.column))
            text = f"Scan {name}: {_extent(plan)}; paths: {', '.join(paths) or 'none'}"
            if table.layout == "both":
                fetched = call("from rows", plan.column) in query_exprs
                return f"{text}; from columns{', whole documents from rows' * fetched}"
            return text + "; from rows" * (table.layout == "row")
        case nodes.Filter():
            tests = [f"{show(sieve.value, qualified)} IN join keys" for sieve in plan.sieves]
            return "Filter " + " AND ".join([*tests, *(show(t, qualified) for t in plan.terms)])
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
        case nodes.Sample():
            size = f"{plan.size}%" if plan.is_percentage else plural(int(plan.size), "row")
            return f"Sample {size}"
        case nodes.Join():
            return _describe_join(plan, qualified)
        case nodes.Union():
            return "Union all"
        case nodes.With():
            return f"Keep the first input as #{numbers[plan.key]}, for the second"
        case nodes.Read():
            return f"Read #{numbers[plan.key]}"
        case nodes.Recursion():
            name = quote(plan.name) + " distinct" * plan.distinct
            return f"Recursive {name}, with each round as #{numbers[plan.key]}"
        case nodes.Values():
            return f"Values: {plural(len(plan.values[0]), 'row')}"
    return "One row"


def _extent(scan: nodes.Scan) -> str:
    """What is read, of how much."""
    table, kept = scan.table, scan.parts

    def share(noun: str, key: Callable[[PartRecord], object]) -> str:
        whole = plural(len(set(map(key, table.parts))), noun)
        return whole if scan.places is None else f"{len(set(map(key, kept)))} of {whole}"

    found = []
    if table.placement.partition_by:
        found.append(share("partition", lambda part: part.partition))
    if table.placement.primary_index:
        found.append(share("range", lambda part: (part.low, part.high)))
    parts = plural(len(table.parts), "part")
    is_pruned = scan.bounds or scan.places is not None
    return ", ".join([*found, f"{len(scan.parts_to_read())} of {parts}" if is_pruned else parts])


def _describe_join(plan: nodes.Join, qualified: bool) -> str:
    pairs = [("=", *pair) for pair in plan.keys] + ([plan.nearest] if plan.nearest else [])
    tests = [f"{show(a, qualified)} {sign} {show(b, qualified)}" for sign, a, b in pairs]
    tests += [show(term, qualified) for term in plan.terms]
    method = "as-of" if plan.nearest else "hash" if plan.keys else "band" if plan.band else "loop"
    method = "dependent" if plan.parameters else method
    side = ", hashing the first input" * plan.hashes_left
    return f"{plan.kind.title()} {method} join on {' AND '.join(tests) or 'true'}{side}"


def _as_computed(aggregation: Aggregation, qualified: bool) -> str:
    return show(aggregation, qualified).replace("avg(", f"{aggregation.name}(", 1)
