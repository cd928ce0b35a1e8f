"""Parquet files as frames. Importing this module imports pyarrow."""

import os
import re
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count
from math import inf
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from steed.execution.jobs import checkpoint, expect
from steed.ingest.filling import STEP_ROWS, rows_per_part
from steed.ingest.frames import Column, Frame, arrow_frame, check_names, gathered, store_frames
from steed.ingest.importer import ImportSummary, Target
from steed.ingest.inputs import Input
from steed.ingest.options import JsonOptions
from steed.ingest.pace import Pace
from steed.model.errors import InputError, is_out_of_memory, printable
from steed.model.paths import closest, fold_case
from steed.model.vectors import constant
from steed_ext.builder import KEEP_ALL, KEEP_NAMED

_BUFFER_BYTES = 1 << 18  # For each column, so that a huge row group is not read whole.
_PARTITION = re.compile(r"(?<![^/])([^/=]+)=([^/=]*)(?=/)")
_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def import_parquet(
    target: Target, inputs: list[Input], options: JsonOptions, pace: Pace | None
) -> ImportSummary:
    """A Parquet file cannot be taken up in the middle, so commits come only between files."""
    expect("document", _total_rows(inputs))
    left = deque(inputs)

    def until_due() -> Iterator[Input]:
        if pace:
            pace.deadline = inf
            pace.start()
        yield left.popleft()
        while left and not (pace and (pace.is_due or pace.must_stop)):
            yield left.popleft()

    while True:
        with closing(_frames(until_due(), options, target.workers.threads > 1)) as frames:
            summary = store_frames(target, frames)
        if target.progress:
            target.progress.total.bytes += summary.bytes
            target.progress.total.likely_root = None
        if not (pace and left) or pace.must_stop:
            return summary


def _total_rows(inputs: list[Input]) -> int | None:
    if all(source.size is not None for source in inputs):
        with suppress(pa.ArrowException, OSError):  # The reader will say what is wrong.
            return sum(pq.read_metadata(os.path.abspath(s.name)).num_rows for s in inputs)
    return None


def _frames(
    inputs: Iterable[Input], options: JsonOptions, use_threads: bool
) -> Generator[Frame, None, None]:
    wanted = options.limit
    for source in inputs:
        with closing(read_frames(source, options, use_threads)) as frames:
            for frame in frames:
                if wanted is not None and frame.rows >= wanted:
                    yield frame._replace(rows=wanted)
                    return
                wanted = wanted and wanted - frame.rows
                yield frame


def read_frames(
    source: Input, options: JsonOptions, use_threads: bool, groups: range | None = None
) -> Generator[Frame, None, None]:
    """Of those row groups, or of all."""
    with ExitStack() as stack:
        handle = _seekable(source, options, stack)
        try:
            file = pq.ParquetFile(
                handle,
                buffer_size=_BUFFER_BYTES,
                pre_buffer=source.remote is not None,  # It joins the requests of a row group.
                arrow_extensions_enabled=True,
                page_checksum_verification=True,
            )
            schema = file.schema_arrow
            check_names(schema.names, source.name)
            leaves = _needed_leaves(list(schema), _with_near_keys(options.named, file), count())
            partitions = _partitions(source.name, schema.names)
            unread = None
            groups = range(file.num_row_groups) if groups is None else groups
            start = sum(file.metadata.row_group(i).num_rows for i in range(groups.start))
            for table in gathered(_batches(file, groups, leaves, options.limit, use_threads)):
                if unread is None and len(table):
                    # One null for each column that is not read lets the tree show its name.
                    unread = dict.fromkeys(n for n in schema.names if n not in table.column_names)
                    if unread:
                        yield _frame(table.slice(0, 1), partitions | unread, source.name)
                        table = table.slice(1, len(table) - 1)
                yield _frame(table, partitions, source.name)._replace(
                    start=start, tally=source.tally
                )
                start += len(table)
            if tally := source.tally:
                handle.seek(0)
                while data := handle.read(_BUFFER_BYTES):
                    checkpoint()
                    tally.text.add(data)
                tally.documents += file.metadata.num_rows
                tally.is_finished, tally.can_go_on = True, False
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if is_out_of_memory(error):
                raise
            message = f"{source.name} cannot be read as Parquet: {str(error).strip()}"
            hint = "it may be damaged or cut short; JSON files need an import of their own"
            raise InputError(printable(message), hint) from error


