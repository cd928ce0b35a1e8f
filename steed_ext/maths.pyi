from collections.abc import Callable

from steed_ext.memory import Rows
from steed_ext.rowwise import RowKernel
from steed_ext.vector import Vector

MAX_RANGE: int
ON_FLOATS: dict[str, Callable[..., Vector]]
ON_INTEGERS: dict[str, RowKernel]

def random_words(seed: int, size: int, tag: int) -> Vector: ...
def refuse_ranges() -> None: ...
def ranges(
    inclusive: bool, starts: Vector, stops: Vector, steps: Vector
) -> tuple[Rows, Vector, Vector]: ...
