"""The rough structure of an unfinished statement: its brackets, clauses and lists."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from steed.cli.shell.tokens import Token

_DEEPEST = 50  # Brackets beyond this depth are passed over, to bound recursion.
_CLAUSES = {"with", "select", "from", "where", "group", "having", "window", "qualify", "order"}
_CLAUSES |= {"limit", "offset"}


@dataclass(eq=False)
class Item:
    """A token, or a pair of brackets with all that is between them."""

    kind: str  # A token's kind; or "(", "[", "{" or "cursor".
    name: str = ""
    mark: str = ""  # A symbol; or a word in lower case, unless a dot makes it a key.
    items: list[Item] = field(default_factory=list)

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")

    @property
    def is_query(self) -> bool:
        return bool(self.items) and self.items[0].mark in ("select", "from", "with")

    @property
    def has_cursor(self) -> bool:
        return self.kind == "cursor" or any(item.has_cursor for item in self.items)


def outline(tokens: Iterable[Token]) -> list[Item]:
    stack = [Item("(")]
    previous = Token("symbol", "", 0)
    for token in tokens:
        if token.text in ("(", "[", "{") and len(stack) < _DEEPEST:
            stack[-1].items.append(group := Item(token.text))
            stack.append(group)
        elif token.text in (")", "]", "}") and len(stack) > 1:
            stack.pop()
        else:
            is_key = previous.text == "." and previous.end == token.start
            is_marked = token.kind == "symbol" or (token.kind == "word" and not is_key)
            stack[-1].items.append(Item(token.kind, token.name, token.text.lower() * is_marked))
        previous = token
    # In `SELECT count(a. FROM t`, the FROM belongs outside the bracket that is not yet closed.
    while len(stack) > 1:
        group = stack.pop()
        marks = [item.mark for item in group.items]
        if not group.is_query and "from" in marks:
            stack[-1].items += group.items[marks.index("from") :]
            del group.items[marks.index("from") :]
    return stack[0].items


def split(items: Sequence[Item], *marks: str) -> list[list[Item]]:
    parts: list[list[Item]] = [[]]
    for item in items:
        if item.mark in marks:
            parts.append([])
        else:
            parts[-1].append(item)
    return parts


def clauses(items: Sequence[Item]) -> dict[str, list[Item]]:
    """What follows each clause's keyword, in one SELECT. Anything before them is under ""."""
    found: dict[str, list[Item]] = {"": []}
    clause = previous = ""
    for item, following in zip(items, [*items[1:], Item("")], strict=False):
        is_other_use = (
            (item.mark == "from" and previous == "distinct")
            or (item.mark == "with" and clause != "")
            or (item.mark in ("group", "order") and following.mark != "by")
            or following.mark == "."
        )
        if item.mark == "update" and clause in ("", "with") and not is_other_use:
            found[clause := "from"] = []  # Its table is the first source.
        elif item.mark == "set" and clause == "from" and "update" in (i.mark for i in items):
            found[clause := "set"] = []
        elif item.mark == "from" and clause == "set" and not is_other_use:
            found[clause := "from"].append(Item("symbol", mark=","))
        elif item.mark in _CLAUSES and not is_other_use:
            clause = item.mark
            found.setdefault(clause, [])
        else:
            found[clause].append(item)
        previous = item.mark
    return found


def path_ending(items: Sequence[Item]) -> list[Item]:
    """The longest path that `items` ends with, as names and subscripts."""
    path: list[Item] = []
    wants_step = True
    for item in reversed(items):
        if wants_step and (item.is_name or item.kind == "["):
            path.append(item)
            wants_step = not item.is_name
        elif not wants_step and item.mark == ".":
            wants_step = True
        else:
            break
    return [] if wants_step else path[::-1]
