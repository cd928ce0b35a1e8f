"""Binds calls by name: the scalar functions of the registry."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.kinds import plural
from steed.model.paths import closest
from steed.plan.calls import call, condition, fold, literal
from steed.plan.expressions import ELEMENT_OF, Expr, Literal, show, verbatim
from steed.plan.functions import ALIASES, FUNCTIONS
from steed.sql.comparisons import as_alternatives, check_orderable, comparable, is_in
from steed.sql.context import Binder
from steed.sql.dialect import Statement
from steed.sql.literals import round_exactly
from steed.sql.paths import parameter
from steed_ext import kinds as k

# What comes before the argument of a call that has only one.
_FIRST_DEFAULTS = {"log": 10, "range": 0, "generate_series": 0}

# Functions of DuckDB's whose work is done in another way here.
_INSTEAD = {
    "columns": "COLUMNS is not supported; write * with EXCLUDE, or name the paths",
    "json_type": "write typeof(x)",
    "json_exists": "write x IS NOT MISSING",
    "json_structure": "SUMMARIZE gives each path with its kinds",
    "json_each": "write unnest(entries(x))",
    "json_group_array": "write list(x)",
    "json_group_object": "write map_from_entries(list({'key': k, 'value': v}))",
    "map_values": "write list_transform(entries(x), e -> e.value)",
    "cardinality": "write len(x), or for an object len(keys(x))",
    "generate_subscripts": "write FROM ..., unnest(x) WITH ORDINALITY AS u(item, n)",
    "list_zip": "write list_transform(a, (x, i) -> [x, list_extract(b, i)])",
    "regexp_split_to_table": "write unnest(regexp_split_to_array(text, pattern))",
    "row": "write {'a': x, 'b': y}",
}


def case(
    statement: Statement, node: exp.Expr, branches: Sequence[tuple[Expr, Expr]], default: Expr
) -> Expr:
    *values, default = as_alternatives(statement, node, [*(v for _, v in branches), default])
    tests = (condition(test) for test, _ in branches)
    operands = [operand for pair in zip(tests, values, strict=True) for operand in pair]
    whens = " ".join(f"WHEN {{{i}}} THEN {{{i + 1}}}" for i in range(0, len(operands), 2))
    return call("case", *operands, default, template=f"CASE {whens} ELSE {{{len(operands)}}} END")


def bind_call(binder: Binder, node: exp.Anonymous, others: Sequence[str]) -> Expr:
    shown = node.name.lower()
    name = ALIASES.get(shown, shown)
    function = FUNCTIONS.get(name)
    if function is None or not function.doc:
        known = [*(n for n, f in FUNCTIONS.items() if f.doc), *others, *ALIASES]
        near = closest(name, known, likeness=0.75)
        hint = f"did you mean {near}?" if near else "docs/functions.md lists the functions"
        hint = _INSTEAD.get(name, hint)
        raise binder.statement.error(node, f"there is no function {name}", hint)
    count = len(function.accepts) + len(function.fixed)
    least = count - len(function.defaults) - (name in _FIRST_DEFAULTS)
    check_count(binder, node, least, None if function.variadic else count)
    return apply(binder.statement, node, name, list(map(binder.bind, node.expressions)), shown)


def apply(
    statement: Statement, node: exp.Expr, name: str, args: list[Expr], shown: str = ""
) -> Expr:
    """A call of the registry's function `name` on arguments as they are written."""
    function = FUNCTIONS[name]
    if function.for_lists and _are_lists(name, args):
        return apply(statement, node, function.for_lists, args, shown)
    if name == "round" and (rounded := round_exactly(*args)):
        return rounded
    if name == "list_contains" and not isinstance(args[1], Literal):
        listed = args[0].value if isinstance(args[0], Literal) else None
        if type(listed) is list and (choices := [literal(v) for v in listed if v is not None]):
            return is_in(statement, node, args[1], choices)
    args = _adjusted(statement, node, name, args)
    written = len(args)
    if (lacking := len(function.accepts) + len(function.fixed) - len(args)) > 0:
        args = [*args, *map(literal, function.defaults[-lacking:])]

    options: list[object] = []
    slots = []
    for i, arg in enumerate(args):
        if i not in function.fixed:
            slots.append(f"{{{i - len(options)}}}")
        elif isinstance(arg, Literal):
            options.append(tuple(arg.value) if isinstance(arg.value, list) else arg.value)
            slots.append(verbatim(arg.text))
        else:
            message = f"argument {i + 1} of {shown or name} must be a constant"
            raise statement.error(node, message)
    template = f"{shown or name}({', '.join(slots[:written])})"
    args = [arg for i, arg in enumerate(args) if i not in function.fixed]
    if function.check:
        try:
            function.check(*options, *args)
        except QueryError as error:
            raise statement.error(node, error.message, error.hint) from None
    bound = call(name, *args, options=tuple(options), template=function.template or template)
    return bound if name == "typeof" else fold(bound)


def _are_lists(name: str, args: Sequence[Expr]) -> bool:
    """Whether one is sure to be a list, and the rest may be."""
    if name == "contains":  # Only a list can contain what is no string.
        holder, part = (arg.shape.kinds for arg in args)
        return holder == k.ARRAYS or (not holder & k.STRINGS and not part & k.STRINGS)
    kinds = [arg.shape.kinds for arg in args if arg.shape.kinds]
    return k.ARRAYS in kinds and all(kind & k.ARRAYS for kind in kinds)


def _adjusted(statement: Statement, node: exp.Expr, name: str, args: list[Expr]) -> list[Expr]:
    """The arguments, for the few functions that read or check them in their own way."""
    if name in _FIRST_DEFAULTS and len(args) == 1:
        return [literal(_FIRST_DEFAULTS[name]), *args]
    if name == "regexp_extract" and len(args) == 3 and args[2].shape.kinds == k.STRINGS:
        return [*args[:2], literal(0), args[2]]
    if name in ("greatest", "least"):
        for arg in args:
            check_orderable(statement, node, arg)
    if name in ("coalesce", "greatest", "least"):
        return as_alternatives(statement, node, args)
    if name in ("list_sort", "list_reverse_sort"):
        check_orderable(statement, node, _element_of(args[0]))
    if name in ("list_contains", "list_position"):
        return [args[0], comparable(statement, node, "=", _element_of(args[0]), args[1])[1]]
    return args


def _element_of(arrays: Expr) -> Expr:
    return parameter(arrays.shape.element, 0, ELEMENT_OF + show(arrays))


def check_count(binder: Binder, node: exp.Anonymous, least: int, most: int | None = 0) -> None:
    """Exactly `least` arguments, unless there is a `most`; None is no limit."""
    given = len(node.expressions)
    if given < least or (most is not None and given > max(least, most)):
        wanted = plural(max(least, most or 0), "argument")
        lead = "at least " if most is None else f"{least} to " if most > least else ""
        raise binder.statement.error(node, f"{node.name.lower()} takes {lead}{wanted}, not {given}")


def arguments(binder: Binder, node: exp.Anonymous, count: int) -> list[Expr]:
    check_count(binder, node, count)
    return [binder.bind(arg) for arg in node.expressions]
