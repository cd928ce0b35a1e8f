"""Window functions."""

from steed.execution.pipeline import Pipeline, Run
from steed.plan.nodes import Window


def window(plan: Window, child: Pipeline, keep: set[int], run: Run) -> Pipeline:
    """The child's rows with the columns to `keep`, the calls' among them."""
    raise NotImplementedError
