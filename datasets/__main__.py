"""The command `python -m datasets`."""

import os
from pathlib import Path

import click

from datasets import GENERATORS, generate, parse_size


@click.command()
@click.argument("name", type=click.Choice(list(GENERATORS)))
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--size", type=parse_size, metavar="SIZE", help="Bytes to write, such as 1GB.")
@click.option("--count", type=click.IntRange(0), help="Documents to write.")
@click.option("--seed", default=0, show_default=True)
@click.option("--processes", type=click.IntRange(1), default=os.cpu_count() or 1)
def main(
    name: str, out: Path, size: int | None, count: int | None, seed: int, processes: int
) -> None:
    """Write generated JSON lines to OUT. The same seed always gives the same lines."""
    if (size is None) == (count is None):
        raise click.UsageError("give either --size or --count")
    try:
        written = generate(name, out, size=size, count=count, seed=seed, processes=processes)
    except OSError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"{out}: {written:,} documents, {out.stat().st_size / 1e6:,.1f} MB", err=True)


if __name__ == "__main__":
    main()
