from steed_ext.memory import Rows
from steed_ext.vector import Vector

def count_true(offsets: Rows, truths: Vector) -> Vector: ...
