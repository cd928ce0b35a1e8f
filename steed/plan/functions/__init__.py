"""The registry of scalar functions and operators: each one's signature, kernel and description."""

from steed.plan.functions import core, documents, reductions, times, user
from steed.plan.functions.core import COMPARISONS, TAKES_LAMBDA
from steed.plan.functions.function import Function

FUNCTIONS: dict[str, Function] = (
    core.FUNCTIONS | times.FUNCTIONS | user.FUNCTIONS | documents.FUNCTIONS | reductions.FUNCTIONS
)
ALIASES = {alias: name for name, function in FUNCTIONS.items() for alias in function.aliases}

__all__ = ["ALIASES", "COMPARISONS", "FUNCTIONS", "TAKES_LAMBDA", "Function"]
