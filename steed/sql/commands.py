"""Statements other than queries, as plain values. Each keeps the query inside it unbound."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from steed.model.errors import QueryError
from steed.model.kinds import join_words
from steed.model.paths import in_quotes, quote
from steed.sql.dialect import Statement, Steed, parts_of, to_sql
from steed.sql.edits import Edit, read_delete, read_truncate, read_update
from steed.sql.literals import Parameters, ParameterValues
from steed.sql.scope import Name, name_of
from steed.sql.targets import table_name

# COPY's options, each with the keyword of `Result.write` that it sets.
_COPY_OPTIONS = {
    "FORMAT": "format",
    "ARRAY": "array",
    "HEADER": "header",
    "DELIMITER": "delimiter",
    "DELIM": "delimiter",
    "SEP": "delimiter",
    "ESCAPE_FORMULAS": "escape_formulas",
    "COMPRESSION": "compression",
}


@dataclass(frozen=True)
class CreateTable:
    name: Name
    query: Statement
    columns: list[Name]
    replace: bool
    if_not_exists: bool


@dataclass(frozen=True)
class CreateView:
    name: Name
    text: str
    replace: bool
    if_not_exists: bool


@dataclass(frozen=True)
class Insert:
    name: Name
    query: Statement
    columns: list[Name]
    by_name: bool
    named: list[bool]  # For each item of the select list, whether it has a name of its own.
    aliases: dict[str, bool]  # For each name after an AS, whether it is in quotes.


@dataclass(frozen=True)
class Drop:
    names: list[Name]
    is_view: bool
    if_exists: bool


@dataclass(frozen=True)
class ShowTables:
    pass


@dataclass(frozen=True)
class Describe:
    query: Statement


@dataclass(frozen=True)
class Summarize:
    query: Statement


@dataclass(frozen=True)
class Copy:
    query: Statement
    path: str
    options: dict[str, Any]


Change = CreateTable | CreateView | Insert | Edit | Drop
Command = Change | ShowTables | Describe | Summarize | Copy


def command_of(statement: Statement) -> Command | None:
    """None for a query, and for what the binder is to refuse."""
    read = _READERS.get(type(statement.tree))
    return read(statement, statement.tree) if read else None


def take_inner_commands(statement: Statement) -> Iterator[tuple[str, Describe | Summarize]]:
    """Put a table in place of each DESCRIBE or SUMMARIZE that stands as a subquery, and name it."""
    text = statement.text.lower()
    for number in count(1) if "desc" in text or "summarize" in text else ():
        node = statement.tree.find(exp.Describe, exp.Summarize)
        if node is None or not isinstance(node.parent, exp.Subquery | exp.CTE):
            return
        name = exp.Identifier(this=f"{node.key}\n{number}", quoted=True)  # No user's is like it.
        node.replace(
            _select_from(
                exp.Table(this=name, alias=exp.TableAlias(this=exp.to_identifier(node.key))), []
            )
        )
        read = _describe if isinstance(node, exp.Describe) else _summarize
        yield name.name, read(statement, node)


def bare_file(query: Statement) -> str | None:
    """The file, if the query is all of its documents and no more."""
    tree = query.tree
    if not isinstance(tree, exp.Select) or parts_of(tree) != {"expressions", "from_"}:
        return None
    table = tree.args["from_"].this
    is_whole = tree.expressions == [exp.Star()] and parts_of(table) == {"this"}
    is_file = is_whole and isinstance(table, exp.Table) and query.is_string(table.this)
    return table.name if is_file else None


def check_no_parameters(parameters: Parameters | None) -> None:
    ParameterValues(parameters).check_all_used()


def _allow(statement: Statement, node: exp.Expr, *parts: str) -> None:
    statement.allow_only(node, frozenset(parts))


def _with_columns(statement: Statement, node: exp.Expr) -> tuple[exp.Expr, list[Name]]:
    """The two parts of `t(a, b)`."""
    if not isinstance(node, exp.Schema):
        return node, []
    if not node.expressions:
        raise statement.error(node, "the list of columns is empty")
    for column in node.expressions:
        if not isinstance(column, exp.Identifier):
            raise statement.error(
                column,
                "column definitions are not supported, as a table takes any keys and kinds",
                "write CREATE TABLE name AS SELECT ..., or AS VALUES after a list of names",
            )
    return node.this, list(map(name_of, node.expressions))


def _select_from(source: exp.Expr, items: list[exp.Expr]) -> exp.Select:
    return exp.Select(expressions=items or [exp.Star()], from_=exp.From(this=source))


def _query(statement: Statement, node: exp.Expr | None) -> Statement:
    """A query; or a table, a view or a file, as the query that reads all of it."""
    if node is None:
        raise QueryError("syntax error: the statement lacks its query")
    if node.is_string:
        name = exp.Identifier(this=node.name, quoted=True)
        name.meta.update(node.meta)
        node = exp.Table(this=name)
    while isinstance(node, exp.Subquery) and parts_of(node) == {"this"}:
        node = node.this
    assert node is not None
    node.pop()
    if isinstance(node, exp.Describe | exp.Summarize):
        node = _select_from(exp.Subquery(this=node), [])
    return replace(statement, tree=_select_from(node, []) if isinstance(node, exp.Table) else node)


def _create(statement: Statement, node: exp.Create) -> Command:
    if node.kind not in ("TABLE", "VIEW"):
        raise statement.unsupported(node, f"CREATE {node.kind}")
    if node.find(exp.TemporaryProperty):
        hint = "leave TEMP out, and DROP it afterwards; or use WITH"
        raise statement.error(node.this, f"a TEMP {node.kind.lower()} is not supported", hint)
    _allow(statement, node, "this", "kind", "expression", "replace", "exists")
    table, columns = _with_columns(statement, node.this)
    name, query = table_name(statement, table), _query(statement, node.expression)
    flags = bool(node.args.get("replace")), bool(node.args.get("exists"))
    if all(flags):
        raise statement.error(table, "OR REPLACE and IF NOT EXISTS cannot stand together")
    if node.kind == "TABLE":
        return CreateTable(name, query, columns, *flags)
    if mark := query.tree.find(exp.Placeholder, exp.Parameter):
        raise statement.error(mark, "a view cannot have parameters")
    text = _text_after_as(statement.text)
    if columns:
        listed = ", ".join(in_quotes(column.text) for column in columns)
        text = f"SELECT * FROM ({text}) AS {quote('view_' + name.text)}({listed})"
    return CreateView(name, text, *flags)


def _text_after_as(text: str) -> str:
    """A view's query as it was written, since sqlglot's own text for it may mean something else."""
    tokens = [t for t in Steed().tokenize(text) if t.token_type is not TokenType.SEMICOLON]
    for token, following in pairwise(tokens):
        if token.token_type in (TokenType.SELECT, TokenType.FROM, TokenType.WITH):
            break
        if token.token_type is TokenType.ALIAS:
            return text[following.start : tokens[-1].end + 1]
    raise QueryError("syntax error: expecting AS before the view's query")


def _insert(statement: Statement, node: exp.Insert) -> Command:
    if node.args.get("alternative"):
        raise statement.unsupported(node, f"INSERT OR {node.args['alternative']}")
    _allow(statement, node, "this", "expression", "by_name", "with_")
    table, columns = _with_columns(statement, node.this)
    by_name = bool(node.args.get("by_name"))
    if by_name and columns:
        raise statement.error(table, "BY NAME and a list of columns cannot stand together")
    query = _query(statement, node.expression)
    first = query.tree
    while isinstance(first, exp.SetOperation | exp.Subquery):
        first = first.this
    items = first.expressions if isinstance(first, exp.Select) else []
    named = [
        isinstance(i, exp.Alias | exp.Column | exp.Dot | exp.Star) or _is_key(i) for i in items
    ]
    aliases = {i.alias: bool(i.args["alias"].quoted) for i in items if isinstance(i, exp.Alias)}
    if outer := node.args.get("with_"):
        if "with_" not in query.tree.arg_types or query.tree.args.get("with_"):
            raise statement.unsupported(outer, "WITH before this INSERT")
        query.tree.set("with_", outer)
    return Insert(table_name(statement, table), query, columns, by_name, named, aliases)


def _is_key(node: exp.Expr) -> bool:
    return isinstance(node, exp.Bracket) and any(key.is_string for key in node.expressions)


def _drop(statement: Statement, node: exp.Drop) -> Command:
    if node.kind not in ("TABLE", "VIEW"):
        raise statement.unsupported(node, f"DROP {node.kind}")
    _allow(statement, node, "tables", "kind", "exists")
    names = [table_name(statement, table) for table in node.args.get("tables") or ()]
    if not names:
        raise QueryError("syntax error: DROP needs a name")
    return Drop(names, node.kind == "VIEW", bool(node.args.get("exists")))


def _show(statement: Statement, node: exp.Show) -> Command:
    if node.name.upper() not in ("TABLES", "ALL TABLES"):
        raise statement.unsupported(node)
    _allow(statement, node, "this")
    return ShowTables()


def _describe(statement: Statement, node: exp.Expr) -> Describe:
    _allow(statement, node, "this", *["kind"] * (node.args.get("kind") in ("TABLE", "VIEW")))
    return Describe(_query(statement, node.this))


def _summarize(statement: Statement, node: exp.Expr) -> Summarize:
    _allow(statement, node, "this", "table")
    return Summarize(_query(statement, node.this))


def _copy(statement: Statement, node: exp.Copy) -> Command:
    if node.args.get("kind"):
        hint = "write INSERT INTO name SELECT * FROM 'file', or use steed import"
        raise QueryError("COPY FROM is not supported", hint)
    _allow(statement, node, "this", "files", "params", "credentials")
    if credentials := node.args.get("credentials"):
        _allow(statement, credentials)
    files = node.args.get("files") or []
    if len(files) != 1 or not files[0].is_string:
        raise QueryError("COPY needs TO and the name of one file, in single quotes")
    source, columns = _with_columns(statement, node.this)
    if columns:
        source = _select_from(source, [exp.Column(this=column.node) for column in columns])
    options: dict[str, Any] = {}
    for option in node.args.get("params") or ():
        _allow(statement, option, "this", "expression")
        word = option.name.upper()
        if word not in _COPY_OPTIONS:
            hint = f"the options are {join_words(list(_COPY_OPTIONS))}"
            raise QueryError(f"the option {word} of COPY is not supported", hint)
        if _COPY_OPTIONS[word] in options:
            raise QueryError(f"the option {word} is given twice")
        options[_COPY_OPTIONS[word]] = _option_value(statement, option.expression)
    return Copy(_query(statement, source), files[0].name, options)


def _option_value(statement: Statement, node: exp.Expr | None) -> str | bool:
    if node is None:
        return True
    if not isinstance(node, exp.Boolean | exp.Literal | exp.Var | exp.Identifier | exp.ByteString):
        raise statement.unsupported(node, f"{to_sql(node)} as the value of an option")
    text = str(node.this)
    return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)


_READERS: dict[type[exp.Expr], Callable[[Statement, Any], Command]] = {
    exp.Create: _create,
    exp.Insert: _insert,
    exp.Delete: read_delete,
    exp.TruncateTable: read_truncate,
    exp.Update: read_update,
    exp.Drop: _drop,
    exp.Show: _show,
    exp.Describe: _describe,
    exp.Summarize: _summarize,
    exp.Copy: _copy,
}
