"""Aggregates over the elements of one array."""

from steed.plan.functions.function import Function

FUNCTIONS: dict[str, Function] = {}
