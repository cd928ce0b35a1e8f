"""Static types. A shape says which kinds a value can have, and the same of all inside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from steed.model.kinds import TYPE_NAMES, join_words, plural, plural_of, type_names
from steed_ext import kinds as k
from steed_ext.tree import IN_OVERFLOW_TOO, TWITTER_DATES, Tree


class Clock(Enum):
    """What a time is known to be read from. No value says so; AT TIME ZONE goes by this."""

    UTC = "an instant, like DuckDB's TIMESTAMPTZ"
    LOCAL = "what some clock shows"


class Inside(NamedTuple):
    fields: dict[str, Shape]
    others: Shape | None = None  # The values under keys that are not listed.
    element: Shape | None = None


class Shape:
    """`kinds` is a set of value tags: any value may also be null or missing.

    What is inside is worked out on first use, so a query pays only for the paths it names.
    """

    # Of Protobuf fields: what an unset one reads as, with presence or without; and whether this is
    # a message that has never occurred, whose type may go on without end.
    declared_default: object = None
    implicit_default: object = None
    is_only_declared = False
    enum: dict[str, int] | None = None  # Its numbers, by name.
    has_integer_keys = False  # A map's keys are stored as text.
    is_unsigned = False
    # Whether a kind that this path no longer holds had keys, which queries may still name.
    has_lost_keys = False

    def __init__(
        self,
        kinds: int,
        inside: Callable[[], Inside] | None = None,
        counts: dict[int, int] | None = None,
        twitter_dates: bool = False,
    ) -> None:
        self.kinds = kinds
        self.counts = counts  # Values by tag, for a stored path.
        self.twitter_dates = twitter_dates  # Every string is one.
        self.clock = Clock.LOCAL if kinds & k.TIMES == 1 << k.DATE else None
        self._inside = inside

    @cached_property
    def inside(self) -> Inside:
        return self._inside() if self._inside else Inside({})

    @property
    def element(self) -> Shape:
        return self.inside.element or NOTHING

    @cached_property
    def flattened(self) -> Shape:
        """What is left when arrays are replaced by their elements until there is none."""
        levels = [self]
        while levels[-1].kinds & k.ARRAYS and levels[-1] not in _ENDLESS:
            levels.append(levels[-1].element)
        return union(level.only(~k.ARRAYS) for level in levels)

    @property
    def is_open(self) -> bool:
        """Whether the shape says too little for an unlisted key to be a mistake."""
        fields, others, _ = self.inside
        return others is not None or self.has_lost_keys or not (fields or self.kinds & ~k.OBJECTS)

    def field(self, name: str) -> Shape:
        fields, others, _ = self.inside
        return fields.get(name) or others or NOTHING

    def any_field(self) -> Shape:
        fields, others, _ = self.inside
        return union([*fields.values(), others or NOTHING])

    def only(self, kinds: int) -> Shape:
        """The shape once values of other kinds have become null."""
        if not self.kinds & ~kinds:
            return self

        def inside() -> Inside:
            whole = self.inside if kinds & k.OBJECTS else Inside({})
            return whole._replace(element=self.inside.element if kinds & k.ARRAYS else None)

        counts = self.counts and {tag: n for tag, n in self.counts.items() if kinds >> tag & 1}
        kept = Shape(self.kinds & kinds, inside, counts, self.twitter_dates)
        kept.clock, kept.has_lost_keys = self.clock, self.has_lost_keys
        return kept

    def describe(self) -> str:
        """For example `3 numbers and 1 string`, or without counts `numbers and strings`."""
        names = type_names(self.kinds)
        if not (self.counts and any(self.counts.values())):
            return join_words(list(map(plural_of, names)))
        return join_words(
            [
                plural(
                    sum(n for tag, n in self.counts.items() if TYPE_NAMES[name] >> tag & 1), name
                )
                for name in names
            ]
        )


NOTHING = Shape(0)
BOOLEAN = Shape(k.BOOLEANS)
INTEGER = Shape(1 << k.INTEGER)
FLOAT = Shape(1 << k.FLOAT)
INTERVAL = Shape(k.INTERVALS)
STRING = Shape(k.STRINGS)
TYPE_NAME = Shape(k.STRINGS)  # What `typeof` gives.
# Nothing is known of these at any depth, so code that walks down a shape must stop at them.
ANYTHING: Shape = Shape(k.VALUES, lambda: Inside({}, ANYTHING, ANYTHING))
ANY_JSON: Shape = Shape(
    k.BOOLEANS | k.NUMBERS | k.STRINGS | k.ARRAYS | k.OBJECTS,
    lambda: Inside({}, ANY_JSON, ANY_JSON),
)
_ENDLESS = (ANYTHING, ANY_JSON)


def time_shape(kinds: int, clock: Clock | None) -> Shape:
    shape = Shape(kinds)
    shape.clock = clock or shape.clock
    return shape


def array_of(element: Shape) -> Shape:
    return Shape(k.ARRAYS, lambda: Inside({}, element=element))


def object_of(fields: dict[str, Shape], others: Shape | None = None) -> Shape:
    return Shape(k.OBJECTS, lambda: Inside(fields, others))


def union(shapes: Iterable[Shape]) -> Shape:
    """The shape of a value that has any one of `shapes`."""
    parts = [shape for shape in shapes if shape.kinds]
    if len(parts) <= 1:
        return parts[0] if parts else NOTHING
    if all(part in _ENDLESS for part in parts):
        return ANYTHING if ANYTHING in parts else ANY_JSON

    def inside() -> Inside:
        insides = [part.inside for part in parts]
        fields: dict[str, list[Shape]] = {}
        for one in insides:
            for name, shape in one.fields.items():
                fields.setdefault(name, []).append(shape)
        others = [one.others for one in insides if one.others]
        for one in insides:
            if one.others:
                for name in fields.keys() - one.fields.keys():
                    fields[name].append(one.others)
        return Inside(
            {name: union(found) for name, found in fields.items()},
            union(others) if others else None,
            union(one.element for one in insides if one.element),
        )

    kinds = 0
    counts: Counter[int] = Counter()
    for part in parts:
        kinds |= part.kinds
        counts.update(part.counts)
    merged = Shape(
        kinds,
        inside,
        counts if all(part.counts for part in parts) else None,
        # A stored path with other strings clears the trait; a fallback such as '' does not.
        any(part.twitter_dates for part in parts)
        and all(part.twitter_dates for part in parts if part.kinds & k.STRINGS and part.counts),
    )
    merged.is_only_declared = any(part.is_only_declared for part in parts) and all(
        part.is_only_declared or not part.kinds & k.OBJECTS for part in parts
    )
    merged.has_lost_keys = any(part.has_lost_keys for part in parts)
    clocks = {part.clock for part in parts if part.kinds & k.TIMES}
    merged.clock = Clock.UTC if Clock.UTC in clocks else clocks.pop() if len(clocks) == 1 else None
    for trait in ("declared_default", "enum", "has_integer_keys", "is_unsigned"):
        if all(getattr(part, trait) == getattr(parts[0], trait) for part in parts):
            setattr(merged, trait, getattr(parts[0], trait))
    return merged


def shape_of_node(tree: Tree, node: int = 0, has_lost_keys: bool = False) -> Shape:
    _, kind, count, traits, _ = tree.node(node)

    def inside() -> Inside:
        nodes: dict[str, list[int]] = {}
        others = None
        split = set()
        for child in tree.children(node):
            name, child_kind, _, child_traits, _ = tree.node(child)
            if child_kind == k.OVERFLOW:
                others = shape_of_node(tree, child).element
            elif child_kind != k.KEY:
                nodes.setdefault(name, []).append(child)
                if child_traits & IN_OVERFLOW_TOO:
                    split.add(name)
        if kind != k.OBJECT:
            return Inside({}, element=union(_kinds_held(tree, nodes.get("", []), has_lost_keys)))
        fields = {name: _kinds_held(tree, found, False) for name, found in nodes.items()}
        for name in split:
            fields[name].append(others or NOTHING)
        return Inside({name: union(shapes) for name, shapes in fields.items()}, others)

    kinds = k.BOOLEANS if kind == k.FALSE else 1 << kind & k.VALUES
    shape = Shape(kinds, inside, {kind: count}, bool(traits & TWITTER_DATES))
    shape.has_lost_keys = has_lost_keys
    return shape


def _kinds_held(tree: Tree, nodes: list[int], has_lost_keys: bool) -> list[Shape]:
    """The shapes of one path's nodes. Those that have been emptied count only if all have."""
    if len(nodes) > 1:
        held = [n for n in nodes if tree.node(n)[2] and tree.node(n)[1] != k.NIL] or nodes
        has_lost_keys |= any(tree.children(node) for node in nodes if node not in held)
        nodes = held
    return [shape_of_node(tree, node, has_lost_keys) for node in nodes]


def shape_of_value(value: object) -> Shape:
    match value:
        case None:
            return NOTHING
        case bool():
            return BOOLEAN
        case int() if -(2**63) <= value < 2**63:
            return INTEGER
        case float():
            return FLOAT
        case str():
            return STRING
        case bytes():
            return Shape(k.BLOBS)
        case datetime(nanosecond=int(nanos)) if nanos:  # type: ignore[misc]
            return Shape(1 << k.NANOTIME)
        case date():
            return Shape(1 << (k.TIMESTAMP if isinstance(value, datetime) else k.DATE))
        case timedelta():
            return INTERVAL
        case list():
            return array_of(union({shape_of_value(item): None for item in value}))
        case dict():
            return object_of({name: shape_of_value(item) for name, item in value.items()})
    return Shape(1 << k.DECIMAL)
