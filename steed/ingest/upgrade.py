"""Decodes stored messages again when a newer schema names fields or enum values that they hold."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from steed.ingest.framing import frames_in
from steed.ingest.importer import Target
from steed.ingest.rewriting import Swap, swapping, turn_at
from steed.ingest.shredder import PartSink
from steed.model.errors import InputError, StorageError
from steed.model.messages import FRAMINGS, FieldType, MessageSchema
from steed.model.shapes import Shape, shape_of_node
from steed.storage.catalog import Change, Contents
from steed.storage.part_file import PartRecord
from steed.storage.store import TableVersion
from steed.storage.transaction import Transaction
from steed_ext import kinds as k
from steed_ext import wire
from steed_ext.builder import Builder
from steed_ext.errors import ParseError
from steed_ext.protobuf_decoder import ProtobufDecoder
from steed_ext.protobuf_writer import framed_messages
from steed_ext.tree import Tree


def is_outdated(old: MessageSchema, new: MessageSchema, tree: Tree) -> bool:
    """Whether a tree has unknown fields or enum numbers, in a type that `new` has added to."""
    pending: list[tuple[str, Shape]] = [(old.message, shape_of_node(tree))]
    while pending:
        name, shape = pending.pop()
        if name in old.enums:
            gained = set(new.enums[name].values()) - set(old.enums[name].values())
            if gained and shape.kinds & k.NUMBERS:
                return True
        elif shape.kinds & k.OBJECTS:
            fields = old.messages[name].fields
            if len(new.messages[name].fields) > len(fields) and shape.field(wire.UNKNOWN_KEY).kinds:
                return True
            inner = (_values_of(old, field, shape.field(field.name)) for field in fields)
            pending += [(target, values) for target, values in inner if target]
    return False


def _values_of(schema: MessageSchema, field: FieldType, shape: Shape) -> tuple[str, Shape]:
    if field.is_map:
        return schema.messages[field.target].fields[1].target, shape.any_field()
    return field.target, shape.flattened


@contextmanager
def upgrading(
    target: Target, schema: MessageSchema
) -> Iterator[Callable[[Transaction], Change] | None]:
    """Around an import: `run_import`'s `revise`, if it needs one.

    The table's turn is taken only once the input has been read.
    """
    table = None if target.replace else target.store.snapshot().table(target.table)
    old = table.schema if table else None
    with ExitStack() as stack:
        if table and old and old != schema and is_outdated(old, schema, table.tree):
            turn = turn_at(target.store, table.name)
            yield lambda transaction: decode_again(
                target, stack.enter_context(turn), schema, transaction
            )
        else:
            yield None


def decode_again(
    target: Target, table: TableVersion, schema: MessageSchema, transaction: Transaction
) -> Change:
    """Rewrite the parts that `schema` reads differently, and give the change that swaps them in.

    The caller has the table's turn until the commit.
    """
    old = table.schema
    if old is None:
        raise StorageError(f'table "{table.name}" was replaced meanwhile')
    schema = old.merged_with(schema)

    def outdated(parts: list[PartRecord]) -> list[PartRecord]:
        return [r for r in parts if is_outdated(old, schema, table.open_file(r).columns.tree)]

    def write(sink: PartSink, record: PartRecord) -> PartRecord:
        return sink.write(_decoded(table, record, old, schema), table.layout)[0]

    records = outdated(table.parts)
    if records and table.placement.moves_documents:  # An enum's number may have become a name.
        from steed.ingest.placing import Rule
        from steed.ingest.staging import Placer

        rule = Rule.of(target.store, table.placement, schema, table.layout)
        swaps = [Swap(records, Placer(rule, transaction, target.workers).place_all(records, write))]
    else:
        swaps = [Swap([record], [write(transaction, record)]) for record in records]
    # The tree starts afresh, as what was unknown is not to be remembered.
    swap = swapping(table, swaps, blank=lambda _: Tree())

    def checked(now: Contents | None) -> Contents:
        new = swap(now)
        if now and outdated(now.parts[len(table.parts) :]):
            message = f'table "{table.name}" gained messages under its old schema meanwhile'
            raise StorageError(message, "try again")
        return new

    return checked


def _decoded(
    table: TableVersion, record: PartRecord, old: MessageSchema, new: MessageSchema
) -> Builder:
    documents = table.stored_part(record).documents
    data = framed_messages(old.types, old.number_of(old.message), FRAMINGS["varint"], documents)
    spans, _, error = frames_in(data, len(data), "varint")
    builder = Builder()
    try:
        if error:
            raise error
        decoder = ProtobufDecoder(new.types, builder)
        decoder.decode(new.number_of(new.message), data, spans, 0, record.documents, False)
    except ParseError as fault:
        raise InputError(
            f"the schema does not fit the unknown fields that the table holds: {fault.cause}",
            "import into a new table, or use --replace",
        ) from None
    return builder
