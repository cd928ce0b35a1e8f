"""Messages into a table, and checks of all that comes out of it."""

import io

import pytest

import steed
from tests.protobuf.library import assert_equal_messages
from tests.protobuf.reading import as_json, read
from tests.protobuf.wire_format import framed, unframed
from tests.support.oracle import assert_same
from tests.support.routes import exported


def load(db, kind, messages, table="t", framing="varint", **options):
    """Each of the messages is an object, or its bytes."""
    file = io.BytesIO(framed(messages, framing))
    return db.import_protobuf(table, file, proto=kind, framing=framing, **options)


def exported_wires(table, framing="varint", paths=None):
    table.export(file := io.BytesIO(), paths, framing=framing)
    return unframed(file.getvalue(), framing)


def assert_holds_messages(db, messages, name="t"):
    table, documents = db.table(name), [read(message) for message in messages]
    assert_equal_messages(exported_wires(table), messages)
    assert_same(table.documents(), documents)
    assert_same(db.sql(f"SELECT * FROM {name}"), documents)
    assert_same(db.sql(f"SELECT * FROM {name} WHERE {name} IS NOT NULL"), documents)
    assert_same(exported(table), as_json(documents))


def column(db, query, parameters=None):
    return [value for (value,) in db.sql(query, parameters).fetchall()]


def refusal(db, source, **options):
    """The whole text of the error, once it is clear that the import changed nothing."""
    before = {name: len(db.table(name)) for name in db.tables()}
    with pytest.raises(steed.InputError) as caught:
        db.import_protobuf("t", io.BytesIO(source) if type(source) is bytes else source, **options)
    assert {name: len(db.table(name)) for name in db.tables()} == before
    return str(caught.value)
