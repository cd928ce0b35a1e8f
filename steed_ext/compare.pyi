from steed_ext.vector import Vector

LESS: int
EQUAL: int
GREATER: int

def compare(outcomes: int, a: Vector, b: Vector) -> Vector: ...
