"""The as-of join: each left row with the nearest right row, of those that have its keys."""

from functools import partial

from steed.execution.batch import Batch
from steed.execution.evaluator import compile_expression
from steed.execution.failures import unordered
from steed.execution.hashed import Keyed, KeyIndex, collect_keyed
from steed.execution.operators import Expand, Matches
from steed.execution.ordering import sorted_rows
from steed.execution.pipeline import Pipeline, Run
from steed.plan.functions import COMPARISONS
from steed.plan.nodes import Join, Nearest, columns_of
from steed_ext import kinds as k
from steed_ext.matching import find_nearest
from steed_ext.pairing import bucket
from steed_ext.sorting import Sorter
from steed_ext.vector import integer_vector


class AsOf:
    """Like `Joining`. The right rows are put in order within each key, and searched by halves."""

    def __init__(
        self, plan: Join, nearest: Nearest, right: Pipeline, needed: set[int], run: Run
    ) -> None:
        self._plan, self._nearest, self._needed, self._run = plan, nearest, needed, run
        pairs = (*plan.keys, nearest[1:])
        self._left_keys, keys = (
            [compile_expression(pair[i], run.failures) for pair in pairs] for i in (0, 1)
        )

        def prepare(batch: Batch) -> Keyed:
            # No error can wait here: any row may be what keeps another from being the nearest.
            rows = Keyed.of(batch, keys).matchable()
            batch = run.raise_errors(rows.batch).only(needed)
            return Keyed(batch, list(map(run.failures.check, rows.keys)))

        columns = needed & columns_of(plan.right)
        self._partners, (*self._keys, times) = collect_keyed(
            right, prepare, len(keys), columns, run
        )
        size = self._partners.size
        self._index = KeyIndex(self._keys, size)
        by = [(integer_vector(self._index.ids), False, False), (times, False, False)]
        self._order = sorted_rows(Sorter(by, size, size), size, run, run.workers.threads)
        self._times = times.take(self._order)
        self._offsets = bucket(self._index.ids, self._index.size)[0]
        self.needs_no_partners = plan.kind == "inner" and not size

    def index_of(self, key: int) -> KeyIndex:
        if len(self._keys) == 1:
            return self._index
        return KeyIndex([self._keys[key]], self._partners.size)

    def stream(self, left: Pipeline) -> Pipeline:
        outer = self._plan.kind == "left"
        return left.then(partial(Expand, self._match, (), set(), outer, self._needed))

    def _match(self, batch: Batch) -> list[tuple[Batch, Matches]]:
        failures, (sign, *operands) = self._run.failures, self._nearest
        *keys, times = Keyed.of(batch, self._left_keys).keys
        ids = self._index.find(list(map(failures.check, keys)), batch.size)
        places, errors = find_nearest(ids, self._offsets, self._times, times, COMPARISONS[sign])
        matches = Matches(places, self._offsets, self._order, self._partners, is_unique=True)
        if errors.kinds & k.FAILURES:
            failures.label(errors, self._nearest, lambda *_: unordered("ASOF JOIN", operands))
            matches = matches._replace(errors=errors)
        return [(batch, matches)]
