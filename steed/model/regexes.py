"""Regular expressions. The engine is RE2, by way of Arrow, which is imported only when needed."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

from steed.model import regex_syntax as syntax
from steed.model.arrays import make_objects, transform
from steed.model.errors import QueryError, printable
from steed.model.regex_chains import as_chain
from steed.model.texts import EMPTY, quoted, utf8
from steed.model.vectors import constant, keep_kinds, strict
from steed_ext import kinds as k
from steed_ext import patterns, strings
from steed_ext.compare import EQUAL, compare
from steed_ext.gather import choose, concat, patch
from steed_ext.hashing import KeyTable
from steed_ext.logic import combine, retag, select
from steed_ext.objects import from_objects, to_objects
from steed_ext.pairing import bucket
from steed_ext.rowwise import check_text_size
from steed_ext.vector import Vector

Kernel = Callable[[Vector], Vector]
MAX_GROUP = 9
_SHORT_REPLACEMENT = 32
_FALSE = constant(False)
_ALL = -1
_ASSERTIONS = frozenset(("^", "$", r"\A", r"\z", r"\b", r"\B"))


def _run(function: str, values: Vector, *options: Any, **settings: Any) -> Any:
    """One of Arrow's functions, on rows that are all strings. Lone surrogates pass through."""
    import pyarrow as pa
    import pyarrow.compute as pc

    owner, *places = patterns.lend_strings(values)
    buffers = [pa.foreign_buffer(address, size, owner) for address, size in places]
    array = pa.Array.from_buffers(pa.large_string(), values.size, [None, *buffers])
    try:
        return getattr(pc, function)(array, *options, **settings)
    except pa.ArrowInvalid as error:
        message = printable(str(error))
        raise QueryError(message[0].lower() + message[1:], "the syntax is RE2's") from None


def _strings(array: Any) -> Vector:
    offsets, data = (memoryview(buffer).cast("B") for buffer in array.buffers()[1:])
    return patterns.strings_from(offsets, data, len(array))


def _truths(values: Vector, pattern: str) -> Vector:
    bits = _run("match_substring_regex", values, utf8(pattern)).buffers()[1]
    return patterns.truths_from(memoryview(bits).cast("B"), values.size)


def _matches_empty(pattern: str) -> bool:
    return _truths(EMPTY, pattern).has_tag(k.TRUE)


@lru_cache(maxsize=256)
def _bytes_of(token: str) -> bytes:
    """Which bytes a class takes, as RE2 sees it. One character stands for all past ASCII."""
    *flags, beyond = to_objects(_truths(from_objects(map(chr, range(129))), token))
    return bytes(flags + [beyond] * 128)


class Regex:
    def __init__(self, pattern: str, options: str, allowed: str = "", whole: bool = False) -> None:
        if unknown := set(options) - set("cilmnps \t\n" + allowed):
            hint = "the options are i, c, l, s, m, n and p, and g for regexp_replace"
            raise QueryError(f"{min(unknown)!r} is no option of this regular expression", hint)
        # Of options that contradict each other, the last wins.
        ignores_case = options.rfind("i") > options.rfind("c")
        dot_takes_all = options.rfind("s") > max(map(options.rfind, "mnp"))
        pattern = quoted(pattern) if "l" in options else pattern
        tokens = syntax.tokens_of(pattern)
        self.plain = None if ignores_case else syntax.as_plain_text(tokens)
        _truths(EMPTY, pattern)  # From here on the pattern is known to be valid.
        if "\\C" in tokens:
            raise QueryError(r"\C is not supported, as it could cut a character in two")
        self._needed = [] if ignores_case else list(map(constant, syntax.needed_texts(tokens)))
        self.tokens = ["(?i)"] * ignores_case + ["(?s)"] * dot_takes_all + tokens
        if whole:
            self.tokens = ["^", "(?:", *self.tokens, ")", "$"]
        self.text = "".join(self.tokens)
        self.chain = as_chain(self.tokens, _bytes_of)
        self.groups = syntax.count_groups(tokens)

    def where_possible(self, kernel: Kernel, otherwise: Vector, values: Vector) -> Vector:
        """`kernel` for the strings that hold what a match needs, `otherwise` for the others."""
        if self.chain:
            return kernel(values)
        if self._needed:
            found = (strings.contains(values, text) for text in self._needed)
            rows = select(reduce(lambda a, b: combine(k.TRUE, a, b), found), 1 << k.TRUE)
        else:
            rows = select(values, k.STRINGS)
        if rows.size == values.size > 0:
            return kernel(values)
        result = strict(otherwise.repeated(values.size), values)
        return patch(result, rows, kernel(values.take(rows))) if rows.size else result

    def test(self, values: Vector) -> Vector:
        kernel = self.chain.test if self.chain else partial(_truths, pattern=self.text)
        return self.where_possible(kernel, _FALSE, values)

    def rewrite(self, values: Vector, replacement: bytes, most: int = _ALL) -> Vector:
        if self.chain:
            return self.chain.rewrite(values, constant(replacement), constant(most))

        def replace(new: bytes) -> Any:
            limit = None if most == _ALL else most
            return _run(
                "replace_substring_regex", values, utf8(self.text), new, max_replacements=limit
            )

        if len(replacement) > _SHORT_REPLACEMENT:  # Arrow would try for any size.
            whole, unmatched, counted = (replace(new).nbytes for new in (rb"\0", b"", b"."))
            copied = replacement.count(b"\\") * (whole - unmatched)
            check_text_size(copied + len(replacement) * (counted - unmatched))
        return _strings(replace(replacement))

    def marked(self, values: Vector, replacement: bytes) -> Vector:
        """Arrow's own ways to take matches one by one lose their context, such as that of `^`."""
        return self.rewrite(values, patterns.MARK.join([b"", rb"\0", replacement, b""]))

    def check_group(self, group: int) -> None:
        if not 0 <= group <= min(self.groups, MAX_GROUP):
            raise QueryError(f"the regular expression has no group {group}")


