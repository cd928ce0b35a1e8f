"""Reads all of a part, to learn whether it is what was written."""

from collections.abc import Callable
from pathlib import Path

from xxhash import xxh3_64

from steed.model.errors import CorruptionError
from steed.storage.filesystem import FileSystem
from steed.storage.part_file import PartRecord, open_part
from steed_ext.chunk import COLUMNS, ROWS
from steed_ext.errors import CorruptDataError
from steed_ext.json_writer import json_lines
from steed_ext.memory import row_range
from steed_ext.records import Records
from steed_ext.stored import Stored
from steed_ext.tree import Tree
from steed_ext.vector import Vector

_STEP_BYTES = 1 << 20


def verify_part(
    record: PartRecord, paths: list[Path], files: FileSystem, checkpoint: Callable[[], None]
) -> Tree:
    """It gives the part's tree, or raises. With several paths, a page may come from any.

    Whole documents need every page of a layout, so each checksum is tested on the way.
    """

    path, *spares = paths

    def damaged(cause: str) -> CorruptionError:
        return CorruptionError(f"the part {path} is damaged: {cause}")

    def digest(documents: Vector) -> bytes:
        if documents.size != record.documents:
            raise damaged("it has the wrong number of documents")
        text, step = xxh3_64(), _STEP_BYTES * record.documents // max(record.decoded, 1) + 1
        for start in range(0, documents.size, step):
            checkpoint()
            rows = row_range(start, min(start + step, documents.size))
            text.update(memoryview(json_lines(documents.take(rows))))
        return text.digest()

    columns = open_part(record, path, files, spares).columns
    if not spares and files.read(path, record.size, 1):
        raise damaged("it has bytes after its end")
    readers = [r for layout, r in ((COLUMNS, Stored), (ROWS, Records)) if columns.layout & layout]
    try:
        if len({digest(reader(columns, columns.tree).references()) for reader in readers}) != 1:
            raise damaged("its rows and its columns differ")
    except CorruptDataError as error:
        raise damaged(str(error)) from error
    return columns.tree
