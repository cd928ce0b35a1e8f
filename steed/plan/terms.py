"""What rules need to know of the terms of a condition."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from steed.plan.expressions import Call, Expr, Literal, columns_in, walk
from steed.plan.functions import COMPARISONS, FUNCTIONS
from steed.plan.nodes import Inequality
from steed_ext.compare import EQUAL

Terms = tuple[Expr, ...]

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class ConstantTest(NamedTuple):
    """True where `operand` compares with one of the values in one of these ways."""

    operand: Expr
    outcomes: int
    values: tuple[Any, ...]
    may_refuse: bool = False  # It fails on strings that spell the value's time in another way.


def constant_test(term: Expr) -> ConstantTest | None:
    match term:
        case Call(name="in", args=(operand,)):
            return ConstantTest(operand, EQUAL, tuple(each.value for each in term.options[0]))
        case Call(args=(operand, Literal(value=value))) if term.name in COMPARISONS:
            return ConstantTest(operand, COMPARISONS[term.name], (value,), bool(term.options))
    return None


def split(terms: Iterable[Expr], test: Callable[[Expr], object]) -> tuple[Terms, Terms]:
    """The terms that pass `test`, and the others."""
    passed: list[Expr] = []
    others: list[Expr] = []
    for term in terms:
        (passed if test(term) else others).append(term)
    return tuple(passed), tuple(others)


def is_volatile(*exprs: Expr) -> bool:
    return any(FUNCTIONS[part.name].volatile for part in walk(*exprs) if type(part) is Call)


def over(columns: set[int]) -> Callable[[Expr], bool]:
    """The test of whether a term can move to where there are only these columns."""
    return lambda term: columns_in(term) <= columns and not is_volatile(term)


def sides_of(term: Expr, left: set[int], right: set[int]) -> tuple[Expr, Expr] | None:
    """The operands of a comparison, if one is over `left` and one over `right`, in that order."""
    if isinstance(term, Call) and len(term.args) == 2 and not is_volatile(term):
        for a, b in (term.args, term.args[::-1]):
            if set() < columns_in(a) <= left and set() < columns_in(b) <= right:
                return a, b
    return None


def inequality_of(term: Expr, left: set[int], right: set[int]) -> Inequality | None:
    if not (isinstance(term, Call) and term.name in _MIRRORED):
        return None
    sides = sides_of(term, left, right)
    if sides is None:
        return None
    return Inequality(term.name if sides[0] is term.args[0] else _MIRRORED[term.name], *sides)


def split_keys(
    terms: Iterable[Expr], left: set[int], right: set[int]
) -> tuple[tuple[tuple[Expr, Expr], ...], Terms]:
    """The equalities between two sets of columns, as pairs of operands; and the other terms."""
    keys, rest = [], []
    for term in terms:
        if isinstance(term, Call) and term.name == "=" and (sides := sides_of(term, left, right)):
            keys.append(sides)
        else:
            rest.append(term)
    return tuple(keys), tuple(rest)
