"""Amounts of memory."""

import os
import re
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
    with suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total // 2
