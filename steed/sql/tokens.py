"""Adjusts sqlglot's tokens, so that its parser reads documents' keys as plain names."""

from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

_NOT_KEYWORDS = {T.STRING, T.IDENTIFIER, T.NUMBER, T.VAR}
_TYPES = DuckDBParser.TYPE_TOKENS - {T.NULL, T.UNION}
_VERBS = {T.INSERT, T.UPDATE, T.DELETE}
_BEFORE_A_TYPE = {T.DCOLON, T.ALIAS}
_AFTER_A_TYPE = {T.STRING, T.L_PAREN, T.NUMBER, T.WITH}
_LAMBDA_TAKERS = ("transform", "apply", "filter", "reduce")
_LAST_LAMBDA = 2  # No later argument is one, and a long list must not be searched from each.
OPENING = (T.L_PAREN, T.L_BRACKET, T.L_BRACE)
CLOSING = (T.R_PAREN, T.R_BRACKET, T.R_BRACE)
_TIME_TYPES = {T.DATE, T.TIMESTAMP, T.TIMESTAMPNTZ, T.TIMESTAMPTZ, T.TIMESTAMP_NS}
_BEFORE_AN_OFFSET = {T.BETWEEN, T.INTERVAL, T.NUMBER, T.DASH, T.PLACEHOLDER, T.PARAMETER, T.L_PAREN}


def adjust(tokens: list[Token], text: str) -> list[Token]:
    adjusted: list[Token] = []
    marks = 0
    for i, token in enumerate(tokens):
        kind = token.token_type
        if kind in (T.RANGE, T.VAR) and _opens_frame(tokens, i):
            token = _at(token, T.RANGE, token.text)
        elif kind in _NOT_KEYWORDS:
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
            if _is_key(before, token, after) and not _is_the_verb(tokens, i):
                token = _at(token, T.VAR, written)
            elif kind is T.ARRAY and after.token_type is T.L_BRACKET:
                continue  # `ARRAY[1, 2]` is `[1, 2]`.
        adjusted.append(token)
    return adjusted


def has_method_call(tokens: list[Token]) -> bool:
    pairs = zip(tokens, tokens[2:], strict=False)
    return any(a.token_type is T.DOT and b.token_type is T.L_PAREN for a, b in pairs)


def wants_lambda(tokens: list[Token], argument: int) -> bool:
    """Whether the argument that starts at this token is one that its function takes as a lambda."""
    depth = commas = 0
    for i in range(argument - 1, 1, -1):
        kind = tokens[i].token_type
        depth += (kind in CLOSING) - (kind in OPENING)
        commas += depth == 0 and kind is T.COMMA
        if commas > _LAST_LAMBDA:
            break
        if depth < 0:
            is_first = i == argument - 1 and tokens[i - 2].token_type is not T.DOT
            return not is_first and tokens[i - 1].text.lower().endswith(_LAMBDA_TAKERS)
    return False


def _at(place: Token, kind: T, text: str) -> Token:
    return Token(kind, text, place.line, place.col, place.start, place.end)


def _is_typed_literal(first: Token, second: Token) -> bool:
    return first.token_type in _TIME_TYPES and second.token_type is T.STRING


def _opens_frame(tokens: list[Token], i: int) -> bool:
    """Whether RANGE or GROUPS starts a window's frame, and so is no key and no window's name."""
    if tokens[i].text.upper() not in ("RANGE", "GROUPS"):
        return False
    ahead = tokens[i + 1 : i + 40]
    if not ahead or not (
        ahead[0].token_type in _BEFORE_AN_OFFSET
        or ahead[0].text.upper() in ("UNBOUNDED", "CURRENT")
    ):
        return False
    depth = 0
    for token in ahead:
        kind, word = token.token_type, token.text.upper()
        depth += (kind is T.L_PAREN) - (kind is T.R_PAREN)
        if depth < 0 or kind is T.AND:
            return False
        if depth == 0 and word in ("PRECEDING", "FOLLOWING", "CURRENT"):
            return True
    return False


def _is_the_verb(tokens: list[Token], i: int) -> bool:
    """Whether this DELETE or UPDATE starts the statement, after only EXPLAIN or CTEs."""
    if tokens[i].token_type not in _VERBS:
        return False
    if all(tokens[j].text.upper() in ("EXPLAIN", "ANALYZE") for j in range(i)):
        return True
    if tokens[i - 1].token_type is not T.R_PAREN:
        return False
    depth = 0
    for token in tokens[:i]:
        depth += (token.token_type is T.L_PAREN) - (token.token_type is T.R_PAREN)
        if depth == 0 and token.token_type in (T.SELECT, T.FROM, T.SET, T.VALUES):
            return False
    return depth == 0 and any(token.token_type is T.WITH for token in tokens[:3])


def _is_key(before: Token, word: Token, after: Token) -> bool:
    """Any keyword that touches a dot is a key; so is a type or a verb where it cannot be one."""
    if (before.token_type is T.DOT and before.end + 1 == word.start) or (
        after.token_type is T.DOT and word.end + 1 == after.start
    ):
        return True
    if (word.token_type, after.token_type) in ((T.ARRAY, T.L_BRACKET), (T.INSERT, T.INTO)):
        return False
    return (
        (word.token_type in _TYPES or word.token_type in _VERBS)
        and before.token_type not in _BEFORE_A_TYPE
        and after.token_type not in _AFTER_A_TYPE
    )
