"""What a Protobuf input holds, from an import's options and the table's schema."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from steed.model.errors import InputError, UsageError
from steed.model.kinds import join_words
from steed.model.messages import FRAMINGS, MessageSchema
from steed.model.paths import closest, format_path


class RootStep(NamedTuple):
    message: int  # A type and one of its fields, by place.
    field: int
    may_repeat: bool  # The pieces of a split message merge if this or a later field is repeated.


@dataclass(frozen=True)
class WireFormat:
    """Framed messages of one type, with documents at a path in each."""

    schema: MessageSchema
    framing: str
    message: str  # Of the input.
    root: tuple[RootStep, ...] = ()
    may_lack_root: bool = False  # Earlier imports had a root, and this one does not say its type.


def wire_format(
    given: MessageSchema | None,
    kept: MessageSchema | None,
    framing: str,
    root: tuple[str, ...],
    is_type_named: bool,
) -> WireFormat:
    """From the schema that was given, the one that the table keeps, or both."""
    if framing not in (*FRAMINGS, "text"):
        raise UsageError(f"the framing must be {join_words([*FRAMINGS, 'text'], 'or')}")
    if given is not None:
        message = given.message
        given = replace(given, message=_follow_root(given, message, root)[1])
        schema = kept.merged_with(given) if kept else given
    elif kept is not None:
        schema, message = kept, kept.envelope if root else kept.message
    else:
        raise UsageError("Protobuf input needs a schema", hint="give --proto FILE")
    steps, found = _follow_root(schema, message, root)
    if found != schema.message:
        raise InputError(f"the root leads to {found}, and the table holds {schema.message}")
    may_lack_root = message != schema.envelope and not (given or is_type_named)
    return WireFormat(schema, framing, message, steps, may_lack_root)


def _follow_root(
    schema: MessageSchema, message: str, names: tuple[str, ...]
) -> tuple[tuple[RootStep, ...], str]:
    """The steps of a root path, and the type that it leads to."""
    steps: list[RootStep] = []
    for name in names:
        fields = schema.messages[message].fields
        choices = {f.name: i for i, f in enumerate(fields) if f.is_message and not f.is_map}
        if name not in choices:
            near = closest(name, choices)
            raise InputError(
                f'{message} has no message field "{name}" for the root {format_path(names)}',
                f'did you mean "{near}"?' if near else f"it has: {', '.join(choices) or 'none'}",
            )
        steps.append(RootStep(schema.number_of(message), choices[name], False))
        if fields[choices[name]].repeated:
            steps = [step._replace(may_repeat=True) for step in steps]
        message = fields[choices[name]].target
    return tuple(steps), message
