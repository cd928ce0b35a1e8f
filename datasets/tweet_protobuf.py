"""Turn JSON tweets into messages of `schemas/tweet.proto`, each after its size as a varint."""

import json
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import islice

from datasets.chance import Document
from datasets.parallel import ordered_map
from datasets.schemas import TWEET, framed

_BATCH_LINES = 500


def frames(lines: Iterable[bytes], processes: int = 1) -> Generator[bytes, None, None]:
    """Yield a framed message for each line. A key that the schema lacks is a ValueError."""
    filled = filter(bytes.strip, lines)
    batches = iter(lambda: list(islice(filled, _BATCH_LINES)), [])
    with closing(ordered_map(_frame_batch, batches, processes)) as results:
        for batch in results:
            yield from batch


def _frame_batch(lines: list[bytes]) -> list[bytes]:
    return [_frame(json.loads(line)) for line in lines]


def _frame(tweet: Document) -> bytes:
    try:
        _wrap_polygons(tweet)
        return framed(TWEET, tweet)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"a tweet does not fit {TWEET.file.name}: {error}") from error


def _wrap_polygons(status: Document) -> None:
    if box := (status.get("place") or {}).get("bounding_box"):
        box["coordinates"] = [
            {"positions": [{"degrees": position} for position in ring]}
            for ring in box["coordinates"]
        ]
    for key in ("retweeted_status", "quoted_status"):
        if inner := status.get(key):
            _wrap_polygons(inner)
