"""The workloads, by name."""

from bench.workloads.base import Literals, Query, Workload
from bench.workloads.tweets import TWEETS

WORKLOADS = {"tweets": TWEETS}

__all__ = ["WORKLOADS", "Literals", "Query", "Workload"]
