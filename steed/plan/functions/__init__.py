"""The registry of scalar functions and operators: each one's signature, kernel and description."""

from steed.plan.functions import (
    core,
    documents,
    lists,
    numbers,
    objects,
    reductions,
    regexes,
    strings,
    times,
    user,
)
from steed.plan.functions.core import COMPARISONS
from steed.plan.functions.function import Function

# By the headings of the reference page.
TOPICS: dict[str, dict[str, Function]] = {
    "Any kind": core.FUNCTIONS | documents.FUNCTIONS | user.FUNCTIONS,
    "Numbers": numbers.FUNCTIONS,
    "Strings and bytes": strings.FUNCTIONS,
    "Regular expressions": regexes.FUNCTIONS,
    "Times": times.FUNCTIONS,
    "Lists": lists.FUNCTIONS | reductions.FUNCTIONS,
    "Objects and JSON": objects.FUNCTIONS,
}
FUNCTIONS = {name: function for topic in TOPICS.values() for name, function in topic.items()}
ALIASES = {alias: name for name, function in FUNCTIONS.items() for alias in function.aliases}

__all__ = ["ALIASES", "COMPARISONS", "FUNCTIONS", "TOPICS", "Function"]
