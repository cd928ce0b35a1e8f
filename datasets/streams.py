"""Cut a generator's stream into blocks, make them on any number of processes, and write them."""

import os
import re
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from itertools import count as count_from
from multiprocessing import get_context
from pathlib import Path

from datasets import bluesky, github, tweets
from datasets.chance import Dice

# Each block has dice of its own, so this number is part of what a seed means.
BLOCK_LINES = 500

GENERATORS: dict[str, Callable[[Dice, int, int], bytes]] = {
    "tweets": tweets.line,
    "bluesky": bluesky.line,
    "github": github.line,
}
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}


def parse_size(text: str) -> int:
    """Read a size such as `60MB` or `1.5GB`, in powers of ten."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)B?", text.upper())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 60MB or 1GB")
    return round(float(match[1]) * _UNITS[match[2]])


def lines(
    name: str,
    *,
    size: int | None = None,
    count: int | None = None,
    seed: int = 0,
    processes: int = 1,
) -> Generator[bytes, None, None]:
    """Yield JSON lines, with their line ends, until there are `count` or they fill `size` bytes.

    The lines depend on the name and the seed alone: a shorter stream is a prefix of a longer one.
    """
    if name not in GENERATORS:
        raise ValueError(f"no dataset is named {name!r}; choose from {', '.join(GENERATORS)}")
    if (size is None) == (count is None):
        raise ValueError("give either a size or a count")
    remaining = size or count or 0
    with closing(_blocks(name, seed, processes)) as blocks:
        for line in (line for block in blocks for line in block):
            if remaining <= 0:
                return
            remaining -= 1 if size is None else len(line)
            yield line


def generate(
    name: str,
    path: str | os.PathLike[str],
    *,
    size: int | None = None,
    count: int | None = None,
    seed: int = 0,
    processes: int = 1,
) -> int:
    """Write `lines` to a file, which appears only when it is whole, and give their number."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    written = 0
    try:
        with partial.open("wb") as file:
            for line in lines(name, size=size, count=count, seed=seed, processes=processes):
                file.write(line)
                written += 1
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return written


def _block(name: str, seed: int, first: int) -> list[bytes]:
    dice, line = Dice(f"{seed} {name} {first}"), GENERATORS[name]
    return [line(dice, seed, index) for index in range(first, first + BLOCK_LINES)]


def _blocks(name: str, seed: int, processes: int) -> Generator[list[bytes], None, None]:
    starts = count_from(0, BLOCK_LINES)
    if processes == 1:
        yield from (_block(name, seed, first) for first in starts)
        return
    # Forking is unsafe in a caller that has threads.
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        pending: deque[Future[list[bytes]]] = deque()
        for first in starts:
            pending.append(pool.submit(_block, name, seed, first))
            if len(pending) > 2 * processes:
                yield pending.popleft().result()
