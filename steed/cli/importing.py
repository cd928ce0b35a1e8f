"""The `import` command, for the command line and for the shell."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from typing import Any

import click

import steed
from steed.cli.options import FRAMINGS, LAYOUT, resource_options
from steed.cli.output import note


@click.command("import", add_help_option=False)
@click.argument("table")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--layout", type=LAYOUT, help="Default: the table's own, or else column.")
@click.option("--replace", is_flag=True, help="Replace the table's documents, atomically.")
@click.option("--skip-bad", is_flag=True, help="Keep going; bad records go to steed_rejects.")
@click.option("--skip-imported", is_flag=True, help="Pass over what the table already holds.")
@click.option("--commit-every", metavar="file|DURATION", help="Such as 10s. Default: one commit.")
@click.option("--partition-by", metavar="EXPR", help="Keep apart each value of this SQL.")
@click.option("--sort-by", metavar="PATH,...", help="Keep documents in the order of these.")
@click.option("--primary-index", metavar="PATH", help="Spread documents by a hash of this.")
@click.option("--fallback", is_flag=True, default=None, help="Keep a copy in a second segment.")
@click.option("--root", metavar="PATH", help="Where the documents are in each top-level value.")
@click.option("--wrap", metavar="NAME", help="Store each value, of any kind, as {NAME: value}.")
@click.option("--encoding", metavar="NAME", help="For text that is not UTF-8, -16 or -32.")
@click.option("--proto", metavar="FILE", help="Protobuf input: a .proto file or a descriptor set.")
@click.option("--message", metavar="NAME", help="The type of the messages, if there is a choice.")
@click.option("-I", "include", metavar="DIR", multiple=True, help="Where --proto's imports are.")
@click.option("--framing", type=click.Choice([*FRAMINGS, "text"]), help="Default: varint.")
@click.pass_obj
def _load(database: steed.Database, /, table: str, files: tuple[str, ...], **options: Any) -> None:
    _check_table_name(table)
    options = {name: value for name, value in options.items() if value not in (None, ())}
    is_protobuf = bool(options.keys() & {"proto", "message", "include", "framing"})
    if not is_protobuf and not options["replace"] and table in database.tables():
        is_protobuf = database.table(table).message_type is not None
    if is_protobuf and (misplaced := options.keys() & {"wrap", "encoding"}):
        raise click.UsageError(f"--{misplaced.pop()} is for JSON, not Protobuf")
    load: Any = database.import_protobuf if is_protobuf else database.import_json
    try:
        note(str(load(table, files, **options)))
    except KeyboardInterrupt as stop:
        for line in getattr(stop, "__notes__", ()):
            note(line)
        raise


class _Terminated(KeyboardInterrupt):
    """By SIGTERM."""


def _terminate(*_: object) -> None:
    raise _Terminated


def _check_table_name(table: str) -> None:
    if os.path.isfile(table) and "." in table:
        raise click.UsageError(f"{table} is a file; name the table before the files")


@click.command("import", params=[click.Argument(["db"]), *_load.params])
@resource_options
@click.pass_context
def import_command(
    context: click.Context,
    /,
    db: str,
    threads: int | None,
    memory_limit: str | None,
    cluster: str | None,
    **given: Any,
) -> None:
    """Create a table from JSON, Protobuf or Parquet, or add to one.

    Each FILE is a file, a glob, a directory, or - for standard input.

    \b
    Examples:
      steed import social.steed tweets 'tweets-*.jsonl.gz'
      steed import maps.steed countries countries.geo.json --root features
      steed import feeds.steed feed feed.bin --proto feed.proto
      steed import social.steed tweets 'tweets-*.jsonl.gz' --skip-imported
      steed import social.steed places 'tweets-*.jsonl.gz' --partition-by lang
      tail -F app.jsonl | steed import logs.steed app - --commit-every 10s
    """
    _check_table_name(given["table"])
    if not os.path.exists(db):
        from steed.writing import check_before_creating

        check_before_creating(given["files"], given["commit_every"])
    if given["commit_every"]:
        signal.signal(signal.SIGTERM, _terminate)
    try:
        with steed.connect(
            db, threads=threads, memory_limit=memory_limit, cluster=cluster
        ) as context.obj:
            context.invoke(_load, **given)
    except _Terminated:
        context.exit(128 + signal.SIGTERM)


def run_import(database: steed.Database, argv: Sequence[str]) -> None:
    """Run `TABLE FILE... [options]`, and print the summary. A mistake is a `steed.UsageError`."""
    try:
        with _load.make_context(".import", list(argv), obj=database) as context:
            if "-" in context.params["files"]:
                raise click.UsageError("standard input holds the shell's commands; name a file")
            _load.invoke(context)
    except click.ClickException as error:
        hint = "write .import TABLE FILE... with any options of steed import"
        raise steed.UsageError(error.format_message(), hint) from None
