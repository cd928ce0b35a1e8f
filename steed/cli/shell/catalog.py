"""What there is to complete: tables and views, as trees of keys."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import steed
from steed.cli.shell.tokens import tokenize
from steed.model.paths import in_quotes


class Node:
    """What is known of a value: its kinds, its keys, and its elements if it may be an array."""

    def __init__(self, kinds: Iterable[str] = (), keys: dict[str, Node] | None = None) -> None:
        self.kinds = list(kinds)
        self._keys = keys or {}
        self._element: Node | None = None

    @property
    def keys(self) -> dict[str, Node]:
        return self._keys

    @property
    def element(self) -> Node | None:
        return self._element

    def steps(self) -> dict[str, Node]:
        """The keys that may follow a dot, which reaches across arrays."""
        return (self.element.steps() if self.element else {}) | self.keys

    def step(self, name: str) -> Node:
        return find(self.steps(), name) or Node()

    def paths(self) -> Iterator[tuple[tuple[str, ...], Node]]:
        """The paths below that are known without asking the database, shortest first."""
        pending: list[tuple[tuple[str, ...], Node]] = [((), self)]
        for path, node in pending:
            if not isinstance(node, _ViewNode):
                below = [((*path, key), child) for key, child in node.steps().items()]
                pending += below
                yield from below

    def describe(self) -> str:
        inner = self._element.describe() if self._element else ""
        inner = f"({inner})" if " | " in inner else inner
        return " | ".join(f"array of {inner}" if k == "array" and inner else k for k in self.kinds)

    def add(self, path: str, kind: str) -> None:
        """Record a node of a table's schema. Overflow keys have no names to offer."""
        node, previous = self, ""
        for token in tokenize(path):
            if token.text == "[":
                node._element = node = node._element or Node()
            elif token.text == "*" and previous != "[":
                return
            elif token.kind != "symbol":
                node = node._keys.setdefault(token.name, Node())
            previous = token.text
        if kind not in node.kinds:
            node.kinds.append(kind)


class _ViewNode(Node):
    """A view has no stored tree, so each level is described when it is first wanted."""

    def __init__(self, database: steed.Database, kinds: str, source: str, prefix: str) -> None:
        super().__init__(kinds.split(" or "))
        self._database = database
        self._source = source
        self._prefix = prefix  # With `_source`, reads this value: SELECT prefix FROM source.

    def _columns(self, query: str) -> list[tuple[str, str]]:
        try:
            return self._database.sql(f"DESCRIBE {query}").fetchall()
        except steed.Error:
            return []

    @cached_property
    def keys(self) -> dict[str, Node]:
        if "object" not in self.kinds:
            return {}
        return {
            key: _ViewNode(self._database, kinds, self._source, f"{self._prefix}.{in_quotes(key)}")
            for key, kinds in self._columns(f"SELECT {self._prefix}.* FROM {self._source}")
        }

    @cached_property
    def element(self) -> Node | None:
        if "array" in self.kinds:
            query = f"SELECT unnest({self._prefix}) AS item FROM {self._source}"
            for _, kinds in self._columns(query):
                return _ViewNode(self._database, kinds, f"({query}) AS v", "v.item")
        return None


class Catalog:
    """The database as of now. A tree is read once, when it is first wanted."""

    def __init__(self, database: steed.Database, looks_into_views: bool = True) -> None:
        self.looks_into_views = looks_into_views
        self._database = database
        self._trees: dict[str, Node] = {}

    @cached_property
    def relations(self) -> dict[str, str]:
        """Whether each name is a table or a view."""
        tables, views = self._database.tables(), self._database.views()
        return dict.fromkeys(tables, "table") | dict.fromkeys(views, "view")

    def tree(self, written: str) -> Node:
        name = next((name for name in self.relations if name.lower() == written.lower()), None)
        if name is None or (self.relations[name] == "view" and not self.looks_into_views):
            return Node()
        if name not in self._trees:
            self._trees[name] = self._read(name)
        return self._trees[name]

    def _read(self, name: str) -> Node:
        if self.relations[name] == "view":
            return _ViewNode(self._database, "object", f"{in_quotes(name)} AS v", "v")
        root = Node()
        for node in self._database.table(name).schema:
            root.add(node.path, node.kind)
        return root


def find(nodes: dict[str, Node], name: str) -> Node | None:
    """By the exact name, or else by one that differs only in case."""
    folded = name.lower()
    return nodes.get(name) or next((n for key, n in nodes.items() if key.lower() == folded), None)
