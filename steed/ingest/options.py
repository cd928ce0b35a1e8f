"""How JSON input is to be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JsonOptions:
    root: tuple[str, ...] = ()
    wrap: str | None = None
    encoding: str | None = None
    skip_bad: bool = False
    layout: str = "column"
    named: dict[str, int] | None = None  # Store only these keys; see `Builder`.
    scale: float = 1.0  # Of the sizes of parts and blocks, under a small memory limit.
    notes_lines: bool = False  # For a document that proves bad only once it is read.
    limit: int | None = None  # Stop after this many documents.
