"""What names mean at one place in a query."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlglot import exp

from steed.model.kinds import join_words
from steed.model.paths import fold_case, quote
from steed.plan.expressions import Column, Expr, new_column, show
from steed.plan.nodes import Output
from steed.sql.dialect import Statement


class Name(NamedTuple):
    """A step of a path. One that is not `exact` may match in another case."""

    text: str
    exact: bool
    node: exp.Expr | None = None
    checked: bool = True  # A key in brackets need never have been held.


def name_of(identifier: exp.Expr) -> Name:
    return Name(identifier.name, bool(identifier.args.get("quoted")), identifier)


def match(
    statement: Statement, name: Name, candidates: Collection[str], unlisted: bool = False
) -> str | None:
    """The candidate that a name means. `unlisted` says that there are others, in overflow."""
    if name.text in candidates:
        return name.text
    if name.exact:
        return None
    folded = fold_case(name.text)
    found = [text for text in candidates if len(text) == len(folded) and fold_case(text) == folded]
    statement.inexact_names.extend(found)
    if len(found) + unlisted > 1:
        choices = join_words([f'"{text}"' for text in found + [name.text] * unlisted], "or")
        raise statement.error(
            name.node,
            f"{name.text} could be {choices}",
            "put the key in double quotes, in its own case",
        )
    return found[0] if found else None


@dataclass
class Relation:
    """An item of FROM. The alias of a plain `unnest` is its element, not a table around it."""

    alias: str
    outputs: list[Output]
    is_value: bool = False
    is_table: bool = False
    is_series: bool = False  # Of `range`: its alias is also a name for its one column.
    # Keys of a join's USING: what `*` shows in place of each, or None if it shows nothing.
    merged: dict[str, Expr | None] = field(default_factory=dict)

    @property
    def documents(self) -> Expr | None:
        """What the bare alias stands for, if it is one value."""
        first = self.outputs[0]
        return first.expr if len(self.outputs) == 1 and (first.star or self.is_value) else None

    def names(self) -> dict[str, Output]:
        """Each name that the relation is known to have, and the output that has it."""
        found: dict[str, Output] = {}
        for output in self.outputs:
            if output.star:
                keys = dict.fromkeys(output.expr.shape.inside.fields, output)
                found = found | keys | found if found else keys
            else:
                found.setdefault(output.name, output)
        return found

    def open_outputs(self) -> list[Output]:
        return [output for output in self.outputs if output.star and output.expr.shape.is_open]

    def describe(self) -> str:
        return (
            f'{"table " if self.is_table else ""}"{self.alias}"' if self.alias else "the subquery"
        )


@dataclass
class Correlation:
    """What a subquery reads from the scope around it. Each such value becomes a parameter."""

    scope: Scope
    parameters: dict[Expr, Column] = field(default_factory=dict)

    def capture(self, value: Expr) -> Column:
        if value not in self.parameters:
            self.parameters[value] = new_column(value.shape, show(value, qualified=True))
        return self.parameters[value]


class Surroundings(NamedTuple):
    """What a query can see besides its own FROM."""

    ctes: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    correlation: Correlation | None = None

    @property
    def constants(self) -> set[Column]:
        """The columns that have one value for all of the query's rows."""
        return set(self.correlation.parameters.values()) if self.correlation else set()


@dataclass
class Scope:
    relations: list[Relation] = field(default_factory=list)
    aliases: dict[str, exp.Expr] = field(default_factory=dict)  # Of the select list, unbound.
    variables: dict[str, Column] = field(default_factory=dict)  # Of the lambdas around.
    depth: int = 0  # Lambdas around, named or not.
    aggregated: Column | None = None  # In a subquery over unnest, the element.
    merged: dict[str, Expr] = field(default_factory=dict)  # The keys of USING.
    around: Surroundings = Surroundings()  # noqa: RUF009 (a tuple)

    def for_subquery(self) -> tuple[Surroundings, Correlation]:
        correlation = Correlation(self)
        return Surroundings(self.around.ctes, correlation), correlation

    def with_variable(self, name: str | None, column: Column) -> Scope:
        variables = self.variables | {name: column} if name else self.variables
        return replace(self, variables=variables, depth=self.depth + 1, aggregated=None)

    def without_alias(self, name: str) -> Scope:
        aliases = {other: node for other, node in self.aliases.items() if other != name}
        return replace(self, aliases=aliases, aggregated=None)

    def relation(self, statement: Statement, name: Name) -> Relation | None:
        by_alias = {relation.alias: relation for relation in self.relations if relation.alias}
        found = match(statement, name, by_alias)
        return None if found is None else by_alias[found]


def find_output(statement: Statement, name: Name, relations: list[Relation]) -> Output | None:
    """The one output that is known to have this name."""
    known = [relation.names() for relation in relations]
    unlisted = any(o.expr.shape.inside.others for r in relations for o in r.outputs if o.star)
    spelled = match(statement, name, known[0] if len(known) == 1 else set().union(*known), unlisted)
    if spelled is None:
        return None
    holders = [i for i, names in enumerate(known) if spelled in names]
    if len(holders) > 1:
        raise ambiguous(statement, name, [relations[i] for i in holders])
    return known[holders[0]][spelled]


def ambiguous(statement: Statement, name: Name, relations: list[Relation]) -> Exception:
    choices = [f"{quote(r.alias)}.{quote(name.text)}" for r in relations if r.alias]
    return statement.error(
        name.node,
        f'"{name.text}" could come from {join_words([r.describe() for r in relations], "or")}',
        f"write {join_words(choices, 'or')}" if choices else "give the subqueries aliases",
    )
