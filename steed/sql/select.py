"""Binds a SELECT, clause by clause."""

from collections import Counter
from dataclasses import replace

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.paths import quote
from steed.plan.expressions import (
    Expr,
    Literal,
    SortKey,
    WindowCall,
    columns_in,
    conjuncts,
    contains,
    show,
)
from steed.plan.nodes import Filter, Limit, Output, Plan, Query, Sort, Unnest
from steed.sql.aggregates import has_aggregate
from steed.sql.comparisons import check_orderable
from steed.sql.context import Context, Tables
from steed.sql.dialect import Statement, to_sql
from steed.sql.expressions import ExpressionBinder
from steed.sql.grouping import Grouping
from steed.sql.literals import Parameters, ParameterValues
from steed.sql.scope import Scope, match, name_of
from steed.sql.sources import FromBinder
from steed.sql.window_clauses import check_named_windows
from steed.sql.windows import plan_windows

_CLAUSES = frozenset(
    (
        "expressions",
        "from_",
        "joins",
        "where",
        "group",
        "having",
        "windows",
        "qualify",
        "distinct",
        "order",
        "limit",
        "offset",
    )
)
_ORDER_PARTS = frozenset(("this", "desc", "nulls_first"))


def bind(statement: Statement, tables: Tables, parameters: Parameters | None) -> Query:
    context = Context(statement, tables, ParameterValues(parameters))
    query = _bind_select(context, statement.tree)
    context.parameters.check_all_used()
    return query._replace(reusable=context.now is None)


def _bind_select(context: Context, node: exp.Expr) -> Query:
    while isinstance(node, exp.Subquery):
        context.statement.allow_only(node, frozenset(("this",)))
        node = node.this
    if isinstance(node, exp.SetOperation):
        raise context.statement.unsupported(node, node.key.upper())
    if not isinstance(node, exp.Select):
        error = context.statement.unsupported(node)
        error.hint = error.hint or "a query starts with SELECT"
        raise error
    context.statement.allow_only(node, _CLAUSES)
    return _SelectBinder(context, node).bind()


