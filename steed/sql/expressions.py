"""Binds expressions: sqlglot's nodes to typed ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from sqlglot import exp

from steed.model.texts import glob_as_regex
from steed.plan.calls import FALSE, NULL, TRUE, call, condition, connect, fold, literal
from steed.plan.expressions import (
    ELEMENT_OF,
    Call,
    Expr,
    Lambda,
    Literal,
    show,
    text_of,
    verbatim,
    walk,
)
from steed.plan.functions.reductions import SHORT_FORMS
from steed.plan.terms import is_volatile
from steed.plan.windows import WINDOW_FUNCTIONS
from steed.sql import (
    aggregates,
    casts,
    comparisons,
    element_queries,
    functions,
    intervals,
    literals,
    special_calls,
    subqueries,
    times,
    user_functions,
    windows,
)
from steed.sql.context import CallHook, Context
from steed.sql.dialect import to_sql
from steed.sql.names import bind_known, bind_outer, bind_unknown
from steed.sql.paths import (
    END,
    Each,
    Slice,
    Step,
    Subscript,
    bind_path,
    parameter,
)
from steed.sql.scope import Name, Scope, match, name_of
from steed_ext import kinds as k

MAX_ALIAS_USES = 10_000
# These read a random output's own column.
_LATER_CLAUSES = (exp.Group, exp.Having, exp.Qualify, exp.Order)
_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_ARITHMETIC: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "//",
    exp.Mod: "%",
}
# Operators that are functions of the registry.
_OPERATORS: dict[type[exp.Expr], str] = {
    exp.DPipe: "||",
    exp.Pow: "pow",
    exp.BitwiseAnd: "&",
    exp.BitwiseOr: "|",
    exp.BitwiseNot: "~",
    exp.BitwiseLeftShift: "<<",
    exp.BitwiseRightShift: ">>",
    exp.Sqrt: "sqrt",
    exp.Cbrt: "cbrt",
    exp.StartsWith: "starts_with",
    exp.RegexpLike: "regexp_matches",
    exp.RegexpFullMatch: "regexp_full_match",
    exp.ArrayOverlaps: "list_has_any",
    exp.ArrayContainsAll: "list_has_all",
}
_OPERANDS = frozenset(("this", "expression"))

# The parts of each node that its method reads; one that is not listed has only `_OPERANDS`.
_UNDERSTOOD: dict[type[exp.Expr], frozenset[str]] = {
    exp.Literal: frozenset(("this", "is_string")),
    exp.Identifier: frozenset(("this", "quoted")),
    exp.Column: frozenset(("this", "table", "db", "catalog")),
    exp.Bracket: frozenset(("this", "expressions", "source_offset")),
    exp.Between: frozenset(("this", "low", "high")),
    exp.In: frozenset(("this", "expressions", "field", "query")),
    exp.Like: _OPERANDS | {"negate"},
    exp.ILike: _OPERANDS | {"negate"},
    exp.Trim: _OPERANDS | {"position"},
    exp.StrPosition: frozenset(("this", "substr")),
    exp.ParseJSON: frozenset(("this", "is_literal")),
    exp.Is: _OPERANDS | {"negate"},
    exp.DPipe: _OPERANDS | {"safe"},
    exp.Case: frozenset(("this", "ifs", "default")),
    exp.Cast: frozenset(("this", "to")),
    exp.TryCast: frozenset(("this", "to", "safe")),
    exp.Array: frozenset(("expressions",)),
    exp.Struct: frozenset(("expressions",)),
    exp.Anonymous: frozenset(("this", "expressions")),
}

_FORMS = aggregates.FORMS | subqueries.FORMS | times.FORMS | windows.FORMS
_CALL_HOOKS: tuple[CallHook, ...] = (
    user_functions.bind_call,
    aggregates.bind_call,
    subqueries.bind_call,
    times.bind_call,
    windows.bind_call,
    special_calls.bind_call,
)


class ExpressionBinder:
    """Binds in one scope. A path or a call that only some clauses allow goes through a hook."""

    def __init__(self, context: Context, scope: Scope) -> None:
        self.context = context
        self.statement = context.statement
        self.scope = scope
        self.unnest: Callable[[exp.Expr, Expr], Expr] | None = None
        # Given what a name would mean as a key, whether a select alias should win instead.
        self.prefers_alias: Callable[[Expr], bool] | None = None

    def within(self, scope: Scope) -> ExpressionBinder:
        inner = ExpressionBinder(self.context, scope)
        inner.unnest = self.unnest if scope.depth == 0 else None
        return inner

    def bind(self, node: exp.Expr) -> Expr:
        if form := _FORMS.get(type(node)):
            self.statement.allow_only(node, form.parts)
            return self.context.sizes.checked(form.bind(self, node))
        method = self._METHODS.get(type(node))
        if method is None:
            raise self.statement.unsupported(node)
        self.statement.allow_only(node, _UNDERSTOOD.get(type(node), _OPERANDS))
        return self.context.sizes.checked(method(self, node))

    def condition(self, node: exp.Expr) -> Expr:
        return condition(self.bind(node))

    def integer(self, node: exp.Expr, what: str) -> int:
        value = self.bind(node)
        if not (isinstance(value, Literal) and value.shape.kinds == 1 << k.INTEGER):
            raise self.statement.error(node, f"{what} must be a constant integer")
        return int(value.value)

    def _literal(self, node: exp.Literal) -> Expr:
        return literal(node.this) if node.is_string else literals.number_literal(node.this)

    def _bracketed(self, node: exp.Paren) -> Expr:
        while type(node.this) is exp.Paren:
            node = node.this
        return self.bind(node.this)

    def _path(self, node: exp.Expr) -> Expr:
        steps: list[Step] = []
        while isinstance(node, exp.Dot | exp.Bracket):
            if isinstance(node, exp.Bracket):
                steps.append(self._bracket(node))
            else:
                steps.append(self._name(node.expression))
            node = node.this
        steps.reverse()
        if isinstance(node, exp.Identifier):
            return self._named_path([self._name(node), *steps])
        if isinstance(node, exp.Column):
            parts = (node.args.get(part) for part in ("catalog", "db", "table", "this"))
            return self._named_path([*(self._name(part) for part in parts if part), *steps])
        base = self.bind(node)
        counts = isinstance(steps[0], Slice) or (
            isinstance(steps[0], Subscript) and steps[0].key.shape.kinds & k.NUMBERS
        )
        if counts and isinstance(node.unnest(), exp.Anonymous) and base.shape.kinds != k.STRINGS:
            raise self.statement.error(
                node,
                "brackets count from 0, so they are not allowed right after a function call",
                f"write list_extract({show(base)}, n), which counts from 1",
            )
        return bind_path(self.statement, casts.narrowed(base, steps), steps, self.scope.depth)

    def _name(self, node: exp.Expr) -> Name:
        if isinstance(node, exp.Placeholder) and node.name:
            message = f"${node.name} after a dot is read as a parameter"
            raise self.statement.error(node.parent, message, f'quote the key: "${node.name}"')
        if not isinstance(node, exp.Identifier):
            raise self.statement.unsupported(node.parent or node)
        return name_of(node)

    def _named_path(self, steps: list[Step]) -> Expr:
        statement, scope, first = self.statement, self.scope, steps[0]
        assert isinstance(first, Name)
        if self.prefers_alias and match(statement, first, scope.aliases):
            key = bind_known(statement, scope, steps[:1])
            known = None if key and self.prefers_alias(key) else bind_known(statement, scope, steps)
        else:
            known = bind_known(statement, scope, steps)
        if known is not None:
            return known
        if alias := match(statement, first, scope.aliases):
            return bind_path(statement, self._aliased(alias, first), steps[1:], scope.depth)
        return bind_outer(statement, scope, steps) or bind_unknown(statement, scope, steps)

    def _aliased(self, alias: str, use: Name) -> Expr:
        """Each use of a select alias is a copy of its expression."""
        hint = "compute it in a subquery"
        self.context.alias_uses += 1
        if self.context.alias_uses > MAX_ALIAS_USES:
            message = f"aliases of aliases pass the limit of {MAX_ALIAS_USES:,} uses"
            raise self.statement.error(use.node, message, hint)
        value = self.within(self.scope.without_alias(alias)).bind(self.scope.aliases[alias])
        clause = use.node and use.node.find_ancestor(exp.Select, *_LATER_CLAUSES)
        is_random = any(isinstance(p, Call) and not p.args and is_volatile(p) for p in walk(value))
        if is_random and isinstance(clause, exp.Select):
            message = f'"{alias}" is random, and would have another value here'
            raise self.statement.error(use.node, message, hint)
        return value

    def _bracket(self, node: exp.Bracket) -> Step:
        if len(node.expressions) != 1:
            raise self.statement.error(node, "brackets take one subscript")
        inside = node.expressions[0]
        if isinstance(inside, exp.Star):
            return Each()
        if isinstance(inside, exp.Slice):
            self.statement.allow_only(inside, _OPERANDS)
            first = self.integer(inside.this, "a slice's start") if inside.this else 0
            last = self.integer(inside.expression, "a slice's end") if inside.expression else END
            return Slice(max(min(first, END), -END), max(min(last, END), -END), node)
        key = self.bind(inside)
        if (text := text_of(key)) is not None:
            return Name(text, True, inside, checked=False)
        return Subscript(key, inside)

    def _connective(self, node: exp.And | exp.Or) -> Expr:
        terms, pending = [], [node]
        while pending:  # Not by recursion: generated SQL has long chains.
            part: Any = pending.pop()
            while type(part) is exp.Paren and type(part.this) in (type(node), exp.Paren):
                part = part.this
            if type(part) is type(node):
                pending += (part.expression, part.this)
            else:
                terms.append(self.condition(part))
        return connect(node.key, terms)

    def _comparison(self, node: exp.Expr) -> Expr:
        sign, other = _COMPARISONS[type(node)], node.expression
        if isinstance(other, exp.Any | exp.All):
            return self._quantified(node, sign, other.this, isinstance(other, exp.Any))
        word = other.name.lower() if isinstance(other, exp.Anonymous) else ""
        if word in ("all", "some") and len(other.expressions) == 1:
            return self._quantified(node, sign, other.expressions[0], word == "some")
        return self._compare(node, sign, node.this, other)

    def _compare(self, node: exp.Expr, sign: str, a: exp.Expr, b: exp.Expr) -> Expr:
        if isinstance(a, exp.Tuple) and isinstance(b, exp.Tuple):
            rows = (list(map(self.bind, side.expressions)) for side in (a, b))
            return comparisons.compare_rows(self.statement, node, sign, *rows)
        return comparisons.compare(self.statement, node, sign, self.bind(a), self.bind(b))

    def _quantified(self, node: exp.Expr, sign: str, among: exp.Expr, is_any: bool) -> Expr:
        is_query = isinstance(among.unnest(), exp.Query | exp.Values)
        if is_query and (test := subqueries.bind_quantified(self, node, sign, among, is_any)):
            return test
        value = self.bind(node.this)
        values = element_queries.bind_list(self, among) if is_query else self.bind(among)
        if isinstance(values, Literal) and type(values.value) is list:
            choices = list(map(literal, values.value))
            if sign == ("=" if is_any else "<>"):
                found = comparisons.is_in(self.statement, node, value, choices)
                return found if is_any else call("not", found)
            tests = [comparisons.compare(self.statement, node, sign, value, c) for c in choices]
            return connect("or" if is_any else "and", tests)
        shape = call("listed", values).shape.element
        element = parameter(shape, self.scope.depth, ELEMENT_OF + show(values))
        test = comparisons.compare(self.statement, node, sign, value, element)
        template = f"({verbatim(show(value))} {sign} {'ANY' if is_any else 'ALL'}({{0}}))"
        return call(
            "quantify",
            values,
            Lambda(test.shape, element, test),
            options=(k.TRUE if is_any else k.FALSE,),
            template=template,
        )

    def _not_distinct(self, node: exp.Expr) -> Expr:
        test = self._compare(node, "not distinct", node.this, node.expression)
        return test if isinstance(node, exp.NullSafeEQ) else call("not", test)

    def _between(self, node: exp.Between) -> Expr:
        value = self.bind(node.this)
        ends = ((">=", self.bind(node.args["low"])), ("<=", self.bind(node.args["high"])))
        tests = [comparisons.compare(self.statement, node, sign, value, end) for sign, end in ends]
        return connect("and", tests)

    def _in(self, node: exp.In) -> Expr:
        rows = next((choice for choice in node.expressions if isinstance(choice, exp.Values)), None)
        if among := node.args.get("field") or node.args.get("query") or rows:
            return self._quantified(node, "=", among, is_any=True)
        if isinstance(node.this, exp.Tuple):
            tests = [self._compare(node, "=", node.this, row) for row in node.expressions]
            return connect("or", tests)
        choices = [self.bind(choice) for choice in node.expressions]
        return comparisons.is_in(self.statement, node, self.bind(node.this), choices)

    def _is(self, node: exp.Is) -> Expr:
        value, what = self.bind(node.this), node.expression
        if isinstance(what, exp.Null):
            kinds, word = k.ABSENT, "NULL"
        elif isinstance(what, exp.Boolean):
            kinds, word = 1 << (k.TRUE if what.this else k.FALSE), str(what.this).upper()
            comparisons.comparable(self.statement, node, "=", value, literal(what.this))
        elif isinstance(what, exp.Column) and to_sql(what).upper() == "UNKNOWN":
            kinds, word = k.ABSENT, "UNKNOWN"
        elif isinstance(what, exp.Column) and to_sql(what).upper() == "MISSING":
            kinds, word = 1 << k.MISSING, "MISSING"
            if isinstance(value, Call) and value.name == "or default":
                value = value.args[0]
        else:
            raise self.statement.unsupported(what, f"IS {to_sql(what)}")
        test = call("is", value, options=(kinds,), template=f"({{0}} IS {word})")
        return call("not", test) if node.args.get("negate") else test

    def _like(self, node: exp.Expr, escape: int = -1) -> Expr:
        test = call(node.key, self.bind(node.this), self.bind(node.expression), options=(escape,))
        return call("not", test) if node.args.get("negate") else test

    def _escape(self, node: exp.Escape) -> Expr:
        if not isinstance(node.this, exp.Like | exp.ILike):
            raise self.statement.unsupported(node)
        text = text_of(self.bind(node.expression))
        if text is None or len(text) > 1 or not text.isascii():
            raise self.statement.error(node.expression, "ESCAPE takes one ASCII character")
        return self._like(node.this, ord(text) if text else -1)

    def _apply(self, node: exp.Expr, name: str, *args: exp.Expr | None) -> Expr:
        return functions.apply(self.statement, node, name, [self.bind(arg) for arg in args if arg])

    def _operator(self, node: exp.Expr) -> Expr:
        return self._apply(node, _OPERATORS[type(node)], node.this, node.expression)

    def _glob(self, node: exp.Glob) -> Expr:
        if (pattern := text_of(self.bind(node.expression))) is None:
            raise self.statement.error(node, "the pattern of GLOB must be a constant string")
        args = [self.bind(node.this), literal(glob_as_regex(pattern)), literal("s")]
        return functions.apply(self.statement, node, "regexp_full_match", args)

    def _trim(self, node: exp.Trim) -> Expr:
        name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.text("position"), "trim")
        return self._apply(node, name, node.this, node.expression)

    def _arithmetic(self, node: exp.Expr) -> Expr:
        sign, a, b = _ARITHMETIC[type(node)], self.bind(node.this), self.bind(node.expression)
        return (
            intervals.arithmetic(self, node, sign, a, b)
            or literals.fold_exactly(sign, a, b)
            or fold(call(sign, a, b))
        )

    def _negative(self, node: exp.Neg) -> Expr:
        value = self.bind(node.this)
        return (
            intervals.arithmetic(self, node, "*", value, literal(-1))
            or literals.fold_exactly("*", value, literal(-1))
            or fold(call("negative", value))
        )

    def _case(self, node: exp.Case) -> Expr:
        subject = self.bind(node.this) if node.this else None
        branches = []
        for branch in node.args["ifs"]:
            test = self.bind(branch.this)
            if subject is not None:
                test = comparisons.compare(self.statement, branch.this, "=", subject, test)
            branches.append((test, self.bind(branch.args["true"])))
        default = node.args.get("default")
        return functions.case(
            self.statement, node, branches, self.bind(default) if default else NULL
        )

    def _call(self, node: exp.Anonymous) -> Expr:
        for hook in _CALL_HOOKS:
            if (bound := hook(self, node)) is not None:
                return bound
        return functions.bind_call(
            self,
            node,
            (
                *aggregates.AGGREGATE_NAMES,
                *SHORT_FORMS,
                *WINDOW_FUNCTIONS,
                *special_calls.SPECIAL_CALLS,
            ),
        )

    _METHODS: ClassVar[dict[type[exp.Expr], Callable[[ExpressionBinder, Any], Expr]]] = {
        exp.Literal: _literal,
        exp.ByteString: lambda self, node: literal(node.this),
        exp.RawString: lambda self, node: literal(node.this),
        exp.Null: lambda self, node: NULL,
        exp.Boolean: lambda self, node: TRUE if node.this else FALSE,
        exp.Placeholder: lambda self, node: self.context.parameters.get(node.name),
        exp.Paren: _bracketed,
        exp.Identifier: _path,
        exp.Column: _path,
        exp.Dot: _path,
        exp.Bracket: _path,
        exp.And: _connective,
        exp.Or: _connective,
        exp.Not: lambda self, node: call("not", self.bind(node.this)),
        **dict.fromkeys(_COMPARISONS, _comparison),
        exp.NullSafeEQ: _not_distinct,
        exp.NullSafeNEQ: _not_distinct,
        exp.Between: _between,
        exp.In: _in,
        exp.Is: _is,
        exp.Like: _like,
        exp.ILike: _like,
        exp.Escape: _escape,
        **dict.fromkeys(_ARITHMETIC, _arithmetic),
        exp.Neg: _negative,
        **dict.fromkeys(_OPERATORS, _operator),
        exp.ArrayContainedBy: lambda self, n: self._apply(n, "list_has_all", n.expression, n.this),
        exp.RegexpILike: lambda self, n: self._apply(
            n, "regexp_matches", n.this, n.expression, exp.Literal.string("i")
        ),
        exp.Glob: _glob,
        exp.Trim: _trim,
        exp.StrPosition: lambda self, n: self._apply(n, "strpos", n.this, n.args["substr"]),
        exp.Case: _case,
        exp.Cast: casts.bind_cast,
        exp.TryCast: casts.bind_cast,
        exp.ParseJSON: lambda self, node: casts.read_json(self.bind(node.this)),
        exp.Array: special_calls.bind_list,
        exp.Struct: special_calls.bind_object,
        exp.Anonymous: _call,
    }
