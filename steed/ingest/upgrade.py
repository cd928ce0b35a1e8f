"""Decodes stored messages again when a newer schema names fields or enum values that they hold."""

from steed.ingest.framing import frames_in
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


def decode_again(table: TableVersion, schema: MessageSchema, transaction: Transaction) -> Change:
    """Rewrite the parts that `schema` reads differently, and give the change that swaps them in."""
    old = table.schema
    assert old is not None
    parts: list[PartRecord] = []
    tree = Tree()
    for record in table.parts:
        own = table.open_file(record).columns.tree
        if is_outdated(old, schema, own):
            record, own = transaction.write(_decoded(table, record, old, schema), table.layout)
        parts.append(record)
        tree.merge(own)

    def swap(now: Contents | None) -> Contents:
        if now is None or now.parts != table.parts:
            raise StorageError(f'another process changed table "{table.name}" meanwhile')
        return now._replace(tree=tree, parts=parts)

    return swap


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
