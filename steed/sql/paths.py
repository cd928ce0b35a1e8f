"""Binds the steps of a path: keys, subscripts, slices, and the arrays that they cross."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.paths import quote
from steed.model.shapes import Shape
from steed.plan.calls import call, literal
from steed.plan.expressions import Call, Column, Expr, Lambda, make_field, show, verbatim
from steed.plan.terms import is_volatile
from steed.sql.dialect import Statement
from steed.sql.scope import Name, match
from steed.sql.suggestions import did_you_mean, suggest
from steed_ext import kinds as k

END = 2**31 - 1  # Where a slice without an end stops.


class Subscript(NamedTuple):
    key: Expr
    node: exp.Expr


class Slice(NamedTuple):
    first: int
    last: int
    node: exp.Expr


class Each(NamedTuple):
    """`[*]`"""


Step = Name | Subscript | Slice | Each


def parameter(shape: Shape, depth: int, text: str = "element") -> Column:
    """A lambda's parameter. Its ID depends on depth alone, so that like lambdas are equal."""
    return Column(shape, -2 - depth, text)


def keys_in(steps: Sequence[Step]) -> list[str]:
    return [step.text for step in steps if isinstance(step, Name)]


def bind_path(
    statement: Statement, base: Expr, steps: Sequence[Step], depth: int, holder: str = ""
) -> Expr:
    """`holder` names the table in errors, if `base` is its documents."""
    shape = base.shape
    resolved: list[Step] = []
    crosses = False
    for step in steps:
        if isinstance(step, Name):
            crosses = crosses or bool(shape.kinds & k.ARRAYS)
            shape = shape.flattened
            spelled = match(statement, step, shape.inside.fields, bool(shape.inside.others))
            if spelled is None and step.checked and not shape.is_open:
                raise _never_held(statement, base, resolved, steps[len(resolved) :], shape, holder)
            step = Name(step.text if spelled is None else spelled, True)
            shape = shape.field(step.text)
        elif isinstance(step, Subscript):
            _check_subscript(statement, shape, step, show(base) + _show_steps(resolved))
            if shape.has_integer_keys:
                key = call("cast", step.key, options=(k.STRING, (0, 0), False), template="{0}")
                step = step._replace(key=key)
            shape = call("subscript", Expr(shape), step.key).shape
        elif isinstance(step, Slice):
            _check_not_string(statement, shape, step.node, show(base) + _show_steps(resolved))
        else:
            crosses = True
            shape = shape.element
        resolved.append(step)
    if crosses and is_volatile(base):  # The branches for arrays and objects must see one value.
        once = parameter(base.shape, depth)
        body = _follow(once, resolved, depth + 1)
        mapped = call("map", call("array", base), Lambda(body.shape, once, body))
        path: Expr = call("subscript", mapped, literal(0))
    else:
        path = _follow(base, resolved, depth)
    if crosses and isinstance(path, Call):
        text = _show_steps(resolved)
        text = text.removeprefix(".") if holder else show(base) + text
        return replace(path, template=verbatim(text))
    return path


def _follow(base: Expr, steps: Sequence[Step], depth: int) -> Expr:
    for i, step in enumerate(steps):
        if isinstance(step, Each):
            return _map_over(base, base.shape.element, steps[i + 1 :], depth)
        if isinstance(step, Subscript):
            base = _subscript(base, step.key)
        elif isinstance(step, Slice):
            base = call("slice", base, options=step[:2], template="{0}" + _show_steps([step]))
        elif not base.shape.kinds & k.ARRAYS:
            parent, base = base, make_field(base.shape.field(step.text), base, (step.text,))
            if base.shape.declared_default is not None:
                base = call("or default", base, parent, literal(base.shape.declared_default))
        elif base.shape.kinds & k.OBJECTS and isinstance([*steps, step][i + 1], Name):
            base = call("step", base, options=(step.text,))
        else:
            items = call("flat", base) if base.shape.element.kinds & k.ARRAYS else base
            mapped = _map_over(items, base.shape.element.flattened, steps[i:], depth)
            if not base.shape.kinds & k.OBJECTS:
                return mapped
            # Some rows hold an array here and some an object, and only the first give a list.
            direct = _follow(call("as_object", base), steps[i:], depth)
            return call("case", call("is", base, options=(k.ARRAYS,)), mapped, direct)
    return base


def _subscript(base: Expr, key: Expr) -> Expr:
    value = call("subscript", base, key)
    fields = base.shape.inside.fields if key.shape.kinds & k.STRINGS else {}
    defaults = {n: s.declared_default for n, s in fields.items() if s.declared_default is not None}
    if not defaults:
        return value
    return call("or default", value, base, call("subscript", literal(defaults), key))


def _map_over(arrays: Expr, element: Shape, steps: Sequence[Step], depth: int) -> Expr:
    if steps:
        variable = parameter(element, depth)
        body = _follow(variable, steps, depth + 1)
        arrays = call("map", arrays, Lambda(body.shape, variable, body))
    return call("flat", arrays)


def _show_steps(steps: Sequence[Step]) -> str:
    text = ""
    for step in steps:
        if isinstance(step, Name):
            text += f".{quote(step.text)}"
        elif isinstance(step, Subscript):
            text += f"[{show(step.key)}]"
        elif isinstance(step, Slice):
            text += f"[{step.first}:{'' if step.last == END else step.last}]"
        else:
            text += "[*]"
    return text


def _check_subscript(statement: Statement, shape: Shape, step: Subscript, path: str) -> None:
    if step.key.shape.kinds & k.NUMBERS:
        _check_not_string(statement, shape, step.node, path)
    if step.key.shape.kinds and not step.key.shape.kinds & (k.STRINGS | 1 << k.INTEGER):
        raise statement.error(step.node, "a subscript must be an integer or a string")


def _check_not_string(statement: Statement, shape: Shape, node: exp.Expr, path: str) -> None:
    if shape.kinds & k.STRINGS and not shape.kinds & k.ARRAYS:
        raise statement.error(
            node,
            f"{path} holds strings, and brackets count only the elements of arrays",
            f"use substring({path}, start, length), which counts from 1",
        )


def _never_held(
    statement: Statement,
    base: Expr,
    before: list[Step],
    rest: Sequence[Step],
    shape: Shape,
    holder: str,
) -> QueryError:
    step = rest[0]
    assert isinstance(step, Name)
    parent = show(base) + _show_steps(before)
    if holder:
        parent = _show_steps(before).removeprefix(".") or parent
    prefix = f"{parent}." if before or not holder else ""
    suggestion = suggest(keys_in(rest), [shape])
    hints = [did_you_mean(prefix + suggestion)] if suggestion else []
    if not shape.kinds & k.OBJECTS:
        hints = [f"{parent} holds only {shape.describe()};"]
    hints.append(f"{parent}[{literal(step.text).text}] reads a key that may not be there")
    return statement.error(
        step.node, f'{holder or "the value"} has no field "{prefix}{step.text}"', " ".join(hints)
    )
