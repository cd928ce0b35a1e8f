"""The functions of strings and bytes."""

import secrets
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from steed.model import arrays, formats, numbers, texts
from steed.model.errors import QueryError
from steed.model.shapes import BOOLEAN, INTEGER, STRING, Shape, array_of
from steed.model.vectors import constant
from steed.plan.expressions import Expr, Literal
from steed.plan.functions.function import ANY, INTEGERS, Function, Kernel, always, named, predicate
from steed_ext import characters, digests, encodings, strings
from steed_ext import kinds as k
from steed_ext.arithmetic import MULTIPLY
from steed_ext.maths import random_words
from steed_ext.objects import to_objects
from steed_ext.vector import Vector

TOO_LONG = {
    k.OUT_OF_RANGE: (f"a value whose result is past the limit of {strings.MAX_TEXT:,} bytes", "")
}

_TEXT, _TWO, _THREE = ((k.STRINGS,) * count for count in (1, 2, 3))
_COUNTED, _DATA = (k.STRINGS, INTEGERS), (k.STRINGS | k.BLOBS,)
_BYTES = Shape(k.BLOBS)
# Unicode's space separators. Tabs and line ends are not among them.
_SPACES = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def _text(
    signature: str,
    accepts: tuple[int, ...],
    kernel: Kernel,
    *words: str,
    gives: Shape = STRING,
    refuses: str = "",
    **traits: Any,
) -> dict[str, Function]:
    """`words` are the description, then any aliases. `refuses` is what it cannot convert."""
    failures = TOO_LONG | (
        {k.NOT_CONVERTIBLE: (refuses, "try(...) gives NULL instead")} if refuses else {}
    )
    traits.setdefault("failures", failures)
    return named(signature, accepts, always(gives), kernel, *words, **traits)


def _trim(name: str, kernel: Kernel, where: str) -> dict[str, Function]:
    doc = f"Without spaces, or any of the given characters, at {where}."
    return _text(f"{name}(text[, characters])", _TWO, kernel, doc, defaults=(_SPACES,))


def _pad(name: str, kernel: Kernel, where: str) -> dict[str, Function]:
    doc = f"Cut to a length, or filled to it on the {where}."
    accepts = (*_COUNTED, k.STRINGS)
    return _text(
        f"{name}(text, length, fill)",
        accepts,
        kernel,
        doc,
        refuses="a string that it has nothing to fill with",
    )


def _format(name: str, braces: bool, doc: str) -> dict[str, Function]:
    compiled: Callable[[str, int], Kernel] = lru_cache(256)(
        partial(formats.compile_template, braces)
    )

    def check(template: Expr, *values: Expr) -> None:
        if not (isinstance(template, Literal) and isinstance(template.value, str)):
            raise QueryError(f"the first argument of {name} must be a constant string")
        compiled(template.value, len(values))

    def kernel(template: Vector, *values: Vector) -> Vector:
        return compiled(to_objects(template)[0], len(values))(template, *values)

    return _text(
        f"{name}(template, x, ...)",
        (ANY,),
        kernel,
        doc,
        variadic=True,
        check=check,
        failures=None,
    )


def _appended_shape(a: Shape, b: Shape) -> Shape:
    return (
        _BYTES if a.kinds == b.kinds == k.BLOBS else Shape(k.STRINGS | a.kinds & b.kinds & k.BLOBS)
    )


def _uuids(rows: int) -> Vector:
    halves = (random_words(secrets.randbits(64), rows, k.INTEGER) for _ in range(2))
    return characters.lower(encodings.to_uuid(*halves))


