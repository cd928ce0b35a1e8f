"""The commands that list, show, export and rewrite tables."""

from __future__ import annotations

import sys
from typing import Any

import click

import steed
from steed.cli import output
from steed.cli.options import (
    FRAMINGS,
    LAYOUT,
    format_option,
    open_existing,
    resource_options,
)

_SCHEMA_KEYS = ("id", "path", "kind", "count", "simple")


@click.command("schema")
@click.argument("db")
@click.argument("table")
@click.argument("path", required=False)
@click.option("--depth", type=click.IntRange(min=1), metavar="N", help="Default: what fits.")
@click.option("--search", metavar="NAME", help="Show the keys whose names contain this.")
@format_option()
def schema_command(
    db: str, table: str, path: str | None, depth: int | None, search: str | None, style: str
) -> None:
    """Draw a table's paths, with kinds and examples.

    The bar shows how many of the parent's objects have the key: solid for values, shaded for nulls.

    \b
    Examples:
      steed schema social.steed tweets
      steed schema social.steed tweets entities --depth 2
      steed schema social.steed tweets --search url
    """
    from steed.cli import schema_tree

    with steed.connect(db, read_only=True) as database:
        if style == "table":
            schema_tree.show(database.table(table), path, depth, search)
        else:
            nodes = schema_tree.nodes(database.table(table), path, depth, search)
            output.show_dicts(
                ({k: getattr(node, k) for k in _SCHEMA_KEYS} for node in nodes), style
            )


@click.command("convert")
@click.argument("db")
@click.argument("table")
@click.option("--layout", type=LAYOUT, required=True)
@resource_options
def convert_command(db: str, table: str, layout: str, **resources: Any) -> None:
    """Rewrite a table as columns, rows or both, atomically.

    \b
    Examples:
      steed convert social.steed tweets --layout both
    """
    with open_existing(db, **resources) as database:
        database.table(table).convert(layout)
    output.note(f"{table} now has the layout {layout}")


@click.command("inspect")
@click.argument("db")
@click.argument("table")
@click.argument("path", required=False)
@click.option("--levels", is_flag=True, help="Print PATH's values with their Dremel levels.")
@format_option()
def inspect_command(db: str, table: str, path: str | None, levels: bool, style: str) -> None:
    """Show a table's parts, each path's encoding and size, and its placement and skew.

    \b
    Examples:
      steed inspect social.steed tweets user
      steed inspect social.steed tweets entities.hashtags.indices --levels
    """
    if levels and path is None:
        raise click.UsageError("--levels needs a PATH")
    with steed.connect(db, read_only=True) as database:
        if levels and path is not None:
            output.show_dicts(database.table(table).levels(path), style)
            return
        found = database.table(table).inspect(path)
    placement = [found.placement] * any(vars(found.placement).values())
    sections: list[list[Any]] = [found.parts, found.paths]
    sections += found.partitions, found.ranges, found.segments, placement
    for i, rows in enumerate(filter(None, sections)):
        if i and style == "table":
            print()
        output.show_dicts(map(vars, rows), style)


@click.command("export")
@click.argument("db")
@click.argument("table")
@click.argument("file", default="-")
@click.option("--paths", metavar="A.B,C", help="Keep just these paths, nested as they were.")
@click.option("--framing", type=click.Choice(FRAMINGS), help="Write Protobuf, framed so.")
@resource_options
def export_command(
    db: str, table: str, file: str, paths: str | None, framing: str | None, **resources: Any
) -> None:
    """Write a table's documents as JSON lines or Protobuf.

    Without FILE, they go to standard output.

    \b
    Examples:
      steed export social.steed tweets backup.jsonl.gz
      steed export social.steed tweets --paths id,user.name
    """
    if framing and file == "-" and sys.stdout.isatty():
        raise click.UsageError("Protobuf is binary; give a FILE, or use a pipe")
    with steed.connect(db, read_only=True, **resources) as database:
        destination = output.binary(sys.stdout) if file == "-" else file
        database.table(table).export(destination, paths, framing=framing)


@click.command("tables")
@click.argument("db")
@format_option()
def tables_command(db: str, style: str) -> None:
    """List the tables, with sizes and layouts, and the views.

    \b
    Examples:
      steed tables social.steed
    """
    with steed.connect(db, read_only=True) as database:
        output.show_dicts(output.listing(database), style)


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
    with open_existing(db, **resources) as database:
        output.show_dicts(map(vars, database.compact(table)), style)
