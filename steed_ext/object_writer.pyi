from collections.abc import Iterator
from typing import Any

from steed_ext.vector import Vector

def to_objects(values: Vector) -> list[Any]: ...
def iter_objects(values: Vector) -> Iterator[Any]: ...
