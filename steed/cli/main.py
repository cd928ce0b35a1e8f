"""The commands."""

from __future__ import annotations

import io
import os
import sys
from typing import Any

import click

import steed
from steed.cli import output
from steed.cli.checking import check_command
from steed.cli.compacting import compact_command
from steed.cli.importing import import_command
from steed.cli.options import FRAMINGS, LAYOUT, format_option, raw_csv_option, resource_options
from steed.cli.segments import rebalance_command, segments_command

_SCHEMA_KEYS = ("id", "path", "kind", "count", "simple")


def _existing(db: str | None, **resources: Any) -> steed.Database:
    """Open for writing, if there is a database: only an import may create one."""
    if db is not None:
        steed.connect(db, read_only=True).close()
    return steed.connect(db, read_only=db is None, **resources)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(steed.__version__, prog_name="steed")
def cli() -> None:
    """Steed stores JSON documents with no schema, and answers SQL on their nested paths.

    \b
    Examples:
      steed import social.steed tweets 'tweets-*.jsonl.gz'
      steed schema social.steed tweets
      steed query social.steed "SELECT user.name, text FROM tweets LIMIT 5"
      steed shell social.steed
    """


cli.add_command(import_command)
cli.add_command(compact_command)
cli.add_command(check_command)
cli.add_command(segments_command)
cli.add_command(rebalance_command)


def _sql_from_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise steed.InputError(f"standard input, byte {error.start}: SQL must be UTF-8") from None


# SQL may start with `--`, as a comment.
@cli.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True, metavar="[DB] SQL")
@format_option(output.STYLES)
@click.option("-o", "--output", "file", metavar="FILE", help="Its extension gives the format.")
@click.option("--flatten", is_flag=True, help="Give nested objects as dotted columns.")
@click.option("--all-rows", is_flag=True, help="Leave no row out of a table.")
@raw_csv_option
@resource_options
@click.pass_context
def query(
    context: click.Context,
    /,
    words: tuple[str, ...],
    style: str,
    file: str | None,
    flatten: bool,
    all_rows: bool,
    raw_csv: bool,
    **resources: Any,
) -> None:
    """Run SQL on a database, or on files alone.

    If SQL is -, it is read from standard input. --output writes .jsonl, .json, .csv, .tsv, .md or
    .parquet, and compresses if the name goes on with .gz, .bz2, .xz or .zst.

    \b
    Examples:
      steed query social.steed "SELECT lang, count(*) FROM tweets GROUP BY ALL"
      steed query "SELECT count(*) FROM 'tweets-*.jsonl.gz'"
      steed query social.steed "FROM tweets LIMIT 1" --flatten --format expanded
      steed query social.steed "SELECT id, user FROM tweets" --flatten -o t.csv
      echo "SELECT text FROM tweets" | steed query social.steed - -o t.parquet
    """
    for word in words:
        if word.startswith("-") and word != "-" and "\n" not in word:
            known = [
                name for option in context.command.params for name in option.opts if name[0] == "-"
            ]
            raise click.NoSuchOption(word, possibilities=known, ctx=context)
    if len(words) > 2:
        raise click.UsageError("put the SQL in quotes, as one argument")
    if os.path.isdir(words[-1]):
        raise click.UsageError(f"give the SQL after {words[-1]}")
    if len(words) == 2 and os.path.isfile(words[0]):
        raise steed.StorageError(
            f"{words[0]} is a file, and a database is a directory",
            f"name the file in the SQL: steed query \"SELECT * FROM '{words[0]}'\"",
        )
    file = None if file == "-" else file
    if file is not None:
        if context.get_parameter_source("style") is click.core.ParameterSource.DEFAULT:
            style = output.format_of(file)
        elif style in ("table", "expanded"):
            raise click.UsageError(f"--output cannot write the format {style}; redirect with >")
    if raw_csv and style not in ("csv", "tsv"):
        raise click.UsageError("--raw-csv needs CSV output; COPY takes ESCAPE_FORMULAS false")
    sql = _sql_from_input() if words[-1] == "-" else words[-1]
    with _existing(words[0] if len(words) == 2 else None, **resources) as database:
        result = database.sql(sql)
        if file is None:
            output.show(result, style, flatten=flatten, raw_csv=raw_csv, all_rows=all_rows)
        else:
            output.save(result, file, style, flatten=flatten, raw_csv=raw_csv)


@cli.command()
@click.argument("db", required=False)
@raw_csv_option
@resource_options
def shell(db: str | None, raw_csv: bool, **resources: Any) -> None:
    """Type SQL, with completion of paths; or pipe in a script.

    Without DB, the database is temporary. In the shell, .help lists its commands.

    \b
    Examples:
      steed shell social.steed
      echo "SELECT count(*) FROM tweets;" | steed shell social.steed
    """
    from steed.cli.shell import run

    sys.exit(run(db, raw_csv, **resources))


@cli.command()
@click.argument("db")
@click.argument("table")
@click.argument("path", required=False)
@click.option("--depth", type=click.IntRange(min=1), metavar="N", help="Default: what fits.")
@click.option("--search", metavar="NAME", help="Show the keys whose names contain this.")
@format_option()
def schema(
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


@cli.command()
@click.argument("db")
@click.argument("table")
@click.option("--layout", type=LAYOUT, required=True)
@resource_options
def convert(db: str, table: str, layout: str, **resources: Any) -> None:
    """Rewrite a table as columns, rows or both, atomically.

    \b
    Examples:
      steed convert social.steed tweets --layout both
    """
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


@cli.command("tables")
@click.argument("db")
@format_option()
def list_tables(db: str, style: str) -> None:
    """List the tables, with sizes and layouts, and the views.

    \b
    Examples:
      steed tables social.steed
    """
    with steed.connect(db, read_only=True) as database:
        output.show_dicts(output.listing(database), style)


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was closed when the process began.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        with cli.make_context("steed", sys.argv[1:]) as context:
            cli.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        sys.exit(stop.exit_code)
    except click.ClickException as error:
        error.show(text := io.StringIO())  # It may quote an argument, such as a file's name.
        output.note(text.getvalue().rstrip("\n"))
        sys.exit(error.exit_code)
    except BrokenPipeError:
        output.discard_unread()  # The reader has what it wanted.
    except KeyboardInterrupt:
        sys.exit(130)
    except (steed.Error, OSError, MemoryError) as error:
        output.note(f"error: {error}")
        sys.exit(2 if isinstance(error, steed.UsageError) else 1)
