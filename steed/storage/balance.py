"""Evens out the bytes in segments, with few moves."""

from typing import NamedTuple

_SCATTER = (5**0.5 - 1) / 2  # Its multiples spread evenly, so no run of neighbours moves together.
_LEAST_GAP = 1.5  # In sizes of the load. Nearer to 1, a whole part would move to gain a few bytes.


class Load(NamedTuple):
    size: int
    segment: int | None  # None if it must be given one.
    is_fixed: bool = False  # It stays in the segment that it has, or is given.
    barred: int | None = None


def evened(loads: list[Load], segments: list[int]) -> list[int]:
    """The segment of each. A load leaves only one that is over its share, and narrows a gap."""
    totals = dict.fromkeys(segments, 0)
    for load in loads:
        if load.segment is not None and load.segment in totals:
            totals[load.segment] += load.size

    def lightest(load: Load) -> int:
        return min((n for n in segments if n != load.barred), key=totals.__getitem__)

    places = []
    for load in loads:
        places.append(lightest(load) if load.segment is None else load.segment)
        if load.segment is None:
            totals[places[-1]] += load.size
    share = sum(totals.values()) / len(segments)
    movable = [i for i, load in enumerate(loads) if not load.is_fixed]
    movable.sort(key=lambda i: i * _SCATTER % 1)
    is_settled = False
    while not is_settled:
        is_settled = True
        for i in movable:
            size, source, target = loads[i].size, places[i], lightest(loads[i])
            if totals[source] > share and totals[source] - totals[target] > _LEAST_GAP * size:
                totals[source] -= size
                totals[target] += size
                places[i], is_settled = target, False
    return places
