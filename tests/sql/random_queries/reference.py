"""What expressions mean on values of mixed kinds, in plain Python. Each also has its SQL.

An expression is evaluated on a row, which maps aliases to documents, in one of two ways. In a
strict `Run`, an operation that fails raises `Failure`, which whatever the contract lets excuse it
catches. In the others it gives a stand-in value. An answer that changes with the stand-in depends
on a failure, so that only an error is right.
"""

import operator
from collections.abc import Callable
from typing import NamedTuple

from ..rows import order_key

MISSING = object()
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}


class Failure(Exception):
    pass


class Run(NamedTuple):
    tables: dict
    stand_ins: dict | None = None  # By kind.

    def fail(self, kind):
        if self.stand_ins is None:
            raise Failure
        return self.stand_ins[kind]

    def fail_or(self, value):
        """Where the contract allows an error, or else this value."""
        if self.stand_ins is None:
            raise Failure
        return value


class Expr(NamedTuple):
    kind: str  # "any" if the tree shows every kind; else one that it shows.
    sql: str
    on: Callable  # (run, row) -> value, with None for a missing one.
    subqueries: tuple = ()
    is_constant: bool = False
    raw: Callable | None = None  # Of a stored path: row -> value, which may be MISSING.


def kind_of(value):
    if value is None or value is MISSING:
        return "null" if value is None else "missing"
    return _KINDS.get(type(value), "object")


def node(kind, sql, on, *operands):
    """`sql` has a `{}` for each operand."""
    subqueries = tuple(query for each in operands for query in each.subqueries)
    return Expr(kind, sql.format(*(each.sql for each in operands)), on, subqueries)


def _call(kind, sql, function, *operands):
    def on(run, row):
        return function(run, *[each.on(run, row) for each in operands])

    return node(kind, sql, on, *operands)


def constant(value):
    sql = f"'{value}'" if isinstance(value, str) else str(value).lower()
    return Expr(kind_of(value), sql, lambda run, row: value, is_constant=True)


def _flat(value):
    return [leaf for each in value for leaf in _flat(each)] if type(value) is list else [value]


def _step(value, key):
    if type(value) is list:
        return _flat([each[key] for each in _flat(value) if type(each) is dict and key in each])
    return value.get(key, MISSING) if type(value) is dict else MISSING


def path(kind, alias, *keys, is_stored=True):
    def raw(row):
        value = row.get(alias)
        for key in keys:
            value = _step(value, key)
        return value

    def on(run, row):
        return None if (value := raw(row)) is MISSING else value

    return Expr(kind, ".".join((alias, *keys)), on, raw=raw if is_stored else None)


def type_of(stored):
    return node("string", "typeof({})", lambda run, row: kind_of(stored.raw(row)), stored)


def is_missing(stored):
    return node("boolean", "({} IS MISSING)", lambda run, row: stored.raw(row) is MISSING, stored)


def is_null(a):
    return _call("boolean", "({} IS NULL)", lambda run, x: x is None, a)


def only(kind, a):
    name = kind if kind in ("number", "string", "boolean") else "any"
    return _call(name, f"as_{kind}({{}})", lambda run, x: x if kind_of(x) == kind else None, a)


def arithmetic(sign, a, b):
    def compute(run, x, y):
        if {kind_of(x), kind_of(y)} - {"number", "null"}:
            return run.fail_or(None) if x is None or y is None else run.fail("number")
        if x is None or y is None:
            return None
        result = _ARITHMETIC[sign](x, y)
        return result if type(result) is float or -(2**63) <= result < 2**63 else run.fail("number")

    return _call("number", f"({{}} {sign} {{}})", compute, a, b)


def of_string(name, a):
    kind, sql, function = {
        "upper": ("string", "upper({})", str.upper),
        "strlen": ("number", "strlen({})", lambda x: len(x.encode())),
        "like": ("boolean", "({} LIKE 'a%')", lambda x: x.startswith("a")),
    }[name]

    def compute(run, x):
        return None if x is None else function(x) if type(x) is str else run.fail(kind)

    return _call(kind, sql, compute, a)


def _is_respelled(x, y):
    number, text = (x, y) if type(y) is str else (y, x)
    return (
        kind_of(number) == "number" and type(text) is str and text.isdigit() and int(text) == number
    )


