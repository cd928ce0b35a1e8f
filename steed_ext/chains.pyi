from collections.abc import Sequence

from steed_ext.vector import Vector

MAX_LINKS: int

class Chain:
    def __init__(
        self,
        links: Sequence[tuple[bytes, int, int]],
        groups: list[list[int]],
        prefix: bytes,
        at_start: bool,
        at_end: bool,
    ) -> None: ...
    def test(self, values: Vector) -> Vector: ...
    def extract(self, values: Vector, group: Vector) -> Vector: ...
    def rewrite(self, values: Vector, replacement: Vector, most: Vector) -> Vector: ...
