"""Where records end, judged without parsing them: to cut input up, and to get past bad input."""

import re

from steed_ext.json_stream import find_value_end
from steed_ext.memory import Buffer

# In valid JSON this stands only between top-level values, however they are laid out: a string
# holds no raw newline, and inside a value a comma would come between the braces.
BOUNDARY = re.compile(rb"\}[ \t\r]*\n\s*(?=\{)")

_LINE_END = re.compile(rb"\n")
_NEXT_LINE = re.compile(rb"\n(?:[ \t\r]*\n)*([ \t]*)([^ \t\r\n])")
_NEXT_OBJECT = re.compile(rb"[ \t\r]*\{")
_LONE_BRACKET = re.compile(rb"[{\[][ \t\r]*\n")
_LONGEST_INDENT = 256


def trim_end(text: memoryview, start: int, stop: int) -> int:
    while stop > start + 1 and text[stop - 1] in b" \t\r\n":
        stop -= 1
    return stop


def _indent_at(text: memoryview, start: int) -> int:
    before = bytes(text[max(start - _LONGEST_INDENT, 0) : start]).rpartition(b"\n")[2]
    return len(before) - len(before.lstrip())


def record_end(buffer: Buffer, start: int, stop: int, is_last: bool) -> int | None:
    """Where the bad top-level record at `start` ends; None if more text is needed to tell."""
    text = memoryview(buffer)[:stop]
    opens = text[start] in b"{["
    first = _NEXT_LINE.search(text, start)
    goes_on = first and (first[2] != b"{" or _LONE_BRACKET.match(text, start))
    closed = find_value_end(buffer, start, _stop_at(_LINE_END, text, start)) if opens else None
    if opens and goes_on and closed is None:
        closed = find_value_end(buffer, start, _stop_at(BOUNDARY, text, start))
    if closed is not None and _NEXT_OBJECT.match(text, closed):
        return closed
    # Its brackets are no guide if they do not close. Then it goes on through the lines that are
    # indented further or start with a key or a closer; all lines, if it is laid out with no indent.
    indent = _indent_at(text, start)
    if not closed and first and _LONE_BRACKET.match(text, start) and first[1] + first[2] == b'"':
        end = _stop_at(BOUNDARY, text, start)
        return trim_end(text, start, end) if end < stop or is_last else None
    at = closed or start
    while line := _NEXT_LINE.search(text, at):
        if closed or not opens or (len(line[1]) <= indent and line[2] not in b'"}]'):
            return trim_end(text, start, line.start())
        at = line.end()
    return trim_end(text, start, stop) if is_last else None


def _stop_at(pattern: re.Pattern[bytes], text: memoryview, start: int) -> int:
    found = pattern.search(text, start)
    return found.end() if found else len(text)


def element_end(buffer: Buffer, start: int, stop: int) -> tuple[int, bool] | None:
    """Where the bad array element at `start` ends, and whether that takes in its comma."""
    text = memoryview(buffer)[:stop]
    closed = find_value_end(buffer, start, _stop_at(_LINE_END, text, start))
    if closed is None:
        # An array with an element on each line can go on at the next, even after an open quote.
        line = _NEXT_LINE.search(text, start)
        on_one_line = line and line[2] in b"{]" and not _LONE_BRACKET.match(text, start)
        if line and on_one_line and len(line[1]) <= _indent_at(text, start):
            return trim_end(text, start, line.start()), True
        closed = find_value_end(buffer, start, stop)
    return None if closed is None else (closed, False)
