"""Shows all of a result in the user's pager."""

import os
import signal
import subprocess
import sys
import tempfile
from itertools import islice

import steed
from steed.cli import output

MOST_ROWS = 100_000  # A table's widths depend on every row, so all are held at once.
_NOT_FOUND = 127


def page(result: steed.Result, mode: str) -> None:
    if next(islice(result, MOST_ROWS, None), None) is not None:
        raise steed.UsageError(
            f"the result is longer than the pager's limit of {MOST_ROWS:,} rows",
            hint="add a LIMIT, or write it all with .save FILE",
        )
    if not sys.stdout.isatty():
        output.show(result, mode, all_rows=True)
        return
    command = os.environ.get("PAGER") or "less"
    with tempfile.TemporaryFile() as text:
        output.show(result, mode, text, all_rows=True)
        text.seek(0)
        # Ctrl-C is for the pager, which must be left to put the terminal back.
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            environment = {"LESS": "-S", **os.environ}  # Long lines scroll sideways.
            status = subprocess.call(command, shell=True, stdin=text, env=environment)
        finally:
            signal.signal(signal.SIGINT, handler)
    if status == _NOT_FOUND:
        raise steed.UsageError(f"cannot run the pager {command}", "set PAGER to one that you have")
