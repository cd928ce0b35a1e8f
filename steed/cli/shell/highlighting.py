"""Colours for what is being typed. They are the terminal's own, so they suit its background."""

from collections.abc import Callable

from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.lexers import Lexer

from steed.cli.shell.tokens import Token, tokenize
from steed.vocabulary import KEYWORDS

_WORDS = {word for phrase in KEYWORDS for word in phrase.split()}
_KEYWORD = "ansigreen bold"
_STYLES = {"string": "ansiyellow", "number": "ansimagenta", "comment": "ansibrightblack italic"}


class Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        return list(split_lines(_fragments(document.text))).__getitem__


def _fragments(text: str) -> StyleAndTextTuples:
    if text.startswith("."):
        name = text.split()[0]
        return [(_KEYWORD, name), ("", text[len(name) :])]
    fragments: StyleAndTextTuples = []
    at = 0
    for token in tokenize(text):
        fragments += [("", text[at : token.start]), (_style(token, text), token.text)]
        at = token.end
    return [*fragments, ("", text[at:])]


def _style(token: Token, text: str) -> str:
    if token.kind != "word":
        return _STYLES.get(token.kind, "")
    before, after = text[token.start - 1 : token.start], text[token.end : token.end + 1]
    if token.text.upper() in _WORDS and "." not in (before, after):
        return _KEYWORD
    return "ansicyan" if after == "(" else ""
