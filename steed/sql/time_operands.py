"""Makes calls on times: reads string literals as what is needed, and explains what cannot be."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.kinds import a_value_of, join_words, plural_of, type_names
from steed.model.shapes import Clock, time_shape
from steed.plan.calls import call, fold, literal
from steed.plan.expressions import Call, Expr, Literal, show, text_of, verbatim, wrapped
from steed.plan.functions import FUNCTIONS
from steed.sql.dialect import Statement
from steed_ext import kinds as k
from steed_ext.interval_parser import months_and_micros

NO_TIME = literal(timedelta())


class Months(NamedTuple):
    """An interval that counts months. It is no value, and lasts only until it meets a time."""

    months: Expr
    rest: Expr

    def bound(self, text: str) -> Expr:
        return call("with months", *self, options=(text,), template=verbatim(text))


def months_in(interval: Expr) -> Months | None:
    if isinstance(interval, Call) and interval.name == "with months":
        return Months(*interval.args)
    return None


def on_clock(time: Expr, clock: Clock | None) -> Expr:
    if not time.shape.kinds & k.TIMES or time.shape.kinds & ~k.TIMES:
        return time
    return replace(time, shape=time_shape(time.shape.kinds, clock))


def folded(name: str, *args: Expr, options: tuple[Any, ...] = (), template: str = "") -> Expr:
    return fold(call(name, *args, options=options, template=template))


def cast_to(kind: int, value: Expr, template: str = "{0}", lenient: bool = False) -> Expr:
    return folded("cast", value, options=(kind, (0, 0), lenient), template=template)


def interval_from(text: str) -> Expr | None:
    if (length := months_and_micros(text)) is None:
        return None
    rest = literal(timedelta(microseconds=length[1]))
    return Months(literal(length[0]), rest).bound(f"INTERVAL '{text}'") if length[0] else rest


def read_as(kinds: int, expr: Expr) -> Expr:
    """A string literal as a time or an interval, if `kinds` allows what it spells."""
    if (text := text_of(expr)) is None:
        return expr
    if kinds & k.TIMES:
        for kind in (k.DATE,) if len(text.strip()) <= 10 else (k.NANOTIME, k.TIMESTAMP):
            if isinstance(time := cast_to(kind, expr), Literal):
                return time
    return (interval_from(text) if kinds & k.INTERVALS else None) or expr


def how_to_get(kinds: int, expr: Expr, type_name: str = "TIMESTAMP") -> str:
    """A hint on making `expr` one of `kinds`."""
    is_time = kinds & k.TIMES
    if not kinds & (k.TIMES | k.INTERVALS):
        return ""
    if text_of(expr) is not None:
        examples = ["'2018-10-10 20:19:24'"] * bool(is_time)
        return "write " + " or ".join(examples + ["'1 day 2 hours'"] * bool(kinds & k.INTERVALS))
    if expr.shape.kinds & k.STRINGS:
        return "write " + wrapped(expr, f"CAST({{}} AS {type_name if is_time else 'INTERVAL'})")
    if not expr.shape.kinds & k.NUMBERS:
        return ""
    if not is_time:
        return f"give it a unit, as in {wrapped(expr, 'INTERVAL ({}) DAY')}"
    return (
        f"write {wrapped(expr, 'to_timestamp({})')} for seconds since 1970,"
        " epoch_ms for milliseconds, or make_timestamp for microseconds"
    )


def described(expr: Expr) -> str:
    if not isinstance(expr, Literal):
        return f"{show(expr)} holds only {expr.shape.describe()}"
    return f"{expr.text} is {a_value_of(expr.shape.kinds)}"


class Site(NamedTuple):
    """A place in a statement where something about times is written, and what to call that."""

    statement: Statement
    node: exp.Expr
    name: str

    def error(self, message: str, hint: str = "") -> QueryError:
        return self.statement.error(self.node, message, hint)

    def operand(self, expr: Expr, kinds: int, type_name: str = "TIMESTAMP") -> Expr:
        """`expr`, if it can be one of `kinds`."""
        expr = expr if kinds & k.STRINGS else read_as(kinds, expr)
        if expr.shape.kinds and not expr.shape.kinds & kinds:
            names = ["integer"] if kinds == 1 << k.INTEGER else type_names(kinds)
            wanted = join_words(list(map(plural_of, names)), "or")
            hint = how_to_get(kinds, expr, type_name)
            raise self.error(f"{self.name} takes {wanted}, but {described(expr)}", hint)
        return expr

    def constant(self, expr: Expr, what: str) -> str:
        if (text := text_of(expr)) is None:
            raise self.error(f"the {what} of {self.name} must be a constant string")
        return text

    def call(
        self, name: str, args: Sequence[Expr], options: tuple[Any, ...] = (), template: str = ""
    ) -> Expr:
        function = FUNCTIONS[name]
        operands = (self.operand(arg, function.accepted(i)) for i, arg in enumerate(args))
        return folded(
            name, *operands, options=options, template=template or f"{self.name}({{all}})"
        )