FUNCTIONS: dict[str, Function] = {
    "like": predicate(texts.like, _TWO, "({0} LIKE {1})"),
    "ilike": predicate(texts.ilike, _TWO, "({0} ILIKE {1})"),
    "||": Function(
        (ANY & ~(k.ARRAYS | k.OBJECTS),) * 2,
        _appended_shape,
        texts.append,
        "({0} || {1})",
        for_lists="list ||",
    ),
    **_text(
        "len(x)",
        (k.STRINGS | k.ARRAYS,),
        arrays.length,
        "The characters in a string, or the elements of an array.",
        "length",
        "array_length",
        "char_length",
        "character_length",
        gives=INTEGER,
        takes_constants=False,
    ),
    **_text(
        "strlen(data)",
        _DATA,
        strings.count_bytes,
        "The bytes in a string's UTF-8, or in bytes.",
        "octet_length",
        gives=INTEGER,
    ),
    **_text(
        "bit_length(data)",
        _DATA,
        lambda data: numbers.calculate(MULTIPLY, strings.count_bytes(data), constant(8)),
        "Eight times `strlen`.",
        gives=INTEGER,
    ),
    **_text("lower(text)", _TEXT, characters.lower, "In lower case.", "lcase"),
    **_text("upper(text)", _TEXT, characters.upper, "In upper case.", "ucase"),
    **_text(
        "strip_accents(text)", _TEXT, characters.strip_accents, "Without accents or other marks."
    ),
    **_text(
        "nfc_normalize(text)",
        _TEXT,
        texts.composed,
        "In Unicode's composed form.",
    ),
    **_text(
        "reverse(text)",
        _TEXT,
        characters.reverse,
        "Last character first. Marks and joined emoji stay whole.",
        for_lists="list_reverse",
    ),
    **_text(
        "substring(text, start[, length])",
        (*_COUNTED, INTEGERS),
        strings.substring,
        "Part of a string, from a start counted from 1 or back from -1.",
        "substr",
        defaults=(2**62,),
    ),
    **_text(
        "left(text, n)",
        _COUNTED,
        strings.left,
        "The first `n` characters, or all but the last `-n`.",
    ),
    **_text(
        "right(text, n)",
        _COUNTED,
        strings.right,
        "The last `n` characters, or all but the first `-n`.",
    ),
    **_trim("trim", strings.trim, "either end"),
    **_trim("ltrim", strings.trim_left, "the start"),
    **_trim("rtrim", strings.trim_right, "the end"),
    **_pad("lpad", strings.pad_left, "left"),
    **_pad("rpad", strings.pad_right, "right"),
    **_text("repeat(text, n)", _COUNTED, strings.repeat, "The text `n` times over."),
    **_text(
        "contains(text, part)",
        _TWO,
        strings.contains,
        "Whether `part` occurs.",
        gives=BOOLEAN,
        for_lists="list_contains",
    ),
    **_text(
        "starts_with(text, part)",
        _TWO,
        strings.starts_with,
        "Whether it starts so; also `text ^@ part`.",
        "prefix",
        gives=BOOLEAN,
    ),
    **_text(
        "ends_with(text, part)",
        _TWO,
        strings.ends_with,
        "Whether it ends so.",
        "suffix",
        gives=BOOLEAN,
    ),
    **_text(
        "strpos(text, part)",
        _TWO,
        strings.position,
        "Where `part` first is, from 1, or 0; also `position(part IN text)`.",
        "instr",
        gives=INTEGER,
    ),
    **_text(
        "replace(text, old, new)", _THREE, strings.replace, "With `new` in place of every `old`."
    ),
    **_text(
        "translate(text, old, new)",
        _THREE,
        strings.translate,
        "With each character of `old` changed to the one at its place in `new`, or dropped.",
    ),
    **_text(
        "split_part(text, separator, n)",
        (*_TWO, INTEGERS),
        strings.split_part,
        "A piece, counted from 1 or back from -1; `''` if there is none.",
    ),
    **_text(
        "string_split(text, separator)",
        _TWO,
        texts.split,
        "The pieces between separators. An empty one parts all characters.",
        "split",
        "str_split",
        "string_to_array",
        gives=array_of(STRING),
    ),
    **_text(
        "concat(x, ...)",
        (ANY & ~k.ARRAYS,),
        texts.concat,
        "The arguments as text, end to end, with nulls left out.",
        variadic=True,
        for_lists="list_concat",
    ),
    **_text(
        "concat_ws(separator, x, ...)",
        (k.STRINGS, ANY),
        texts.concat_with,
        "As `concat`, with a separator. A list stands for its elements.",
        variadic=True,
    ),
    **_format("format", True, "Fills in `{}`, `{0}`, `{:,}`, `{:>8.2f}` and the like."),
    **_format("printf", False, "Fills in `%s`, `%d`, `%05x`, `%-8.2f` and the like."),
    **_text(
        "ascii(text)",
        _TEXT,
        lambda text: strings.first_code(text, constant(0)),
        "The first code point, or 0.",
        gives=INTEGER,
    ),
    **_text(
        "unicode(text)",
        _TEXT,
        lambda text: strings.first_code(text, constant(-1)),
        "The first code point, or -1.",
        "ord",
        gives=INTEGER,
    ),
    **_text(
        "chr(code)",
        (INTEGERS,),
        strings.character,
        "The character with this code point.",
        refuses="a number that is no character's",
    ),
    **_text(
        "levenshtein(a, b)",
        _TWO,
        strings.levenshtein,
        "How many characters must be inserted, dropped or changed to make one the other.",
        "editdist3",
        gives=INTEGER,
        failures={
            k.OUT_OF_RANGE: (
                f"strings whose sizes multiply to more than the limit of {strings.MAX_COMPARED:,}",
                "",
            )
        },
    ),
    **_text(
        "hamming(a, b)",
        _TWO,
        strings.hamming,
        "At how many places two strings of one length differ.",
        "mismatches",
        gives=INTEGER,
        refuses="a string whose length is not the other's",
    ),
    **_text(
        "url_encode(text)",
        _TEXT,
        encodings.url_encode,
        "With all but ASCII letters, digits and `-_.~` as `%` escapes.",
    ),
    **_text(
        "url_decode(text)",
        _TEXT,
        encodings.url_decode,
        "With `%` escapes undone.",
        refuses="escapes that are not UTF-8",
    ),
    **_text("encode(text)", _TEXT, encodings.encode, "A string's UTF-8, as bytes.", gives=_BYTES),
    **_text(
        "decode(bytes)",
        (k.BLOBS,),
        encodings.decode,
        "The string that UTF-8 bytes spell.",
        refuses="bytes that are not UTF-8",
    ),
    **_text(
        "hex(x)",
        (k.STRINGS | k.BLOBS | INTEGERS,),
        encodings.to_hex,
        "Bytes, a string's UTF-8 or an integer as upper-case hex digits.",
        "to_hex",
    ),
    **_text(
        "unhex(text)",
        _TEXT,
        encodings.from_hex,
        "The bytes that hex digits spell.",
        "from_hex",
        gives=_BYTES,
        refuses="a value that it cannot convert",
    ),
    **_text("bin(n)", (INTEGERS,), encodings.to_binary, "An integer in binary.", "to_binary"),
    **_text(
        "to_base(n, base)",
        (INTEGERS, INTEGERS),
        encodings.to_base,
        "An integer in a base from 2 to 36.",
        refuses="a negative number, or one with a base outside 2 to 36",
    ),
    **_text(
        "base64(data)", _DATA, texts.base64, "Bytes, or a string's UTF-8, in base 64.", "to_base64"
    ),
    **_text(
        "from_base64(text)",
        _TEXT,
        encodings.from_base64,
        "The bytes that base 64 spells.",
        gives=_BYTES,
        refuses="text that is not base 64",
    ),
    **_text("md5(data)", _DATA, digests.md5, "The MD5 digest, in hex."),
    **_text("sha1(data)", _DATA, digests.sha1, "The SHA1 digest, in hex."),
    **_text("sha256(data)", _DATA, digests.sha256, "The SHA256 digest, in hex."),
    **named(
        "uuid()",
        (),
        always(STRING),
        _uuids,
        "A random UUID, as a string. It is not fit for a secret.",
        "gen_random_uuid",
        "uuidv4",
        volatile=True,
    ),
}
