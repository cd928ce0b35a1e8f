"""What could be typed at the cursor in a statement. It needs no terminal."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, islice
from typing import NamedTuple

from steed import vocabulary
from steed.cli.shell.catalog import Catalog, Node
from steed.cli.shell.outline import Item, outline, path_ending
from steed.cli.shell.scope import Place, Scope, place_of_cursor
from steed.cli.shell.tokens import Token, tokenize
from steed.model.errors import printable
from steed.model.paths import in_quotes, quote

_REST_OF_NAME = {"word": re.compile(r"\w*"), "quoted": re.compile(r'(?:[^"\s]*")?')}
_BEFORE_A_TABLE = ("describe", "summarize", "into", "table", "view", "copy", "truncate")
_BEFORE_A_QUERY = ("explain", "analyze")
_SHORTEST_SEARCH = 3
_MOST_FOUND = 50

_functions = cache(vocabulary.functions)


class Suggestion(NamedTuple):
    text: str
    replaces: int  # How many characters before the cursor.
    about: str  # Its kinds, or what it is.


def complete_sql(text: str, cursor: int, catalog: Catalog) -> list[Suggestion]:
    """The likeliest first. No suggestion holds a control character."""
    before = list(tokenize(text[:cursor]))
    typed = Token("word", "", cursor)
    if before and before[-1].end == cursor:
        if before[-1].kind in ("word", "quoted"):
            typed = before.pop()
        elif before[-1].kind != "symbol":
            return []
    rest = _REST_OF_NAME[typed.kind].match(text, cursor)
    after = tokenize(" " * cursor + " " + text[rest.end() if rest else cursor :])
    tokens = [*before, Token("cursor", "", cursor), *after]
    place = place_of_cursor(outline(_statement_at_cursor(tokens)), catalog)
    if place.before and place.before[-1].mark == ".":
        return list(_steps(place, typed, cursor - before[-1].start))
    return list(dict.fromkeys(_first_words(place, typed)))


def _statement_at_cursor(tokens: Iterable[Token]) -> list[Token]:
    code = (token for token in tokens if token.kind != "comment")
    runs = (list(run) for _, run in groupby(code, lambda token: token.text == ";"))
    return next(run for run in runs if any(token.kind == "cursor" for token in run))


def _steps(place: Place, typed: Token, from_dot: int) -> Iterator[Suggestion]:
    node = _or_every_table(place.scope).resolve(path_ending(place.before[:-1]))
    for key, child in _matching(node.steps(), typed):
        if _is_printable(key):
            yield Suggestion(_spelled(key, typed), len(typed.text), child.describe())
        else:
            yield Suggestion(_in_brackets(key), from_dot, child.describe())


def _first_words(place: Place, typed: Token) -> Iterator[Suggestion]:
    previous = place.before[-1] if place.before else Item("")
    if place.is_outermost and not place.before:
        yield from _keywords(vocabulary.STATEMENTS, typed)
    elif previous.mark in _BEFORE_A_QUERY and not place.clause:
        yield from _keywords([*vocabulary.STATEMENTS, "ANALYZE"], typed)
    elif place.clause == "from" and previous.mark in ("from", "join", ",", "lateral", "update"):
        yield from _relations(place.scope, typed)
        yield from _calls(typed, only="unnest")
    elif place.is_outermost and not place.clause and previous.mark in _BEFORE_A_TABLE:
        yield from _relations(place.scope, typed)
        yield from _keywords(["SELECT"], typed)
    elif _ends_a_value(place.before) or previous.mark in ("as", "::"):
        yield from _keywords(vocabulary.KEYWORDS, typed)
    else:
        scope = _or_every_table(place.scope)
        yield from _values(scope, typed, with_outputs=place.clause not in ("select", "from"))
        if typed.text:
            yield from _calls(typed)
            yield from _keywords(vocabulary.KEYWORDS, typed)
        if len(typed.name) >= _SHORTEST_SEARCH:
            yield from islice(_deep_paths(scope, typed), _MOST_FOUND)


def _ends_a_value(items: Sequence[Item]) -> bool:
    """Whether an operator or a keyword must come next."""
    match items:
        case [*_, Item(mark="select" | "," | "."), Item(mark="*")]:
            return True
        case [*_, Item(mark="on"), Item(kind="(")] | [] | [*_, Item(kind="symbol")]:
            return False
    mark = items[-1].mark
    is_operator = mark.upper() in vocabulary.RESERVED or mark in ("by", "in", "set")
    return not is_operator or mark in ("null", "true", "false", "all")


def _or_every_table(scope: Scope) -> Scope:
    """Until a FROM is written, any table may be meant."""
    if scope.rows or scope.aliases:
        return scope
    catalog = scope.catalog
    tables = [name for name, sort in catalog.relations.items() if sort == "table"]
    return Scope(catalog, rows=tuple(map(catalog.tree, tables)), outputs=scope.outputs)


def _relations(scope: Scope, typed: Token) -> Iterator[Suggestion]:
    sorts = dict.fromkeys(scope.ctes, "WITH query") | scope.catalog.relations
    return _names({name: Node([sort]) for name, sort in sorts.items()}, typed)


def _values(scope: Scope, typed: Token, with_outputs: bool) -> Iterator[Suggestion]:
    owners = {id(row): alias for alias, row in scope.aliases.items() if _is_printable(alias)}
    for row in reversed(scope.rows):
        owner = owners.get(id(row))
        for key, node in _matching(row.keys, typed):
            lead = _spelled(owner, is_first=True) if owner else ""
            if not _is_printable(key):
                text = lead and lead + _in_brackets(key)
            elif lead and key in scope.aliases:  # The alias would win over the key.
                text = f"{lead}.{_spelled(key)}"
            else:
                text = _spelled(key, typed, is_first=True)
            if text:
                yield Suggestion(text, len(typed.text), node.describe())
    aliases = (scope.outputs if with_outputs else {}) | scope.aliases
    labelled = {name: Node([node.describe() or "alias"]) for name, node in aliases.items()}
    yield from _names(labelled, typed)


def _deep_paths(scope: Scope, typed: Token) -> Iterator[Suggestion]:
    """Paths by their last step, for one who knows a key and not where it is."""
    prefix = typed.name.lower()
    for row in scope.rows:
        for (first, *rest), node in row.paths():
            is_match = rest and rest[-1].lower().startswith(prefix) and first not in scope.aliases
            if is_match and all(map(_is_printable, (first, *rest))):
                text = ".".join([_spelled(first, is_first=True), *map(_spelled, rest)])
                yield Suggestion(text, len(typed.text), node.describe())


def _names(nodes: dict[str, Node], typed: Token) -> Iterator[Suggestion]:
    for name, node in _matching(nodes, typed):
        if _is_printable(name):
            yield Suggestion(_spelled(name, typed, is_first=True), len(typed.text), node.describe())


def _calls(typed: Token, only: str = "") -> Iterator[Suggestion]:
    for name, parameters, _ in _functions():
        if name.startswith(typed.text.lower()) and only in ("", name):
            yield Suggestion(f"{name}(", len(typed.text), f"{name}({parameters})")


def _keywords(keywords: Iterable[str], typed: Token) -> Iterator[Suggestion]:
    for keyword in keywords:
        if keyword.startswith(typed.text.upper()):
            text = keyword.lower() if typed.text.islower() else keyword
            yield Suggestion(text, len(typed.text), "keyword")


def _matching(nodes: dict[str, Node], typed: Token) -> list[tuple[str, Node]]:
    """By prefix, in any case. A key such as `$type` is also found by its letters."""
    prefix = typed.name.lower()
    return [
        (name, node)
        for name, node in nodes.items()
        if name.lower().startswith(prefix) or name.lower().lstrip("$@#_").startswith(prefix)
    ]


def _is_printable(name: str) -> bool:
    return bool(name) and printable(name) == name


def _spelled(name: str, typed: Token | None = None, is_first: bool = False) -> str:
    is_reserved = is_first and name.upper() in vocabulary.RESERVED
    return in_quotes(name) if is_reserved or (typed and typed.kind == "quoted") else quote(name)


def _in_brackets(key: str) -> str:
    """A step to a key that cannot be shown as it is: `['a' || chr(10)]`."""
    terms: list[str] = []
    for is_printable, run in groupby(key, _is_printable):
        text = "".join(run)
        escaped = text.replace("'", "''")
        terms += [f"'{escaped}'"] if is_printable else [f"chr({ord(c)})" for c in text]
    return "[" + (" || ".join(terms) or "''") + "]"