def _seekable(source: Input, options: JsonOptions, stack: ExitStack) -> Any:
    if source.size is not None:
        return stack.enter_context(pa.OSFile(os.fsencode(source.path)))
    wants_all = options.named is None and options.limit is None
    if source.remote and not wants_all and (ranges := source.remote.open_ranges()):
        return stack.enter_context(ranges)
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with source.open() as stream:
        while data := stream.read(_BUFFER_BYTES):
            checkpoint()
            spool.write(data)
    return spool


def _batches(
    file: pq.ParquetFile, groups: range, leaves: list[int], limit: int | None, use_threads: bool
) -> Iterator[pa.RecordBatch]:
    for i in groups:
        group = file.metadata.row_group(i)
        size = min(rows_per_part(group.num_rows, 4 * group.total_byte_size), 4 * STEP_ROWS)
        # By number, as the names that the public method takes cannot hold dots.
        yield from file.reader.iter_batches(min(size, limit or size), [i], leaves, use_threads)


def _with_near_keys(named: dict[str, int] | None, file: pq.ParquetFile) -> dict[str, int] | None:
    """A name that the file lacks may be misspelled, and the error should find what was meant."""
    if not named:
        return named
    keys = {fold_case(key) for leaf in file.schema for key in leaf.path.split(".")[1:]}
    known = keys | set(map(fold_case, file.schema_arrow.names))
    near = (closest(name, keys) for name in named if name not in known)
    return dict.fromkeys(filter(None, near), KEEP_NAMED) | named


def _needed_leaves(
    fields: list[pa.Field], named: dict[str, int] | None, numbers: Iterator[int]
) -> list[int]:
    """The file's columns that hold the keys in `named`. `numbers` counts off all its columns."""
    needed = []
    for field in fields:
        keep = KEEP_ALL if named is None else named.get(fold_case(field.name))
        leaves = _leaves_under(field.type, None if keep == KEEP_ALL else named, numbers)
        needed += leaves if keep is not None else []
    return needed


def _leaves_under(
    kind: pa.DataType, named: dict[str, int] | None, numbers: Iterator[int]
) -> list[int]:
    if isinstance(kind, pa.BaseExtensionType):
        return _leaves_under(kind.storage_type, None, numbers)
    if not kind.num_fields:
        return [next(numbers)]
    if not pa.types.is_struct(kind):
        return _leaves_under(kind.field(0).type, None if pa.types.is_map(kind) else named, numbers)
    fields = list(kind)
    if named is not None and not any(fold_case(field.name) in named for field in fields):
        named = None  # Some column must tell where the struct is null.
    return _needed_leaves(fields, named, numbers)


def _partitions(path: str, present: list[str]) -> dict[str, object]:
    """Writers of partitioned data move columns into the names of directories: `year=2024/`."""
    found: dict[str, object] = {}
    for key, text in _PARTITION.findall(path):
        is_integer = re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text)
        found[unquote(key)] = (
            None if text in _NO_VALUE else int(text) if is_integer else unquote(text)
        )
    return {key: value for key, value in found.items() if key not in present}


def _frame(table: pa.Table, constants: dict[str, object], origin: str) -> Frame:
    def same_in_all(name: str) -> Column:
        return Column(name, lambda start, stop: constant(constants[name]).repeated(stop - start))

    frame = arrow_frame(table, origin)
    return frame._replace(columns=[*frame.columns, *map(same_in_all, constants)])
