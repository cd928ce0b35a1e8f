"""The rule that keeps a scan to the partitions and buckets where its filter's rows can lie."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, reduce
from typing import NamedTuple

from steed.model.kinds import TYPE_NAMES
from steed.model.placement import Names, Place
from steed.model.shapes import ANYTHING, Shape, object_of
from steed.plan.expressions import Call, Column, Expr, Field, Literal, substitute, walk
from steed.plan.nodes import Filter, Plan, Scan, holding_keys
from steed.plan.partitions import Compiler, Partitions
from steed.plan.terms import ConstantTest, constant_test
from steed_ext import kinds as k
from steed_ext.casts import parse_numbers
from steed_ext.compare import EQUAL
from steed_ext.objects import from_objects

Binder = Callable[[str, Column], Expr]


class Partitioning(NamedTuple):
    """What the floors above lend, for a partition's expression to be read and computed."""

    bind: Binder
    compile: Compiler


def keep_to_places(partitioning: Partitioning, plan: Plan) -> Plan:
    """A place is left out only if some term is false or null, and no error, on all of its rows."""
    if not (isinstance(plan, Filter) and isinstance(scan := plan.child, Scan)):
        return plan
    placement = scan.table.placement
    if not (scan.table.parts and (placement.partition_by or placement.primary_index)):
        return plan
    everywhere = frozenset(part.place for part in scan.table.parts)
    partitions = None
    if (text := placement.partition_by) and (
        expr := _bound(partitioning.bind, text, scan.table.shape)
    ):
        texts = tuple(sorted({place.partition for place in everywhere}))
        partitions = Partitions(substitute(expr, {0: scan.column}), texts, partitioning.compile)

    def passing_all(terms: Iterable[Expr], places: frozenset[Place]) -> frozenset[Place]:
        for term in terms:
            places = passing(term, places)
        return places

    def passing(term: Expr, places: frozenset[Place]) -> frozenset[Place]:
        if isinstance(term, Call) and term.name == "and":
            return passing_all(term.args, places)
        if isinstance(term, Call) and term.name == "or":
            return frozenset().union(*(passing(branch, places) for branch in term.args))
        if partitions and (admitted := partitions.admitting(term)) is not None:
            places = frozenset(place for place in places if place.partition in admitted)
        if (test := constant_test(term)) and _looks_up(test, scan):
            places = holding_keys(places, test.values)
        return places

    places = passing_all(plan.terms, everywhere)
    return plan if places == everywhere else replace(plan, child=replace(scan, places=places))


@lru_cache(16)
def _bound(bind: Binder, text: str, documents: Shape) -> Expr | None:
    """None if it may have meant something else for a part, which was placed by its own shape.

    A string literal is a time only beside times, and `->>` parses a path only if it is all strings.
    """

    def on(shape: Shape) -> Expr:
        return bind(text, Column(shape, 0, ""))

    expr = on(documents)
    if _strings_in(on(object_of({}, ANYTHING))) - _strings_in(expr):
        return None
    paths = [e.names for e in walk(expr) if isinstance(e, Field)]
    for names in {path[: i + 1] for path in paths for i in range(len(path))}:
        found = reduce(Shape.field, names, documents).kinds
        held = [kinds for kinds in TYPE_NAMES.values() if kinds & found]
        if len(held) > 1 and any(on(_with_only(kinds, names, documents)) != expr for kinds in held):
            return None
    return expr


def _strings_in(expr: Expr) -> set[Expr]:
    return {e for e in walk(expr) if isinstance(e, Literal) and isinstance(e.value, str)}


def _with_only(kinds: int, names: Names, shape: Shape) -> Shape:
    if not names:
        return shape.only(kinds)
    fields, others, _ = shape.inside
    narrowed = _with_only(kinds, names[1:], shape.field(names[0]))
    return object_of(fields | {names[0]: narrowed}, others)


def _looks_up(test: ConstantTest, scan: Scan) -> bool:
    """Whether it asks for keys of the primary index, and no other key would make it fail."""
    path, kinds = test.operand, test.operand.shape.kinds
    if not (isinstance(path, Field) and path.base == scan.column):
        return False
    if path.names != scan.table.placement.primary_index or test.outcomes != EQUAL:
        return False
    keys = from_objects(test.values)
    misspelled = (kinds & k.STRINGS and keys.kinds & k.NUMBERS) or (
        kinds & k.NUMBERS
        and keys.kinds & k.STRINGS
        and parse_numbers(keys).exact_kinds() & k.VALUES
    )
    return not (test.may_refuse or misspelled or kinds & k.ARRAYS)
