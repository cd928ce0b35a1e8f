"""`steed shell`: a prompt on a terminal, and a script runner in a pipe."""

import sys
from contextlib import closing
from typing import Any

import steed
from steed.cli import output
from steed.cli.shell.commands import COMMANDS
from steed.cli.shell.session import Quit, Session


def run(path: str | None, raw_csv: bool = False, **resources: Any) -> int:
    """Work on the database at `path`, or on a temporary one. Gives the exit status."""
    with (
        steed.connect(path, **resources) as database,
        closing(Session(database, COMMANDS, raw_csv)) as session,
    ):
        try:
            if sys.stdin.isatty():
                from steed.cli.shell.prompt import converse  # prompt_toolkit is slow to import.

                converse(session, path)
            else:
                session.run_script(sys.stdin.buffer)
        except Quit:
            pass
        except steed.Error as error:
            output.note(f"error: {error}")
            return 1
    return 0
