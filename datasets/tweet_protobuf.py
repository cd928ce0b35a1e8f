"""Turn JSON tweets into messages of `schemas/tweet.proto`, each after its size as a varint."""

import json
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import cache
from io import BytesIO
from itertools import islice
from pathlib import Path

from google.protobuf import message_factory, proto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import Message

from datasets.chance import Document
from datasets.parallel import ordered_map

PROTO = Path(__file__).resolve().parent.parent / "schemas" / "tweet.proto"
MESSAGE = "tweets.Tweet"

_BATCH_LINES = 500


@cache
def tweet_class() -> type[Message]:
    # Imported here, so that the JSON generators run where Steed is not built.
    from steed.ingest.descriptors import compile_proto

    pool = DescriptorPool()
    for file in compile_proto(PROTO).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(MESSAGE))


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
    message_class, output = tweet_class(), BytesIO()
    try:
        _wrap_polygons(tweet)
        # The constructor takes nested dicts, leaves None unset, and is far quicker than ParseDict.
        message = message_class(**tweet)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"a tweet does not fit {PROTO.name}: {error}") from error
    proto.serialize_length_prefixed(message, output)
    return output.getvalue()


def _wrap_polygons(status: Document) -> None:
    if box := (status.get("place") or {}).get("bounding_box"):
        box["coordinates"] = [
            {"positions": [{"degrees": position} for position in ring]}
            for ring in box["coordinates"]
        ]
    for key in ("retweeted_status", "quoted_status"):
        if inner := status.get(key):
            _wrap_polygons(inner)
