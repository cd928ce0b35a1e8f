"""Rows as files: JSON, CSV, Markdown and Parquet, streamed."""

import io
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

from steed.execution.planner import Consumer
from steed.ingest.inputs import plain_name
from steed.ingest.pieces import PART_BYTES
from steed.model.errors import UsageError, user_errors
from steed.model.kinds import join_words
from steed.rows import FlatRows, RowSource
from steed_ext import kinds as k
from steed_ext.csv_writer import csv_lines, markdown_lines
from steed_ext.json_writer import json_lines
from steed_ext.memory import Buffer, row_range
from steed_ext.objects import from_objects
from steed_ext.vector import Vector

Destination: TypeAlias = "str | os.PathLike[str] | IO[bytes]"

_FIRST_LOT_ROWS = 256
_ROWS_PER_SAMPLE = 256
_TEXT_BYTES = 1_500_000  # Small lots, so that each reuses the last one's memory.
_SAME_AS = {"jsonl": "json", "ndjson": "json", "tsv": "csv", "md": "markdown"}
# Each format's options, with their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    "json": {"array": False},
    "csv": {"header": True, "delimiter": ",", "escape_formulas": True},
    "parquet": {"compression": "snappy"},
    "markdown": {},
}
_STREAMS = {Path("/dev/stdout"): 1, Path("/dev/stderr"): 2}
_PARQUET_CODECS = ["snappy", "zstd", "gzip", "brotli", "lz4", "uncompressed"]


class WriteSummary(NamedTuple):
    rows: int
    escaped_formulas: int = 0  # Cells of CSV that got a leading `'`.


def suffix_of(destination: Destination) -> str:
    """In lower case, and before any suffix of compression."""
    is_path = isinstance(destination, str | os.PathLike)
    return Path(plain_name(os.fspath(destination))).suffix if is_path else ""  # type: ignore[arg-type]


def writer_for(
    destination: Destination, format: str | None = None, **given: Any
) -> Callable[[RowSource], WriteSummary]:
    """Checks the format and its options, before any work is done."""
    name = suffix_of(destination)[1:] if format is None else str(format).lower()
    family = _SAME_AS.get(name, name)
    if family not in _OPTIONS:
        problem = (
            "the file's name shows no format" if format is None else f"there is no format {name}"
        )
        raise UsageError(problem, f"the formats are {join_words([*_OPTIONS, *_SAME_AS])}")
    options = {**_OPTIONS[family], "flatten": False}
    if name == "tsv":
        options["delimiter"] = "\t"
    for option, value in given.items():
        if option not in options:
            hint = "end the file's name in .gz, .bz2, .xz or .zst" * (option == "compression")
            raise UsageError(f"{family} has no option {option}", hint)
        if type(value) is not type(options[option]):
            wanted = "true or false" if type(options[option]) is bool else "a string"
            raise UsageError(f"the option {option} must be {wanted}, not {value!r}")
    options |= given
    flatten = options.pop("flatten")
    write: Callable[[RowSource, IO[bytes]], WriteSummary]
    if family == "json":
        write = _write_array if options["array"] else partial(write_documents, kernel=json_lines)
    elif family == "csv":
        options["delimiter"] = _delimiter(options["delimiter"])
        write = partial(_write_csv, **options)
    elif family == "markdown":
        write = _write_markdown
    elif (codec := options["compression"].lower()) in _PARQUET_CODECS:
        write = partial(_write_parquet, codec=codec)
    else:
        raise UsageError(f"the compression must be {join_words(_PARQUET_CODECS, 'or')}")

    def write_to_destination(rows: RowSource) -> WriteSummary:
        with writing_to(destination, rows, "Writing") as file:
            return write(FlatRows(rows) if flatten else rows, file)

    return write_to_destination


def _delimiter(text: str) -> int:
    text = "\t" if text == "\\t" else text
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in "\"'\r\n.+-":
        raise UsageError(f"{text!r} cannot be a delimiter", "use one character, such as , ; or |")
    return ord(text)


