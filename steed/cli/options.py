"""Options and arguments that several commands take."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

import steed

F = TypeVar("F", bound=Callable[..., Any])

FRAMINGS = ("varint", "u32be", "u32le", "tfrecord", "single")
LAYOUT = click.Choice(["column", "row", "both"])
raw_csv_option = click.option(
    "--raw-csv", is_flag=True, help="Put no ' before what a spreadsheet would run."
)


def resource_options(command: F) -> F:
    threads = click.option(
        "--threads", type=click.IntRange(min=1), metavar="N", help="Default: one for each core."
    )
    memory = click.option(
        "--memory-limit", metavar="SIZE", help="For example 2GB. Past it, queries spill to disk."
    )
    cluster = click.option(
        "--cluster",
        metavar="ADDRESS",
        help="Work on this Dask scheduler's workers, or on local ones with: local.",
    )
    return threads(memory(cluster(command)))


def format_option(styles: tuple[str, ...] = ("table", "jsonl")) -> Callable[[F], F]:
    return click.option(
        "--format",
        "style",
        type=click.Choice(styles),
        default=lambda: "table" if sys.stdout.isatty() else "jsonl",
        help="Default: table on a terminal, jsonl in a pipe.",
    )


def open_existing(db: str | None, read_only: bool = False, **resources: Any) -> steed.Database:
    """The argument DB. Only `import` and `shell` may create a database."""
    if db is not None:
        steed.connect(db, read_only=True).close()
    return steed.connect(db, read_only=read_only or db is None, **resources)
