"""Every error that users see. All derive from `Error`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from steed.model.widths import text_width
from steed_ext.errors import CorruptDataError, KernelError

T = TypeVar("T")


class Error(Exception):
    """What failed; where, as lines that show the place; and what to try."""

    def __init__(self, message: str, hint: str = "", context: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.context = context

    def __str__(self) -> str:
        parts = (self.message, self.context, self.hint and f"hint: {self.hint}")
        return "\n".join(part for part in parts if part)


class UsageError(Error):
    """A call that cannot work: a bad option, a closed or read-only database."""


class QueryError(Error):
    """SQL that is malformed, is not supported, or names something that is not there."""


class DataError(Error):
    """A value that a query cannot compute with."""


class InputError(Error):
    """Input that cannot be imported."""


class StorageError(Error):
    """A file that cannot be read or written."""


CHECK_HINT = "steed check finds all the damage, and with --set-aside keeps the rest usable"


class CorruptionError(StorageError):
    """Stored bytes that are not what was written."""


def is_out_of_memory(error: BaseException) -> bool:
    """Threads, zstd and the loader of libraries say so only in their messages."""
    signs = ("can't start new thread", "Allocation error", "failed to map segment")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def nested_too_deeply() -> QueryError:
    limit = sys.getrecursionlimit()
    return QueryError(
        f"the query is nested too deeply for Python's recursion limit of {limit:,}",
        "split it up with CREATE TABLE ... AS, or raise that limit with sys.setrecursionlimit",
    )


@contextmanager
def user_errors(data_error: type[Error] = DataError) -> Iterator[None]:
    """Reword what kernels and the system raise."""
    try:
        yield
    except CorruptDataError as error:
        raise CorruptionError(f"the database is damaged: {error}", CHECK_HINT) from error
    except KernelError as error:
        raise data_error(str(error)) from error
    except MemoryError:
        raise Error("out of memory") from None
    except RecursionError:
        raise nested_too_deeply() from None
    except BrokenPipeError:
        raise
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise StorageError(f"{place}{error.strerror or error}") from error
    except Exception as error:
        if isinstance(error, Error) or not is_out_of_memory(error):
            raise
        raise Error(f"out of memory: {error}") from error


def user_errors_in(items: Iterator[T]) -> Iterator[T]:
    with user_errors():
        yield from items


def printable(text: str) -> str:
    """The text with control characters and lone surrogates escaped, safe for a terminal."""
    if text.isprintable():
        return text
    return "".join(c if _is_harmless(c) else c.encode("unicode_escape").decode() for c in text)


def _is_harmless(character: str) -> bool:
    # Joiners hold emoji and some scripts together, and the other spaces are only spaces.
    return character.isprintable() or character in "\u200c\u200d\u00a0\u3000"


def point_at(line: str, start: int, size: int, label: str) -> str:
    """Two lines: an excerpt of `line`, and carets under `size` characters from `start`."""
    reach = 50
    before = printable(("..." if start > reach else "") + line[max(start - reach, 0) : start])
    after = line[start : start + reach] + ("..." if len(line) > start + reach else "")
    lead = f"  {label}: {before}"
    carets = "^" * max(text_width(printable(line[start : start + min(size, reach)])), 1)
    return f"{lead}{printable(after)}\n{' ' * text_width(lead)}{carets}"
