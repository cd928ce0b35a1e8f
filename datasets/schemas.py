"""The Protobuf schemas of the generated data, and messages of them with varint framing."""

from functools import cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from google.protobuf import message_factory, proto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import Message

from datasets.chance import Document

_DIRECTORY = Path(__file__).resolve().parent.parent / "schemas"


class Schema(NamedTuple):
    file: Path
    message: str


TWEET = Schema(_DIRECTORY / "tweet.proto", "tweets.Tweet")
SPAN = Schema(_DIRECTORY / "span.proto", "traces.Span")


@cache
def message_class(schema: Schema) -> type[Message]:
    # Imported here, so that the JSON generators run where Steed is not built.
    from steed.ingest.descriptors import compile_proto

    pool = DescriptorPool()
    for file in compile_proto(schema.file).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(schema.message))


def framed(schema: Schema, fields: Document) -> bytes:
    output = BytesIO()
    # The constructor takes nested dicts, leaves None unset, and is far quicker than ParseDict.
    proto.serialize_length_prefixed(message_class(schema)(**fields), output)
    return output.getvalue()