class _SelectBinder:
    def __init__(self, context: Context, node: exp.Select) -> None:
        self._context = context
        self._statement = context.statement
        self._node = node
        sources = FromBinder(context, lambda inner: _bind_select(context, inner))
        self._plan, relations = sources.bind(node)
        aliases = {
            item.alias: item.this for item in node.expressions if isinstance(item, exp.Alias)
        }
        self._scope = Scope(relations, aliases)
        self._unnest: Unnest | None = None  # The one that the select list may have.
        self._outputs: list[Output] = []
        self._places: list[exp.Expr] = []  # Where each output was written.

    def bind(self) -> Query:
        args, context = self._node.args, self._context
        plan = self._plan
        if where := args.get("where"):
            test = ExpressionBinder(context, self._scope).condition(where.this)
            plan = Filter(plan, conjuncts(context.without_aggregates(test, where, "WHERE")))
        self._bind_outputs()
        keys = self._group_keys()

        # Above GROUP BY, a name that is not one of its keys can only mean the select alias.
        grouped = keys is not None or any(has_aggregate(o.expr) for o in self._outputs)
        binder = self._select_binder()
        binder.prefers_alias = (lambda key: key not in (keys or ())) if grouped else None
        check_named_windows(binder, self._node)
        having = args.get("having")
        tests = conjuncts(binder.condition(having.this)) if having else ()
        order = self._sort_keys(binder)
        qualify = args.get("qualify")
        last = [binder.condition(qualify.this)] if qualify else []
        outputs = self._outputs

        if self._unnest is not None:
            plan = replace(self._unnest, child=plan)
        if grouped or having or any(has_aggregate(key.expr) for key in order):
            plan, outputs, order = self._group(plan, keys or [], outputs, tests, order, last)
        plan, exprs = plan_windows(
            context,
            plan,
            [*(o.expr for o in outputs), *(key.expr for key in order), *last],
            self._unnest is not None,
        )
        outputs = [o._replace(expr=exprs.pop(0)) for o in outputs]
        order = [key._replace(expr=exprs.pop(0)) for key in order]
        plan = Filter(plan, conjuncts(exprs[0])) if exprs else plan
        if distinct := args.get("distinct"):
            self._statement.allow_only(distinct, frozenset())
            for key in order:
                if not any(o.star or o.expr == key.expr for o in outputs):
                    message = f"with DISTINCT, ORDER BY {show(key.expr)} must be in the select list"
                    raise self._statement.error(args["order"], message)
            plan, outputs, order = self._group(
                plan, [o.expr for o in outputs], outputs, (), order, []
            )
        if order:
            plan = Sort(plan, tuple(order))
        return Query(self._limit(plan), tuple(outputs))

    def _group(
        self,
        plan: Plan,
        keys: list[Expr],
        outputs: list[Output],
        tests: tuple[Expr, ...],
        order: list[SortKey],
        last: list[Expr],
    ) -> tuple[Plan, list[Output], list[SortKey]]:
        args = self._node.args
        grouping = Grouping(self._statement, keys, self._context.new_column)
        outputs = [
            Output(name, grouping.rewrite(expr, place), star)
            for (name, expr, star), place in zip(outputs, self._places, strict=True)
        ]
        tests = tuple(grouping.rewrite(test, args["having"]) for test in tests)
        order = [key._replace(expr=grouping.rewrite(key.expr, args["order"])) for key in order]
        last[:] = [grouping.rewrite(test, args["qualify"]) for test in last]
        plan = grouping.plan(plan)
        return Filter(plan, tests) if tests else plan, outputs, order

    def _select_binder(self, scope: Scope | None = None) -> ExpressionBinder:
        binder = ExpressionBinder(self._context, scope or self._scope)
        binder.unnest = self._unnest_in_list
        return binder

    def _unnest_in_list(self, node: exp.Expr, source: Expr) -> Expr:
        if self._unnest is None:
            source = self._context.without_aggregates(source, node, "unnest")
            self._unnest = self._context.unnest(self._plan, source, f"unnest({show(source)})")
        elif source != self._unnest.source:
            both = f"unnest({show(self._unnest.source)}) AS a, unnest({show(source)}) AS b"
            raise self._statement.error(
                node,
                "the select list can have only one unnest, as two lists side by side can misalign",
                f"write FROM ..., {both}",
            )
        return self._unnest.element

    def _bind_outputs(self) -> None:
        items = self._node.expressions
        if not items:
            raise QueryError("the select list is empty")
        whole_paths: dict[int, str] = {}
        for item in items:
            outputs = self._expand_star(item, alone=len(items) == 1)
            if outputs is None and isinstance(item, exp.Alias):
                binder = self._select_binder(self._scope.without_alias(item.alias))
                outputs = [Output(item.alias, binder.bind(item.this))]
            elif outputs is None:
                expr = self._select_binder().bind(item)
                names = self._written_path(item, expr)
                if names:
                    whole_paths[len(self._outputs)] = ".".join(names)
                shown = to_sql(item) if isinstance(expr, Literal) else show(expr)
                outputs = [Output(names[-1] if names else shown, expr)]
            self._outputs += outputs
            self._places += [item] * len(outputs)

        uses = Counter(output.name for output in self._outputs if not output.star)
        for i, path in whole_paths.items():
            if uses[self._outputs[i].name] > 1:
                self._outputs[i] = self._outputs[i]._replace(name=path)

    def _written_path(self, node: exp.Expr, expr: Expr) -> list[str]:
        """The keys of a selected path, the last one spelled as it is stored; else nothing."""
        names: list[str] = []
        while isinstance(node, exp.Dot | exp.Bracket):
            if isinstance(node, exp.Dot):
                names.append(node.expression.name)
            elif node.expressions[0].is_string:
                names.append(node.expressions[0].name)
            elif not names and not isinstance(node.expressions[0], exp.Star):
                return []
            node = node.this
        if isinstance(node, exp.Column):
            names += [part.name for part in reversed(node.parts)]
        stored = getattr(expr, "names", ("",))[-1]
        if names and stored.lower() == names[0].lower():
            names[0] = stored
        return names[::-1]

    def _expand_star(self, node: exp.Expr, alone: bool) -> list[Output] | None:
        """The outputs of `*`, of `t.*`, and of a table's alias that is selected alone."""
        statement, scope = self._statement, self._scope
        if isinstance(node, exp.Star):
            statement.allow_only(node, frozenset())
            if not scope.relations:
                raise statement.error(node, "* needs a FROM clause")
            return [output for relation in scope.relations for output in relation.outputs]
        if not isinstance(node, exp.Column) or node.args.get("db"):
            return None
        if isinstance(node.this, exp.Star):
            statement.allow_only(node.this, frozenset())
            relation = scope.relation(statement, name_of(node.args["table"]))
            if relation is None or relation.is_value:
                raise statement.unsupported(node, f"{quote(node.table)}.* on a path")
            return relation.outputs
        if alone and not node.table:
            for relation in scope.relations:
                if relation.alias == node.name and relation.outputs[0].star:
                    return relation.outputs
        return None

    def _at_position(self, node: exp.Expr, clause: str) -> Expr | None:
        if not (isinstance(node, exp.Literal) and not node.is_string and node.this.isdigit()):
            return None
        position, outputs = int(node.this), self._outputs
        if not 1 <= position <= len(outputs):
            raise self._statement.error(node, f"{clause} {position} is not in the select list")
        if any(output.star for output in outputs[:position]):
            raise self._statement.error(node, f"{clause} cannot count through *", "name the path")
        return outputs[position - 1].expr

    def _group_keys(self) -> list[Expr] | None:
        group = self._node.args.get("group")
        if group is None:
            return None
        self._statement.allow_only(group, frozenset(("expressions", "all")))
        if group.args.get("all"):
            exprs = (output.expr for output in self._outputs)
            return [
                expr
                for expr in exprs
                if columns_in(expr) and not has_aggregate(expr) and not contains(expr, WindowCall)
            ]
        keys = []
        for node in group.expressions:
            key = self._at_position(node, "GROUP BY") or self._select_binder().bind(node)
            keys.append(self._context.without_aggregates(key, node, "GROUP BY"))
        return keys

    def _sort_keys(self, binder: ExpressionBinder) -> list[SortKey]:
        order = self._node.args.get("order")
        if order is None:
            return []
        self._statement.allow_only(order, frozenset(("expressions",)))
        keys = []
        for item in order.expressions:
            self._statement.allow_only(item, _ORDER_PARTS)
            for expr in self._sorted_by(item.this, binder):
                check_orderable(self._statement, item, expr)
                descending, nulls_first = item.args.get("desc"), item.args.get("nulls_first")
                keys.append(SortKey(expr, bool(descending), bool(nulls_first)))
        return keys

    def _sorted_by(self, node: exp.Expr, binder: ExpressionBinder) -> list[Expr]:
        if isinstance(node, exp.Var) and node.name.upper() == "ALL":
            if any(output.star for output in self._outputs):
                raise self._statement.unsupported(node, "ORDER BY ALL with *")
            return [output.expr for output in self._outputs]
        if isinstance(node, exp.Column) and not node.table:
            named = {output.name: output.expr for output in self._outputs if not output.star}
            name = name_of(node.this)
            # A key in its own case wins over an output that matches only in another.
            if name.text not in named and any(
                name.text in r.names() for r in self._scope.relations
            ):
                named = {}
            if spelled := match(self._statement, name, named):
                return [named[spelled]]
        return [self._at_position(node, "ORDER BY") or binder.bind(node)]

    def _limit(self, plan: Plan) -> Plan:
        numbers: list[int | None] = []
        for clause in ("limit", "offset"):
            node = self._node.args.get(clause)
            number = None
            if node is not None:
                self._statement.allow_only(node, frozenset(("expression",)))
                number = ExpressionBinder(self._context, Scope()).integer(
                    node.expression, clause.upper()
                )
                if number < 0:
                    raise self._statement.error(node, f"{clause.upper()} cannot be negative")
            numbers.append(number)
        count, offset = numbers
        return plan if count is None and not offset else Limit(plan, count, offset or 0)
