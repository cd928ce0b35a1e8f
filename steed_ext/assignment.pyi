from steed_ext.memory import Rows
from steed_ext.vector import Vector

def assigned(
    documents: Vector, rows: Rows, paths: list[tuple[str, ...]], values: list[Vector]
) -> Vector: ...
