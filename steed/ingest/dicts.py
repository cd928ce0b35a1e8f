"""Python dicts into builders, with no text between."""

from collections.abc import Iterator

from steed.execution.jobs import checkpoint
from steed.ingest import pieces, shredder
from steed_ext.builder import Builder
from steed_ext.objects import fill_builder


class DictParts:
    """Gives builders that each hold a part's worth. One that has been emptied can go to `spare`."""

    def __init__(self, documents: Iterator[object]) -> None:
        self.bytes = 0  # About those of the documents as JSON.
        self.spare: list[Builder] = []
        self._documents = documents

    def __iter__(self) -> Iterator[Builder]:
        while True:
            builder = self.spare.pop() if self.spare else Builder()
            self._fill(builder)
            if not builder.documents:
                return
            yield builder

    def _fill(self, builder: Builder) -> None:
        full = self.bytes + pieces.PART_BYTES
        # In short steps, as the kernel holds the GIL.
        limits = shredder.PART_DOCUMENTS, shredder.BLOCK_BYTES, shredder.MAX_DOCUMENT_BYTES
        while self.bytes < full and builder.documents < shredder.PART_DOCUMENTS:
            checkpoint()
            size = fill_builder(builder, self._documents, *limits)
            if not size:
                return
            self.bytes += size
