"""Parcels of land as GeoJSON features, one on each line. Most of the text is coordinates."""

from math import cos, sin, tau

import orjson

from datasets import words
from datasets.chance import Dice, weighted

WEST, SOUTH, DEGREES = 4.0, 50.0, 2.0  # Of the square that holds them all.
PARCELS_PER_DISTRICT = 400

_ZONES = weighted(
    {"housing": 55, "farm": 16, "retail": 9, "forest": 7, "industry": 6, "park": 4, "water": 3}
)
_SQUARE_METRES_PER_DEGREE = 7.8e9


def line(dice: Dice, seed: int, index: int) -> bytes:
    district = index // PARCELS_PER_DISTRICT
    # Steps of two irrational sizes spread the districts evenly.
    x = WEST + DEGREES * ((district + seed) * 0.7548776662 % 1) + dice.gauss(0, 0.01)
    y = SOUTH + DEGREES * ((district + seed) * 0.5698402910 % 1) + dice.gauss(0, 0.01)
    radius = 10 ** dice.gauss(-3.6, 0.35)
    rings = [_ring(dice, x, y, radius, 4 + min(dice.magnitude(1.2, 0.35), 500))]
    if dice.chance(0.04):
        rings.append(_ring(dice, x, y, radius / 4, 4)[::-1])
    feature = {
        "type": "Feature",
        "id": index,
        "properties": {
            "address": f"{words.word(dice).capitalize()} Street {dice.between(1, 300)}",
            "district": district,
            "zone": dice.pick(_ZONES),
            "lon": _degrees(x),
            "lat": _degrees(y),
            # Surveyed values have a few decimals, and computed ones have all their digits.
            "area": 2 * radius * radius * _SQUARE_METRES_PER_DEGREE,
            "slope": dice.expovariate(0.4),
            "elevation": round(60 + 40 * sin(9 * x) * cos(7 * y) + dice.random(), 2),
            "height": round(3 + dice.expovariate(0.2), 1) if dice.chance(0.7) else None,
        },
        "geometry": {"type": "Polygon", "coordinates": rings},
    }
    return orjson.dumps(feature, option=orjson.OPT_APPEND_NEWLINE)


def _degrees(value: float) -> float:
    """Keep seven decimals, which is about a centimetre. This is quicker than `round`."""
    return int(value * 1e7) / 1e7


def _ring(dice: Dice, x: float, y: float, radius: float, corners: int) -> list[list[float]]:
    ring = []
    for corner in range(corners):
        angle, reach = tau * corner / corners, radius * (0.6 + 0.4 * dice.random())
        ring.append([_degrees(x + reach * cos(angle)), _degrees(y + reach * sin(angle))])
    return [*ring, ring[0]]
