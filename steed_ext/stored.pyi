from collections.abc import Callable, Mapping

from steed_ext.columns import Columns
from steed_ext.memory import Rows
from steed_ext.tree import Tree
from steed_ext.vector import Container, Source, Vector

class Stored(Source):
    records: Callable[[], Source] | None
    is_entire: bool
    def __init__(
        self, columns: Columns, outline: Tree, wanted: Mapping[str, object] | None = None
    ) -> None: ...
    def container(self) -> Container: ...
    def references(self) -> Vector: ...
    def runs(self, names: tuple[str, ...]) -> Rows | None: ...
    def sole_text(self, names: tuple[str, ...]) -> bytes | None: ...
