"""Steed's dialect: DuckDB's, with keywords allowed in paths and no rewriting of calls."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, TokenError
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokenizer_core import Token, TokenType

from steed.model.errors import QueryError, nested_too_deeply, point_at
from steed.model.urls import mask_secrets
from steed.sql import limits
from steed.sql.syntax_hints import guess, unclosed
from steed.sql.tokens import adjust, has_method_call, wants_lambda

# sqlglot warns of what it cannot parse; Steed raises an error for the same thing.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_DEEP_BRACKETS = 8
_CONSTANTS = (TokenType.NUMBER, TokenType.STRING)

_INSTEAD: dict[type[exp.Expr], str] = {
    exp.Describe: "DESCRIBE cannot stand in a view",
    exp.Summarize: "SUMMARIZE cannot stand in a view",
    exp.Show: "SHOW TABLES lists the tables, and DESCRIBE a table's keys",
    exp.Pivot: "write one aggregate with FILTER (WHERE ...) for each column",
    exp.Alter: "CREATE OR REPLACE TABLE ... AS SELECT rewrites a table",
    exp.Table: "put a file's name in single quotes: FROM 'events.jsonl'",
}


def _as_plain_call(name: str, node: exp.Func) -> exp.Anonymous:
    """A call that has its own syntax, such as `substring(s FROM 2)`, with positional arguments."""
    args = [node.args[part] for part in node.arg_types if isinstance(node.args.get(part), exp.Expr)]
    return exp.Anonymous(this=name, expressions=args)


def _arrow(name: str) -> Callable[..., Any]:
    return lambda _, value, path: exp.Anonymous(this=name, expressions=[value, path])


def _unchain_calls(tree: exp.Expr) -> None:
    """`x.f(y)` becomes `f(x, y)`."""
    for dot in reversed(list(tree.find_all(exp.Dot))):
        if isinstance(method := dot.expression, exp.Anonymous):
            first = start = dot.this
            while isinstance(start, exp.Dot):
                start = start.this
            method.set("expressions", [first, *method.expressions])
            if isinstance(start, exp.Identifier):  # Here sqlglot leaves a path's first key bare.
                start.replace(exp.Column(this=start.copy()))
            dot.replace(method)


class Steed(DuckDB):
    INDEX_OFFSET = 0

    class Tokenizer(DuckDB.Tokenizer):
        COMMANDS: ClassVar = set()

    class Parser(DuckDBParser):
        # Every plain call stays a name with its arguments, for Steed's registry to look up.
        FUNCTIONS: ClassVar = {}
        ARRAY_CONSTRUCTORS: ClassVar = {}
        NO_PAREN_FUNCTION_PARSERS: ClassVar = {
            name: DuckDBParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("ANY", "CASE")
        }
        FUNCTION_PARSERS: ClassVar = {
            **{
                name: DuckDBParser.FUNCTION_PARSERS[name]
                for name in ("CAST", "TRY_CAST", "EXTRACT", "TRIM", "POSITION")
            },
            "SUBSTRING": lambda self: _as_plain_call("substring", self._parse_substring()),
        }

        JSON_OPERATORS: ClassVar = {
            TokenType.ARROW: _arrow("json_extract"),
            TokenType.DARROW: _arrow("json_extract_string"),
        }

        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            # By its first token: what is in a bracket, and the token after it.
            self._brackets: dict[int, tuple[exp.Expr | None, int]] = {}

        def _parse_paren(self) -> exp.Expr | None:
            """Generated SQL has `((((a OR b) OR c) OR d) ...`, and each level would take twenty
            Python frames. So a long run of opening brackets is read from the innermost out."""
            start = stop = self._index
            if known := self._brackets.pop(start, None):
                self._retreat(known[1])
                return known[0]
            while stop < len(self._tokens) and self._tokens[stop].token_type is TokenType.L_PAREN:
                stop += 1
            if stop - start > _DEEP_BRACKETS:
                limits.check(stop - start, limits.MAX_OPENING_BRACKETS, "opening brackets in a row")
                for inner in range(stop - 1, start, -1):
                    self._retreat(inner)
                    self._brackets[inner] = super()._parse_paren(), self._index
                self._retreat(start)
            return super()._parse_paren()

        def _parse_select_or_expression(self, alias: bool = False) -> exp.Expr | None:
            """A short way for the constants of a long IN list."""
            if self._curr.token_type in _CONSTANTS and self._next.token_type is TokenType.COMMA:
                return self._parse_primary()
            return super()._parse_select_or_expression(alias)

        def _parse_lambda(self, alias: bool = False) -> exp.Expr | None:
            """As an argument, `x -> 'key'` is a path unless the function wants a lambda there."""
            start, in_brackets = self._index, self._curr.token_type is TokenType.L_PAREN
            if self._next.token_type is not TokenType.ARROW or wants_lambda(self._tokens, start):
                found = super()._parse_lambda(alias)
                is_lambda = in_brackets and isinstance(found, exp.Lambda)
                if not is_lambda or wants_lambda(self._tokens, start):
                    return found
                self._retreat(start)
            return self._parse_order(self._parse_disjunction())

        def _parse_window_spec(self) -> dict[str, Any]:
            """The tree would not show that BETWEEN lacks its AND, or that nothing follows that."""
            before = self._prev.token_type
            end = super()._parse_window_spec()
            if (before is TokenType.AND and end["value"] is None) or (
                before is TokenType.BETWEEN and self._curr.token_type is not TokenType.AND
            ):
                self.raise_error("Expecting the end of the frame")
            return end

        def _parse_join(self, *args: Any, **options: Any) -> exp.Join | None:
            """A comma is a cross join; a JOIN that lacks its ON is not."""
            is_comma = self._curr.token_type is TokenType.COMMA
            is_cross = is_comma or self._curr.token_type is TokenType.CROSS
            join = super()._parse_join(*args, **options)
            if join and (is_cross or join.kind == "CROSS"):
                join.set("kind", "CROSS" if is_cross else None)
                join.meta["comma"] = is_comma
            return join


_DIALECT = Steed()


@dataclass(frozen=True)
class Statement:
    text: str
    tree: exp.Expr
    explain: bool
    analyze: bool = False  # EXPLAIN ANALYZE.
    inexact_names: list[str] = field(default_factory=list)  # Matched only in another case.

    def error(self, node: exp.Expr | None, message: str, hint: str = "") -> QueryError:
        """An error that points at `node`, as far as its place is known."""
        spans = [n.meta for n in node.walk() if "start" in n.meta] if node else []
        spans = [span for span in spans if span["start"] is not None]
        if not spans:
            return QueryError(message, hint)
        start, end = min(span["start"] for span in spans), max(span["end"] for span in spans)
        return QueryError(message, hint, _context(self.text, start, end + 1))

    def unsupported(self, node: exp.Expr, what: str = "") -> QueryError:
        message = f"{mask_secrets(what or to_sql(node))} is not supported"
        return self.error(node, message, _INSTEAD.get(type(node), ""))

    def allow_only(self, node: exp.Expr, allowed: frozenset[str]) -> None:
        """Refuse any clause or option of `node` that the binder would otherwise pass over."""
        for name, value in node.args.items():
            if value and name not in allowed:
                part = value[0] if isinstance(value, list) else value
                if isinstance(node, exp.Star):
                    raise self.unsupported(node)
                if isinstance(part, exp.Expr):
                    raise self.unsupported(part, to_sql(part).strip() or name.upper())
                raise self.unsupported(node, part if isinstance(part, str) else name.upper())

    def is_string(self, name: exp.Expr) -> bool:
        """Whether a table's name was written in single quotes, which makes it a file."""
        start = name.meta.get("start")
        return start is not None and self.text[start] == "'"


