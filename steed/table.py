"""A table of documents."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from steed import inspection
from steed.execution.batch import Batch
from steed.execution.pipeline import Pipeline
from steed.execution.planner import Execution
from steed.execution.threads import Workers
from steed.inspection import Inspection
from steed.model.errors import QueryError, UsageError, user_errors
from steed.model.paths import closest, format_path, parse_paths, select_paths
from steed.model.schema import SchemaNode, schema_nodes
from steed.plan.expressions import Column
from steed.plan.nodes import OneRow, Output, Query
from steed.result import Result
from steed.storage.part_file import PartRecord
from steed.storage.store import TableVersion

_OTHER_FORMATS = {".csv", ".tsv", ".parquet", ".arrow", ".feather", ".xlsx", ".pb", ".zip"}


class Table:
    """Each use sees the table as it is then, later appends included."""

    def __init__(
        self,
        name: str,
        current: Callable[[], TableVersion],
        convert: Callable[[str], None],
        workers: Workers,
    ) -> None:
        self.name = name
        self._current = current
        self._convert = convert
        self._workers = workers

    def __repr__(self) -> str:
        return f"<steed.Table {self.name!r}>"

    def __len__(self) -> int:
        return self._current().documents

    @property
    def schema(self) -> list[SchemaNode]:
        """The syntax tree: a node for each kind at each path."""
        return schema_nodes(self._current().tree)

    @property
    def layout(self) -> str:
        """One of column, row and both."""
        return self._current().layout

    def convert(self, layout: str) -> None:
        """Rewrite the table in the layout column, row or both, atomically."""
        self._convert(layout)

    def inspect(self, path: str | None = None) -> Inspection:
        """The parts, and the encoding and size of each path; with `path`, of those under it."""
        table = self._current()
        with user_errors():
            return inspection.inspect(table, () if path is None else _one_path(table, path))

    def levels(self, path: str) -> Iterator[dict[str, Any]]:
        """A column's entries: `value`, and Dremel's repetition and definition levels `r` and `d`.

        If the path has several columns, they come in turn, and each entry has `path` and `kind`.
        """
        table = self._current()
        return inspection.levels(table, _one_path(table, path))

    def documents(self, paths: str | Iterable[str] | None = None) -> Iterator[dict[str, Any]]:
        """Every document in import order; with `paths`, just those, nested as they were."""
        return iter(self._scan(paths))

    def export(
        self, path: str | os.PathLike[str] | IO[bytes], paths: str | Iterable[str] | None = None
    ) -> None:
        """Write the documents as JSON lines to a binary file, or to a path.

        A path that ends in .gz, .bz2, .xz or .zst is compressed. It is replaced only on success.
        """
        result = self._scan(paths)
        if not isinstance(path, str | os.PathLike):
            return result.write_json_lines(path)
        with user_errors(), _replacing(Path(path)) as file:
            result.write_json_lines(file)

    def _scan(self, paths: str | Iterable[str] | None) -> Result:
        table = self._current()
        selection = None if paths is None else select_paths(_known_paths(table, paths))

        def read(record: PartRecord) -> Batch:
            return Batch(
                record.documents, {0: table.part_for_one_pass(record, selection).documents}
            )

        outputs = (Output(self.name, Column(table.shape, 0, self.name), star=True),)
        source = Pipeline(table.parts, read)
        return Result(outputs, Execution(Query(OneRow(), outputs), self._workers, source))


def _one_path(table: TableVersion, text: str) -> tuple[str, ...]:
    paths = _known_paths(table, text)
    if len(paths) != 1:
        raise UsageError(f"expected one path, not {text!r}")
    return paths[0]


def _known_paths(table: TableVersion, paths: str | Iterable[str]) -> list[tuple[str, ...]]:
    parsed = [
        p for text in ([paths] if isinstance(paths, str) else paths) for p in parse_paths(text)
    ]
    for names in parsed:
        shape = table.shape
        for i, name in enumerate(names):
            shape = shape.flattened
            if name not in shape.inside.fields and not shape.is_open:
                near = closest(name, shape.inside.fields)
                raise QueryError(
                    f'table "{table.name}" has no field "{format_path(names[: i + 1])}"',
                    f'did you mean "{format_path((*names[:i], near))}"?' if near else "",
                )
            shape = shape.field(name)
    return parsed


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    from xopen import xopen

    if other := _OTHER_FORMATS.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        raise UsageError(f"an export is JSON lines, so its name cannot end in {other.pop()}")
    if path.exists() and not path.is_file():  # A pipe or a device.
        with open(path, "wb") as file:
            yield file
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise UsageError(f"there is no directory {path.parent}")
    unfinished = path.with_name(f".{os.urandom(4).hex()}-{path.name}")
    try:
        with xopen(unfinished, "wb", threads=0) as file:
            if path.exists():
                shutil.copymode(path, unfinished)
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
