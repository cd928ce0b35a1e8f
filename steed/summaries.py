"""DESCRIBE and SUMMARIZE: what a query's columns and paths hold."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from steed.model.arrays import make_objects
from steed.model.kinds import NODE_KINDS, SCALARS
from steed.model.paths import quote
from steed.model.shapes import Shape
from steed.model.vectors import constant
from steed.plan.nodes import Output
from steed.rows import RowSource, named_columns
from steed_ext import kinds as k
from steed_ext.accumulators import Count
from steed_ext.casts import cast_time
from steed_ext.compare import EQUAL, GREATER, LESS, compare
from steed_ext.detached import detach
from steed_ext.gather import choose, concat
from steed_ext.hashing import KeyTable
from steed_ext.logic import retag, select
from steed_ext.memory import Rows
from steed_ext.nested import elements, field, members
from steed_ext.objects import to_objects
from steed_ext.pairing import bucket
from steed_ext.sorting import order_by
from steed_ext.tree import MAX_KEYS
from steed_ext.vector import Vector

DESCRIPTION = ("column_name", "column_type")
SUMMARY = ("path", "kinds", "present", "count", "distinct", "min", "max", "commonest")

_COMMONEST = 3
_KIND_NAMES = NODE_KINDS | {k.TRUE: "boolean"}


def describe(outputs: Sequence[Output]) -> list[tuple[str, str]]:
    def kinds_of(shape: Shape) -> str:
        return "any" if shape.kinds == k.VALUES else " or ".join(_by_name(shape.kinds)) or "null"

    return [(column.name, kinds_of(column.shape)) for column in named_columns(outputs)]


def _by_name(kinds: int) -> dict[str, int]:
    """The tags, under the names that `steed schema` gives them."""
    found: dict[str, int] = {}
    for tag, name in sorted(_KIND_NAMES.items()):
        if kinds & (k.VALUES | 1 << k.NIL) & 1 << tag:
            found[name] = found.get(name, 0) | 1 << tag
    return found


class _Path(NamedTuple):
    text: str
    shape: Shape
    read: Callable[[], Vector]
    places: int  # Where it could be present: rows, or the elements or members that it is in.
    always_shown: bool = False


def summarize(rows: RowSource, passes: int, release: Callable[[], None]) -> list[tuple[Any, ...]]:
    """A row for each path. Columns stay decoded until a pass ends, so each takes just a share."""
    found: dict[int, tuple[Any, ...] | None] = {}
    for turn in range(passes):
        share = islice(_paths(rows), turn, None, passes)
        with closing(rows.execution.workers.map(_summary, share)) as summaries:
            found.update((turn + i * passes, summary) for i, summary in enumerate(summaries))
        release()
    return [summary for _, summary in sorted(found.items()) if summary]


def _paths(rows: RowSource) -> Iterator[_Path]:
    """Depth first. A path without children is left for whoever summarizes it to read."""
    batches = rows.execution.collect(lambda outputs, _: outputs)
    outputs = [concat([batch[i] for batch in batches]) for i in range(len(rows.outputs))]
    size, shape = outputs[0].size, rows.outputs[0].expr.shape
    pending = []
    if rows.is_whole_documents and (shape.inside.others or not shape.inside.fields):
        pending += _in_objects("", shape, outputs[0], size)
    else:
        for name, output, key, shape in rows.columns:
            read = partial(field, outputs[output], () if key is None else (key,))
            pending.append(_Path(quote(name), shape, read, size, always_shown=True))
    pending.reverse()
    while pending:
        path = pending.pop()
        if path.shape.kinds & ~SCALARS:
            values = path.read()
            path = path._replace(read=partial(field, values, ()))
            if values.has_tag(k.OBJECT):
                pending += _in_objects(f"{path.text}.", path.shape, values, path.places)[::-1]
            if values.has_tag(k.ARRAY):
                items = elements(values, 0)[1]
                read = partial(field, items, ())
                pending.append(_Path(f"{path.text}[*]", path.shape.element, read, items.size))
        yield path


def _only(values: Vector, kinds: int) -> Vector:
    return values.take(select(values, kinds)) if values.kinds & ~kinds else values


def _in_objects(lead: str, shape: Shape, values: Vector, places: int) -> list[_Path]:
    objects = _only(values, k.OBJECTS)
    fields, others, _ = shape.inside
    if others is None:
        return [
            _Path(lead + quote(name), inner, partial(field, objects, (name,)), places)
            for name, inner in fields.items()
        ]
    # As in `steed schema`: among keys that are data, only those in over a tenth have names.
    _, keys, items = members(detach(objects))
    ids, firsts, uses = _tally(keys)
    are_data = others.counts is not None or firsts.size > MAX_KEYS
    rare = constant(max(objects.size // 10, 1) if are_data else 0)
    named = select(compare(GREATER, uses, rare), 1 << k.TRUE)
    offsets, grouped = bucket(ids, firsts.size)
    paths = []
    for i, name in zip(named, to_objects(keys.take(firsts.take(named))), strict=True):
        read = partial(items.take, grouped.slice(offsets[i], offsets[i + 1]))
        paths.append(_Path(lead + quote(name), shape.field(name), read, places))
    rest = select(compare(LESS | EQUAL, uses.take(ids), rare), 1 << k.TRUE)
    return [*paths, _Path(f"{lead}*", shape.any_field(), partial(items.take, rest), rest.size)]


def _tally(values: Vector) -> tuple[Rows, Rows, Vector]:
    """(each row's group, each group's first row, each group's size)."""
    ids, firsts = KeyTable().assign([values], values.size)
    sizes = Count()
    sizes.update(ids, firsts.size, values, values.size)
    return ids, firsts, sizes.finish(firsts.size)


def _summary(path: _Path) -> tuple[Any, ...] | None:
    values = path.read()
    by_name = _by_name(values.exact_kinds())
    kinds = {name: select(values, tags).size for name, tags in by_name.items()}
    present = sum(kinds.values())
    if not present and not path.always_shown:
        return None
    share = present / path.places if path.places else None
    head = path.text, kinds or None, share, present - kinds.get("null", 0)
    scalars = _only(values, SCALARS)
    if not scalars.size:
        return *head, None if head[-1] else 0, None, None, []
    _, firsts, uses = _tally(scalars)
    distinct = order = scalars.take(firsts)
    if path.shape.twitter_dates:  # As text, they would go by the day of the week.
        times = retag(cast_time(distinct, k.TIMESTAMP), k.FAILURES, k.NIL)
        order = choose(retag(distinct, k.STRINGS, k.TRUE, k.FALSE), times, distinct)
    low, high = (
        to_objects(distinct.take(order_by([(order, descending, False)], 1)))[0]
        for descending in (False, True)
    )
    top = order_by([(uses, True, False), (order, False, False)], _COMMONEST)
    commonest = make_objects(("value", "count"), [distinct.take(top), uses.take(top)], top.size)
    return *head, distinct.size, low, high, to_objects(commonest)
