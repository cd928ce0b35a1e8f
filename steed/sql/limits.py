"""Refuses statements that would take very long to plan. docs/sql.md states the limits."""

from collections import Counter
from itertools import pairwise

from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

from steed.model.errors import QueryError
from steed.plan.expressions import Expr, children
from steed.plan.nodes import Plan, inputs_of
from steed_ext.stack import stack_size

MAX_CHARACTERS = 1 << 20
MAX_WORDS = 100_000
MAX_QUERIES = 4000
MAX_TABLES = 128
MAX_COLUMNS = 10_000
MAX_CHAINED_CALLS = 64
MAX_OPENING_BRACKETS = 2000
MAX_EXPRESSION_PARTS = 100_000
MAX_GROUPING_CELLS = 65_536
MAX_COPIED_STEPS = 500

_STACK_PER_LEVEL = 4096
_ALWAYS_SAFE_DEPTH = 16
_SPLIT = "split it up, and keep a step's rows with CREATE TABLE ... AS"
_NOT_WORDS = {T.NUMBER, T.STRING, T.NULL, T.TRUE, T.FALSE, T.PARAMETER, T.DASH, T.COMMA}
_NOT_WORDS |= {T.L_PAREN, T.R_PAREN, T.L_BRACKET, T.R_BRACKET}


def check(count: int, limit: int, what: str, hint: str = _SPLIT) -> None:
    if count > limit:
        raise QueryError(f"the SQL passes the limit of {limit:,} {what}", hint)


def check_queries(count: int) -> None:
    check(count, MAX_QUERIES, "queries in one statement")


def check_tokens(tokens: list[Token]) -> None:
    """What can be told before the parser has spent its time."""
    if len(tokens) > MAX_CHAINED_CALLS:
        kinds = [token.token_type for token in tokens]
        counts = Counter(kinds)
        words = sum(count for kind, count in counts.items() if kind not in _NOT_WORDS)
        check(words, MAX_WORDS, "names, keywords and operators")
        check_queries(counts[T.SELECT])
        if counts[T.DOT] > MAX_CHAINED_CALLS:
            check(_longest_chain(kinds), MAX_CHAINED_CALLS, "calls in a chain such as x.f().g()")


def parser_steps(tokens: list[Token]) -> int:
    """The parser reads some brackets twice, which doubles its work at each level of them."""
    return 10_000 + 8 * len(tokens)


def _longest_chain(kinds: list[T]) -> int:
    """The parser copies all that comes before each link."""
    links: Counter[int] = Counter()  # By the depth of brackets.
    depth = longest = 0
    for kind, after in pairwise(kinds):
        depth += kind in (T.L_PAREN, T.L_BRACKET)
        if kind in (T.R_PAREN, T.R_BRACKET):
            depth -= 1
            goes_on = after in (T.DOT, T.L_BRACKET, T.DCOLON)
            links[depth] = links[depth] + (kind is T.R_PAREN) if goes_on else 0
            longest = max(longest, links[depth])
    return longest


def check_stack(depth: int) -> None:
    """Rules recurse through C, which on a small stack would crash before Python objects."""
    if depth > _ALWAYS_SAFE_DEPTH:
        stack = stack_size()
        what = f"levels of nesting on a thread with a stack of {stack >> 10:,} KB"
        check(depth, stack // _STACK_PER_LEVEL, what, "raise threading.stack_size")


def check_plan_depth(plan: Plan) -> None:
    depth, level = 0, [plan]
    while level:
        depth, level = depth + 1, [child for node in level for child in inputs_of(node)]
    check_stack(depth)


class Sizes:
    """Measures expressions as rules walk them. BETWEEN, nullif and others repeat an operand, so
    each level of them doubles the walk, though not the text."""

    def __init__(self) -> None:
        # The size and the depth of each. It is kept too, so that its ID stays its own.
        self._known: dict[int, tuple[int, int, Expr]] = {}

    def checked(self, expr: Expr) -> Expr:
        if children(expr):
            size, depth, _ = self._measure(expr)
            what = "parts in an expression, counting each operand as often as it is used"
            check(size, MAX_EXPRESSION_PARTS, what, "compute operands in a subquery")
            check_stack(depth)
        return expr

    def _measure(self, expr: Expr) -> tuple[int, int, Expr]:
        if (known := self._known.get(id(expr))) is None:
            size = depth = 0
            for child in children(expr):
                below = self._measure(child)
                size, depth = size + below[0], max(depth, below[1])
            known = self._known[id(expr)] = size + 1, depth + 1, expr
        return known
