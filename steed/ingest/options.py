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
    limit: int | None = None  # Stop after this many documents.
