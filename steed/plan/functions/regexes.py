"""The functions of regular expressions."""

from collections.abc import Callable
from typing import Any

from steed.model import regexes
from steed.model.errors import DataError, QueryError
from steed.model.shapes import BOOLEAN, STRING, Shape, array_of, object_of
from steed.plan.expressions import Literal
from steed.plan.functions.function import Function, always, named
from steed_ext import kinds as k
from steed_ext import patterns
from steed_ext.vector import Vector


def _regex(
    signature: str,
    returns: Callable[..., Shape],
    *words: str,
    strings: int = 2,
    grouped: bool = False,
) -> dict[str, Function]:
    """Its strings come first, then a group if it takes one, then its options."""
    name, defaults = signature.partition("(")[0], (0, "") if grouped else ("",)
    count = len(defaults)

    def check(*args: Any) -> None:
        *group, options = args[:count]
        if not isinstance(options, str):
            raise QueryError(f"the options of {name} must be a string, such as 'i'")
        if (
            group
            and type(group[0]) is not int
            and not (name == "regexp_extract" and _are_names(*group))
        ):
            raise QueryError(f"the group in {name} must be a number")
        settings = args[count + 1 :]
        if all(isinstance(arg, Literal) and isinstance(arg.value, str) for arg in settings):
            regexes.compile_regex(name, *args[:count], *(arg.value for arg in settings))

    def kernel(*args: Any) -> Vector:
        return regexes.apply(name, args[:count], *args[count:])

    def explain(*_: object) -> DataError:
        what = "a pattern or a replacement" if strings == 3 else "a pattern"
        return DataError(f"{name} met {what} that is not valid", "the syntax is RE2's")

    fixed = tuple(range(strings, strings + count))
    return named(
        signature,
        (k.STRINGS,) * strings,
        returns,
        kernel,
        *words,
        fixed=fixed,
        defaults=defaults,
        check=check,
        explain=explain,
    )


def _are_names(group: object) -> bool:
    return isinstance(group, tuple) and 0 < len(group) == len(
        {n for n in group if isinstance(n, str)}
    )


def _extracted_shape(group: int | tuple[str, ...], *_: object) -> Shape:
    return STRING if isinstance(group, int) else object_of(dict.fromkeys(group, STRING))


FUNCTIONS: dict[str, Function] = {
    **_regex(
        "regexp_matches(text, pattern[, options])",
        always(BOOLEAN),
        "Whether some part matches; also `text ~ pattern`, and `~*` to ignore case.",
    ),
    **_regex(
        "regexp_full_match(text, pattern[, options])",
        always(BOOLEAN),
        "Whether all of it matches; also `text SIMILAR TO pattern`.",
    ),
    **_regex(
        "regexp_extract(text, pattern[, group][, options])",
        _extracted_shape,
        "The first match or a group of it, else `''`. Names as `group` give an object.",
        grouped=True,
    ),
    **_regex(
        "regexp_extract_all(text, pattern[, group[, options]])",
        always(array_of(STRING)),
        "Every match, or a group of each.",
        grouped=True,
    ),
    **_regex(
        "regexp_replace(text, pattern, new[, options])",
        always(STRING),
        r"Replaces the first match, or with `'g'` all. In `new`, `\1` stands for a group.",
        strings=3,
    ),
    **_regex(
        "regexp_split_to_array(text, pattern[, options])",
        always(array_of(STRING)),
        "The pieces between matches.",
        "string_split_regex",
        "str_split_regex",
    ),
    **named(
        "regexp_escape(text)",
        (k.STRINGS,),
        always(STRING),
        patterns.quote,
        "A pattern that matches just this text.",
    ),
}
