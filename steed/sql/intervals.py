"""Binds intervals, and arithmetic on them and on times."""

from datetime import timedelta

from sqlglot import exp

from steed.plan.calls import literal
from steed.plan.expressions import Expr, Literal, show, text_of, verbatim
from steed.plan.functions.function import INTEGERS
from steed.plan.functions.times import FUNCTIONS, TEMPORAL, operator_shape
from steed.sql.context import Binder
from steed.sql.dialect import to_sql
from steed.sql.literals import number_literal
from steed.sql.time_operands import (
    NO_TIME,
    Months,
    Site,
    described,
    folded,
    how_to_get,
    interval_from,
    months_in,
    read_as,
)
from steed_ext import civil
from steed_ext import kinds as k

_UNITS = "year, quarter, month, week, day, hour, minute, second, millisecond or microsecond"


def unit_named(site: Site, name: str) -> int:
    unit = civil.PARTS.get(name.lower(), -1)
    if not civil.MICROSECONDS <= unit <= civil.MILLENNIA:
        raise site.error(f"{site.name} has no unit '{name.lower()}'", f"use {_UNITS}")
    return unit


def spelled(site: Site, text: str) -> Expr:
    if (interval := interval_from(text)) is None:
        hint = "write it as '1 day 2 hours' or '02:30:00', and shorter than 292,000 years"
        raise site.error(f"{literal(text).text} is not an interval", hint)
    return interval


def bind_interval(binder: Binder, node: exp.Interval) -> Expr:
    site, unit = Site(binder.statement, node, "INTERVAL"), node.args.get("unit")
    if unit is not None and not isinstance(unit, exp.Var):
        raise binder.statement.unsupported(node)
    count = binder.bind(node.this)
    text = text_of(count)
    if unit is None:
        if text is None:
            raise site.error(f"{to_sql(node)} needs a unit", "write INTERVAL (n) DAY")
        return spelled(site, text)
    if node.args.get("fraction_in_string"):  # `INTERVAL '1.5 days'` keeps its half day.
        return spelled(site, f"{text} {unit.name.lower()}")
    if text is not None:
        count = number_literal(text)
    written = f"INTERVAL {text or f'({show(count)})'} {unit.name}"
    part, count = unit_named(site, unit.name), site.operand(count, k.NUMBERS)
    if part not in (civil.SECONDS, civil.MILLISECONDS) and count.shape.kinds != INTEGERS:
        count = folded("whole number", count)  # As in DuckDB, `INTERVAL 1.5 DAY` is one day.
    return counted(site, count, part, written)


def counted(site: Site, count: Expr, unit: int, text: str) -> Expr:
    count = site.operand(count, INTEGERS if unit > civil.WEEKS else k.NUMBERS)
    size = civil.unit_size(unit)
    if unit > civil.WEEKS:
        return Months(folded("*", count, literal(size)), NO_TIME).bound(text)
    return folded("time *", count, literal(timedelta(microseconds=size)), template=verbatim(text))


def is_forward(interval: Expr) -> bool:
    """Whether this is a constant interval, with months or without, that has no negative part."""
    parts = months_in(interval) or (literal(0), interval)
    return interval.shape.kinds == k.INTERVALS and all(
        isinstance(part, Literal) and part.value is not None and part.value >= zero
        for part, zero in zip(parts, (0, timedelta()), strict=True)
    )


def arithmetic(binder: Binder, node: exp.Expr, sign: str, a: Expr, b: Expr) -> Expr | None:
    """`a sign b` if it is about times or intervals."""
    if not (a.shape.kinds | b.shape.kinds) & TEMPORAL:
        return None
    if sign not in "+-*/" and a.shape.kinds & k.NUMBERS and b.shape.kinds & k.NUMBERS:
        return None
    return combine(Site(binder.statement, node, sign), sign, a, b)


def combine(site: Site, sign: str, a: Expr, b: Expr) -> Expr:
    a, b = read_as(_partners(sign, b), a), read_as(_partners(sign, a), b)
    if a.shape.kinds and b.shape.kinds and not operator_shape(sign, a.shape, b.shape).kinds:
        raise site.error(
            f"cannot compute {show(a)} {sign} {show(b)}: {described(a)}, and {described(b)}",
            _way_out(sign, a, b),
        )
    if f"time {sign}" not in FUNCTIONS:  # Beside a null.
        raise site.error(f"{sign} takes no times or intervals", _way_out(sign, a, b))
    return _with_months(sign, a, b) or folded(f"time {sign}", a, b)


def _partners(sign: str, other: Expr) -> int:
    """What can stand beside `other`, numbers aside."""
    if sign not in "+-" or not other.shape.kinds & TEMPORAL:
        return 0
    return k.INTERVALS if sign == "+" and not other.shape.kinds & k.INTERVALS else TEMPORAL


def _way_out(sign: str, a: Expr, b: Expr) -> str:
    if sign not in "+-":
        return "epoch(x) gives a time or an interval as a number of seconds"
    odd, other = (b, a) if a.shape.kinds & TEMPORAL else (a, b)
    if odd.shape.kinds & k.NUMBERS and (isinstance(odd, Literal) or odd is b):
        return how_to_get(k.INTERVALS, odd)
    return how_to_get(_partners(sign, other), odd)


def _with_months(sign: str, a: Expr, b: Expr) -> Expr | None:
    """None if neither counts months, or if this is no way to use one that does."""
    text = f"({show(a)} {sign} {show(b)})"
    if sign in "+*" and months_in(a) and not months_in(b):
        a, b = b, a
    left, right = months_in(a), months_in(b)
    if right and sign in "+-" and (a.shape.kinds & k.TIMES or not a.shape.kinds):
        template = f"({{0}} {sign} {verbatim(show(b))})"
        options = (1 if sign == "+" else -1,)
        moved = folded("add months", a, right.months, options=options, template=template)
        if right.rest == NO_TIME:
            return moved
        return folded(f"time {sign}", moved, right.rest, template="{0}")
    if right and sign == "*" and a.shape.kinds & INTEGERS:
        rest = NO_TIME if right.rest == NO_TIME else folded("time *", right.rest, a)
        return Months(folded("*", right.months, a), rest).bound(text)
    if (left or right) and sign in "+-":
        left, right = left or Months(literal(0), a), right or Months(literal(0), b)
        count = folded(sign, left.months, right.months)
        rest = folded(f"time {sign}", left.rest, right.rest)
        return rest if count == literal(0) else Months(count, rest).bound(text)
    return None
