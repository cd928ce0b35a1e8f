"""Operations on strings, composed from kernels."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial

from steed.model.arrays import make_arrays
from steed.model.lists import flatten_once
from steed.model.vectors import constant, has_kind, keep_kinds, on_rows, strict
from steed_ext import characters, encodings, patterns, strings
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, LESS, compare
from steed_ext.gather import choose, interleave, patch
from steed_ext.logic import combine_runs, select
from steed_ext.nested import elements, even_offsets
from steed_ext.objects import from_objects, to_objects
from steed_ext.vector import Vector

EMPTY = constant("")


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@lru_cache(maxsize=256)
def _compile_like(pattern: str, escape: int) -> Callable[[Vector], Vector] | None:
    """A quicker test for a pattern that is only plain text and `%`."""
    if "_" in pattern or (escape >= 0 and chr(escape) in pattern):
        return None
    if "%" in pattern:
        return patterns.Sequence(utf8(pattern).split(b"%"))
    whole = constant(pattern)
    return lambda values: compare(EQUAL, values, whole)


def like(escape: int, values: Vector, wanted: Vector) -> Vector:
    is_fixed = wanted.constant and wanted.kinds == k.STRINGS
    if is_fixed and (test := _compile_like(to_objects(wanted)[0], escape)):
        return test(values)
    return patterns.like(values, wanted, constant(escape))


def ilike(escape: int, values: Vector, wanted: Vector) -> Vector:
    escape = ord(chr(escape).lower()) if escape >= 0 else escape
    return like(escape, characters.lower(values), characters.lower(wanted))


def glob_as_regex(pattern: str) -> str:
    def translate(found: re.Match[str]) -> str:
        token = found[0]
        if found[2]:
            return "[" + "^" * len(found[1]) + "-".join(map(quoted, found[2].split("-"))) + "]"
        return {"*": ".*", "?": "."}.get(token) or quoted(token[-1])

    return re.sub(r"(?s)\[(!?)(.[^\]]*)\]|\\?.", translate, pattern)


def quoted(text: str) -> str:
    """A regular expression for just this text."""
    return str(to_objects(patterns.quote(constant(text)))[0])


def append(a: Vector, b: Vector) -> Vector:
    """`a || b`: bytes if both are bytes, else text."""
    if not a.kinds & b.kinds & k.BLOBS:
        return strings.join_text(a, b)
    digits = (encodings.to_hex(keep_kinds(side, k.BLOBS)) for side in (a, b))
    both = encodings.from_hex(strings.join_text(*digits))
    return choose(has_kind(both, k.BLOBS), both, strings.join_text(a, b))


@on_rows
def concat(*items: Vector) -> Vector:
    size = items[0].size
    return strings.join_runs(even_offsets(size, len(items)), interleave(list(items), size), EMPTY)


@on_rows
def concat_with(separators: Vector, *items: Vector) -> Vector:
    """An array among the items stands for its elements."""
    arrays = flatten_once(make_arrays(items, separators.size))
    return strict(strings.join_runs(*elements(arrays, 0), separators), arrays)


@on_rows
def join_elements(arrays: Vector, separators: Vector) -> Vector:
    offsets, items = elements(arrays, 0)
    separators = choose(has_kind(separators, k.ABSENT), EMPTY, separators)
    joined = strings.join_runs(offsets, items, separators)
    if items.kinds & k.ABSENT:  # Nothing but nulls gives null, though no elements gives ''.
        nulls = has_kind(items, k.ABSENT)
        some, every = (combine_runs(decisive, offsets, nulls) for decisive in (k.TRUE, k.FALSE))
        joined = choose(every, choose(some, constant(None), joined), joined)
    return strict(joined, arrays)


@on_rows
def split(values: Vector, separators: Vector) -> Vector:
    """A null separator splits nowhere."""
    pieces = strings.split(values, separators)
    if not separators.kinds & k.ABSENT:
        return pieces
    whole = strict(make_arrays([values], values.size), values)
    return choose(has_kind(separators, k.ABSENT), whole, pieces)


def base64(values: Vector) -> Vector:
    return strings.join_text(encodings.encode(values), EMPTY)  # The text form of bytes.


def composed(values: Vector) -> Vector:
    """In Unicode's NFC, which ASCII is in already."""
    beyond_ascii = compare(LESS, strings.count_characters(values), strings.count_bytes(values))
    rows = select(beyond_ascii, 1 << k.TRUE)
    normal = map(partial(unicodedata.normalize, "NFC"), to_objects(values.take(rows)))
    return strict(patch(values, rows, from_objects(normal)), values)
