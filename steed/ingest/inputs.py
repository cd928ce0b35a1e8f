"""Finds the inputs that a user names."""

import glob
import io
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

from steed.ingest.remote import RemoteFile, find_remote
from steed.ingest.tally import Tally
from steed.model.errors import InputError, UsageError
from steed.model.urls import is_url

Source: TypeAlias = "str | os.PathLike[str] | IO[bytes]"

_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".geojson", ".jsonlines", ".ldjson")


@dataclass(frozen=True)
class Input:
    name: str
    file: IO[bytes] | None = None  # Without it or `remote`, `name` is a path.
    size: int | None = None  # Known for a regular file on this machine.
    remote: RemoteFile | None = None
    tally: Tally | None = None  # If steed_imports is to have a record of it.
    real_path: str = ""  # For a process in which `name` would lead elsewhere.

    @property
    def path(self) -> str:
        return self.real_path or self.name

    @property
    def is_stream(self) -> bool:
        """Whether it can be read only once."""
        return self.size is None and self.remote is None

    @property
    def held(self) -> int:
        """The bytes of its text that an earlier import took."""
        return self.tally.text.size if self.tally else 0

    def open(self) -> AbstractContextManager[Any]:
        """Its bytes, to be read in order. A file that came open stays open."""
        if self.file is not None:
            return nullcontext(self.file)
        return self.remote.open() if self.remote else open(self.path, "rb")


def find_inputs(sources: "Source | Iterable[Source]") -> list[Input]:
    """Files, globs, directories, URLs, open binary files, and `-` for standard input."""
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
    if isinstance(source, str) and is_url(source):
        return [Input(file.name, remote=file) for file in find_remote(source, _is_data)]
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
        if os.path.isfile(path) and _is_data(os.path.basename(path))
    )
    if not files:
        raise InputError(f"the directory {directory} holds no files")
    return files


def plain_name(path: str) -> str:
    """In lower case and without a suffix of compression, so that it ends in that of its format."""
    stem, suffix = os.path.splitext(path.lower())
    return stem if suffix in _COMPRESSED_SUFFIXES else stem + suffix


def _is_data(path: str) -> bool:
    """Whether to read a file that lies at `path` within a directory."""
    if "/." in f"/{path}":
        return False
    is_side_file = os.path.basename(path).upper().startswith(("_", "README", "LICENSE"))
    return not is_side_file or plain_name(path).endswith(_JSON_SUFFIXES)
