"""Opens an input as a stream of UTF-8, whatever its compression and encoding."""

import bz2
import codecs
import io
import json
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Any

from steed.execution.jobs import advance, checkpoint
from steed.ingest.faults import ENCODING_HINT
from steed.ingest.inputs import Input
from steed.ingest.tally import Digest
from steed.model.errors import Error, InputError, UsageError, is_out_of_memory, printable

HEAD_SIZE = 64
_READ_SIZE = 256 << 10

_COMPRESSED = re.compile(
    rb"(?P<gz>\x1f\x8b\x08)|(?P<bz2>BZh)|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)

# Enough to tell the compression and the encoding by. A live stream may be slow to give more.
_TELLING = re.compile(rb"[\x01-\x1e {][^\0]|[^\0].{5}|\0{1,3}[^\0].{4}|.{8}", re.DOTALL)

_STARTS_AS_JSON = re.compile(r"\ufeff|[\t\n\r -~]{2}")


def check_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise UsageError(f'there is no text encoding named "{name}"') from None


def is_plain(head: bytes, encoding: str | None) -> bool:
    """Whether a file that starts so is UTF-8 as it lies, so that threads can read it anywhere."""
    return not _COMPRESSED.match(head) and _encoding_of(head, encoding) is None


def _encoding_of(head: bytes, given: str | None) -> str | None:
    """None for UTF-8."""
    # Zeros at the start, as log rotation leaves them, are damage and no sign of an encoding.
    name = given or json.detect_encoding(head[:4])
    if not given and head[:1] == b"\0" and not _STARTS_AS_JSON.match(head.decode(name, "replace")):
        return None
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
            while not _TELLING.match(self._pending) and (more := self._read(HEAD_SIZE)):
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


class _Raw(_Stream):
    """Progress goes by these bytes, since only their total is known beforehand."""

    def _read(self, size: int) -> bytes:
        data = super()._read(size)
        advance("byte", 0, len(data))
        return data


class _Decompressed(_Stream):
    def _read(self, size: int) -> bytes:
        try:
            return super()._read(size)
        except EOFError as error:
            raise BrokenStreamError("the compressed file is cut short") from error
        except Exception as error:  # Each decompressor has its own class.
            if isinstance(error, Error) or getattr(error, "errno", None) or is_out_of_memory(error):
                raise
            raise BrokenStreamError(f"the compressed file is damaged ({error})") from error


class _Members(io.RawIOBase):
    """Drives a decompressor over each member of a file.

    The libraries' own readers lose data in silence: those of gzip and zstd drop their last output
    when a file is cut short, and those of bzip2 and xz take a damaged member for the end of it.
    """

    def __init__(self, file: io.BufferedReader, new_member: Callable[[], Any]) -> None:
        self._new_member = new_member
        self._member = new_member()
        self._file = file

    def read(self, size: int = _READ_SIZE) -> bytes:
        while True:
            data = b""
            if self._member.eof:
                data = self._member.unused_data.lstrip(b"\0")  # Zeros may pad a member.
                while not data and (more := self._file.read1(_READ_SIZE)):
                    data = more.lstrip(b"\0")
                if not data:
                    return b""
                self._member = self._new_member()
            elif self._member.needs_input:
                data = self._file.read1(_READ_SIZE)
            starved = self._member.needs_input and not data
            text: bytes = self._member.decompress(data, size)
            if text:
                return text
            if starved and not self._member.eof:
                raise EOFError


def _mark_undecodable(error: UnicodeError) -> tuple[str, int]:
    """Keep the bytes, behind a character that the parser will refuse at just this place."""
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding.startswith("utf"):
        with suppress(UnicodeError):
            return codecs.lookup_error("surrogatepass")(error)  # type: ignore[return-value]
    spelled = "".join(f"\\x{byte:02x}" for byte in error.object[error.start : error.end])
    return "\0" + spelled, error.end


codecs.register_error("steed.mark", _mark_undecodable)


class _Transcoded(_Stream):
    def __init__(self, file: IO[bytes], encoding: str) -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)("steed.mark")
        super().__init__(file)

    def _read(self, size: int) -> bytes:
        while True:
            data = super()._read(size)
            try:
                text = self._decoder.decode(data, final=not data)
            except UnicodeError as error:  # UTF-16 that was named, and has no byte order mark.
                raise BrokenStreamError(str(error), ENCODING_HINT) from error
            if text or not data:
                # A lone surrogate has no UTF-8 form, but it has a JSON escape.
                return text.encode("utf-8", "backslashreplace")


def _decompress(file: io.BufferedReader, kind: str | None) -> Any:
    if kind == "gz":
        from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor

        return _Members(file, partial(IgzipDecompressor, flag=DECOMP_GZIP))
    if kind == "zst":
        if sys.version_info >= (3, 14):
            from compression.zstd import ZstdDecompressor
        else:
            from backports.zstd import ZstdDecompressor

        return _Members(file, ZstdDecompressor)
    return _Members(file, bz2.BZ2Decompressor if kind == "bz2" else lzma.LZMADecompressor)


def changed_meanwhile(source: Input) -> InputError:
    return InputError(f"{printable(source.name)} changed while it was being read")


@contextmanager
def open_text(source: Input, encoding: str | None) -> Iterator[io.RawIOBase]:
    """The input, decompressed and as UTF-8, from where its tally stands."""
    with ExitStack() as stack:
        stream: _Stream = _Raw(stack.enter_context(source.open()))
        if found := _COMPRESSED.match(stream.head):
            file = _decompress(io.BufferedReader(stream, _READ_SIZE), found.lastgroup)
            stream = _Decompressed(stack.enter_context(file))
        if name := _encoding_of(stream.head, encoding):
            stream = _Transcoded(io.BufferedReader(stream, _READ_SIZE), name)
        if source.tally and (held := source.tally.text).size:
            digest_up_to(stream, passed := Digest(), held.size)
            if passed != held:
                raise changed_meanwhile(source)
        yield stream


def digest_up_to(stream: io.RawIOBase, text: Digest, size: int) -> None:
    """Read on until `text` has that size, or the stream ends."""
    view = memoryview(bytearray(min(max(size - text.size, 0), _READ_SIZE)))
    while text.size < size and (count := stream.readinto(view[: size - text.size])):
        checkpoint()
        text.add(view[:count])
