"""Printable text, measured in a terminal's columns. rich is imported only if need be."""

import re

_NARROW = re.compile("[ -~─│├└⋮…†█░·]*")
_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))


def text_width(text: str) -> int:
    if _NARROW.fullmatch(text):
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _start(text: str, width: int) -> str:
    """As much of the text as fits."""
    if _NARROW.fullmatch(text):
        return text[:width]
    from rich.cells import set_cell_size

    start = set_cell_size(text, width)
    start = start if text.startswith(start) else start.rstrip(" ")
    half_a_flag = (len(start) - len(start.rstrip(_FLAG_LETTERS))) % 2
    return start[: len(start) - half_a_flag]


def clipped(text: str, width: int) -> str:
    return text if text_width(text) <= width else _start(text, max(width - 1, 0)) + "…"


def fitted(text: str, width: int, to_right: bool = False) -> str:
    """Clipped or padded to exactly this width."""
    text = clipped(text, width)
    padding = " " * (width - text_width(text))
    return padding + text if to_right else text + padding


def wrapped(text: str, width: int, most_lines: int | None = None) -> list[str]:
    """Lines that end at a space, where there is one in their second half."""
    lines: list[str] = []
    at, reach = 0, 4 * width  # Marks and joiners take no room.
    while len(lines) + 1 != most_lines:
        ahead = text[at : at + reach]
        if at + reach >= len(text) and text_width(ahead) <= width:
            break
        line = _start(ahead, width) or ahead[0]
        if (space := line.rfind(" ")) > len(line) // 2:
            line = line[: space + 1]
        lines.append(line.rstrip(" "))
        at += len(line)
    return [*lines, clipped(text[at:], width)]
