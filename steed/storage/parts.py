"""Open parts, their statistics, and the bounded cache that keeps them decoded."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from copy import copy
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from typing import Any, NamedTuple
from weakref import WeakSet

from steed.model.paths import Selection
from steed.storage.part_file import PartRecord
from steed_ext import kinds as k
from steed_ext.chunk import COLUMNS, ROWS
from steed_ext.columns import Columns
from steed_ext.compare import EQUAL, GREATER, LESS
from steed_ext.defaults import Rules, WithDefaults
from steed_ext.records import Records
from steed_ext.stored import Stored
from steed_ext.tree import Tree

_EPOCH = datetime(1970, 1, 1)

# (kind, least, greatest) for each node at a path; None where the statistics say nothing.
_Ranges = list[tuple[int, Any, Any]] | None


Limit = int | float | str | date
_DOMAIN_OF = {int: k.NUMBERS, float: k.NUMBERS, str: k.STRINGS, date: k.TIMES, datetime: k.TIMES}


def are_limits(values: Iterable[object]) -> bool:
    """Whether a Bound can have these values."""
    return all(type(value) in _DOMAIN_OF for value in values)


class Bound(NamedTuple):
    """A row can pass only if the path compares with one of the values in one of these ways."""

    names: tuple[str, ...]
    outcomes: int
    values: tuple[Limit, ...]
    refused: str = ""  # Strings that start so fail the comparison, and must be met.


class Part:
    def __init__(
        self,
        columns: Columns,
        outline: Tree,
        selection: Selection | None = None,
        rules: Rules | None = None,
    ) -> None:
        self.columns = columns
        self._outline = outline
        self._selection = selection
        self._source = (
            self._stored() if columns.layout & COLUMNS else Records(columns, outline, selection)
        )
        self._read_under(rules)
        self._ranges: dict[tuple[str, ...], _Ranges] = {}

    def _read_under(self, rules: Rules | None) -> None:
        self.rules = rules
        self.documents = self._source.references()
        if rules is not None:
            self.documents = WithDefaults(self._source, rules, 0, self.documents.size).references()

    def under(self, rules: Rules | None) -> "Part":
        """The same decoded columns, with another schema's defaults."""
        twin = copy(self)
        twin._read_under(rules)
        return twin

    def _stored(self) -> Stored:
        stored = Stored(self.columns, self._outline, self._selection)
        if self.columns.layout & ROWS:
            # Opened on first use, so that a query on columns alone does not pay for it.
            stored.records = cache(partial(Records, self.columns, self._outline, self._selection))
        return stored

    def bytes_for(self, record: PartRecord, selection: Selection | None) -> int:
        """About how much memory it takes to read these paths."""
        if selection is None or not self.columns.layout & COLUMNS:
            return record.decoded
        tree, size = self.columns.tree, 0
        pending: list[tuple[int, Selection | None]] = [(0, selection)]
        while pending:
            node, wanted = pending.pop()
            _, kind, count, *_ = tree.node(node)
            if wanted is None:
                chunk = self.columns.chunk(node)
                size += 9 * count + chunk["text_size"] + 8 * chunk["entries"]
                pending += [(child, None) for child in tree.children(node)]
            elif kind == k.OBJECT:
                pending += [(c, below) for n, below in wanted.items() for c in tree.named(node, n)]
        return size

    def may_satisfy(self, bounds: tuple[Bound, ...]) -> bool:
        """False only if, on every document, some comparison is neither true nor an error."""
        for names, outcomes, values, refused in bounds:
            for value in values:
                if self._may_compare(names, outcomes, value, refused):
                    break
            else:
                return False
        return True

    def _may_compare(
        self, names: tuple[str, ...], outcomes: int, value: Limit, refused: str
    ) -> bool:
        if names not in self._ranges:
            self._ranges[names] = self._find_ranges(names)
        ranges = self._ranges[names]
        if ranges is None:
            return True
        for kind, low, high in ranges:
            key: Any = value
            wanted = outcomes
            if not _DOMAIN_OF[type(value)] >> kind & 1:
                return True
            if isinstance(value, date):
                moment = value if isinstance(value, datetime) else datetime.combine(value, time())
                key = (moment - _EPOCH) // timedelta(microseconds=1) * 1000 ** (kind == k.NANOTIME)
            if isinstance(value, str):
                # Only the first bytes are known, so a tie on them decides nothing.
                key = value.encode("utf-8", "surrogatepass")[: len(low)].ljust(len(low), b"\0")
                wanted |= EQUAL
                start = refused.encode()
                if start and low[: len(start)] <= start <= high[: len(start)]:
                    return True
            possible = LESS * (low < key) | EQUAL * (low <= key <= high) | GREATER * (high > key)
            if possible & wanted or key != key or high != high:
                return True
        return False

    def _find_ranges(self, names: tuple[str, ...]) -> _Ranges:
        tree = self.columns.tree
        nodes = [0]
        for name in names:
            parent = next((node for node in nodes if tree.node(node)[1] == k.OBJECT), None)
            if parent is None:
                return []
            nodes = tree.named(parent, name)
            if not nodes and any(tree.node(n)[1] == k.OVERFLOW for n in tree.children(parent)):
                return None
        ranges = []
        for node in nodes:
            kind, extremes = tree.node(node)[1], self.columns.extremes(node)
            if extremes is not None:
                ranges.append((kind, *extremes))
            elif kind != k.NIL:
                return None
        return ranges


class PartCache:
    """Keeps the most recently used parts, with whatever has been decoded from each.

    A part grows as queries read it, so its size is taken again each time it is used. One that is
    dropped lives on while a running query still refers to it.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._parts: OrderedDict[str, Part] = OrderedDict()
        self._lock = threading.Lock()
        self._opened = 0  # Since the last trim.
        with _registry_lock:
            _caches.add(self)

    def __contains__(self, file: str) -> bool:
        return file in self._parts

    def get(self, file: str) -> Part | None:
        with self._lock:
            part = self._parts.get(file)
            if part is not None:
                self._parts.move_to_end(file)
            return part

    def put(self, file: str, part: Part) -> None:
        with self._lock:
            self._parts[file] = part
            self._opened += 1
        # A trim looks at every part, so with many of them it must not follow every open.
        if self._opened * 32 > len(self._parts):
            self.trim()

    def drop(self, files: Iterable[str]) -> None:
        with self._lock:
            for file in files:
                self._parts.pop(file, None)

    def trim(self) -> None:
        with self._lock:
            self._opened = 0
            held = sum(part.columns.held for part in self._parts.values())
            while held > self.limit and self._parts:
                held -= self._parts.popitem(last=False)[1].columns.held

    def shrink(self, is_needed: Callable[[], bool]) -> None:
        with self._lock:
            while self._parts and is_needed():
                self._parts.popitem(last=False)

    def clear(self) -> None:
        with self._lock:
            self._parts.clear()


_caches: WeakSet[PartCache] = WeakSet()
_registry_lock = threading.Lock()


def shrink_caches(is_needed: Callable[[], bool]) -> None:
    """Drop parts from every cache in the process, for as long as `is_needed`."""
    with _registry_lock:
        caches = list(_caches)
    for each in caches:
        each.shrink(is_needed)
