"""The ways to store documents and to run a query. No answer may depend on which is used."""

import io
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import pytest

import steed

# Low enough that a handful of rows takes the routes meant for millions.
_SMALL_THRESHOLDS = {
    "steed.execution.threads.SHORTEST_SHARED_TASK": 0,
    "steed.execution.grouping.PARTITIONED_MERGE_GROUPS": 2,
    "steed.execution.ordering.PARALLEL_SORT_ROWS": 2,
    "steed.execution.ordering.OUTPUT_ROWS": 3,
    "steed.execution.operators.EXPANSION_ROWS": 5,
}


class Mode(NamedTuple):
    threads: int = 1
    optimized: bool = True
    parts: int = 1
    general: bool = False  # Every path has full Dremel levels.

    def __str__(self):
        return (
            f"threads{self.threads}-parts{self.parts}"
            + "-unoptimized" * (not self.optimized)
            + "-general" * self.general
        )


EVERY_MODE = [Mode(*values) for values in product((1, 3), (True, False), (1, 4), (False, True))]
PLAIN = Mode()
PARALLEL = Mode(threads=3, parts=4)


@contextmanager
def connect(mode):
    with pytest.MonkeyPatch.context() as patch:
        if mode.threads > 1:
            for name, value in _SMALL_THRESHOLDS.items():
                patch.setattr(name, value)
        if not mode.optimized:
            patch.setattr("steed.queries.optimize", lambda query: query)
        if mode.general:
            patch.setattr("steed.storage.part_file.SIMPLE_ARRAYS", -1)
        with steed.connect(threads=mode.threads) as db:
            yield db


def load(db, table, lines, parts=1):
    """Import JSON lines in up to `parts` calls, each of which makes a part of its own."""
    step = max(-(-len(lines) // parts), 1)
    for start in range(0, max(len(lines), 1), step):
        db.import_json(table, io.BytesIO("\n".join(lines[start : start + step]).encode()))
