"""Cuts lines of input into statements and dot commands."""

import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from steed.cli.shell.tokens import tokenize


class Entry(NamedTuple):
    text: str
    line: int
    is_command: bool = False
    is_ended: bool = True


def entries(lines: Iterable[str]) -> Iterator[Entry]:
    """Each entry as soon as its last line is read; at the end, any that lacks its `;`.

    A dot command is a line that starts with a dot, between statements.
    """
    pieces: list[str] = []
    first = number = 0  # `first` is the line where the open statement began, if there is one.
    unclosed = ""
    for number, line in enumerate(lines, 1):
        if not first and not unclosed and line.lstrip().startswith("."):
            yield Entry(line.strip(), number, is_command=True)
            continue
        # The opener stands for all of an open quote or comment, so no line is scanned twice.
        text, start = unclosed + line, len(unclosed)
        unclosed = ""
        for token in tokenize(text):
            unclosed = token.unclosed
            if token.text == ";":
                if first:
                    yield Entry("".join(pieces) + text[start : token.start], first)
                pieces, first = [], 0
            elif not first and token.kind != "comment":
                first, start = number, token.start
        if first:
            pieces.append(text[start:])
    if first or unclosed:
        yield Entry("".join(pieces) or unclosed, first or number, is_ended=False)


def entries_in(text: str) -> list[Entry]:
    return list(entries(io.StringIO(text)))


def is_complete(text: str) -> bool:
    return all(entry.is_ended for entry in entries_in(text))
