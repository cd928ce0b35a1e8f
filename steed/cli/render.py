"""What the commands print. Users' text stays text: no control character reaches a terminal."""

import base64
import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import IO, Any

import steed
from steed.model.errors import printable
from steed_ext.times import interval_text

# DEL and the C1 controls, which JSON lets through and terminals obey.
_TERMINAL_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def note(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


class _TerminalJson(io.RawIOBase):
    def write(self, data: Any) -> int:
        escaped = _TERMINAL_CONTROLS.sub(lambda found: b"\\u00%02x" % found[0][-1], data)
        return sys.stdout.buffer.write(escaped)


def binary_output() -> IO[bytes]:
    """Standard output, for JSON text."""
    return _TerminalJson() if sys.stdout.isatty() else sys.stdout.buffer  # type: ignore[return-value]


def as_text(value: object) -> str:
    """A value that JSON has no kind for."""
    if isinstance(value, timedelta):
        return interval_text(value)
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def json_lines(documents: Iterable[dict[str, Any]]) -> None:
    def exactly(value: object) -> str:
        return str(value) if isinstance(value, Decimal) else json.dumps(value, default=as_text)

    for document in documents:
        print("{" + ",".join(f"{exactly(k)}:{exactly(v)}" for k, v in document.items()) + "}")


def schema(nodes: Sequence[steed.SchemaNode]) -> None:
    """A line for each path, with the count of each of its kinds, and a mark if it is simple."""
    by_path: dict[str, list[steed.SchemaNode]] = {}
    for node in nodes:
        by_path.setdefault(node.path, []).append(node)
    width = min(max(map(len, by_path), default=0), 60)
    for path, group in by_path.items():
        kinds = ", ".join(f"{node.kind} {node.count:,}" for node in group)
        mark = "s" if all(node.simple for node in group) else " "
        print(f"{mark} {printable(path):<{width}}  {kinds}")
    if leaves := [node for node in nodes if node.leaf]:
        simple = sum(node.simple for node in leaves)
        print(
            f"\ns: simple, with at most one array. {simple:,} of {len(leaves):,} leaf paths"
            f" ({simple / len(leaves):.0%}) are."
        )
