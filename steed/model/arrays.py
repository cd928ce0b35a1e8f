"""Operations on vectors of arrays and objects. None of their operands is a constant."""

from collections.abc import Callable, Sequence

from steed.model.vectors import (
    constant,
    constant_tag,
    fail_where,
    has_kind,
    keep_kinds,
    with_errors,
)
from steed_ext import kinds as k
from steed_ext.compare import EQUAL, GREATER, compare
from steed_ext.detached import detach
from steed_ext.gather import choose, interleave
from steed_ext.hashing import KeyTable
from steed_ext.logic import combine_runs, retag, rows_before, select
from steed_ext.memory import Rows, row_range
from steed_ext.nested import (
    array_sizes,
    element_at,
    elements,
    even_offsets,
    field,
    identities,
    make_nested,
    members,
    note_fields,
    owners,
)
from steed_ext.objects import from_objects
from steed_ext.pairing import integer_rows
from steed_ext.sorting import order_by
from steed_ext.stored import Stored
from steed_ext.strings import count_characters
from steed_ext.vector import Vector, integer_vector

# A lambda: from elements, and the offsets that tie them to rows, to a value for each.
Mapper = Callable[[Vector, Rows], Vector]

EVERY_KIND = k.VALUES | k.ABSENT | k.FAILURES


def shaped_like(original: Vector, tag: int, rebuilt: Vector, otherwise: int = k.MISSING) -> Vector:
    """`rebuilt` where `original` has this tag; its errors stay."""
    if original.kinds == 1 << tag:
        return rebuilt
    return choose(has_kind(original, 1 << tag), rebuilt, constant_tag(otherwise))


def keep_members(offsets: Rows, items: Vector, rows: Rows) -> tuple[Rows, Vector]:
    return (
        (offsets, items)
        if rows.size == items.size
        else (rows_before(rows, offsets), items.take(rows))
    )


def make_arrays(columns: Sequence[Vector], size: int) -> Vector:
    values = retag(interleave(list(columns), size), 1 << k.MISSING, k.NIL)
    return make_nested(k.ARRAY, even_offsets(size, len(columns)), values)


def make_objects(names: Sequence[str], columns: Sequence[Vector], size: int) -> Vector:
    """An object for each row. A missing value leaves its key out."""
    words = from_objects(names)
    keys = [words.take(Rows([i])).as_constant() for i in range(len(names))]
    offsets = even_offsets(size, len(names))
    made = make_nested(k.OBJECT, offsets, interleave(list(columns), size), interleave(keys, size))
    pairs = reversed(list(zip(names, columns, strict=True)))
    note_fields(made, {(name,): column for name, column in pairs if not column.constant})
    return made


def as_arrays(values: Vector) -> Vector:
    """As ANY, ALL and unnest see values: a non-array is one element; null and missing are none."""
    if values.kinds == k.ARRAYS:
        return values
    return make_nested(k.ARRAY, *elements(values, k.VALUES | k.FAILURES))


def flat_elements(values: Vector) -> tuple[Rows, Vector]:
    """The elements of each array, with inner arrays opened and missing values left out."""
    offsets, items = elements(values, 0)
    while items.kinds & k.ARRAYS:
        inner, items = elements(items, EVERY_KIND & ~(1 << k.MISSING))
        offsets = inner.take(offsets)
    if items.has_tag(k.MISSING):
        return keep_members(offsets, items, select(items, EVERY_KIND & ~(1 << k.MISSING)))
    return offsets, items


def flatten(values: Vector) -> Vector:
    return shaped_like(values, k.ARRAY, make_nested(k.ARRAY, *flat_elements(values)))


def step(name: str, values: Vector) -> Vector:
    """One key of a path, where some rows are objects and some are arrays to map over."""
    members = field(values, (name,))
    if not values.kinds & k.ARRAYS:
        return members
    offsets, items = flat_elements(values)
    mapped = flatten(make_nested(k.ARRAY, offsets, field(items, (name,))))
    return choose(has_kind(values, k.ARRAYS), mapped, members)


def map_elements(values: Vector, mapper: Mapper) -> Vector:
    offsets, items = elements(values, 0)
    return shaped_like(values, k.ARRAY, make_nested(k.ARRAY, offsets, mapper(items, offsets)))


def transform(values: Vector, mapper: Mapper) -> Vector:
    return map_elements(values, lambda *args: retag(mapper(*args), 1 << k.MISSING, k.NIL))


def keep_elements(values: Vector, test: Mapper) -> Vector:
    offsets, items = elements(values, 0)
    truths = test(items, offsets)
    items = choose(truths, items, items) if truths.kinds & k.FAILURES else items
    kept = keep_members(offsets, items, select(truths, 1 << k.TRUE | k.FAILURES))
    return shaped_like(values, k.ARRAY, make_nested(k.ARRAY, *kept))


def quantify(decisive: int, values: Vector, test: Mapper) -> Vector:
    """ANY if `decisive` is true, ALL if it is false."""
    offsets, items = elements(values, k.VALUES | k.FAILURES)
    return combine_runs(decisive, offsets, test(items, offsets))


