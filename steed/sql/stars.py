"""The forms of `*`: EXCLUDE, REPLACE and RENAME, and its keys as columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from steed.model.paths import closest
from steed.model.shapes import object_of, union
from steed.plan.calls import call, literal
from steed.plan.expressions import Expr, Lambda, make_field
from steed.plan.nodes import Output
from steed.sql.context import Binder
from steed.sql.dialect import Statement
from steed.sql.paths import bind_path, parameter
from steed.sql.scope import Name, Relation, match, name_of
from steed_ext import kinds as k


class Edit(NamedTuple):
    """What becomes of one key. Without a name it is left out; without a value it keeps its own."""

    name: str | None
    value: Expr | None = None


def key_of(statement: Statement, documents: Expr, key: str) -> Expr:
    return bind_path(statement, documents, [Name(key, True, checked=False)], 0)


def as_columns(statement: Statement, node: exp.Expr, outputs: Sequence[Output]) -> list[Output]:
    """The outputs, with each key of a `*` as one of its own."""
    columns = []
    for output in outputs:
        fields, others, _ = output.expr.shape.inside
        if not output.star:
            columns.append(output)
        elif others is not None:
            message = f"{output.name} has too many keys for * to stand for columns here"
            raise statement.error(node, message, "name the paths")
        else:
            columns += [Output(key, key_of(statement, output.expr, key)) for key in fields]
    return columns


def make_document(members: dict[str, Expr]) -> Expr:
    if not members:
        return literal({})
    return call("document", *members.values(), options=(tuple(members),), template="{{{all}}}")


def by_keys(statement: Statement, documents: Expr) -> Expr:
    """The documents, rebuilt from their keys if those can be listed."""
    fields, others, _ = documents.shape.inside
    if others is not None:
        return documents
    return make_document({key: key_of(statement, documents, key) for key in fields})


def edited(statement: Statement, outputs: Sequence[Output], edits: dict[str, Edit]) -> list[Output]:
    result = []
    for output in outputs:
        if not output.star:
            name, value = edits.get(output.name, Edit(output.name))
            result += [] if name is None else [Output(name, value or output.expr)]
        elif edits:
            result += _edit_documents(statement, output, edits)
        else:
            result.append(output)
    return result


def _edit_documents(statement: Statement, output: Output, edits: dict[str, Edit]) -> list[Output]:
    documents = output.expr
    fields, others, _ = documents.shape.inside
    if others is not None:
        added = (
            Output(name, value or key_of(statement, documents, key))
            for key, (name, value) in edits.items()
            if name is not None
        )
        return [output._replace(expr=_without(documents, list(edits))), *added]
    if not edits.keys() & fields.keys():
        return [output]
    members: dict[str, Expr] = {}
    for key, shape in fields.items():
        name, value = edits.get(key, Edit(key))
        if name in members:
            raise statement.error(None, f'* would have the key "{name}" twice')
        if name is not None:
            members[name] = value or make_field(shape, documents, (key,))
    return [output._replace(expr=make_document(members))] if members else []


def _without(objects: Expr, keys: list[str]) -> Expr:
    """For objects whose keys cannot be listed."""
    entries = call("entries", objects)
    entry = parameter(entries.shape.element, 0)
    key = make_field(entry.shape.field("key"), entry, ("key",))
    test = call("not", call("in", key, options=(tuple(map(literal, keys)),), template="{0}"))
    kept = call("map_from_entries", call("list_filter", entries, Lambda(test.shape, entry, test)))
    fields, others, _ = objects.shape.inside
    fields = {key: shape for key, shape in fields.items() if key not in keys}
    return replace(kept, shape=object_of(fields, others))


def expand(binder: Binder, star: exp.Star, relations: list[Relation], whole: bool) -> list[Output]:
    """The outputs of a `*` over some relations. The `whole` FROM shows each key of USING once."""
    statement = binder.statement
    statement.allow_only(star, frozenset(("except_", "replace", "rename")))
    edits = [
        {key: Edit(key if value else None, value) for key, value in r.merged.items() if whole}
        for r in relations
    ]
    given: set[tuple[int, str]] = set()

    def holders(path: list[Name]) -> list[tuple[int, str, list[Name]]]:
        """The relations that have the path's first key; the key as spelled there; and the rest."""
        aliases = [r.alias for r in relations]
        is_key = path[0].text not in aliases and any(path[0].text in r.names() for r in relations)
        alias = match(statement, path[0], aliases) if path[1:] and not is_key else None
        named = [aliases.index(alias)] if alias else []
        first, *rest = path[bool(named) :]
        found = [
            (i, key, rest)
            for i in named or range(len(relations))
            if (key := match(statement, first, relations[i].names()))
            or (relations[i].open_outputs() and (key := first.text))
        ]
        if not found:
            near = closest(first.text, [name for r in relations for name in r.names()])
            hint = f'did you mean "{near}"?' if near else ""
            raise statement.error(first.node, f'* has no key "{first.text}"', hint)
        return found

    def edit(node: exp.Expr, path: list[Name], name: str | None, value: Expr | None) -> None:
        for i, key, rest in holders(path):
            current = edits[i].get(key, Edit(key))
            if rest and name is None and current.name is not None:
                output = relations[i].names().get(key) or relations[i].open_outputs()[0]
                held = key_of(statement, output.expr, key) if output.star else output.expr
                edits[i][key] = Edit(key, _drop_inside(statement, current.value or held, rest))
            elif rest or (i, key) in given:
                raise statement.error(node, f'"{key}" can be changed only once, and as a whole')
            elif current.name is not None:
                given.add((i, key))
                edits[i][key] = Edit(None if name is None else name or key, value or current.value)

    for node in star.args.get("except_") or ():
        edit(node, _names_in(statement, node), None, None)
    for part in ("replace", "rename"):
        for node in star.args.get(part) or ():
            if not isinstance(node, exp.Alias):
                raise statement.error(node, f"{part.upper()} takes items of the form x AS name")
            if part == "replace":
                edit(node, [name_of(node.args["alias"])], "", binder.bind(node.this))
            else:
                edit(node, _names_in(statement, node.this), node.alias, None)
    pairs = zip(relations, edits, strict=True)
    return [output for r, changes in pairs for output in edited(statement, r.outputs, changes)]


def _names_in(statement: Statement, node: exp.Expr) -> list[Name]:
    parts = node.parts if isinstance(node, exp.Column | exp.Dot) else [node]
    if not all(isinstance(part, exp.Identifier) for part in parts):
        raise statement.error(node, "expected the name of a key")
    return [name_of(part) for part in parts]


def _drop_inside(statement: Statement, value: Expr, path: list[Name]) -> Expr:
    """`value` without one path below it."""
    if value.shape.kinds & k.ARRAYS:
        raise statement.error(path[0].node, "EXCLUDE cannot reach inside an array")
    objects = call("as_object", value, template="{0}")
    inner = bind_path(statement, objects, path[:1], 0)
    key = match(statement, path[0], value.shape.inside.fields) or path[0].text
    if path[1:] and value.shape.inside.others:
        raise statement.error(path[0].node, "EXCLUDE cannot reach inside keys that are data")
    change = Edit(key, _drop_inside(statement, inner, path[1:])) if path[1:] else Edit(None)
    kept = _edit_documents(statement, Output("", objects, star=True), {key: change})
    is_object = call("is", value, options=(k.OBJECTS,))
    rebuilt = kept[0].expr if kept else literal({})
    shape = union([rebuilt.shape, value.shape.only(~k.OBJECTS)])
    return replace(call("case", is_object, rebuilt, value, template="{2}"), shape=shape)
