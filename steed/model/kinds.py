"""Kinds as users name them."""

from steed_ext import kinds as k

# As `steed schema` shows them.
NODE_KINDS = {
    k.NIL: "null",
    k.FALSE: "boolean",
    k.INTEGER: "integer",
    k.FLOAT: "float",
    k.TIMESTAMP: "timestamp",
    k.NANOTIME: "timestamp",
    k.DATE: "date",
    k.INTERVAL: "interval",
    k.BYTES: "bytes",
    k.DECIMAL: "decimal",
    k.STRING: "string",
    k.ARRAY: "array",
    k.OBJECT: "object",
    k.OVERFLOW: "overflow",
}

# As `typeof` gives them, each with its tags.
TYPE_NAMES = {
    "missing": 1 << k.MISSING,
    "null": 1 << k.NIL,
    "boolean": k.BOOLEANS,
    "number": k.NUMBERS,
    "timestamp": 1 << k.TIMESTAMP | 1 << k.NANOTIME,
    "date": 1 << k.DATE,
    "interval": k.INTERVALS,
    "string": k.STRINGS,
    "bytes": k.BLOBS,
    "array": k.ARRAYS,
    "object": k.OBJECTS,
}

SCALARS = k.VALUES & ~(k.ARRAYS | k.OBJECTS)

# Values compare only within a domain.
DOMAINS = (k.BOOLEANS, k.NUMBERS, k.TIMES, k.INTERVALS, k.STRINGS, k.BLOBS, k.ARRAYS, k.OBJECTS)


def domains_of(kinds: int) -> int:
    """`kinds`, widened to every tag that can equal one of them."""
    return sum(domain for domain in DOMAINS if domain & kinds)


def type_names(kinds: int) -> list[str]:
    return [name for name, tags in TYPE_NAMES.items() if tags & kinds & k.VALUES]


def join_words(words: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural_of(noun)}"


def plural_of(noun: str) -> str:
    return noun if noun == "bytes" else f"{noun}s"


def a_value_of(kinds: int) -> str:
    """Such as "an array"."""
    name = type_names(kinds)[0]
    return f"{'an' if name[0] in 'aio' else 'a'} {name}"
