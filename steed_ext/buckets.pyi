from steed_ext.memory import Rows
from steed_ext.vector import Vector

def buckets_of(values: Vector) -> Rows: ...
