"""The command `python -m datasets`."""

import os
from pathlib import Path

import click

from datasets import FORMATS, GENERATORS, generate, parse_size, tpch


@click.command()
@click.argument("name", type=click.Choice([*GENERATORS, "tpch"]))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--size", type=parse_size, metavar="SIZE", help="Such as 1GB; of tweets, as JSON.")
@click.option("--count", type=click.IntRange(0), help="Documents to write.")
@click.option("--scale", type=click.FloatRange(0.001), help="Of tpch, whose OUT is a directory.")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="Traces are Protobuf, and tweets can be: messages of schemas/span.proto or tweet.proto, "
    "with varint framing. The rest are JSON.",
)
@click.option("--seed", default=0, show_default=True)
@click.option("--processes", type=click.IntRange(1), default=os.cpu_count() or 1)
def main(
    name: str,
    out: Path,
    size: int | None,
    count: int | None,
    scale: float | None,
    format: str | None,
    seed: int,
    processes: int,
) -> None:
    """Write generated documents to OUT. The same seed always gives the same documents."""
    if name != "tpch" and out.is_dir():
        raise click.UsageError(f"{out} is a directory")
    if name == "tpch":
        if scale is None or (size, count, format, seed) != (None, None, None, 0):
            raise click.UsageError("tpch takes --scale, and no --size, --count, --format or --seed")
    elif scale is not None or (size is None) == (count is None):
        raise click.UsageError("give either --size or --count")
    try:
        if scale:
            written, files = tpch.generate(out, scale), list(tpch.files(out).values())
        else:
            written = generate(
                name, out, size=size, count=count, seed=seed, processes=processes, format=format
            )
            files = [out]
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    except OSError as error:
        raise click.ClickException(str(error)) from error
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    click.echo(f"{out}: {written:,} documents, {megabytes:,.1f} MB", err=True)


if __name__ == "__main__":
    main()
