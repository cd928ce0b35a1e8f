from steed_ext.memory import Rows
from steed_ext.vector import Vector

def count_true(offsets: Rows, truths: Vector) -> Vector: ...
def estimate_distinct(groups: Rows, size: int, ranks: Vector) -> Vector: ...

class Sieve:
    def updates(
        self, groups: Rows | None, size: int, hashes: Vector
    ) -> tuple[Rows, Vector, Vector]: ...
