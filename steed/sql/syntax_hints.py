"""Guesses at the mistake behind a syntax error. The parser stops at it, or a word or two later."""

import re
from typing import NamedTuple

from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

from steed.model.paths import closest
from steed.sql.tokens import CLOSING

_VERBS = ("SELECT", "WITH", "FROM", "CREATE", "INSERT", "DROP", "COPY", "DESCRIBE", "SUMMARIZE")
_CLAUSES = ("FROM", "WHERE", "GROUP", "HAVING", "QUALIFY", "ORDER", "LIMIT", "OFFSET", "JOIN")
_CLAUSE_TOKENS = {T.FROM, T.WHERE, T.GROUP_BY, T.HAVING, T.QUALIFY, T.ORDER_BY}
_CLOSERS = {T.L_PAREN: ")", T.L_BRACKET: "]", T.L_BRACE: "}"}
_OPERANDS = {T.VAR, T.IDENTIFIER, T.STRING, T.NUMBER, *CLOSING}
_QUOTED = r"""--.*|(?s:/\*.*?\*/|\$(\w*)\$.*?\$\1\$|\b[eE]'(?:\\.|[^'\\])*')|'[^']*'|"[^"]*"|"""
_OPENER = r"""(?P<opener>['"]|/\*|\$\w*\$)"""
_GENERAL = (
    "look for a missing comma or operator before this;"
    ' a key that is a keyword, or has odd characters, takes double quotes: "order"'
)


class Guess(NamedTuple):
    start: int
    stop: int
    hint: str


def unclosed(text: str) -> Guess | None:
    """The first quote or comment that does not end."""
    for found in re.finditer(_QUOTED + _OPENER, text):
        if opener := found["opener"]:
            hint = f"close it with {opener.replace('/*', '*/')}"
            return Guess(*found.span(), hint + "; within a string, write ' as ''" * (opener == "'"))
    return None


def guess(tokens: list[Token], start: int, stop: int) -> Guess:
    """The parser stopped at the text from `start` to `stop`."""

    def at(token: Token, hint: str) -> Guess:
        return Guess(token.start, token.end + 1, hint)

    opened: list[Token] = []
    for token in tokens:
        if token.token_type in _CLOSERS:
            opened.append(token)
        elif token.token_type in CLOSING:
            if not opened:
                return at(token, f"this {token.text} closes nothing")
            if _CLOSERS[opened[-1].token_type] != token.text:
                break
            opened.pop()
    if opened:
        return at(opened[-1], f"close this with {_CLOSERS[opened[-1].token_type]}")

    read = [token for token in tokens if token.start < stop]
    for i in range(max(len(read) - 3, 0), len(read)):
        word = read[i].text.upper()
        if word in ("GROUP", "ORDER") and read[i].token_type not in (T.STRING, T.IDENTIFIER):
            if i and read[i - 1].token_type in _OPERANDS:
                return at(read[i], f"write {word} BY")
        elif read[i].token_type is T.VAR and (not i or read[i - 1].token_type in _OPERANDS):
            near = closest(word, _CLAUSES if i else _VERBS, likeness=0.74)
            if near and near != word and abs(len(near) - len(word)) <= 1:
                return at(read[i], f"did you mean {near}?")
    rest = [token for token in tokens[len(read) :] if token.token_type is not T.SEMICOLON]
    if read and not rest and read[-1].token_type not in _OPERANDS:
        return Guess(start, stop, "the statement ends too soon")
    if read and read[-1].token_type in _CLAUSE_TOKENS and read[-2:-1]:
        if read[-2].token_type not in _OPERANDS:
            return Guess(start, stop, "a value or a name is missing before this")
        order = "SELECT, FROM, WHERE, GROUP BY, HAVING, QUALIFY, ORDER BY, LIMIT"
        return Guess(start, stop, f"each clause comes once, in the order {order}")
    return Guess(start, stop, _GENERAL)