def compared(run, sign, x, y, is_constant=False):
    """`x sign y`, where `y` may be a constant of the query."""
    if x is None or y is None:
        return None
    if sign in _ORDERS:
        if kind_of(x) != kind_of(y):
            return run.fail("boolean")
        result = _ORDERS[sign](order_key(x), order_key(y))
        return run.fail_or(result) if type(x) in (list, dict) else result
    result = (order_key(x) == order_key(y)) == (sign == "=")
    if not is_constant:
        return result
    if _is_respelled(x, y) or (type(x) is list and order_key(y) in map(order_key, x)):
        return run.fail("boolean") if sign == "=" else run.fail_or(result)
    is_near = any(order_key(each) == order_key(y) or _is_respelled(each, y) for each in _flat(x))
    return run.fail_or(result) if type(x) is list and is_near else result


def comparison(sign, a, b):
    def compute(run, x, y):
        return compared(run, sign, x, y, b.is_constant)

    return _call("boolean", f"({{}} {sign} {{}})", compute, a, b)


def is_distinct(a, b):
    def compute(run, x, y):
        return order_key(x) != order_key(y)

    return _call("boolean", "({} IS DISTINCT FROM {})", compute, a, b)


def any_of(results):
    results = list(results)
    return True if True in results else None if None in results else False


def among(a, constants):
    def compute(run, x, *ys):
        return any_of(compared(run, "=", x, y, True) for y in ys)

    return _call(
        "boolean", f"({{}} IN ({', '.join(['{}'] * len(constants))}))", compute, a, *constants
    )


def elements_of(value):
    return value if type(value) is list else [] if value is None else [value]


def in_array(a, array):
    def compute(run, x, values):
        return any_of(compared(run, "=", each, x, a.is_constant) for each in elements_of(values))

    return _call("boolean", "({} = ANY({}))", compute, a, array)


def negation(a):
    return _call("boolean", "(NOT {})", lambda run, x: None if x is None else not x, a)


def _settled(run, row, terms, deciding):
    """The terms' values. One of `deciding` excuses the others' failures."""
    values, has_failed = [], False
    for term in terms:
        try:
            values.append(term.on(run, row))
        except Failure:
            has_failed = True
    if has_failed and not any(value in deciding for value in values):
        raise Failure
    return values


def passes(run, row, terms):
    return all(_settled(run, row, terms, (False, None)))


def either(a, b):
    def on(run, row):
        return any_of(_settled(run, row, (a, b), (True,)))

    return node("boolean", "({} OR {})", on, a, b)


def both(a, b):
    def on(run, row):
        values = _settled(run, row, (a, b), (False,))
        return False if False in values else None if None in values else True

    return node("boolean", "({} AND {})", on, a, b)


def common_kind(a, b):
    return "any" if b.kind == "any" else a.kind


def case(test, a, b):
    def on(run, row):
        return (a if test.on(run, row) else b).on(run, row)

    return node(common_kind(a, b), "CASE WHEN {} THEN {} ELSE {} END", on, test, a, b)


def coalesce(a, b):
    return _call(
        common_kind(a, b), "coalesce({}, {})", lambda run, x, y: y if x is None else x, a, b
    )


def reduced(run, name, values):
    """An aggregate of some values."""
    values = [value for value in values if value is not None]
    kinds = set(map(kind_of, values))
    if name in ("count", "distinct"):
        return len(values if name == "count" else set(map(order_key, values)))
    if not values:
        return None
    if name == "sum":
        return sum(values) if kinds == {"number"} else run.fail("number")
    if len(kinds) > 1:
        return run.fail("number")
    extreme = (min if name == "min" else max)(values, key=order_key)
    return run.fail_or(extreme) if kinds & {"array", "object"} else extreme


def aggregate(name, a, terms, over=""):
    """It reads the rows of its group or its frame from the row, under `over`."""

    def on(run, row):
        rows = [each for each in row[over] if passes(run, each, terms)]
        return reduced(run, name, [a.on(run, each) for each in rows])

    sql = "count(DISTINCT {})" if name == "distinct" else name + "({})"
    sql += f" FILTER (WHERE {' AND '.join(['{}'] * len(terms))})" * bool(terms)
    sql += f" OVER ({over})" * bool(over)
    return node(a.kind if name in ("min", "max") else "number", sql, on, a, *terms)
