"""The `segments` and `rebalance` commands."""

from typing import Any

import click

from steed.cli import output
from steed.cli.options import format_option, open_existing, resource_options


@click.command("segments")
@click.argument("db")
@click.argument("action", type=click.Choice(["add", "remove"]), required=False)
@click.argument("directory", metavar="[DIR]", required=False)
@click.option("--discard", is_flag=True, help="Give up what only an absent segment had.")
@format_option()
@resource_options
def segments_command(
    db: str, action: str | None, directory: str | None, discard: bool, style: str, **resources: Any
) -> None:
    """List, add or remove the directories that hold parts.

    add takes an empty directory, or the new place of a segment that has moved; rebalance then
    gives it its share. remove first moves the segment's parts to the others.

    \b
    Examples:
      steed segments social.steed add disk2/social
      steed segments social.steed
      steed segments social.steed remove disk2/social
    """
    from steed.model.kinds import plural

    if action and not directory:
        raise click.UsageError(f"{action} needs a DIR")
    if discard and action != "remove":
        raise click.UsageError("--discard goes with remove")
    with open_existing(db, read_only=not action, **resources) as database:
        if directory and action == "add":
            database.add_segment(directory)
        elif directory:
            done = database.remove_segment(directory, discard=discard)
            copied = sum(table.parts_moved + table.copies_restored for table in done)
            output.note(f"copied {plural(copied, 'part')} to other segments")
        segments = database.segments()
    if any(segment.state == "leaving" for segment in segments):
        output.note("a segment is leaving while others still use it; rebalance finishes that")
    output.show_dicts(map(vars, segments), style)


@click.command("rebalance")
@click.argument("db")
@format_option()
@resource_options
def rebalance_command(db: str, style: str, **resources: Any) -> None:
    """Even out the segments, and restore fallback copies.

    All tables change in one commit. Others can go on reading and appending.

    \b
    Examples:
      steed rebalance social.steed
    """
    with open_existing(db, **resources) as database:
        output.show_dicts(map(vars, database.rebalance()), style)
