"""The command `python -m bench.publish`."""

from pathlib import Path
from typing import Any

import click
import orjson

from bench import markdown


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--details", is_flag=True, help="Add a table of each workload's figures.")
@click.option(
    "--chart",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the ratios in this file, such as docs/benchmark.svg.",
)
def main(files: tuple[Path, ...], details: bool, chart: Path | None) -> None:
    """Print saved figures as Markdown. Of two FILES that hold a workload, the later counts."""
    saved: dict[str, Any] = {}
    for file in files:
        saved |= orjson.loads(file.read_bytes())["workloads"]
    if not markdown.scores_by_label(saved):
        raise click.ClickException("the files hold no ratios, which need Steed and another engine")
    click.echo(markdown.scoreboard(saved))
    if details:
        click.echo("\n" + markdown.details(saved))
    if chart:
        from bench.chart import draw  # matplotlib is slow to import.

        draw(saved, chart)


if __name__ == "__main__":
    main()
