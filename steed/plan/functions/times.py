"""Functions of times and intervals."""

from steed.plan.functions.function import Function

FUNCTIONS: dict[str, Function] = {}
