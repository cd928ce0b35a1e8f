"""The commands that run SQL: `query` and `shell`."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

import steed
from steed.cli import output
from steed.cli.options import (
    format_option,
    open_existing,
    raw_csv_option,
    resource_options,
)


def _sql_from_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise steed.InputError(f"standard input, byte {error.start}: SQL must be UTF-8") from None


# SQL may start with `--`, as a comment.
@click.command("query", context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True, metavar="[DB] SQL")
@format_option(output.STYLES)
@click.option("-o", "--output", "file", metavar="FILE", help="Its extension gives the format.")
@click.option("--flatten", is_flag=True, help="Give nested objects as dotted columns.")
@click.option("--all-rows", is_flag=True, help="Leave no row out of a table.")
@raw_csv_option
@resource_options
@click.pass_context
def query_command(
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
    with open_existing(words[0] if len(words) == 2 else None, **resources) as database:
        result = database.sql(sql)
        if file is None:
            output.show(result, style, flatten=flatten, raw_csv=raw_csv, all_rows=all_rows)
        else:
            output.save(result, file, style, flatten=flatten, raw_csv=raw_csv)


@click.command("shell")
@click.argument("db", required=False)
@raw_csv_option
@resource_options
def shell_command(db: str | None, raw_csv: bool, **resources: Any) -> None:
    """Type SQL, with completion of paths; or pipe in a script.

    Without DB, the database is temporary. In the shell, .help lists its commands.

    \b
    Examples:
      steed shell social.steed
      echo "SELECT count(*) FROM tweets;" | steed shell social.steed
    """
    from steed.cli.shell import run

    sys.exit(run(db, raw_csv, **resources))
