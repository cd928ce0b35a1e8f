from steed_ext.rowwise import RowKernel
from steed_ext.vector import Vector

MARK: bytes
like: RowKernel
quote: RowKernel
replace: RowKernel
replacements: RowKernel
between_matches: RowKernel

class Sequence:
    def __init__(self, parts: list[bytes]) -> None: ...
    def __call__(self, values: Vector) -> Vector: ...

def lend_strings(values: Vector) -> tuple[object, tuple[int, int], tuple[int, int]]: ...
def strings_from(offsets: memoryview, data: memoryview, size: int) -> Vector: ...
def truths_from(bits: memoryview, size: int) -> Vector: ...
