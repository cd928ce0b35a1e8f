"""What an import tells its user."""

from dataclasses import dataclass

from steed.model.kinds import join_words, plural
from steed.model.names import REJECTS

_SHOWN_REMARKS = 3


@dataclass
class ImportSummary:
    table: str
    documents: int = 0
    bytes: int = 0  # Of input, after any decompression.
    seconds: float = 0
    rejected: int = 0
    repeated_keys: int = 0
    unknown_fields: int = 0  # Of Protobuf messages; they are kept.
    gained_kinds: tuple[str, ...] = ()  # Paths that now mix kinds, or mix more of them.
    likely_root: str | None = None  # If the input was one document around a long array of objects.
    commits: int = 0
    skipped: tuple[str, ...] = ()  # Files that the table already held.
    remarks: tuple[str, ...] = ()  # On files that were imported before.

    def add(self, later: "ImportSummary") -> None:
        self.documents += later.documents
        self.bytes += later.bytes
        self.rejected += later.rejected
        self.repeated_keys += later.repeated_keys
        self.unknown_fields += later.unknown_fields
        self.commits += later.commits
        self.gained_kinds = tuple(dict.fromkeys(self.gained_kinds + later.gained_kinds))
        self.likely_root = later.likely_root if self.documents == 1 else None

    def __str__(self) -> str:
        size = (
            f"{self.bytes / 1e6:,.1f} MB" if self.bytes >= 100_000 else plural(self.bytes, "byte")
        )
        notes = [
            f"imported {plural(self.documents, 'document')} ({size})"
            f" into {self.table} in {self.seconds:.2f} s"
        ]
        if self.commits > 1:
            notes.append(plural(self.commits, "commit"))
        if self.skipped:
            notes.append(f"{plural(len(self.skipped), 'file')} skipped, as already imported")
        notes += self.remarks[:_SHOWN_REMARKS]
        if more := self.remarks[_SHOWN_REMARKS:]:
            notes.append(f"{plural(len(more), 'more file')} imported before")
        if self.rejected:
            notes.append(f"{plural(self.rejected, 'bad record')} rejected, see {REJECTS}")
        if self.repeated_keys:
            notes.append(f"{plural(self.repeated_keys, 'repeated key')}, the last value kept")
        if self.unknown_fields:
            notes.append(f"{plural(self.unknown_fields, 'unknown field')} kept under $unknown")
        if paths := list(self.gained_kinds):
            shown = paths if len(paths) <= 5 else [*paths[:4], f"{len(paths) - 4} more paths"]
            notes.append(f"{join_words(shown)} gained a kind")
        if self.likely_root:
            notes.append(f"to make each of its elements a document, use --root {self.likely_root}")
        return "; ".join(notes)
