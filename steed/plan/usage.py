"""Which paths of each column the rest of a query reads."""

from collections import defaultdict
from collections.abc import Iterable

from steed.model.paths import Selection, select_paths
from steed.plan.expressions import Column, Expr, Field, children
from steed.plan.nodes import Plan, Project, Read, Recursion, expressions_of

Names = tuple[str, ...]

_MOST_PATHS = 4096  # Aliases of aliases could multiply them.


class Usage:
    """`readers` are the expressions, and the nodes, that may meet the columns."""

    def __init__(self, readers: Iterable[Plan | Expr]) -> None:
        self._paths: defaultdict[int, set[Names]] = defaultdict(set)
        # For a column: each column that takes its values from a path of it.
        self._aliases: defaultdict[int, set[tuple[Names, int]]] = defaultdict(set)
        self._known: dict[int, set[Names]] = {}
        for reader in readers:
            match reader:
                case Expr():
                    self._add(reader)
                case Project(values=pairs) | Read(columns=pairs):
                    for column, expr in pairs:
                        self._add(expr, column)
                case Recursion():
                    for column in reader.columns:
                        self._add(column)
                case _:
                    for expr in expressions_of(reader):
                        self._add(expr)

    def _add(self, expr: Expr, alias: Column | None = None) -> None:
        base, names = (expr.base, expr.names) if isinstance(expr, Field) else (expr, ())
        if not isinstance(base, Column):
            for child in children(expr):
                self._add(child)
        elif alias is None:
            self._paths[base.id].add(names)
        elif alias.id != base.id or names:
            self._aliases[base.id].add((names, alias.id))

    def _paths_of(self, column: int) -> set[Names]:
        if column not in self._known:
            self._known[column] = {()}  # For a cycle.
            found = set(self._paths.get(column, ()))
            for names, alias in self._aliases.get(column, ()):
                found.update(names + rest for rest in self._paths_of(alias))
            self._known[column] = found if 0 < len(found) <= _MOST_PATHS else {()}
        return self._known[column]

    def reads(self, column: int) -> bool:
        return column in self._paths or column in self._aliases

    def selection(self, column: int) -> Selection | None:
        """None if the whole value is read."""
        paths = self._paths_of(column)
        return None if () in paths else select_paths(sorted(paths))
