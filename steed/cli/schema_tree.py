"""A table's syntax tree, drawn."""

from __future__ import annotations

import steed
from steed.model.errors import printable


def show(
    table: steed.Table, path: str | None = None, depth: int | None = None, search: str | None = None
) -> None:
    """A line for each path, with the count of each of its kinds, and a mark if it is simple."""
    nodes = table.schema
    by_path: dict[str, list[steed.SchemaNode]] = {}
    for node in nodes:
        by_path.setdefault(node.path, []).append(node)
    width = min(max(map(len, by_path), default=0), 60)
    for path, group in by_path.items():
        kinds = ", ".join(f"{node.kind} {node.count:,}" for node in group)
        mark = "s" if all(node.simple for node in group) else " "
        print(f"{mark} {printable(path):<{width}}  {kinds}")
    if leaves := [node for node in nodes if node.leaf]:
        simple = sum(node.simple for node in leaves)
        print(
            f"\ns: simple, with at most one array. {simple:,} of {len(leaves):,} leaf paths"
            f" ({simple / len(leaves):.0%}) are."
        )
