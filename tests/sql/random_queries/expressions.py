"""Makes random expressions, aggregates and windows that DuckDB can run too."""

import re
from collections.abc import Callable
from typing import NamedTuple

from . import forms
from .choices import Chooser, part
from .documents import TIMES, WIDE, WORDS

KINDS = ("int", "int", "int", "int", "text", "text", "float", "bool", "wide", "time", "date")
SIGNS = ("=", "<>", "<", "<=", ">", ">=")
_SLOT = re.compile(r"<([a-z]+|[^<>]*\|[^<>]*)>")


class Value(NamedTuple):
    kind: str
    text: str


class Scope(NamedTuple):
    """What an expression may read."""

    own: tuple[Value, ...] = ()
    outer: tuple[Value, ...] = ()
    shown: tuple[Value, ...] = ()  # Those of `own` that a subquery may read.
    identity: tuple[str, ...] = ()  # Rows that agree in these agree in everything.
    computed: Callable[[str], str] | None = None  # Makes an aggregate or a window of a kind.
    ctes: tuple = ()
    depth: int = 0  # How many more levels of subqueries there may be.
    room: float = 1  # How many rows a subquery may go through for each of these.

    def inside(self):
        """Where a subquery starts from."""
        outer = self.shown * 2 + self.outer
        return Scope(outer=outer, ctes=self.ctes, depth=self.depth - 1, room=self.room)

    def closed(self):
        """Without anything that depends on an outer row."""
        return self._replace(outer=(), ctes=tuple(c for c in self.ctes if not c.is_correlated))

    def plain(self):
        return self._replace(depth=0)


