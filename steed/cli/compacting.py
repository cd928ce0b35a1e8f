"""The `compact` command."""

from typing import Any

import click

import steed
from steed.cli import output
from steed.cli.options import format_option, resource_options


@click.command("compact")
@click.argument("db")
@click.argument("table", required=False)
@format_option()
@resource_options
def compact_command(db: str, table: str | None, style: str, **resources: Any) -> None:
    """Merge small parts, and give back unused space.

    Without TABLE, it does every table. Documents keep their order, and others can go on reading
    and appending.

    \b
    Examples:
      steed compact social.steed
      steed compact social.steed tweets
    """
    steed.connect(db, read_only=True).close()  # Only an import may create a database.
    with steed.connect(db, **resources) as database:
        output.show_dicts(map(vars, database.compact(table)), style)
