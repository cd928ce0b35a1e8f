"""`format` and `printf`. A template is read once, and becomes kernels for its pieces."""

import re
from collections.abc import Callable
from functools import partial
from itertools import count

from steed.model import texts
from steed.model.errors import QueryError
from steed.model.numbers import calculate
from steed.model.vectors import constant, fail_where, has_kind, keep_kinds, strict
from steed_ext import kinds as k
from steed_ext import strings
from steed_ext.arithmetic import ADD, QUOTIENT
from steed_ext.compare import LESS, compare
from steed_ext.gather import choose
from steed_ext.rounding import print_number
from steed_ext.vector import Vector

_SIZES = r"(?P<width>\d{0,3})(?P<grouping>[,_]?)(?:\.(?P<precision>\d{1,3}))?"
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


def _render(spec: dict[str, str], values: Vector) -> Vector:
    kind, precision, flags = spec["type"], spec["precision"], spec["flags"]
    grouping = spec["grouping"] or "," * ("," in flags)
    sign = "".join(flag for flag in flags if flag in "+ #")
    if "0" in flags and "-" not in flags:
        sign += "0" + spec["width"]

    def printed(numbers: Vector, conversion: str) -> Vector:
        return print_number(numbers, constant(f"%{sign}{conversion}"), constant(grouping))

    digits = f".{precision}" if precision else ""
    if kind not in ("", "s"):
        text = printed(keep_kinds(values, k.NUMBERS), digits + "ll" * (kind in "dixXo") + kind)
        text = fail_where(has_kind(values, k.VALUES & ~k.NUMBERS), k.NOT_CONVERTIBLE, text)
    else:
        text = strings.join_text(values, texts.EMPTY)
        if precision:
            text = strings.left(text, constant(int(precision)))
        if not kind and (sign or grouping or precision):
            numbers = keep_kinds(values, k.NUMBERS)
            general = printed(numbers, f"{digits or '.15'}g" if digits or sign.strip("+ ") else "v")
            text = choose(has_kind(values, k.NUMBERS), general, text)
            if not precision:
                text = choose(has_kind(values, 1 << k.INTEGER), printed(numbers, "lld"), text)
    return _padded(spec, values, text) if spec["width"] else text


def _padded(spec: dict[str, str], values: Vector, text: Vector) -> Vector:
    width, fill = constant(int(spec["width"])), constant(spec.get("fill") or " ")
    size = strings.count_characters(text)
    left, right = strings.pad_right(text, width, fill), strings.pad_left(text, width, fill)
    align = spec.get("align", "<" if "-" in spec["flags"] else ">")
    if align == "^":
        half = calculate(QUOTIENT, calculate(ADD, size, width), constant(2))
        padded = strings.pad_right(strings.pad_left(text, half, fill), width, fill)
    elif align:
        padded = left if align == "<" else right
    else:
        padded = choose(has_kind(values, k.NUMBERS), right, left)
    return choose(compare(LESS, size, width), padded, text)


def compile_template(braces: bool, template: str, arguments: int) -> Callable[..., Vector]:
    """A kernel that takes the template again, and then the values."""
    pieces: list[tuple[int, Callable[[Vector], Vector]]] = []
    places, done = count(), 0

    def add_text(text: str) -> None:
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
            pieces.append((place, partial(_render, spec)))
    add_text(template[done:])

    def kernel(*operands: Vector) -> Vector:
        return strict(texts.concat(*(show(operands[place]) for place, show in pieces)), *operands)

    return kernel
