"""A look inside a table: its parts, what each path takes up, and a column's Dremel levels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from steed import distribution
from steed.model.declared import level_counts
from steed.model.errors import QueryError
from steed.model.kinds import NODE_KINDS
from steed.model.paths import format_path
from steed.model.schema import walk
from steed.storage.part_file import LAYOUTS, PartFile
from steed.storage.store import TableVersion
from steed_ext import kinds as k
from steed_ext.chunk import COLUMNS, ROWS
from steed_ext.columns import Columns
from steed_ext.levels import Levels
from steed_ext.logic import select
from steed_ext.nested import elements, field
from steed_ext.objects import to_objects
from steed_ext.packing import SPARSE
from steed_ext.tree import Tree
from steed_ext.vector import Vector

_MEMBER_BYTES = 4  # A node ID and an offset, as a rule.


@dataclass(frozen=True)
class PartInfo:
    file: str
    layout: str
    documents: int
    bytes: int


@dataclass(frozen=True)
class PathInfo:
    """One kind at one path, in one layout, over all parts."""

    path: str
    kind: str
    encoding: str  # The one that takes the most bytes.
    bytes: int  # On disk. What shares a page with other paths is shared out by unpacked size.


@dataclass(frozen=True)
class Inspection:
    parts: list[PartInfo]
    paths: list[PathInfo]  # Largest first.
    placement: distribution.PlacementInfo
    partitions: list[distribution.PartitionInfo]
    ranges: list[distribution.RangeInfo]
    segments: list[distribution.SegmentShare]


def inspect(table: TableVersion, under: tuple[str, ...]) -> Inspection:
    layout_names = {bits: name for name, bits in LAYOUTS.items()}
    parts = []
    sizes: dict[tuple[str, str, bool], Counter[str]] = {}
    for record in table.parts:
        file = table.open_file(record)
        layout, tree = file.columns.layout, file.columns.tree
        parts.append(PartInfo(record.file, layout_names[layout], record.documents, record.size))
        paths = dict(_nodes_under(tree, under))
        found = [
            *(_column_sizes(file) if layout & COLUMNS else ()),
            *(_row_sizes(file) if layout & ROWS else ()),
        ]
        for node, encoding, size in found:
            if node in paths:
                key = (
                    paths[node],
                    NODE_KINDS.get(tree.node(node)[1], "key"),
                    encoding == "records",
                )
                sizes.setdefault(key, Counter())[encoding] += round(size)
    infos = [
        PathInfo(path, kind, found.most_common(1)[0][0], found.total())
        for (path, kind, _), found in sizes.items()
    ]
    return Inspection(
        parts,
        sorted(infos, key=lambda info: -info.bytes),
        distribution.placement_of(table),
        distribution.partitions_of(table),
        distribution.ranges_of(table),
        distribution.segments_of(table),
    )


def _nodes_under(tree: Tree, names: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    keys: dict[int, tuple[str, ...]] = {0: ()}
    for parent in range(len(tree)):
        is_object = tree.node(parent)[1] == k.OBJECT
        for child in tree.children(parent):
            keys[child] = keys[parent] + (tree.node(child)[0],) * is_object
    return (found for found in walk(tree, with_keys=True) if keys[found[0]][: len(names)] == names)


def _column_sizes(file: PartFile) -> Iterator[tuple[int, str, float]]:
    columns, tree = file.columns, file.columns.tree
    for parent in range(len(tree)):
        _, kind, count, *_ = tree.node(parent)
        slots = count if kind == k.OBJECT else columns.chunk(parent)["entries"]
        for node in tree.children(parent):
            chunk = columns.chunk(node)
            size = chunk["structure_size"] + chunk["values_size"] + chunk["text_size"]
            steps = (_structure(columns, node, slots), _values(columns, node))
            yield node, ", ".join(filter(None, steps)), file.packed_size(chunk["start"], size)


def _structure(columns: Columns, node: int, slots: int) -> str:
    _, kind, count, *_ = columns.tree.node(node)
    if columns.chunk(node)["general"]:
        return "in its leaves' levels" if columns.tree.children(node) else "Dremel levels"
    presence = "always present" if count == slots else "bitmap"
    presence = "position list" if count * SPARSE < slots else presence
    return presence + ", element starts" * (kind in (k.ARRAY, k.OVERFLOW))


def _values(columns: Columns, node: int) -> str:
    kind = columns.tree.node(node)[1]
    if kind in (k.STRING, k.DECIMAL, k.BYTES, k.KEY):
        return "dictionary"
    if kind in (k.NIL, k.ARRAY, k.OBJECT, k.OVERFLOW):
        return ""
    bits, is_delta = columns.packing(node)
    if bits == 0:
        return "even steps" if is_delta else "constant"
    return f"{bits}-bit {'deltas' if is_delta else 'offsets from the least'}"


def _row_sizes(file: PartFile) -> Iterator[tuple[int, str, float]]:
    """The records' bytes, shared out by an estimate of each node's share."""
    columns, tree = file.columns, file.columns.tree
    weights = {}
    for node in range(1, len(tree)):
        _, kind, count, *_ = tree.node(node)
        chunk = columns.chunk(node)
        width = 0.0
        if kind in (k.INTEGER, k.FLOAT):
            width = max(abs(chunk["low"][0]), abs(chunk["high"][0])).bit_length() / 8
        elif chunk["text_size"]:  # Of the distinct values, if the part has columns too.
            width = chunk["text_size"] / (chunk["entries"] or count)
        weights[node] = count * (_MEMBER_BYTES + width)
    total = sum(weights.values())
    packed = file.packed_size(0, columns.chunk(0)["text_size"])
    return ((node, "records", packed * weight / total) for node, weight in weights.items())


def levels(table: TableVersion, names: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """The entries of each leaf column at or under a path, whatever form they are stored in."""
    tree = table.tree
    parents = {child: node for node in range(len(tree)) for child in tree.children(node)}
    leaves = []
    for node, path in _nodes_under(tree, names):
        chain = [node]
        while parents[chain[-1]]:
            chain.append(parents[chain[-1]])
        steps = [tree.node(step)[:2] for step in reversed(chain)]
        if not tree.children(node) and all(kind != k.OVERFLOW for _, kind in steps):
            leaves.append((path, steps))
    if not leaves:
        raise QueryError(f'table "{table.name}" has no column at "{format_path(names)}"')

    def entries() -> Iterator[dict[str, Any]]:
        for path, steps in leaves:
            which = {"path": path, "kind": NODE_KINDS[steps[-1][1]]} if len(leaves) > 1 else {}
            counted = level_counts(table.schema, steps) if table.schema else None
            for record in table.parts:
                for value, r, d in _entries(table.stored_part(record).documents, steps):
                    yield {**which, "value": value, "r": r, "d": counted[d] if counted else d}

    return entries()


def _entries(values: Vector, steps: list[tuple[str, int]]) -> Iterator[tuple[Any, int, int]]:
    found = Levels(values.size)
    holder = k.OBJECT
    for name, kind in steps:
        if holder == k.OBJECT:
            values = field(values, (name,))
        else:
            offsets, values = elements(values, 0)
            found.enter(offsets)
        rows = select(values, k.BOOLEANS if kind == k.FALSE else 1 << kind)
        found.descend(rows)
        values, holder = values.take(rows), kind
    repetitions, definitions, places = found.entries()
    return zip(to_objects(values.take(places)), repetitions, definitions, strict=True)
