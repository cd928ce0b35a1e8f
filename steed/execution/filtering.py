"""A filter that learns, as it runs, in which order its terms are best tried."""

from dataclasses import dataclass, field
from time import perf_counter

from steed.execution.batch import Batch
from steed.execution.evaluator import Evaluator
from steed.execution.operators import apply_terms
from steed.execution.stretches import Path, finest, sole_texts, starts_of, stretches
from steed_ext import kinds as k
from steed_ext.logic import select
from steed_ext.memory import row_range
from steed_ext.runs import rows_of_runs

# With fewer rows, the time of a term is mostly that of calling it.
MEASURED_ROWS = 2048
_USELESS_SHARE = 0.7  # A term that is only a short cut is given up if it passes this much.


@dataclass(eq=False)
class Term:
    evaluate: Evaluator
    is_optional: bool = False
    paths: frozenset[Path] = frozenset()  # Those that decide it.
    seconds: float = 0
    rows: int = 0
    passed: int = 0
    verdicts: dict[tuple[bytes, ...], bool] = field(default_factory=dict)

    def verdict(self, batch: Batch) -> bool | None:
        """Whether all rows pass, or none, in a part whose paths each hold one string.

        Many parts have the same ones, and even a kernel on one row makes threads swap the GIL.
        """
        texts = sole_texts(batch, self.paths)
        if texts and texts not in self.verdicts:
            truth = self.evaluate(batch.take(row_range(0, 1)))
            if not truth.first_failure():
                self.verdicts[texts] = truth.has_tag(k.TRUE)
        return self.verdicts.get(texts)

    @property
    def cost(self) -> float:
        """The time that it takes to drop one row."""
        return self.seconds / (self.rows - self.passed + 1)

    @property
    def is_useless(self) -> bool:
        return self.is_optional and self.passed > _USELESS_SHARE * self.rows > 0


class Filtering:
    """Threads share it, and its measurements. The order changes no answer, as errors are values."""

    def __init__(self, terms: list[Term], keep: set[int], in_any_order: bool) -> None:
        self.terms = terms
        self._keep = keep
        self._in_any_order = in_any_order

    def __call__(self, batch: Batch) -> Batch:
        batch, terms = self._by_stretch(batch)
        is_measured = batch.size >= MEASURED_ROWS and bool(terms)
        for term in terms:
            rows, started = batch.size, perf_counter()
            batch = apply_terms(batch, (term.evaluate,), self._keep if term is terms[-1] else None)
            if is_measured:
                term.seconds += perf_counter() - started
                term.rows += rows
                term.passed += batch.size
            if not batch.size:
                break
        if is_measured and self._in_any_order:
            useful = [term for term in self.terms if not term.is_useless]
            self.terms = sorted(useful, key=lambda term: term.cost if term.rows else float("inf"))
        return batch

    def _by_stretch(self, batch: Batch) -> tuple[Batch, list[Term]]:
        """Applies the terms that one row can settle for a long stretch. Gives the others too."""
        settling, others, found = [], [], []
        for term in self.terms:
            if (offsets := stretches(batch, term.paths)) is None:
                others.append(term)
            elif (verdict := term.verdict(batch)) is not None:
                if not verdict:
                    return Batch(0, {}), []
            else:
                settling.append(term)
                found.append(offsets)
        if not settling:
            return batch, others
        offsets = finest(found)
        firsts, kept = batch.take(starts_of(offsets)), row_range(0, offsets.size - 1)
        for term in settling:
            truths = term.evaluate(firsts).repeated(firsts.size)
            if truths.first_failure():
                return batch, [*settling, *others]
            passed = select(truths, 1 << k.TRUE)
            if not passed.size:
                return batch.take(passed), []
            if passed.size < firsts.size:
                firsts, kept = firsts.take(passed), kept.take(passed)
        if kept.size < offsets.size - 1:
            batch = batch.take(rows_of_runs(offsets, kept), None if others else self._keep)
        return batch, others
