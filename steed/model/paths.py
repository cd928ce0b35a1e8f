"""Paths as text."""

import re
import string
from collections.abc import Iterable
from typing import TypeAlias

from steed.model.errors import QueryError, UsageError

# The paths to keep: each key maps to those below it, or to None for all of its value.
Selection: TypeAlias = dict[str, "Selection | None"]

_PLAIN = re.compile(r"[^\W\d]\w*")
_STEP = re.compile(r'\s*(?:"((?:[^"]|"")*)"|([^.,"\[\]]+?))(?:\[\*?\])*\s*([.,]|\Z)')
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold_case(name: str) -> str:
    """Unquoted names match whatever their case; as in DuckDB, that holds for ASCII alone."""
    return name.translate(_LOWER_CASE)


def closest(text: str, candidates: Iterable[str], likeness: float = 0.65) -> str | None:
    from difflib import get_close_matches

    by_case = {fold_case(candidate): candidate for candidate in candidates}
    folded = fold_case(text)
    found = get_close_matches(folded, list(by_case), 1, likeness) or [
        other
        for other in by_case
        if min(len(other), len(folded)) > 2
        and (other.startswith(folded) or folded.startswith(other))
    ]
    return by_case[found[0]] if found else None


def in_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote(name: str) -> str:
    """In quotes if it needs them."""
    return name if _PLAIN.fullmatch(name) else in_quotes(name)


def format_path(names: Iterable[str]) -> str:
    return ".".join(map(quote, names))


def no_such_field(
    holder: str, names: tuple[str, ...], keys: Iterable[str], hint: str = ""
) -> QueryError:
    """The last of `names` is not among `keys`. The `hint` is for when none is near it."""
    if near := closest(names[-1], keys):
        hint = f'did you mean "{format_path((*names[:-1], near))}"?'
    return QueryError(f'{holder} has no field "{format_path(names)}"', hint)


def parse_paths(text: str) -> list[tuple[str, ...]]:
    """The keys of each path in `a.b,c."d.e"`. Arrays need no step, but may have `[*]`."""
    paths: list[tuple[str, ...]] = []
    names: list[str] = []
    at, separator = 0, ","
    while separator:
        step = _STEP.match(text, at)
        if step is None:
            raise UsageError(
                f"cannot read the path {text!r}",
                hint='write keys with dots between them, and quote odd ones: a.b."c.d"',
            )
        quoted, plain, separator = step.groups()
        names.append(plain if quoted is None else quoted.replace('""', '"'))
        if separator != ".":
            paths.append(tuple(names))
            names = []
        at = step.end()
    return paths


def parse_path(text: str) -> tuple[str, ...]:
    paths = parse_paths(text)
    if len(paths) != 1:
        raise UsageError(f"expected one path, not {text!r}")
    return paths[0]


def select_paths(paths: Iterable[tuple[str, ...]]) -> Selection:
    selection: Selection = {}
    for names in paths:
        level: Selection | None = selection
        for name in names[:-1]:
            if level is not None:
                level = level.setdefault(name, {})
        if level is not None:
            level[names[-1]] = None
    return selection
