"""Which of a table's partitions may hold a document on which a term is true, or fails."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, reduce

from steed.model.placement import partition_values
from steed.model.shapes import ANYTHING, INTEGER
from steed.model.vectors import constant
from steed.plan.calls import call, literal
from steed.plan.expressions import (
    Call,
    Column,
    Expr,
    Literal,
    columns_in,
    map_children,
    new_column,
    replace_parts,
)
from steed.plan.functions import COMPARISONS
from steed.plan.functions.function import INTEGERS
from steed.plan.monotone import Mapping, inputs_under, plus, preimages
from steed.plan.terms import ConstantTest, constant_test, is_volatile
from steed_ext import kinds as k
from steed_ext.casts import cast_time
from steed_ext.compare import EQUAL, GREATER, LESS, compare
from steed_ext.hashing import KeyTable
from steed_ext.logic import combine, retag, select
from steed_ext.objects import from_objects
from steed_ext.vector import Vector

# From an expression on one column, the function of that column's values.
Compiler = Callable[[Expr, Column], Mapping]

_VALUE = new_column(ANYTHING, "value")
_MOST_CONSTANTS = 256
# Equal values of these kinds are the same to every function, as 1 and 1.0 are not.
_EXACT_KINDS = (k.BOOLEANS, INTEGERS, k.STRINGS, 1 << k.DATE, 1 << k.TIMESTAMP)
_MAY_PASS = 1 << k.TRUE | k.FAILURES


class Partitions:
    """`texts` are the values that `expr` has in a table, as its catalog spells them."""

    def __init__(self, expr: Expr, texts: tuple[str, ...], compiler: Compiler) -> None:
        self._expr = expr
        self._texts = texts
        self._values = _values_of(texts)
        self._compiler = compiler

    def admitting(self, term: Expr) -> set[str] | None:
        """None if the term says nothing of them."""
        if is_volatile(term) or not columns_in(self._expr):
            return None
        rows = self._by_value(term)
        test = constant_test(term) if rows is None else None
        if test and not test.may_refuse:
            for way in self._by_equality, self._by_prefix, self._by_range:
                if (rows := way(test)) is not None:
                    break
        return None if rows is None else {self._texts[row] for row in rows}

    def _by_value(self, term: Expr) -> Iterable[int] | None:
        """For a term that reads nothing but the partition's expression."""
        test, kinds = _on_value(term, self._expr), self._expr.shape.kinds
        if test is None:
            return None
        values = self._values
        if kinds == 1 << k.TIMESTAMP:  # The catalog spells a midnight as its date.
            values = cast_time(values, k.TIMESTAMP)
        is_exact = kinds in _EXACT_KINDS and not values.kinds & k.VALUES & ~kinds
        if not (is_exact or _only_compares(test)):
            return None
        function = self._compiler(test, _VALUE)
        twins = values, retag(values, k.ABSENT, k.MISSING)  # They share a partition.
        return {row for twin in twins for row in select(function(twin), _MAY_PASS)}

    def _by_equality(self, test: ConstantTest) -> Iterable[int] | None:
        """For a term that fixes all that the partition's expression reads."""
        kinds, expr = test.operand.shape.kinds, _on_value(self._expr, test.operand)
        if expr is None or test.outcomes != EQUAL or kinds not in _EXACT_KINDS:
            return None
        constants = from_objects(test.values)
        if constants.exact_kinds() & ~kinds:
            return None
        wanted, table = self._compiler(expr, _VALUE)(constants), KeyTable()
        if wanted.first_failure():
            return None
        count = table.assign([wanted], wanted.size)[1].size
        ids = table.assign([self._values], self._values.size)[0]
        return [row for row, number in enumerate(ids) if number < count]

    def _by_prefix(self, test: ConstantTest) -> Iterable[int] | None:
        """For a range of strings, where the partition is their first characters."""
        match self._expr:
            case Call(name="left", args=(text, Literal(value=int(size)))):
                pass
            case Call(name="substring", args=(text, Literal(value=1), Literal(value=int(size)))):
                pass
            case _:
                return None
        limit = test.values[0]
        if text != test.operand or size < 1 or not isinstance(limit, str):
            return None
        if test.outcomes in (EQUAL, LESS | GREATER):
            return None
        sign = ">=" if test.outcomes & GREATER else "<="
        sign = "<" if test.outcomes == LESS and len(limit) <= size else sign
        return self._by_value(call(sign, self._expr, literal(limit[:size])))

    def _by_range(self, test: ConstantTest) -> Iterable[int] | None:
        """For a term on a number or a time that the partition rises with, or on what else does."""
        expr, operand = _through_timestamps(self._expr), _through_timestamps(test.operand)
        ours = inputs_under(expr)
        source = next((part for part in inputs_under(operand) if part in ours), None)
        if source is None or len(test.values) > _MOST_CONSTANTS:
            return None
        kinds = source.shape.kinds
        if kinds & ~k.TIMES and kinds & ~k.WORD_NUMBERS:
            return None
        count: Expr = replace(_VALUE, shape=INTEGER)
        counted = {source: call("make_timestamp", count) if kinds & k.TIMES else count}
        lows, highs = _preimages(replace_parts(expr, counted), self._texts, self._compiler)
        function = self._compiler(replace_parts(operand, counted), _VALUE)
        slack = 2 * bool(kinds & (1 << k.FLOAT | 1 << k.NANOTIME))  # These lie between integers.
        least, most = function(plus(lows, -slack)), function(plus(highs, slack))
        rows = set(select(lows, k.ABSENT)) - set(select(self._values, k.ABSENT))
        rows.update(select(least, k.FAILURES), select(most, k.FAILURES))
        for value in test.values:
            rows.update(_reaching(test.outcomes, least, most, constant(value)))
        return rows


@lru_cache(16)
def _values_of(texts: tuple[str, ...]) -> Vector:
    return partition_values(texts)


@lru_cache(16)
def _preimages(expr: Expr, texts: tuple[str, ...], compiler: Compiler) -> tuple[Vector, Vector]:
    return preimages(compiler(expr, _VALUE), _values_of(texts))


def _reaching(outcomes: int, least: Vector, most: Vector, value: Vector) -> Iterable[int]:
    """The intervals in which something compares so with the value, or cannot be compared."""
    tests = {
        LESS: [compare(LESS, least, value)],
        EQUAL: [compare(LESS | EQUAL, least, value), compare(GREATER | EQUAL, most, value)],
        GREATER: [compare(GREATER, most, value)],
    }
    for outcome, truths in tests.items():
        if outcome & outcomes:
            yield from select(reduce(lambda a, b: combine(k.FALSE, a, b), truths), _MAY_PASS)


def _on_value(expr: Expr, part: Expr) -> Expr | None:
    """The expression with `_VALUE` for a part of it, if that part is all that it reads."""
    changed = replace_parts(expr, {part: replace(_VALUE, shape=part.shape)})
    return changed if columns_in(changed) == {_VALUE.id} else None


def _only_compares(test: Expr) -> bool:
    names = (*COMPARISONS, "in", "is", "and", "or", "not")
    if isinstance(test, Call):
        return test.name in names and all(map(_only_compares, test.args))
    return isinstance(test, Column | Literal)


def _through_timestamps(expr: Expr) -> Expr:
    """A string's date is that of its timestamp, which other truncations of it start from too."""
    expr = map_children(expr, _through_timestamps)
    match expr:
        case Call(name="cast", options=(k.DATE, *rest), args=(text,)) if (
            text.shape.kinds & ~k.TIMES
        ):
            return replace(expr, args=(call("cast", text, options=(k.TIMESTAMP, *rest)),))
    return expr
