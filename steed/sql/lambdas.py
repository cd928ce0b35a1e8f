"""Binds the calls that take lambdas, and list comprehensions."""

from collections.abc import Sequence

from sqlglot import exp

from steed.model.shapes import ANYTHING, BOOLEAN, INTEGER, NOTHING, Shape, object_of, union
from steed.plan.calls import NULL, call, condition
from steed.plan.expressions import Expr, Lambda, make_field, substitute, verbatim
from steed.sql.context import Binder
from steed.sql.functions import check_count
from steed.sql.paths import parameter


def bind_lambda(binder: Binder, names: Sequence[str], body: exp.Expr, given: Shape) -> Lambda:
    """A lambda of one value."""
    variable = parameter(given, binder.scope.depth, names[0])
    bound = binder.within(binder.scope.with_variable(names[0], variable)).bind(body)
    return Lambda(bound.shape, variable, bound)


def _bind_packed(binder: Binder, names: Sequence[str], body: exp.Expr, given: Shape) -> Lambda:
    """A lambda of several values, which come to it as the members of one object."""
    scope = binder.scope
    packed = parameter(given, scope.depth, f"({', '.join(names)})")
    members: dict[int, Expr] = {}
    for name, (key, shape) in zip(names, given.inside.fields.items(), strict=False):
        variable = parameter(shape, scope.depth, name)
        scope = scope.with_variable(name, variable)
        member = make_field(shape, packed, (key,))
        members[variable.id] = call("named", member, template=verbatim(name))
    bound = substitute(binder.within(scope).bind(body), members)
    return Lambda(bound.shape, packed, bound)


def _map_list(
    binder: Binder, arrays: Expr, names: Sequence[str], test: exp.Expr | None, body: exp.Expr | None
) -> Expr:
    """Keep the elements that pass `test`, and give `body` for each."""
    is_numbered = len(names) == 2
    if is_numbered:
        arrays = call("numbered", arrays)
    bind, element = _bind_packed if is_numbered else bind_lambda, arrays.shape.element
    if test:
        function = bind(binder, names, test, element)
        checked = Lambda(BOOLEAN, function.parameter, condition(function.body))
        arrays = call("list_filter", arrays, checked)
    if body is None and is_numbered:
        body = exp.to_identifier(names[0], quoted=True)
    return call("list_transform", arrays, bind(binder, names, body, element)) if body else arrays


def _parts(
    binder: Binder, node: exp.Anonymous, least: int, example: str
) -> tuple[list[str], exp.Expr]:
    function = node.expressions[1]
    if not isinstance(function, exp.Lambda) or len(function.expressions) - least not in (0, 1):
        raise binder.statement.error(node, f"{node.name} needs a lambda such as {example}")
    return _names(binder, function.expressions), function.this


def _names(binder: Binder, variables: Sequence[exp.Expr]) -> list[str]:
    names = [variable.name for variable in variables]
    if len(set(names)) < len(names):
        raise binder.statement.error(variables[-1], "a lambda's variables must differ")
    return names


def bind_transform(binder: Binder, node: exp.Anonymous) -> Expr:
    check_count(binder, node, 2)
    names, body = _parts(binder, node, 1, "x -> x + 1")
    return _map_list(binder, binder.bind(node.expressions[0]), names, None, body)


def bind_filter(binder: Binder, node: exp.Anonymous) -> Expr:
    check_count(binder, node, 2)
    names, test = _parts(binder, node, 1, "x -> x > 1")
    return _map_list(binder, binder.bind(node.expressions[0]), names, test, None)


def bind_comprehension(binder: Binder, node: exp.Comprehension) -> Expr:
    position = node.args.get("position")
    names = _names(binder, [node.expression, position] if position else [node.expression])
    arrays = binder.bind(node.args["iterator"])
    return _map_list(binder, arrays, names, node.args.get("condition"), node.this)


def bind_reduce(binder: Binder, node: exp.Anonymous) -> Expr:
    check_count(binder, node, 2, 3)
    names, body = _parts(binder, node, 2, "(total, x) -> total + x")
    arrays, is_seeded = binder.bind(node.expressions[0]), len(node.expressions) == 3
    seed = binder.bind(node.expressions[2]) if is_seeded else NULL
    element = arrays.shape.element

    def bind(total: Shape) -> Lambda:
        given = object_of({"total": total, "value": element, "index": INTEGER})
        return _bind_packed(binder, names, body, given)

    # The total has its first shape, or any that the lambda goes on to make of it.
    total = seed.shape if is_seeded else element
    for _ in range(3):
        function = bind(total)
        if _covers(total, function.shape):
            break
        total = union([total, function.shape])
    else:
        function = bind(ANYTHING)
    return call(
        "list_reduce",
        arrays,
        seed,
        function,
        options=(is_seeded,),
        template=f"list_reduce({{0}}, {{2}}{', {1}' * is_seeded})",
    )


def _covers(wide: Shape, narrow: Shape, depth: int = 0) -> bool:
    if wide is narrow or not narrow.kinds:
        return True
    if narrow.kinds & ~wide.kinds or depth > 8:
        return False
    fields, others, _ = narrow.inside
    pairs = [(wide.field(name), shape) for name, shape in fields.items()]
    pairs += [(wide.element, narrow.element), (wide.inside.others or NOTHING, others or NOTHING)]
    return all(_covers(*pair, depth + 1) for pair in pairs)
