"""Cut a file of varint-framed messages into several, for peers that give a file one thread."""

from math import ceil
from pathlib import Path
from typing import BinaryIO

# About 20,000 tweets: enough to spread the fixed cost of a thousand columns, and little memory.
_SHARD_BYTES = 32 << 20


def cut_into_shards(file: Path, directory: Path, threads: int) -> list[Path]:
    """Write files of whole messages, of about one size, and as many for each thread."""
    size = file.stat().st_size
    count = threads * ceil(size / (threads * _SHARD_BYTES))
    directory.mkdir()
    shards: list[Path] = []
    with file.open("rb") as stream:
        while stream.tell() < size:
            shards.append(directory / f"{len(shards):05}.pb")
            with shards[-1].open("wb") as shard:
                end = min(size, ceil(size * len(shards) / count))
                _copy_message(stream, shard)
                while stream.tell() < end:
                    _copy_message(stream, shard)
    return shards


def _copy_message(source: BinaryIO, target: BinaryIO) -> None:
    prefix = source.read(1)
    while prefix[-1] & 0x80:
        if not (byte := source.read(1)):
            raise ValueError("the file ends within a message's size")
        prefix += byte
    size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(prefix))
    target.write(prefix + source.read(size))
