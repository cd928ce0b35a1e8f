from steed_ext.vector import Vector

class NumberFormat:
    def __init__(
        self,
        conversion: str,
        precision: int,
        flags: str,
        width: int,
        separator: str,
        wraps: bool,
    ) -> None: ...
    def __call__(self, values: Vector) -> Vector: ...
