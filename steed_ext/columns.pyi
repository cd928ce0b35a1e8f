from collections.abc import Callable
from typing import Any

from steed_ext.tree import Tree

class Columns:
    tree: Tree
    held: int
    layout: int
    def __init__(
        self,
        tree: Tree,
        directory: bytes,
        layout: int,
        size: int,
        read: Callable[[int, int], bytes],
        damaged: Callable[[str], Exception],
    ) -> None: ...
    def packing(self, id: int) -> tuple[int, int]: ...
    def chunk(self, id: int) -> dict[str, Any]: ...
    def extremes(self, id: int) -> tuple[Any, Any] | None: ...