class ExpressionMaker(Chooser):
    def subquery_value(self, scope, kind):
        raise NotImplementedError

    def subquery_test(self, scope):
        raise NotImplementedError

    def constant(self, kind):
        match kind:
            case "text":
                return f"'{self.pick(*WORDS[:3], *WORDS)}'"
            case "bool":
                return self.pick("true", "false")
            case "time":
                return f"TIMESTAMP '{self.pick(*TIMES)}'"
            case "date":
                return f"DATE '{self.pick(*TIMES)[:10]}'"
            case "ints":
                return self.pick("[1]", "[2, 0, 2]", "[3, NULL]")
            case "float":
                return self.pick("1e0", "0.5e0", "2e0", "2.25e0", "(-1e0)", "4e0")
            case "wide":
                return f"({self.pick(*WIDE)}«¦::BIGINT»)"
        return self.pick("1", "0", "2", "3", "4", "5", "(-1)", "9")

    def column(self, values, kind):
        """One of these values, or else a constant."""
        texts = [value.text for value in values if value.kind == kind]
        return self.pick(*texts) if texts else self.constant(kind)

    def kind_in(self, *scopes):
        """A kind that all of these lists of values offer, if there is one."""
        offered = [{value.kind for value in values} for values in scopes]
        return self.pick(*[k for k in KINDS if all(k in kinds for kinds in offered)] or KINDS)

    @part
    def leaf(self, scope, kind):
        has_own = any(value.kind == kind for value in scope.own)
        source = self.weighted(
            own=10,
            constant=1,
            outer=1.2 * bool(scope.outer),
            computed=(12 if has_own else 100) * bool(scope.computed),
        )
        if source == "computed":
            return scope.computed(kind)
        return self.column({"own": scope.own, "outer": scope.outer}.get(source, ()), kind)

    def fill(self, form, make):
        def slot(found):
            return self.pick(*found[1].split("|")) if "|" in found[1] else make(found[1])

        return _SLOT.sub(slot, form)

    @part
    def value(self, scope, kind, size=2):
        form = self.weighted(
            leaf=12,
            operator=2 * (size > 0 and kind in forms.OPERATORS),
            function=2 * (size > 0 and kind in forms.FUNCTIONS),
            choice=1.5 * (size > 0),
            test=5 * (size > 0 and kind == "bool"),
            subquery=1.5 * (scope.depth > 0),
        )

        def operand(kind):
            if kind == "leaf":  # Within a lambda.
                return self.column([v for v in scope.shown if "lambda" not in v.text], "int")
            return self.test(scope, 0) if kind == "test" else self.value(scope, kind, size - 1)

        match form:
            case "operator" | "function":
                table = forms.OPERATORS if form == "operator" else forms.FUNCTIONS
                return self.fill(self.pick(*table[kind]), operand)
            case "choice":
                choices = (
                    "coalesce(<_>, <_>)",
                    "CASE WHEN <test> THEN <_> END",
                    "CASE WHEN <test> THEN <_> ELSE <_> END",
                    "nullif(<_>, <_>)",
                    *["<least|greatest>(<_>, <_>)"] * (kind != "ints"),
                )
                return self.fill(self.pick(*choices).replace("<_>", f"<{kind}>"), operand)
            case "test":
                return self.test(scope, size - 1)
            case "subquery":
                return self.subquery_value(scope, kind)
        return self.leaf(scope, kind)

    @part
    def test(self, scope, size=2):
        form = self.weighted(
            comparison=10,
            logic=4 * (size > 0),
            function=1,
            element=0.3,
            subquery=7 * (scope.depth > 0),
        )
        if form == "subquery":
            return self.subquery_test(scope)
        if form == "function":
            text = self.pick(*forms.FUNCTIONS["bool"])
            return self.fill(text, lambda kind: self.value(scope, kind, 0))
        if form == "element":  # DuckDB computes a window within ANY(...) over just the one row.
            return f"({self.value(scope, 'int', 0)} = ANY({self.column(scope.shown, 'ints')}))"
        if form == "comparison":
            return self._comparison(scope, min(size, 1))
        shape = self.pick(
            "({0} OR {1})",
            "({0} OR {1})",
            "({0} OR {1})",
            "(NOT {0})",
            "({0} AND {1})",
            "(NOT ({0} AND {1}))",
            "(({0} AND {1}) OR ({2} AND {0}))",
            "(({0} AND {1}) OR {2})",
            "({0} OR NULL)",
            "({0} IS NOT TRUE)",
        )
        return shape.format(*(self.test(scope, size - 1) for i in "012" if i in shape))

    def _comparison(self, scope, size):
        kind = self.kind_in(scope.own) if not scope.computed else self.pick(*KINDS)
        a = self.value(scope, kind, size)
        if kind in ("int", "float") and self.chance(0.15):
            kind = self.pick("int", "float")
        sign, negated = self.pick(*SIGNS, "<>", "<=", ">="), self.pick("", "NOT ")
        match self.weighted(null=2, constant=5, mirrored=1, other=4, among=2, between=1, same=1):
            case "null":
                return f"({a} IS {self.pick('NOT ', 'NOT ', '')}NULL)"
            case "constant":
                return f"({a} {sign} {self.constant(kind)})"
            case "mirrored":
                return f"({self.constant(kind)} {sign} {a})"
            case "other":
                return f"({a} {sign} {self.value(scope, kind, 0)})"
            case "among":
                items = [self.constant(kind) for _ in range(self.pick(1, 3, 3, 9))]
                items += ["NULL"] * self.chance(0.1) + [self.leaf(scope, kind)] * self.chance(0.2)
                return f"({a} {negated}IN ({', '.join(items)}))"
            case "between":
                return f"({a} {negated}BETWEEN {self.constant(kind)} AND {self.leaf(scope, kind)})"
        return f"({a} IS {negated}DISTINCT FROM {self.leaf(scope, kind)})"

    def ordering(self, texts):
        ways = ("", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST", " DESC NULLS LAST")
        return ", ".join(text + self.pick(*ways) for text in texts)

    @part
    def key(self, scope, kind=None):
        """A value that is never a bare constant, which GROUP BY would take for a position."""
        kind = kind or self.kind_in(scope.own)
        column = self.column(scope.own, kind)
        if self.chance(0.25) or Value(kind, column) not in scope.own:
            if kind == "int" and self.chance(0.5):
                return Value(kind, f"({column} % {self.pick(2, 3)})")
            return Value(kind, f"coalesce({column}, {self.value(scope, kind, 1)})")
        return Value(kind, column)

    def _operand(self, scope, kind):
        """An aggregate of nothing but outer values would belong to the outer query."""
        if any(value.kind == kind for value in scope.own) and scope.outer and self.chance(0.15):
            return f"coalesce({self.column(scope.own, kind)}, {self.column(scope.outer, kind)})"
        return self.value(scope.closed(), kind, 1)

    @part
    def aggregate(self, scope, kind, over=None):
        """With `over`, which gives the text of a window, it is a window function."""
        is_plain = over is None
        form = self.weighted(
            usual=3,
            own=6 * (kind in forms.AGGREGATES),
            inexact=1.5 * (kind == "int"),
            ordered=1 * (is_plain and bool(scope.identity)),
        )

        def operand(slot):
            wanted = self.kind_in(scope.own) if slot == "any" else slot
            return self._operand(scope, kind if slot == "same" else wanted)

        if kind == "ints":
            item = self.key(scope.closed().plain(), "int").text
            text = f"list({self.pick('', 'DISTINCT ')}{item} ORDER BY {self.ordering([item])})"
            text = text if is_plain else f"list({item})"
        elif form == "ordered":
            names = ["first(<same>", "last(<same>", "any_value(<same>"]
            names += ["string_agg(<text>, ','"] * 3 * (kind == "text")
            text = (
                f"{self.fill(self.pick(*names), operand)} ORDER BY {self.ordering(scope.identity)})"
            )
        else:
            options = {"usual": forms.EXTREMES, "inexact": forms.INEXACT_AGGREGATES}
            text = self.fill(self.pick(*options.get(form) or forms.AGGREGATES[kind]), operand)
        if self.chance(0.12):
            text += f" FILTER (WHERE {self.test(scope.closed(), 0)})"
        text += "" if is_plain else f" OVER ({over()})"
        if kind == "ints":
            return text if is_plain else f"list_sort({text})"
        if form == "inexact":
            return forms.ROUNDED.format(text)
        return f"({text})«¦::BIGINT»" if kind == "int" and text.startswith("sum") else text

    @part
    def partition(self, scope):
        keys = [self.key(scope).text for _ in range(self.pick(0, 1, 1, 1, 2))]
        return f"PARTITION BY {', '.join(keys)} " * bool(keys)

    @part
    def total_order(self, scope):
        """A window in which rows tie only if they are the same. One SELECT has one of these: two
        could each put such rows in another order."""
        keys = [self.key(scope).text for _ in range(self.pick(0, 1))]
        return f"{self.partition(scope)}ORDER BY {self.ordering([*keys, *scope.identity])}"

    def _frame(self, unit, steps=("1", "2", "3")):
        before, after = (f"{self.pick(*steps)} {side}" for side in ("PRECEDING", "FOLLOWING"))
        start, end = self.pick(
            ("UNBOUNDED PRECEDING", "CURRENT ROW"),
            (before, "CURRENT ROW"),
            (before, after),
            ("CURRENT ROW", after),
            ("CURRENT ROW", "UNBOUNDED FOLLOWING"),
            ("UNBOUNDED PRECEDING", before),
            (after, "UNBOUNDED FOLLOWING"),
            (f"{steps[-1]} PRECEDING", before),
            ("UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING"),
        )
        excluded = ""
        if self.chance(0.2):
            excluded = f" EXCLUDE {self.pick('CURRENT ROW', 'GROUP', 'TIES')}"
        return f" {unit} BETWEEN {start} AND {end}{excluded}"

    @part
    def _with_peers(self, scope, framed):
        """A window whose answer is the same in any order of the rows that tie."""
        text = self.partition(scope)
        if framed and not self.chance(0.7):
            return text
        key = self.key(scope)
        text += f"ORDER BY {self.ordering([key.text])}"
        if not (framed and self.chance(0.6)):
            return text
        if key.kind == "time" and self.chance(0.7):
            return text + self._frame("RANGE", ("INTERVAL 12 HOUR", "INTERVAL 40 DAY"))
        is_number = key.kind in ("int", "float")
        return text + self._frame(self.pick("GROUPS", *["RANGE"] * 2 * is_number))

    @part
    def window(self, scope, kind, total):
        form = self.weighted(
            peers=3, rows=2, neighbour=2 * (kind != "ints"), rank=5 * (kind == "int")
        )
        if form == "peers":
            return self.aggregate(scope, kind, lambda: self._with_peers(scope, True))
        if form == "rows":
            return self.aggregate(scope, kind, lambda: total + self._frame("ROWS"))
        if form == "rank":
            name = self.pick("row_number()", "rank()", "dense_rank()", "ntile(3)", "share")
            if name in ("row_number()", "ntile(3)"):
                return f"{name} OVER ({total})"
            over = f"OVER ({self._with_peers(scope, False)})"
            if name == "share":
                return forms.ROUNDED.format(f"{self.pick('percent_rank', 'cume_dist')}() {over}")
            return f"{name} {over}"
        value, nulls = self.value(scope, kind, 1), " IGNORE NULLS" * self.chance(0.2)
        name = self.pick("lag", "lead", "first_value", "last_value", "nth_value")
        if name in ("lag", "lead"):
            more = self.pick("", ", 2", f", 1, {self.constant(kind)}")
            return f"{name}({value}{more}{nulls}) OVER ({total})"
        frame = self._frame("ROWS") if self.chance(0.6) else ""
        return f"{name}({value}{', 2' * (name == 'nth_value')}{nulls}) OVER ({total}{frame})"
