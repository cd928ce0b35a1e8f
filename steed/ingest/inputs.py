"""Finds the inputs that a user names, and opens each as a stream of UTF-8."""

import codecs
import glob
import io
import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

from steed.ingest.faults import ENCODING_HINT
from steed.model.errors import InputError, UsageError

Source: TypeAlias = "str | os.PathLike[str] | IO[bytes]"

HEAD_SIZE = 64
_READ_SIZE = 256 << 10

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\x00", b"\x28\xb5\x2f\xfd")
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".geojson", ".jsonlines", ".ldjson")


@dataclass(frozen=True)
class Input:
    name: str
    file: IO[bytes] | None = None  # Else `name` is a path.
    size: int | None = None  # Known for a regular file.


def find_inputs(sources: "Source | Iterable[Source]") -> list[Input]:
    """Files, globs, directories, open binary files, and `-` for standard input."""
    if isinstance(sources, str | os.PathLike) or hasattr(sources, "read"):
        return _expand(sources)
    if isinstance(sources, bytes) or not isinstance(sources, Iterable):
        raise UsageError(f"expected a path or a binary file, not {type(sources).__name__}")
    return [found for source in sources for found in _expand(source)]


def _expand(source: Any) -> list[Input]:
    if source == "-":
        return [Input("standard input", sys.stdin.buffer)]
    if isinstance(source, io.TextIOBase):
        raise UsageError("the file is open as text", hint='open it with "rb"')
    if hasattr(source, "read"):
        return [Input(str(getattr(source, "name", "the stream")), source)]
    if not isinstance(source, str | os.PathLike):
        raise UsageError(
            f"expected a path or a binary file, not {type(source).__name__}",
            hint="use insert for Python objects",
        )
    name = os.path.expanduser(source)
    paths = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not paths:
        problem = "no file matches" if glob.has_magic(name) else "there is no file"
        raise InputError(f"{problem} {name}")
    files = [file for path in paths for file in (_walk(path) if os.path.isdir(path) else [path])]
    # `**` matches a directory and also the files in it.
    return [Input(file, size=_size_of(file)) for file in dict.fromkeys(files)]


def _size_of(path: str) -> int | None:
    status = os.stat(path)
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _walk(directory: str) -> list[str]:
    """The files at any depth, in name order. Hidden files and markers like _SUCCESS stay out."""
    pattern = os.path.join(glob.escape(directory), "**")
    files = sorted(
        path
        for path in glob.glob(pattern, recursive=True)
        if os.path.isfile(path) and (_has_json_name(path) or not _is_side_file(path))
    )
    if not files:
        raise InputError(f"the directory {directory} holds no files")
    return files


def _has_json_name(path: str) -> bool:
    stem, suffix = os.path.splitext(path.lower())
    return (stem if suffix in _COMPRESSED_SUFFIXES else stem + suffix).endswith(_JSON_SUFFIXES)


def _is_side_file(path: str) -> bool:
    return os.path.basename(path).upper().startswith(("_", "README", "LICENSE"))


def check_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise UsageError(f'there is no text encoding named "{name}"') from None


def is_plain(head: bytes, encoding: str | None) -> bool:
    """Whether a file that starts so is UTF-8 as it lies, so that threads can read it anywhere."""
    return not head.startswith(_COMPRESSED) and _encoding_of(head, encoding) is None


def _encoding_of(head: bytes, given: str | None) -> str | None:
    """None for UTF-8."""
    name = given or json.detect_encoding(head[:4])
    return None if name in ("utf-8", "utf-8-sig") else name


class BrokenStreamError(InputError):
    """Compressed or encoded input that cannot be read past this point."""


class _Stream(io.RawIOBase):
    """A file whose first bytes can be looked at before they are read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._pending = b""
        self._failure: BrokenStreamError | None = None
        try:
            while len(self._pending) < HEAD_SIZE and (more := self._read(HEAD_SIZE)):
                self._pending += more
        except BrokenStreamError as error:
            self._failure = error
        self.head = self._pending

    def readable(self) -> bool:
        return True

    def _read(self, size: int) -> bytes:
        # One read at a time, so that an error further on loses nothing before it.
        data: bytes = getattr(self._file, "read1", self._file.read)(size)
        return data

    def readinto(self, buffer: Any) -> int:
        if not self._pending and self._failure:
            raise self._failure
        data = self._pending or self._read(min(len(buffer), _READ_SIZE))
        size = min(len(data), len(buffer))
        buffer[:size] = memoryview(data)[:size]
        self._pending = data[size:]
        return size


class _Decompressed(_Stream):
    def _read(self, size: int) -> bytes:
        try:
            return super()._read(size)
        except EOFError as error:
            raise BrokenStreamError("the compressed file is cut short") from error
        except Exception as error:  # Each decompressor has its own class.
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise BrokenStreamError(f"the compressed file is damaged ({error})") from error


class _Transcoded(_Stream):
    def __init__(self, file: IO[bytes], encoding: str) -> None:
        errors = "surrogatepass" if encoding.startswith("utf") else "strict"
        self._decoder = codecs.getincrementaldecoder(encoding)(errors)
        self._encoding = encoding
        super().__init__(file)

    def _read(self, size: int) -> bytes:
        while True:
            data = super()._read(size)
            try:
                text = self._decoder.decode(data, final=not data)
            except UnicodeError as error:
                cause = f"soon after this the text is not valid {self._encoding}"
                raise BrokenStreamError(cause, ENCODING_HINT) from error
            if text or not data:
                # A lone surrogate has no UTF-8 form, but it has a JSON escape.
                return text.encode("utf-8", "backslashreplace")


@contextmanager
def open_text(source: Input, encoding: str | None) -> Iterator[io.RawIOBase]:
    """The input, decompressed and as UTF-8."""
    with ExitStack() as stack:
        stream = _Stream(source.file or stack.enter_context(open(source.name, "rb")))
        if stream.head.startswith(_COMPRESSED):
            from xopen import xopen

            packed = io.BufferedReader(stream, _READ_SIZE)
            stream = _Decompressed(stack.enter_context(xopen(packed, "rb", threads=0)))
        if name := _encoding_of(stream.head, encoding):
            stream = _Transcoded(io.BufferedReader(stream, _READ_SIZE), name)
        yield stream
