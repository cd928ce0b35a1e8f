from steed_ext.vector import Vector

ADD: int
SUBTRACT: int
MULTIPLY: int
DIVIDE: int
QUOTIENT: int
REMAINDER: int

def calculate(operation: int, a: Vector, b: Vector) -> Vector: ...
