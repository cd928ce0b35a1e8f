"""Files behind URLs, through fsspec. No error from here shows a URL's secrets."""

import glob
import gzip
import io
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from steed.execution.jobs import CancelledError, checkpoint
from steed.model.errors import Error, InputError, printable
from steed.model.urls import mask_secrets, public_name

CONNECT_SECONDS = 30
SILENCE_SECONDS = 60
_BLOCK_BYTES = 16 << 20  # Of one request, where a file is read in order by ranges.
_POLL_SECONDS = 0.05
_INSTALL = "pip install 'steed-db[remote]'"


@dataclass(frozen=True)
class RemoteFile:
    name: str  # Safe to show.
    files: Any = field(repr=False)
    path: str = field(repr=False)
    size: int | None = None  # Known for all but HTTP, which is asked only once, for the body.

    def open(self) -> "_Download":
        """To be read in order."""
        with _reworded(self.name):
            if self.size is None:
                return self._open_body()
            return _Download(self, _awaited(self.files.open, self.path, block_size=_BLOCK_BYTES))

    def _open_body(self) -> "_Download":
        # Told a size, fsspec does not ask for one. aiohttp would take gzip cut short for the whole.
        options = {"size": -1, "auto_decompress": False, "headers": {"Accept-Encoding": "gzip"}}
        file = _awaited(self.files.open, self.path, block_size=0, **options)
        status, coding = file.r.status, file.r.headers.get("Content-Encoding", "").lower()
        is_gzip = coding in ("gzip", "x-gzip")
        if status == 206 or status >= 300:  # A part of the file, or a redirect to nowhere.
            file.close()
            raise ValueError(f"the server answered with the status {status}")
        return _Download(self, file, gzip.GzipFile(fileobj=file, mode="rb") if is_gzip else None)

    def open_ranges(self) -> "_Download | None":
        """To be read anywhere; None if the server gives only whole files."""
        with _reworded(self.name):
            file = _awaited(self.files.open, self.path, cache_type="none")
            try:
                file.seek(-1, os.SEEK_END)
                _awaited(file.read, 1)
            except ValueError:
                file.close()
                return None
            return _Download(self, file)


class _Download(io.RawIOBase):
    def __init__(self, remote: RemoteFile, file: Any, decoded: Any = None) -> None:
        self._remote = remote
        self._read = (decoded or file).read
        self._file = file

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def tell(self) -> int:
        return int(self._file.tell())

    def read(self, size: int = -1) -> bytes:
        with _reworded(self._remote.name):
            data: bytes = _awaited(self._read, size)
            if size and not data and self._file.tell() < (self._remote.size or 0):
                raise EOFError
        return data

    def close(self) -> None:
        with suppress(Exception):  # Nothing was written, so nothing is lost.
            self._file.close()
        super().close()


def find_remote(url: str, is_data: Callable[[str], bool]) -> list[RemoteFile]:
    """The file, or those of a glob or a directory. `is_data` judges a path within a directory."""
    name = public_name(url)
    with _reworded(name):
        import fsspec

        scheme, _, rest = url.partition("://")
        if scheme.lower() in ("http", "https"):
            # What is escaped already must stay as it is, or a signature would not hold.
            address = quote(f"{scheme.lower()}://{rest}", safe="%/:?#[]@!$&'()*+,;=")
            return [RemoteFile(name, _web(), address)]
        files, path = fsspec.url_to_fs(url, skip_instance_cache=True)
        if glob.has_magic(path):
            matches = _awaited(files.glob, path, detail=True)
        else:
            matches = {path: _awaited(files.info, path)}
        found = {}
        for match, details in sorted(matches.items()):
            if details["type"] != "directory":
                found[match] = details
                continue
            inside = sorted(_awaited(files.find, match, detail=True).items())
            found |= {p: d for p, d in inside if is_data(p[len(match) :].lstrip("/"))}
        if not found:
            raise InputError(f"no file matches {printable(name)}")
        return [
            RemoteFile(
                name if p == path else public_name(files.unstrip_protocol(p)),
                files,
                p,
                details["size"] or 0,
            )
            for p, details in found.items()
        ]


def _web() -> Any:
    import aiohttp
    import fsspec

    # The default would end any download after five minutes.
    timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS)
    session = {"timeout": timeout, "trust_env": True}
    return fsspec.filesystem("http", encoded=True, client_kwargs=session)


def _awaited(call: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Calls on another thread, so that a silent server cannot hold off a timeout or interrupt."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*args, **options))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], _POLL_SECONDS).done:
        checkpoint()
    return outcome.result()


@contextmanager
def _reworded(name: str) -> Iterator[None]:
    """The libraries' errors are of many classes, and quote URLs whole, so none is passed on."""
    try:
        yield
    except (Error, MemoryError, CancelledError):
        raise
    except Exception as error:
        cause, hint = _explain(error)
        raise InputError(printable(f"cannot read {name}: {cause}"), hint) from None


def _explain(error: BaseException) -> tuple[str, str]:
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    for link in chain:
        kind = type(link).__name__
        if isinstance(link, ImportError):
            missing = (getattr(chain[-1], "name", None) or "fsspec").partition(".")[0]
            is_ours = missing in ("fsspec", "aiohttp", "s3fs")
            return f"{missing} is not installed", _INSTALL if is_ours else mask_secrets(str(link))
        if isinstance(status := getattr(link, "status", None), int) and status >= 400:
            return f"the server answered with the status {status}", ""
        if isinstance(link, ConnectionRefusedError):
            return "the connection was refused", ""
        if isinstance(link, TimeoutError):
            return "the server took too long to answer", ""
        if isinstance(link, EOFError) or kind in ("ClientPayloadError", "IncompleteReadError"):
            return "the download was cut short", "nothing was stored; try again"
        if kind == "TooManyRedirects":
            return "the server redirected too many times", ""
        if kind == "NoCredentialsError":
            hint = (
                "set AWS_PROFILE or AWS_ACCESS_KEY_ID, or FSSPEC_S3_ANON=true for a public bucket"
            )
            return "no credentials were found", hint
        if kind.startswith("InvalidU") or str(link).startswith("Invalid URL"):
            return "the URL is malformed", ""
    if isinstance(error, FileNotFoundError) and not isinstance(chain[-1], ConnectionError):
        return "there is no such file (404)", ""
    return mask_secrets(str(error)) or type(error).__name__, ""
