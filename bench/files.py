"""The input files, which are kept from one run to the next, and the page cache."""

import gzip
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zlib import crc32

import click

import datasets
from bench.workloads import WORKLOADS
from datasets import tpch
from datasets.schemas import TWEET

DATA = Path(__file__).resolve().parent.parent / ".data"
CORES = os.cpu_count() or 1

_TPCH_BYTES = 2.8e9  # At scale 1.
_SMALLEST_TPCH_SCALE = 0.001
_BLOCK_BYTES = 1 << 22


def generated(dataset: str, size: int, seed: int, data: Path) -> Path:
    """Generate an input, or find it from an earlier run of the same generator."""
    if dataset == "tpch":
        return tpch_directory(max(round(size / _TPCH_BYTES, 3), _SMALLEST_TPCH_SCALE), data)
    fingerprint = crc32(b"".join(datasets.lines(dataset, count=500, seed=seed)))
    suffix = "pb" if WORKLOADS[dataset].schema else "jsonl"
    file = data / f"{dataset}-{size}-{fingerprint:08x}.{suffix}"
    if not file.exists():
        click.echo(f"generating {file}", err=True)
        datasets.generate(dataset, file, size=size, seed=seed, processes=CORES)
    return file


def protobuf_twin(file: Path, data: Path) -> Path:
    """Convert JSON tweets, unless an earlier run converted this file with this schema."""
    twin = data / f"{file.stem}-{crc32(_identity(file) + TWEET.file.read_bytes()):08x}.pb"
    if not twin.exists():
        click.echo(f"generating {twin}", err=True)
        datasets.convert_tweets(file, twin, processes=CORES)
    return twin


def gzip_twin(file: Path, data: Path) -> Path:
    """Compress a file as `gzip` would, unless an earlier run did."""
    twin = data / f"{file.stem}-{crc32(_identity(file)):08x}.jsonl.gz"
    if not twin.exists():
        click.echo(f"generating {twin}", err=True)
        data.mkdir(parents=True, exist_ok=True)
        unfinished = twin.with_suffix(f".{os.getpid()}.partial")
        with file.open("rb") as source, gzip.open(unfinished, "wb", compresslevel=6) as sink:
            shutil.copyfileobj(source, sink, _BLOCK_BYTES)
        unfinished.replace(twin)
    return twin


def _identity(file: Path) -> bytes:
    status = file.stat()
    return f"{file} {status.st_size} {status.st_mtime_ns}".encode()


def tpch_directory(scale: float, data: Path) -> Path:
    """Generate the tables of TPC-H, or find them from an earlier run."""
    directory = data / f"tpch-{scale:g}"
    if not all(file.exists() for file in files_at(directory)):
        click.echo(f"generating {directory}", err=True)
        tpch.generate(directory, scale)
    return directory


def files_at(path: Path) -> list[Path]:
    """List an input's files: itself, or the tables in a directory of TPC-H."""
    return [path] if path.is_file() else list(tpch.files(path).values())


def input_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in files_at(path))


def count_lines(file: Path) -> int:
    return sum(block.count(b"\n") for block in _blocks(file))


def _blocks(file: Path) -> Iterator[bytes]:
    with file.open("rb", buffering=0) as stream:
        yield from iter(partial(stream.read, _BLOCK_BYTES), b"")


def warm_page_cache(path: Path) -> None:
    for file in files_at(path):
        for _ in _blocks(file):
            pass
    # Earlier writes must not be charged to the next engine's sync.
    os.sync()


def drop_page_cache(directory: Path) -> None:
    os.sync()  # Only clean pages are dropped.
    for file in filter(Path.is_file, directory.rglob("*")):
        with file.open("rb", buffering=0) as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
