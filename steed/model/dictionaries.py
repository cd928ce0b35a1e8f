"""Computing on the entries of dictionaries in place of their rows."""

from collections.abc import Callable

from steed.model.vectors import has_kind
from steed_ext import kinds as k
from steed_ext.gather import choose, concat, pick
from steed_ext.memory import Rows, row_range
from steed_ext.vector import Strings, Vector, tag_vector, whole_vector

_NO_VALUES = concat([tag_vector(k.NIL, 1), tag_vector(k.MISSING, 1)])


def over_entries(function: Callable[[Vector], Vector], values: Vector) -> Vector:
    """`function(values)`, where each row's result depends on its own value alone."""
    sizes = [source.size if isinstance(source, Strings) else 0 for source in values.sources]
    if values.kinds & ~(k.STRINGS | k.ABSENT) or not 0 < 4 * sum(sizes) < 3 * values.size:
        return function(values)
    # One call serves all the dictionaries, and both kinds of absent value.
    inputs = [whole_vector(s, k.STRING, n) for s, n in zip(values.sources, sizes, strict=True)]
    entries = concat([*inputs, _NO_VALUES] if values.kinds & k.ABSENT else inputs)
    results = function(entries).repeated(entries.size)
    pieces, start = [], 0
    for size in sizes:
        pieces.append(results.take(row_range(start, start + size)) if start else results)
        start += size
    result = pick(values, k.STRING, pieces, k.NIL)
    for row, tag in enumerate((k.NIL, k.MISSING), start):
        if values.kinds >> tag & 1:
            own = results.take(Rows([row])).as_constant()
            if own.kinds != 1 << k.NIL:
                result = choose(has_kind(values, 1 << tag), own, result)
    return result