def _matches(options: str, pattern: str) -> Kernel:
    regex = Regex(pattern, options)
    if regex.plain is None:
        return regex.test
    text = constant(regex.plain)
    return lambda values: strings.contains(values, text)


def _full_match(options: str, pattern: str) -> Kernel:
    return Regex(pattern, options, whole=True).test


def _extract(group: int | tuple[str, ...], options: str, pattern: str) -> Kernel:
    """One group, or an object of the first few under these names."""
    regex = Regex(pattern, options)
    if isinstance(group, int) and regex.groups < group <= MAX_GROUP:
        return lambda values: strict(EMPTY.repeated(values.size), values)
    groups = [group] if isinstance(group, int) else list(range(1, len(group) + 1))
    regex.check_group(groups[-1])
    text = utf8(syntax.capturing(regex.tokens, groups))

    def kernel(values: Vector) -> Vector:
        if regex.chain:
            parts = [regex.chain.extract(values, constant(number)) for number in groups]
        else:
            found = _run("extract_regex", values, text)  # With empty parts where nothing matches.
            parts = [_strings(found.field(f"g{number}")) for number in groups]
        if isinstance(group, int):
            return parts[0]
        return strict(make_objects(group, parts, values.size), values)

    nothing = EMPTY if isinstance(group, int) else constant(dict.fromkeys(group, ""))
    return lambda values: regex.where_possible(kernel, nothing, values)


def _extract_all(group: int, options: str, pattern: str) -> Kernel:
    regex = Regex(pattern, options)
    regex.check_group(group)
    # Arrow gives '' for a group that took no part. One that cannot be empty then gives null.
    alone = syntax.group_alone(regex.tokens, group) if group else ""
    may_be_empty = "\\b" in alone or _matches_empty(alone)

    def nulls_for_empty(items: Vector, _: object) -> Vector:
        return choose(compare(EQUAL, items, EMPTY), constant(None), items)

    def kernel(values: Vector) -> Vector:
        found = patterns.replacements(regex.marked(values, b"\\%d" % group))
        return found if may_be_empty else transform(found, nulls_for_empty)

    return lambda values: regex.where_possible(kernel, constant([]), values)


def _replace(options: str, pattern: str, replacement: str) -> Kernel:
    regex = Regex(pattern, options, allowed="g")
    for escaped in re.findall(r"(?s)\\(.?)", replacement):
        if escaped.isascii() and escaped.isdigit():
            regex.check_group(int(escaped))
        elif escaped != "\\":
            raise QueryError("in a replacement, a backslash must come before a digit or another")

    most = _ALL if "g" in options else 1
    if most == _ALL:
        is_direct = "\\B" not in regex.tokens
    else:  # Arrow rewrites one match apart from its context, and never looks in an empty string.
        is_direct = _ASSERTIONS.isdisjoint(regex.tokens) and not _matches_empty(regex.text)

    def kernel(values: Vector) -> Vector:
        if regex.chain or is_direct:
            return regex.rewrite(values, utf8(replacement), most)
        return patterns.replace(regex.marked(values, utf8(replacement)), constant(most))

    return lambda values: regex.where_possible(kernel, values, values)


def _split(options: str, pattern: str) -> Kernel:
    regex = Regex(pattern, options)

    def kernel(values: Vector) -> Vector:
        return patterns.between_matches(regex.marked(values, b""))

    if regex.chain:
        return kernel
    # What cannot match holds no marks, so it is one piece.
    return lambda values: regex.where_possible(kernel, patterns.between_matches(values), values)


_COMPILERS: dict[str, Callable[..., Kernel]] = {
    "regexp_matches": _matches,
    "regexp_full_match": _full_match,
    "regexp_extract": _extract,
    "regexp_extract_all": _extract_all,
    "regexp_replace": _replace,
    "regexp_split_to_array": _split,
}


@lru_cache(maxsize=256)
def compile_regex(name: str, *settings: Any) -> Kernel:
    """The kernel of a function, from its options, its pattern and any replacement."""
    return _COMPILERS[name](*settings)


def apply(name: str, options: Sequence[Any], values: Vector, *texts: Vector) -> Vector:
    """`texts` are the pattern and any replacement. Rows that share them are taken together."""
    if values.constant:
        size = next((text.size for text in texts if not text.constant), None)
        result = apply(name, options, values.repeated(1 if size is None else size), *texts)
        return result.as_constant() if size is None else result

    def run(rows: Vector, settings: Sequence[Any]) -> Vector:
        if None in settings:
            return retag(rows, k.VALUES | k.ABSENT, k.NIL)
        try:
            kernel = compile_regex(name, *options, *settings)
        except QueryError:  # A constant one was refused when the query was bound.
            return retag(rows, k.VALUES, k.NOT_CONVERTIBLE)
        return kernel(rows)

    known = [retag(keep_kinds(text, k.STRINGS), k.FAILURES, k.NIL) for text in texts]
    if all(text.constant for text in texts) or not values.size:
        return strict(run(values, [next(iter(to_objects(text)), None) for text in known]), *texts)
    known = [text.repeated(values.size) for text in known]
    ids, firsts = KeyTable().assign(known, values.size)
    offsets, order = bucket(ids, firsts.size)
    distinct = zip(*(to_objects(text.take(firsts)) for text in known), strict=True)
    results = [
        run(values.take(order.slice(offsets[i], offsets[i + 1])), settings)
        for i, settings in enumerate(distinct)
    ]
    return strict(patch(retag(values, k.VALUES, k.NIL), order, concat(results)), *texts)
