from steed_ext.builder import Builder
from steed_ext.vector import Vector

def refill(builder: Builder, documents: Vector) -> None: ...
