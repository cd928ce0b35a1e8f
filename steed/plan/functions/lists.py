"""The functions of lists."""

from functools import partial

from steed.model import arrays, lists, texts
from steed.model.errors import QueryError
from steed.model.shapes import BOOLEAN, INTEGER, STRING, Shape, array_of, object_of, union
from steed.model.vectors import constant, on_rows, strict
from steed.plan.functions.function import (
    ANY,
    INTEGERS,
    Function,
    always,
    named,
    row_by_row,
    too_many,
)
from steed.plan.functions.strings import TOO_LONG
from steed_ext import kinds as k
from steed_ext.maths import MAX_RANGE
from steed_ext.vector import Vector

_LIST, _LISTS = (k.ARRAYS,), (k.ARRAYS, k.ARRAYS)


def _same(shape: Shape, *_: Shape) -> Shape:
    return array_of(shape.element)


def _joined(*shapes: Shape) -> Shape:
    return array_of(union(shape.element for shape in shapes))


def _element(shape: Shape, *_: Shape) -> Shape:
    return shape.element


def _order(direction: object, nulls: object) -> tuple[bool, bool]:
    """(descending, nulls first)"""
    words = str(direction).upper(), str(nulls).upper()
    if words[0] not in ("ASC", "DESC") or words[1] not in ("NULLS FIRST", "NULLS LAST"):
        raise QueryError("a list is sorted 'ASC' or 'DESC', with 'NULLS FIRST' or 'NULLS LAST'")
    return words[0] == "DESC", words[1] == "NULLS FIRST"


def _sort(direction: str, nulls: str, values: Vector) -> Vector:
    return on_rows(partial(lists.sort, *_order(direction, nulls)))(values)


def _range(name: str, inclusive: bool, doc: str) -> dict[str, Function]:
    kernel = on_rows(partial(lists.ranges, inclusive))
    signature = f"{name}([start, ]stop[, step])"
    returns, failures = always(array_of(INTEGER)), too_many(MAX_RANGE)
    return named(signature, (INTEGERS,) * 3, returns, kernel, doc, defaults=(1,), failures=failures)


