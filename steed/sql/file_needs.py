"""How little of a file a query needs. It is judged from the text alone, as the tree that a query
is bound against exists only once the file has been read."""

from sqlglot import exp

from steed.model.paths import fold_case
from steed.sql.aggregates import AGGREGATE_NAMES
from steed.sql.dialect import Statement
from steed_ext.builder import KEEP_ALL, KEEP_NAMED


def keys_needed(statement: Statement) -> dict[str, int] | None:
    """Every name in a path, for `Builder`; None if the query may read whole documents.

    A path's last name stands for all that is under it. Names are not tied to places, which can
    keep too much and never too little.
    """
    tree = statement.tree
    relations = {
        fold_case(node.alias or node.name.rpartition("/")[2].partition(".")[0])
        for node in tree.find_all(exp.Table)
    }
    needed: dict[str, int] = {}
    for node in tree.walk():
        parent = node.parent
        if isinstance(node, exp.Star) and not isinstance(parent, exp.Anonymous | exp.Bracket):
            return None
        if isinstance(node, exp.Identifier) and isinstance(parent, exp.Column | exp.Dot):
            is_last_part = node.arg_key == (
                "this" if isinstance(parent, exp.Column) else "expression"
            )
            goes_on = not is_last_part or _is_followed_by_key(parent)
        elif node.is_string and isinstance(parent, exp.Bracket) and node.arg_key == "expressions":
            goes_on = _is_followed_by_key(parent)
        else:
            continue
        name = fold_case(node.name)
        if not goes_on and name in relations:
            return None
        if needed.get(name) != KEEP_ALL:
            needed[name] = KEEP_NAMED if goes_on else KEEP_ALL
    return needed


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
    clauses = {name for name, value in tree.args.items() if value}
    if not {"limit", "from_"} <= clauses <= {"expressions", "from_", "limit", "offset"}:
        return None
    calls = {node.name.lower() for node in tree.find_all(exp.Anonymous)}
    if calls & {"unnest", *AGGREGATE_NAMES} or not isinstance(tree.args["from_"].this, exp.Table):
        return None
    numbers = [tree.args[name].expression for name in ("limit", "offset") if name in clauses]
    if not all(isinstance(number, exp.Literal) and number.this.isdigit() for number in numbers):
        return None
    return max(sum(int(number.this) for number in numbers), 1)