def _rendered(
    rows: RowSource, prepare: Consumer[list[Vector]], kernel: Callable[[list[Vector]], Buffer]
) -> Iterator[tuple[int, Buffer]]:
    """Each lot's number of rows and its bytes, in order, made on all threads."""
    lot_rows = _FIRST_LOT_ROWS

    def render(lot: list[Vector]) -> tuple[int, Buffer]:
        nonlocal lot_rows
        data = kernel(lot)
        lot_rows = max(_TEXT_BYTES * lot[0].size // max(len(data), 1), 1)
        return lot[0].size, data

    with closing(rows.lots(prepare, lambda: lot_rows)) as lots:
        yield from rows.execution.workers.map(render, lots)


def _rendered_documents(
    rows: RowSource, kernel: Callable[[Vector], Buffer]
) -> Iterator[tuple[int, Buffer]]:
    workers = rows.execution.workers
    decodes_ahead = workers.threads > 1 and workers.fitting(2 * PART_BYTES) is workers

    def prepare(outputs: list[Vector], size: int) -> list[Vector]:
        documents = rows.as_documents(outputs, size)
        if decodes_ahead and documents.whole:
            # A few rows decode most columns. Left to the lots, all threads would decode each.
            kernel(documents.take(row_range(0, documents.size // _ROWS_PER_SAMPLE)))
        return [documents]

    return _rendered(rows, prepare, lambda lot: kernel(lot[0]))


def write_documents(
    rows: RowSource, file: IO[bytes], kernel: Callable[[Vector], Buffer]
) -> WriteSummary:
    count = 0
    for size, data in _rendered_documents(rows, kernel):
        file.write(data)
        count += size
    return WriteSummary(count)


def _write_array(rows: RowSource, file: IO[bytes]) -> WriteSummary:
    count = 0
    for size, data in _rendered_documents(rows, json_lines):
        file.write(b",\n" if count else b"[\n")
        file.write(bytes(memoryview(data)[:-1]).replace(b"\n", b",\n"))
        count += size
    file.write(b"\n]\n" if count else b"[]\n")
    return WriteSummary(count)


def _write_csv(
    rows: RowSource, file: IO[bytes], header: bool, delimiter: int, escape_formulas: bool
) -> WriteSummary:
    count, escaped = 0, []

    def render(columns: list[Vector]) -> Buffer:
        data, formulas = csv_lines(columns, delimiter, escape_formulas)
        escaped.append(formulas)
        return data

    if header:
        file.write(render([from_objects([name]) for name in rows.names]))
    for size, data in _rendered(rows, rows.split, render):
        file.write(data)
        count += size
    return WriteSummary(count, sum(escaped))


def _write_markdown(rows: RowSource, file: IO[bytes]) -> WriteSummary:
    file.write(markdown_lines([from_objects([name]) for name in rows.names]))
    kinds = [column.shape.kinds for column in rows.columns]
    rules = [b"| --: " if some and not some & ~k.NUMBERS else b"| --- " for some in kinds]
    file.write(b"".join(rules) + b"|\n")
    count = 0
    for size, data in _rendered(rows, rows.split, markdown_lines):
        file.write(data)
        count += size
    return WriteSummary(count)


def _write_parquet(rows: RowSource, file: IO[bytes], codec: str) -> WriteSummary:
    from steed.parquet import write_parquet  # pyarrow is slow to import.

    return WriteSummary(write_parquet(rows, file, "none" if codec == "uncompressed" else codec))


@contextmanager
def writing_to(destination: Destination, rows: RowSource, title: str) -> Iterator[IO[bytes]]:
    """Progress shows only for a file: what reads a pipe may be drawing on the same terminal."""
    with _opened(destination) as file:
        is_file = file is not destination or getattr(file, "seekable", bool)()
        with rows.execution.reading(title if is_file else ""):
            yield file


@contextmanager
def _opened(destination: Destination) -> Iterator[IO[bytes]]:
    """A binary file as it is; a path compressed by its suffix, and replaced only on success."""
    with user_errors():
        if isinstance(destination, str | os.PathLike):
            if "\0" in os.fspath(destination):
                raise UsageError(f"{destination!r} cannot be the name of a file")
            with replacing(Path(os.path.expanduser(destination))) as file:
                yield file
        elif isinstance(destination, io.TextIOBase) or not hasattr(destination, "write"):
            raise UsageError("expected a binary file", hint='open it with "wb"')
        else:
            yield destination


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    from xopen import xopen

    if path in _STREAMS:  # If it leads to a file, opening it again would empty that.
        with open(_STREAMS[path], "wb", closefd=False) as file:
            yield file
        return
    if path.exists() and not path.is_file():  # A pipe or a device.
        with open(path, "wb") as file:
            yield file
        return
    path = Path(os.path.realpath(path))
    if not path.parent.is_dir():
        raise UsageError(f"there is no directory {path.parent}")
    unfinished = path.with_name(f".{os.urandom(4).hex()}-{path.name}")
    try:
        with xopen(unfinished, "wb", threads=0) as file:
            if path.exists():
                shutil.copymode(path, unfinished)
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
