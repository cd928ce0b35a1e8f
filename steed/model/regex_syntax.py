"""Reads just enough of a valid RE2 pattern to rename its groups, and to see what it must match."""

import re
from collections.abc import Iterator
from itertools import count

# More texts than this are slower to look for than the pattern itself.
_MAX_NEEDED = 4

# Braces around anything but a plain count, such as `{01}`, stand for themselves.
_TOKEN = re.compile(
    r"""\\Q.*?(?:\\E|\Z) | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\.
    | \[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]])*+\]
    | \((?:\?P?<[^>]*>|\?[-a-zA-Z]*[:)])?
    | (?:[*+?]|\{COUNT(?:,(?:COUNT)?)?\})\?? | .""".replace("COUNT", "(?:0|[1-9][0-9]{0,8})"),
    re.DOTALL | re.VERBOSE,
)


def tokens_of(pattern: str) -> list[str]:
    """A quotation that runs to the end is closed, so that more may follow."""
    return [
        token + "\\E" if token.startswith("\\Q") and not token.endswith("\\E") else token
        for token in _TOKEN.findall(pattern)
    ]


def _opens(token: str) -> bool:
    return token[0] == "(" and token[-1] != ")"


def captures(token: str) -> bool:
    return token[0] == "(" and token[-1] in "(>"


def repeats(token: str) -> bool:
    return token[0] in "*+?" or (token[0] == "{" and len(token) > 1)


def count_groups(tokens: list[str]) -> int:
    return sum(map(captures, tokens))


def capturing(tokens: list[str], groups: list[int]) -> str:
    """The pattern with only these groups captured, each named `g` and its number."""
    numbers = count(1)

    def opening(number: int) -> str:
        return f"(?P<g{number}>" if number in groups else "(?:"

    return opening(0) + "".join(opening(next(numbers)) if captures(t) else t for t in tokens) + ")"


def group_alone(tokens: list[str], group: int) -> str:
    start = [i for i, token in enumerate(tokens) if captures(token)][group - 1]
    depth = 0
    for stop in range(start, len(tokens)):
        depth += _opens(tokens[stop]) - (tokens[stop] == ")")
        if not depth:
            break
    return "".join(tokens[start : stop + 1])


def _plain(token: str) -> str:
    """The character that a token stands for, if it stands for just one."""
    if len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
        return token[1]
    return token if len(token) == 1 and token not in ".^$|()*+?" else ""


def as_plain_text(tokens: list[str]) -> str | None:
    return "".join(map(_plain, tokens)) if all(map(_plain, tokens)) else None


def needed_texts(tokens: list[str]) -> list[str]:
    """Texts of which every match holds one. There are none if nothing is known."""
    if any(
        token.startswith("\\Q") or re.fullmatch(r"\(\?.*\)|\(\?.*i.*:", token) for token in tokens
    ):
        return []  # Case may not matter, or a repeat may reach back past a token.
    return _needed(iter(tokens)) if sum(map(_opens, tokens)) < 100 else []


def _needed(tokens: Iterator[str]) -> list[str]:
    """For the alternatives up to the end of the present group."""
    branches: list[list[str | list[str]]] = [[]]  # Of characters, and of what groups need.
    for token in tokens:
        parts = branches[-1]
        if token == ")":
            break
        if token == "|":
            branches.append([])
        elif repeats(token):
            if token[0] in "*?" or token.startswith("{0"):
                parts.pop()
            parts.append([])
        else:
            parts.append(_needed(tokens) if _opens(token) else _plain(token) or [])
    best = list(map(_best_of, branches))
    texts = [text for choice in best for text in choice]
    return texts if all(best) and len(texts) <= _MAX_NEEDED else []


def _best_of(parts: list[str | list[str]]) -> list[str]:
    choices, run = [], ""
    for part in [*parts, []]:
        if isinstance(part, str):
            run += part
        else:
            choices += [[run] if run else [], part]
            run = ""
    return max(choices, key=lambda texts: min(map(len, texts), default=0))
