"""One INSERT for many sets of parameters."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType as T

from steed.sql.dialect import Steed, parse
from steed.sql.literals import ParameterValues
from steed.sql.tokens import CLOSING, OPENING


def batched_insert(text: str, sets: Sequence[Any]) -> tuple[str, list[Any]] | None:
    """A statement and its parameters that do what `INSERT ... VALUES (?, ?)` does for each set.

    None unless there is one row, whose values are whole parameters or have none: within an
    expression a constant may mean more than a column does, as a string does beside a time.
    """
    statement = parse(text)
    tree = statement.tree
    if statement.explain or not isinstance(tree, exp.Insert):
        return None
    values = tree.expression
    if not isinstance(values, exp.Values) or len(values.expressions) != 1 or values.alias:
        return None
    items = values.expressions[0].expressions
    names = [item.name for item in items if isinstance(item, exp.Placeholder)]
    if len(names) != len(list(tree.find_all(exp.Placeholder))) or tree.find(exp.Select, exp.Column):
        return None
    if (parts := _cut(text)) is None or len(parts) != len(items) + 1 or not names:
        return None

    # Each is wrapped so that it has no name, like an item of VALUES.
    selected = [
        f"coalesce(given['p{item.name}'])" if isinstance(item, exp.Placeholder) else part
        for item, part in zip(items, parts[1:], strict=True)
    ]
    batched = f"{parts[0]} SELECT {', '.join(selected)} FROM unnest(?) AS given"
    return batched, [_as_objects(names, sets)]


def _cut(text: str) -> list[str] | None:
    """The text before VALUES, and that of each item. None if anything follows the row."""
    tokens = [t for t in Steed().tokenize(text) if t.token_type is not T.SEMICOLON]
    last = max(i for i, token in enumerate(tokens) if token.token_type is T.VALUES)
    parts, depth, first = [text[: tokens[last - 1].end + 1]], 0, last + 2
    for i in range(last + 1, len(tokens)):
        kind = tokens[i].token_type
        depth += (kind in OPENING) - (kind in CLOSING)
        if depth == 0 or (depth == 1 and kind is T.COMMA):
            parts.append(text[tokens[first].start : tokens[i - 1].end + 1])
            first = i + 1
        if depth == 0:
            return parts if first == len(tokens) else None
    return None


def _as_objects(names: list[str], sets: Sequence[Any]) -> list[dict[str, Any]]:
    keys = [f"p{n}" for n in range(1, len(names) + 1)]
    in_order = keys == [f"p{name}" for name in names]
    objects = []
    for given in sets:
        if in_order and type(given) in (tuple, list) and len(given) == len(keys):
            objects.append(dict(zip(keys, given, strict=True)))
        else:
            parameters = ParameterValues(given)
            objects.append({f"p{name}": parameters.get(name).value for name in names})
            parameters.check_all_used()
    return objects
