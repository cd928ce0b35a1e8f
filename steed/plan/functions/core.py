"""Logic, comparisons, casts, paths, and the functions that take any kind."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from steed.model import arrays, equality, numbers, vectors
from steed.model.kinds import TYPE_NAMES
from steed.model.shapes import (
    ANY_JSON,
    ANYTHING,
    BOOLEAN,
    NOTHING,
    TYPE_NAME,
    Shape,
    array_of,
    object_of,
    union,
)
from steed.plan.expressions import Literal
from steed.plan.functions.function import (
    ANY,
    INTEGERS,
    NO_CAST,
    Causes,
    Function,
    Kernel,
    always,
    predicate,
    row_by_row,
)
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, GREATER, LESS, compare
from steed_ext.encodings import to_blob
from steed_ext.gather import choose
from steed_ext.json_values import parse_json
from steed_ext.logic import combine, negate, retag
from steed_ext.vector import Vector

COMPARISONS = {
    "=": EQUAL,
    "<>": LESS | GREATER,
    "<": LESS,
    "<=": LESS | EQUAL,
    ">": GREATER,
    ">=": GREATER | EQUAL,
}


_NOT_JSON = {
    k.NOT_CONVERTIBLE: (
        "text that is not JSON",
        "TRY_CAST(text AS JSON) gives NULL instead, and json_valid(text) tests it",
    )
}


def _connective(decisive: int) -> Function:
    def kernel(*terms: Vector) -> Vector:
        return reduce(partial(combine, decisive), terms)

    return predicate(kernel, (k.BOOLEANS,), "", variadic=True)


def _as_kind(name: str) -> Function:
    kinds = TYPE_NAMES[name]

    def returns(shape: Shape) -> Shape:
        kept = shape.only(kinds)
        return Shape(kept.kinds, counts=kept.counts) if kinds == k.STRINGS else kept

    doc = f"`x` if it is {'an' if name[0] in 'ao' else 'a'} {name}, else NULL."
    kernel = partial(vectors.keep_kinds, kinds=kinds)
    return Function((ANY,), returns, kernel, doc=doc, parameters="x")


def _extreme(outcome: int, word: str) -> Function:
    return Function(
        (ANY,),
        lambda *shapes: union(shapes),
        partial(numbers.extreme, outcome),
        doc=f"The {word} argument that is not null.",
        parameters="x, ...",
        variadic=True,
    )


def _conversion(
    convert: Kernel, returns: Callable[..., Shape], failures: Causes = NO_CAST
) -> Function:
    """A cast. Its last option says whether it is TRY_CAST."""

    def kernel(*args: Any) -> Vector:
        *options, lenient, values = args
        result = convert(*options, values)
        return numbers.forgiving(result, values) if lenient else result

    return Function((ANY,), returns, kernel, failures=failures)


def _decimal_shape(precision: int, scale: int, *_: object) -> Shape:
    """As the JSON parser would read the digits."""
    kind, digits = (k.FLOAT, 17) if scale else (k.INTEGER, 18)
    return Shape(1 << kind | (precision > digits) << k.DECIMAL)


def _json_shape(_keys: object, _lenient: bool, shape: Shape) -> Shape:
    if not shape.kinds & ~k.STRINGS or shape is ANY_JSON:
        return ANY_JSON
    return ANYTHING  # What was no string may hold times or bytes.


def _read_json(keys: tuple[str, ...], values: Vector) -> Vector:
    """Values other than strings are JSON already."""
    if not values.kinds & ANY & ~k.STRINGS:
        return parse_json(values, keys)
    return choose(vectors.has_kind(values, k.STRINGS | k.ABSENT), parse_json(values, keys), values)


def _build(make: Callable[[Sequence[Vector], int], Vector], *items: Vector) -> Vector:
    """A nested value from its members; it is a constant if all of them are."""
    varying = [item for item in items if not item.constant]
    return make(items, varying[0].size) if varying else make(items, 1).as_constant()


def _comparison(kernel: Kernel, sign: str) -> Function:
    """Its one option, if it has any, is how strings start that the constant would misjudge."""
    hint = "CAST the path AS TIMESTAMP, or write as_string(...) around it to compare text"
    return predicate(
        kernel,
        (ANY, ANY),
        f"({{0}} {sign} {{1}})",
        prepare=lambda start="": partial(equality.refusing, start, kernel) if start else kernel,
        failures={k.NOT_CONVERTIBLE: ("a time that is written in another way", hint)},
    )


def _membership(choices: Sequence[Literal]) -> Kernel:
    return equality.member_of([choice.value for choice in choices])


FUNCTIONS: dict[str, Function] = {
    "and": _connective(k.FALSE),
    "or": _connective(k.TRUE),
    "not": predicate(negate, (k.BOOLEANS,), "(NOT {0})"),
    "condition": predicate(lambda values: values, (k.BOOLEANS,), "{0}"),
    "is": predicate(lambda kinds, values: vectors.has_kind(values, kinds), (ANY,), ""),
    **{
        sign: _comparison(partial(compare, outcomes), sign)
        for sign, outcomes in COMPARISONS.items()
        if sign not in ("=", "<>")
    },
    "=": _comparison(equality.equals, "="),
    "<>": _comparison(equality.differs, "!="),
    "not distinct": predicate(equality.not_distinct, (ANY, ANY), "({0} IS NOT DISTINCT FROM {1})"),
    "in": predicate(negate, (ANY,), "", prepare=_membership, takes_constants=False),
    "case": Function((ANY,), lambda *s: union([*s[1::2], s[-1]]), vectors.case, variadic=True),
    "cast": Function(
        (ANY,),
        lambda target, *_: Shape(k.BOOLEANS if target == k.FALSE else 1 << target),
        numbers.cast,
        failures=NO_CAST,
    ),
    "cast decimal": _conversion(numbers.cast_decimal, _decimal_shape),
    "cast wide": _conversion(numbers.cast_wide_integer, always(Shape(INTEGERS | 1 << k.DECIMAL))),
    "cast blob": _conversion(to_blob, always(Shape(k.BLOBS))),
    "cast json": _conversion(_read_json, _json_shape, _NOT_JSON),
    "from rows": Function((ANY,), lambda shape: shape, vectors.from_rows, "{0}"),
    # Paths.
    "or default": Function((ANY, ANY, ANY), lambda shape, *_: shape, vectors.or_default, "{0}"),
    "subscript": row_by_row(
        (ANY, ANY),
        lambda shape, key: union(
            [shape.element] * bool(key.kinds & k.NUMBERS)
            + [shape.any_field()] * bool(key.kinds & k.STRINGS)
        ),
        arrays.subscript,
        template="{0}[{1}]",
    ),
    "slice": row_by_row((ANY,), lambda _, __, shape: shape.only(k.ARRAYS), arrays.slice_arrays),
    "step": Function(
        (ANY,),
        lambda name, s: union([s.field(name), array_of(s.element.flattened.field(name).flattened)]),
        arrays.step,
        takes_constants=False,
    ),
    "flat": row_by_row((ANY,), lambda shape: array_of(shape.element.flattened), arrays.flatten),
    "map": row_by_row((ANY, ANY), lambda _, body: array_of(body), arrays.map_elements),
    "listed": row_by_row(
        (ANY,), lambda s: array_of(union([s.element, s.only(~k.ARRAYS)])), arrays.as_arrays
    ),
    "quantify": row_by_row((ANY, k.BOOLEANS), always(BOOLEAN), arrays.quantify),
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
    "coalesce": Function(
        (ANY,),
        lambda *shapes: union(shapes),
        vectors.coalesce,
        doc="The first argument that is neither null nor missing.",
        parameters="x, ...",
        aliases=("ifnull",),
        variadic=True,
    ),
    "typeof": Function(
        (ANY,),
        always(TYPE_NAME),
        vectors.type_of,
        doc="The name of the value's kind.",
        parameters="x",
    ),
    "greatest": _extreme(GREATER, "greatest"),
    "least": _extreme(LESS, "least"),
    "try": Function(
        (ANY,),
        lambda shape: shape,
        lambda values: retag(values, k.FAILURES, k.NIL),
        doc="`x`, or NULL where computing it fails.",
        parameters="x",
    ),
    "error": Function(
        (k.STRINGS,),
        always(NOTHING),
        lambda texts: retag(texts, k.STRINGS, k.NOT_CONVERTIBLE),
        doc="Fails the query, if a row that is kept reaches it.",
        parameters="message",
    ),
    **{f"as_{name}": _as_kind(name) for name in ("number", "string", "boolean", "array", "object")},
}
