"""The ways to store documents and to run a query. No answer may depend on which is used."""

import io
import json
import math
from collections import defaultdict
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import pytest

import steed
from steed.model.paths import format_path
from tests.support.routes import prefer_layout

# Low enough that a handful of rows takes the routes meant for millions.
_SMALL_THRESHOLDS = {
    "steed.execution.threads.SHORTEST_SHARED_TASK": 0,
    "steed.execution.grouping.PARTITIONED_MERGE_GROUPS": 2,
    "steed.execution.ordering.PARALLEL_SORT_ROWS": 2,
    "steed.execution.ordering.OUTPUT_ROWS": 3,
    "steed.execution.filtering.MEASURED_ROWS": 0,
    "steed.execution.pipeline.MORSEL_ROWS": 3,
    "steed.execution.hashed.LONG_RUN": 0,
    "steed.execution.operators.EXPANSION_ROWS": 5,
    "steed.execution.windowing.SHARE_ROWS": 2,
    "steed.execution.framing.FRAME_ROWS": 50,
}


class Mode(NamedTuple):
    threads: int = 1
    optimized: bool = True
    parts: int = 1
    general: bool = False  # Every path has full Dremel levels.
    layout: str = "column"
    piece: int = 0  # If set, there is no room in memory, and rows spill in pieces of these bytes.
    placed: str = ""  # Any of partitioned, hashed and sorted, with dashes between.

    def __str__(self):
        return (
            f"threads{self.threads}-parts{self.parts}"
            + "-unoptimized" * (not self.optimized)
            + "-general" * self.general
            + f"-{self.layout}" * (self.layout != "column")
            + f"-spilled{self.piece}" * bool(self.piece)
            + f"-{self.placed}" * bool(self.placed)
        )


PLAIN = Mode()
PARALLEL = Mode(threads=3, parts=4)
ROWS = Mode(layout="row")
PARALLEL_ROWS = PARALLEL._replace(layout="row")
BOTH = Mode(parts=2, layout="both")
SPILLED = Mode(parts=2, piece=400)
SPILLED_FINELY = Mode(threads=3, parts=4, piece=60)
EVERY_MODE = [
    *(Mode(*values) for values in product((1, 3), (True, False), (1, 4), (False, True))),
    ROWS,
    PARALLEL_ROWS,
    Mode(optimized=False, parts=4, layout="row"),
    BOTH,
    Mode(threads=3, parts=4, general=True, layout="both"),
    SPILLED,
    SPILLED_FINELY,
]
PARTITIONED = Mode(parts=2, placed="partitioned")
HASHED = Mode(threads=3, parts=2, placed="hashed")
SORTED = Mode(placed="sorted")
PLACED_MODES = [PARTITIONED, HASHED, SORTED]


def spill_everything(patch, piece):
    patch.setattr("steed.execution.memory.Memory.fits", lambda self, more=0: False)
    patch.setattr("steed.execution.memory.Memory.piece", lambda self, threads: piece)
    patch.setattr("steed.execution.spilling.shuffle.PARTITIONS", 4)
    patch.setattr("steed.execution.spilling.sorts.MOST_RUNS", 3)
    patch.setattr("steed.execution.spilling.sorts.BLOCKS_IN_PIECE", 3)


@contextmanager
def connect(mode):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("steed.ingest.merging.MOST_SMALL_PARTS", math.inf)
        if mode.threads > 1:
            for name, value in _SMALL_THRESHOLDS.items():
                patch.setattr(name, value)
        if not mode.optimized:
            patch.setattr("steed.queries.optimize", lambda query, *_: query)
        if mode.general:
            patch.setattr("steed.storage.part_file.SIMPLE_ARRAYS", -1)
        if mode.layout == "both":  # Whole documents come from rows, however many are wanted.
            patch.setattr("steed.plan.optimizer.scans._FEW_DOCUMENTS", math.inf)
        if mode.piece:
            spill_everything(patch, mode.piece)
        with steed.connect(threads=mode.threads) as db:
            prefer_layout(db, mode.layout)
            yield db


def placement_for(lines, placed):
    """Options that suit these documents: an index on their first key, and so on."""
    values = defaultdict(set)
    for line in lines[:200]:
        for key, value in json.loads(line).items():
            values[key].add(None if isinstance(value, dict | list) else repr(value))
    keys = [key for key in values if key.isprintable()]
    if not keys:
        return {}
    # The key with the fewest values is the likeliest to be filtered on, or grouped by.
    scalars = [key for key in keys if None not in values[key]]
    coarse = min(scalars, key=lambda key: len(values[key]) - 1 or math.inf, default=keys[0])
    quoted = '"' + coarse.replace('"', '""') + '"'
    is_fit = coarse in scalars and len(values[coarse]) <= 12
    is_fit = is_fit and not any(isinstance(json.loads(x).get(coarse), dict | list) for x in lines)
    options = {
        "partitioned": ("partition_by", quoted if is_fit else f"typeof({quoted})"),
        "hashed": ("primary_index", format_path(keys[:1])),
        "sorted": ("sort_by", [format_path([key]) for key in (coarse, keys[0])]),
    }
    return dict(options[word] for word in placed.split("-"))


def load(db, table, lines, parts=1, placed="", **options):
    """Import JSON lines in up to `parts` calls, each of which makes parts of its own."""
    if placed and table not in db.tables():
        # With no documents, so that the first few need not have every path.
        db.import_json(table, io.BytesIO(), **placement_for(lines, placed) | options)
    step = max(-(-len(lines) // parts), 1)
    for start in range(0, max(len(lines), 1), step):
        db.import_json(table, io.BytesIO("\n".join(lines[start : start + step]).encode()))
