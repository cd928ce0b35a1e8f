"""Binds comparisons, and refuses those that the tree shows could only mislead."""

import re
from collections.abc import Sequence

from sqlglot import exp

from steed.model.kinds import TYPE_NAMES, domains_of, join_words
from steed.model.messages import stored_name
from steed.model.paths import closest
from steed.model.shapes import TYPE_NAME, union
from steed.plan.calls import call, connect, literal
from steed.plan.expressions import (
    ELEMENT_OF,
    Call,
    Column,
    Expr,
    Literal,
    show,
    text_of,
    verbatim,
    wrapped,
)
from steed.sql.dialect import Statement
from steed.sql.intervals import spelled
from steed.sql.time_operands import Site, cast_to, how_to_get
from steed_ext import kinds as k

MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TIME_OF_DAY = re.compile(r"(\d{4}-\d\d-\d\d)([ T])\d\d")


def compare(statement: Statement, node: exp.Expr, sign: str, a: Expr, b: Expr) -> Expr:
    if isinstance(a, Literal) and not isinstance(b, Literal) and sign in MIRRORED:
        a, b, sign = b, a, MIRRORED[sign]
    a, b = comparable(statement, node, sign, a, b)
    return call(sign, a, b, options=_other_spelling(a, b) if sign in MIRRORED else ())


def _other_spelling(a: Expr, b: Expr) -> tuple[str, ...]:
    """As text, '2020-01-01 12:00' comes before each time of that day that is written with T."""
    time = _TIME_OF_DAY.match(text_of(b) or "")
    if not (time and a.shape.kinds & k.STRINGS) or (isinstance(a, Call) and a.name == "as_string"):
        return ()
    return (time[1] + ("T" if time[2] == " " else " "),)


def comparable(
    statement: Statement, node: exp.Expr, sign: str, a: Expr, b: Expr
) -> tuple[Expr, Expr]:
    """The two sides, each literal read as the other side needs it."""
    a, b = _beside(statement, node, a, b), _beside(statement, node, b, a)
    if sign not in ("<", "<=", ">", ">="):
        a, b = _enum_value(statement, node, a, b), _enum_value(statement, node, b, a)
    _check_can_hold(statement, node, sign, a, [b])
    if sign[0] in "<>" and sign != "<>":
        check_orderable(statement, node, a)
        check_orderable(statement, node, b)
    return a, b


def compare_rows(
    statement: Statement, node: exp.Expr, sign: str, a: Sequence[Expr], b: Sequence[Expr]
) -> Expr:
    """Member by member. As in a list, NULL equals itself and comes after every value."""
    if len(a) != len(b) or not a:
        raise statement.error(node, f"a row of {len(a)} cannot be compared with one of {len(b)}")
    if sign == "<>":
        return call("not", compare_rows(statement, node, "=", a, b))
    pairs = [comparable(statement, node, sign, *pair) for pair in zip(a, b, strict=True)]
    if sign not in MIRRORED or sign == "=":
        if any(isinstance(side, Literal) for pair in pairs for side in pair):
            return connect("and", [call("not distinct", *pair) for pair in pairs])
        sign = "="  # As one equality, it can be the key of a join.
    sides = (call("array", *side, template="({all})") for side in zip(*pairs, strict=True))
    return call(sign, *sides)


def is_in(statement: Statement, node: exp.Expr, value: Expr, choices: Sequence[Expr]) -> Expr:
    choices = [_beside(statement, node, choice, value) for choice in choices]
    choices = [_enum_value(statement, node, choice, value) for choice in choices]
    _check_can_hold(statement, node, "=", value, choices)
    constants = tuple(choice for choice in choices if isinstance(choice, Literal))
    tests = [call("=", value, choice) for choice in choices if not isinstance(choice, Literal)]
    if constants:
        listed = ", ".join(c.text for c in constants[:10]) + ", ..." * (len(constants) > 10)
        template = f"({{0}} IN ({verbatim(listed)}))"
        tests.insert(0, call("in", value, options=(constants,), template=template))
    return connect("or", tests)


def check_orderable(statement: Statement, node: exp.Expr, expr: Expr) -> None:
    shape = expr.shape.flattened if expr.shape.kinds == k.ARRAYS else expr.shape
    if shape.twitter_dates and shape.kinds & k.STRINGS:
        path = show(expr)
        if shape is not expr.shape:
            expr = Column(shape, 0, ELEMENT_OF + path)
        cast = wrapped(expr, "CAST({} AS TIMESTAMP)")
        raise statement.error(
            node,
            f"{path} holds dates like 'Wed Oct 10 20:19:24 +0000 2018', which sort wrongly as text",
            f"write {cast}, or {wrapped(expr, 'as_string({})')} to order them as text",
        )


