"""The names that a place in an unfinished statement can see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from steed.cli.shell.catalog import Catalog, Node, find
from steed.cli.shell.outline import Item, clauses, path_ending, split
from steed.vocabulary import RESERVED

_SET_OPERATIONS = ("union", "intersect", "except")
_NOT_ALIASES = {word.lower() for word in RESERVED} | {"left", "right", "full", "natural", "asof"}
_NOT_ALIASES |= {"semi", "anti", "end", "missing"}


@dataclass(frozen=True)
class Scope:
    catalog: Catalog
    ctes: dict[str, Node] = field(default_factory=dict)
    aliases: dict[str, Node] = field(default_factory=dict)  # Of tables, elements and parameters.
    rows: tuple[Node, ...] = ()  # Those whose keys need no alias before them.
    outputs: dict[str, Node] = field(default_factory=dict)  # The select list's aliases.

    def keys(self) -> dict[str, Node]:
        return {key: node for row in self.rows for key, node in row.keys.items()}

    def resolve(self, path: Sequence[Item]) -> Node:
        if not path:
            return Node()
        first = path[0].name
        node = find(self.aliases, first) or find(self.outputs | self.keys(), first) or Node()
        for step in path[1:]:
            node = node.step(step.name) if step.is_name else _subscript(node, step.items)
        return node

    def value(self, expression: Sequence[Item]) -> Node:
        """What an expression gives, if it is a path or an `unnest` of one."""
        match expression:
            case [Item(mark="unnest"), Item(kind="(", items=argument)]:
                return _element(self.value(argument))
        return self.resolve(path_ending(expression)) if _is_path(expression) else Node()

    def within(self, parts: dict[str, list[Item]]) -> Scope:
        """The scope inside a SELECT, from its clauses."""
        scope = self
        for definition in split(parts.get("with", []), ","):
            match [item for item in definition if item.mark != "recursive"]:
                case [Item(name=name), *middle, Item(kind="(", items=query)] if middle:
                    row = _renamed(scope._row_of(query), middle[0])
                    scope = replace(scope, ctes=scope.ctes | {name: row})
        for source in split(parts.get("from", []), ",", "join"):
            scope = scope._with_source([item for item in source if item.mark != "lateral"])
        selected = split(parts.get("select", []), ",")
        named = {name: scope.value(e) for e, name in map(_without_alias, selected) if name}
        return replace(scope, outputs=named)

    def _with_source(self, items: list[Item]) -> Scope:
        match items:
            case [Item(mark="unnest"), Item(kind="("), *rest]:
                alias, columns = _alias(rest)
                element = self.value(items[:2])
                if not columns.items:
                    return replace(self, aliases=self.aliases | {alias or "unnest": element})
                row = _renamed(Node(keys={"": element, "n": Node(["integer"])}), columns, False)
            case [Item(kind="(", items=query), *rest]:
                alias, columns = _alias(rest)
                row = _renamed(self._row_of(query), columns)
            case [Item(kind="string"), *rest] | [Item(kind="word"), Item(kind="("), *rest]:
                alias, row = _alias(rest)[0], Node()  # A file is not read just to complete.
            case [Item(is_name=True, name=name), *rest]:
                alias, columns = _alias(rest)
                alias = alias or name
                row = _renamed(find(self.ctes, name) or self.catalog.tree(name), columns)
            case _:
                return self
        aliases = self.aliases | ({alias: row} if alias else {})
        return replace(self, aliases=aliases, rows=(*self.rows, row))

    def _row_of(self, query: Sequence[Item]) -> Node:
        parts = clauses(split(query, *_SET_OPERATIONS)[0])
        inner = self.within(parts)
        keys: dict[str, Node] = {}
        for selected in split(parts.get("select", [Item("symbol", mark="*")]), ","):
            expression, name = _without_alias(selected)
            match expression:
                case [Item(mark="*"), *_]:
                    keys |= replace(inner, rows=inner.rows[len(self.rows) :]).keys()
                case [*path, Item(mark="."), Item(mark="*")]:
                    keys |= inner.value(path).keys
                case [*_, last] if name or (last.is_name and _is_path(expression)):
                    keys[name or last.name] = inner.value(expression)
        return Node(keys=keys)

    def with_parameter(self, arguments: Sequence[Item]) -> Scope:
        """In `list_filter(tags, x -> ...)`, `x` is an element of `tags`."""
        match split(arguments, ","):
            case [array, [name, Item(mark="->"), *_] | [Item(mark="lambda"), name, *_], *_]:
                if name.is_name:
                    element = _element(self.value(array))
                    return replace(self, aliases=self.aliases | {name.name: element})
        return self


@dataclass(frozen=True)
class Place:
    scope: Scope
    clause: str  # Of the innermost SELECT; "" in brackets that hold none.
    before: list[Item]  # Within the innermost brackets.
    is_outermost: bool


def place_of_cursor(statement: list[Item], catalog: Catalog) -> Place:
    scope, group, is_query = Scope(catalog), Item("(", items=statement), True
    while True:
        inner = next(item for item in group.items if item.has_cursor)
        clause = ""
        if is_query:
            branches = split(group.items, *_SET_OPERATIONS)
            parts = clauses(next(branch for branch in branches if inner in branch))
            clause = next(name for name, items in parts.items() if inner in items)
            if inner.is_query and clause in ("with", "from"):  # It sees only what is before it.
                earlier = parts[clause][: parts[clause].index(inner)]
                parts = {clause: earlier}
            scope = scope.within({"with": clauses(branches[0]).get("with", [])} | parts)
        else:
            scope = scope.with_parameter(group.items)
        if inner.kind == "cursor":
            before = group.items[: group.items.index(inner)]
            return Place(scope, clause, before, group.items is statement)
        group, is_query = inner, inner.is_query


def _is_path(expression: Sequence[Item]) -> bool:
    path = path_ending(expression)
    return bool(path) and path[0] is expression[0]


def _subscript(node: Node, inside: Sequence[Item]) -> Node:
    match inside:
        case [Item(kind="string", name=text)]:
            return node.step(text[1:-1].replace("''", "'"))
    return node if any(item.mark == ":" for item in inside) else _element(node)


def _element(node: Node) -> Node:
    return node.element or node


def _is_alias(item: Item) -> bool:
    return item.is_name and item.mark not in _NOT_ALIASES


def _alias(items: Sequence[Item]) -> tuple[str, Item]:
    """The alias that follows a source, and its bracket of column names."""
    rest = [item for item in items if item.mark not in ("with", "ordinality", "as")]
    if not rest or not _is_alias(rest[0]):
        return "", Item("(")
    return rest[0].name, rest[1] if rest[1:] else Item("(")


def _without_alias(selected: Sequence[Item]) -> tuple[Sequence[Item], str]:
    selected = selected[1:] if selected and selected[0].mark == "distinct" else selected
    match selected:
        case [*expression, Item(mark="as"), name] if name.is_name:
            return expression, name.name
        case [*_, last, name] if _is_alias(name) and last.kind not in ("symbol", "cursor"):
            if last.mark not in _NOT_ALIASES:
                return selected[:-1], name.name
    return selected, ""


def _renamed(row: Node, columns: Item, keeps_rest: bool = True) -> Node:
    names = [item.name for item in columns.items if item.is_name]
    if not names:
        return row
    old = list(row.keys.items())
    keys = {name: old[i][1] if i < len(old) else Node() for i, name in enumerate(names)}
    return Node(keys=keys | dict(old[len(names) :] if keeps_rest else ()))
