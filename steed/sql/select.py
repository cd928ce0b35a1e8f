"""Binds a SELECT, clause by clause."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.shapes import INTEGER
from steed.plan.calls import NULL, call, literal
from steed.plan.expressions import (
    Aggregation,
    Column,
    Expr,
    Literal,
    SortKey,
    Subquery,
    WindowCall,
    columns_in,
    conjuncts,
    contains,
    new_column,
    replace_parts,
    show,
    walk,
)
from steed.plan.nodes import (
    Filter,
    OneRow,
    Output,
    Query,
    Sort,
    Unnest,
    Window,
    With,
    expressions_of,
    filtered,
    nodes_in,
    projected,
)
from steed.plan.terms import Terms, is_volatile, split
from steed.plan.windows import row_number
from steed.sql import limits, stars
from steed.sql.context import Context, Tables
from steed.sql.ctes import with_ctes
from steed.sql.dialect import Statement, to_sql
from steed.sql.expressions import ExpressionBinder
from steed.sql.grouping import Grouping, Sets, grouping_sets
from steed.sql.joins import Sources
from steed.sql.literals import Parameters, ParameterValues
from steed.sql.ordering import at_position, limited, output_or_value, sort_keys
from steed.sql.scope import Relation, Scope, Surroundings, name_of
from steed.sql.set_operations import ENDINGS, bind_set_operation, bind_values
from steed.sql.subqueries import Attachment
from steed.sql.window_clauses import check_named_windows
from steed.sql.windows import check_above_groups, plan_windows
from steed_ext import kinds as k

_CLAUSES = frozenset(
    (
        "expressions",
        "from_",
        "joins",
        "sample",
        "where",
        "group",
        "having",
        "windows",
        "qualify",
        "distinct",
        *ENDINGS,
    )
)


def bind(statement: Statement, tables: Tables, parameters: Parameters | None) -> Query:
    context = Context(statement, tables, ParameterValues(parameters), _bind_query)
    plan, outputs, *_ = _bind_query(context, statement.tree, Surroundings())
    context.parameters.check_all_used()
    for key, definition in reversed(context.shared):
        plan = With(key, definition, plan)
    limits.check_plan_depth(plan)
    exprs = (expr for node in nodes_in(plan) for expr in expressions_of(node))
    return Query(plan, outputs, context.now is None, is_volatile(*exprs))


def _bind_query(context: Context, node: exp.Expr, around: Surroundings) -> Query:
    statement = context.statement
    context.queries += isinstance(node, exp.Select)
    limits.check_queries(context.queries)
    if ctes := node.args.get("with_"):
        around = with_ctes(context, ctes, around)
    if isinstance(node, exp.Select):
        statement.allow_only(node, _CLAUSES)
        return _SelectBinder(context, node, around).bind()
    if isinstance(node, exp.Subquery | exp.Paren):
        statement.allow_only(node, frozenset(("this", *ENDINGS)))
        query = _bind_query(context, node.this, around)
    elif isinstance(node, exp.SetOperation):
        query = bind_set_operation(context, node, around)
    elif isinstance(node, exp.Values):
        query = bind_values(context, node, around)
    else:
        error = statement.unsupported(node)
        error.hint = error.hint or "a query starts with SELECT, FROM, WITH or VALUES"
        raise error
    binder = ExpressionBinder(context, Scope([Relation("", list(query.outputs))], around=around))
    attach = Attachment(binder, query.plan)
    order = tuple(
        key._replace(expr=attach(context.without_aggregates(key.expr, node, "this ORDER BY")))
        for key in sort_keys(binder, node, query.outputs)
    )
    plan = Sort(attach.plan, order) if order else attach.plan
    return Query(limited(binder, node, plan), query.outputs)


class _SelectBinder:
    def __init__(self, context: Context, node: exp.Select, around: Surroundings) -> None:
        self._context = context
        self._statement = context.statement
        self._node = node
        sources = Sources(context, around)
        sources.bind(node)
        self._plan = sources.plan
        aliases = {
            item.alias: item.this for item in node.expressions if isinstance(item, exp.Alias)
        }
        self._scope = replace(sources.scope, aliases=aliases)
        self._binder = ExpressionBinder(context, self._scope)
        self._unnest: Unnest | None = None  # The one that the select list may have.
        self._outputs: list[Output] = []
        self._places: list[exp.Expr] = []  # Where each output was written.
        # What the later clauses compute. Each step of the plan gives these in its own terms.
        self._order: list[SortKey] = []
        self._tests: dict[str, list[Expr]] = {"having": [], "qualify": [], "distinct": []}

    def bind(self) -> Query:
        args = self._node.args
        if where := args.get("where"):
            test = self._binder.condition(where.this)
            self._filter(conjuncts(self._context.without_aggregates(test, where, "WHERE")))
        self._bind_outputs()
        sets = self._grouping_sets()
        self._bind_later_clauses(sets)
        of_groups = self._element_of_groups()
        if not of_groups:
            self._add_unnest()
        if sets is not None or args.get("having") or of_groups or self._has(Aggregation):
            having = self._tests["having"]
            check_above_groups(self._statement, self._node, self._expressions(), having)
            if columns_in(*having, *chain(*sets or ())) & {column.id for column in of_groups}:
                raise QueryError("unnest of an aggregate comes after GROUP BY and HAVING")
            self._group(sets or [[]], of_groups)
            self._filter(tuple(self._tests.pop("having")))
        if of_groups:
            self._add_unnest()
        self._compute()
        self._filter(tuple(self._tests.pop("qualify")))
        if args.get("distinct"):
            self._distinct()
        plan = Sort(self._plan, tuple(self._order)) if self._order else self._plan
        return Query(limited(self._binder, self._node, plan), tuple(self._outputs))

    def _element_of_groups(self) -> set[Column]:
        """The element of the select list's unnest, if that is of an aggregate."""
        unnest = self._unnest
        return {unnest.element} if unnest and contains(unnest.source, Aggregation) else set()

    def _add_unnest(self) -> None:
        if self._unnest is not None:
            attach = Attachment(self._binder, self._plan)
            source = attach(self._unnest.source)
            self._plan = replace(self._unnest, child=attach.plan, source=source)

    def _bind_later_clauses(self, sets: Sets | None) -> None:
        args, binder = self._node.args, self._select_binder()
        # Above GROUP BY, a name that is not one of its keys can only mean the select alias.
        if sets is not None or self._has(Aggregation):
            binder.prefers_alias = lambda key: not any(key in keys for keys in sets or ())
        check_named_windows(binder, self._node)
        for clause in ("having", "qualify"):
            if node := args.get(clause):
                self._tests[clause] = list(conjuncts(binder.condition(node.this)))
        self._order = sort_keys(binder, self._node, self._outputs)
        if on := args.get("distinct") and args["distinct"].args.get("on"):
            nodes = on.expressions if isinstance(on, exp.Tuple) else [on]
            keys = [output_or_value(binder, node, self._outputs, "DISTINCT ON") for node in nodes]
            self._tests["distinct"] = keys
        if args.get("qualify") and not self._has(WindowCall):
            raise self._statement.error(args["qualify"], "QUALIFY needs a window function")

    def _expressions(self) -> list[Expr]:
        tests = (test for tests in self._tests.values() for test in tests)
        return [*(o.expr for o in self._outputs), *(key.expr for key in self._order), *tests]

    def _has(self, *kinds: type[Expr]) -> bool:
        return any(type(part) in kinds for part in walk(*self._expressions()))

    def _change(self, change: Callable[[Expr, exp.Expr], Expr]) -> None:
        """Restate each of `_expressions` in turn. `change` is also told where it was written."""
        args = self._node.args
        pairs = zip(self._outputs, self._places, strict=True)
        self._outputs = [Output(name, change(expr, at), star) for (name, expr, star), at in pairs]
        self._order = [key._replace(expr=change(key.expr, args["order"])) for key in self._order]
        for clause, tests in self._tests.items():
            tests[:] = [change(test, args[clause]) for test in tests]

    def _filter(self, terms: Terms) -> None:
        """A subquery is asked only of the rows that the terms without one have left."""
        asking, plain = split(terms, lambda term: contains(term, Subquery))
        self._plan = filtered(self._plan, plain)
        for term in sorted(asking, key=_may_be_costly):
            attach = Attachment(self._binder, self._plan)
            term = attach(term)
            self._plan = Filter(attach.plan, (term,))

    def _group(self, sets: Sets, later: set[Column]) -> None:
        grouping = Grouping(self._binder, sets, later)
        if later and self._unnest:
            source = grouping.rewrite(self._unnest.source, self._node)
            self._unnest = replace(self._unnest, source=source)
        self._outputs = [
            o._replace(expr=stars.by_keys(self._statement, o.expr))
            if o.star and not any(part in grouping.keys for part in walk(o.expr))
            else o
            for o in self._outputs
        ]
        self._change(grouping.rewrite)
        self._plan = grouping.plan(self._plan)

    def _compute(self) -> None:
        """Give subqueries, windows and volatile outputs their columns."""
        if not (self._has(Subquery, WindowCall) or is_volatile(*self._expressions())):
            return
        self._answer_subqueries()
        self._plan, exprs = plan_windows(self._plan, self._expressions(), self._unnest is not None)
        self._change(lambda *_: exprs.pop(0))
        self._answer_subqueries()
        if is_volatile(*(output.expr for output in self._outputs)):
            computed = {}
            for i, (name, expr, star) in enumerate(self._outputs):
                if is_volatile(expr):
                    computed[column := new_column(expr.shape, name)] = expr
                    self._outputs[i] = Output(name, column, star)
            self._plan = projected(self._plan, computed.items())
            columns: dict[Expr, Expr] = {expr: column for column, expr in computed.items()}
            self._change(lambda expr, _: replace_parts(expr, columns))

    def _answer_subqueries(self) -> None:
        if self._has(Subquery):
            attach = Attachment(self._binder, self._plan)
            self._change(lambda expr, _: attach(expr))
            self._plan = attach.plan

    def _distinct(self) -> None:
        self._statement.allow_only(self._node.args["distinct"], frozenset(("on",)))
        if keys := self._tests.pop("distinct"):
            place = new_column(INTEGER, "row_number")
            order = tuple(key for key in self._order if key.expr not in keys)
            numbered = Window(self._plan, ((place, row_number(tuple(keys), order)),))
            self._plan = Filter(numbered, (call("=", place, literal(1)),))
            return
        for key in self._order:
            if not any(o.star or o.expr in walk(key.expr) for o in self._outputs):
                message = f"with DISTINCT, ORDER BY {show(key.expr)} must be in the select list"
                raise self._statement.error(self._node.args["order"], message)
        self._group([[output.expr for output in self._outputs]], set())

    def _select_binder(self, scope: Scope | None = None) -> ExpressionBinder:
        binder = ExpressionBinder(self._context, scope or self._scope)
        binder.unnest = self._unnest_in_list
        return binder

    def _unnest_in_list(self, node: exp.Expr, source: Expr) -> Expr:
        if self._unnest is None:
            if contains(source, WindowCall):
                raise self._statement.error(node, "a window function cannot stand in unnest")
            self._unnest = self._context.unnest(OneRow(), source, f"unnest({show(source)})")
        elif source != self._unnest.source:
            both = f"unnest({show(self._unnest.source)}) AS a, unnest({show(source)}) AS b"
            raise self._statement.error(
                node,
                "the select list can have only one unnest, as two lists side by side can misalign",
                f"write FROM ..., {both} for every pair; WITH ORDINALITY lets WHERE line them up",
            )
        return self._unnest.element

    def _bind_outputs(self) -> None:
        items = self._node.expressions
        limits.check(len(items), limits.MAX_COLUMNS, "columns in a select list")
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
            self._outputs += map(self._told_apart, outputs)
            self._places += [item] * len(outputs)
        if not self._outputs:
            raise QueryError("the select list is empty")

        uses = Counter(output.name for output in self._outputs if not output.star)
        for i, path in whole_paths.items():
            if uses[self._outputs[i].name] > 1:
                self._outputs[i] = self._outputs[i]._replace(name=path)

    def _told_apart(self, output: Output) -> Output:
        """A second `random()` must not equal the first, or ORDER BY could mix them up."""
        if not (is_volatile(output.expr) and any(output.expr == o.expr for o in self._outputs)):
            return output
        nulls = [NULL] * len(self._outputs)
        return output._replace(expr=call("coalesce", output.expr, *nulls, template="{0}"))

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
        """The outputs of `*`, of `path.*`, and of a table's alias that is selected alone."""
        statement, scope, binder = self._statement, self._scope, self._select_binder()
        if isinstance(node, exp.Star):
            if not scope.relations:
                raise statement.error(node, "* needs a FROM clause")
            return stars.expand(binder, node, scope.relations, whole=True)
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
            star, objects = node.expression, binder.bind(node.this)
        elif isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
            star, parts = node.this, node.parts[:-1]
            relation = None if parts[1:] else scope.relation(statement, name_of(parts[0]))
            if relation is not None and not relation.is_value:
                return stars.expand(binder, star, [relation], whole=False)
            slots = zip(("this", "table", "db"), reversed(parts), strict=False)
            objects = binder.bind(exp.Column(**{slot: part.copy() for slot, part in slots}))
        else:
            is_name = alone and isinstance(node, exp.Column) and not node.table
            named = (r for r in scope.relations if is_name and r.alias == node.name)
            return next((r.outputs for r in named if r.outputs[0].star), None)
        if objects.shape.kinds & ~k.OBJECTS:
            path = show(objects)
            raise statement.error(
                node,
                f"{path}.* takes objects, but {path} holds {objects.shape.describe()}",
                f"write as_object({path}).*, or for an array FROM ..., unnest({path}) AS x",
            )
        documents = call("coalesce", objects, literal({}), template="{0}")
        relation = Relation("", [Output(show(objects), documents, star=True)])
        return stars.expand(binder, star, [relation], whole=False)

    def _grouping_sets(self) -> Sets | None:
        group = self._node.args.get("group")
        if group is None:
            return None
        if group.args.get("all"):
            self._statement.allow_only(group, frozenset(("all",)))
            later = {column.id for column in self._element_of_groups()}
            exprs = (o.expr for o in self._outputs if (c := columns_in(o.expr)) and not c & later)
            return [[e for e in exprs if not (contains(e, Aggregation) or contains(e, WindowCall))]]

        def bind_key(node: exp.Expr) -> Expr:
            key = at_position(self._statement, node, self._outputs, "GROUP BY")
            key = key or self._select_binder().bind(node)
            return self._context.without_aggregates(key, node, "GROUP BY")

        return grouping_sets(self._statement, group, bind_key)


def _may_be_costly(term: Expr) -> bool:
    """Whether it has a scalar subquery that depends on the row, and so is best asked last."""
    return any(isinstance(p, Subquery) and p.role == "scalar" and p.args for p in walk(term))
