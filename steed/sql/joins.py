"""Binds FROM: its items, and the joins between them."""

from dataclasses import replace

from sqlglot import exp

from steed.model.shapes import BOOLEAN
from steed.plan.calls import TRUE, call
from steed.plan.expressions import (
    Expr,
    Subquery,
    columns_in,
    conjuncts,
    contains,
    map_children,
    new_column,
)
from steed.plan.nodes import (
    MARKING,
    Join,
    JoinKind,
    OneRow,
    Plan,
    columns_of,
    filtered,
    substitute_in_plan,
)
from steed.plan.terms import Terms, inequality_of, split, split_keys
from steed.sql import limits
from steed.sql.comparisons import compare
from steed.sql.context import Context
from steed.sql.expressions import ExpressionBinder
from steed.sql.names import bind_known, bind_unknown
from steed.sql.scope import Name, Relation, Scope, Surroundings, match, name_of
from steed.sql.sources import bind_item, bind_unnest, sampled
from steed.sql.subqueries import Attachment

_JOIN_PARTS = frozenset(("this", "on", "side", "kind", "method", "using"))
_KINDS: dict[tuple[str, str], JoinKind] = {
    ("", ""): "inner",
    ("", "INNER"): "inner",
    ("", "CROSS"): "inner",
    ("", "SEMI"): "semi",
    ("", "ANTI"): "anti",
    **{(side, word): "left" for side in ("LEFT", "RIGHT") for word in ("", "OUTER")},
    **{("FULL", word): "full" for word in ("", "OUTER")},
}


