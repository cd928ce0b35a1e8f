"""Adjusts sqlglot's tokens, so that its parser reads documents' keys as plain names."""

from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

_NOT_KEYWORDS = {T.STRING, T.IDENTIFIER, T.NUMBER, T.VAR}
_TYPES = DuckDBParser.TYPE_TOKENS - {T.NULL, T.UNION}
_VERBS = {T.INSERT, T.UPDATE, T.DELETE}
_BEFORE_A_TYPE = {T.DCOLON, T.ALIAS}
_AFTER_A_TYPE = {T.STRING, T.L_PAREN, T.NUMBER}
_TIME_TYPES = {T.DATE, T.TIMESTAMP, T.TIMESTAMPNTZ}


def adjust(tokens: list[Token], text: str) -> list[Token]:
    adjusted: list[Token] = []
    marks = 0
    for i, token in enumerate(tokens):
        kind = token.token_type
        if kind in _NOT_KEYWORDS:
            pass
        elif kind is T.PLACEHOLDER:  # Number each `?`, as the tree does not keep their order.
            marks += 1
            adjusted.append(_at(token, T.PARAMETER, "$"))
            token = _at(token, T.NUMBER, str(marks))
        elif kind is T.DCOLON and i > 1 and _is_typed_literal(*tokens[i - 2 : i]):
            adjusted.insert(-2, _at(token, T.L_PAREN, "("))  # `DATE '...'` binds before `::`.
            adjusted.append(_at(token, T.R_PAREN, ")"))
        elif i and (written := text[token.start : token.end + 1]).isidentifier():
            before, after = tokens[i - 1], tokens[min(i + 1, len(tokens) - 1)]
            if _is_key(before, token, after):
                token = _at(token, T.VAR, written)
            elif kind is T.ARRAY and after.token_type is T.L_BRACKET:
                continue  # `ARRAY[1, 2]` is `[1, 2]`.
        adjusted.append(token)
    return adjusted


def _at(place: Token, kind: T, text: str) -> Token:
    return Token(kind, text, place.line, place.col, place.start, place.end)


def _is_typed_literal(first: Token, second: Token) -> bool:
    return first.token_type in _TIME_TYPES and second.token_type is T.STRING


def _is_key(before: Token, word: Token, after: Token) -> bool:
    """Any keyword that touches a dot is a key; so is a type or a verb where it cannot be one."""
    if (before.token_type is T.DOT and before.end + 1 == word.start) or (
        after.token_type is T.DOT and word.end + 1 == after.start
    ):
        return True
    if word.token_type is T.ARRAY and after.token_type is T.L_BRACKET:
        return False
    return (
        (word.token_type in _TYPES or word.token_type in _VERBS)
        and before.token_type not in _BEFORE_A_TYPE
        and after.token_type not in _AFTER_A_TYPE
    )
