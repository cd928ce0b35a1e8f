"""A value for each of some paths, from little reading."""

from collections.abc import Iterable
from typing import Any

from steed.model.kinds import SCALARS
from steed.model.paths import quote
from steed.model.schema import ANY_KEY, ELEMENT, key_of, schema_nodes, steps_of
from steed.storage.store import TableVersion
from steed_ext import kinds as k
from steed_ext.logic import select
from steed_ext.memory import row_range
from steed_ext.nested import elements, field
from steed_ext.objects import from_objects, to_objects
from steed_ext.vector import Vector

_MOST_PARTS = 8
_RECORDS = 512  # Of a part with no columns, where each path costs a pass over them.
_CANDIDATES = 16

Steps = tuple[str, ...]


def _first(values: Vector, kinds: int) -> list[Any]:
    found = values.take(select(values, kinds))
    return to_objects(found.take(row_range(0, min(found.size, _CANDIDATES))))


def examples(table: TableVersion, paths: Iterable[str]) -> dict[str, Any]:
    wanted = {steps_of(path): path for path in paths}
    known = {steps_of(node.path) for node in schema_nodes(table.tree)}
    found = {}

    def step_into(values: Vector, steps: Steps) -> Vector:
        if steps[-1] == ELEMENT:
            return elements(values, 0)[1]
        if steps[-1] != ANY_KEY:
            return field(values, (key_of(steps[-1]),))
        members = (member for one in _first(values, k.OBJECTS) for member in one.items())
        return from_objects([v for key, v in members if (*steps[:-1], quote(key)) not in known])

    for record in table.parts[:: len(table.parts) // _MOST_PARTS + 1]:
        if not wanted:
            break
        documents = table.stored_part(record).documents
        if table.layout == "row":
            documents = documents.take(row_range(0, min(documents.size, _RECORDS)))
        below: dict[Steps, set[Steps]] = {}
        for steps in wanted:
            for depth in range(len(steps)):
                below.setdefault(steps[:depth], set()).add(steps[: depth + 1])
        pending = [(documents, steps) for steps in below.get((), ())]
        while pending:
            parent, steps = pending.pop()
            values = step_into(parent, steps)
            if steps in wanted and (some := _first(values, SCALARS)):
                found[wanted.pop(steps)] = next((value for value in some if value != ""), "")
            pending += [(values, child) for child in below.get(steps, ())]
    return found
