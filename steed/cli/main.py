"""The group of commands, and the exit status of each way to end."""

from __future__ import annotations

import io
import os
import sys

import click

import steed
from steed.cli import checking, importing, output, querying, segments, tables

_COMMANDS = (
    importing.import_command,
    querying.query_command,
    querying.shell_command,
    tables.tables_command,
    tables.schema_command,
    tables.inspect_command,
    tables.export_command,
    tables.convert_command,
    tables.compact_command,
    checking.check_command,
    segments.segments_command,
    segments.rebalance_command,
)


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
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
