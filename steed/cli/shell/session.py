"""The shell's settings and last result, and the running of what is typed or read."""

from __future__ import annotations

import io
import re
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import IO

import click

import steed
from steed.cli import output
from steed.cli.shell.script import Entry, entries
from steed.model.errors import user_errors
from steed.model.kinds import plural
from steed.model.paths import closest
from steed.result import let_go, take_again
from steed.writers import replacing

_POINTER = re.compile(r"\A(\s*line )(\d+)(: .*\n)")


class Quit(Exception):
    """Leaves the shell, from within any number of scripts."""


class Session:
    def __init__(
        self, database: steed.Database, commands: Mapping[str, click.Command], raw_csv: bool = False
    ) -> None:
        self.database = database
        self.commands = commands
        self.mode = "table" if sys.stdout.isatty() else "jsonl"
        self.raw_csv = raw_csv
        self.is_timed = False
        self.scripts: list[str] = []  # The files that are being read, outermost first.
        self._last: steed.Result | None = None
        self._last_query: str | None = None  # While running it again would be no surprise.
        self._file: IO[str] | None = None
        self._to_replace: Path | None = None  # Where results go, while it still has its old text.
        self._screen_mode = self.mode

    def close(self) -> None:
        self.redirect(None)

    @property
    def last(self) -> steed.Result:
        if self._last is None:
            raise steed.UsageError("there is no result yet", "run a query first")
        if not take_again(self._last):
            if self._last_query is None:
                problem = "the last result's tables have been rewritten since"
                raise steed.UsageError(problem, "run the query again")
            output.note("the last result's tables have changed, so its query is run again")
            self._last = self.database.sql(self._last_query)
        return self._last

    def redirect(self, path: Path | None) -> None:
        """Send results to `path`; or with None to standard output, in the mode that it had."""
        to_replace = path if path and path.is_file() else None
        file = path.open("w", encoding="utf-8") if path and not to_replace else None
        if self._file or self._to_replace:
            self.mode = self._screen_mode
        else:
            self._screen_mode = self.mode
        if self._file:
            with suppress(OSError):  # Each result was flushed, so the failure has been reported.
                self._file.close()
        self._file, self._to_replace = file, to_replace

    @contextmanager
    def printing(self) -> Iterator[None]:
        """Within this, standard output is where results go."""
        if path := self._to_replace:  # The query may fail, or be reading this very file.
            with (
                replacing(path) as new,
                io.TextIOWrapper(new, "utf-8") as text,
                redirect_stdout(text),
            ):
                yield
            self._file, self._to_replace = path.open("a", encoding="utf-8"), None
            return
        with redirect_stdout(self._file or sys.stdout) as file:
            yield
            file.flush()

    def run(self, entry: Entry) -> None:
        try:
            with user_errors():
                if entry.is_command:
                    self._run_command(entry.text)
                else:
                    self._run_statement(entry.text)
        finally:
            if self._last is not None:  # The shell may now be idle for long.
                let_go(self._last)

    def run_script(self, lines: Iterable[bytes], name: str = "") -> None:
        """Stops at the first error, which is raised with its place."""
        script = entries(_decoded(lines, name))
        for entry in script:
            try:
                self.run(entry)
            except steed.Error as error:
                raise _placed(error, name, entry) from None
            except BrokenPipeError:
                if (left := next(script, None)) is None:
                    raise
                output.discard_unread()
                problem = "the output was closed, so the script stopped before this"
                raise _placed(steed.Error(problem), name, left) from None

    def command(self, name: str) -> click.Command:
        if name not in self.commands:
            near = closest(name, self.commands)
            hint = f"did you mean {near}?" if near else ".help lists the commands"
            raise steed.UsageError(f"there is no command {name}", hint)
        return self.commands[name]

    def _run_command(self, line: str) -> None:
        if "\0" in line:
            raise steed.UsageError("a command cannot hold a NUL character")
        try:
            name, *arguments = shlex.split(line.rstrip("; \t"))
        except ValueError as error:
            raise steed.UsageError(f"cannot read the command: {str(error).lower()}") from None
        command = self.command(name)
        try:
            with command.make_context(name, arguments, obj=self) as context:
                command.invoke(context)
        except click.ClickException as error:
            raise steed.UsageError(error.format_message(), f"write {usage(command)}") from None

    def _run_statement(self, text: str) -> None:
        started = time.perf_counter()
        result = self.database.sql(text)
        if result.written or result.changed is not None:
            if result.changed is not None:
                self._last_query = None
            output.note_copy(result)
            for (count,) in result.fetchall():
                output.note(f"wrote {plural(count, 'row')}")
        else:
            with self.printing():
                output.show(result, self.mode, raw_csv=self.raw_csv)
            self._last, self._last_query = result, text
        if self.is_timed:
            output.note(f"time: {time.perf_counter() - started:.3f} s")


def usage(command: click.Command) -> str:
    return f"{command.name} {command.options_metavar}".strip()


def _decoded(lines: Iterable[bytes], name: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        try:
            yield line.decode("utf-8-sig" if number == 1 else "utf-8")
        except UnicodeDecodeError:
            raise steed.InputError(f"{_place(name, number)}: the text is not UTF-8") from None


def _place(name: str, line: int) -> str:
    return f"{name}, line {line}" if name else f"line {line}"


def _placed(error: steed.Error, name: str, entry: Entry) -> steed.Error:
    """The error with its lines counted from the start of the script, not of the statement."""
    line, context = entry.line, error.context
    found = _POINTER.match(context)
    if found and not entry.is_command and not isinstance(error, steed.InputError):
        line += int(found[2]) - 1
        carets = " " * (len(str(line)) - len(found[2])) + context[found.end() :]
        context = f"{found[1]}{line}{found[3]}{carets}"
    return type(error)(f"{_place(name, line)}: {error.message}", error.hint, context)
