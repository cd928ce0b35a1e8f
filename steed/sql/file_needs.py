"""How little of a file a query needs. It is judged from the text alone, as the tree that a query
is bound against exists only once the file has been read."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from steed.model.paths import fold_case
from steed.sql.aggregates import AGGREGATE_NAMES
from steed.sql.dialect import Statement, parse, parts_of
from steed_ext.builder import KEEP_ALL, KEEP_NAMED

# Clauses under which a `*` only hands its documents on.
_PASSING = {"expressions", "from_", "joins", "where", "limit", "offset", "with_"}


def views_used(statement: Statement, texts: Callable[[str], list[str]]) -> list[Statement]:
    """The views that a statement may read, at any depth. `texts` has those that a name may mean."""
    found: dict[str, Statement] = {}
    pending = [statement]
    while pending:
        for table in pending.pop().tree.find_all(exp.Table):
            for text in texts(table.name):
                if text not in found:
                    found[text] = parse(text)
                    pending.append(found[text])
    return list(found.values())


def keys_needed(statement: Statement, views: Sequence[Statement] = ()) -> dict[str, int] | None:
    """Every name in a path, for `Builder`; None if the query may read whole documents.

    A path's last name stands for all that is under it. Names are not tied to places, which can
    keep too much and never too little.
    """
    nodes = [node for one in (statement, *views) for node in one.tree.walk()]
    relations = {
        fold_case(node.alias or node.name.rpartition("/")[2].partition(".")[0])
        for node in nodes
        if isinstance(node, exp.Table) or (isinstance(node, exp.Subquery) and node.alias)
    }
    needed: dict[str, int] = {}
    for node in nodes:
        parent = node.parent
        if _reads_unnamed_keys(node, statement.tree):
            return None
        if isinstance(node, exp.Identifier) and isinstance(parent, exp.Column | exp.Dot):
            is_last_part = node.arg_key == (
                "this" if isinstance(parent, exp.Column) else "expression"
            )
            goes_on = not is_last_part or _is_followed_by_key(parent)
        elif node.is_string and isinstance(parent, exp.Bracket) and node.arg_key == "expressions":
            goes_on = _is_followed_by_key(parent)
        elif isinstance(node, exp.Identifier) and node.arg_key == "using":
            goes_on = False
        else:
            continue
        name = fold_case(node.name)
        if not goes_on and name in relations:
            return None
        if needed.get(name) != KEEP_ALL:
            needed[name] = KEEP_NAMED if goes_on else KEEP_ALL
    return needed


def _reads_unnamed_keys(node: exp.Expr, root: exp.Expr) -> bool:
    parent = node.parent
    match node:
        case exp.Star() if isinstance(parent, exp.Anonymous):
            return parent.name.lower() != "count" or bool(parts_of(node))
        case exp.Star():
            return not (isinstance(parent, exp.Bracket) or _only_passes_on(node, root))
        case exp.Join():
            return node.method == "NATURAL"
        case exp.Anonymous():
            return node.name.lower() == "columns"
        case exp.TableAlias():  # A list of names takes keys by their places.
            return isinstance(parent, exp.Table) and bool(node.columns)
    return isinstance(node, exp.PositionalColumn | exp.Columns | exp.Pivot)


def _only_passes_on(star: exp.Star, root: exp.Expr) -> bool:
    """Whether a `*` is that of a view, a CTE or a subquery in FROM, whose reader names its keys."""
    select = star.parent
    if parts_of(star) or not isinstance(select, exp.Select) or parts_of(select) - _PASSING:
        return False
    holder = select.parent
    if holder is None:
        return select is not root
    is_in_from = (
        isinstance(holder, exp.Subquery)
        and isinstance(holder.parent, exp.From | exp.Join)
        and holder.arg_key == "this"
    )
    return (is_in_from or isinstance(holder, exp.CTE)) and not holder.alias_column_names


def _is_followed_by_key(path: exp.Expr) -> bool:
    outer = path.parent
    if path.arg_key != "this":
        return False
    if isinstance(outer, exp.Bracket):
        return bool(outer.expressions) and outer.expressions[0].is_string
    return isinstance(outer, exp.Dot)


def documents_needed(statement: Statement) -> int | None:
    """How many documents a query reads if it is only a select list and a LIMIT on one file."""
    tree = statement.tree
    clauses = parts_of(tree)
    if not {"limit", "from_"} <= clauses <= {"expressions", "from_", "limit", "offset"}:
        return None
    source = tree.args["from_"].this
    if list(tree.find_all(exp.Table)) != [source] or parts_of(source) - {"this", "alias"}:
        return None
    calls = {node.name.lower() for node in tree.find_all(exp.Anonymous)}
    if calls & {"unnest", *AGGREGATE_NAMES} or tree.find(exp.Window, exp.AggFunc, exp.WithinGroup):
        return None
    counts = [tree.args[name] for name in ("limit", "offset") if name in clauses]
    if not statement.is_string(source.this) or any(parts_of(c) != {"expression"} for c in counts):
        return None
    numbers = [count.expression for count in counts]
    if not all(isinstance(number, exp.Literal) and number.this.isdigit() for number in numbers):
        return None
    return max(sum(int(number.this) for number in numbers), 1)
