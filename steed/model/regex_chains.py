"""Finds the regular expressions that `steed_ext.chains` can match, several times as fast as RE2."""

import re
from collections.abc import Callable
from typing import NamedTuple

from steed.model import regex_syntax as syntax
from steed_ext.chains import MAX_LINKS, Chain

_NO_LIMIT = -1
_REPEATS = {"*": (0, _NO_LIMIT), "+": (1, _NO_LIMIT), "?": (0, 1)}
# A class that is written in ASCII alone, and so takes all other characters or none of them.
_CLASS = re.compile(r"[^\\^$|()]|\\[dDwWsSnrt\W]|\[(?:[^\\]|\\[dDwWsSnrt\W])*\]", re.DOTALL)


class Link(NamedTuple):
    takes: bytes  # A flag for each byte.
    least: int = 1
    most: int = 1

    def overlaps(self, other: "Link") -> bool:
        return bool(int.from_bytes(self.takes) & int.from_bytes(other.takes))


def as_chain(tokens: list[str], bytes_of: Callable[[str], bytes]) -> Chain | None:
    """`bytes_of` gives the flags of a token that stands for one character."""
    at_start, at_end = tokens[:1] == ["^"], tokens[-1:] == ["$"]
    links: list[Link] = []
    groups: list[list[int]] = []
    opened: list[list[int]] = []
    may_repeat = False
    for token in ["(", *tokens[at_start : len(tokens) - at_end], ")"]:
        is_class = not syntax.repeats(token) and token.isascii() and _CLASS.fullmatch(token)
        if is_class and len(links) < MAX_LINKS:
            links.append(Link(bytes_of(token)))
        elif may_repeat and (counts := _counts(token)):
            links[-1] = Link(links[-1].takes, *counts)
        elif syntax.captures(token) or token == "(?:":
            opened.append([len(links)])
            groups += opened[-1:] * syntax.captures(token)
        elif token == ")":
            opened.pop().append(len(links))
        else:
            return None
        may_repeat = bool(is_class)
    if not any(link.least for link in links) or any(map(_may_give_back, _tails(links))):
        return None
    if not at_start and _may_rescan(links, at_end):
        return None
    return Chain(links, groups, _prefix(links), at_start, at_end)


def _counts(token: str) -> tuple[int, int] | None:
    """Of a greedy repeat."""
    if found := re.fullmatch(r"\{(\d+)(,(\d+)?)?\}", token):
        return int(found[1]), int(found[3] or (_NO_LIMIT if found[2] else found[1]))
    return _REPEATS.get(token)


def _tails(links: list[Link]) -> list[list[Link]]:
    return [links[i:] for i in range(len(links))]


def _may_give_back(links: list[Link]) -> bool:
    """Whether what follows the first link could want one of its characters."""
    first, *rest = links
    for link in rest if first.least != first.most else ():
        if link.overlaps(first):
            return True
        if link.least:
            break
    return False


def _may_rescan(links: list[Link], at_end: bool) -> bool:
    """Whether many starts could each run through one long stretch, and then fail."""
    return any(
        link.most == _NO_LIMIT
        and (at_end or any(later.least for later in links[i + 1 :]))
        and not any(earlier.least and not earlier.overlaps(link) for earlier in links[:i])
        for i, link in enumerate(links)
        if i
    )


def _prefix(links: list[Link]) -> bytes:
    prefix = b""
    for link in links:
        if link.takes.count(1) != 1 or not link.least:
            break
        prefix += bytes([link.takes.index(1)])
        if link.most != 1:
            break
    return prefix
