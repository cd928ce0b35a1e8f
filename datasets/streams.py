"""Cut a generator's stream into blocks, make them on any number of processes, and write them."""

import os
import re
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from itertools import count as count_from
from pathlib import Path

from datasets import bluesky, carts, github, logs, parcels, traces, tweet_protobuf, tweets
from datasets.chance import Dice
from datasets.parallel import ordered_map

# Each block has dice of its own, so this number is part of what a seed means.
BLOCK_LINES = 500

GENERATORS: dict[str, Callable[[Dice, int, int], bytes]] = {
    "tweets": tweets.line,
    "bluesky": bluesky.line,
    "github": github.line,
    "logs": logs.line,
    "parcels": parcels.line,
    "carts": carts.line,
    "traces": traces.record,
}
FORMATS = ("json", "protobuf")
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

    Those of `traces` are framed Protobuf messages instead.
    The lines depend on the name and the seed alone: a shorter stream is a prefix of a longer one.
    """
    if name not in GENERATORS:
        raise ValueError(f"no dataset is named {name!r}; choose from {', '.join(GENERATORS)}")
    if (size is None) == (count is None):
        raise ValueError("give either a size or a count")
    remaining = size or count or 0
    starts = count_from(0, BLOCK_LINES)
    with closing(ordered_map(partial(_block, name, seed), starts, processes)) as blocks:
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
    format: str | None = None,
) -> int:
    """Write `lines` to a file, and give their number.

    Tweets can be written as `protobuf`. They are the same tweets, as `size` counts bytes of JSON.
    """
    if format not in (None, *FORMATS):
        raise ValueError(f"no format is named {format!r}; choose from {', '.join(FORMATS)}")
    converted = format not in (None, "protobuf" if name == "traces" else "json")
    if converted and name != "tweets":
        raise ValueError("only tweets come in both formats")
    with closing(lines(name, size=size, count=count, seed=seed, processes=processes)) as found:
        return write_records(path, tweet_protobuf.frames(found, processes) if converted else found)


def convert_tweets(
    source: str | os.PathLike[str], path: str | os.PathLike[str], *, processes: int = 1
) -> int:
    """Write a file of JSON tweets as Protobuf, and give their number."""
    with open(source, "rb") as file:
        return write_records(path, tweet_protobuf.frames(file, processes))


def write_records(path: str | os.PathLike[str], records: Generator[bytes, None, None]) -> int:
    """Write a file, which appears only when it is whole, and count its records."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f"{target.name}.{os.getpid()}.partial")
    written = 0
    try:
        with closing(records), unfinished.open("wb") as file:
            for record in records:
                file.write(record)
                written += 1
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
    return written


def _block(name: str, seed: int, first: int) -> list[bytes]:
    dice, line = Dice(f"{seed} {name} {first}"), GENERATORS[name]
    return [line(dice, seed, index) for index in range(first, first + BLOCK_LINES)]
