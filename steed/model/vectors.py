"""Operations on vectors of any kind, composed from kernels."""

from collections.abc import Callable

from steed.model.kinds import TYPE_NAMES
from steed_ext import kinds as k
from steed_ext.entries import Entries, count_entries
from steed_ext.gather import choose
from steed_ext.logic import combine, retag
from steed_ext.objects import from_objects
from steed_ext.vector import Vector, tag_vector


def constant(value: object) -> Vector:
    return from_objects([value]).as_constant()


def constant_tag(tag: int) -> Vector:
    return tag_vector(tag, 1).as_constant()


def has_kind(values: Vector, kinds: int) -> Vector:
    return retag(values, kinds, k.TRUE, k.FALSE)


def keep_kinds(values: Vector, kinds: int) -> Vector:
    """Null in place of values of other kinds."""
    return retag(values, k.VALUES & ~kinds, k.NIL)


def fail_where(condition: Vector, cause: int, values: Vector) -> Vector:
    if not condition.has_tag(k.TRUE):
        return values
    return choose(condition, constant_tag(cause), values)


def coalesce(*choices: Vector) -> Vector:
    result = choices[-1]
    for values in reversed(choices[:-1]):
        if values.kinds & k.ABSENT:
            result = choose(has_kind(values, k.ABSENT), result, values)
        else:
            result = values
    return result


def case(*operands: Vector) -> Vector:
    """Condition and value in turn, then the value for when no condition holds."""
    result = operands[-1]
    for i in range(len(operands) - 3, -1, -2):
        result = choose(operands[i], operands[i + 1], result)
    return result


def type_of(values: Vector) -> Vector:
    result = constant(None)
    for name, tags in TYPE_NAMES.items():
        if values.kinds & tags:
            result = choose(has_kind(values, tags), constant(name), result)
    return with_errors(result, values)


def strict(result: Vector, *operands: Vector) -> Vector:
    """`result`, but null where an operand is, and its error where it has one."""
    for operand in operands:
        if operand.kinds & k.ABSENT:
            result = choose(has_kind(operand, k.ABSENT), constant_tag(k.NIL), result)
    return with_errors(result, *operands)


def with_errors(result: Vector, *operands: Vector) -> Vector:
    """`result`, but an operand's error where it has one."""
    for operand in operands:
        if operand.kinds & k.FAILURES:
            result = choose(has_kind(operand, 0), result, result)
    return result


def on_rows(kernel: Callable[..., Vector]) -> Callable[..., Vector]:
    """Lets a kernel that takes no constants take them. If all are, it runs on one row."""

    def repeating(*operands: Vector) -> Vector:
        size = next((operand.size for operand in operands if not operand.constant), None)
        if size is None:
            return kernel(*(operand.repeated(1) for operand in operands)).as_constant()
        return kernel(*(operand.repeated(size) for operand in operands))

    return repeating


def over_entries(
    function: Callable[[Vector], Vector], values: Vector, is_harmless: bool = False
) -> Vector:
    """`function(values)`, computed for the entries of dictionaries if they are the fewer.

    Only a harmless function is given entries that no row uses, which may not even be text.
    """
    if values.kinds & ~(k.STRINGS | k.ABSENT) or not 0 < count_entries(values) < 0.75 * values.size:
        return function(values)
    entries = Entries(values, is_harmless)
    return entries.spread(function(entries.values).repeated(entries.values.size))


def from_rows(documents: Vector) -> Vector:
    """The same documents, to be read from the row layout wherever their part has it too."""
    twins = ((source, getattr(source, "records", None)) for source in documents.sources)
    return documents.with_sources(tuple(twin() if twin else source for source, twin in twins))


def or_default(values: Vector, parents: Vector, default: Vector) -> Vector:
    """A Protobuf field's declared default, where it is unset in a message that is there."""
    unset = combine(k.FALSE, has_kind(values, 1 << k.MISSING), has_kind(parents, k.OBJECTS))
    return choose(unset, default, values)
