"""The placement that a write is to have, from its options and from the table."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from steed.model.errors import UsageError
from steed.model.paths import format_path, parse_paths
from steed.model.placement import UNPLACED, Names, Placement


class Choices(NamedTuple):
    """As the user gave them. None leaves one to the table, and an empty text asks for none."""

    partition_by: str | None = None
    sort_by: str | Iterable[str] | None = None
    primary_index: str | None = None
    fallback: bool | None = None

    def placement(self, table: str, present: Placement | None, replace: bool) -> Placement:
        """With `replace`, any choice at all stands for the whole placement."""
        if self == NO_CHOICES:
            return present or UNPLACED
        chosen = self._parsed()
        if present is None or replace:
            return chosen
        for name, given, new, kept in zip(self._fields, self, chosen, present, strict=True):
            if given is not None and not _is_same(name, new, kept):
                raise UsageError(
                    f'table "{table}" has {_shown(name, kept)}, and this asks for'
                    f" {_shown(name, new)}",
                    "leave the option out to append, or import all of it again with --replace",
                )
        return present

    def _parsed(self) -> Placement:
        for name in ("partition_by", "primary_index"):
            if not isinstance(value := getattr(self, name), str | None):
                raise UsageError(f"{name} must be a str, not {type(value).__name__}")
        if not isinstance(self.fallback, bool | None):
            raise UsageError(f"fallback must be True or False, not {self.fallback!r}")
        expression = (self.partition_by or "").strip() or None
        if expression:
            from steed.sql.partitions import check_partition  # sqlglot is slow to import.

            check_partition(expression)
        index = _paths(self.primary_index)
        if len(index) > 1:
            raise UsageError(f"the primary index must be one path, not {self.primary_index!r}")
        return Placement(
            expression, _paths(self.sort_by), next(iter(index), None), bool(self.fallback)
        )


NO_CHOICES = Choices()


def _paths(given: str | Iterable[str] | None) -> tuple[Names, ...]:
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(text, str | None) for text in texts):
        raise UsageError(f"sort_by must be a str or a list of them, not {given!r}")
    paths = tuple(dict.fromkeys(path for text in texts if text for path in parse_paths(text)))
    if not all(name.isprintable() for path in paths for name in path):
        raise UsageError(f"a table cannot be placed by the unprintable path {given!r}")
    return paths


def _is_same(name: str, new: object, kept: object) -> bool:
    if name == "partition_by" and isinstance(new, str) and isinstance(kept, str):
        from steed.sql.partitions import is_same_partition

        return is_same_partition(new, kept)
    return new == kept


def _shown(name: str, value: Any) -> str:
    option = "--" + name.replace("_", "-")
    if not value or value is True:
        return option if value else f"no {option}"
    if name != "partition_by":
        value = ",".join(map(format_path, value if name == "sort_by" else [value]))
    return f"{option} {value}"