def parts_of(node: exp.Expr) -> set[str]:
    """The clauses and options that it has."""
    return {name for name, value in node.args.items() if value}


def to_sql(node: exp.Expr) -> str:
    text = node.sql(dialect=_DIALECT)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _context(text: str, start: int, stop: int) -> str:
    text = mask_secrets(text)
    line_start = text.rfind("\n", 0, start) + 1
    line = text[line_start:].partition("\n")[0].rstrip("\r").replace("\t", " ")
    label = f"line {text.count(chr(10), 0, start) + 1}"
    return point_at(
        line, start - line_start, min(stop - line_start, len(line)) - (start - line_start), label
    )


def parse(text: str) -> Statement:
    hint = "pass long values and lists as parameters"
    limits.check(len(text), limits.MAX_CHARACTERS, "characters", hint)
    try:
        tokens = adjust(_DIALECT.tokenize(text), text)
        limits.check_tokens(tokens)
        explain = bool(tokens) and text[tokens[0].start : tokens[0].end + 1].upper() == "EXPLAIN"
        analyze = explain and len(tokens) > 1 and tokens[1].token_type is TokenType.ANALYZE
        parser = _DIALECT.parser(max_nodes=limits.parser_steps(tokens))
        trees = [tree for tree in parser.parse(tokens[explain + analyze :], text) if tree]
    except TokenError:
        found = unclosed(text)
        hint, context = (found.hint, _context(text, found.start, found.stop)) if found else ("", "")
        message = "syntax error: a quote or a comment is not closed"
        raise QueryError(message, hint, context) from None
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise nested_too_deeply() from None
        hint = "calls that are named like types, such as date(date(x)), are nested too deeply"
        limits.check(parser._node_count, parser.max_nodes, "steps of parsing for its length", hint)
        # The cause's own text would show a URL's secrets.
        raise _syntax_error(text, tokens, error) from None
    trees = [tree for tree in trees if not isinstance(tree, exp.Semicolon)]
    if len(trees) != 1:
        raise QueryError(f"expected one statement, and found {len(trees)}")
    if has_method_call(tokens):
        _unchain_calls(trees[0])
    return Statement(text, trees[0], explain, analyze)


def _syntax_error(text: str, tokens: list[Token], error: ParseError) -> QueryError:
    detail = error.errors[0] if error.errors else {}
    word = detail.get("highlight") or ""
    if not word:
        return QueryError("syntax error")
    lines = text.split("\n")[: detail["line"] - 1]
    stop = sum(len(line) + 1 for line in lines) + detail["col"]
    expected = detail["description"] if detail["description"].startswith("Expecting") else ""
    start, stop, hint = guess(tokens, max(stop - len(word), 0), stop)
    return QueryError(
        f'syntax error near "{mask_secrets(text)[start:stop][:60]}"'
        + (f": {expected.lower()}" if expected else ""),
        hint,
        _context(text, start, stop),
    )
