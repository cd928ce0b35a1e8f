from collections.abc import Callable
from typing import Any

from steed_ext.tree import Tree

class Columns:
    tree: Tree
    held: int
    def __init__(
        self, tree: Tree, directory: bytes, simple_arrays: int, read: Callable[[int, int], bytes]
    ) -> None: ...
    def extremes(self, id: int) -> tuple[Any, Any] | None: ...
