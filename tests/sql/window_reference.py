"""Window functions in plain Python, straight from their definitions, a row at a time."""

from functools import cmp_to_key
from typing import NamedTuple

from .rows import order_key


class Key(NamedTuple):
    name: str
    descending: bool
    nulls_first: bool

    def compare(self, a, b):
        if a is None or b is None:
            return ((a is None) - (b is None)) * (-1 if self.nulls_first else 1)
        a, b = order_key(a), order_key(b)
        return ((a > b) - (a < b)) * (-1 if self.descending else 1)

    def __str__(self):
        return self.name + " DESC" * self.descending + " NULLS FIRST" * self.nulls_first


class Over(NamedTuple):
    partition: list[str]
    order: list[Key]
    unit: str
    start: float | None  # Negative is preceding; None is unbounded.
    end: float | None
    exclude: str

    def __str__(self):
        def side(offset, unbounded):
            if offset is None:
                return f"UNBOUNDED {unbounded}"
            direction = "PRECEDING" if offset < 0 else "FOLLOWING"
            return f"{abs(offset)} {direction}" if offset else "CURRENT ROW"

        return (
            f"PARTITION BY {', '.join(self.partition)} " * bool(self.partition)
            + f"ORDER BY {', '.join(map(str, self.order))} " * bool(self.order)
            + f"{self.unit} BETWEEN {side(self.start, 'PRECEDING')}"
            + f" AND {side(self.end, 'FOLLOWING')} EXCLUDE {self.exclude}"
        )

    def compare(self, a, b):
        signs = (key.compare(a.get(key.name), b.get(key.name)) for key in self.order)
        return next(filter(None, signs), 0)


class Place(NamedTuple):
    """One row among the sorted rows of its partition."""

    rows: list[dict]
    groups: list[int]  # The number of each row's group of peers.
    at: int
    over: Over

    def side(self, other, offset):
        """Whether another row is before, at or after an end of the frame."""
        if self.over.unit == "ROWS":
            return other - self.at - offset
        if self.over.unit == "GROUPS" or offset == 0:
            return self.groups[other] - self.groups[self.at] - offset
        key = self.over.order[0]
        own = self.rows[self.at].get(key.name)
        target = None if own is None else own - offset if key.descending else own + offset
        return key.compare(self.rows[other].get(key.name), target)

    def holds(self, other):
        over, itself = self.over, other == self.at
        is_peer = self.groups[other] == self.groups[self.at]
        excluded = {"CURRENT ROW": itself, "GROUP": is_peer, "TIES": is_peer and not itself}
        return (
            (over.start is None or self.side(other, over.start) >= 0)
            and (over.end is None or self.side(other, over.end) <= 0)
            and not excluded.get(over.exclude)
        )

    def frame(self):
        return [row for other, row in enumerate(self.rows) if self.holds(other)]

    def rank(self):
        return self.groups.index(self.groups[self.at]) + 1

    def tile(self, count):
        size = len(self.rows)
        lengths = [size // count + (tile < size % count) for tile in range(count)]
        return [tile + 1 for tile in range(count) for _ in range(lengths[tile])][self.at]

    def lead(self, name, distance, default=None, ignore_nulls=False):
        if not distance:
            return None if distance is None else self.rows[self.at].get(name)
        rows = self.rows[self.at + 1 :] if distance > 0 else self.rows[: self.at][::-1]
        values = [row.get(name) for row in rows]
        values = [value for value in values if value is not None or not ignore_nulls]
        return values[abs(distance) - 1] if abs(distance) <= len(values) else default


def places(documents, over):
    """The place of each document, in their own order."""
    partitions, found = {}, {}
    for document in documents:
        key = tuple(order_key(document.get(name)) for name in over.partition)
        partitions.setdefault(key, []).append(document)
    for rows in partitions.values():
        rows.sort(key=cmp_to_key(over.compare))
        groups = [0]
        for i in range(1, len(rows)):
            groups.append(groups[-1] + (over.compare(rows[i - 1], rows[i]) != 0))
        found |= {id(row): Place(rows, groups, at, over) for at, row in enumerate(rows)}
    return [found[id(document)] for document in documents]
