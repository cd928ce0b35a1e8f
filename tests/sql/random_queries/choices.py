"""Random choices that are recorded as a tree, so that a failing query can be made again smaller.

The first option, or no, must always be the simplest: it is what a pruned record gives.
"""

import time
from functools import wraps
from typing import NamedTuple


class Record(NamedTuple):
    """The choices of one call of a `@part`."""

    label: str
    numbers: list[int]
    parts: list["Record"]


class Chooser:
    """Chooses at random, or as a record says. `record` then holds what the last query took."""

    def __init__(self, random):
        self._random = random
        self.start()

    def start(self, replayed=None):
        self.record = Record("", [], [])
        self._replayed = replayed and Record("", list(replayed.numbers), list(replayed.parts))
        self._names = 0

    def _draw(self, count, drawn):
        if self._replayed is not None:
            drawn = self._replayed.numbers.pop(0) % count if self._replayed.numbers else 0
        self.record.numbers.append(drawn)
        return drawn

    def chance(self, probability):
        return bool(self._draw(2, int(self._random.random() < probability)))

    def pick(self, *options):
        return options[self._draw(len(options), self._random.randrange(len(options)))]

    def weighted(self, **weights):
        drawn = self._random.choices(range(len(weights)), list(weights.values()))[0]
        name = list(weights)[self._draw(len(weights), drawn)]
        return name if weights[name] else next(iter(weights))

    def shuffled(self, items):
        left = list(items)
        return [left.pop(self.pick(*range(len(left)))) for _ in range(len(left))]

    def name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"


def part(method):
    """Marks a method of a `Chooser` whose choices can be pruned without shifting the others."""
    label = method.__name__

    @wraps(method)
    def recorded(self, *args, **options):
        record, replayed = self.record, self._replayed
        self.record = Record(label, [], [])
        record.parts.append(self.record)
        if replayed is not None:
            places = (i for i, each in enumerate(replayed.parts) if each.label == label)
            place = next(places, None)
            found = Record(label, [], []) if place is None else replayed.parts.pop(place)
            self._replayed = Record(label, list(found.numbers), list(found.parts))
        try:
            return method(self, *args, **options)
        finally:
            self.record, self._replayed = record, replayed

    return recorded


def _below(record):
    for each in record.parts:
        yield each
        yield from _below(each)


def _pruned(record):
    """Records with one thing less, the boldest first."""
    label, numbers, parts = record
    yield Record(label, [], [])
    yield from (each for each in _below(record) if each.label == label)
    for i, number in enumerate(numbers):
        if number:
            yield Record(label, [*numbers[:i], 0, *numbers[i + 1 :]], parts)
    for i in range(len(parts)):
        yield Record(label, numbers, parts[:i] + parts[i + 1 :])
    for i, each in enumerate(parts):
        for less in _pruned(each):
            yield Record(label, numbers, [*parts[:i], less, *parts[i + 1 :]])


def shrink(maker, record, fails, seconds):
    """The shortest query that `fails`, of those that pruning the record leads to in this time."""
    best, tried, deadline = maker.query(record), set(), time.monotonic() + seconds
    candidates = _pruned(record)
    while (less := next(candidates, None)) and time.monotonic() < deadline:
        query = maker.query(less)
        if len(query.steed) < len(best.steed) and query.steed not in tried:
            tried.add(query.steed)
            if fails(query):
                best, candidates = query, _pruned(maker.record)
    return best
