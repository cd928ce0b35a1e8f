"""Finds what the first steps of a path stand for."""

from collections.abc import Sequence

from steed.model.paths import quote
from steed.plan.calls import call, literal
from steed.plan.expressions import Expr, Literal, verbatim
from steed.plan.nodes import Output
from steed.sql.dialect import Statement
from steed.sql.paths import Step, Subscript, bind_path, keys_in
from steed.sql.scope import Name, Relation, Scope, ambiguous, find_output, match
from steed.sql.suggestions import did_you_mean, suggest


def make_object(members: dict[str, Expr]) -> Expr:
    slots = (f"{verbatim(repr(name))}: {{{i}}}" for i, name in enumerate(members))
    template = "{{" + ", ".join(slots) + "}}"
    return call("object", *members.values(), options=(tuple(members),), template=template)


def bind_known(statement: Statement, scope: Scope, steps: Sequence[Step]) -> Expr | None:
    """The path, if it starts with a lambda's variable, a relation, or a key that one has held."""
    first = steps[0]
    assert isinstance(first, Name)
    if scope.variables and (variable := match(statement, first, scope.variables)):
        return bind_path(statement, scope.variables[variable], steps[1:], scope.depth)
    relation = scope.relation(statement, first)
    # Only in its own case does an alias hide a key.
    is_alias = relation is not None and relation.alias == first.text
    if not is_alias and scope.merged and (key := match(statement, first, scope.merged)):
        return bind_path(statement, scope.merged[key], steps[1:], scope.depth)
    if not is_alias and (found := find_output(statement, first, scope.relations)):
        owner = next(r for r in scope.relations if found in r.outputs)
        return _bind_output(statement, scope, owner, found, steps)
    if relation is None:
        return None
    if relation.is_series and [getattr(s, "text", None) for s in steps[1:]] in ([], [first.text]):
        return relation.outputs[0].expr
    if relation.documents is not None:
        holder = "" if relation.is_value else relation.describe()
        return bind_path(statement, relation.documents, steps[1:], scope.depth, holder)
    if len(steps) > 1 and isinstance(steps[1], Name):
        if found := find_output(statement, steps[1], [relation]):
            return _bind_output(statement, scope, relation, found, steps[1:])
        if steps[1].checked:
            return bind_unknown(statement, Scope([relation], depth=scope.depth), steps[1:])
    return bind_path(statement, _row_of(statement, scope, relation, first), steps[1:], scope.depth)


def bind_outer(statement: Statement, scope: Scope, steps: Sequence[Step]) -> Expr | None:
    """The path, if it starts with something that a query around this one knows."""
    correlation, first = scope.around.correlation, steps[0]
    if correlation is None:
        return None
    assert isinstance(first, Name)
    outer = correlation.scope
    # A computed subscript may read this query's rows, so it must be applied here.
    computed = (isinstance(s, Subscript) and not isinstance(s.key, Literal) for s in steps)
    size = 1 if any(computed) else len(steps)
    outputs = [output for relation in scope.relations for output in relation.open_outputs()]
    if any(output.expr.shape.inside.others for output in outputs) and not _is_alias(outer, first):
        return None  # It may be one of this query's overflow keys.
    value = bind_known(statement, outer, steps[:size]) or bind_outer(statement, outer, steps[:size])
    if value is None and not outputs and any(r.open_outputs() for r in outer.relations):
        value = bind_unknown(statement, outer, steps[:size])
    return value and bind_path(statement, correlation.capture(value), steps[size:], scope.depth)


def _is_alias(scope: Scope, name: Name) -> bool:
    correlation = scope.around.correlation
    if any(relation.alias == name.text for relation in scope.relations):
        return True
    return correlation is not None and _is_alias(correlation.scope, name)


def bind_unknown(statement: Statement, scope: Scope, steps: Sequence[Step]) -> Expr:
    """A path whose first key no relation is known to have: missing, in overflow, or a mistake."""
    first = steps[0]
    assert isinstance(first, Name)
    candidates = [(r, output) for r in scope.relations for output in r.open_outputs()]
    holding = [pair for pair in candidates if pair[1].expr.shape.inside.others is not None]
    if len(holding) > 1:
        raise ambiguous(statement, first, [relation for relation, _ in holding])
    if candidates:
        return _bind_output(statement, scope, *(holding or candidates)[0], steps)

    outputs = [output for relation in scope.relations for output in relation.outputs]
    others = [*scope.aliases, *scope.variables, *(o.name for o in outputs if not o.star)]
    suggestion = suggest(keys_in(steps), [o.expr.shape for o in outputs if o.star], others)
    hints = [did_you_mean(suggestion)] if suggestion else []
    if first.exact and len(steps) == 1:
        hints.append(f"a string takes single quotes, as in {literal(first.text).text};")
    tables = [relation for relation in scope.relations if relation.outputs[0].star]
    if tables and tables[0].alias:
        key = literal(first.text).text
        hints.append(f"{quote(tables[0].alias)}[{key}] reads a key that may not be there")
    if len(scope.relations) == 1:
        message = f'{scope.relations[0].describe()} has no field "{first.text}"'
    else:
        message = f'there is no field "{first.text}"'
    raise statement.error(first.node, message, " ".join(hints))


def _bind_output(
    statement: Statement, scope: Scope, relation: Relation, output: Output, steps: Sequence[Step]
) -> Expr:
    if output.star:
        return bind_path(statement, output.expr, steps, scope.depth, relation.describe())
    return bind_path(statement, output.expr, steps[1:], scope.depth)


def _row_of(statement: Statement, scope: Scope, relation: Relation, name: Name) -> Expr:
    """A subquery's row as one object."""
    if any(output.star and output.expr.shape.inside.others for output in relation.outputs):
        raise statement.error(name.node, f"{name.text} has too many keys to be read as one value")
    return make_object(
        {
            key: bind_path(statement, o.expr, [Name(key, True)], scope.depth) if o.star else o.expr
            for key, o in relation.names().items()
        }
    )
