from collections.abc import Mapping

from steed_ext.errors import ParseError
from steed_ext.memory import Buffer

UNKNOWN_KEY: str
T_DOUBLE: int
T_FLOAT: int
T_INT64: int
T_UINT64: int
T_INT32: int
T_FIXED64: int
T_FIXED32: int
T_BOOL: int
T_STRING: int
T_GROUP: int
T_MESSAGE: int
T_BYTES: int
T_UINT32: int
T_ENUM: int
T_SFIXED32: int
T_SFIXED64: int
T_SINT32: int
T_SINT64: int
ORDINARY: int
TIME: int
WRAPPER: int
STRUCT: int
LIST_VALUE: int
ANY_VALUE: int
VARINT_FRAMES: int
U32BE_FRAMES: int
U32LE_FRAMES: int
TFRECORD_FRAMES: int
NO_FRAMES: int

class MessageTypes:
    def __init__(
        self, messages: Mapping[str, object], enums: dict[str, dict[str, int]]
    ) -> None: ...

def find_frames(
    buffer: Buffer, stop: int, framing: int, largest: int
) -> tuple[Buffer, int, ParseError | None]: ...
