"""The table steed_imports, which says what each table holds of which files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from steed.ingest.dicts import DictParts
from steed.ingest.tally import Digest
from steed.model.names import IMPORTS
from steed.storage.catalog import Change, Contents, State
from steed.storage.part_file import PartRecord
from steed.storage.store import Store, TableVersion
from steed.storage.transaction import Transaction
from steed_ext.objects import to_objects
from steed_ext.tree import Tree


class Record(NamedTuple):
    """The table holds the first `size` bytes of this file's text."""

    table: str
    file: str
    size: int
    fingerprint: str
    documents: int  # Those that this commit added.
    time: datetime
    root: str
    stamp: str  # While the file's own is the same, it need not be read. Empty if there is none.
    lines: int
    place: str  # Among the brackets; empty if nothing more can follow.

    @property
    def head_key(self) -> str:
        return self.fingerprint.partition("-")[0]


_TYPES = tuple(Record.__annotations__.values())


class StaleError(Exception):
    """Another commit came first, so this one must be prepared again."""


def _documents(table: TableVersion, part: PartRecord) -> list[Any]:
    return to_objects(table.stored_part(part).documents)


def _records_in(table: TableVersion, part: PartRecord) -> Iterator[Record]:
    """Users may put anything in the table. What is not a record counts for nothing."""
    for document in _documents(table, part):
        record = Record._make(map(document.get, Record._fields))
        if tuple(map(type, record)) == _TYPES:
            yield record


class Ledger:
    """One table's records. Each part of steed_imports is read only once."""

    def __init__(self, store: Store, table: str) -> None:
        self.records: set[Record] = set()
        self._store = store
        self._table = table
        self._parts: dict[str, list[Record]] = {}
        self._by_key: dict[str, list[Record]] = defaultdict(list)  # By file, and by head.

    def refresh(self) -> None:
        exists = self._table in self._store.snapshot().state.entries
        self._read(self._store.table(IMPORTS) if exists else None)

    def read_at_commit(self, contents: Contents | None) -> None:
        self._read(contents and TableVersion(IMPORTS, contents, self._store))

    def _read(self, table: TableVersion | None) -> None:
        parts = {part.file: part for part in table.parts} if table else {}
        new = {
            file: [record for record in _records_in(table, part) if record.table == self._table]
            for file, part in parts.items()
            if table and file not in self._parts
        }
        added = {record for records in new.values() for record in records}
        gone = {r for file in self._parts.keys() - parts.keys() for r in self._parts.pop(file)}
        self._parts |= new
        for record in gone - added:
            self.records.discard(record)
            self._by_key[record.file].remove(record)
            self._by_key[record.head_key].remove(record)
        for record in added - self.records:
            self.records.add(record)
            self._by_key[record.file].append(record)
            self._by_key[record.head_key].append(record)

    def of_file(self, file: str) -> list[Record]:
        return self._by_key.get(file, [])

    def starting_like(self, text: Digest) -> list[Record]:
        """Among them is each record of this text, or of a start of it."""
        return [record for key in text.head_keys() for record in self._by_key.get(key, ())]


def is_kept(store: Store) -> bool:
    """False if a view or a Protobuf table has taken the name."""
    found = store.snapshot().find(IMPORTS)
    return found is None or (isinstance(found, TableVersion) and found.schema is None)


def forgetting(
    store: Store, transaction: Transaction, is_void: Callable[[object], bool]
) -> Change | None:
    """A change that takes out the records of some tables; None if there are none."""
    table = store.table(IMPORTS) if is_kept(store) else None
    if table is None:
        return None
    parts: list[PartRecord] = []
    tree = Tree()
    for part in table.parts:
        documents = _documents(table, part)
        left = [document for document in documents if not is_void(document.get("table"))]
        if len(left) == len(documents):
            written = [(part, table.open_file(part).columns.tree)]
        else:
            written = write_documents(transaction, left)
        for record, own in written:
            parts.append(record)
            tree.merge(own)

    def swap(now: Contents | None) -> Contents:
        if now is None or now.parts[: len(table.parts)] != table.parts:
            raise StaleError
        later, merged = TableVersion(IMPORTS, now, store), Tree.from_bytes(tree.to_bytes())
        for part in (appended := now.parts[len(table.parts) :]):
            merged.merge(later.open_file(part).columns.tree)
        return now._replace(tree=merged, parts=parts + appended)

    return None if parts == table.parts else swap


def forget_emptied(store: Store, before: State) -> None:
    """Take out the records of the tables that have been dropped, or have lost all documents.

    A table that takes the name of a dropped one voids its records in any case.
    """
    state = store.snapshot().state
    emptied = {
        name
        for name, old in before.entries.items()
        if (new := state.entries.get(name)) is None
        or (new is not old and old.parts and not new.parts)
    }
    if emptied:
        with suppress(StaleError), Transaction(store) as transaction:
            change = forgetting(store, transaction, lambda name: str(name) in emptied)
            # Otherwise some of the records may be of documents that have just come.
            if change and store.snapshot().state is state:
                transaction.commit({IMPORTS: change})


def write_documents(
    transaction: Transaction, documents: Iterable[object]
) -> list[tuple[PartRecord, Tree]]:
    return [transaction.write_own(builder, "column") for builder in DictParts(iter(documents))]
