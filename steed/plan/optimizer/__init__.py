"""The optimizer: small rules, each a pure function that returns its input if it does not apply.

Rules may move a filter wherever its columns are: a row on which a term fails travels on with its
error, which is raised only if nothing later drops the row.
"""

from collections.abc import Callable
from functools import partial

from steed.model.placement import UNPLACED
from steed.plan.expressions import columns_in
from steed.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Plan,
    Query,
    Scan,
    With,
    map_inputs,
    nodes_in,
)
from steed.plan.optimizer.conditions import simplify_filter
from steed.plan.optimizer.decorrelation import decorrelate
from steed.plan.optimizer.distinct import group_distinct_values
from steed.plan.optimizer.estimates import Estimates, Sampler
from steed.plan.optimizer.filters import push_filter, push_join_terms
from steed.plan.optimizer.first_rows import number_only_first_rows
from steed.plan.optimizer.joins import choose_hashed_sides, find_join_keys, order_joins, peek_once
from steed.plan.optimizer.places import Partitioning, keep_to_places
from steed.plan.optimizer.pruning import inline_single_reads, prune_columns
from steed.plan.optimizer.scans import bound_scan, fetch_from_rows, sort_only_the_top
from steed.plan.optimizer.sharing import share_in_outputs, share_subexpressions
from steed.plan.optimizer.sieves import add_sieves

Rule = Callable[[Plan], Plan]
Rules = dict[type[Plan], tuple[Rule, ...]]

# From the root down, so that a filter is pushed again from wherever it lands.
_SUBQUERY_RULES: Rules = {Join: (decorrelate,)}
_RULES: Rules = {
    Filter: (simplify_filter, push_filter, bound_scan, number_only_first_rows),
    Join: (push_join_terms, find_join_keys, peek_once),
    Limit: (sort_only_the_top,),
}


def _rewrite(plan: Plan, rules: Rules) -> Plan:
    kind = type(plan)
    for rule in rules.get(kind, ()):
        plan = rule(plan)
        if type(plan) is not kind:
            return _rewrite(plan, rules)
    return map_inputs(plan, lambda child: _rewrite(child, rules))


def optimize(
    query: Query, sample: Sampler | None = None, partitioning: Partitioning | None = None
) -> Query:
    """With `sample`, joins are planned on what some of the documents show. With `partitioning`,
    scans keep to the places that their filters allow."""
    plan, needed = query.plan, columns_in(*[output.expr for output in query.outputs])
    nodes = list(nodes_in(plan))
    kinds = set(map(type, nodes))
    if With in kinds:
        # Once a filter is simplified, it may no longer ask all that its subqueries could answer.
        plan = inline_single_reads(
            prune_columns(_rewrite(plan, {Filter: (simplify_filter,)}), needed)
        )
    if Join in kinds:
        plan = _rewrite(plan, _SUBQUERY_RULES)
    plan = prune_columns(_rewrite(plan, _RULES), needed)
    if partitioning and any(type(n) is Scan and n.table.placement != UNPLACED for n in nodes):
        plan = _rewrite(plan, {Filter: (partial(keep_to_places, partitioning),)})
    if Join in kinds:
        estimates = Estimates(plan, sample)
        plan = add_sieves(choose_hashed_sides(order_joins(plan, estimates), estimates))
    if Aggregate in kinds:
        plan = _rewrite(plan, {Aggregate: (group_distinct_values,)})
    return share_in_outputs(fetch_from_rows(query._replace(plan=share_subexpressions(plan))))
