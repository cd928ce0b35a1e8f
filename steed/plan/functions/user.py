"""Calls of the functions that users define."""

from steed.plan.functions.function import Function

FUNCTIONS: dict[str, Function] = {}
