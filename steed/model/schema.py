"""The syntax tree as users see it."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from steed.model.kinds import NODE_KINDS
from steed.model.paths import quote
from steed_ext import kinds as k
from steed_ext.tree import Tree

ELEMENT, ANY_KEY = "[*]", "*"
_LONG_ARRAY = 20
_STEPS = {k.ARRAY: ELEMENT, k.OVERFLOW: ""}


@dataclass(frozen=True)
class SchemaNode:
    """One kind at one path. `[*]` in a path is an array's element, and `*` any overflow key."""

    id: int
    path: str
    kind: str
    count: int
    simple: bool  # At most one array from the root to here.
    leaf: bool


def steps_of(path: str) -> tuple[str, ...]:
    """A node's path, cut into `ELEMENT`, `ANY_KEY`, and keys that keep their quotes."""
    return tuple(re.findall(r'"(?:[^"]|"")*"|\[\*\]|[^.\[]+', path))


def key_of(step: str) -> str:
    return step[1:-1].replace('""', '"') if step.startswith('"') else step


def walk(
    tree: Tree, with_keys: bool = False, unnamed: Container[int] = ()
) -> Iterator[tuple[int, str]]:
    """Each node below the root with its path: depth first, a key's kinds side by side.

    The nodes that hold overflow keys themselves come only `with_keys`. The keys of the
    `unnamed` nodes are shown as `*`.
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
                key = ANY_KEY if child_kind == k.OVERFLOW or child in unnamed else quote(name)
                step = _STEPS.get(kind, f".{key}" if node else key)
                groups.setdefault(path + step, []).append(child)
        pending += reversed([(child, path) for path, group in groups.items() for child in group])


def _keys_that_are_data(tree: Tree) -> set[int]:
    """In objects with overflow, the keys that have columns only because they came first."""
    found: set[int] = set()
    for parent in range(len(tree)):
        children = {child: tree.node(child) for child in tree.children(parent)}
        if any(node[1] == k.OVERFLOW for node in children.values()):
            uses: Counter[str] = Counter()
            for name, _, count, *_ in children.values():
                uses[name] += count
            rare = max(tree.node(parent)[2] // 10, 1)
            found.update(child for child, node in children.items() if uses[node[0]] <= rare)
    return found


def schema_nodes(tree: Tree) -> list[SchemaNode]:
    """Keys that are data, in overflow or not, all count under one `*`."""
    nodes: dict[tuple[str, int], SchemaNode] = {}
    for node, path in walk(tree, unnamed=_keys_that_are_data(tree)):
        _, kind, count, _, arrays = tree.node(node)
        if kind != k.OVERFLOW:
            new = SchemaNode(node, path, NODE_KINDS[kind], 0, True, True)
            old = nodes.get((path, kind), new)
            nodes[path, kind] = replace(
                old,
                count=old.count + count,
                simple=old.simple and arrays <= 1,
                leaf=old.leaf and not tree.children(node),
            )
    return _without_lost_kinds(list(nodes.values()))


def _without_lost_kinds(nodes: list[SchemaNode]) -> list[SchemaNode]:
    """A path that has been emptied is still listed: once, and not beside kinds that it holds."""
    fullest: dict[str, SchemaNode] = {}
    for node in sorted(nodes, key=lambda n: (-n.count, n.leaf, n.kind == "null")):
        fullest.setdefault(node.path, node)
    # It takes the place of a lost kind, so that it comes before the paths that were under that.
    return list(dict.fromkeys(node if node.count else fullest[node.path] for node in nodes))


def gained_kinds(old: Tree, added: Tree) -> tuple[str, ...]:
    """Paths that mix kinds, null aside, and that `added` gave a kind which `old` lacks."""

    def kinds_by_path(tree: Tree) -> dict[str, int]:
        found: dict[str, int] = {}
        for node, path in walk(tree):
            _, kind, count, *_ = tree.node(node)
            found[path] = found.get(path, 0) | bool(count) << kind & k.VALUES
        return found

    if old.covers(added):  # As after most appends.
        return ()
    before = kinds_by_path(old)
    return tuple(
        path
        for path, kinds in kinds_by_path(added).items()
        if kinds & ~before.get(path, 0) and (kinds | before.get(path, 0)).bit_count() > 1
    )


def likely_root(tree: Tree) -> str | None:
    """The path of the longest array of objects, if it is long and in no other array."""
    if all(tree.node(n)[2] < _LONG_ARRAY for n in range(len(tree))):
        return None
    sizes = {
        path.removesuffix("[*]"): tree.node(node)[2]
        for node, path in walk(tree)
        if path.endswith("[*]") and tree.node(node)[1::3] == (k.OBJECT, 1)
    }
    longest = max(sizes, key=sizes.__getitem__, default=None)
    return longest if longest and sizes[longest] >= _LONG_ARRAY else None