def slice_arrays(first: int, last: int, values: Vector) -> Vector:
    return shaped_like(values, k.ARRAY, make_nested(k.ARRAY, *elements(values, 0, first, last)))


def length(values: Vector) -> Vector:
    if not values.kinds & k.ARRAYS:
        return count_characters(values)
    return choose(has_kind(values, k.ARRAYS), array_sizes(values), count_characters(values))


def _members(values: Vector) -> tuple[Rows, Rows, Vector, Vector]:
    """(each row's run, offsets, keys, values). An object that many rows refer to is read once."""
    runs, firsts = KeyTable().assign([identities(values, k.OBJECT)], values.size)
    return runs, *members(detach(keep_kinds(values.take(firsts), k.OBJECTS)))


def sort_runs(
    offsets: Rows, keys: Vector, descending: bool = False, nulls_first: bool = False
) -> Rows:
    """The members in order, each within its own run."""
    return order_by([(keys, descending, nulls_first)], runs=(offsets, row_range(0, keys.size)))


def _members_by_key(objects: Vector) -> tuple[Rows, Rows, Vector, Vector]:
    """As `_members`, with each object's in the order of their keys. A part keeps those ready."""
    source = objects.sources[0] if len(objects.sources) == 1 else None
    if (
        isinstance(source, Stored)
        and source.is_entire
        and objects.has_tag(k.OBJECT)
        and 8 * objects.size >= source.references().size
    ):
        found = source.container()
        return integer_rows(identities(objects, k.OBJECT)), found.offsets, found.keys, found.values
    runs, offsets, keys, values = _members(objects)
    order = sort_runs(offsets, keys)
    return runs, offsets, keys.take(order), values.take(order)


def _list_members(objects: Vector, item: Callable[[Vector, Vector], Vector]) -> Vector:
    """For each object, an array of `item(keys, values)` in the order of the keys."""
    runs, offsets, keys, values = _members_by_key(objects)
    arrays = make_nested(k.ARRAY, offsets, item(keys, values))
    return shaped_like(objects, k.OBJECT, arrays.take(runs), k.NIL)


def keys_of(objects: Vector) -> Vector:
    return _list_members(objects, lambda keys, _: keys)


def entries_of(objects: Vector) -> Vector:
    return _list_members(objects, lambda *pair: make_objects(("key", "value"), pair, pair[0].size))


def from_entries(arrays: Vector) -> Vector:
    offsets, entries = elements(arrays, 0)
    keys = field(entries, ("key",))
    values = retag(field(entries, ("value",)), 1 << k.MISSING, k.NIL)
    ids, firsts = KeyTable().assign([integer_vector(owners(offsets)), keys], keys.size)
    first_uses = integer_vector(firsts.take(ids))
    is_first = compare(EQUAL, first_uses, integer_vector(row_range(0, keys.size)))
    values = choose(is_first, values, constant_tag(k.REPEATED_KEY))
    values = fail_where(retag(keys, k.STRINGS, k.FALSE, k.TRUE), k.WRONG_KIND, values)
    return shaped_like(arrays, k.ARRAY, make_nested(k.OBJECT, offsets, values, keys), k.NIL)


def with_members(names: Sequence[str], replaces: bool, objects: Vector, *added: Vector) -> Vector:
    """Objects with more members. A key that one has already fails it, unless it `replaces`."""
    runs, offsets, keys, values = _members(objects)
    if replaces:
        table = KeyTable()
        table.assign([from_objects(names)], len(names))
        is_kept = compare(EQUAL, integer_vector(table.find([keys], keys.size)), constant(-1))
        rows = select(is_kept, 1 << k.TRUE)
        offsets, keys, values = rows_before(rows, offsets), keys.take(rows), values.take(rows)

    def entry(key: Vector, value: Vector) -> Vector:
        return make_objects(("key", "value"), (key, value), value.size)

    old = make_nested(k.ARRAY, offsets, entry(keys, values)).take(runs)
    new = [entry(constant(name), value) for name, value in zip(names, added, strict=True)]
    entries = make_nested(k.ARRAY, *flat_elements(make_arrays([old, *new], objects.size)))
    return with_errors(from_entries(entries), objects, *added)


def subscript(values: Vector, keys: Vector) -> Vector:
    """`values[keys]`: a string finds an object's member, an integer an array's element."""
    result = element_at(values, keys)
    if not (keys.kinds & k.STRINGS and values.kinds & k.OBJECTS):
        return result
    runs, offsets, names, items = _members(values)
    table = KeyTable(names.size)
    table.assign([integer_vector(owners(offsets)), names], names.size)  # Each ID is its row.
    places = table.find([integer_vector(runs), keep_kinds(keys, k.STRINGS)], values.size)
    is_found = compare(GREATER, integer_vector(places), constant(-1))
    member = choose(is_found, items.take(places), constant_tag(k.MISSING))
    return choose(has_kind(keys, k.STRINGS), shaped_like(values, k.OBJECT, member), result)