FUNCTIONS: dict[str, Function] = {
    "list ||": Function(
        _LISTS, _joined, lambda a, b: strict(lists.concatenate(a, b), a, b), "({0} || {1})"
    ),
    # Calls with lambdas have their own syntax, and so their own entries in the reference.
    "list_transform": row_by_row((k.ARRAYS, ANY), lambda _, body: array_of(body), arrays.transform),
    "list_filter": row_by_row(
        (k.ARRAYS, k.BOOLEANS), lambda shape, _: shape.only(k.ARRAYS), arrays.keep_elements
    ),
    "list_reduce": row_by_row(
        (k.ARRAYS, ANY, ANY),
        lambda is_seeded, shape, seed, body: union([seed if is_seeded else shape.element, body]),
        lists.reduce,
        failures={k.NOT_CONVERTIBLE: ("an empty list", "give it a first value, after the lambda")},
    ),
    "named": Function((ANY,), lambda shape: shape, lambda values: values),  # Shows as a variable.
    "numbered": Function(
        _LIST,
        lambda shape: array_of(object_of({"value": shape.element, "index": INTEGER})),
        lists.numbered,
        "{0}",
    ),
    **named(
        "list_extract(list, position)",
        (k.ARRAYS, INTEGERS),
        _element,
        on_rows(lists.extract),
        "The element at a position counted from 1, or back from -1.",
        "list_element",
        "array_extract",
    ),
    **named(
        "list_first(list)",
        _LIST,
        _element,
        lambda values: lists.extract(values, constant(1)),
        "The first element.",
    ),
    **named(
        "list_last(list)",
        _LIST,
        _element,
        lambda values: lists.extract(values, constant(-1)),
        "The last element.",
    ),
    **named(
        "list_slice(list, first, last)",
        (k.ARRAYS, INTEGERS, INTEGERS),
        _same,
        lists.cut,
        "The elements from one position to another, both included.",
        "array_slice",
    ),
    **named(
        "list_contains(list, x)",
        (k.ARRAYS, ANY),
        always(BOOLEAN),
        lists.contains,
        "Whether an element equals `x`.",
        "list_has",
        "array_contains",
        "array_has",
    ),
    **named(
        "list_position(list, x)",
        (k.ARRAYS, ANY),
        always(INTEGER),
        lists.position,
        "Where `x` first is, counted from 1; NULL if it is not there.",
        "list_indexof",
        "array_position",
        "array_indexof",
    ),
    **named(
        "list_has_any(list, wanted)",
        _LISTS,
        always(BOOLEAN),
        lists.has_any,
        "Whether the lists share a value; also `a && b`.",
        "array_has_any",
    ),
    **named(
        "list_has_all(list, wanted)",
        _LISTS,
        always(BOOLEAN),
        lists.has_all,
        "Whether the first list has every value of the second; also `a @> b` and `b <@ a`.",
        "array_has_all",
    ),
    **named(
        "list_intersect(a, b)",
        _LISTS,
        _same,
        lists.intersect,
        "The distinct values that are in both lists.",
        "array_intersect",
    ),
    **named(
        "list_distinct(list)",
        _LIST,
        _same,
        lists.distinct,
        "The first of each value, with no nulls.",
        "array_distinct",
    ),
    **named(
        "list_unique(list)",
        _LIST,
        always(INTEGER),
        lists.count_distinct,
        "How many distinct values there are, nulls aside.",
        "array_unique",
    ),
    **named(
        "list_sort(list[, 'DESC'[, 'NULLS FIRST']])",
        _LIST,
        lambda *args: _same(args[-1]),
        _sort,
        "The elements in the order of ORDER BY.",
        "array_sort",
        fixed=(1, 2),
        defaults=("ASC", "NULLS LAST"),
        check=lambda *args: _order(*args[:2]),
    ),
    **named(
        "list_reverse_sort(list[, 'NULLS FIRST'])",
        _LIST,
        lambda _, shape: _same(shape),
        partial(_sort, "DESC"),
        "The elements in descending order.",
        "array_reverse_sort",
        fixed=(1,),
        defaults=("NULLS LAST",),
        check=lambda nulls, _: _order("DESC", nulls),
    ),
    **named(
        "list_reverse(list)",
        _LIST,
        _same,
        lists.reverse,
        "The elements, last first.",
        "array_reverse",
    ),
    **named(
        "list_concat(list, ...)",
        _LIST,
        _joined,
        lists.concatenate,
        "The lists end to end. A null one is left out, whereas `a || b` is then NULL.",
        "list_cat",
        "array_concat",
        "array_cat",
        variadic=True,
    ),
    **named(
        "list_append(list, x)",
        (k.ARRAYS, ANY),
        lambda shape, item: _joined(shape, array_of(item)),
        lists.append,
        "The list with `x` at its end.",
        "array_append",
        "array_push_back",
    ),
    **named(
        "list_prepend(x, list)",
        (ANY, k.ARRAYS),
        lambda item, shape: _joined(array_of(item), shape),
        lists.prepend,
        "The list with `x` at its start.",
        "array_prepend",
    ),
    **named(
        "array_pop_front(list)",
        _LIST,
        _same,
        lambda values: lists.cut(values, constant(2), constant(-1)),
        "The list without its first element.",
    ),
    **named(
        "array_pop_back(list)",
        _LIST,
        _same,
        lambda values: lists.cut(values, constant(1), constant(-2)),
        "The list without its last element.",
    ),
    **named(
        "flatten(lists)",
        _LIST,
        lambda shape: array_of(union([shape.element.element, shape.element.only(~k.ARRAYS)])),
        lists.flatten_once,
        "The elements of the inner lists, end to end. It opens one level.",
    ),
    **named(
        "array_to_string(list, separator)",
        (k.ARRAYS, k.STRINGS),
        always(STRING),
        texts.join_elements,
        "The elements as text, with a separator between them and nulls left out.",
        failures=TOO_LONG,
    ),
    **_range("range", False, "The integers from `start`, or 0, up to but not including `stop`."),
    **_range("generate_series", True, "As `range`, but including `stop`."),
}
