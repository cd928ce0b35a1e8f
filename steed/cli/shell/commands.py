"""The dot commands. Each one's docstring is its help."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import steed
from steed.cli import importing, output, schema_tree
from steed.cli.shell import chart, pager
from steed.cli.shell.session import Quit, Session, usage

COMMANDS: dict[str, click.Command] = {}

_MODE_OF_SUFFIX = {".csv": "csv", ".json": "json", ".md": "markdown"}
_MODE_OF_SUFFIX |= dict.fromkeys((".jsonl", ".ndjson"), "jsonl")
_NOT_TEXT = (".parquet", ".tsv", ".gz", ".bz2", ".xz", ".zst")
_KEYS = """
A statement ends with ; and may span lines. Tab completes. Ctrl-R searches the
history. Ctrl-C clears the line or stops a query. Ctrl-D leaves.
"""


def _command(name: str, arguments: str = "", **settings: Any) -> Callable[..., click.Command]:
    def register(function: Callable[..., None]) -> click.Command:
        COMMANDS[name] = click.command(
            name, options_metavar=arguments, add_help_option=False, context_settings=settings
        )(click.pass_obj(function))
        return COMMANDS[name]

    return register


@_command(".help", "[COMMAND]")
@click.argument("name", metavar="COMMAND", required=False)
def _help(session: Session, name: str | None) -> None:
    """List the commands, or explain one."""
    if name:
        command = session.command("." + name.lstrip("."))
        print(usage(command), inspect.cleandoc(command.help or ""), sep="\n\n")
        return
    width = max(len(usage(command)) for command in COMMANDS.values())
    for command in COMMANDS.values():
        print(f"{usage(command):<{width}}  {command.get_short_help_str(80)}")
    print(_KEYS, end="")


@_command(".tables")
def _tables(session: Session) -> None:
    """List the tables and views."""
    rows = output.listing(session.database)
    if not rows:
        output.note("there are no tables; .import TABLE FILE makes one")
    with session.printing():
        output.show_dicts(rows, "jsonl" if session.mode in ("json", "jsonl") else "table")


@_command(".schema", "[TABLE [PATH]] [options]")
@click.argument("table", required=False)
@click.argument("path", required=False)
@click.option("--depth", type=click.IntRange(min=1))
@click.option("--search")
def _schema(session: Session, table: str | None, **options: Any) -> None:
    """Draw the tree of paths, with their kinds.

    Without TABLE, it draws every table's. PATH picks a subtree.

      --depth N      go N levels down
      --search NAME  keep the keys that hold NAME
    """
    names = [table] if table else session.database.tables()
    if not names:
        output.note("there are no tables; .import TABLE FILE makes one")
    with session.printing():
        for i, name in enumerate(names):
            if i:
                print()
            schema_tree.show(session.database.table(name), **options)


@_command(".import", "TABLE FILE... [options]", ignore_unknown_options=True)
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
def _import(session: Session, words: Sequence[str]) -> None:
    """Make a table from files, or add to one.

    It takes the options that `steed import --help` lists:

      .import quakes earthquakes.geo.json --root features
    """
    importing.run_import(session.database, [os.path.expanduser(word) for word in words])


@_command(".mode", "[MODE]")
@click.argument("mode", type=click.Choice(output.STYLES), required=False, metavar="MODE")
def _mode(session: Session, mode: str | None) -> None:
    """Choose how results are shown.

    MODE is table, expanded, jsonl, json, csv or markdown. Expanded gives each
    column a line, which suits whole documents.
    """
    if mode:
        session.mode = mode
    else:
        output.note(f"the mode is {session.mode}; the modes are {', '.join(output.STYLES)}")


@_command(".page", "[table|expanded]")
@click.argument("mode", type=click.Choice(["table", "expanded"]), required=False, metavar="MODE")
def _page(session: Session, mode: str | None) -> None:
    """Scroll through all of the last result.

    The pager is $PAGER, or else less, where the arrows scroll and q leaves.
    """
    pager.page(session.last, mode or ("expanded" if session.mode == "expanded" else "table"))


@_command(".chart", "[bar|line] [X [Y]]")
@click.argument("words", nargs=-1)
def _chart(session: Session, words: Sequence[str]) -> None:
    """Draw the last result.

    X and Y name columns: by default the first, and the last that holds numbers.
    It draws a line if X holds numbers or times, and otherwise bars.
    """
    form = words[0] if words and words[0] in chart.FORMS else None
    names = words[1:] if form else words
    if len(names) > 2:
        raise click.UsageError("a chart has two columns")
    with session.printing():
        chart.draw(session.last, form, *names)


@_command(".save", "FILE")
@click.argument("file")
def _save(session: Session, file: str) -> None:
    """Write the last result to a file.

    The extension gives the format, as for `steed query --output`.
    """
    output.save(session.last, os.path.expanduser(file), raw_csv=session.raw_csv)


@_command(".output", "[FILE]")
@click.argument("file", required=False)
def _output(session: Session, file: str | None) -> None:
    """Send results to a file, or stop that.

    The extensions .csv, .json, .jsonl and .md set the mode, until .output alone
    brings results back to the screen. A file that is there is replaced once the
    first result is whole.
    """
    if file is None:
        session.redirect(None)
        return
    path = Path(os.path.expanduser(file))
    if (suffix := path.suffix.lower()) in _NOT_TEXT:
        hint = f"run the query, then .save {file}"
        raise steed.UsageError(f".output cannot write a {suffix} file", hint)
    session.redirect(path)
    session.mode = _MODE_OF_SUFFIX.get(suffix, session.mode)


@_command(".read", "FILE")
@click.argument("file")
def _read(session: Session, file: str) -> None:
    """Run a script, up to its first error."""
    path = os.path.expanduser(file)
    if os.path.realpath(path) in session.scripts:
        raise steed.UsageError(f"{file} is being read already, so this would never end")
    with open(path, "rb") as lines:
        session.scripts.append(os.path.realpath(path))
        try:
            session.run_script(lines, file)
        finally:
            session.scripts.pop()


@_command(".timer", "[on|off]")
@click.argument("state", type=click.Choice(["on", "off"]), default="on", metavar="on|off")
def _timer(session: Session, state: str) -> None:
    """Say how long each statement takes."""
    session.is_timed = state == "on"


@_command(".quit")
def _quit(session: Session) -> None:
    """Leave the shell."""
    raise Quit


@_command(".exit")
def _exit(session: Session) -> None:
    """The same as .quit."""
    raise Quit
