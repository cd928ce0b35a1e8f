"""Binds `->`, `->>` and the JSON functions that take a path, as ordinary paths."""

import re
from itertools import takewhile

from sqlglot import exp

from steed.plan.calls import NULL, call, is_null, literal
from steed.plan.expressions import Expr, Literal
from steed.sql.casts import narrowed, read_json
from steed.sql.context import Binder
from steed.sql.functions import case, check_count
from steed.sql.paths import bind_path
from steed.sql.scope import Name
from steed_ext import kinds as k

_STEP = re.compile(r'\."([^"]*)"|\.([^.\["*][^.\[]*)|\[(?:#(?=-))?(-?\d{1,18})\]')
_POSITION = re.compile("0|[1-9][0-9]{0,17}")


def _steps(binder: Binder, node: exp.Expr) -> list[tuple[str | int, ...]]:
    """For each step, the key or position that it may mean."""
    path = binder.bind(node)
    if not (isinstance(path, Literal) and type(path.value) in (str, int)):
        hint = "brackets take a computed key: json(text)[key]"
        raise binder.statement.error(node, "a JSON path must be a constant string or integer", hint)
    text = path.value
    if text == "":
        return []
    if isinstance(text, int) or not text.startswith(("$", "/")):
        return [(text,)]
    if text[0] == "/":
        keys = [key.replace("~1", "/").replace("~0", "~") for key in text.split("/")[1:]]
        return [(key, int(key)) if _POSITION.fullmatch(key) else (key,) for key in keys]
    if _STEP.sub("", text) != "$" or not _STEP.match(text + ".x", 1):
        hint = "write it as '$.key[0]'; for wildcards use a path, as in json(text).key[*]"
        raise binder.statement.error(node, f"the JSON path {path.text} is not supported", hint)
    return [(int(place) if place else quoted + key,) for quoted, key, place in _STEP.findall(text)]


def _step(binder: Binder, base: Expr, step: str | int) -> Expr:
    """Unlike a dot, a key does not reach across an array."""
    if isinstance(step, int):
        return call("subscript", base, literal(step))
    if base.shape.kinds & k.ARRAYS:
        base = call("as_object", base, template="{0}")
    return bind_path(binder.statement, base, [Name(step, True, checked=False)], binder.scope.depth)


def _reach(binder: Binder, node: exp.Anonymous, least: int = 2) -> Expr:
    check_count(binder, node, least, 2)
    given, steps = (
        node.expressions[0],
        _steps(binder, node.expressions[1]) if node.expressions[1:] else [],
    )
    while (
        isinstance(inner := given.unnest(), exp.Anonymous) and inner.name.lower() == "json_extract"
    ):
        check_count(binder, inner, 2)
        given, steps = inner.expressions[0], _steps(binder, inner.expressions[1]) + steps
    value = binder.bind(given)
    if value.shape.kinds == k.STRINGS:
        value = read_json(value)
    certain = takewhile(lambda choices: len(choices) == 1, steps)
    value = narrowed(value, [Name(key, True) for (key,) in certain if isinstance(key, str)])
    for choices in steps:
        found = [_step(binder, value, choice) for choice in choices]
        value = call("coalesce", *found) if found[1:] else found[0]
    return value


def bind_extract(binder: Binder, node: exp.Anonymous) -> Expr:
    return _reach(binder, node)


def bind_extract_string(binder: Binder, node: exp.Anonymous) -> Expr:
    options = (k.STRING, (0, 0), False)
    return call("cast", _reach(binder, node), options=options, template="CAST({0} AS VARCHAR)")


def bind_keys(binder: Binder, node: exp.Anonymous) -> Expr:
    return call("keys", _or_empty(binder, node, "object", {}))


def bind_length(binder: Binder, node: exp.Anonymous) -> Expr:
    return call("len", _or_empty(binder, node, "array", []))


def _or_empty(binder: Binder, node: exp.Anonymous, kind: str, empty: object) -> Expr:
    value = _reach(binder, node, 1)
    kept = call("coalesce", call(f"as_{kind}", value), literal(empty))
    return case(binder.statement, node, [(is_null(value), NULL)], kept)
