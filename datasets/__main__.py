"""The command `python -m datasets`."""

import os
from pathlib import Path

import click

from datasets import FORMATS, GENERATORS, generate, parse_size


@click.command()
@click.argument("name", type=click.Choice(list(GENERATORS)))
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--size", type=parse_size, metavar="SIZE", help="Bytes of JSON, such as 1GB.")
@click.option("--count", type=click.IntRange(0), help="Documents to write.")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    default="json",
    show_default=True,
    help="Tweets can be Protobuf: messages of schemas/tweet.proto, with varint framing.",
)
@click.option("--seed", default=0, show_default=True)
@click.option("--processes", type=click.IntRange(1), default=os.cpu_count() or 1)
def main(
    name: str,
    out: Path,
    size: int | None,
    count: int | None,
    format: str,
    seed: int,
    processes: int,
) -> None:
    """Write generated documents to OUT. The same seed always gives the same documents."""
    if (size is None) == (count is None):
        raise click.UsageError("give either --size or --count")
    try:
        written = generate(
            name, out, size=size, count=count, seed=seed, processes=processes, format=format
        )
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    except OSError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"{out}: {written:,} documents, {out.stat().st_size / 1e6:,.1f} MB", err=True)


if __name__ == "__main__":
    main()
