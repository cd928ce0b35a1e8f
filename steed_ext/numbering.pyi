from steed_ext.memory import Rows
from steed_ext.vector import Vector

class RangeTable:
    def assign(self, values: Vector, widest: int) -> tuple[Rows, Rows] | None: ...

class KeyColumn:
    values: Vector
    def extend(self, keys: Vector, rows: Rows) -> None: ...
    def holds(self, keys: Vector, ids: Rows) -> bool: ...
