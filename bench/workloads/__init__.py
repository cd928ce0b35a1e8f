"""The workloads, by name."""

from dataclasses import replace

from bench.workloads.base import Literals, Query, Workload
from bench.workloads.bluesky import BLUESKY
from bench.workloads.carts import CARTS
from bench.workloads.github import GITHUB
from bench.workloads.held_out import HELD_OUT, HELD_OUT_SEED
from bench.workloads.logs import LOGS
from bench.workloads.parcels import PARCELS
from bench.workloads.tpch import TPCH
from bench.workloads.traces import TRACES
from bench.workloads.tweets import TWEETS

WORKLOADS = {
    each.dataset: each for each in (TWEETS, BLUESKY, GITHUB, LOGS, PARCELS, CARTS, TRACES, TPCH)
}


def with_held_out(workload: Workload) -> Workload:
    return replace(workload, held_out=HELD_OUT.get(workload.dataset, ()))


__all__ = ["HELD_OUT_SEED", "WORKLOADS", "Literals", "Query", "Workload", "with_held_out"]
