"""A table of documents."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from steed import inspection
from steed.execution.batch import Batch
from steed.execution.jobs import advance
from steed.execution.pipeline import Pipeline
from steed.execution.planner import Execution
from steed.execution.threads import Workers
from steed.inspection import Inspection
from steed.model.errors import UsageError, user_errors, user_errors_in
from steed.model.kinds import join_words
from steed.model.messages import FRAMINGS
from steed.model.paths import (
    Selection,
    no_such_field,
    parse_path,
    parse_paths,
    select_paths,
)
from steed.model.placement import Placement
from steed.model.schema import SchemaNode, schema_nodes
from steed.plan.expressions import Column
from steed.plan.nodes import OneRow, Output, Query
from steed.result import Result
from steed.storage.part_file import PartRecord
from steed.storage.store import TableVersion
from steed.writers import Destination, suffix_of, write_documents, writing_to
from steed_ext.json_writer import json_lines
from steed_ext.memory import Buffer
from steed_ext.protobuf_writer import framed_messages
from steed_ext.vector import Vector

_OTHER_FORMATS = {".csv", ".tsv", ".md", ".parquet", ".arrow", ".feather", ".xlsx", ".zip"}
_FRAMING_OF = {".pb": "varint", ".binpb": "varint", ".tfrecord": "tfrecord"}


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

    @property
    def placement(self) -> Placement:
        """Its `partition_by`, `sort_by`, `primary_index` and `fallback`. A path is a tuple."""
        return self._current().placement

    @property
    def message_type(self) -> str | None:
        """The full name of the documents' Protobuf type; None for JSON."""
        schema = self._current().schema
        return schema.message if schema else None

    def convert(self, layout: str) -> None:
        """Rewrite the table in the layout column, row or both, atomically."""
        self._convert(layout)

    def inspect(self, path: str | None = None) -> Inspection:
        """The parts, and the encoding and size of each path; with `path`, of those under it."""
        table = self._current()
        with user_errors():
            under = () if path is None else _known_path(table, parse_path(path))
            return inspection.inspect(table, under)

    def examples(self, paths: Iterable[str]) -> dict[str, Any]:
        """A scalar for each of these paths of `schema`. Little is read, so some may get none."""
        from steed.examples import examples

        with user_errors():
            return examples(self._current(), paths)

    def levels(self, path: str) -> Iterator[dict[str, Any]]:
        """A column's entries: `value`, and Dremel's repetition and definition levels `r` and `d`.

        If the path has several columns, they come in turn, and each entry has `path` and `kind`.
        """
        table = self._current()
        return user_errors_in(inspection.levels(table, _known_path(table, parse_path(path))))

    def documents(self, paths: str | Iterable[str] | None = None) -> Iterator[dict[str, Any]]:
        """Every document, part by part; with `paths`, just those, nested as they were."""
        return iter(self._scan(self._current(), paths, with_defaults=True))

    def export(
        self,
        path: Destination,
        paths: str | Iterable[str] | None = None,
        *,
        framing: str | None = None,
    ) -> None:
        """Write the documents to a binary file or a path: as JSON lines, or with a `framing` as
        Protobuf. A path such as out.pb means the framing varint.

        A path that ends in .gz, .bz2, .xz or .zst is compressed. It is replaced only on success.
        """
        table = self._current()
        suffix = suffix_of(path)
        if suffix in _OTHER_FORMATS:
            raise UsageError(
                f"an export is JSON lines or Protobuf, so it cannot be {suffix}",
                "steed query --output, and COPY ... TO, write CSV, Markdown and Parquet",
            )
        framing = framing or _FRAMING_OF.get(suffix)
        with user_errors():
            kernel = json_lines if framing is None else _protobuf_kernel(table, framing)
        result = self._scan(table, paths, with_defaults=framing is None)
        with writing_to(path, result._rows, f"Exporting {self.name}") as file:
            write_documents(result._rows, file, kernel)

    def _scan(
        self, table: TableVersion, paths: str | Iterable[str] | None, with_defaults: bool
    ) -> Result:
        selection = None if paths is None else _selection(table, paths)
        with user_errors():
            rules = table.rules_for(selection) if with_defaults else None

        def read(record: PartRecord) -> Batch:
            advance("row", record.documents, record.documents)
            return Batch(
                record.documents, {0: table.stored_part(record, selection, rules).documents}
            )

        outputs = (Output(self.name, Column(table.shape, 0, self.name), star=True),)
        source = Pipeline(
            table.parts, read, morsel_rows=table.documents // max(len(table.parts), 1)
        )
        return Result(outputs, Execution(Query(OneRow(), outputs), self._workers, source))


def _protobuf_kernel(table: TableVersion, framing: str) -> Callable[[Vector], Buffer]:
    schema = table.schema
    if schema is None:
        raise UsageError(f'table "{table.name}" holds JSON, so it has no Protobuf form')
    if framing not in FRAMINGS:
        raise UsageError(f"the framing of an export must be {join_words(list(FRAMINGS), 'or')}")
    if framing == "single" and table.documents != 1:
        raise UsageError(
            f"the framing single holds one message, and the table has {table.documents:,}",
            hint="use --framing varint",
        )
    root = schema.number_of(schema.message)
    return partial(framed_messages, schema.types, root, FRAMINGS[framing])


def _known_path(table: TableVersion, names: tuple[str, ...]) -> tuple[str, ...]:
    shape = table.shape
    for size, name in enumerate(names, 1):
        shape = shape.flattened
        if name not in shape.inside.fields and not shape.is_open:
            raise no_such_field(f'table "{table.name}"', names[:size], shape.inside.fields)
        shape = shape.field(name)
    return names


def _selection(table: TableVersion, paths: str | Iterable[str]) -> Selection:
    texts = [paths] if isinstance(paths, str) else paths
    return select_paths(_known_path(table, path) for text in texts for path in parse_paths(text))
