"""Amounts of memory."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from steed.model.errors import UsageError

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def parse_size(size: int | str) -> int:
    found = _SIZE.fullmatch(str(size))
    if found is None:
        raise UsageError(f"cannot read the size {size!r}", hint="write it like 512MB or 4GiB")
    number, prefix, binary = found.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else 1000) ** power)


def default_memory_limit() -> int:
    """Half of what the machine has, or the container if that is less."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for file in _limit_files():
        with suppress(OSError, ValueError):
            total = min(total, int(file.read_text()))
    return total // 2


def _limit_files() -> Iterator[Path]:
    """Those of this process's control group, and of the groups above it."""
    root = Path("/sys/fs/cgroup")
    yield root / "memory/memory.limit_in_bytes"  # In a container under version 1.
    own = Path("/")
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().partition("0::")[2].strip() or "/")
    yield from (Path(f"{root}{group}/memory.max") for group in (own, *own.parents))
