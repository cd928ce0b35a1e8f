"""What is wrong with bad input, where, and what to do about it."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from typing import NamedTuple

from steed.model.errors import InputError, point_at, printable
from steed.model.urls import CSV_HINT
from steed_ext.errors import ParseError

ENCODING_HINT = "name the file's encoding with --encoding, for example --encoding cp1252"
_HINTS = {
    "wrap": "--wrap NAME stores each value as {NAME: value}",
    "encoding": ENCODING_HINT,
    "root": "--root takes the keys that lead to the documents, as in hits.hits; without it,"
    " the file imports whole, and `steed schema` shows its keys",
    "": "--skip-bad keeps the good documents, and puts the bad bytes in the table steed_rejects",
}

# How other files start.
_FORMATS = {
    rb"PK\x03\x04": ("a zip archive", "unpack it first"),
    rb"PAR1": ("a Parquet file", "import it apart from JSON files, and not compressed again"),
    rb"SQLite format 3": ("a SQLite database", ""),
    rb"%PDF": ("a PDF file", ""),
    rb"(?s:.{257})ustar": ("a tar archive", "unpack it first"),
    rb"\s*<": ("XML or HTML", ""),
    rb'(?:\xef\xbb\xbf)?(?:"[^"\n]*"|[\w .-]+)(?:[,;\t](?:"[^"\n]*"|[\w .-]*))+\r?\n': (
        "CSV",
        CSV_HINT,
    ),
    # The length of a first Protobuf message, or its first tag, may be the code of a bracket.
    rb'(?:[^{\[]{0,200}|[^"]{0,8})[\x00-\x08\x0e-\x1a]': (
        "binary data",
        "for Protobuf, give --proto or --framing",
    ),
    rb"\s*\[?\{'": ("Python's repr", "write it with json.dumps"),
}

# What people write in place of JSON: the last character before the fault, then those from it.
_SLIPS = {
    rb",[\]}]": "JSON allows no comma before a closing bracket",
    rb"\},": "documents take no commas between them, unless they are in one array",
    rb".(?://|/\*|#)": "JSON has no comments",
    rb".```": "this is a Markdown code fence",
    rb".'": "JSON has only double quotes",
    rb".(?:True|False|None)\b": "JSON writes true, false and null",
}

_EXCERPT = 240  # Bytes on each side of a fault.


class Spot(NamedTuple):
    """A distance into text, in line ends and characters after the last of them."""

    lines: int = 0
    characters: int = 0

    def then(self, more: tuple[int, int]) -> "Spot":
        lines, characters = more
        return Spot(self.lines + lines, characters + (0 if lines else self.characters))


@dataclass(frozen=True)
class Fault:
    cause: str
    spot: Spot  # From the start of its piece, until `after` moves it.
    first_line: int  # Of the rejected bytes, from 0.
    raw: bytes = b""
    excerpt: tuple[str, str] | None = None  # The line's text before and after the spot.
    hint: str = _HINTS[""]

    def after(self, start: Spot) -> "Fault":
        return replace(self, spot=start.then(self.spot), first_line=start.lines + self.first_line)

    def error(self, file: str, hint: str = "") -> InputError:
        line, column = self.spot.lines + 1, self.spot.characters + 1
        context = ""
        if self.excerpt:
            before, after = self.excerpt
            context = point_at(before + after, len(before), 1, f"line {line}")
        message = f"{printable(file)}, line {line}, column {column}: {self.cause}"
        return InputError(message, hint or self.hint, context)

    def reject(self, table: str, file: str) -> dict[str, object]:
        return _reject(self, table, file, line=self.first_line + 1)


@dataclass(frozen=True)
class WireFault:
    """A fault in Protobuf input."""

    cause: str
    offset: int  # In the input, after any decompression.
    raw: bytes = b""
    is_fatal: bool = False  # Nothing after it can be found, so it cannot be skipped.
    hint: str = ""

    def after(self, start: Spot) -> "WireFault":
        return self

    def error(self, file: str, hint: str = "") -> InputError:
        return InputError(f"{printable(file)}, byte {self.offset}: {self.cause}", hint or self.hint)

    def reject(self, table: str, file: str) -> dict[str, object]:
        return _reject(self, table, file, offset=self.offset)


@dataclass(frozen=True)
class Misfit:
    """A document that was read, but has no partition."""

    cause: str
    unit: str  # line, byte, row or document.
    at: int  # From 0.
    raw: bytes
    advice: str = ""

    @property
    def hint(self) -> str:
        can_skip = self.unit in ("line", "byte")
        return "; or ".join(filter(None, (self.advice, _HINTS[""] * can_skip)))

    def after(self, start: Spot) -> "Misfit":
        return (
            replace(self, at=self.at + start.lines) if self.unit in ("line", "document") else self
        )

    def error(self, file: str, hint: str = "") -> InputError:
        where = f"{self.unit} {self.at + (self.unit != 'byte')}"
        hint = "; ".join(filter(None, (self.advice, hint))) if hint else self.hint
        return InputError(f"{file and printable(file) + ', '}{where}: {self.cause}", hint)

    def reject(self, table: str, file: str) -> dict[str, object]:
        where = {"offset": self.at} if self.unit == "byte" else {"line": self.at + 1}
        return _reject(self, table, file, **where)


AnyFault = Fault | WireFault | Misfit


def _reject(fault: AnyFault, table: str, file: str, **where: int) -> dict[str, object]:
    """A document for `steed_rejects`. Bytes that are not UTF-8 become U+DC80 to U+DCFF."""
    raw = fault.raw.decode("utf-8", "surrogateescape")
    return {"table": table, "file": file, **where, "error": fault.cause, "raw": raw}


def explain(error: ParseError, text: memoryview, encoding: str | None) -> tuple[str, str]:
    """The cause and the hint."""
    found = bytes(text[error.offset : error.offset + 8])
    if found.startswith(b"\0\\x"):  # Left by the transcoder.
        return f"the text is not valid {encoding or 'UTF-16 or -32'}", ENCODING_HINT
    cause = error.cause
    if cause.startswith("expected"):
        last = bytes(text[max(error.offset - _EXCERPT, 0) : error.offset]).rstrip()[-1:]
        slips = (
            slip for pattern, slip in _SLIPS.items() if re.match(pattern, (last or b" ") + found)
        )
        cause = next((f"{cause}; {slip}" for slip in slips), cause)
    return cause, _HINTS[error.fix]


def other_format(head: bytes) -> tuple[str, str] | None:
    """The cause and the hint, if a file that starts so is plainly not JSON."""
    for pattern, (name, advice) in _FORMATS.items():
        if re.match(pattern, head):
            return f"this is not JSON; it looks like {name}", advice or "convert it to JSON first"
    return None


def excerpt_at(text: memoryview, offset: int) -> tuple[str, str]:
    before = bytes(text[max(offset - _EXCERPT, 0) : offset]).rpartition(b"\n")[2]
    before = before.removeprefix(BOM_UTF8)
    after = bytes(text[offset : offset + _EXCERPT]).partition(b"\n")[0].rstrip(b"\r")
    return before.decode("utf-8", "replace"), after.decode("utf-8", "replace")
