"""A table's syntax tree, drawn: each path with its kinds, how often it is there, and an example."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import steed
from steed.cli import output
from steed.display import BOLD, DIM, cells_of, painted
from steed.model.errors import printable
from steed.model.kinds import plural
from steed.model.paths import no_such_field, parse_path
from steed.model.schema import ANY_KEY, ELEMENT, key_of, steps_of
from steed.model.widths import clipped, fitted, text_width, wrapped

_LINES = 80
_BAR = 10
_PRESENCE = _BAR + 5
_LONGEST_EXAMPLE = 100


@dataclass(eq=False)
class _Path:
    text: str
    step: str
    parent: _Path | None
    depth: int  # In keys: an array's element is on its array's level.
    counts: dict[str, int] = field(default_factory=dict)  # By kind.
    children: list[_Path] = field(default_factory=list)
    is_simple: bool = True

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def walk(self) -> Iterator[_Path]:
        """This path and all under it, depth first."""
        pending = [self]
        while pending:
            path = pending.pop()
            yield path
            pending += reversed(path.children)

    def with_elements(self) -> list[_Path]:
        chain = [self]
        for path in chain:
            chain += [child for child in path.children if child.step == ELEMENT]
        return chain

    def members(self) -> list[_Path]:
        """The keys of its objects, and of those in its arrays."""
        return [c for path in self.with_elements() for c in path.children if c.step != ELEMENT]


def _tree(table: steed.Table, nodes: list[steed.SchemaNode]) -> _Path:
    by_steps: dict[tuple[str, ...], _Path] = {(): _Path("", "", None, 0, {"object": len(table)})}
    for node in nodes:
        steps = steps_of(node.path)
        if steps not in by_steps:
            parent = by_steps[steps[:-1]]
            depth = parent.depth + (steps[-1] != ELEMENT)
            by_steps[steps] = _Path(node.path, steps[-1], parent, depth, is_simple=node.simple)
            parent.children.append(by_steps[steps])
        counts = by_steps[steps].counts
        counts[node.kind] = counts.get(node.kind, 0) + node.count
    return by_steps[()]


def _subtree(top: _Path, text: str | None, table: str) -> _Path:
    keys = parse_path(text) if text else ()
    for size, key in enumerate(keys, 1):
        members = {key_of(member.step): member for member in top.members()}
        if key not in members:
            hint = "--search finds a key at any depth"
            raise no_such_field(f'table "{table}"', keys[:size], members, hint)
        top = members[key]
    return top


def _matching(top: _Path, depth: int | None, search: str | None) -> list[_Path]:
    return [
        path
        for path in top.walk()
        if (depth is None or path.depth - top.depth <= depth)
        and (search is None or search.casefold() in key_of(path.step).casefold())
    ]


def _fitting(top: _Path) -> list[_Path]:
    """Open objects, breadth first, while there is room. Of too many keys, the commonest stay."""
    members = sorted(top.members(), key=lambda path: -path.total)[:_LINES]
    kept = set(members)
    queue = [member for member in top.members() if member in kept]
    shown = [path for member in (top, *queue) for path in member.with_elements()]
    for path in queue:
        more = [inner for member in path.members() for inner in member.with_elements()]
        if len(shown) + len(more) <= _LINES:
            shown += more
            queue += path.members()
    return shown


def nodes(
    table: steed.Table, path: str | None, depth: int | None, search: str | None
) -> list[steed.SchemaNode]:
    """The nodes that the arguments choose."""
    found = table.schema
    top = _subtree(_tree(table, found), path, table.name)
    chosen = {path.text for path in _matching(top, depth, search)}
    return [node for node in found if node.path in chosen]


def _percent(part: int, whole: int) -> str:
    """Never rounded to none or to all."""
    share = 100 * part / whole
    return "<1%" if 0 < share < 1 else ">99%" if 99 < share < 100 else f"{share:.0f}%"


def _kinds(path: _Path, with_shares: bool = True) -> str:
    """Commonest first. The bar shows the share of nulls."""
    counts = {kind: count for kind, count in path.counts.items() if kind != "null"}
    names = sorted(counts, key=lambda kind: -counts[kind])
    if with_shares and len(names) > 1:
        names = [f"{kind} {_percent(counts[kind], path.total)}" for kind in names]
    return ", ".join(names + ["null"] * ("null" in path.counts))


def _presence(path: _Path) -> str:
    assert path.parent is not None
    whole = max(path.parent.counts.get("array" if path.step == ELEMENT else "object", 0), 1)
    if path.step in (ELEMENT, ANY_KEY):
        mean = path.total / whole
        return f"{mean:,.1f} each" if mean >= 0.1 else "<0.1 each"

    def blocks(count: int) -> int:
        return (
            _BAR if count >= whole else min(max(round(_BAR * count / whole), count > 0), _BAR - 1)
        )

    values = blocks(path.total - path.counts.get("null", 0))
    bar = ("█" * values).ljust(blocks(path.total), "░").ljust(_BAR, "·")
    return f"{bar} {_percent(path.total, whole):>4}"


def _labels(top: _Path, shown: set[_Path]) -> Iterator[tuple[_Path, str]]:
    pending = [(top, "", "")]
    while pending:
        path, branch, indent = pending.pop()
        if path.parent:
            name = printable(path.text if path is top else path.step)
            yield path, branch + name + " †" * (not path.is_simple)
        children = [child for child in path.children if child in shown]
        for i, child in enumerate(reversed(children)):
            branch, bar = ("", "") if not path.parent else ("├ ", "│ ") if i else ("└ ", "  ")
            pending.append((child, indent + branch, indent + bar))


def _lines(
    table: steed.Table, top: _Path, shown: set[_Path], is_search: bool, room: int, colour: bool
) -> Iterator[str]:
    labels = dict(_labels(top, shown))
    kinds = {path: _kinds(path) for path in labels}
    spare = room - _PRESENCE - 4
    longest_label = max(4, *map(text_width, labels.values()))
    kind_width = min(max(4, *map(len, kinds.values())), max(spare - longest_label - 22, 14))
    label_width = min(longest_label, max(spare - kind_width - 12, 12))
    scalars = [path.text for path in labels if path.counts.keys() - {"object", "array", "null"}]
    values = table.examples(scalars)
    texts = cells_of(values.values(), _LONGEST_EXAMPLE)
    examples = {path: cell.text or '""' for path, cell in zip(values, texts, strict=True)}

    def line(label: str, kind: str, presence: str, example: str) -> str:
        if (excess := text_width(label) - label_width) > 0 and label[0] in "│ ":
            indent = len(label) - len(label.lstrip("│ "))  # It gives way before the name.
            label = "…" + label[min(excess + 1, indent) :]
        start = (fitted(label, label_width), fitted(kind, kind_width), presence.rjust(_PRESENCE))
        return clipped("  ".join((*start, example)).rstrip(), room)

    yield painted(line("path", "kind", "present", "example"), BOLD * colour)
    for path, label in labels.items():
        example = examples.get(path.text, "")
        if not is_search and (hidden := [c for c in path.children if c not in shown]):
            example = f"+{plural(sum(1 for child in hidden for _ in child.walk()), 'path')}"
        kind = _kinds(path, with_shares=len(kinds[path]) <= kind_width)
        yield line(label, kind, _presence(path), example)


def show(
    table: steed.Table,
    path: str | None = None,
    depth: int | None = None,
    search: str | None = None,
    file: IO[Any] | None = None,
) -> None:
    """Draw the tree under `path`: to `depth`, or the keys that hold `search`, or what fits."""
    file = file or sys.stdout
    room, colour = output.width_of(file) or sys.maxsize, output.has_colour(file)
    found = table.schema
    top = _subtree(_tree(table, found), path, table.name)
    chosen = _fitting(top) if depth is None and search is None else _matching(top, depth, search)
    shown: set[_Path] = set()
    for one in chosen:
        while one.parent and one not in shown and one is not top.parent:
            shown.add(one)
            one = one.parent
    total = sum(1 for one in top.walk() if one.parent)
    notes = [f"{printable(table.name)}: {plural(len(table), 'document')}, {plural(total, 'path')}"]
    if search is not None:
        notes[0] += f"; {len(chosen):,} with {printable(search)} in the name"
    elif len(shown) < total:
        notes[0] += f", {len(shown):,} shown. For more, give a PATH, --depth N or --search NAME."
    if shown:
        output.print_lines([*_lines(table, top, shown, search is not None, room, colour), ""], file)
    under = {one.text for one in top.walk()}
    if search is None and (leaves := [n for n in found if n.leaf and n.path in under]):
        simple = sum(node.simple for node in leaves)
        notes.append(
            f"{simple:,} of {len(leaves):,} leaf paths ({simple / len(leaves):.0%}) are simple,"
            " with at most one array" + "; † marks the others" * (simple < len(leaves)) + "."
        )
    lines = (painted(line, DIM * colour) for note in notes for line in wrapped(note, room))
    output.print_lines(lines, file)
