"""`format` and `printf`. A template is read once, and becomes kernels for its pieces."""

import re
from collections.abc import Callable
from functools import partial
from itertools import count

from steed.model import texts
from steed.model.errors import QueryError
from steed.model.numbers import as_text, calculate
from steed.model.vectors import constant, has_kind, strict
from steed_ext import kinds as k
from steed_ext import strings
from steed_ext.arithmetic import ADD, QUOTIENT
from steed_ext.compare import LESS, compare
from steed_ext.gather import choose
from steed_ext.printing import NumberFormat
from steed_ext.vector import Vector

_SIZES = r"(?P<width>[0-9]{0,3})(?P<grouping>[,_]?)(?:\.(?P<precision>[0-9]{1,3}))?"
_BRACES = re.compile(
    r"\{\{|\}\}|\{(?P<place>\d{0,9})(?::(?:(?P<fill>[^{}])?(?P<align>[<>^]))?(?P<flags>[+ ]?#?0?)"
    + _SIZES
    + r"(?P<type>[sdxXofFeEgG]?))?\}|[{}]"
)
_PERCENTS = re.compile(
    r"%%|%(?:(?P<place>[1-9]\d{0,8})\$)?(?P<flags>[-+ #0,]*)"
    + _SIZES
    + r"l{0,2}(?P<type>[sdixXofFeEgG])|%"
)


def _render(braces: bool, spec: dict[str, str], values: Vector) -> Vector:
    kind, flags, precision = spec["type"], spec["flags"], int(spec["precision"] or -1)
    grouping = spec["grouping"] or "," * ("," in flags)
    zeros = int(spec["width"] or 0) if "0" in flags and "-" not in flags else 0

    def printed(conversion: str) -> Vector:
        return NumberFormat(conversion, precision, flags, zeros, grouping, not braces)(values)

    if kind not in ("", "s"):
        text = printed(kind)
    elif not kind and not values.kinds & k.VALUES & ~k.NUMBERS:
        text = printed("v" if precision < 0 else "g")
    else:
        text = as_text(values)
        if precision >= 0:
            text = strings.left(text, constant(precision))
        if not kind and values.kinds & k.NUMBERS:
            text = choose(has_kind(values, k.NUMBERS), printed("v" if precision < 0 else "g"), text)
    return _padded(spec, values, text) if spec["width"] else text


def _padded(spec: dict[str, str], values: Vector, text: Vector) -> Vector:
    width, fill = constant(int(spec["width"])), constant(spec.get("fill") or " ")
    size = strings.count_characters(text)
    left, right = (partial(pad, text, width, fill) for pad in (strings.pad_right, strings.pad_left))
    align = spec.get("align", "<" if "-" in spec["flags"] else ">")
    if align == "^":
        half = calculate(QUOTIENT, calculate(ADD, size, width), constant(2))
        padded = strings.pad_right(strings.pad_left(text, half, fill), width, fill)
    elif align:
        padded = left() if align == "<" else right()
    else:
        padded = choose(has_kind(values, k.NUMBERS), right(), left())
    return choose(compare(LESS, size, width), padded, text)


def compile_template(braces: bool, template: str, arguments: int) -> Callable[..., Vector]:
    """A kernel that takes the template again, and then the values."""
    pieces: list[tuple[int, Callable[[Vector], Vector]]] = []
    places, done = count(), 0

    def add_text(text: str) -> None:
        if text or not template:
            pieces.append((0, partial(lambda fixed, _: fixed, constant(text))))

    for found in (_BRACES if braces else _PERCENTS).finditer(template):
        is_escape = found[0] in ("{{", "}}", "%%")
        add_text(template[done : found.start() + is_escape])
        done = found.end()
        if len(found[0]) == 1:
            raise QueryError(f"cannot read the format at {template[found.start() :][:20]!r}")
        if not is_escape:
            spec = found.groupdict("")
            place = int(spec["place"]) + braces if spec["place"] else next(places) + 1
            if place > arguments:
                raise QueryError(f"the format needs {place} or more values, and has {arguments}")
            pieces.append((place, partial(_render, braces, spec)))
    add_text(template[done:])

    def kernel(*operands: Vector) -> Vector:
        parts = [show(operands[place]) for place, show in pieces]
        return strict(texts.concat(*parts) if parts[1:] else parts[0], *operands)

    return kernel
