"""Operations on vectors of any kind, composed from kernels."""

from collections.abc import Callable, Sequence

from steed.model.kinds import TYPE_NAMES
from steed_ext import kinds as k
from steed_ext.gather import choose, pick
from steed_ext.logic import combine, retag
from steed_ext.objects import from_objects
from steed_ext.vector import Strings, Vector, tag_vector, whole_vector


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
    return choose(has_kind(values, 0), result, result) if values.kinds & k.FAILURES else result


def once_per_entry(kernel: Callable[..., Vector], operands: Sequence[Vector]) -> Vector:
    """Run a kernel that gives null for null; on a dictionary in place of its rows, if shorter."""
    values = operands[0]
    if len(values.sources) == 1 and not values.kinds & ~(k.STRINGS | k.ABSENT):
        dictionary = values.sources[0]
        if (
            isinstance(dictionary, Strings)
            and dictionary.size < values.size
            and all(operand.constant for operand in operands[1:])
        ):
            entries = whole_vector(dictionary, k.STRING, dictionary.size)
            results = kernel(entries, *operands[1:]).repeated(dictionary.size)
            return pick(values, k.STRING, [results], k.NIL)
    return kernel(*operands)


def from_rows(documents: Vector) -> Vector:
    """The same documents, to be read from the row layout wherever their part has it too."""
    twins = ((source, getattr(source, "records", None)) for source in documents.sources)
    return documents.with_sources(tuple(twin() if twin else source for source, twin in twins))


def or_default(values: Vector, parents: Vector, default: Vector) -> Vector:
    """A Protobuf field's declared default, where it is unset in a message that is there."""
    unset = combine(k.FALSE, has_kind(values, 1 << k.MISSING), has_kind(parents, k.OBJECTS))
    return choose(unset, default, values)
