"""EXPLAIN ANALYZE."""

from time import perf_counter

from steed.execution.planner import Execution
from steed.execution.profile import Profile
from steed.execution.threads import Workers
from steed.model.kinds import plural
from steed.plan.explain import explain
from steed.plan.nodes import Plan, Query, Scan


def analyze(query: Query, workers: Workers) -> list[str]:
    """Run the query, and give its plan with what each operator did."""
    profile, started = Profile(), perf_counter()
    with profile.within(id(query)):
        rows = sum(Execution(query, workers, profile=profile).collect(lambda _, size: size))
    elapsed = perf_counter() - started

    def figures(node: Plan | Query, rows: int) -> list[str]:
        return [plural(rows, "row"), f"{profile.seconds[id(node)] * 1e3:,.2f} ms"]

    def note(plan: Plan) -> str:
        remark = profile.remarks.get(id(plan))
        if id(plan) not in profile.started:
            return remark or ("not run" if query.start is None else "in the cluster")
        found = figures(plan, profile.rows[id(plan)]) + ([remark] if remark else [])
        if isinstance(plan, Scan):
            found.append(f"{plural(profile.parts_pruned[id(plan)], 'part')} pruned")
        if spool := profile.spools.get(id(plan)):
            found.append(f"{spool.size / 1e6:,.1f} MB spilled")
        return ", ".join(found)

    first, *rest = explain(query, note)
    total = f"Took {elapsed * 1e3:,.2f} ms. An operator's time is its own, summed over threads."
    return [f"{first} [{', '.join(figures(query, rows))}]", *rest, total]
