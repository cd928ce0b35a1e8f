"""Binds what follows OVER: partitions, orders and frames, and the WINDOW clause that names them."""

from typing import Any, NamedTuple

from sqlglot import exp

from steed.model.errors import QueryError
from steed.model.paths import closest
from steed.model.windows import UNBOUNDED, UP_TO_PEERS, Frame
from steed.plan.calls import call
from steed.plan.expressions import Expr, Literal, SortKey, WindowCall, contains, show
from steed.plan.windows import show_window
from steed.sql.comparisons import check_orderable
from steed.sql.context import Binder
from steed.sql.dialect import Statement
from steed.sql.intervals import arithmetic, is_forward
from steed.sql.ordering import sort_key
from steed.sql.time_operands import read_as
from steed_ext import kinds as k

WINDOW_PARTS = frozenset(("this", "partition_by", "order", "spec", "alias", "over"))
_FRAME_PARTS = frozenset(("kind", "start", "start_side", "end", "end_side", "exclude"))
_CLAUSES = {"partition_by": "PARTITION BY", "order": "ORDER BY", "spec": "frame"}

# The ends of a frame, in the only order that they may come in.
_ENDS = ("UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "UNBOUNDED FOLLOWING")


class Over(NamedTuple):
    partition: tuple[Expr, ...]
    order: tuple[SortKey, ...]
    frame: Frame
    targets: tuple[Expr, ...]  # For each RANGE offset, the key plus or minus it.
    text: str


class _End(NamedTuple):
    kind: str  # One of `_ENDS`.
    shift: int | None
    text: str
    target: Expr | None = None


def bind_over(binder: Binder, node: exp.Window) -> Over:
    statement = binder.statement
    outer = node.find_ancestor(exp.Window, exp.Select)
    if outer and outer.arg_key == "windows":  # It could name the window that it is in.
        raise _nested(statement, node)
    select = node.parent_select
    named = select.args.get("windows") or [] if select else []
    clauses = _clauses(statement, node, named[: node.index] if node.arg_key == "windows" else named)
    partition = tuple(_key(binder, key) for key in clauses.get("partition_by", ()))
    order = []
    if "order" in clauses:
        statement.allow_only(clauses["order"], frozenset(("expressions",)))
        for item in clauses["order"].expressions:
            order.append(sort_key(statement, item, _key(binder, item.this)))
            check_orderable(statement, item, order[-1].expr)
    frame, targets, text = UP_TO_PEERS, tuple[Expr, ...](), ""
    if "spec" in clauses:
        frame, targets, text = _frame(binder, node, clauses["spec"], order)
    return Over(partition, tuple(order), frame, targets, show_window(partition, order, text))


def check_named_windows(binder: Binder, select: exp.Select) -> None:
    """Bind every window of the WINDOW clause, as one that no call uses would go unread."""
    seen = set()
    for node in select.args.get("windows") or ():
        binder.statement.allow_only(node, WINDOW_PARTS)
        if node.name.lower() in seen:
            raise binder.statement.error(node.this, f'the window "{node.name}" is defined twice')
        seen.add(node.name.lower())
        bind_over(binder, node)


def _clauses(statement: Statement, node: exp.Window, named: list[exp.Window]) -> dict[str, Any]:
    """The window's own clauses, and those of the named window that it builds on."""
    own = {part: node.args[part] for part in _CLAUSES if node.args.get(part)}
    name = node.args.get("alias")
    if name is None:
        return own
    names = [window.name.lower() for window in named]
    if name.name.lower() not in names:
        near = closest(name.name, [window.name for window in named])
        hint = f"did you mean {near}?" if near else f"define it first: WINDOW {name.name} AS (...)"
        raise statement.error(name, f'there is no window "{name.name}"', hint)
    place = names.index(name.name.lower())
    base = _clauses(statement, named[place], named[:place])
    for part, clause in _CLAUSES.items():
        if part in base and (part in own or (part == "spec" and own)):
            message = f'the window "{name.name}" already has its {clause}'
            raise statement.error(name, message, "write the new window out in full")
    return base | own


def _key(binder: Binder, node: exp.Expr) -> Expr:
    key = binder.bind(node)
    check_not_nested(binder.statement, node, key)
    return key


def check_not_nested(statement: Statement, node: exp.Expr, *inputs: Expr) -> None:
    if any(contains(expr, WindowCall) for expr in inputs):
        raise _nested(statement, node)


def _nested(statement: Statement, node: exp.Expr) -> QueryError:
    hint = "compute the inner one in a subquery"
    return statement.error(node, "a window function cannot be inside another", hint)


def _frame(
    binder: Binder, place: exp.Expr, spec: exp.WindowSpec, order: list[SortKey]
) -> tuple[Frame, tuple[Expr, ...], str]:
    statement, unit = binder.statement, spec.args["kind"].upper()
    statement.allow_only(spec, _FRAME_PARTS)
    start = _end(binder, place, spec, "start", order)
    end = _end(binder, place, spec, "end", order)
    if (
        _ENDS.index(start.kind) > _ENDS.index(end.kind)
        or start.kind == _ENDS[-1]
        or end.kind == _ENDS[0]
    ):
        raise statement.error(place, f"a frame cannot run from {start.text} to {end.text}")
    exclude = spec.text("exclude").upper().removeprefix("NO OTHERS")
    text = f"{unit} BETWEEN {start.text} AND {end.text}" + f" EXCLUDE {exclude}" * bool(exclude)
    targets = tuple(side.target for side in (start, end) if side.target)
    return Frame(unit == "ROWS", start.shift, end.shift, exclude), targets, text


def _end(
    binder: Binder, place: exp.Expr, spec: exp.WindowSpec, which: str, order: list[SortKey]
) -> _End:
    statement, unit = binder.statement, spec.args["kind"].upper()
    given, side = spec.args.get(which), spec.text(f"{which}_side").upper()
    is_current = isinstance(given, str) and given == "CURRENT ROW"
    if not side and (is_current or (given is None and which == "end")):
        return _End("CURRENT ROW", 0, "CURRENT ROW")
    if given is None or is_current or not side:
        hint = "write CURRENT ROW, or UNBOUNDED or an offset and then PRECEDING or FOLLOWING"
        raise statement.error(place, f"the {which} of the frame is not complete", hint)
    sign = -1 if side == "PRECEDING" else 1
    if isinstance(given, str):
        return _End(f"UNBOUNDED {side}", sign * UNBOUNDED, f"UNBOUNDED {side}")
    if unit != "RANGE":
        count = binder.integer(given, f"the offset of a {unit} frame")
        if count < 0:
            raise statement.error(given, f"the offset of a {unit} frame cannot be negative")
        return _End(side, sign * min(count, UNBOUNDED), f"{count} {side}")
    if len(order) != 1:
        raise statement.error(place, "a RANGE frame with an offset needs exactly one ORDER BY key")
    offset = read_as(k.INTERVALS, binder.bind(given))
    target = _range_target(binder, given, order[0].expr, (sign < 0) == order[0].descending, offset)
    return _End(side, None, f"{show(offset)} {side}", target)


def _range_target(binder: Binder, node: exp.Expr, key: Expr, adds: bool, offset: Expr) -> Expr:
    statement, sign = binder.statement, "+" if adds else "-"
    number = offset.value if isinstance(offset, Literal) and offset.shape.kinds & k.NUMBERS else -1
    if not (number >= 0 or is_forward(offset)):
        message = "the offset of a RANGE frame must be a constant number or interval"
        raise statement.error(node, f"{message}, and cannot be negative")
    return arithmetic(binder, node, sign, key, offset) or call(sign, key, offset)
