"""A running query's outputs as named columns, or as documents."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

from steed.execution.planner import Consumer, Execution
from steed.model.arrays import make_objects
from steed.model.shapes import Shape
from steed.plan.nodes import Output
from steed_ext import kinds as k
from steed_ext.logic import retag
from steed_ext.memory import row_range
from steed_ext.nested import field
from steed_ext.vector import Vector


class NamedColumn(NamedTuple):
    name: str
    output: int
    key: str | None  # Within the output, if that is a star.
    shape: Shape


def named_columns(outputs: Sequence[Output]) -> list[NamedColumn]:
    """A star gives a column for each key. Names that clash get numbers."""
    columns = []
    for i, output in enumerate(outputs):
        shape = output.expr.shape
        fields, others, _ = shape.inside if output.star else ({}, None, None)
        if fields and others is None:
            columns += [NamedColumn(key, i, key, inner) for key, inner in fields.items()]
        else:
            columns.append(NamedColumn(output.name, i, None, shape))
    return _numbered(columns)


def _numbered(columns: list[NamedColumn]) -> list[NamedColumn]:
    taken = {column.name for column in columns}
    if len(taken) < len(columns):
        seen = set()
        for i, column in enumerate(columns):
            if column.name in seen:
                suffixed = (f"{column.name}_{n}" for n in range(1, len(columns) + 1))
                name = next(name for name in suffixed if name not in taken)
                taken.add(name)
                columns[i] = column._replace(name=name)
            seen.add(column.name)
    return columns


class RowSource:
    def __init__(self, outputs: tuple[Output, ...], execution: Execution) -> None:
        self.outputs = outputs
        self.execution = execution
        self.is_whole_documents = len(outputs) == 1 and outputs[0].star

    @cached_property
    def columns(self) -> list[NamedColumn]:
        return named_columns(self.outputs)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def split(self, outputs: list[Vector], size: int = 0) -> list[Vector]:
        """A vector for each column."""
        return [
            outputs[c.output] if c.key is None else field(outputs[c.output], (c.key,))
            for c in self.columns
        ]

    def as_documents(self, outputs: list[Vector], size: int) -> Vector:
        if self.is_whole_documents:
            return outputs[0]
        # A key of `*` that a document lacks stays out; any other missing value is null.
        vectors = [
            vector if column.key is not None else retag(vector, 1 << k.MISSING, k.NIL)
            for column, vector in zip(self.columns, self.split(outputs), strict=True)
        ]
        return make_objects(self.names, vectors, size)

    def lots(
        self, prepare: Consumer[list[Vector]], lot_rows: Callable[[], int]
    ) -> Generator[list[Vector], None, None]:
        """What `prepare` makes of the rows, still unassembled, a few rows at a time."""
        with closing(self.execution.stream(prepare)) as batches:
            for vectors in batches:
                start = 0
                while start < vectors[0].size:
                    rows = row_range(start, min(start + lot_rows(), vectors[0].size))
                    yield [vector.take(rows) for vector in vectors]
                    start += rows.size


class _Leaf(NamedTuple):
    column: NamedColumn
    keys: tuple[str, ...]  # From the output down.
    hides_objects: bool = False  # They are in other columns.


def _leaves(top: NamedColumn) -> Iterator[_Leaf]:
    pending = [_Leaf(top, () if top.key is None else (top.key,))]
    while pending:
        column, keys, _ = leaf = pending.pop()
        shape = column.shape
        fields, others, _ = shape.inside
        if not fields or others is not None or shape.is_only_declared:
            yield leaf
            continue
        if shape.kinds & ~k.OBJECTS:
            yield _Leaf(column._replace(shape=shape.only(~k.OBJECTS)), keys, hides_objects=True)
        pending += [
            _Leaf(column._replace(name=f"{column.name}.{key}", shape=inner), (*keys, key))
            for key, inner in reversed(fields.items())
        ]


class FlatRows(RowSource):
    """The same rows, with a column for each path through objects: `user.name` and so on.

    Arrays stay whole, as do objects whose keys are not all known.
    """

    def __init__(self, rows: RowSource) -> None:
        super().__init__(rows.outputs, rows.execution)
        self._leaves = [leaf for column in rows.columns for leaf in _leaves(column)]
        self.columns = _numbered([leaf.column for leaf in self._leaves])
        self.is_whole_documents &= self.columns == rows.columns

    def split(self, outputs: list[Vector], size: int = 0) -> list[Vector]:
        vectors = []
        for column, keys, hides_objects in self._leaves:
            values = field(outputs[column.output], keys) if keys else outputs[column.output]
            vectors.append(retag(values, k.OBJECTS, k.MISSING) if hides_objects else values)
        return vectors
