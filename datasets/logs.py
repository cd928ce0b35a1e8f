"""The request log of a web service: short, flat lines that all have the same keys."""

from functools import cache

import orjson

from datasets import words
from datasets.chance import Dice, iso_milliseconds, weighted

START_MICROSECONDS = 1_740_787_200_000_000
MICROSECONDS_PER_LINE = 15_000

SERVICES = weighted(
    {"gateway": 30, "catalog": 20, "search": 14, "accounts": 10, "cart": 8, "media": 7}
    | {"payments": 4, "reviews": 3, "shipping": 2, "mail": 1, "admin": 1}
)
METHODS = weighted({"GET": 78, "POST": 15, "PUT": 4, "DELETE": 2, "HEAD": 1})
STATUSES = weighted(
    {200: 820, 304: 70, 201: 30, 302: 20, 404: 35, 401: 10, 429: 5, 500: 6, 502: 2, 504: 2}
)


@cache
def routes() -> list[str]:
    dice = Dice("routes")
    return [f"/{words.word(dice)}/{words.word(dice)}" for _ in range(300)]


def client_address(dice: Dice) -> str:
    number = (dice.zipf(2_000_000, 0.9, 20) + 1) * 2_654_435_761
    return f"10.{number >> 16 & 255}.{number >> 8 & 255}.{number & 255}"


def failure(dice: Dice) -> str:
    cause = dice.pick(("timed out", "refused the connection", "sent a bad reply"))
    return f"{dice.pick(SERVICES)} {cause} after {dice.magnitude(3, 0.4)} ms"


def line(dice: Dice, seed: int, index: int) -> bytes:
    now = START_MICROSECONDS + int((index + dice.random()) * MICROSECONDS_PER_LINE)
    service, status, path = dice.pick(SERVICES), dice.pick(STATUSES), dice.favourite(routes())
    if dice.chance(0.4):
        path += f"/{dice.zipf(500_000, 0.9)}"
    entry = {
        "ts": iso_milliseconds(now),
        "seq": index,
        "level": "error" if status >= 500 else "warn" if status >= 400 else "info",
        "service": service,
        "host": f"{service}-{dice.between(0, 12)}",
        "client": client_address(dice),
        "method": dice.pick(METHODS),
        "path": path,
        "status": status,
        "bytes": dice.magnitude(3.3, 0.7),
        "latency": dice.magnitude(4.3, 0.5) / 1000,
        "message": failure(dice) if status >= 500 else "refused" if status >= 400 else "served",
    }
    return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)
