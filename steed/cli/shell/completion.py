"""What could be typed at the cursor, in a dot command or else in a statement."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import click

from steed.cli.importing import import_command
from steed.cli.shell.catalog import Catalog
from steed.cli.shell.chart import FORMS
from steed.cli.shell.script import entries_in
from steed.cli.shell.sql_completion import Suggestion, complete_sql
from steed.cli.shell.tokens import tokenize
from steed.model.errors import printable
from steed.model.paths import format_path

_RESOURCES = ("--threads", "--memory-limit")  # These were settled when the shell started.


def complete(
    text: str, cursor: int, catalog: Catalog, commands: Mapping[str, click.Command]
) -> list[Suggestion]:
    lines = text[:cursor].split("\n")
    found = entries_in(text[:cursor])
    if found and found[-1].is_command and found[-1].line == len(lines):
        *words, typed = re.split(r"(?<!\\) ", lines[-1].lstrip())
        offered = _arguments([word for word in words if word], typed, catalog, commands)
        return _starting(offered, typed)
    match list(tokenize(text[:cursor]))[-2:]:
        case [word, path] if path.unclosed == "'" and word.text.lower() in ("from", "join", "to"):
            return _starting(_files(path.text[1:], lambda n: n.replace("'", "''")), path.text[1:])
    # A command on an earlier line is no part of the statement.
    start = max((entry.line for entry in found if entry.is_command), default=0)
    skipped = sum(len(line) + 1 for line in lines[:start])
    return complete_sql(text[skipped:], cursor - skipped, catalog)


def _starting(offered: Iterable[tuple[str, str]], typed: str) -> list[Suggestion]:
    return [
        Suggestion(word, len(typed), about)
        for word, about in offered
        if word.replace("\\", "").lstrip("'").startswith(typed.replace("\\", "").lstrip("'"))
        and printable(word) == word
    ]


def _arguments(
    words: list[str], typed: str, catalog: Catalog, commands: Mapping[str, click.Command]
) -> Iterable[tuple[str, str]]:
    match words:
        case [] | [".help"]:
            return [(name, command.get_short_help_str(80)) for name, command in commands.items()]
        case [".schema" | ".import"]:
            tables = (name for name, sort in catalog.relations.items() if sort == "table")
            return [(shlex.quote(name), "table") for name in tables]
        case [".schema", table] if not typed.startswith("-"):
            paths = catalog.tree(table).paths()
            level = (pair for pair in paths if len(pair[0]) == typed.count(".") + 1)
            return [(shlex.quote(format_path(path)), node.describe()) for path, node in level]
        case [".import", *_] | [".read" | ".output" | ".save"] if not typed.startswith("-"):
            return _files(typed, _escaped)
        case [".chart"]:
            return [(form, "") for form in FORMS]
    command = import_command if words[0] == ".import" else commands.get(words[0])
    offered: list[tuple[str, str]] = []
    for parameter in command.params if command else ():
        if isinstance(parameter, click.Option):
            offered += [(o, parameter.help or "") for o in parameter.opts if o not in _RESOURCES]
        elif isinstance(parameter.type, click.Choice) and len(words) == 1:
            offered += [(choice, "") for choice in parameter.type.choices]
    return offered


def _escaped(name: str) -> str:
    return re.sub(r"""[ '"\\]""", r"\\\g<0>", name)


def _files(typed: str, escape: Callable[[str], str]) -> list[tuple[str, str]]:
    folder, start = os.path.split(typed.replace("\\", ""))
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder) or ".") as found:
        return sorted(
            (escape(os.path.join(folder, entry.name)) + "/" * entry.is_dir(), "")
            for entry in found
            if entry.name.startswith(start) and (start or not entry.name.startswith("."))
        )
    return []
