"""Tells what kind of data has come, and sends it to its reader."""

import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from steed.ingest.dicts import DictParts
from steed.ingest.importer import (
    CallerError,
    ImportSummary,
    Target,
    expect_bytes,
    import_json,
    run_import,
)
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.pace import Pace
from steed.ingest.shredder import Outcome
from steed.model.errors import UsageError
from steed.storage.transaction import Transaction
from steed_ext.builder import Builder

T = TypeVar("T")

PARQUET_MAGIC = b"PAR1"


def import_files(
    target: Target, inputs: list[Input], options: JsonOptions, pace: Pace | None = None
) -> ImportSummary:
    """Import JSON or Parquet, whichever the first input is."""
    if target.progress is None:
        expect_bytes(inputs)
    if not inputs:
        return import_json(target, inputs, options)
    with ExitStack() as stack:
        first = inputs[0]
        file = stack.enter_context(first.open())
        head = b""
        while more := file.read(len(PARQUET_MAGIC) - len(head)):
            head += more
            if len(head) >= len(PARQUET_MAGIC) or not PARQUET_MAGIC.startswith(head):
                break
        if first.size is None:  # It may not open a second time.
            inputs = [replace(first, file=_Replayed(head, file)), *inputs[1:]]  # type: ignore[arg-type]
        if head != PARQUET_MAGIC:
            return import_json(target, inputs, options, pace)
        for name in ("root", "wrap", "encoding"):
            if getattr(options, name):
                raise UsageError(f"--{name} is for JSON, and {first.name} is Parquet")
        from steed.ingest.parquet_files import import_parquet  # pyarrow is slow to import.

        return import_parquet(target, inputs, options, pace)


class _Replayed(io.RawIOBase):
    """A stream, with the bytes that were taken from it put back."""

    def __init__(self, head: bytes, file: Any) -> None:
        self._head = head
        self._read = getattr(file, "read1", file.read)

    def read(self, size: int = -1) -> bytes:
        head, self._head = self._head, b""
        return head or self._read(size)


def is_instance(value: object, module: str, name: str) -> bool:
    """It imports nothing: a library that is not loaded has made no values."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_frame(value: object) -> bool:
    """Whether it is a DataFrame or Arrow data. A pandas Series may hold dicts, and is neither."""
    has_arrow_form = any(hasattr(type(value), f"__arrow_c_{f}__") for f in ("stream", "array"))
    return is_instance(value, "pandas", "DataFrame") or (
        has_arrow_form and not is_instance(value, "pandas", "Series")
    )


def first_and_all(data: Any) -> tuple[list[Any], Iterator[Any]]:
    """What `insert` was given, as its first item, if it has one, and all of its items."""
    is_one = is_frame(data) or isinstance(data, Mapping) or not isinstance(data, Iterable)
    items = iter([data] if is_one else data)
    first = list(islice(items, 1))
    return first, chain(first, items)


def insert_items(target: Target, first: list[Any], items: Iterator[Any]) -> ImportSummary:
    """Insert dicts, or frames. Only the calling thread draws on `items`."""
    if not (first and is_frame(first[0])):
        return _insert_dicts(target, items)
    from steed.ingest.frames import frames_of, store_frames

    return store_frames(target, _as_callers(frames_of(items)))


def _as_callers(items: Iterable[T]) -> Iterator[T]:
    try:
        yield from items
    except OSError as error:
        raise CallerError(error) from None


def _insert_dicts(target: Target, documents: Iterator[object]) -> ImportSummary:
    """This thread fills builders, while the others encode them."""
    parts = DictParts(documents)
    encoder = partial(_Encoder, target.layout, parts.spare)
    summary = run_import(target, _as_callers(parts), encoder)
    summary.bytes, summary.likely_root = parts.bytes, None
    return summary


class _Encoder(NamedTuple):
    layout: str
    spare: list[Builder]
    transaction: Transaction

    def run(self, task: Builder) -> Outcome:
        part = self.transaction.write(task, self.layout)
        self.spare.append(task)
        return Outcome([part])
