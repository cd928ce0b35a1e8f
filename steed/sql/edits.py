"""Reads DELETE, TRUNCATE and UPDATE. Each becomes a SELECT on its table, for the binder."""

from dataclasses import dataclass, replace

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from steed.model.errors import QueryError
from steed.model.paths import format_path, quote
from steed.model.shapes import Shape
from steed.sql.dialect import Statement, Steed, to_sql
from steed.sql.scope import Name, match, name_of
from steed.sql.targets import table_name
from steed.sql.tokens import adjust
from steed_ext.kinds import MAX_DEPTH


@dataclass(frozen=True)
class Edit:
    name: Name
    query: Statement  # A row for each document that it changes, with a value for each path.
    paths: list[list[Name]]  # Those of SET. With none, the documents are deleted.


def read_delete(statement: Statement, node: exp.Delete) -> Edit:
    if not node.this:
        raise QueryError("syntax error: DELETE needs FROM and a table")
    statement.allow_only(node, frozenset(("this", "using", "where", "with_")))
    return _edit(statement, node, node.this, node.args.get("using") or [], [])


def read_truncate(statement: Statement, node: exp.TruncateTable) -> Edit:
    statement.allow_only(node, frozenset(("expressions",)))
    if len(node.expressions) != 1:
        raise QueryError("TRUNCATE takes one table")
    return _edit(statement, node, node.expressions[0], [], [])


def read_update(statement: Statement, node: exp.Update) -> Edit:
    statement.allow_only(node, frozenset(("this", "expressions", "from_", "where", "with_")))
    if not (node.this and node.expressions):
        raise QueryError("syntax error: UPDATE needs a table, and SET path = value")
    _check_no_clause_repeats(statement)
    pairs = [pair for item in node.expressions for pair in _assignments(statement, item)]
    others = [node.args["from_"].this] if node.args.get("from_") else []
    return _edit(statement, node, node.this, others, pairs)


def spelled_paths(statement: Statement, edit: Edit, shape: Shape) -> list[tuple[str, ...]]:
    """The paths of SET. Keys that the table has are spelled as it spells them."""
    paths: dict[tuple[str, ...], None] = {}
    leading: dict[tuple[str, ...], tuple[str, ...]] = {}  # The start of a path, to that path.
    for names in edit.paths:
        path: tuple[str, ...] = ()
        inner, clash = shape, None
        for name in names:
            fields, others, _ = inner.inside
            path += (match(statement, name, fields, bool(others)) or name.text,)
            inner, clash = inner.field(path[-1]), path if path in paths else clash
        if clash := clash or leading.get(path):
            both = f"both {format_path(clash)} and {format_path(path)}"
            named = f"{format_path(path)} twice" if clash == path else both
            raise statement.error(names[-1].node, f"SET names {named}")
        paths[path] = None
        leading |= {path[:size]: path for size in range(1, len(path))}
    return list(paths)


def _edit(
    statement: Statement,
    node: exp.Expr,
    table: exp.Expr,
    others: list[exp.Expr],
    pairs: list[tuple[exp.Expr, exp.Expr]],
) -> Edit:
    name = table_name(statement, table, "alias")
    ctes = node.args.get("with_")
    if ctes and match(statement, name, [cte.alias for cte in ctes.expressions]):
        raise statement.error(table, f'a CTE hides the table "{name.text}"', "rename the CTE")
    paths = [_path(statement, target, table.alias_or_name) for target, _ in pairs]
    joins = []
    for other in others:
        following = other.args.pop("joins", None) or []
        joins += [exp.Join(this=other, kind="CROSS"), *following]
        joins[-1 - len(following)].meta["comma"] = True
    values = [
        exp.Alias(this=value, alias=exp.Identifier(this=f"SET {to_sql(target)}", quoted=True))
        for target, value in pairs
    ]
    select = exp.Select(
        expressions=values or [exp.Null()],
        from_=exp.From(this=table),
        joins=joins,
        where=node.args.get("where"),
        with_=ctes,
    )
    for value in values:
        for call in value.find_all(exp.Unnest, exp.Anonymous):
            is_unnest = isinstance(call, exp.Unnest) or call.name.lower() == "unnest"
            if is_unnest and call.parent_select is select:
                raise statement.error(call, "unnest cannot stand in SET", "put it in a subquery")
    return Edit(name, replace(statement, tree=select), paths)


def _assignments(statement: Statement, node: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    if not isinstance(node, exp.EQ):
        raise statement.error(node, "syntax error: SET takes path = value")
    targets, values = [node.this], [node.expression]
    if isinstance(node.this, exp.Tuple):
        targets = node.this.expressions
        values = node.expression.expressions if isinstance(node.expression, exp.Tuple) else []
        if not targets or len(targets) != len(values):
            raise statement.error(node, "a list of paths needs a list of as many values")
    for value in values:
        if isinstance(value, exp.Column) and to_sql(value).upper() == "DEFAULT":
            hint = "write NULL, or put a key of that name in double quotes"
            raise statement.error(value, "DEFAULT is not supported, as keys have none", hint)
    return list(zip(targets, values, strict=True))


def _path(statement: Statement, target: exp.Expr, alias: str) -> list[Name]:
    steps: list[exp.Expr] = []
    node = target
    while isinstance(node, exp.Dot | exp.Bracket):
        steps += [node.expression] if isinstance(node, exp.Dot) else node.expressions[::-1]
        if isinstance(node, exp.Bracket) and [k.is_string for k in node.expressions] != [True]:
            hint = "set the whole array or object, with list_transform or the like"
            raise statement.error(node, "in SET, brackets can hold only a key in quotes", hint)
        node = node.this
    first = list(node.parts) if isinstance(node, exp.Column) else [node]
    steps = [*first, *reversed(steps)]
    if node.is_string or not all(isinstance(s, exp.Identifier) or s.is_string for s in steps):
        raise statement.error(target, f"SET takes a path, and {to_sql(target)} is not one")
    names = [Name(step.name, True, step) if step.is_string else name_of(step) for step in steps]
    if len(names) > MAX_DEPTH:
        raise statement.error(target, f"a path can have at most {MAX_DEPTH} steps")
    if names[0].text != alias:
        return names
    if not names[1:]:
        hint = f"for a key of that name, write {quote(alias)}.{quote(alias)}"
        raise statement.error(target, "SET cannot replace whole documents", hint)
    return names[1:]


def _check_no_clause_repeats(statement: Statement) -> None:
    """sqlglot would keep only the last of each."""
    seen, depth, before = set(), 0, None
    for token in adjust(Steed().tokenize(statement.text), statement.text):
        kind = token.token_type
        depth += (kind is TokenType.L_PAREN) - (kind is TokenType.R_PAREN)
        is_clause = kind in (TokenType.SET, TokenType.FROM, TokenType.WHERE)
        if is_clause and not depth and before is not TokenType.DISTINCT:
            if kind in seen:
                hint = "put a key of that name in double quotes" * (kind is TokenType.SET)
                raise QueryError(f"syntax error: UPDATE has {kind.name} twice", hint)
            seen.add(kind)
        before = kind
