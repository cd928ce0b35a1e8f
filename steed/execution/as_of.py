"""The as-of join: each left row with the nearest right row, of those that have its keys."""

from functools import partial

from steed.execution.batch import Batch
from steed.execution.evaluator import compile_expression
from steed.execution.failures import unordered
from steed.execution.hashed import Keyed, KeyIndex, Runs, collect_keyed
from steed.execution.operators import Expand, Matches
from steed.execution.pipeline import Pipeline
from steed.execution.room import Room
from steed.plan.nodes import Inequality, Join, columns_of
from steed_ext import kinds as k


class AsOf:
    """Like `Joining`. The right rows are put in order within each key, and searched by halves."""

    def __init__(
        self, plan: Join, nearest: Inequality, right: Pipeline, needed: set[int], room: Room
    ) -> None:
        run = room.run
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
        partners, (*self._keys, times) = collect_keyed(right, prepare, len(keys), columns, room)
        self._runs = Runs(Keyed(partners, self._keys), range(len(self._keys)))
        self._runs.sort(run, times)
        self.needs_no_partners = plan.kind == "inner" and not partners.size

    def index_of(self, key: int) -> KeyIndex:
        values = self._keys[key]
        return self._runs.index if len(self._keys) == 1 else KeyIndex([values], values.size)

    def stream(self, left: Pipeline) -> Pipeline:
        outer = self._plan.kind == "left"
        return left.then(partial(Expand, self._match, (), set(), outer, self._needed))

    def _match(self, batch: Batch) -> list[tuple[Batch, Matches]]:
        failures, (sign, *operands) = self._run.failures, self._nearest
        *keys, times = Keyed.of(batch, self._left_keys).keys
        matches = self._runs.probe(Keyed(batch, list(map(failures.check, keys))))
        places, errors = self._runs.nearest(matches, sign, times)
        matches = matches._replace(ids=places, is_unique=True)
        if errors.kinds & k.FAILURES:
            failures.label(errors, self._nearest, lambda *_: unordered("ASOF JOIN", operands))
            matches = matches._replace(errors=errors)
        return [(batch, matches)]
