from steed_ext.frames import Frames
from steed_ext.memory import Rows
from steed_ext.vector import Vector

def count_distinct(frames: Frames, ids: Rows) -> Vector: ...
def quantile_ranks(
    frames: Frames, ranks: Rows, above: int, below: int, descending: bool, continuous: bool
) -> tuple[Rows, Rows, Vector]: ...
