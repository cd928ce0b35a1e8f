from array import array

from steed_ext.memory import Buffer, Rows
from steed_ext.vector import Vector

def pack(vectors: list[Vector | None], rows: Rows, offsets: Rows) -> tuple[Buffer, array[int]]: ...
def unpack(blocks: bytes | Buffer, width: int) -> tuple[int, list[Vector]]: ...
