from steed_ext.memory import Rows
from steed_ext.vector import Vector

RANK: int
DENSE: int
PERCENT: int
CUMULATIVE: int

def find_peers(offsets: Rows, keys: list[Vector]) -> Rows: ...
def ranks(measure: int, offsets: Rows, peers: Rows) -> Vector: ...
def tiles(offsets: Rows, counts: Vector) -> Vector: ...
