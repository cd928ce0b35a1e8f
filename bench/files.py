"""The input files, which are kept from one run to the next."""

import os
from pathlib import Path
from zlib import crc32

import click

import datasets
from datasets import tpch
from datasets.tweet_protobuf import PROTO

DATA = Path(__file__).resolve().parent.parent / ".data"
CORES = os.cpu_count() or 1


def generated_file(dataset: str, size: int, seed: int) -> Path:
    """Generate a file, or find it from an earlier run of the same generator."""
    fingerprint = crc32(b"".join(datasets.lines(dataset, count=500, seed=seed)))
    file = DATA / f"{dataset}-{size}-{fingerprint:08x}.jsonl"
    if not file.exists():
        click.echo(f"generating {file}", err=True)
        datasets.generate(dataset, file, size=size, seed=seed, processes=CORES)
    return file


def protobuf_twin(file: Path) -> Path:
    """Convert JSON tweets, unless an earlier run converted this file with this schema."""
    status = file.stat()
    identity = f"{file} {status.st_size} {status.st_mtime_ns}".encode()
    twin = DATA / f"{file.stem}-{crc32(identity + PROTO.read_bytes()):08x}.pb"
    if not twin.exists():
        click.echo(f"generating {twin}", err=True)
        datasets.convert_tweets(file, twin, processes=CORES)
    return twin


def tpch_directory(scale: float) -> Path:
    """Generate the tables of TPC-H, or find them from an earlier run."""
    directory = DATA / f"tpch-{scale:g}"
    if not all(file.exists() for file in files_at(directory)):
        click.echo(f"generating {directory}", err=True)
        tpch.generate(directory, scale)
    return directory


def files_at(path: Path) -> list[Path]:
    """List an input's files: itself, or the tables in a directory of TPC-H."""
    return [path] if path.is_file() else list(tpch.files(path).values())


def input_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in files_at(path))