def as_alternatives(statement: Statement, node: exp.Expr, values: Sequence[Expr]) -> list[Expr]:
    """The branches of a CASE or a coalesce: among times, a string literal is a time."""
    others = union(value.shape for value in values if not _is_text(value))
    if domains_of(others.kinds) not in (k.TIMES, k.INTERVALS):
        return list(values)
    times = [_beside(statement, node, value, Expr(others)) for value in values]
    if others.kinds != 1 << k.DATE:
        return times
    return [
        cast_to(k.DATE, time) if _is_text(value) else time
        for value, time in zip(values, times, strict=True)
    ]


def _is_text(expr: Expr) -> bool:
    return text_of(expr) is not None


def _beside(statement: Statement, node: exp.Expr, expr: Expr, other: Expr) -> Expr:
    """A string literal as what `other` needs: a time, an interval, or the name of a kind."""
    if not (isinstance(expr, Literal) and isinstance(expr.value, str)):
        return expr
    if other.shape is TYPE_NAME and expr.value not in TYPE_NAMES:
        words = join_words([f"'{name}'" for name in TYPE_NAMES], "or")
        raise statement.error(node, f"typeof never gives {expr.text}", f"it gives {words}")
    if other.shape.kinds == k.INTERVALS:
        return spelled(Site(statement, node, "INTERVAL"), expr.value)
    if domains_of(other.shape.kinds) != k.TIMES:
        return expr
    for kind in (k.NANOTIME, k.TIMESTAMP):  # The finer, if it reaches.
        if isinstance(time := cast_to(kind, expr), Literal):
            return time
    raise statement.error(node, f"{expr.text} is not a time", "write '2018-10-10 20:19:24'")


def _enum_value(statement: Statement, node: exp.Expr, expr: Expr, other: Expr) -> Expr:
    """A literal beside a Protobuf enum: an alias or a number, as the name that is stored."""
    values = other.shape.enum
    if not (values and isinstance(expr, Literal) and type(expr.value) in (str, int)):
        return expr
    if isinstance(expr.value, str) and expr.value not in values:
        ending = (name for name in values if name.endswith(f"_{expr.value.upper()}"))
        near = next(ending, None) or closest(expr.value, values)
        listed = ", ".join(list(values)[:20]) + ", ..." * (len(values) > 20)
        hint = f"did you mean '{near}'?" if near else f"it has {listed}"
        raise statement.error(node, f"{show(other)} has no value {expr.text}", hint)
    name = stored_name(values, values.get(expr.value, expr.value))
    return expr if name is None else literal(name)


def _check_can_hold(
    statement: Statement, node: exp.Expr, sign: str, a: Expr, others: Sequence[Expr]
) -> None:
    ours = domains_of(a.shape.kinds)
    if not ours or not others or any(not b.shape.kinds or b.shape.kinds & ours for b in others):
        return
    b = others[0]
    held = [
        f"{show(side)} holds only {side.shape.describe()}"
        for side in (a, b)
        if not isinstance(side, Literal)
    ]
    raise statement.error(
        node,
        f"{show(a)} cannot be compared with {show(b)}: {join_words(held) or 'their kinds differ'}",
        _way_out(sign, a, b),
    )


def _way_out(sign: str, a: Expr, b: Expr) -> str:
    if b.shape.kinds & k.ARRAYS:
        return f"to test its elements, write {show(a)} {sign} ANY({show(b)})"
    if a.shape.kinds & k.ARRAYS:
        return f"to test its elements, write {show(b)} {MIRRORED.get(sign, '=')} ANY({show(a)})"
    if a.shape.kinds & k.BLOBS:
        return f"write bytes as unhex('0A1B'), or compare {wrapped(a, 'hex({})')}"
    if k.INTERVALS in (a.shape.kinds, b.shape.kinds):
        return how_to_get(k.INTERVALS, b if a.shape.kinds == k.INTERVALS else a)
    if a.shape.enum and b.shape.kinds & k.NUMBERS:
        return f"an enum reads as names, such as {literal(next(iter(a.shape.enum))).text}"
    if b.shape.kinds & k.STRINGS and not isinstance(b, Literal):
        a, b = b, a
    if a.shape.kinds & k.STRINGS and not b.shape.kinds & k.OBJECTS:
        kinds = b.shape.kinds
        target = "BOOLEAN" if kinds & k.BOOLEANS else "TIMESTAMP" if kinds & k.TIMES else "BIGINT"
        cast = wrapped(a, f"TRY_CAST({{}} AS {'DOUBLE' if kinds >> k.FLOAT & 1 else target})")
        quoted = isinstance(b, Literal) and sign in ("=", "<>")
        return f"write {literal(show(b)).text} in quotes, or {cast}" if quoted else f"write {cast}"
    if _is_text(b) and not a.shape.kinds & k.OBJECTS:
        if isinstance(cast_to(k.DATE, b), Literal):
            return f"{show(a)} is no time; if it counts from 1970, compare it with such a number"
        return f"leave out the quotes, or write {wrapped(a, 'CAST({} AS VARCHAR)')}"
    return "compare values of one kind; CAST converts, and a path reaches inside an object"
