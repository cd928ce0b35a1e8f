from steed_ext.memory import Buffer
from steed_ext.vector import Vector
from steed_ext.wire import MessageTypes

def framed_messages(types: MessageTypes, root: int, framing: int, documents: Vector) -> Buffer: ...
