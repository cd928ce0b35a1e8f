"""Operators, paths and the basic functions."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from steed.model import arrays, equality, numbers, vectors
from steed.model.aggregates import accumulate_checked
from steed.model.kinds import TYPE_NAMES
from steed.model.shapes import (
    BOOLEAN,
    FLOAT,
    INTEGER,
    STRING,
    TYPE_NAME,
    Shape,
    array_of,
    object_of,
    union,
)
from steed.plan.aggregates import AGGREGATES
from steed.plan.expressions import Literal
from steed.plan.functions.function import ANY, Function, Kernel, always
from steed_ext import arithmetic
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, GREATER, LESS, compare
from steed_ext.logic import combine, negate, retag
from steed_ext.nested import element_at
from steed_ext.strings import join_text, like, recode_hex, substring
from steed_ext.vector import Vector

COMPARISONS = {
    "=": EQUAL,
    "<>": LESS | GREATER,
    "<": LESS,
    "<=": LESS | EQUAL,
    ">": GREATER,
    ">=": GREATER | EQUAL,
}


def _test(kernel: Kernel, accepts: tuple[int, ...], template: str, **traits: Any) -> Function:
    return Function(accepts, always(BOOLEAN), kernel, template, **traits)


def _connective(decisive: int) -> Function:
    def kernel(*terms: Vector) -> Vector:
        return reduce(partial(combine, decisive), terms)

    return _test(kernel, (k.BOOLEANS,), "", variadic=True)


def _number_shape(*shapes: Shape) -> Shape:
    """A float if any operand is one; decimals can give a number of any kind."""
    kinds = [shape.kinds & k.NUMBERS or 1 << k.INTEGER for shape in shapes]
    either, both = reduce(int.__or__, kinds), reduce(int.__and__, kinds)
    return Shape(k.NUMBERS if either >> k.DECIMAL & 1 else either & 1 << k.FLOAT | both)


def _operator(sign: str, operation: int) -> Function:
    returns = always(FLOAT) if operation == arithmetic.DIVIDE else _number_shape
    kernel = partial(numbers.calculate, operation)
    return Function((k.NUMBERS, k.NUMBERS), returns, kernel, f"({{0}} {sign} {{1}})")


def _as_kind(name: str) -> Function:
    kinds = TYPE_NAMES[name]

    def returns(shape: Shape) -> Shape:
        kept = shape.only(kinds)
        return Shape(kept.kinds, counts=kept.counts) if kinds == k.STRINGS else kept

    doc = f"`x` if it is {'an' if name[0] in 'ao' else 'a'} {name}, else NULL."
    return Function((ANY,), returns, lambda values: vectors.keep_kinds(values, kinds), doc=doc)


def _row_by_row(
    accepts: tuple[int, ...], returns: Callable[..., Shape], kernel: Kernel, **traits: Any
) -> Function:
    return Function(accepts, returns, kernel, takes_constants=False, **traits)


def _over_list(name: str, doc: str) -> Function:
    function = AGGREGATES[name]
    reduce_groups = partial(accumulate_checked, function.state, function.accepts)
    return _row_by_row(
        (k.ARRAYS,),
        lambda shape: function.returns(shape.element),
        lambda values: arrays.reduce_elements(values, reduce_groups),
        doc=doc,
    )


def _list_average(values: Vector) -> Vector:
    total, count = (FUNCTIONS[name].kernel(values) for name in ("list_sum", "list_count"))
    return numbers.calculate(arithmetic.DIVIDE, total, count)


def _list_extract(values: Vector, positions: Vector) -> Vector:
    from_zero = numbers.calculate(arithmetic.SUBTRACT, positions, vectors.constant(1))
    order = partial(compare, a=positions, b=vectors.constant(0))
    positions = vectors.case(
        order(GREATER), from_zero, order(LESS), positions, vectors.constant(None)
    )
    return retag(element_at(values, positions), 1 << k.MISSING, k.NIL)


def _build(make: Callable[[Sequence[Vector], int], Vector], *items: Vector) -> Vector:
    """A nested value from its members; it is a constant if all of them are."""
    varying = [item for item in items if not item.constant]
    return make(items, varying[0].size) if varying else make(items, 1).as_constant()


def _entry_shape(shape: Shape) -> Shape:
    return array_of(object_of({"key": STRING, "value": shape.any_field()}))


def _membership(choices: Sequence[Literal]) -> Kernel:
    return equality.member_of([choice.value for choice in choices])


def _like(escape: int, values: Vector, patterns: Vector) -> Vector:
    return like(values, patterns, escape)


FUNCTIONS: dict[str, Function] = {
    "and": _connective(k.FALSE),
    "or": _connective(k.TRUE),
    "not": _test(negate, (k.BOOLEANS,), "(NOT {0})"),
    "condition": _test(lambda values: values, (k.BOOLEANS,), "{0}"),
    "is": _test(lambda kinds, values: vectors.has_kind(values, kinds), (ANY,), ""),
    **{
        sign: _test(partial(compare, outcomes), (ANY, ANY), f"({{0}} {sign} {{1}})", per_entry=True)
        for sign, outcomes in COMPARISONS.items()
        if sign not in ("=", "<>")
    },
    "=": _test(equality.equals, (ANY, ANY), "({0} = {1})", per_entry=True),
    "<>": _test(equality.differs, (ANY, ANY), "({0} != {1})", per_entry=True),
    "not distinct": _test(equality.not_distinct, (ANY, ANY), "({0} IS NOT DISTINCT FROM {1})"),
    "in": _test(negate, (ANY,), "", prepare=_membership, takes_constants=False, per_entry=True),
    "like": _test(_like, (k.STRINGS, k.STRINGS), "({0} LIKE {1})", per_entry=True),
    "+": _operator("+", arithmetic.ADD),
    "-": _operator("-", arithmetic.SUBTRACT),
    "*": _operator("*", arithmetic.MULTIPLY),
    "/": _operator("/", arithmetic.DIVIDE),
    "//": _operator("//", arithmetic.QUOTIENT),
    "%": _operator("%", arithmetic.REMAINDER),
    "negative": Function((k.NUMBERS,), _number_shape, numbers.negative, "-({0})"),
    "||": Function((ANY & ~(k.ARRAYS | k.OBJECTS),) * 2, always(STRING), join_text, "({0} || {1})"),
    "case": Function((ANY,), lambda *s: union([*s[1::2], s[-1]]), vectors.case, variadic=True),
    "cast": Function(
        (ANY,),
        lambda target, *_: Shape(k.BOOLEANS if target == k.FALSE else 1 << target),
        numbers.cast,
        per_entry=True,
    ),
    "from rows": Function((ANY,), lambda shape: shape, vectors.from_rows, "{0}"),
    # Paths.
    "or default": Function((ANY, ANY, ANY), lambda shape, *_: shape, vectors.or_default, "{0}"),
    "subscript": _row_by_row(
        (ANY, ANY),
        lambda shape, key: union(
            [shape.element] * bool(key.kinds & k.NUMBERS)
            + [shape.any_field()] * bool(key.kinds & k.STRINGS)
        ),
        arrays.subscript,
        template="{0}[{1}]",
    ),
    "slice": _row_by_row((ANY,), lambda _, __, shape: shape.only(k.ARRAYS), arrays.slice_arrays),
    "flat": _row_by_row((ANY,), lambda shape: array_of(shape.element.flattened), arrays.flatten),
    "map": _row_by_row((ANY, ANY), lambda _, body: array_of(body), arrays.map_elements),
    "listed": _row_by_row(
        (ANY,), lambda s: array_of(union([s.element, s.only(~k.ARRAYS)])), arrays.as_arrays
    ),
    "quantify": _row_by_row((ANY, k.BOOLEANS), always(BOOLEAN), arrays.quantify),
    "array": Function(
        (ANY,),
        lambda *shapes: array_of(union(shapes)),
        partial(_build, arrays.make_arrays),
        "[{all}]",
        variadic=True,
    ),
    "object": Function(
        (ANY,),
        lambda names, *shapes: object_of(dict(zip(names, shapes, strict=True))),
        lambda names, *items: _build(
            partial(arrays.make_objects, names),
            *(retag(item, 1 << k.MISSING, k.NIL) for item in items),
        ),
        variadic=True,
    ),
    # By name.
    "abs": Function((k.NUMBERS,), _number_shape, numbers.absolute, doc="The size of a number."),
    "coalesce": Function(
        (ANY,),
        lambda *shapes: union(shapes),
        vectors.coalesce,
        doc="The first argument that is neither null nor missing.",
        aliases=("ifnull",),
        variadic=True,
    ),
    "typeof": Function(
        (ANY,), always(TYPE_NAME), vectors.type_of, doc="The name of the value's kind."
    ),
    **{f"as_{name}": _as_kind(name) for name in ("number", "string", "boolean", "array", "object")},
    "len": _row_by_row(
        (k.STRINGS | k.ARRAYS,),
        always(INTEGER),
        arrays.length,
        doc="The characters in a string, or the elements of an array.",
        aliases=("length", "array_length"),
        per_entry=True,
    ),
    "hex": Function(
        (k.STRINGS | k.BLOBS,),
        always(STRING),
        lambda values: recode_hex(values, k.STRING),
        doc="Bytes, or a string's UTF-8, as upper-case hex digits.",
    ),
    "unhex": Function(
        (k.STRINGS,),
        always(Shape(k.BLOBS)),
        lambda values: recode_hex(values, k.BYTES),
        doc="The bytes that hex digits spell.",
    ),
    "substring": _row_by_row(
        (k.STRINGS, 1 << k.INTEGER, 1 << k.INTEGER),
        always(STRING),
        substring,
        doc="Part of a string: a start, counted from 1 or back from -1, and an optional length.",
        aliases=("substr",),
        defaults=(2**62,),
    ),
    "keys": _row_by_row(
        (k.OBJECTS,), always(array_of(STRING)), arrays.keys_of, doc="An object's keys, sorted."
    ),
    "entries": _row_by_row(
        (k.OBJECTS,),
        _entry_shape,
        arrays.entries_of,
        doc="An object's members as `{key, value}` objects, sorted by key.",
    ),
    "map_from_entries": _row_by_row(
        (k.ARRAYS,),
        lambda shape: object_of({}, shape.element.field("value")),
        arrays.from_entries,
        doc="The object that has these `{key, value}` entries.",
    ),
    "list_extract": _row_by_row(
        (k.ARRAYS, 1 << k.INTEGER),
        lambda shape, _: shape.element,
        _list_extract,
        doc="The element at a position counted from 1, or back from -1.",
    ),
    "list_transform": _row_by_row(
        (k.ARRAYS, ANY),
        lambda _, body: array_of(body),
        arrays.transform,
        doc="The result of a lambda, `x -> ...`, for each element.",
    ),
    "list_filter": _row_by_row(
        (k.ARRAYS, k.BOOLEANS),
        lambda shape, _: shape.only(k.ARRAYS),
        arrays.keep_elements,
        doc="The elements for which a lambda is true.",
    ),
    "list_count": _over_list("count", "How many elements are not null."),
    "list_sum": _over_list("sum", "The sum of the elements."),
    "list_min": _over_list("min", "The least element."),
    "list_max": _over_list("max", "The greatest element."),
    "list_avg": _row_by_row(
        (k.ARRAYS,), always(FLOAT), _list_average, doc="The mean of the elements."
    ),
}

TAKES_LAMBDA = ("list_transform", "list_filter")
