"""The spans of distributed traces, as framed messages of `schemas/span.proto`."""

from hashlib import shake_128

from datasets import logs, words
from datasets.chance import Dice, Document
from datasets.schemas import SPAN, framed

NANOSECONDS_PER_SPAN = 2_000_000

# Each run of this many spans is cut into traces of one length.
_RUN = 48
_LENGTHS = (2, 3, 4, 6, 8, 12, 16, 24)
_AGENTS = [f"Mozilla/5.0 ({system}) Browser/{n}.0" for n in range(120, 135) for system in "XWMA"]


def record(dice: Dice, seed: int, index: int) -> bytes:
    place = index % _LENGTHS[_noise(f"{seed} run {index // _RUN}", 1)[0] % len(_LENGTHS)]
    ids = _noise(f"{seed} trace {index - place}", 16 + 8 * (place + 1))

    def span_id(place: int) -> int:
        return int.from_bytes(ids[16 + 8 * place : 24 + 8 * place])

    start = 1000 * logs.START_MICROSECONDS + int((index + dice.random()) * NANOSECONDS_PER_SPAN)
    end = start + dice.magnitude(6.3 if place else 7.5, 0.6)
    service = dice.pick(logs.SERVICES)
    span = {
        "trace_id": ids[:16],
        "span_id": span_id(place),
        "parent_id": span_id(dice.between(0, place)) if place else 0,
        "start_nanos": start,
        "end_nanos": end,
        "resource": {
            "service": service,
            "host": f"{service}-{dice.between(0, 12)}.cluster.example",
            "version": f"2.{len(service)}.{dice.zipf(4, 2.0)}",
        },
        "status": {"code": 1},
        **(_statement(dice) if place and dice.chance(0.4) else _request(dice)),
    }
    if dice.chance(0.01):
        span["status"] = {"code": 2, "message": logs.failure(dice)}
        span["events"] = [{"nanos": end, "name": "exception", "detail": words.phrase(dice, 300)}]
    elif dice.chance(0.15):
        span["events"] = [{"nanos": dice.between(start, end), "name": "cache miss"}]
    return framed(SPAN, span)


def _noise(key: str, length: int) -> bytes:
    return shake_128(key.encode()).digest(length)


def _request(dice: Dice) -> Document:
    method, route = dice.pick(logs.METHODS), dice.favourite(logs.routes())
    attributes = [
        {"key": "http.request.method", "text": method},
        {"key": "http.route", "text": route},
        {"key": "url.full", "text": f"https://shop.example{route}?session={dice.hex(16)}"},
        {"key": "http.response.status_code", "number": dice.pick(logs.STATUSES)},
        {"key": "http.response.body.size", "number": dice.magnitude(3.3, 0.7)},
        {"key": "client.address", "text": logs.client_address(dice)},
        {"key": "user_agent.original", "text": dice.favourite(_AGENTS)},
    ]
    return {"name": f"{method} {route}", "kind": "SERVER", "attributes": attributes}


def _statement(dice: Dice) -> Document:
    _, table, column = dice.favourite(logs.routes()).split("/")
    text = f"SELECT id, {column}, updated_at FROM {table} WHERE id = {dice.zipf(500_000, 0.9)}"
    attributes = [
        {"key": "db.system.name", "text": "postgresql"},
        {"key": "db.query.text", "text": text},
        {"key": "db.response.returned_rows", "number": dice.streak(0.9, 0.5)},
        {"key": "db.pool.usage", "fraction": dice.between(0, 65) / 64},
        {"key": "db.replica", "flag": dice.chance(0.7)},
    ]
    return {"name": f"SELECT {table}", "kind": "CLIENT", "attributes": attributes}
