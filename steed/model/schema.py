"""The syntax tree as users see it."""

from collections.abc import Iterator
from dataclasses import dataclass

from steed.model.kinds import NODE_KINDS
from steed.model.paths import quote
from steed_ext import kinds as k
from steed_ext.tree import Tree

_STEPS = {k.ARRAY: "[*]", k.OVERFLOW: ""}


@dataclass(frozen=True)
class SchemaNode:
    """One kind at one path. `[*]` in a path is an array's element, and `*` any overflow key."""

    id: int
    path: str
    kind: str
    count: int
    simple: bool  # At most one array from the root to here.
    leaf: bool


def walk(tree: Tree, with_keys: bool = False) -> Iterator[tuple[int, str]]:
    """Each node below the root with its path: depth first, a key's kinds side by side.

    The nodes that hold overflow keys themselves come only `with_keys`.
    """
    pending = [(0, "")]
    while pending:
        node, path = pending.pop()
        kind = tree.node(node)[1]
        if node:
            yield node, path
        groups: dict[str, list[int]] = {}
        for child in tree.children(node):
            name, child_kind, *_ = tree.node(child)
            if with_keys or child_kind != k.KEY:
                key = "*" if child_kind == k.OVERFLOW else quote(name)
                step = _STEPS.get(kind, f".{key}" if node else key)
                groups.setdefault(path + step, []).append(child)
        pending += reversed([(child, path) for path, group in groups.items() for child in group])


def schema_nodes(tree: Tree) -> list[SchemaNode]:
    """The overflow node itself is left out: its values stand for it, under `*`."""
    nodes = []
    for node, path in walk(tree):
        _, kind, count, _, arrays = tree.node(node)
        if kind != k.OVERFLOW:
            nodes.append(
                SchemaNode(
                    node, path, NODE_KINDS[kind], count, arrays <= 1, not tree.children(node)
                )
            )
    return nodes


def gained_kinds(old: Tree, added: Tree) -> tuple[str, ...]:
    """Paths that mix kinds, null aside, and that `added` gave a kind which `old` lacks."""

    def kinds_by_path(tree: Tree) -> dict[str, int]:
        found: dict[str, int] = {}
        for node, path in walk(tree):
            found[path] = found.get(path, 0) | 1 << tree.node(node)[1] & k.VALUES
        return found

    before = kinds_by_path(old)
    return tuple(
        path
        for path, kinds in kinds_by_path(added).items()
        if kinds & ~before.get(path, 0) and (kinds | before.get(path, 0)).bit_count() > 1
    )


def likely_root(tree: Tree) -> str | None:
    """The path of the longest array of objects, if it is long and in no other array."""
    sizes = {
        path.removesuffix("[*]"): tree.node(node)[2]
        for node, path in walk(tree)
        if path.endswith("[*]") and tree.node(node)[1::3] == (k.OBJECT, 1)
    }
    longest = max(sizes, key=sizes.__getitem__, default=None)
    return longest if longest and sizes[longest] >= 20 else None
