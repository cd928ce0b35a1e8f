from steed_ext.memory import Rows
from steed_ext.vector import Vector

RANK: int
DENSE: int
PERCENT: int
CUMULATIVE: int

def find_peers(offsets: Rows, keys: list[Vector]) -> Rows: ...
def ranks(measure: int, offsets: Rows, peers: Rows, outside: tuple[int, ...] = ...) -> Vector: ...
def tiles(offsets: Rows, counts: Vector, before: int = 0, after: int = 0) -> Vector: ...
