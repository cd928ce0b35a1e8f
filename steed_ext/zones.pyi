from collections.abc import Callable, Iterable

from steed_ext.memory import Rows
from steed_ext.vector import Vector

class Zone:
    def __init__(self, periods: Callable[[int, int], Iterable[tuple[int, int]]]) -> None: ...

def convert(
    to_utc: bool, times: Vector, names: Vector, ids: Rows, zones: tuple[Zone | None, ...]
) -> Vector: ...
