from collections.abc import Callable

from steed_ext.builder import Builder
from steed_ext.tree import Tree

def encode_part(
    builder: Builder,
    write_page: Callable[[memoryview], None],
    layout: int,
    simple_arrays: int,
    compress: Callable[[bytes], bytes] | None = None,
) -> tuple[Tree, bytes]: ...
