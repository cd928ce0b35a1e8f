"""One fuzzing step: import the bytes into parts in memory, read them back, and ask `json`.

The first two bytes of an input choose the settings. run.py starts this.
"""

import io
import sys
from contextlib import ExitStack

import atheris

from steed.ingest import pieces, shredder
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.streams import HEAD_SIZE, is_plain
from steed.model.vectors import from_rows
from steed.storage import part_file
from steed.storage.parts import Part
from steed_ext import json_parser
from steed_ext.builder import KEEP_ALL, Builder
from steed_ext.json_writer import json_lines
from steed_ext.objects import to_objects
from steed_ext.refill import refill
from tests.fuzz.json_reference import documents_in
from tests.fuzz.memory_parts import stored
from tests.support.oracle import assert_same, load_lines

WRAP, ROOT, SKIP_BAD, GENERAL, CUT, SMALL_PARTS, ONLY_NAMED = (1 << bit for bit in range(7))

# After this document, each new key of the root overflows.
FULL_ROOT = b"{%s}\n" % b",".join(b'"k%d":null' % i for i in range(1024))


class Memory:
    """Stands in for a transaction and its file system, and reads each part back at once."""

    def __init__(self):
        self.documents = []

    def write(self, builder, layout):
        record, tree, columns = stored(builder, "both")
        rows = Part(columns, tree).documents
        objects = to_objects(rows)
        assert_same(load_lines(bytes(json_lines(rows))), objects)
        assert_same(to_objects(from_rows(rows)), objects)
        refill(again := Builder(), rows)
        _, row_tree, records = stored(again, "row")
        assert_same(to_objects(Part(records, row_tree).documents), objects)
        self.documents += objects
        return record, tree


def run_import(text, options, threads):
    """The documents, and the causes of the faults. Pieces are cut for threads, but run in turn."""
    memory, causes = Memory(), []
    worker = shredder.Shredder(memory, options)
    with ExitStack() as stack:
        for task in pieces.plan_tasks([Input("input", io.BytesIO(text))], options, threads, stack):
            for report in worker.run(task).reports:
                causes += [fault.cause for fault in report.faults]
            if causes and not options.skip_bad:
                break
    return memory.documents, causes


def check(data):
    if len(data) < 2:
        return
    flags, block, text = data[0], data[1], data[2:]
    if block == 255:
        text = FULL_ROOT + text
    if not is_plain(text[:HEAD_SIZE], None):  # Decompressors and codecs are not Steed's.
        return
    shredder.BLOCK_BYTES = 8192 if block in (0, 255) else block + 3
    shredder.PART_DOCUMENTS = 2 if flags & SMALL_PARTS else 1 << 17
    pieces.STREAM_BLOCK = 3 * shredder.BLOCK_BYTES
    part_file.SIMPLE_ARRAYS = -1 if flags & GENERAL else 1
    root, wrap = "a" if flags & ROOT else None, "a" if flags & WRAP else None
    options = JsonOptions(
        root=(root,) if root else (),
        wrap=wrap,
        skip_bad=bool(flags & SKIP_BAD),
        named={"a": KEEP_ALL} if flags & ONLY_NAMED else None,
    )
    found, causes = run_import(text, options, 2 if flags & CUT else 1)
    if any("levels deep" in cause for cause in causes):
        assert text.count(b"[") + text.count(b"{") >= 512
        return
    try:
        expected = documents_in(text, root, wrap)
    except ValueError as error:
        assert causes, f"accepted, but the reference says: {error}"
        return
    assert not causes, f"valid input was refused: {causes}"
    if flags & ONLY_NAMED:  # Other keys are only checked, and leave a placeholder.
        found, expected = ([d.get("a", ()) for d in side] for side in (found, expected))
    assert_same(found, expected)


def main():
    assert "build/fuzz" in json_parser.__file__, "the kernels are not the instrumented ones"
    sys.setrecursionlimit(10_000)
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
