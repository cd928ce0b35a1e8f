"""Shopping carts whose items are an object, with a million product ids for keys."""

import orjson

from datasets.chance import Dice, weighted

START_SECONDS = 1_735_689_600
PRODUCTS = 1_000_000

_COUNTRIES = weighted(
    {"US": 34, "DE": 12, "GB": 11, "JP": 9, "FR": 8, "IN": 7, "BR": 6, "CA": 5, "IT": 4, "MX": 4}
)
_STATES = weighted({"abandoned": 55, "paid": 38, "open": 5, "refunded": 2})
_QUANTITIES = weighted({1: 70, 2: 17, 3: 6, 4: 3, 6: 2, 12: 2})


def product(rank: int) -> str:
    """Give the id of a product, by its place among the best sellers."""
    return f"p{(rank + 1) * 48_271 % 99_999_989:08}"


def line(dice: Dice, seed: int, index: int) -> bytes:
    ranks = [dice.zipf(PRODUCTS, 0.95, 10) for _ in range(1 + min(dice.magnitude(0.8, 0.35), 200))]
    cart = {
        "id": index,
        "customer": f"c{dice.zipf(5_000_000, 0.7, 100) * 69_621 % 99_999_989:08}",
        "country": dice.pick(_COUNTRIES),
        "state": dice.pick(_STATES),
        "updated": START_SECONDS + 2 * index + dice.between(0, 600),
        "items": {
            product(rank): {
                "quantity": dice.pick(_QUANTITIES),
                "cents": 99 + rank * 7919 % 150 * (100 if dice.chance(0.9) else 80),
            }
            for rank in ranks
        },
    }
    return orjson.dumps(cart, option=orjson.OPT_APPEND_NEWLINE)
