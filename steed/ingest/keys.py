"""The values that a document is placed by."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from steed.execution.batch import Batch
from steed.execution.evaluator import compile_expression
from steed.execution.failures import Failures
from steed.model.declared import declared_shape, default_rules
from steed.model.errors import DataError, UsageError
from steed.model.kinds import SCALARS
from steed.model.messages import MessageSchema
from steed.model.paths import format_path, no_such_field
from steed.model.placement import Names, Placement
from steed.model.shapes import ANYTHING, Shape, shape_of_node
from steed.model.vectors import constant, or_default
from steed.plan.expressions import Column, Expr, Field, walk
from steed.storage.parts import Part
from steed_ext import kinds as k
from steed_ext.buckets import buckets_of
from steed_ext.columns import Columns
from steed_ext.logic import select
from steed_ext.memory import Rows
from steed_ext.nested import field
from steed_ext.tree import Tree
from steed_ext.vector import Vector, integer_vector

Ranges = tuple[tuple[int, int], ...]  # Of buckets, in order.


class Failure(NamedTuple):
    row: int
    error: DataError


def shape_of(tree: Tree, schema: MessageSchema | None) -> Shape:
    return declared_shape(schema, shape_of_node(tree)) if schema else shape_of_node(tree)


def _column(shape: Shape) -> Column:
    return Column(shape, 0, "input.")


def _bound(text: str, shape: Shape) -> Expr:
    from steed.sql.partitions import bind_partition  # sqlglot is slow to import.

    return bind_partition(text, _column(shape))


class Keys:
    """Those of one part. They see Protobuf's defaults, as a query would."""

    def __init__(
        self, columns: Columns, placement: Placement, schema: MessageSchema | None
    ) -> None:
        part = Part(columns, columns.tree)
        self.stored = part.documents
        self._seen = part.under(default_rules(schema, None)).documents if schema else self.stored
        self._shape = shape_of(columns.tree, schema)
        self._placement = placement

    def path(self, names: Names) -> Vector:
        shape = self._shape
        for name in names:
            shape = shape.field(name)
        values = field(self._seen, names)
        if shape.declared_default is not None:
            parents = field(self._seen, names[:-1])
            values = or_default(values, parents, constant(shape.declared_default))
        return values.repeated(self.stored.size)

    def lows(self, ranges: Ranges) -> Vector:
        """Where each document's range of buckets starts."""
        index = self._placement.primary_index
        if index is None or len(ranges) == 1:
            return constant(ranges[0][0]).repeated(self.stored.size)
        return integer_vector(_low_by_bucket(ranges).take(buckets_of(self.path(index))))

    @cached_property
    def partitions(self) -> Vector:
        return self._evaluate(self._seen, Failures())

    @cached_property
    def _expr(self) -> Expr:
        return _bound(self._placement.partition_by or "NULL", self._shape)

    def _evaluate(self, documents: Vector, failures: Failures) -> Vector:
        evaluate = compile_expression(self._expr, failures)
        return evaluate(Batch(documents.size, {0: documents})).repeated(documents.size)

    def fitting(self) -> Rows:
        """The rows that have a partition."""
        return select(self.partitions, k.ABSENT | SCALARS)

    def failures(self) -> Iterator[Failure]:
        """The other rows. Each is computed again alone, so that its error shows its own value."""
        for row in select(self.partitions, k.FAILURES | k.ARRAYS | k.OBJECTS):
            failures = Failures()
            try:
                value = failures.check(self._evaluate(self._seen.take(Rows([row])), failures))
                kind = "an array" if value.has_tag(k.ARRAY) else "an object"
                raise DataError(f"{self._placement.partition_by} is {kind}, not a single value")
            except DataError as error:
                # Where a part's own kinds would not do, it was bound for all of them.
                cause = error.message.replace(ANYTHING.describe(), "another kind")
                yield Failure(row, DataError(f"the document has no partition: {cause}", error.hint))


@lru_cache(1)
def _low_by_bucket(ranges: Ranges) -> Rows:
    return Rows([low for low, high in ranges for _ in range(low, high)])


def paths_read(placement: Placement) -> list[Names]:
    """A document stays where it is if nothing changes at, above or below these."""
    paths = [*placement.sort_by, *filter(None, [placement.primary_index])]
    if placement.partition_by:
        from steed.sql.partitions import check_partition

        expr = check_partition(placement.partition_by)
        paths += [part.names[:1] for part in walk(expr) if isinstance(part, Field)]
    return paths


def check_paths(placement: Placement, shape: Shape) -> None:
    """Refuse paths that a table's first documents lack, as they are likely to be mistyped."""
    if placement.partition_by:
        from steed.sql.partitions import check_partition

        check_partition(placement.partition_by, _column(shape))
    for names in placement.sort_by:
        _check_path("--sort-by", names, shape)
    if placement.primary_index:
        _check_path("--primary-index", placement.primary_index, shape)


def _check_path(option: str, names: Names, shape: Shape) -> None:
    for i, name in enumerate(names):
        if shape.kinds & k.ARRAYS and not shape.kinds & k.OBJECTS:
            message = f"{option} cannot step across the array {format_path(names[:i])}"
            raise UsageError(message, "name a path that a document has once")
        if name not in shape.inside.fields and not shape.is_open:
            raise no_such_field(f"{option}: the input", names[: i + 1], shape.inside.fields)
        shape = shape.field(name)
