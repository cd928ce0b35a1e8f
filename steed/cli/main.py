"""The commands."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

import steed
from steed.cli import render, tables

F = TypeVar("F", bound=Callable[..., Any])


def _resources(command: F) -> F:
    threads = click.option(
        "--threads", type=click.IntRange(min=1), metavar="N", help="Default: one for each core."
    )
    memory = click.option(
        "--memory-limit", metavar="SIZE", help="Bounds the cache of columns, for example 2GB."
    )
    return threads(memory(command))


_SCHEMA_KEYS = ("id", "path", "kind", "count", "simple")
_FRAMINGS = ("varint", "u32be", "u32le", "tfrecord", "single")
_LAYOUT = click.Choice(["column", "row", "both"])

_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "jsonl"]),
    default=lambda: "table" if sys.stdout.isatty() else "jsonl",
    help="Default: table on a terminal, jsonl in a pipe.",
)


def _show(rows: Iterable[dict[str, Any]], style: str) -> None:
    if style == "table":
        tables.show(rows)
    else:
        render.json_lines(rows)


def _existing(db: str | None, **resources: Any) -> steed.Database:
    """Open for writing, if there is a database: only an import may create one."""
    if db is not None:
        steed.connect(db, read_only=True).close()
    return steed.connect(db, read_only=db is None, **resources)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(steed.__version__, prog_name="steed")
def cli() -> None:
    """Steed stores JSON documents with no schema, and answers SQL on their nested paths."""


@cli.command("import")
@click.argument("db")
@click.argument("table")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--layout", type=_LAYOUT, help="Default: the table's own, or else column.")
@click.option("--replace", is_flag=True, help="Replace the table's documents, atomically.")
@click.option("--skip-bad", is_flag=True, help="Keep going; bad records go to steed_rejects.")
@click.option("--root", metavar="PATH", help="Where the documents are in each top-level value.")
@click.option("--wrap", metavar="NAME", help="Store each value, of any kind, as {NAME: value}.")
@click.option("--encoding", metavar="NAME", help="For text that is not UTF-8, -16 or -32.")
@click.option("--proto", metavar="FILE", help="Protobuf input: a .proto file or a descriptor set.")
@click.option("--message", metavar="NAME", help="The type of the messages, if there is a choice.")
@click.option("-I", "include", metavar="DIR", multiple=True, help="Where --proto's imports are.")
@click.option("--framing", type=click.Choice([*_FRAMINGS, "text"]), help="Default: varint.")
@_resources
def import_(
    db: str,
    table: str,
    files: tuple[str],
    threads: int | None,
    memory_limit: str | None,
    **options: Any,
) -> None:
    """Add JSON or Protobuf files, globs, directories, or - for standard input, to a table.

    \b
    steed import social.steed tweets 'tweets-*.jsonl.gz'
    steed import maps.steed countries countries.geo.json --root features
    steed import feeds.steed trips feed.bin --proto feed.proto --framing single --root entity
    """
    if os.path.isfile(table) and "." in table:
        raise click.UsageError(f"{table} is a file; name the table before the files")
    with steed.connect(db, threads=threads, memory_limit=memory_limit) as database:
        options = {name: value for name, value in options.items() if value not in (None, ())}
        is_protobuf = bool(options.keys() & {"proto", "message", "include", "framing"})
        if not is_protobuf and not options["replace"] and table in database.tables():
            is_protobuf = database.table(table).message_type is not None
        if is_protobuf and (misplaced := options.keys() & {"wrap", "encoding"}):
            raise click.UsageError(f"--{misplaced.pop()} is for JSON, not Protobuf")
        load: Any = database.import_protobuf if is_protobuf else database.import_json
        render.note(str(load(table, files, **options)))


# SQL may start with `--`, as a comment.
@cli.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True, metavar="[DB] SQL")
@_format
@_resources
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
        if result.written and (count := result.written.escaped_formulas):
            render.note(
                f"{count:,} of the cells would run as formulas in a spreadsheet, and got a"
                " leading '; the option ESCAPE_FORMULAS false leaves them as they are"
            )
        if style == "table":
            tables.show(result, result.columns)
        else:
            result.write_json_lines(render.binary_output())


@cli.command()
@click.argument("db")
@click.argument("table")
@_format
def schema(db: str, table: str, style: str) -> None:
    """Show a table's syntax tree: each path, with its kinds and how often each occurs."""
    with steed.connect(db, read_only=True) as database:
        nodes = database.table(table).schema
    if style == "table":
        render.schema(nodes)
    else:
        render.json_lines({key: getattr(node, key) for key in _SCHEMA_KEYS} for node in nodes)


@cli.command()
@click.argument("db")
@click.argument("table")
@click.option("--layout", type=_LAYOUT, required=True)
@_resources
def convert(db: str, table: str, layout: str, **resources: Any) -> None:
    """Rewrite a table as columns, as rows, or as both, atomically."""
    with _existing(db, **resources) as database:
        database.table(table).convert(layout)
    render.note(f"{table} now has the layout {layout}")


@cli.command()
@click.argument("db")
@click.argument("table")
@click.argument("path", required=False)
@click.option("--levels", is_flag=True, help="Print PATH's values with their Dremel levels.")
@_format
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
            _show(database.table(table).levels(path), style)
            return
        found = database.table(table).inspect(path)
    _show(map(dataclasses.asdict, found.parts), style)
    if style == "table":
        print()
    _show(map(dataclasses.asdict, found.paths), style)


@cli.command()
@click.argument("db")
@click.argument("table")
@click.argument("file", default="-")
@click.option("--paths", metavar="A.B,C", help="Keep just these paths, nested as they were.")
@click.option("--framing", type=click.Choice(_FRAMINGS), help="Write Protobuf, framed so.")
@_resources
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
        output = render.binary_output() if file == "-" else file
        database.table(table).export(output, paths, framing=framing)


@cli.command("tables")
@click.argument("db")
@_format
def list_tables(db: str, style: str) -> None:
    """List the tables, with the number of documents in each and its layout; then the views."""
    with steed.connect(db, read_only=True) as database:
        found = map(database.table, database.tables())
        rows = [{"name": t.name, "documents": len(t), "layout": t.layout} for t in found]
        rows += [{"name": name, "documents": None, "layout": "view"} for name in database.views()]
        _show(rows, style)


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
        render.note(f"error: {error}")
        sys.exit(2 if isinstance(error, steed.UsageError) else 1)
