"""The commands."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

import steed
from steed.cli import output
from steed.cli.importing import import_command
from steed.cli.options import FRAMINGS, LAYOUT, format_option, resource_options

_SCHEMA_KEYS = ("id", "path", "kind", "count", "simple")


def _existing(db: str | None, **resources: Any) -> steed.Database:
    """Open for writing, if there is a database: only an import may create one."""
    if db is not None:
        steed.connect(db, read_only=True).close()
    return steed.connect(db, read_only=db is None, **resources)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(steed.__version__, prog_name="steed")
def cli() -> None:
    """Steed stores JSON documents with no schema, and answers SQL on their nested paths."""


cli.add_command(import_command)


# SQL may start with `--`, as a comment.
@cli.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True, metavar="[DB] SQL")
@format_option()
@resource_options
def query(words: tuple[str, ...], style: str, **resources: Any) -> None:
    """Run SQL on a database, or on files alone.

    \b
    steed query social.steed "SELECT user.lang, count(*) FROM tweets GROUP BY ALL"
    steed query "SELECT count(*) FROM 'events.jsonl.gz'"
    """
    for word in words:
        if word.startswith("-") and "\n" not in word:
            raise click.NoSuchOption(word)
    if os.path.isdir(words[-1]):
        raise click.UsageError(f"give the SQL after {words[-1]}")
    if len(words) > 2:
        raise click.UsageError("put the SQL in quotes, as one argument")
    db = words[0] if len(words) == 2 else None
    with _existing(db, **resources) as database:
        result = database.sql(words[-1])
        output.show(result, style)


@cli.command()
@click.argument("db", required=False)
@resource_options
def shell(db: str | None, **resources: Any) -> None:
    """Type SQL, with completion of nested paths; or pipe in a script.

    Without DB, the database is temporary. In the shell, .help lists its commands.

    \b
    Examples:
      steed shell social.steed
      echo "SELECT count(*) FROM tweets;" | steed shell social.steed
    """
    from steed.cli.shell import run

    sys.exit(run(db, **resources))


@cli.command()
@click.argument("db")
@click.argument("table")
@format_option()
def schema(db: str, table: str, style: str) -> None:
    """Show a table's syntax tree: each path, with its kinds and how often each occurs."""
    from steed.cli import schema_tree

    with steed.connect(db, read_only=True) as database:
        found = database.table(table)
        if style == "table":
            schema_tree.show(found)
        else:
            rows = ({key: getattr(node, key) for key in _SCHEMA_KEYS} for node in found.schema)
            output.show_dicts(rows, style)


@cli.command()
@click.argument("db")
@click.argument("table")
@click.option("--layout", type=LAYOUT, required=True)
@resource_options
def convert(db: str, table: str, layout: str, **resources: Any) -> None:
    """Rewrite a table as columns, as rows, or as both, atomically."""
    with _existing(db, **resources) as database:
        database.table(table).convert(layout)
    output.note(f"{table} now has the layout {layout}")


@cli.command()
@click.argument("db")
@click.argument("table")
@click.argument("path", required=False)
@click.option("--levels", is_flag=True, help="Print PATH's values with their Dremel levels.")
@format_option()
def inspect(db: str, table: str, path: str | None, levels: bool, style: str) -> None:
    """Show a table's parts, and the encoding and bytes of each path, largest first.

    \b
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
    output.show_dicts(map(vars, found.parts), style)
    if style == "table":
        print()
    output.show_dicts(map(vars, found.paths), style)


@cli.command()
@click.argument("db")
@click.argument("table")
@click.argument("file", default="-")
@click.option("--paths", metavar="A.B,C", help="Keep just these paths, nested as they were.")
@click.option("--framing", type=click.Choice(FRAMINGS), help="Write Protobuf, framed so.")
@resource_options
def export(
    db: str, table: str, file: str, paths: str | None, framing: str | None, **resources: Any
) -> None:
    """Write a table's documents, as JSON lines or Protobuf, to FILE or standard output.

    \b
    steed export social.steed tweets tweets.jsonl.gz
    steed export social.steed tweets --paths id,user.name
    """
    if framing and file == "-" and sys.stdout.isatty():
        raise click.UsageError("Protobuf is binary; give a FILE, or use a pipe")
    with steed.connect(db, read_only=True, **resources) as database:
        destination = output.binary(sys.stdout) if file == "-" else file
        database.table(table).export(destination, paths, framing=framing)


@cli.command("tables")
@click.argument("db")
@format_option()
def list_tables(db: str, style: str) -> None:
    """List the tables, with the number of documents in each and its layout; then the views."""
    with steed.connect(db, read_only=True) as database:
        found = map(database.table, database.tables())
        rows = [{"name": t.name, "documents": len(t), "layout": t.layout} for t in found]
        rows += [{"name": name, "documents": None, "layout": "view"} for name in database.views()]
        output.show_dicts(rows, style)


def main() -> None:
    try:
        with cli.make_context("steed", sys.argv[1:]) as context:
            cli.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        sys.exit(stop.exit_code)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        sys.exit(130)
    except (steed.Error, OSError, MemoryError) as error:
        output.note(f"error: {error}")
        sys.exit(2 if isinstance(error, steed.UsageError) else 1)
