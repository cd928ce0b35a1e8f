from steed_ext.vector import Vector

class RowKernel:
    def __call__(self, *operands: Vector) -> Vector: ...
