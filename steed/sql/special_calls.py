"""Calls that are syntax, or that bind as something other than one function of their arguments."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from steed.plan.calls import NULL, call, fold
from steed.plan.expressions import Expr, text_of, verbatim
from steed.sql import json_paths, lambdas
from steed.sql.casts import read_json
from steed.sql.comparisons import compare
from steed.sql.context import Binder
from steed.sql.functions import arguments, case, check_count
from steed.sql.names import make_object
from steed.sql.paths import bind_path
from steed.sql.scope import Name


class Special(NamedTuple):
    bind: Callable[[Binder, exp.Anonymous], Expr]
    parameters: str
    doc: str
    aliases: tuple[str, ...] = ()


def _if(binder: Binder, node: exp.Anonymous) -> Expr:
    test, a, b = arguments(binder, node, 3)
    return case(binder.statement, node, [(test, a)], b)


def _nullif(binder: Binder, node: exp.Anonymous) -> Expr:
    a, b = arguments(binder, node, 2)
    return case(binder.statement, node, [(compare(binder.statement, node, "=", a, b), NULL)], a)


def _unnest(binder: Binder, node: exp.Anonymous) -> Expr:
    if binder.unnest is None:
        raise binder.statement.error(
            node,
            "unnest can stand only in FROM or in the select list, outside any aggregate",
            "write FROM ..., unnest(array) AS element",
        )
    return binder.unnest(node, *arguments(binder, node, 1))


def bind_list(binder: Binder, node: exp.Expr) -> Expr:
    match node.expressions:
        case [exp.Comprehension() as comprehension]:
            return lambdas.bind_comprehension(binder, comprehension)
    return fold(call("array", *map(binder.bind, node.expressions)))


def _members(binder: Binder, pairs: Iterable[tuple[str, exp.Expr]]) -> dict[str, Expr]:
    members = {}
    for name, value in pairs:
        if name in members:
            raise binder.statement.error(value.parent, f'the key "{name}" is repeated')
        members[name] = binder.bind(value)
    return members


def _named(binder: Binder, node: exp.Expr) -> tuple[str, exp.Expr]:
    """`name := value`; or a path, which its last key names."""
    if isinstance(node, exp.PropertyEQ | exp.Kwarg):
        if not isinstance(node.this, exp.Literal | exp.Identifier | exp.Var | exp.Column):
            raise binder.statement.unsupported(node.this, "a computed key")
        return node.this.name, node.expression
    if not isinstance(node, exp.Column | exp.Dot | exp.Identifier):
        raise binder.statement.error(node, "a member needs a name, as in name := value")
    return node.name, node


def bind_object(binder: Binder, node: exp.Expr) -> Expr:
    return fold(make_object(_members(binder, (_named(binder, n) for n in node.expressions))))


def _key(binder: Binder, node: exp.Expr) -> str:
    if (key := text_of(binder.bind(node))) is None:
        hint = "object[key] reads a computed key, and map_from_entries makes one"
        raise binder.statement.error(node, "the key must be a constant string", hint)
    return key


def _json_object(binder: Binder, node: exp.Anonymous) -> Expr:
    if len(node.expressions) % 2:
        raise binder.statement.error(node, "json_object takes a value after each key")
    keys = (_key(binder, key) for key in node.expressions[::2])
    return fold(make_object(_members(binder, zip(keys, node.expressions[1::2], strict=True))))


def _struct_extract(binder: Binder, node: exp.Anonymous) -> Expr:
    check_count(binder, node, 2)
    base, key = node.expressions
    step = Name(_key(binder, key), False, key)
    return bind_path(binder.statement, binder.bind(base), [step], binder.scope.depth)


def _with_members(replaces: bool, binder: Binder, node: exp.Anonymous) -> Expr:
    check_count(binder, node, 2, None)
    members = _members(binder, (_named(binder, member) for member in node.expressions[1:]))
    slots = "".join(f", {verbatim(name)} := {{{i}}}" for i, name in enumerate(members, 1))
    return call(
        "with members",
        binder.bind(node.expressions[0]),
        *members.values(),
        options=(tuple(members), replaces),
        template=f"{node.name.lower()}({{0}}{slots})",
    )


# By the headings of the reference page.
SPECIAL_TOPICS: dict[str, dict[str, Special]] = {
    "Any kind": {
        "if": Special(_if, "test, a, b", "`a` if the test is true, else `b`."),
        "nullif": Special(_nullif, "a, b", "NULL if the two are equal, else `a`."),
    },
    "Lists": {
        "unnest": Special(_unnest, "list", "A row for each element."),
        "list_value": Special(
            bind_list, "x, ...", "`[x, ...]`.", ("list_pack", "array_value", "json_array")
        ),
        "list_transform": Special(
            lambdas.bind_transform,
            "list, x -> ...",
            "The lambda's result for each element. `(x, i) -> ...` also has the position, from 1.",
            ("list_apply", "array_transform", "array_apply", "apply"),
        ),
        "list_filter": Special(
            lambdas.bind_filter,
            "list, x -> ...",
            "The elements for which the lambda is true. It too may take a position.",
            ("array_filter", "filter"),
        ),
        "list_reduce": Special(
            lambdas.bind_reduce,
            "list, (total, x) -> ...[, first]",
            "Folds a list from the left, starting from `first` or from its first element.",
            ("array_reduce", "reduce"),
        ),
    },
    "Objects and JSON": {
        "struct_pack": Special(bind_object, "key := x, ...", "`{'key': x, ...}`."),
        "json_object": Special(_json_object, "'key', x, ...", "`{'key': x, ...}`."),
        "struct_extract": Special(_struct_extract, "object, 'key'", "`object.key`."),
        "struct_insert": Special(
            partial(_with_members, False),
            "object, key := x, ...",
            "The object with more members, under keys that it lacks.",
        ),
        "struct_update": Special(
            partial(_with_members, True),
            "object, key := x, ...",
            "The object with members added or replaced.",
        ),
        "json": Special(
            lambda binder, node: read_json(arguments(binder, node, 1)[0]),
            "text",
            "The value that JSON text spells, which takes any path. Other kinds stay as they are.",
        ),
        "json_extract": Special(
            json_paths.bind_extract,
            "x, path",
            "The value at a key, a position, `'$.a[0]'` or `'/a/0'`; also `x -> path`."
            " If `x` holds only strings, they are first read as JSON.",
            ("json_extract_path",),
        ),
        "json_extract_string": Special(
            json_paths.bind_extract_string,
            "x, path",
            "As `json_extract`, cast to a string; also `x ->> path`.",
            ("json_extract_path_text",),
        ),
        "json_keys": Special(
            json_paths.bind_keys,
            "x[, path]",
            "The keys of the object there, sorted; none for another kind.",
        ),
        "json_array_length": Special(
            json_paths.bind_length,
            "x[, path]",
            "The length of the array there; 0 for another kind.",
        ),
    },
}
SPECIAL_CALLS = {
    alias: special
    for topic in SPECIAL_TOPICS.values()
    for name, special in topic.items()
    for alias in (name, *special.aliases)
}


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    special = SPECIAL_CALLS.get(node.name.lower())
    return special.bind(binder, node) if special else None
