from steed_ext.builder import Builder
from steed_ext.memory import Buffer
from steed_ext.wire import MessageTypes

class ProtobufDecoder:
    known_fields: int
    unknown_fields: int
    reached: int
    def __init__(self, types: MessageTypes, builder: Builder) -> None: ...
    def decode(
        self, type: int, data: Buffer, spans: Buffer, first: int, stop: int, checksummed: bool
    ) -> None: ...
    def spans_under(
        self,
        type: int,
        field: int,
        may_repeat: bool,
        data: Buffer,
        spans: Buffer,
        first: int,
        stop: int,
        checksummed: bool,
    ) -> Buffer: ...
