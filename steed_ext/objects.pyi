from collections.abc import Iterable, Iterator

from steed_ext.builder import Builder
from steed_ext.object_writer import to_objects as to_objects
from steed_ext.vector import Vector

def from_objects(values: Iterable[object]) -> Vector: ...
def fill_builder(
    builder: Builder, documents: Iterator[object], most: int, size: int, largest: int
) -> int: ...
