"""Tokens of SQL that may be unfinished, which the real tokenizer would refuse."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_START = re.compile(
    r"""(?P<comment>--[^\r\n]*|/\*)
      | (?P<string>[eE]?'|\$(?:[^\W\d]\w*)?\$)
      | (?P<quoted>")
      | (?P<word>[^\W\d]\w*)
      | (?P<number>\d\w*(?:\.\d\w*)?)
      | (?P<symbol>->>?|::|\S)""",
    re.VERBOSE,
)
_RESTS = {
    "'": re.compile(r"(?:[^']|'')*+'"),
    "e'": re.compile(r"(?:[^'\\]|''|\\.)*+'", re.DOTALL),
    '"': re.compile(r'(?:[^"]|"")*+"'),
}
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    kind: str  # A group's name in `_START`.
    text: str
    start: int
    unclosed: str = ""  # If the text ended inside this token: what opened it.

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def name(self) -> str:
        """What a word or a quoted name spells."""
        if self.kind != "quoted":
            return self.text
        return self.text[1 : None if self.unclosed else -1].replace('""', '"')


def tokenize(text: str) -> Iterator[Token]:
    at = 0
    while found := _START.search(text, at):
        kind, opener, at, unclosed = str(found.lastgroup), found[0], found.end(), ""
        if opener == "/*":
            at, unclosed = _comment_end(text, at)
        elif kind in ("string", "quoted"):
            rest = _RESTS.get(opener.lower()) or re.compile(f"(?s).*?{re.escape(opener)}")
            closed = rest.match(text, at)
            at, unclosed = (closed.end(), "") if closed else (len(text), opener)
        yield Token(kind, text[found.start() : at], found.start(), unclosed)


def _comment_end(text: str, at: int) -> tuple[int, str]:
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, at):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end(), ""
    return len(text), "/* " * depth