class Sources:
    """The rows of a FROM clause so far, and the names that they have."""

    def __init__(self, context: Context, around: Surroundings) -> None:
        self._context = context
        self._statement = context.statement
        self.plan: Plan = OneRow()
        self.scope = Scope(around=around)

    def bind(self, select: exp.Select) -> None:
        if first := select.args.get("from_"):
            self._start(first.this, select.args.get("joins") or [])
        self.plan = sampled(self._context, self.plan, select.args.get("sample"))

    def _start(self, node: exp.Expr, joins: list[exp.Join]) -> None:
        if _is_group(node):
            if alias := node.args.get("alias"):
                message = "an alias for a join in parentheses is not supported"
                raise self._statement.error(alias, message, "write (SELECT * FROM ...) AS name")
            self._statement.allow_only(node, frozenset(("this", "joins")))
            self._start(node.this, [])
        else:
            self.plan, relations = bind_item(self._context, node, self.scope.around)
            self._add(node, relations)
        joins = [*(node.args.get("joins") or ()), *joins]
        while joins:
            size = next((i for i, j in enumerate(joins) if i and j.meta.get("comma")), len(joins))
            size = size if _binds_before_comma(joins[:size]) else 1
            self._join(joins[0], joins[1:size])
            joins = joins[size:]

    def _add(self, node: exp.Expr, relations: list[Relation]) -> None:
        count = len(self.scope.relations) + len(relations)
        limits.check(count, limits.MAX_TABLES, "tables in one FROM clause")
        for relation in relations:
            if relation.alias and any(relation.alias == r.alias for r in self.scope.relations):
                message = f'"{relation.alias}" stands twice in FROM'
                raise self._statement.error(node, message, "give each use its own alias with AS")
        self.scope = replace(self.scope, relations=self.scope.relations + relations)

    def _join(self, node: exp.Join, within: list[exp.Join]) -> None:
        statement, before = self._statement, self.scope
        kind = self._kind_of(node)
        item = node.this.this if isinstance(node.this, exp.Lateral) else node.this
        is_plain = kind in ("inner", "left") and not (node.method or node.args.get("using"))
        has_subquery = (on := node.args.get("on")) and on.find(exp.Query)
        if isinstance(item, exp.Unnest) and is_plain and node.side != "RIGHT" and not has_subquery:
            alias = node.this.args.get("alias") or item.args.get("alias")
            binder = ExpressionBinder(self._context, before)
            unnest, relations = bind_unnest(binder, self.plan, item, alias)
            self._add(item, relations)
            self.plan = replace(unnest, outer=kind == "left", terms=self._condition(node))
            return

        around, correlation = before.for_subquery()
        other = Sources(self._context, around)
        other._start(node.this, within)
        right, scope = other.plan, other.scope
        parameters = tuple((column, value) for value, column in correlation.parameters.items())
        # What only a query further out provides does not tie the item to the rows on its left.
        if parameters and not columns_in(*correlation.parameters) & columns_of(self.plan):
            right = substitute_in_plan(right, {column.id: value for column, value in parameters})
            parameters = ()
        if parameters and (kind == "full" or node.side == "RIGHT" or node.method == "ASOF"):
            raise statement.unsupported(
                node, f"a {_title(node)} whose item reads what is before it"
            )
        self._add(node.this, scope.relations)
        both = scope.merged | before.merged  # A key that each side has merged is ambiguous.
        merged = {key: both[key] for key in scope.merged.keys() ^ before.merged.keys()}
        self.scope = replace(self.scope, merged=merged)
        terms = self._condition(node) + self._using(node, before, scope)
        sides = (right, self.plan) if node.side == "RIGHT" else (self.plan, right)
        mark = new_column(BOOLEAN, "has a partner") if kind in MARKING else None
        join = Join(*sides, kind, terms, mark=mark, parameters=parameters)
        self.plan = self._with_subqueries(node, self._as_of(node, join))
        if mark is not None:
            self.scope = before

    def _kind_of(self, node: exp.Join) -> JoinKind:
        statement = self._statement
        statement.allow_only(node, _JOIN_PARTS)
        kind = _KINDS.get((node.side, node.kind))
        is_as_of = node.method == "ASOF" and kind in ("inner", "left") and node.side != "RIGHT"
        if kind is None or not (is_as_of or node.method in ("", "NATURAL")):
            raise statement.unsupported(node, _title(node))
        has_condition = bool(node.args.get("on") or node.args.get("using"))
        if has_condition and node.method == "NATURAL":
            raise statement.error(node, "a NATURAL JOIN takes no condition")
        if not has_condition and node.kind != "CROSS" and node.method != "NATURAL":
            hint = "to pair every row with every other, write CROSS JOIN or a comma"
            raise statement.error(node, "the join needs ON and a condition", hint)
        return kind

    def _condition(self, node: exp.Join) -> Terms:
        on = node.args.get("on")
        if on is None:
            return ()
        test = ExpressionBinder(self._context, self.scope).condition(on)
        terms = conjuncts(self._context.without_aggregates(test, on, "ON"))
        return tuple(term for term in terms if term != TRUE)

    def _using(self, node: exp.Join, left: Scope, right: Scope) -> Terms:
        """The terms of USING or NATURAL. From here on, each key's bare name is its one value."""
        statement = self._statement
        names = [
            name_of(key.this if isinstance(key, exp.Column) else key)
            for key in node.args.get("using") or ()
        ]
        if node.method == "NATURAL":
            theirs = {name for relation in right.relations for name in relation.names()}
            ours = {name: None for relation in left.relations for name in relation.names()}
            names = [Name(name, True, node) for name in ours if name in theirs]
            if not names:
                raise statement.error(node, "the sides of the NATURAL JOIN have no key in common")
        terms = []
        for name in names:
            a, b = (self._key(scope, name) for scope in (left, right))
            is_last_of_as_of = node.method == "ASOF" and name is names[-1]
            terms.append(compare(statement, node, ">=" if is_last_of_as_of else "=", a, b))
            value = {"RIGHT": b, "FULL": call("coalesce", a, b)}.get(node.side, a)
            for relation in self.scope.relations:
                key = match(statement, name, relation.names())
                if key is not None and relation.merged.get(key, a) is not None:
                    if any(relation is theirs for theirs in right.relations):
                        relation.merged[key] = None
                    elif value is not a:
                        relation.merged[key] = value
            self.scope.merged[name.text] = value
        return tuple(terms)

    def _key(self, scope: Scope, name: Name) -> Expr:
        # A table's alias must not hide the key.
        scope = replace(
            scope,
            relations=[
                replace(r, alias="") if r.alias == name.text else r for r in scope.relations
            ],
        )
        return bind_known(self._statement, scope, [name]) or bind_unknown(
            self._statement, scope, [name]
        )

    def _as_of(self, node: exp.Join, join: Join) -> Join:
        if node.method != "ASOF":
            return join
        left, right = columns_of(join.left), columns_of(join.right)
        keys, rest = split_keys(join.terms, left, right)
        nearest = inequality_of(rest[0], left, right) if len(rest) == 1 else None
        if nearest and not any(contains(term, Subquery) for term in join.terms):
            return replace(join, terms=(), keys=keys, nearest=nearest)
        raise self._statement.error(
            node,
            "an ASOF JOIN takes equalities and one inequality, each between its two sides",
            "put other conditions in WHERE, or in a subquery for one side",
        )

    def _with_subqueries(self, node: exp.Join, join: Join) -> Plan:
        """Answer the subqueries in ON: after an inner join, else on the side that each reads."""
        asking, plain = split(join.terms, lambda term: contains(term, Subquery))
        if not asking:
            return join
        binder = ExpressionBinder(self._context, self.scope)
        if join.kind == "inner":
            attach = Attachment(binder, replace(join, terms=plain))
            asking = tuple(map(attach, asking))
            return filtered(attach.plan, asking)
        sides = Attachment(binder, join.left), Attachment(binder, join.right)

        def answer(expr: Expr) -> Expr:
            expr = map_children(expr, answer)
            if not isinstance(expr, Subquery):
                return expr
            for side, other in (sides, sides[::-1]):
                if not columns_in(expr) & columns_of(other.plan):
                    return side(expr)
            what = f"in a {_title(node)}, a subquery that reads both sides"
            raise self._statement.unsupported(node.args["on"], what)

        terms = tuple(map(answer, join.terms))
        return replace(join, left=sides[0].plan, right=sides[1].plan, terms=terms)


def _is_group(node: exp.Expr) -> bool:
    """Whether it is items of FROM in parentheses, rather than a query."""
    if not isinstance(node, exp.Subquery):
        return False
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins")) or _is_group(inner)
    return isinstance(inner, exp.Table)


def _title(node: exp.Join) -> str:
    return " ".join(filter(None, (node.method, node.side, node.kind, "JOIN")))


def _binds_before_comma(joins: list[exp.Join]) -> bool:
    """Whether it matters that JOIN binds more tightly than the comma that these start with."""
    return (
        bool(joins[0].meta.get("comma"))
        and not any(isinstance(join.this, exp.Unnest | exp.Lateral) for join in joins)
        and any(
            j.side in ("RIGHT", "FULL") or j.method == "NATURAL" or j.args.get("using")
            for j in joins
        )
    )
